"""A loop over time as one function of arrays, which an executor can compile for every length."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Shape
from ..arrays.dispatch import dispatching
from ..autograd.modes import mode

Kind = tuple[Shape, Any]  # a shape and a dtype


class Scan(NamedTuple):
    """At each time, `step(*states, *items, *constants)` gives `[*next states, *outputs, *terms]`.

    An item is one time of a sequence (time, batch, ...). The step treats each row of a batch on
    its own, and its `sums` terms are sums over the rows. All its results have the states' dtype.
    A `direction` of −1 goes from the last time to the first.
    """

    step: Callable[..., list[Array]]
    states: int
    sequences: int
    sums: int = 0
    direction: int = 1

    def __call__(self, *arrays: Array) -> list[Array]:
        """Each state's history, with its first value; each sequence of outputs; each sum."""
        return cut(scan_flat(*arrays, scan=self), self.shapes(arrays))

    def kinds(self, arrays: Sequence[Array], batch: int) -> tuple[Kind, ...]:
        """What the step is given, for a batch of this size."""
        skipped = [1] * self.states + [2] * self.sequences
        pairs = itertools.zip_longest(arrays, skipped)
        return tuple([((batch, *x.shape[n:]) if n else x.shape, x.dtype) for x, n in pairs])

    def shapes(self, arrays: Sequence[Array]) -> list[Shape]:
        """The shapes of the results."""
        times, batch = arrays[self.states].shape[:2]
        shapes = _result_shapes(self.step, self.kinds(arrays, batch))
        leading = [(times + (i < self.states),) for i in range(len(shapes) - self.sums)]
        return [front + shape for front, shape in zip(leading + [()] * self.sums, shapes)]

    def at(self, t: int, arrays: Sequence[Array], results: Sequence[Array]) -> list[list[Array]]:
        """The states and items of the step at time t, and the places of its states and outputs."""
        n, (old, new) = self.states, (t, t + 1)[:: self.direction]
        histories, outputs = results[:n], results[n : len(results) - self.sums]
        given = [x[old] for x in histories] + [x[t] for x in arrays[n : n + self.sequences]]
        return [given, [x[new] for x in histories] + [x[t] for x in outputs]]


@functools.lru_cache(256)
def _result_shapes(step: Callable[..., list[Array]], kinds: Sequence[Kind]) -> list[Shape]:
    return [x.shape for x in step(*itertools.starmap(np.zeros, kinds))]


def cut(flat: Array, shapes: Sequence[Shape]) -> list[Array]:
    """Arrays of these shapes, from the one in which they lie end to end."""
    ends = itertools.pairwise([0, *itertools.accumulate(map(math.prod, shapes))])
    return [flat[start:end].reshape(shape) for (start, end), shape in zip(ends, shapes)]


@dispatching
def scan_flat(*arrays: Array, scan: Scan, out: Array = None) -> Array:
    """A scan's results, end to end. Native code has them written `out` into its own memory."""
    shapes, constants = scan.shapes(arrays), arrays[scan.states + scan.sequences :]
    flat = np.empty(sum(map(math.prod, shapes)), arrays[0].dtype) if out is None else out
    results = cut(flat, shapes)
    for history, state in zip(results, arrays[: scan.states]):
        history[min(scan.direction, 0)] = state
    if mode.executor.scan(scan, arrays, results, out is not None):
        return flat
    sums = results[len(results) - scan.sums :]
    for x in sums:
        x.fill(0)
    for t in range(len(arrays[scan.states]))[:: scan.direction]:
        given, places = scan.at(t, arrays, results)
        values = iter(scan.step(*given, *constants))
        for place, value in zip(places, values):
            place[...] = value
        for x, term in zip(sums, values):
            x += term
    return flat
