"""A whole backward pass as one entry, whose key is the shape of the graph."""

import itertools
import operator
from collections.abc import Container, Iterable, Sequence
from typing import Any

from ..arrays import Array
from ..autograd.backward import backpropagate, unshared
from ..autograd.executor import Executor
from ..autograd.graph import Node, ancestry
from ..autograd.tensor import Tensor, tensor_from, wrap
from .entries import MOST_ENTRIES, ShapedByNumbers, filled, has_index, template_of
from .macro import run_macro


def run_backward(
    executor: Executor,
    seeds: Sequence[tuple[Node, Any]],
    within: Iterable[Node] | None,
    inputs: Container[Node] | None,
    retain: bool,
    create: bool,
) -> dict[Node, Tensor] | None:
    """The gradients; or None if the pass must run rule by rule, as when it calls a user's code."""
    nodes = ancestry([node for node, _ in seeds]) if within is None else list(within)
    number: dict[Any, int] = dict(zip(nodes, itertools.count()))
    roots = (*[number.get(node) for node, _ in seeds],)
    if len(nodes) > MOST_ENTRIES or None in roots:
        return None
    graph: list[Any] = []
    values, used = [g for _, g in seeds], []
    for node in nodes:
        if node.hooks:
            return None
        parents = (*map(number.get, node.parents),) if node.parents else ()
        if parents.count(None) == len(parents):  # the pass ends here
            graph.append(None)
            continue
        if node.freed or not node.op.pure:
            return None
        values += node.values
        options = (*node.options.items(),)
        if options and has_index(node.options):
            try:
                options = template_of(options, values)
            except ShapedByNumbers:
                return None
        graph.append((node.op, parents, options))
        used.append(node)
    wanted = [node for node in nodes if (node.owner if inputs is None else node in inputs)]
    key = {"graph": (*graph,), "roots": roots, "wanted": (*map(number.get, wanted),)}
    if create:
        sources = [g._node for _, g in seeds] + [x for node in used for x in (node, *node.parents)]
        if len(sources) < len(values):  # an index holds arrays, which a macro cannot take
            return None
        values[: len(seeds)] = [g._value for _, g in seeds]
        gradients = run_macro(executor, _tracked_gradients, values, sources, True, key)
    else:
        gradients = map(wrap, executor.run(_gradients, values, key, True))
    for node in () if retain else used:
        node.release()
    return dict(zip(wanted, gradients))


def _gradients(*arrays: Array, graph: Any, roots: Sequence[int], wanted: Sequence[int]) -> Any:
    """Build the graph again, around any kind of array, and send the seeds back through it."""
    seeds, rest = arrays[: len(roots)], iter(arrays[len(roots) :])
    nodes: list[Any] = []
    for op, parents, options in (part or (None, (), ()) for part in graph):
        values = list(itertools.islice(rest, len(parents) + 1)) if op else ()
        sources = [None if i is None else nodes[i] for i in parents]
        nodes.append(Node(op, sources, values, dict(filled(options, rest))))
    for i in wanted:
        nodes[i].owner = True  # any owner makes its gradient arrive
    found: dict[Node, Array] = {}
    starts = [(nodes[i], g) for i, g in zip(roots, seeds)]
    backpropagate(starts, operator.attrgetter("values"), found.setdefault)
    return unshared([found[nodes[i]] for i in wanted], seeds)


def _tracked_gradients(*tensors: Tensor, **key: Any) -> list[Tensor]:
    return [tensor_from(g).clone() for g in _gradients(*tensors, **key)]
