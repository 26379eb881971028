"""The rarer ways to cut, join and pick, composed of those in shapes.py and indexing.py."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Index, Shape, picked_shape
from ..autograd.tensor import Tensor, tensor_from, wrap
from . import elementwise, indexing
from .indexing import positions_from, scatter_index
from .naming import alias
from .shapes import (
    along,
    axis_of,
    cat,
    expand,
    hstack,
    movedim,
    repeat,
    reshape,
    reshaped,
    sizes,
    transpose,
)
from .views import view_of

__all__ = [
    "argwhere", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_tensors", "column_stack",
    "concatenate", "diag_embed", "diagonal", "index_add", "index_fill", "masked_select", "moveaxis",
    "narrow", "nonzero", "ravel", "scatter_add", "select", "swapaxes", "take", "take_along_dim",
    "tensor_split", "tile", "unflatten", "where",
]  # fmt: skip


def narrow(x: Tensor, dim: int, start: int, length: int) -> Tensor:
    """A view of `length` slices along `dim`, from `start` on."""
    axis = axis_of(dim, x.ndim)
    first = start + x.shape[axis] if start < 0 else start
    if not 0 <= first <= first + length <= x.shape[axis]:
        raise IndexError(f"{length} slices from {start} do not fit in dim {dim} of {x.shape}")
    return x[along(axis, slice(first, first + length))]


def select(x: Tensor, dim: int, index: int) -> Tensor:
    """A view of one slice along `dim`."""
    return x[along(axis_of(dim, x.ndim), operator.index(index))]


def diagonal(x: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A view of a diagonal of the axes `dim1` and `dim2`, which becomes the last axis."""
    if axis_of(dim1, x.ndim) == axis_of(dim2, x.ndim):
        raise ValueError(f"a diagonal needs two axes, not dims {dim1} and {dim2} of {x.shape}")
    matrices = movedim(x, (dim1, dim2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    *batch, rows, columns = matrices.shape
    flat = view_of(matrices, reshaped, shape=(*batch, rows * columns))
    return flat[..., : min(rows, columns) * (columns + 1) : columns + 1]


def diag_embed(x: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Matrices that have the vectors of the last axis on a diagonal."""
    n = x.shape[-1] + abs(offset)
    index = (..., *indexing.diagonal_index(n, n, offset))
    matrices = indexing.scatter_add(x, indices=(index,), shape=(*x.shape[:-1], n, n))
    return movedim(matrices, (-2, -1), (dim1, dim2))


def unfold(x: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """A copy of the windows of `size` along an axis, `step` apart. Each fills a new last axis."""
    axis = axis_of(dimension, x.ndim)
    if step < 1 or not 0 <= size <= x.shape[axis]:
        raise ValueError(f"dim {dimension} of {x.shape} has no windows of {size}, {step} apart")
    starts = np.arange(0, x.shape[axis] - size + 1, step)
    return movedim(x[along(axis, starts[:, None] + np.arange(size))], axis + 1, -1)


def unflatten(x: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split one axis into several. One size may be -1."""
    axis = axis_of(dim, x.ndim)
    return reshape(x, *x.shape[:axis], *sizes, *x.shape[axis + 1 :])


def ravel(x: Tensor) -> Tensor:
    """The elements as a vector."""
    return reshape(x, -1)


def swapaxes(x: Tensor, axis0: int, axis1: int) -> Tensor:
    """Swap two axes."""
    return transpose(x, axis0, axis1)


moveaxis, concatenate = alias(movedim, "moveaxis"), alias(cat, "concatenate")


def tile(x: Tensor, *counts: Any, dims: Any = ()) -> Tensor:
    """`repeat`, with a count of 1 for any leading axes that are given none."""
    counts = sizes(counts or [dims])
    return repeat(x, (1,) * (x.ndim - len(counts)) + counts)


def tensor_split(x: Tensor, indices_or_sections: Any, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut x at the positions listed, or into so many pieces whose sizes differ by at most 1."""
    axis, cuts = axis_of(dim, x.ndim), indices_or_sections
    if not np.ndim(cuts):
        if cuts < 1:
            raise ValueError(f"cannot split into {cuts} pieces")
        size, larger = divmod(x.shape[axis], int(cuts))
        cuts = [size * i + min(i, larger) for i in range(1, int(cuts))]
    return tuple(x[along(axis, slice(*ends))] for ends in itertools.pairwise([0, *cuts, None]))


def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors side by side, taking a vector as a column."""
    return hstack([x if x.ndim > 1 else reshape(x, -1, 1) for x in tensors])


def _each(tensors: Sequence[Any], *indices: Any) -> Any:
    """Give each tensor of n axes the nth index, if there is one."""
    several = len(tensors) != 1 or isinstance(tensors[0], list | tuple)
    given = map(tensor_from, tensors[0] if several and len(tensors) == 1 else tensors)
    results = tuple(x[indices[x.ndim]] if x.ndim < len(indices) else x for x in given)
    return results if several else results[0]


def atleast_1d(*tensors: Any) -> Any:
    """Each tensor, with a number as a vector."""
    return _each(tensors, None)


def atleast_2d(*tensors: Any) -> Any:
    """Each tensor, with a number or a vector as a row."""
    return _each(tensors, (None, None), None)


def atleast_3d(*tensors: Any) -> Any:
    """Each tensor, with a vector in the shape (1, n, 1) and a matrix in (m, n, 1)."""
    return _each(tensors, (None, None, None), (None, ..., None), (..., None))


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """The tensors, expanded to one shape."""
    shape = np.broadcast_shapes(*[x.shape for x in tensors])
    return tuple(x if x.shape == shape else expand(x, shape) for x in tensors)


def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    """A vector of the elements where the mask holds."""
    if mask.dtype != bool:
        raise TypeError(f"a mask must be boolean, not {mask.dtype}: compare it, as in `mask != 0`")
    x, mask = broadcast_tensors(x, mask)
    return ravel(x)[ravel(mask)]


def take(x: Tensor, index: Tensor) -> Tensor:
    """The elements at some positions of the flattened tensor."""
    return ravel(x)[index].clone()


def take_along_dim(x: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`gather`, with positions that broadcast along the other axes."""
    if dim is None:
        return take(x, ravel(indices))
    return indexing.take_along_axis(x, indices, axis_of(dim, x.ndim))


def argwhere(x: Tensor) -> Tensor:
    """One row for the position of each element that is not 0."""
    return wrap(np.argwhere(x._array))


def nonzero(x: Tensor, *, as_tuple: bool = False) -> Any:
    """`argwhere`; or, `as_tuple`, a vector of positions for each axis."""
    return tuple(map(wrap, np.nonzero(np.atleast_1d(x._array)))) if as_tuple else argwhere(x)


def where(condition: Any, x: Any = None, other: Any = None) -> Any:
    """x where the condition holds, and `other` elsewhere. With neither, the positions that hold."""
    if (x is None) != (other is None):
        raise TypeError("where takes a condition alone, or with two values to choose from")
    if x is None:
        return nonzero(tensor_from(condition), as_tuple=True)
    return elementwise.where(condition, x, other)


def scatter_add(x: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """A copy of x with, for dim=1, `out[i, index[i, j]] += src[i, j]`. Repeats add up."""
    values = tensor_from(src, x.dtype)[tuple(map(slice, index.shape))]
    if values.shape != index.shape:
        raise ValueError(f"src of shape {src.shape} does not cover an index of {index.shape}")
    return x + indexing.scatter_add(values, indices=(scatter_index(x, dim, index),), shape=x.shape)


def _slices(x: Tensor, dim: int, index: Tensor) -> tuple[Index, Shape]:
    """The index of the slices along `dim` that a vector names, and their shape."""
    slices = indexing.index_from(along(axis_of(dim, x.ndim), ravel(positions_from(index))))
    return slices, picked_shape(x.shape, slices)


def index_add(x: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> Tensor:
    """A copy of x with, for dim=0, `out[index[i]] += alpha * source[i]`. Repeats add up."""
    slices, shape = _slices(x, dim, index)
    if source.shape != shape:
        raise ValueError(f"the index names slices of shape {shape}, but source has {source.shape}")
    values = tensor_from(source if alpha == 1 else source * alpha, x.dtype)
    return x + indexing.scatter_add(values, indices=(slices,), shape=x.shape)


def index_fill(x: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    """A copy of x with one value in the slices along `dim` that a vector names."""
    return indexing.assign(x, tensor_from(value, x.dtype), index=_slices(x, dim, index)[0])
