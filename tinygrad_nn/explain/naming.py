"""Names quantities by the part that they play: W and b make z, z makes a, and all make C."""

import itertools
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..autograd.tensor import Tensor
from ..nn.module import Module, Parameter
from .quantities import Name, Quantity

Names = Mapping[str, Tensor] | Module | None
_REARRANGING = {"reshape", "transpose", "unfold", "broadcast", "convert", "clone"}
_NOT_ACTIVATIONS = {*_REARRANGING, "log_softmax", "fixed_power", "negative", "softplus"}
COSTS = {"squared_error", "negative_log_likelihood"}
_PRODUCTS = {"contract", "affine"}
_LONGEST = 9  # operations in one equation


def name_all(graph: Sequence[Quantity], names: Names, scope: Mapping[str, Any]) -> None:
    """Name the leaves, the data, and the results that deserve an equation of their own.

    `names` comes first. `scope`, the caller's variables, serves for what has no part in a layer.
    """
    if not isinstance(names, Mapping | Module | None):
        raise TypeError(f"names is a dict of tensors or a module, not a {type(names).__name__}")
    namer = _Namer(graph)
    given = dict(names.named_parameters()) if isinstance(names, Module) else names or {}
    for text, tensor in given.items():
        if not isinstance(tensor, Tensor):
            raise TypeError(
                f"names maps text to Tensors, but {text!r} is a {type(tensor).__name__}"
            )
        namer.give(namer.find(tensor), [Name(str(text))])
    namer.give(graph[-1], [Name("C")])
    namer.layers()
    for text, value in scope.items():
        if (
            isinstance(value, Tensor)
            and not text.startswith("_")
            and not isinstance(value, Parameter)
        ):
            found = namer.find(value)
            namer.give(found if found and not found.op else None, [Name(text)])
    namer.rest()


def callers_variables() -> dict[str, Any]:
    """The variables of the user's code that called `explain` or `draw`, to name tensors by."""
    return dict(sys._getframe(2).f_locals)


def _source(x: Quantity) -> Quantity:
    """The quantity that x is a rearrangement of."""
    while x.op in _REARRANGING and x.inputs:
        x = x.inputs[0]
    return x


class _Namer:
    def __init__(self, graph: Sequence[Quantity]) -> None:
        self.graph = graph
        self.by_key = {x.node or x.identity: x for x in graph}
        self.taken = {Name("n")}
        self.counts: dict[str, Any] = {}

    def find(self, tensor: Tensor) -> Quantity | None:
        return self.by_key.get(tensor._node or id(tensor._storage.contents))

    def give(self, x: Quantity | None, choices: Iterable[Name]) -> None:
        """Give x the first of the choices that is free, unless it has a name."""
        if x is None or x.name:
            return
        choices = list(choices)
        text, layer = choices[0][:2]
        numbered = (Name(text, layer, i) for i in self.counts.setdefault(text, itertools.count(2)))
        x.name = next(name for name in itertools.chain(choices, numbered) if name not in self.taken)
        self.taken.add(x.name)

    def layers(self) -> None:
        layer_of: dict[Quantity, int] = {}
        for product in (x for x in self.graph if x.op in _PRODUCTS and x.inputs):
            z, biases = product, [_source(x) for x in product.inputs[2:] if _source(x).is_leaf]
            while len(z.users) == 1 and _leads_to_a_sum(z.users[0]):
                z = z.users[0]
                biases += [_source(x) for x in z.inputs if _source(x).is_leaf]
            layer = layer_of.setdefault(z, len(layer_of) + 1)
            # The weights are a Parameter, or else a leaf, or else the second operand.
            data, weights = sorted(
                map(_source, product.inputs[:2]),
                key=lambda x: (isinstance(x.tensor, Parameter), x.is_leaf, min(len(x.shape), 2)),
            )
            if weights.is_leaf:
                self.give(weights, [Name(letter, layer) for letter in "WUV"])
            for bias in biases:
                self.give(bias, [Name(letter, layer) for letter in "bc"])
            self.give(z, [Name("z", layer)])
            if not data.op:
                self.give(data, [Name("x" if len(data.shape) < 6 else "windows")])
            elif layer > 1:
                self.give(data, [Name(letter, layer - 1) for letter in "ah"])
            for a in z.users:
                if len(a.inputs) == 1 and a.shape == z.shape and a.op not in _NOT_ACTIVATIONS:
                    self.give(a, [Name("a", layer)])

    def rest(self) -> None:
        length: dict[Quantity, int] = {}
        target = None
        for x in self.graph:
            if x.is_leaf:
                plain = type(x.tensor) is Tensor
                self.give(x, map(Name, "xwv") if plain else [Name("θ", 0, 1)])
            elif target and not x.name and not x.node and _complementary(x, target):
                x.complement = target
            elif not x.node and x.shape and not _uniform_mask(x):
                compared = _is_target(x)
                self.give(
                    x, [Name("y") if compared else Name("m" if x.dtype == bool else "k", 0, 1)]
                )
                target = x if compared else target
            elif x.node:
                length[x] = 1 + sum(length.get(i, 0) for i in x.inputs if not i.name)
                if len(x.users) > 1 or length[x] > _LONGEST or not x.inputs:
                    self.give(x, [Name("u", 0, 1)])


def _complementary(a: Quantity, b: Quantity) -> bool:
    known = a.value is not None and b.value is not None and a.shape == b.shape != ()
    return bool(known and (a.value == 1 - b.value).all())


def _uniform_mask(x: Quantity) -> bool:
    return x.dtype.kind == "b" and x.value is not None and (x.value.all() or not x.value.any())


def _leads_to_a_sum(x: Quantity) -> bool:
    return x.op == "add" or (x.op == "reshape" and [user.op for user in x.users] == ["add"])


def _is_target(x: Quantity) -> bool:
    """Whether a loss subtracts the constant x from an output, or weighs a logarithm by it."""
    user = x.users[0]
    if user.op in COSTS:
        return True
    others = [other for other in user.inputs if other.node]
    ops = {y.op for other in others for y in (other, *other.inputs)}
    weighs = user.op in ("where", "multiply") and ops & {"log", "log_softmax", "softplus"}
    compares = x.shape == user.shape and (weighs or user.op == "subtract")
    while user.users and user.op not in _PRODUCTS:  # no layer comes after a target
        user = user.users[0]
    return bool(compares) and user.op not in _PRODUCTS
