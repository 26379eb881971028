"""Chooses which axis of a loop nest runs across the vector lanes, and lays out arrays to suit.

A vector loads in one instruction only if its elements are adjacent, so an array is best stored
with the vector axis of its readers innermost.
"""

import math
from collections.abc import Sequence

import numpy as np

from ... import arrays
from ...arrays import Axes, Shape
from ...arrays.dtypes import DType
from ...trace import Traced
from .ir import Access, Buffer, Expr, Machine, accesses, depth_of

Axis = int | None
CACHE_LINE, PAGE = 64, 4096  # bytes
_ALIASING_ROW = 8 * CACHE_LINE  # rows a multiple of this apart crowd into a few cache sets
_LEAST_LANE_USAGE = 0.55  # a batch that leaves more lanes idle is not worth putting innermost
# Estimates, in instructions
_GATHER_COST = 2  # for each lane of a vector whose elements are not adjacent: a load and an insert
_LANE_SUM_COST = 8  # for each result that is reduced across the lanes: shuffles and additions
_TRANSPOSE_COST = 2  # for each result that its reader would like in another layout


def dense(shape: Shape, dtype: DType, inner: Axis = None, staggered: Axis = None) -> Access:
    """Make a buffer for an array, in C order or with the axis `inner` moved innermost.

    Strides that are multiples of a large power of two use few of the cache's sets. So such rows of
    `inner` are padded, and so are steps of an even number of cache lines along `staggered`.
    """
    order = [axis for axis in range(len(shape)) if axis != inner] + [inner] * (inner is not None)
    strides, size = [0] * len(shape), 1
    for axis in reversed(order):
        assert axis is not None
        if axis == staggered and size * dtype.itemsize % (2 * CACHE_LINE) == 0:
            size += CACHE_LINE // dtype.itemsize
        strides[axis], size = size * (shape[axis] > 1), size * shape[axis]
        aliasing = size * dtype.itemsize % _ALIASING_ROW == 0
        if axis == inner and aliasing and size < math.prod(shape):
            size += CACHE_LINE // dtype.itemsize
    return Access(Buffer(size, dtype), tuple(strides))


def lane_usage(size: int, lanes: int) -> float:
    """The share of the lanes that an axis of this size keeps busy."""
    return size / (max(math.ceil(size / lanes), 1) * lanes)


def innermost(shape: Shape) -> int | None:
    """The axis whose elements are adjacent in C order, or None for a single element."""
    return max((axis for axis, n in enumerate(shape) if n > 1), default=None)


def preferred_axes(nodes: list[Traced], outputs: list[Traced], machine: Machine) -> dict[int, int]:
    """The axis that a later use would like innermost, by node number, where there is one.

    Outputs are in C order. Images go batch-last, which lets a convolution, its two gradients,
    pooling and batch norm all run across the batch, whatever the number of channels.
    """
    preferred = {node.number: innermost(node.shape) for node in outputs}
    for node in reversed(nodes):
        axis = preferred.get(node.number)
        if node.function in (arrays.unfold, arrays.fold):
            preferred[node.inputs[0].number] = _batch_last(node, machine)
        elif node.function is arrays.contract and node.inputs[0].function is arrays.unfold:
            preferred.setdefault(node.number, _batch_last(node, machine))
        elif axis is not None and node.function is np.transpose:
            preferred.setdefault(node.inputs[0].number, node.args[1][axis])
        elif axis is not None:
            for x in node.inputs:
                pads = node.function is arrays.scatter_add and x.ndim == node.ndim
                aligned = x.ndim == node.ndim or (axis == 0 and node.function is not np.transpose)
                kept = aligned and x.shape[axis : axis + 1] == node.shape[axis : axis + 1]
                if (kept or pads) and node.function is not arrays.contract:
                    preferred.setdefault(x.number, axis)
    return {number: axis for number, axis in preferred.items() if axis is not None}


def _batch_last(images: Traced, machine: Machine) -> int | None:
    usage = lane_usage(images.shape[0], machine.lanes(images.dtype))
    return 0 if usage > _LEAST_LANE_USAGE else None


def convolved_images(nodes: Sequence[Traced]) -> set[int]:
    """The numbers of the nodes that are the input images of a convolution."""
    windows = (x for node in nodes if node.function is arrays.contract for x in node.inputs)
    return {x.inputs[0].number for x in windows if x.function is arrays.unfold}


def varies(expr: Expr | None, axis: int) -> bool:
    """Whether the expression reads different elements along an axis."""
    return any(access.strides[axis] for access in accesses(expr))


def vector_axis(
    shape: Shape, exprs: list[Expr], lanes: int, preferred: Axis, reduced: Axes, excluded: Axes
) -> int | None:
    """Choose the axis to vectorise: that with which the loop nest takes the fewest instructions.

    `preferred` is the axis that the result's readers would like. No `excluded` axis is chosen.
    """
    touched, points = list(accesses(*exprs)), math.prod(shape)
    results = points // depth_of(shape, reduced)

    def cost(axis: int) -> float:
        gathers = sum(x.strides[axis] not in (0, 1) or varies(x.shift, axis) for x in touched)
        per_vector = 1 + sum(x.cost for x in exprs) + len(touched)
        per_vector += gathers * min(lanes, shape[axis]) * _GATHER_COST
        transposing = 0 if preferred in (None, axis) else _TRANSPOSE_COST
        per_result = _LANE_SUM_COST if axis in reduced else transposing
        vectors = points / lanes / lane_usage(shape[axis], lanes)
        return vectors * per_vector + results * per_result

    candidates = [axis for axis, n in enumerate(shape) if n > 1 and axis not in excluded]
    return min(reversed(candidates), key=cost, default=None)
