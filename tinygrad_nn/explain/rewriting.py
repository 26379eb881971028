"""Rewrites the graph into one that has the same values and gradients, and is easier to read."""

import dataclasses
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Shape, is_basic
from ..autograd.backward import backpropagate
from ..autograd.executor import NUMPY
from ..autograd.graph import Node, Patch, ancestry
from ..autograd.modes import enable_grad, executed_by
from ..autograd.primitive import Primitive
from ..autograd.tensor import wrap
from ..nn.recurrence import recurrence, unrolled
from ..ops.elementwise import sigmoid
from ..ops.indexing import select
from ..ops.shapes import reshaped, stacked
from .quantities import FREED, UNSHOWN, Layer, Quantity, linked, quantities

_MOVING = {"index", "reshape", "transpose", "clone"}  # ops that only move elements about
_embedding = Primitive(
    lambda table, rows: select.forward(table, index=(rows,)),
    [lambda g, out, table, rows: Patch(g, (rows,)), None],
    "embedding",
)


def rewritten(graph: Sequence[Quantity]) -> list[Quantity]:
    for members in _calls(graph, "layer"):
        layer = Layer(_words(members[0], "layer")[0])
        for x in members:
            x.layer = layer
    graph = linked([y for x in graph for y in _expanded(x)])
    graph = linked(list(_seen_through_stacks(graph)))
    for members in _calls(graph, "abbreviation"):
        _abbreviate(members, *_words(members[0], "abbreviation"))
    for x in linked(graph):
        if x.layer and x.inputs and _is_plumbing(x):
            _abbreviate([x], UNSHOWN, UNSHOWN)
    return linked(graph)


def _words(x: Quantity, mark: str) -> Any:
    member = getattr(x.label, mark)
    return member and member.words


def _calls(graph: Sequence[Quantity], mark: str) -> list[list[Quantity]]:
    """The quantities of each call of a function that has this mark of ops/labels.py."""
    call_of: dict[Quantity, list[Quantity]] = {}
    for x in (x for x in graph if _words(x, mark)):
        call = call_of[x] = [x]
        for given in x.inputs:
            same = _words(given, mark) == _words(x, mark) and not getattr(given.label, mark).is_last
            if same and (other := call_of[given]) is not call:
                call, other = sorted([call, other], key=len, reverse=True)
                call += other
                call_of |= dict.fromkeys(other, call)
    calls: dict[int, list[Quantity]] = {}
    for x, call in call_of.items():
        calls.setdefault(id(call), []).append(x)
    return list(calls.values())


def _expanded(x: Quantity) -> list[Quantity]:
    """The quantity, after any new ones that it is now made from."""
    index = x.options.get("index", ())
    if not x.inputs:
        return [x]
    if x.primitive is recurrence:
        return _steps(x)
    if x.op == "index" and is_basic(index):
        forwards = all(type(part) is not slice or (part.step or 1) > 0 for part in index)
        if forwards and math.prod(x.shape) == math.prod(x.inputs[0].shape):
            x.primitive, x.options = reshaped, {"shape": x.shape}
    elif x.op == "index" and x.inputs[0].is_leaf and len(index) == 1 < len(x.inputs[0].shape):
        if (rows := index[0]).dtype.kind in "iu":
            x.inputs.append(Quantity(None, rows.shape, rows.dtype, rows, id(rows), False))
            x.primitive, x.options, x.layer = _embedding, {}, x.layer or Layer("embedding")
            return [x.inputs[1], x]
    elif z := _logit(x):
        x.primitive, x.inputs = sigmoid, [z]
    elif x.op in ("affine", "contract") and x.inputs[1].is_parameter:
        x.layer = x.layer or Layer("linear")
    return [x]


def _logit(x: Quantity) -> Quantity | None:
    """z, if x is 1/(1 + exp(−z)) written out."""
    for op in ("divide", "add", "exp", "negative"):
        ones = [y for y in x.inputs if y.is_constant and not y.shape and y.value == 1]
        others = [y for y in x.inputs if y not in ones]
        if x.op != op or len(others) != 1 or (op == "divide" and x.inputs[0] not in ones):
            return None
        (x,) = others
    return x


@enable_grad()
@executed_by(NUMPY)
def _steps(x: Quantity) -> list[Quantity]:
    """A recurrence as the plain loop over its cell, which is run again to get the nodes."""
    form = x.options["form"]
    given, projection = x.inputs[: form.arity], x.inputs[form.states]
    if not form.projects and projection.op in ("affine", "contract"):  # bring it into the steps
        given[form.states], *weights = projection.inputs
        given, form = [*given, *weights, given[-1]][: form.arity + 2], form._replace(projects=True)
    tensors = [
        wrap(np.zeros(y.shape, y.dtype) if y.value is None else y.value, Node()) for y in given
    ]
    result = unrolled(*tensors, form=form)
    known = {tensor._node: y for tensor, y in zip(tensors, given)}
    *steps, last = quantities(result, ancestry([result._node_for("explain()")]), known)
    freed = any(y.value is None for y in given)
    loop = dataclasses.replace(x)
    for y in steps:
        y.node, y.layer, y.loop = None, x.layer, loop
        y.tracked, y.value = any(z.tracked for z in y.inputs), None if freed else y.value
    x.primitive, x.options, x.inputs = last.primitive, last.options, last.inputs
    return [*steps, x]


