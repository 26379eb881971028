"""The entries of a tape: pure functions of arrays, whose options can be part of a key.

An entry names its arguments by slot. The tape's inputs are −1, −2, …, and results are 0, 1, …
"""

import itertools
import operator
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Shape
from ..autograd.backward import backpropagate, unshared
from ..autograd.dtypes import DType
from ..autograd.executor import Executor, Value
from ..autograd.graph import Node, ancestry

MOST_ENTRIES = 4096  # on one tape, and nodes in a backward pass that is one entry


class Entry(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[int, ...]
    options: dict[str, Any]
    results: list[tuple[Shape, DType, int]]  # the shape, dtype and size of each


class ShapedByNumbers(Exception):
    """An index holds a mask, so the shape of the result depends on the numbers."""


def listed(result: Any) -> list[Array]:
    """What an entry's function returns (nothing, an array or a list of them) as a list."""
    results = result if type(result) is list else [] if result is None else [result]
    return [np.asarray(x) if isinstance(x, np.generic) else x for x in results]


@np.errstate(all="ignore")  # a warning would name the wrong line
def evaluate(entries: Sequence[Entry], inputs: Sequence[Array], wanted: Sequence[int]) -> list[Any]:
    """Run the entries on any kind of array, and give the values in the slots `wanted`."""
    last_use = {slot: i for i, entry in enumerate(entries) for slot in entry.arguments}
    last_use |= dict.fromkeys(wanted, len(entries))
    values, slots = {-1 - i: x for i, x in enumerate(inputs)}, itertools.count()
    for i, (function, arguments, options, _) in enumerate(entries):
        results = listed(function(*map(values.__getitem__, arguments), **options))
        values |= {slot: x for x, slot in zip(results, slots) if slot in last_use}
        for slot in {slot for slot in arguments if last_use[slot] == i}:
            del values[slot]
    return [values[slot] for slot in wanted]


# Indices, which hold slices and arrays


def _template(part: Any, arrays: list[Value]) -> Any:
    """An option in a form that can be hashed. Its arrays go into `arrays`."""
    kind = type(part)
    if kind is tuple:
        return tuple([_template(item, arrays) for item in part])
    if kind is slice:
        return slice, part.start, part.stop, part.step
    if kind is not np.ndarray:
        return part
    if part.dtype == bool:
        raise ShapedByNumbers
    arrays.append(part)
    return np.ndarray


def _filled(part: Any, arrays: Iterator[Array]) -> Any:
    if type(part) is not tuple:
        return next(arrays) if part is np.ndarray else part
    if part and part[0] is slice:
        return slice(*part[1:])
    return tuple([_filled(item, arrays) for item in part])


def has_index(options: dict[str, Any]) -> bool:
    return "index" in options or "indices" in options


def with_index_as_arguments(
    function: Callable[..., Any], values: Sequence[Value], options: dict[str, Any]
) -> tuple[Callable[..., Any], list[Value], dict[str, Any]]:
    """The same call, with the arrays of its index after its other arguments."""
    arrays = list(values)
    template = _template(tuple(options.items()), arrays)
    return _indexed, arrays, {"function": function, "count": len(values), "template": template}


def _indexed(*arrays: Array, function: Callable[..., Any], count: int, template: Any) -> Any:
    return function(*arrays[:count], **dict(_filled(template, iter(arrays[count:]))))


# The backward pass


def run_backward(
    executor: Executor,
    seeds: Sequence[tuple[Node, Value]],
    within: Container[Node] | None,
    inputs: Container[Node] | None,
    retain: bool,
) -> dict[Node, Value] | None:
    """A backward pass as one entry, keyed by its graph; or None if it calls the user's code."""
    nodes = ancestry([node for node, _ in seeds])
    if within is not None:
        nodes = [node for node in nodes if node in within]
    number = dict(zip(nodes, itertools.count()))
    if len(nodes) > MOST_ENTRIES or not all(node in number for node, _ in seeds):
        return None
    graph: list[Any] = []
    values, used = [g for _, g in seeds], []
    for node in nodes:
        parents = (*map(number.get, node.parents),)
        if node.hooks:
            return None
        if parents.count(None) == len(parents):  # the pass ends here
            graph.append(None)
            continue
        if node.freed or not node.op.pure:
            return None
        values += node.values
        options = (*node.options.items(),)
        try:
            options = _template(options, values) if has_index(node.options) else options
        except ShapedByNumbers:
            return None
        graph.append((node.op, parents, options))
        used.append(node)
    wanted = [node for node in nodes if (node.owner if inputs is None else node in inputs)]
    roots, ends = tuple([number[node] for node, _ in seeds]), (*map(number.get, wanted),)
    key = {"graph": tuple(graph), "roots": roots, "wanted": ends}
    gradients = executor.run(_gradients, values, key, True)
    for node in () if retain else used:
        node.release()
    return dict(zip(wanted, gradients))


def _gradients(*arrays: Array, graph: Any, roots: Sequence[int], wanted: Sequence[int]) -> Any:
    """Build the graph again, around any kind of array, and send the seeds back through it."""
    seeds, rest = arrays[: len(roots)], iter(arrays[len(roots) :])
    nodes: list[Node] = []
    for op, parents, options in (part or (None, (), ()) for part in graph):
        values = list(itertools.islice(rest, len(parents) + 1)) if op else ()
        sources = [None if i is None else nodes[i] for i in parents]
        nodes.append(Node(op, sources, values, dict(_filled(options, rest))))
    for i in wanted:
        nodes[i].owner = _gradients  # any owner will do to make its gradient arrive
    found: dict[Node, Array] = {}
    starts = [(nodes[i], g) for i, g in zip(roots, seeds)]
    backpropagate(starts, operator.attrgetter("values"), found.setdefault)
    return unshared([found[nodes[i]] for i in wanted], seeds)
