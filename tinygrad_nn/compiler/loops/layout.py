"""Which axis runs across the vector lanes, and so how each array lies in memory."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from ... import arrays
from ...arrays import Axes, Shape
from ...autograd.dtypes import DType
from ...trace import Traced
from .ir import Access, Buffer, Expr, Machine, accesses, depth_of

CACHE_LINE = 64  # bytes in a cache line


def dense(shape: Shape, dtype: DType, inner: int | None = None, apart: int | None = None) -> Access:
    """A new buffer in C order, or with the axis `inner` moved innermost.

    Steps along the axis `apart` are an odd number of cache lines, so that they use every set.
    """
    order = [axis for axis in range(len(shape)) if axis != inner] + [inner] * (inner is not None)
    strides, size = [0] * len(shape), 1
    for axis in reversed(order):
        assert axis is not None
        if axis == apart and size * dtype.itemsize % (2 * CACHE_LINE) == 0:
            size += CACHE_LINE // dtype.itemsize
        strides[axis], size = size * (shape[axis] > 1), size * shape[axis]
        if (
            axis == inner
            and size * dtype.itemsize % (8 * CACHE_LINE) == 0
            and size < math.prod(shape)
        ):
            size += CACHE_LINE // dtype.itemsize  # rows a power of two apart would share cache sets
    return Access(Buffer(size, dtype), tuple(strides))


def filled(size: int, lanes: int) -> float:
    """The share of the lanes that an axis of this size keeps busy."""
    return size / (max(math.ceil(size / lanes), 1) * lanes)


def innermost(shape: Shape) -> int | None:
    return max((axis for axis, n in enumerate(shape) if n > 1), default=None)


def wanted_axes(
    nodes: Sequence[Traced], outputs: Iterable[Traced], machine: Machine
) -> dict[int, int]:
    """For some nodes, the axis that a later use would like innermost.

    Outputs are in C order. Images go batch-last, which lets a convolution, its two gradients,
    pooling and batch norm all run across the batch, whatever the number of channels.
    """
    wanted = {node.number: innermost(node.shape) for node in outputs}
    for node in reversed(nodes):
        axis = wanted.get(node.number)
        if node.function in (arrays.unfold, arrays.fold):
            batch_last = filled(node.shape[0], machine.lanes(node.dtype)) > 0.55
            wanted[node.inputs[0].number] = 0 if batch_last else None
        elif axis is not None and node.function is np.transpose:
            wanted.setdefault(node.inputs[0].number, node.args[1][axis])
        elif axis is not None:
            for x in node.inputs:
                padded = node.function is arrays.scatter_add and x.ndim == node.ndim
                if (x.shape == node.shape or padded) and node.function is not arrays.contract:
                    wanted.setdefault(x.number, axis)
    return {number: axis for number, axis in wanted.items() if axis is not None}


def convolved(nodes: Sequence[Traced]) -> set[int]:
    """The numbers of the images whose windows are summed over their channels."""
    windows = (x for node in nodes if node.function is arrays.contract for x in node.inputs)
    return {x.inputs[0].number for x in windows if x.function is arrays.unfold}


def varies(expr: Expr | None, axis: int) -> bool:
    return any(access.strides[axis] for access in accesses(expr))


def vector_axis(
    shape: Shape, exprs: Sequence[Expr], lanes: int, wanted: int | None, reduced: Axes, barred: Axes
) -> int | None:
    """The axis along which a loop nest takes the fewest instructions."""
    touched, points = list(accesses(*exprs)), math.prod(shape)
    results = points // depth_of(shape, reduced)

    def cost(axis: int) -> float:
        scattered = sum(x.strides[axis] not in (0, 1) or varies(x.shift, axis) for x in touched)
        each = (
            1 + sum(x.cost for x in exprs) + len(touched) + scattered * min(lanes, shape[axis]) * 2
        )
        finish = 8 if axis in reduced else 0 if wanted in (None, axis) else 2
        return points / lanes / filled(shape[axis], lanes) * each + results * finish

    candidates = [axis for axis, n in enumerate(shape) if n > 1 and axis not in barred]
    return min(reversed(candidates), key=cost, default=None)