def _seen_through_stacks(graph: Sequence[Quantity]) -> Iterator[Quantity]:
    """Where results are stacked and then picked out again, use the results themselves.

    To see what a chain of moves picks, it is run on arrays that number the elements.
    """
    numbers: dict[Quantity, Array] = {}  # of the stacked results, and of what is moved from stacks
    pieces, starts, moved = list[Quantity](), [0], set[Quantity]()
    replaced: dict[Quantity, Quantity] = {}
    for x in graph:
        x.inputs = [replaced.get(y, y) for y in x.inputs]
        stacks = x.op == "stack" and x.inputs and all(y.inputs for y in x.inputs)
        if stacks or (x.op in _MOVING and x.inputs and x.inputs[0] in moved):
            for y in (y for y in x.inputs if y not in numbers):
                pieces.append(y)
                starts.append(starts[-1] + math.prod(y.shape))
                numbers[y] = np.arange(*starts[-2:]).reshape(y.shape)
            picked = x.primitive.forward(*(numbers[y] for y in x.inputs), **x.options)
            numbers[x] = picked
            moved.add(x)
            owners = np.searchsorted(starts, np.ravel(picked), "right") - 1
            used = [pieces[i] for i in dict.fromkeys(owners.tolist())]
            if len(used) == 1 and np.array_equal(picked, numbers[used[0]]) and x is not graph[-1]:
                replaced[x] = used[0]
            elif len({y.shape for y in used}) == 1:
                for axis in range(len(used[0].shape) + 1):
                    if np.array_equal(picked, np.stack([numbers[y] for y in used], axis)):
                        x.primitive, x.options, x.inputs = stacked, {"axis": axis}, used
        yield x


def _is_plumbing(x: Quantity) -> bool:
    """Whether x only rearranges an array, and is not the transpose of matrices."""
    rank = len(x.shape)
    is_transpose = x.options.get("axes") == (*range(rank - 2), rank - 1, rank - 2)
    return x.op in ("reshape", "transpose", "clone", "convert") and not is_transpose


class Shorthand(NamedTuple):
    """A function in a trace that is shown as a word. It may be `linear` in its first argument."""

    word: str
    function: Callable[..., Array]
    linear: bool

    def __call__(self, *arrays: Array) -> Array:
        return self.function(*arrays)

    def of(self, arrays: Sequence[Array], shape: Shape, dtype: Any) -> Array:
        return arrays[0].trace.record(self, tuple(arrays), {}, shape, dtype)


class _Abbreviation:
    """Stands for some quantities as one primitive. Its numbers come from their values and rules."""

    all_gradients = None

    def __init__(self, members: list[Quantity], source: Quantity, name: str, back: str) -> None:
        self.members, self.source, self.name, self.back = members, source, name, back

    def forward(self, x: Array) -> Array:
        last = self.members[-1]
        word = Shorthand(self.name, lambda x: self._graph(x)[1].values[0], self.name == UNSHOWN)
        return word.of([x], last.shape, last.dtype)

    def rule(self, position: int) -> Callable[..., Array]:
        needs_x = any(y.op == "max" for y in self.members)
        word = Shorthand(self.back, self._gradient, True)
        return lambda g, out, x: word.of([g, x] if needs_x else [g], x.shape, x.dtype)

    def _graph(self, x: Array) -> tuple[Node, Node]:
        nodes = {self.source: Node(values=[x])}
        for y in self.members:
            given = [nodes[z].values[0] if z in nodes else z.value for z in y.inputs]
            if any(value is None for value in given):
                raise RuntimeError(FREED)
            result = y.primitive.forward(*given, **y.options)
            nodes[y] = Node(y.primitive, [*map(nodes.get, y.inputs)], [result, *given], y.options)
        return nodes[self.source], nodes[self.members[-1]]

    def _gradient(self, g: Array, x: Array = None) -> Array:
        first, last = self._graph(np.zeros(self.source.shape) if x is None else x)
        found: dict[Node, Array] = {}
        backpropagate(
            [(last, g)], operator.attrgetter("values"), found.setdefault, ancestry([last])
        )
        return found[first]


def _abbreviate(members: list[Quantity], word: str, back: str) -> None:
    """Make the last member stand for them all, if they are a function of one quantity."""
    *inner, last = members
    sources = {y for x in members for y in x.inputs if y not in members and not y.is_constant}
    private = all(user in members for x in inner for user in x.users)
    if len(sources) == 1 and private and all(x.inputs for x in members):
        (source,) = sources
        last.primitive = _Abbreviation([*inner, dataclasses.replace(last)], source, word, back)
        last.inputs, last.options = [source], {}
