"""Aligned arrays, and scratch memory that buffers share when their lives do not overlap."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from ...arrays import Array, Shape
from ...autograd.dtypes import DType
from ..loops.ir import Buffer
from ..loops.layout import CACHE_LINE

_PAGE = 4096
_LARGE = 1024  # elements
# Arrays that are walked together, such as weights and their moments, should not share cache sets.
_staggered = itertools.count(0, 17 * CACHE_LINE)


def aligned(shape: Shape, dtype: DType) -> Array:
    """Like `np.empty`, but a large array starts on a cache line, so no vector straddles two."""
    count = math.prod(shape)
    if count < _LARGE:
        return np.empty(shape, dtype)
    room = np.empty(count * dtype.itemsize + _PAGE, np.uint8)
    start = (next(_staggered) - room.ctypes.data) % _PAGE
    # Behind a memoryview it is the base of its own views, so its reference count includes them.
    array = np.frombuffer(room.data, dtype, count, start)
    array.resize(shape, refcheck=False)
    return array


def is_aligned(array: Array) -> bool:
    """Whether `aligned` would place it no better."""
    return bool(array.size < _LARGE or array.ctypes.data % CACHE_LINE == 0)


def scratch(uses: Sequence[Sequence[Buffer]]) -> dict[Buffer, Array]:
    """An array for each buffer, given the buffers that each step of a program touches."""
    last = {buffer: step for step, buffers in enumerate(uses) for buffer in buffers}
    starts: dict[Buffer, int] = {}
    taken: list[tuple[int, int, Buffer]] = []
    end = 0
    for step, buffers in enumerate(uses):
        for buffer in buffers:
            if buffer not in starts and not (buffer.zeroed or buffer.padded):
                size, start = (
                    math.ceil(buffer.size * buffer.dtype.itemsize / CACHE_LINE) * CACHE_LINE,
                    0,
                )
                for other_start, other_end, _ in sorted(taken, key=lambda item: item[0]):
                    if start + size <= other_start:
                        break
                    start = max(start, other_end)
                starts[buffer], end = start, max(end, start + size)
                taken.append((start, start + size, buffer))
        taken = [item for item in taken if last[item[2]] > step]
    arena = aligned((max(end, _LARGE),), np.dtype(np.uint8))
    arrays = {b: np.ndarray(b.size, b.dtype, arena, start) for b, start in starts.items()}
    for buffer in last.keys() - starts.keys():
        room = aligned((buffer.size + CACHE_LINE,), buffer.dtype)
        room.fill(0)
        arrays[buffer] = room[: buffer.size]
    return arrays
