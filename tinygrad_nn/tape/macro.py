"""A macro: a function made of many operations, as one entry on the tape and one node a result.

It is recorded once for each set of shapes. Whoever walks the graph finds the nodes that the
operations would have made, since `ancestry` inlines a macro's nodes on its way.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arrays import Array, dtypes
from ..autograd.executor import Executor, Value
from ..autograd.graph import Node, ancestry
from ..autograd.modes import executed_by, grad_mode
from ..autograd.tensor import wrap
from .entries import Schedule
from .recording import Recording

_MOST_MACROS = 4096
_KIND = operator.attrgetter("shape", "dtype")
_CALL = operator.attrgetter("op", "options", "label")


class _DryRun(Recording):
    """A recording whose numbers do not matter."""

    def scan(self, *arguments: Any) -> bool:
        return True


class Subgraph:
    """The op of a node that stands for the nodes from one of a macro's results back to `parents`.

    Such a node's values are the macro's arguments and results. The nodes of one use of the macro
    share one empty `options` dict, whose id tells `inline` that they belong together.
    """

    pure = True

    def __init__(self, result: Node, place: Callable[[Array], int], constants: list[Array]) -> None:
        graph = ancestry([result])
        self.name, self.result, self.constants = result.op.name, place(result.values[0]), constants
        self.parents = [node.age for node in graph if not node.parents]  # an age names a node
        self.nodes = [  # each one's name, its parents' names, its values' places, and its call
            (x.age, [p and p.age for p in x.parents], [*map(place, x.values)], _CALL(x))
            for x in graph
            if x.parents
        ]

    def inline(self, node: Node, uses: dict[int, Any]) -> None:
        """Turn the node into those that it stands for. One use's results share some, in `uses`."""
        made = uses.setdefault(id(node.options), {})
        made |= zip(self.parents, node.parents)
        pool, count = [*node.values, *self.constants], len(self.nodes)
        for offset, (name, sources, places, call) in enumerate(self.nodes, 1 - count):
            if name not in made:
                x = made[name] = Node() if offset else node  # the last is the node itself
                x.parents, x.values = [*map(made.get, sources)], [pool[i] for i in places]
                x.op, x.options, x.label = call
                x.age, x.freed = node.age - offset / count, node.freed


class Macro:
    """`function(arrays, nodes, **options)`, which is pure, and gives a Tensor or a list of them."""

    def __init__(self, function: Callable[..., Any], kinds: Any, tracked: Any, options: Any):
        arrays, nodes = [np.ones(*kind) for kind in kinds], [Node() if x else None for x in tracked]
        recording = _DryRun()
        for x in arrays:
            recording.slot_of(x)
        with np.errstate(all="ignore"):
            recorded = executed_by(recording)(grad_mode(any(tracked))(function))
            result = recorded(arrays, nodes, **dict(options))
        assert not recording.obstacle, recording.obstacle
        results = result if type(result) is list else [result]
        for node in filter(None, nodes):  # the function may have put a graph behind them
            node.parents = ()
        ends = {x._node for x in results if x._node and x._node.parents}
        inside = [x for node in ancestry(ends) if node.parents for x in node.values]
        slots = dict.fromkeys(map(recording.slot_of, [*inside, *(x._value for x in results)]))
        self.schedule = Schedule(recording.entries, [slot for slot in slots if slot >= 0])
        self.constants, self.single = recording.inputs[len(arrays) :], result is not results
        # A use finds values among its arguments, its results and the constants, in that order.
        order = [*range(-1, -1 - len(recording.inputs), -1)]
        order[len(arrays) : len(arrays)] = self.schedule.wanted
        places = {slot: i for i, slot in enumerate(order)}

        def place(x: Array) -> int:
            return places[recording.slot_of(x)]

        nodes += [None, *sorted(ends, key=operator.attrgetter("age"), reverse=True)]
        numbers = {node and node.age: i for i, node in enumerate(nodes)}
        self.subgraphs = []
        for node in filter(None, nodes[len(tracked) :]):
            op, node.parents = Subgraph(node, place, self.constants), ()
            self.subgraphs.append((op, [numbers[age] for age in op.parents]))
        self.results = [(place(x._value), numbers[x._node and x._node.age]) for x in results]

    def __call__(self, *arrays: Array) -> list[Array]:
        return self.schedule(*arrays, *self.constants)

    def use(self, executor: Executor, values: list[Value], parents: Sequence[Any]) -> Any:
        """The function's result, for arguments with these values and nodes."""
        values = values + executor.run(self, values, {}, True, bool(self.subgraphs))
        pool, nodes = values + self.constants, [*parents, None]
        options: dict[str, Any] = {}
        for op, sources in self.subgraphs:
            nodes.append(Node(op, [*map(nodes.__getitem__, sources)], values, options))
        results = [wrap(pool[place], nodes[node]) for place, node in self.results]
        return results[0] if self.single else results


@functools.lru_cache(_MOST_MACROS)
def _macro(default_dtype: Any, *arguments: Any) -> Macro:
    """The default dtype is part of the key, since integers turn into it."""
    return Macro(*arguments)


def run_macro(executor: Executor, function: Any, values: Any, parents: Any, options: Any) -> Any:
    """`function(values, parents, **options)`, as one entry."""
    kinds, tracked = (*map(_KIND, values),), (*map(bool, parents),)
    macro = _macro(dtypes.default.float, function, kinds, tracked, (*options.items(),))
    return macro.use(executor, values, parents)
