"""Runs the updates of an eager optimiser in native code, once they have come up often enough.

NumPy takes a pass over memory for each operation, and Adam has twelve. One fused pass does the
same operations in the same order, so it gives the same bits. It does not warn of overflow.
"""

import functools
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from ..arrays import Array
from ..optim import stepping
from ..optim.stepping import Group, Job, Update, following
from ..trace import Formulas, Trace, Traced
from ..tree import map_leaves
from . import backend
from .capture import trust
from .capture.snapshot import MISS, Snapshot
from .graph import Graph

MOST_CASES, _MOST_KERNELS = 32, 4
_WORTH_COMPILING = 1 << 19  # elements, for each parameter, that NumPy updates first
_OVERHEAD = 4096  # the time of NumPy's calls themselves, in elements


@dataclass
class _Case:
    kernels: list[Callable[..., Any]]  # several, if dtypes differ or settings take other branches
    hopeless: bool  # whether no more are to be made
    spent: int = 0  # elements that NumPy has updated since the last compilation


@functools.lru_cache(MOST_CASES)
def _case(optimizer: Hashable, sizes: tuple[int, ...], thread: int) -> _Case:
    """Each thread has its own, since a kernel has scratch memory."""
    # A subclass may read anything, but our own rules read only their arguments.
    return _Case([], hopeless=not trust.is_ours(optimizer))


def _natively(update: Any, jobs: list[Job], group: Group) -> bool:
    case = _case(
        update.__self__.__class__, tuple([job.g.size for job in jobs]), threading.get_ident()
    )
    settings = {**group, "params": None}
    for kernel in case.kernels:
        if kernel([settings], {}, jobs) is not MISS:
            return True
    case.spent += sum(job.g.size + _OVERHEAD for job in jobs)
    if case.spent > _WORTH_COMPILING * len(jobs) and not case.hopeless:
        kernel = _kernel(update, jobs, settings)
        case.kernels += [kernel] if kernel else []
        case.spent, case.hopeless = 0, not kernel or len(case.kernels) == _MOST_KERNELS
    return False


stepping.shortcuts.append(_natively)


def _kernel(update: Update, jobs: list[Job], settings: Group) -> Any:
    """`kernel([settings], {}, jobs)`, for settings and jobs like these; or None."""
    trace, settings = Trace(), map_leaves(lambda x: x, settings)
    numbers = {place.identity for place in Snapshot([settings], {}, ()).numbers}
    snapshot, formulas = Snapshot([settings], {}, numbers), Formulas(trace)
    if snapshot.tensors or snapshot.arrays or snapshot.stand_ins:
        return None
    for place in snapshot.numbers:
        place.put(formulas.number(place.source, place.get()))  # type: ignore[misc]
    checks, outputs = snapshot.checks, []
    sources: dict[int, str] = {}

    def lifted(array: Array, source: str) -> Traced | None:
        if array is None:
            return None
        node = trace.input(array.ravel() if array.ndim else array)
        sources[node.number] = name = f"a{node.number}"
        checks.add(source, f"({name} := {source}).size == {array.size}")
        checks.add(source, f"{name}.dtype is {checks.name(array.dtype)}")
        return node

    for i, job in enumerate(jobs):
        at = f"jobs[{i}]"
        checks.add("the state", f"len({at}.state) == {len(job.state)}")
        old = Job(
            lifted(job.p, f"{at}.p"),
            lifted(job.g, f"{at}.g.ravel()"),
            {name: lifted(x, f"{at}.state[{name!r}]") for name, x in job.state.items()},
            lifted(job.steps, f"{at}.steps"),
            lifted(job.floor, f"{at}.floor"),
        )
        p, state = following(update, old, settings)
        outputs += [(p, old.p), *zip(state.values(), old.state.values())]
    graph = Graph(outputs, ())
    if not graph.compilable or not (program := backend.build(graph, beside_numpy=True)):
        return None
    from .native.program import FIRST_INPUT  # it imports llvmlite

    (table, run), body = program.bound(), []
    for slot, x in enumerate(graph.inputs, FIRST_INPUT):
        if x.number in sources:
            body.append(f"table[{slot}] = id({sources[x.number]})")
        else:
            table[slot] = id(checks.kept(formulas.array_for(x)))
    trace.close()
    return checks.function("jobs", formulas, [*body, "run(1)"], table=table, run=run)
