"""A whole backward pass as one entry, whose key is the shape of the graph."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any

from ..arrays import Array
from ..autograd.backward import backpropagate, descendants, unshared
from ..autograd.executor import Executor
from ..autograd.graph import Node, ancestry
from ..autograd.tensor import Tensor, tensor_from, wrap
from .entries import MOST_ENTRIES, ShapedByNumbers, filled, has_index, template_of
from .macro import run_macro


def run_backward(executor: Executor, seeds: Any, inputs: Any, retain: bool, create: bool) -> Any:
    """`Executor.backward`. It gives None where the pass must call a user's code, for instance."""
    starts, values = map(list, zip(*seeds))
    nodes = within = ancestry(starts, inline=False)
    border: set[Any] = set()
    if inputs is not None:  # the parents that get no gradient come first
        within = list(descendants(inputs, nodes))
        border = dict.fromkeys(x for node in within for x in node.parents).keys() - {None, *within}
        nodes = [node for node in nodes if node in border] + within
    number: dict[Any, int] = dict(zip(nodes, itertools.count()))
    roots = (*map(number.get, starts),)
    if len(nodes) > MOST_ENTRIES or not {*starts} <= {*within}:
        return None
    graph: list[Any] = [None] * (len(nodes) - len(within))
    used, wanted, shared = [], [], None
    for node in within:
        if node.hooks:
            return None
        if node.owner if inputs is None else node in inputs:
            wanted.append(node)
        if not node.parents or (border and border.issuperset(filter(None, node.parents))):
            graph.append(None)  # the pass ends here
            continue
        if node.freed or not node.op.pure:
            return None
        count = 0 if node.values is shared else len(node.values)  # a macro's results share theirs
        values += node.values[:count]
        shared, options = node.values, (*node.options.items(),)
        if options and has_index(node.options):
            before = len(values)
            try:
                options = template_of(options, values)
            except ShapedByNumbers:
                return None
            if create and len(values) > before:  # a macro cannot take the arrays of an index
                return None
        graph.append((node.op, (*map(number.get, node.parents),), count, options))
        used.append(node)
    key = {"graph": (*graph,), "roots": roots, "wanted": (*map(number.get, wanted),)}
    if create:
        values[: len(seeds)] = [g._value for _, g in seeds]
        parents = nodes + [g._node for _, g in seeds]
        gradients = run_macro(executor, _tracked_gradients, values, parents, key)
    else:
        gradients = map(wrap, executor.run(_gradients, values, key, True))
    for node in () if retain else used:
        node.release()
    return dict(zip(wanted, gradients))


def _passed_back(arrays: Any, nodes: Any, seeds: Any, values_of: Any, key: Any) -> list[Any]:
    """Build the graph again from blank nodes, around any kind of array, and send seeds through."""
    graph, roots, wanted = key["graph"], key["roots"], key["wanted"]
    rest = iter(arrays[len(roots) :])
    for node, (op, parents, count, template) in itertools.compress(zip(nodes, graph), graph):
        if count:
            values, options = list(itertools.islice(rest, count)), dict(filled(template, rest))
        node.op, node.values, node.options = op, values, options
        node.parents = [None if i is None else nodes[i] for i in parents]
    starts, ends = [nodes[i] for i in roots], [nodes[i] for i in wanted]
    found: dict[Node, Array] = {}

    def arrive(node: Node, g: Array) -> Array:
        return found.setdefault(node, g) if node in inputs else g

    within = descendants(inputs := set(ends), ancestry(starts))
    backpropagate(list(zip(starts, seeds)), values_of, arrive, within)
    return [found[node] for node in ends]


def _gradients(*arrays: Array, **key: Any) -> list[Array]:
    nodes, seeds = [Node() for _ in key["graph"]], arrays[: len(key["roots"])]
    return unshared(_passed_back(arrays, nodes, seeds, operator.attrgetter("values"), key), seeds)


def _tracked_gradients(arrays: Sequence[Array], nodes: Sequence[Any], **key: Any) -> list[Tensor]:
    """The gradients as Tensors, whose graphs lead to `nodes`: the graph's, and then the seeds'."""

    def tensors_of(node: Node) -> list[Tensor]:
        return list(map(wrap, node.values, (node, *node.parents)))

    seeds = list(map(wrap, arrays, nodes[len(key["graph"]) :]))
    return [tensor_from(g).clone() for g in _passed_back(arrays, nodes, seeds, tensors_of, key)]
