"""Native code for a scan. Only its step is compiled, so one program serves every length."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Array
from ..compiler import Computation, backend
from ..ops.scan import Kind, Scan
from ..trace import Trace

_PARTS = (8, 32), (4, 32), (2, 8)  # into so many a batch is cut, if each has so many rows
_MOST_SHARED = 1 << 18  # elements of constants that every thread can keep reading


def run_scan(scan: Scan, arrays: Sequence[Array], results: list[Array]) -> bool:
    """Fill in the results, if there is native code for that."""
    arrays, batch = list(map(np.ascontiguousarray, arrays)), len(arrays[0])
    constants, sums = arrays[scan.states + scan.sequences :], results[len(results) - scan.sums :]
    small = sum(x.size for x in constants) <= _MOST_SHARED
    parts = next((n for n, rows in _PARTS if small and not batch % n and batch >= n * rows), 1)
    loop, sources = _loop(scan, scan.kinds(arrays, rows := batch // parts), parts)
    if loop:
        times, tables = len(arrays[scan.states]), []
        given, made = scan.at(range(times)[min(scan.direction, 0)], arrays, results)
        partial = [np.zeros((parts, *x.shape), x.dtype) for x in sums]
        for part in range(parts):
            pool = [x[part * rows :] for x in given] + constants + [x[part] for x in partial]
            tables.append([pool[i] for i in sources] + [x[part * rows :] for x in made])
        loop.run(tables, times)
        for x, terms in zip(sums, partial):
            np.add.reduce(terms, out=x)
    return bool(loop)


@functools.lru_cache(32)
def _loop(scan: Scan, kinds: Sequence[Kind], parts: int) -> tuple[Any, list[int]]:
    """The step's native loop, and its inputs as places among the step's arguments and the sums."""
    trace = Trace()
    given = [trace.input(np.empty(*kind)) for kind in kinds]
    outputs: list[Any] = [(x, None) for x in scan.step(*given)]
    terms, outputs = outputs[len(outputs) - scan.sums :], outputs[: len(outputs) - scan.sums]
    sums = [trace.input(x) for x, _ in terms]
    outputs += [(x + term, x) for x, (term, _) in zip(sums, terms)]
    computation = Computation(outputs, [], given[scan.states + scan.sequences :])
    loop = backend.build(computation, parts, scan.direction)
    numbers = [x.number for x in given + sums]
    return loop, [numbers.index(x.number) for x in computation.inputs]
