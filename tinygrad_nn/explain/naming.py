"""Names quantities by the part that they play: W and b make z, z makes a, and all make C."""

import collections
import itertools
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..autograd.tensor import Tensor
from ..nn.module import Module, Parameter
from . import patterns
from .quantities import COSTS, PRODUCTS, UNSHOWN, Name, Quantity
from .repeats import find_steps

Names = Mapping[str, Tensor] | Module | None
_OF_A_LAYER = set("hcifgorus")  # a cell's own names, which take its layer's number
_LONGEST = 9  # operations in one equation


def name_all(graph: Sequence[Quantity], names: Names, scope: Mapping[str, Any]) -> None:
    """Name the leaves, the data, and the results that deserve an equation of their own.

    `names` comes first. `scope`, the caller's variables, serves for what has no part in a layer.
    """
    if not isinstance(names, Mapping | Module | None):
        raise TypeError(f"names is a dict of tensors or a module, not a {type(names).__name__}")
    find_steps(graph)
    namer = _Namer(graph)
    given = dict(names.named_parameters()) if isinstance(names, Module) else names or {}
    for text, tensor in given.items():
        if not isinstance(tensor, Tensor):
            raise TypeError(
                f"names maps text to Tensors, but {text!r} is a {type(tensor).__name__}"
            )
        namer.give(namer.find(tensor), [Name(str(text))], alone=True)
    namer.give(graph[-1], [Name("C")])
    namer.layers()
    for text, value in scope.items():
        if isinstance(value, Tensor) and not (text.startswith("_") or isinstance(value, Parameter)):
            found = namer.find(value)
            namer.give(found if found and not found.op else None, [Name(text)])
    namer.rest()
    namer.counts()
    namer.finish()


def callers_variables() -> dict[str, Any]:
    """The variables of the user's code that called `explain` or `draw`, to name tensors by."""
    return dict(sys._getframe(2).f_locals)


