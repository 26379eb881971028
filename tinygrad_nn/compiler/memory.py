"""Aligned arrays, and scratch memory that buffers share when their lives do not overlap."""

import itertools
import math
import weakref
from collections.abc import Sequence

import numpy as np

from ..arrays import Array, Shape
from ..arrays.dtypes import DType
from ..autograd.storage import is_exclusive
from .loops.ir import Buffer
from .loops.layout import CACHE_LINE, PAGE

_LARGE = 1024  # elements
# Arrays that are walked together, such as weights and their moments, should not share cache sets.
_staggered = itertools.count(0, 17 * CACHE_LINE)
_arenas: weakref.WeakValueDictionary[str, Array] = weakref.WeakValueDictionary()


def aligned(shape: Shape, dtype: DType) -> Array:
    """Like `np.empty`, but a large array starts on a cache line, so no vector straddles two."""
    count = math.prod(shape)
    if count < _LARGE:
        return np.empty(shape, dtype)
    room = np.empty(count * dtype.itemsize + PAGE, np.uint8)
    start = (next(_staggered) - room.ctypes.data) % PAGE
    # Behind a memoryview it is the base of its own views, so its reference count includes them.
    array = np.frombuffer(room.data, dtype, count, start)
    array.resize(shape, refcheck=False)
    return array


def copy(array: Array) -> Array:
    """An aligned copy, for native code to overwrite."""
    if array.size < _LARGE:
        return np.array(array, order="C")
    result = aligned(array.shape, array.dtype)
    result[...] = array
    return result


def may_overwrite(array: Array) -> bool:
    """Whether native code can update `holder.array` or `holder[i]` where it lies."""
    if not is_exclusive(array, passed_on=True):
        return False
    return array.flags.c_contiguous and (array.size < _LARGE or type(array.base) is memoryview)


def _arena(size: int) -> Array:
    """Programs take turns, so they share one block of scratch memory while it is large enough."""
    arena = _arenas.get("largest")
    if arena is None or arena.size < size:
        arena = _arenas["largest"] = aligned((max(size + size // 4, _LARGE),), np.dtype(np.uint8))
    return arena


def scratch(uses: Sequence[Sequence[Buffer]], private: bool = False) -> dict[Buffer, Array]:
    """An array for each buffer, given the buffers that each step of a program touches.

    A program that runs in the middle of another needs `private` memory.
    """
    last = {buffer: step for step, buffers in enumerate(uses) for buffer in buffers}
    starts: dict[Buffer, int] = {}
    taken: list[tuple[int, int, Buffer]] = []
    end = 0
    for step, buffers in enumerate(uses):
        for buffer in buffers:
            if buffer not in starts and not (buffer.zeroed or buffer.padded):
                size = math.ceil(buffer.size * buffer.dtype.itemsize / CACHE_LINE) * CACHE_LINE
                start = 0
                for other_start, other_end, _ in sorted(taken, key=lambda item: item[0]):
                    if start + size <= other_start:
                        break
                    start = max(start, other_end)
                starts[buffer], end = start, max(end, start + size)
                taken.append((start, start + size, buffer))
        taken = [item for item in taken if last[item[2]] > step]
    arena = aligned((max(end, _LARGE),), np.dtype(np.uint8)) if private else _arena(end)
    arrays = {b: np.ndarray(b.size, b.dtype, arena, start) for b, start in starts.items()}
    for buffer in last.keys() - starts.keys():
        room = aligned((buffer.size + CACHE_LINE,), buffer.dtype)
        room.fill(0)
        arrays[buffer] = room[: buffer.size]
    return arrays
