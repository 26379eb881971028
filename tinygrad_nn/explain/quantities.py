"""The computation graph as a list of quantities: leaves, constants and results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..arrays import Array, Shape
from ..autograd.graph import Node
from ..autograd.modes import mode
from ..autograd.tensor import Tensor
from ..ops.labels import Label

FREED = (
    "backward() has freed the large values of this graph. For numbers, explain the loss before "
    "backward(), or pass retain_graph=True."
)
UNSHOWN = "unshown"  # the op of a rearrangement inside a layer, which equations leave out
REARRANGING = {"reshape", "transpose", "unfold", "broadcast", "convert", "clone", UNSHOWN}
PRODUCTS = {"contract", "affine", "convolve", "convolve_back"}
COSTS = {"squared_error", "negative_log_likelihood", "binary_log_loss", "logit_log_loss"}


class Name(NamedTuple):
    """A quantity's name in equations: a letter with a layer's number or a count, or any text."""

    text: str
    layer: int = 0
    number: int = 0
    time: int | None = None  # the step of a loop
    block: str = ""  # makes this a part of the array, such as a gate's
    of: "Name | None" = None  # makes this the derivative of `text` by that

    @property
    def step(self) -> int | None:
        return (self.of or self).time

    @property
    def family(self) -> "Name":
        """What the name has in common with those of the other steps."""
        return self._replace(time=None, of=self.of and self.of.family)


@dataclass(eq=False)
class Layer:
    """One call of a layer."""

    title: str


@dataclass(eq=False)
class Quantity:
    """One value: `primitive(*inputs, **options)`, or without a primitive a leaf or a constant."""

    node: Node | None
    shape: Shape
    dtype: Any
    value: Array  # None if the backward pass has freed it
    identity: int  # of its array
    tracked: bool  # whether it has a gradient
    primitive: Any = None
    options: dict[str, Any] = field(default_factory=dict)
    inputs: list["Quantity"] = field(default_factory=list)
    users: list["Quantity"] = field(default_factory=list)
    label: Label = field(default_factory=Label)
    layer: Layer | None = None
    loop: "Quantity | None" = None  # the recurrence that it was unrolled from
    role: int | None = None  # which is equal for its counterparts in the other steps of a loop
    time: int | None = None
    name: Name | None = None
    complement: "Quantity | None" = None  # the constant y, if this one is 1 − y
    count: tuple[Name, int] | None = None  # the number that it divides by, to be shown by name

    @property
    def op(self) -> str:
        return self.primitive.name if self.primitive else ""

    @property
    def is_leaf(self) -> bool:
        return self.tracked and not self.primitive

    @property
    def is_constant(self) -> bool:
        return not self.tracked and not self.primitive

    @property
    def is_parameter(self) -> bool:
        """Whether it is a leaf that a module holds, or held: a module may be gone by now."""
        return self.is_leaf and type(self.tensor) is not Tensor

    @property
    def is_block(self) -> bool:
        return self.label.name.startswith("[")

    @property
    def is_item(self) -> bool:
        """Whether it is one step's part of a sequence."""
        return self.op == "index" and self.time is not None and self.inputs[0].time is None

    @property
    def is_sequence(self) -> bool:
        """Whether it is only used step by step, along its first axis."""
        return bool(self.users) and all(x.is_item and x.shape == self.shape[1:] for x in self.users)

    @property
    def tensor(self) -> Tensor | None:
        """The tensor that keeps its gradient, if there is one."""
        return self.node.owner() if self.node and self.node.owner else None

    def origins(self) -> list["Quantity"]:
        """This quantity, the one that it is a rearrangement or a part of, and so on."""
        path = [self]
        while (x := path[-1]).inputs and (x.op in REARRANGING or x.is_block or x.is_item):
            path.append(x.inputs[0])
        return path

    @property
    def source(self) -> "Quantity":
        return self.origins()[-1]

    def operands(self) -> list["Quantity"]:
        """A product's data and its weights: a Parameter, or else a leaf, or else the second."""

        def weightiness(x: Quantity) -> tuple[bool, bool, int]:
            return x.source.is_parameter, x.source.is_leaf, min(len(x.source.shape), 2)

        return sorted(self.inputs[:2], key=weightiness)


def _quantity(node: Node | None, value: Array) -> Quantity:
    if isinstance(value, tuple):
        shape, dtype, identity = value
        x = Quantity(node, shape, dtype, None, identity, bool(node))
    else:
        array = mode.executor.read(value)
        x = Quantity(node, value.shape, value.dtype, array, id(value), bool(node))
    if node and node.op:
        x.primitive, x.options, x.label = node.op, node.options, node.label or Label()
    return x


def root_of_graph(loss: Tensor, action: str) -> Node:
    """The node of the tensor that `action`, such as `explain`, was given."""
    if not isinstance(loss, Tensor):
        raise TypeError(f"{action} takes a Tensor, such as a loss, not a {type(loss).__name__}")
    return loss._node_for(action)


def quantities(
    root: Tensor, nodes: Sequence[Node], known: Mapping[Any, Quantity] = {}
) -> list[Quantity]:
    """The quantities that these nodes (oldest first) read and make, inputs before their users.

    Those of some nodes may be `known` already, and are left out.
    """
    found: dict[Any, Quantity] = {}
    for node in nodes:
        if node.op and not node.parents:
            raise RuntimeError("a compiled result has no graph to show: compute it eagerly")
        if node.op:
            result = _quantity(node, node.values[0])
            for parent, value in zip(node.parents, node.values[1:]):
                given = _quantity(parent, value)
                own = result.label.layer and not given.shape  # each layer has its own numbers
                key = parent or (given.identity, given.shape, node if own else None)
                result.inputs.append(known.get(key) or found.setdefault(key, given))
            found[node] = result
    return linked(list(found.values()) or [_quantity(root._node, root._value)])


def linked(graph: Sequence[Quantity]) -> list[Quantity]:
    """What the last quantity is made from, and itself, each with its users."""
    needed = {graph[-1]}
    for x in reversed(graph):
        needed.update(x.inputs if x in needed else ())
    for x in needed:
        x.users = []
    kept = [x for x in graph if x in needed]
    for x in kept:
        for given in x.inputs:
            given.users.append(x)
    return kept
