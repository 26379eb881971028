"""The computation graph as a list of quantities: leaves, constants and results."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..arrays import Array, Shape
from ..autograd.graph import Node
from ..autograd.modes import mode
from ..autograd.tensor import Tensor


class Name(NamedTuple):
    """A quantity's name in equations: a letter with a layer's number or a count, or any text."""

    text: str
    layer: int = 0
    number: int = 0
    of: "Name | None" = None  # makes this the derivative of `text` by that


@dataclass(eq=False)
class Quantity:
    """One value in the graph, with those that it was made from and those made from it."""

    node: Node | None  # None for a constant
    shape: Shape
    dtype: Any
    value: Array  # None if the backward pass has freed it
    identity: int  # of its array
    inputs: list["Quantity"] = field(default_factory=list)
    users: list["Quantity"] = field(default_factory=list)
    name: Name | None = None
    complement: "Quantity | None" = None  # the constant y, if this one is 1 − y

    @property
    def op(self) -> str:
        return self.node.op.name if self.node and self.node.op else ""

    @property
    def is_leaf(self) -> bool:
        return self.node is not None and not self.op

    @property
    def tensor(self) -> Tensor | None:
        """The tensor that keeps its gradient, if there is one."""
        return self.node.owner() if self.node and self.node.owner else None


def _quantity(node: Node | None, value: Array) -> Quantity:
    if isinstance(value, tuple):
        return Quantity(node, value[0], value[1], None, value[2])
    return Quantity(node, value.shape, value.dtype, mode.executor.read(value), id(value))


def root_of_graph(loss: Tensor, action: str) -> Node:
    """The node of the tensor that `action`, such as `explain`, was given."""
    if not isinstance(loss, Tensor):
        raise TypeError(f"{action} takes a Tensor, such as a loss, not a {type(loss).__name__}")
    return loss._node_for(action)


def quantities(loss: Tensor, nodes: Sequence[Node]) -> list[Quantity]:
    """The quantities that these nodes (oldest first) read and make, inputs before their users."""
    found: dict[Any, Quantity] = {}
    for node in nodes:
        if node.op and not node.parents:
            raise RuntimeError("a compiled result has no graph to show: compute it eagerly")
        if node.op:
            result = _quantity(node, node.values[0])
            for parent, value in zip(node.parents, node.values[1:]):
                given = _quantity(parent, value)
                result.inputs.append(
                    found.setdefault(parent or (given.identity, given.shape), given)
                )
                result.inputs[-1].users.append(result)
            found[node] = result
    return list(found.values()) or [_quantity(loss._node, loss._value)]