class _Namer:
    def __init__(self, graph: Sequence[Quantity]) -> None:
        self.graph = graph
        self.by_key = {x.node or x.identity: x for x in graph}
        self.by_role = collections.defaultdict(list)
        for x in graph:
            self.by_role[x.role].append(x)
        self.taken = {Name("n"), Name("t"), Name("T")}
        self.numbers: dict[str, Iterator[int]] = collections.defaultdict(lambda: itertools.count(2))
        self.scalars: dict[tuple[str, float], Name] = {}

    def find(self, tensor: Tensor) -> Quantity | None:
        return self.by_key.get(tensor._node or id(tensor._storage.contents))

    def twins(self, x: Quantity) -> list[Quantity]:
        """x and its counterparts in the other steps of its loop."""
        return [x] if x.role is None else self.by_role[x.role]

    def free(self, choices: Iterable[Name]) -> Name:
        """Take the first of the choices that is free, or else number the first."""
        first, *others = choices
        numbered = (first._replace(number=i) for i in self.numbers[first.text])
        name = next(x for x in itertools.chain([first], others, numbered) if x not in self.taken)
        self.taken.add(name)
        return name

    def give(self, x: Quantity | None, choices: Iterable[Name], alone: bool = False) -> None:
        """Name x and, unless `alone`, its twins. Nothing is renamed."""
        if x and not x.name:
            name = self.free(choices)
            for twin in [x] if alone else self.twins(x):
                twin.name = twin.name or name._replace(time=None if alone else twin.time)

    def scalar(self, text: str, value: float) -> Name:
        """The name of a number such as ε, which all layers share in which it is the same."""
        if (text, value) not in self.scalars:
            self.scalars[text, value] = self.free([Name(text)])
        return self.scalars[text, value]

    def layers(self) -> None:
        """Name what layers have labelled, attention, and the products with all around them."""
        wanted = [*patterns.labelled(self.graph), *patterns.attention(self.graph)]
        products = [x for x in self.graph if x.op in PRODUCTS and x.inputs]
        products = [
            x for x in products if x.operands()[1].source.is_leaf or not patterns.attends(x)
        ]
        depth = self._depths(products)
        self._give_numbered([(x, text) for x, text in wanted if text not in _OF_A_LAYER])
        for x, text in wanted:
            self.give(x, [Name(text, depth[x])])
        for product in products:
            (z, biases), weights = patterns.weighted_input(product), product.operands()[1].source
            if weights.is_leaf or (weights.is_constant and product.op != "contract"):  # frozen
                self.give(weights, [Name(letter, depth[z]) for letter in "WUV"])
            for bias in biases:
                self.give(bias, [Name(letter, depth[z]) for letter in ("b", "b′")])
            self.give(z, [Name("z", depth[z])])
        for x in self.graph:
            for y, letter in self._usual_letters(x):
                self.give(y, [Name(letter, 0 if letter in "Eex" else depth[x])])
        for product in products:
            data = product.operands()[0].source
            if not data.op:
                self.give(data, [Name("x" if len(data.shape) < 6 else "windows")])
            elif depth[product] > 1:
                self.give(data, [Name(letter, depth[product] - 1) for letter in "ah"])
        for target in (x.inputs[1] for x in self.graph if x.op in COSTS and x.inputs):
            if target.is_constant and not patterns.is_uniform_mask(target):
                self.give(target, [Name("y")])

    def _depths(self, products: Sequence[Quantity]) -> dict[Quantity, int]:
        """The number of each quantity's layer: that of its product, or of the last one before."""
        depth: dict[Quantity, int] = {}
        layers: dict[Any, int] = {}
        for product in products:
            z, _ = patterns.weighted_input(product)
            last = max(layers.values(), default=0)  # which a GRU's second product shares
            number = layers.setdefault(self.twins(z)[0], last + (z.label.name != "s"))
            depth[product] = depth[z] = number
        for x in self.graph:
            depth.setdefault(x, max((depth[y] for y in x.inputs), default=0))
        return depth

    def _give_numbered(self, wanted: Sequence[tuple[Quantity, str]]) -> None:
        """Give names such as μ, with numbers where several layers have one."""
        by_text: dict[str, dict[Quantity, None]] = collections.defaultdict(dict)
        for x, text in wanted:
            if x.is_constant and not x.shape and x.value is not None:
                x.name = x.name or self.scalar(text, float(x.value))
            elif not x.name:
                by_text[text][self.twins(x)[0]] = None
        for text, found in by_text.items():
            for number, x in enumerate(found, 1):
                self.give(x, [Name(text, 0, number if len(found) > 1 else 0)])

    def _usual_letters(self, x: Quantity) -> Iterator[tuple[Quantity, str]]:
        """The letters for an activation, a pooling, an embedding, or a stack of steps."""
        if x.op == "embedding":
            yield from zip([*x.inputs, x], "Exe")
        elif x.op.endswith("pool"):
            yield x, "p"
        elif x.op == "stack" and len(x.inputs) > 1 and x.inputs[0].time is not None:
            if (name := x.inputs[0].name) and len({y.role for y in x.inputs}) == 1:
                yield x, name.text.upper()
        elif (z := patterns.input_of_activation(x)) and z.name and z.name.text in ("z", "z̃"):
            carried = any(u.time not in (None, y.time) for y in self.twins(x) for u in y.users)
            yield x, "h" if carried else "a"

    def rest(self) -> None:
        length: dict[Quantity, int] = {}
        targets: list[Quantity] = []
        for x in self.graph:
            if x.is_leaf:
                self.give(x, [Name("θ", 0, 1)] if x.is_parameter else map(Name, "xwv"))
            elif (
                targets and x.is_constant and not x.name and patterns.complementary(x, targets[-1])
            ):
                x.complement = targets[-1]
            elif x.is_constant and x.shape and not patterns.is_uniform_mask(x):
                targets += [x] * (compared := patterns.is_target(x))
                other = Name("m" if x.dtype == bool else "k", 0, 1)
                self.give(x, [Name("y") if compared else other])
            elif x.op and not (x.is_block or x.is_item or (x.op == UNSHOWN and x.inputs[0].name)):
                lengths = [length.get(y, 0) for y in x.inputs if not y.name]
                length[x] = (
                    max(lengths, default=0)
                    if x.op in ("add", "subtract", "stack")
                    else 1 + sum(lengths)
                )
                inside = x.layer and all(user.layer is x.layer for user in x.users)
                shared = len(x.users) > 1 and not (inside and length[x] <= 2)  # such as x − μ
                if shared or length[x] > _LONGEST or not x.inputs:
                    self.give(x, [Name("u", 0, 1)])

    def counts(self) -> None:
        """Name the numbers that means divide by. The number of examples is n."""
        averages = {x: found for x in self.graph if (found := patterns.average(x))}
        data = [x for x in self.graph if x.name and x.name.text in ("x", "h") and not x.op]
        sizes = [x.shape[x.is_sequence] for x in data if len(x.shape) > 1]
        lengths = {length for summed, _ in averages.values() for length in summed.shape[:2]}
        rows = [
            summed.shape[0]
            for x, (summed, _) in averages.items()
            if len(summed.shape) == 2 or (x.op == "mean" and len(summed.shape) == 1)
        ]
        n = next(itertools.chain((n for n in sizes if n in lengths), rows), 0)
        for x, (summed, divisor) in averages.items():
            if n and n in summed.shape[:2] and divisor % n == 0:
                x.count = self.scalars.setdefault(("n", n), Name("n")), n
        if not any(text == "n" for text, _ in self.scalars):
            self.taken.remove(Name("n"))
        for x in self.graph:
            if x.label.terms and x.inputs:
                terms = math.prod(x.inputs[0].shape) // max(math.prod(x.shape), 1)
                x.count = self.scalar(x.label.terms, terms), terms

    def finish(self) -> None:
        """Leave the layer out where a letter in a loop has only one, and name the blocks."""
        timed = {x.name.family for x in self.graph if x.name and x.name.time is not None}
        uses = collections.Counter(name.text for name in timed)
        for x in self.graph:
            if x.name and x.name.time is not None and uses[x.name.text] == 1:
                x.name = x.name._replace(layer=0)
            if x.is_block and not x.name and x.inputs and (whole := x.inputs[0].name):
                x.name = whole._replace(block=x.label.name[1:-1])
