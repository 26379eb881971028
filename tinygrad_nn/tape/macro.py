"""A macro: a function made of many operations, as one entry on the tape.

It is recorded once for each set of shapes. A use then only makes the nodes that the operations
would have made, so the graph is the same as without it.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arrays import Array, dtypes
from ..autograd.executor import Executor, Value
from ..autograd.graph import Node, ancestry
from ..autograd.modes import executed_by, grad_mode
from ..autograd.tensor import Tensor, wrap
from .entries import evaluate
from .recording import Recording

_MOST_MACROS = 4096


class Macro:
    """`function(*tensors, **options)`, which must be pure, and gives a Tensor or a list of them."""

    def __init__(self, function: Callable[..., Any], kinds: Any, tracked: bool, options: Any):
        given = [wrap(np.ones(shape, dtype), Node() if on else None) for shape, dtype, on in kinds]
        recording = Recording()
        for x in given:
            recording.slot_of(x._value)
        with np.errstate(all="ignore"):
            result = executed_by(recording)(grad_mode(tracked)(function))(*given, **dict(options))
        results = result if type(result) is list else [result]
        nodes = [node for node in ancestry(x._node for x in results if x._node) if node.op]
        kept = [*(x for node in nodes for x in node.values), *(x._value for x in results)]
        assert not recording.obstacle, recording.obstacle
        slots = dict.fromkeys(map(recording.slot_of, kept))
        self.entries, self.constants = recording.entries, recording.inputs[len(given) :]
        self.wanted, self.single = [slot for slot in slots if slot >= 0], result is not results
        # A use finds values among its inputs and then its results, and nodes likewise.
        places = {slot: len(recording.inputs) + i for i, slot in enumerate(self.wanted)}
        numbers: dict[Any, int] = {x._node: i for i, x in enumerate(given)}
        numbers |= {node: len(given) + 1 + i for i, node in enumerate(nodes)} | {None: len(given)}

        def place(x: Array) -> int:
            return places.get(slot := recording.slot_of(x), -1 - slot)

        self.nodes = [
            (
                node.op,
                [numbers[x] for x in node.parents],
                list(map(place, node.values)),
                node.options,
            )
            for node in nodes
        ]
        self.results = [(place(x._value), numbers[x._node]) for x in results]

    def __call__(self, *arrays: Array) -> list[Array]:
        return evaluate(self.entries, [*arrays, *self.constants], self.wanted)

    def use(self, executor: Executor, values: Sequence[Value], parents: Sequence[Any]) -> Any:
        """The function's result, for arguments with these values and nodes."""
        pool = [*values, *self.constants, *executor.run(self, values, {}, True, bool(self.nodes))]
        nodes = [*parents, None]
        for op, sources, places, options in self.nodes:
            nodes.append(Node(op, [nodes[i] for i in sources], [pool[i] for i in places], options))
        results: list[Tensor] = [wrap(pool[place], nodes[node]) for place, node in self.results]
        return results[0] if self.single else results


@functools.lru_cache(_MOST_MACROS)
def _macro(default_dtype: Any, *arguments: Any) -> Macro:
    """The default dtype is part of the key, since integers turn into it."""
    return Macro(*arguments)


def run_macro(
    executor: Executor,
    function: Callable[..., Any],
    values: Sequence[Value],
    parents: Sequence[Node | None],
    tracked: bool,
    options: dict[str, Any],
) -> Any:
    """`function`, on Tensors of these values and nodes, as one entry."""
    kinds = [(x.shape, x.dtype, tracked and node is not None) for x, node in zip(values, parents)]
    macro = _macro(dtypes.default.float, function, (*kinds,), tracked, (*options.items(),))
    return macro.use(executor, values, parents)
