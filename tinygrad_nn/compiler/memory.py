"""Aligned arrays, and scratch memory that buffers share when their lives do not overlap."""

import collections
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
_CLASS_BITS = 2  # the classes of scratch blocks are 2 and 3 times each power of two
_UNCACHED = 1 << 21  # bytes; a larger buffer does not stay in a core's cache, so any block will do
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
    result = aligned(array.shape, array.dtype)
    result[...] = array
    return result


def may_overwrite(array: Array) -> bool:
    """Whether native code can update `holder.array` or `holder[i]` where it lies."""
    free = is_exclusive(array, passed_on=True) and array.flags.c_contiguous
    return free and (array.size < _LARGE or type(array.base) is memoryview)


def _arena(size: int) -> Array:
    """Programs take turns, so they share one block of scratch memory while it is large enough."""
    arena = _arenas.get("largest")
    if arena is None or arena.size < size:
        arena = _arenas["largest"] = aligned((max(size + size // 4, _LARGE),), np.dtype(np.uint8))
    return arena


def _block_size(buffer: Buffer) -> int:
    """Its bytes, rounded up to a class. An odd number of lines keeps blocks in different sets."""
    lines = math.ceil(buffer.size * buffer.dtype.itemsize / CACHE_LINE)
    unit = 1 << max(lines.bit_length() - _CLASS_BITS, 0)
    return (math.ceil(lines / unit) * unit | 1) * CACHE_LINE


def scratch(uses: Sequence[Sequence[Buffer]], private: bool = False) -> dict[Buffer, Array]:
    """An array for each buffer, given the buffers that each step of a program touches.

    A block goes to buffers of about one size, so each thread meets the part of it that is in its
    own cache. A program that runs in the middle of another needs `private` memory.
    """
    last = {buffer: step for step, buffers in enumerate(uses) for buffer in buffers}
    blocks: dict[Buffer, tuple[int, int]] = {}  # the start and the size of each one's block
    free, end = collections.defaultdict[int, list[int]](list), 0  # the starts, for each size
    for step, buffers in enumerate(uses):
        sizes = {b: _block_size(b) for b in buffers if not (b.zeroed or b.padded)}
        for buffer, size in sizes.items():
            if buffer not in blocks:
                size = min((n for n in free if free[n] and n >= size > _UNCACHED), default=size)
                blocks[buffer] = free[size].pop() if free[size] else end, size
                end = max(end, sum(blocks[buffer]))
        for start, size in (blocks[b] for b in sizes if last[b] == step):
            free[size].append(start)
    arena = aligned((max(end, _LARGE),), np.dtype(np.uint8)) if private else _arena(end)
    arrays = {b: np.ndarray(b.size, b.dtype, arena, start) for b, (start, _) in blocks.items()}
    for buffer in last.keys() - blocks.keys():
        room = aligned((buffer.size + CACHE_LINE,), buffer.dtype)
        room.fill(0)
        arrays[buffer] = room[: buffer.size]
    return arrays
