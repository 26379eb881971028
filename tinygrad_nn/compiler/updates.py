"""Runs the updates of an eager optimiser in native code, once they have come up often enough.

NumPy takes a pass over memory for each operation, and Adam has twelve. One fused pass does the
same operations in the same order, so it gives the same bits, and only the time tells which ran.
"""

import functools
import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Array
from ..optim import stepping
from ..optim.stepping import Group, State, Update
from ..trace import Formulas, Trace
from ..tree import map_leaves
from .capture import trust
from .capture.snapshot import MISS, Snapshot
from .graph import Graph

MOST_CASES, _MOST_KERNELS = 128, 4
_WORTH_COMPILING = 1 << 21  # elements that NumPy updates in about the time of a compilation
_OVERHEAD = 4096  # the time of NumPy's calls themselves, in elements


class _Case:
    """Updates of one kind and size. A thread has its own, since a kernel has scratch memory."""

    def __init__(self, optimizer: type, *others: Any) -> None:
        # A subclass may read anything, but our own rules read only their arguments.
        self.due = _WORTH_COMPILING if trust.is_ours(optimizer) else math.inf
        self.kernels: list[Callable[..., Any]] = []  # one for each way that the settings branch


_case: Any = functools.lru_cache(MOST_CASES)(_Case)


def _natively(update: Any, arrays: State, g: Array, group: Group, flush: bool) -> bool:
    kinds = [(name, x.size, x.dtype) for name, x in arrays.items()]
    case = _case(type(update.__self__), threading.get_ident(), g.size, g.dtype, flush, *kinds)
    settings = {**group, "params": None}
    for kernel in case.kernels:
        if kernel([settings], {}, arrays, np.ascontiguousarray(g)) is not MISS:
            return True
    case.due -= g.size + _OVERHEAD
    if case.due < 0:
        case.due = math.inf
        if kernel := _kernel(update, arrays, g, settings, flush):
            case.kernels.append(kernel)
            case.due = _WORTH_COMPILING if len(case.kernels) < _MOST_KERNELS else math.inf
    return False


stepping.shortcuts.append(_natively)


def _kernel(update: Update, arrays: State, g: Array, settings: Group, flush: bool) -> Any:
    """`kernel(args, kwargs, arrays, g)`, for settings in `args` like these; or None."""
    try:
        from .native.program import FIRST_INPUT, Program
    except ImportError:  # no llvmlite
        return None
    trace, settings = Trace(), map_leaves(lambda x: x, settings)
    formulas = Formulas(trace)
    numbers = {place.identity for place in Snapshot([settings], {}, ()).numbers}
    snapshot = Snapshot([settings], {}, numbers)
    if snapshot.tensors or snapshot.arrays:
        return None
    for place in snapshot.numbers:
        place.put(formulas.number(place.source, place.get()))  # type: ignore[misc]
    old = {name: trace.input(x if name == "step" else x.ravel()) for name, x in arrays.items()}
    gradient = trace.input(g.ravel())
    new = stepping.following(update, old, gradient, settings, flush)
    graph = Graph([(new[name], old[name]) for name in new], ())
    if not graph.compilable:
        return None

    table, run = Program(graph, beside_numpy=True).bound()
    checks = snapshot.checks
    sources = {x.number: f"arrays[{name!r}]" for name, x in old.items()} | {gradient.number: "g"}
    lines = []
    for slot, x in enumerate(graph.inputs, FIRST_INPUT):
        source = sources.get(x.number) or checks.name(trace.values[x.number])
        lines += (
            [f"{source}[()] = {formulas.inputs[x.number]}"] if x.number in formulas.inputs else []
        )
        lines.append(f"table[{slot}] = id({source})")
    trace.close()
    return checks.function("arrays, g", formulas, [*lines, "run(1)"], table=table, run=run)
