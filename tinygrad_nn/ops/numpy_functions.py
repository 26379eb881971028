"""NumPy's functions on Tensors: NumPy's meaning and arguments, by way of our operations."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import arrays
from ..arrays.pairwise import pairwise_rule
from ..autograd.primitive import primitive
from ..autograd.tensor import Tensor, tensor_from
from . import creation, elementwise, indexing, products, reductions, shapes
from .shapes import along, axes_of, axis_of, reshape, sizes


def _over(operation: Callable[..., Tensor], a: Any, axis: Any, keep: bool, **options: Any) -> Any:
    """A reduction in which, as in NumPy, `axis=()` takes each element on its own."""
    if isinstance(axis, tuple | list) and not axis:
        a, axis, keep = tensor_from(a)[None], 0, False
    return operation(a, axis, keepdim=keep, **options)


def _reduce(operation: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda a, axis=None, *, keepdims=False: _over(operation, a, axis, keepdims)


def _accumulate(operation: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda a, axis=None, dtype=None, *, keepdims=False: _over(
        operation, a, axis, keepdims, dtype=dtype
    )


def _spread(operation: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda a, axis=None, *, ddof=0, keepdims=False: _over(
        operation, a, axis, keepdims, correction=ddof
    )


def _filled(value: int) -> Callable[..., Tensor]:
    return lambda a, dtype=None, *, shape=None: creation.full(
        a.shape if shape is None else shape, value, dtype or a.dtype
    )


def _cumsum(a: Tensor, axis: int | None = None, dtype: Any = None) -> Tensor:
    return reductions.cumsum(reshape(a, -1) if axis is None else a, axis or 0, dtype=dtype)


def _dot(a: Any, b: Any) -> Tensor:
    if not np.ndim(a) or not np.ndim(b):
        return elementwise.mul(a, b)
    return products.tensordot(a, b, ([-1], [-min(2, np.ndim(b))]))


def _trace(a: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    a = shapes.movedim(a, (axis1, axis2), (0, 1))
    return reductions.sum(a[indexing.diagonal_index(a.shape[0], a.shape[1], offset)], 0)


def _squeeze(a: Tensor, axis: Any = None) -> Tensor:
    if axis is not None and any(a.shape[i] != 1 for i in axes_of(axis, a.ndim)):
        raise ValueError(f"cannot squeeze axis {axis} of shape {a.shape}: its size is not 1")
    return shapes.squeeze(a, axis)


def _expand_dims(a: Tensor, axis: Any) -> Tensor:
    for position in axes_of(axis, a.ndim + len(sizes([axis]))):
        a = shapes.unsqueeze(a, position)
    return a


def _concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Tensor:
    return shapes.cat([np.ravel(x) for x in arrays] if axis is None else arrays, axis or 0)


def _split(ary: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    axis = axis_of(axis, ary.ndim)
    length, cuts = ary.shape[axis], indices_or_sections
    if not np.ndim(cuts):
        if cuts < 1 or length % cuts:
            raise ValueError(f"cannot split an axis of {length} into {cuts} equal parts")
        cuts = [length // cuts * i for i in range(1, cuts)]
    return [ary[along(axis, slice(*ends))] for ends in itertools.pairwise([0, *cuts, length])]


def _tile(a: Tensor, reps: Any) -> Tensor:
    counts = sizes([reps])
    return shapes.repeat(a, (1,) * (a.ndim - len(counts)) + counts)


def _pad(array: Tensor, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    widths = np.broadcast_to(pad_width, (array.ndim, 2)).tolist()
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap") or np.ndim(constant_values):
        raise TypeError(f"np.pad on a Tensor takes one constant or copies elements, not {mode!r}")
    if np.min(pad_width) < 0:
        raise ValueError(f"np.pad takes no negative widths, but got {pad_width}")
    if mode == "constant":
        return indexing.pad(array, widths, constant_values)
    pad: Any = np.pad
    return array[np.ix_(*(pad(np.arange(n), pair, mode) for n, pair in zip(array.shape, widths)))]


def _take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Tensor:
    arr = reshape(arr, -1) if axis is None else tensor_from(arr)
    return indexing.take_along_axis(arr, indices, axis_of(axis or 0, arr.ndim))


def norm(x: Tensor, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Tensor:
    """A vector norm along one axis, or a matrix norm (Frobenius, ±1 or ±inf) over two."""
    x, axes = elementwise.floated(x), tuple(range(x.ndim)) if axis is None else sizes([axis])
    if axis is not None and not axes:
        raise ValueError("a norm is taken over one axis or two, not over none")
    if ord is None or (len(axes) == 1 and ord != "fro") or (len(axes) == 2 and ord == "fro"):
        return reductions.norm(x, ord, axes, keepdims)
    if len(axes) != 2 or ord not in (1, -1, math.inf, -math.inf):
        raise NotImplementedError(f"the norm ord={ord!r} over {len(axes)} axes is not supported")
    sums = reductions.sum(elementwise.abs(x), axes[math.isinf(ord)], True)
    return (reductions.amax if ord > 0 else reductions.amin)(sums, axes, keepdims)


def _clip(
    a: Tensor, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    return elementwise.clamp(a, min if a_min is None else a_min, max if a_max is None else a_max)


def _where(condition: Any, x: Any, y: Any) -> Tensor:
    return elementwise.where(tensor_from(condition, bool), x, y)


def _logaddexp(x: Any, y: Any) -> Tensor:
    return reductions.logsumexp(shapes.stack([x + np.zeros_like(y), y + np.zeros_like(x)]), 0)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    # The ufuncs that are primitives as they stand.
    **{op.forward: op for op in vars(elementwise).values() if hasattr(op, "forward")},
    np.floor_divide: elementwise.floor_divide,
    np.remainder: elementwise.remainder,
    np.power: elementwise.pow,
    np.square: elementwise.square,
    np.reciprocal: elementwise.reciprocal,
    np.positive: elementwise.clone,
    np.copy: elementwise.clone,
    np.round: elementwise.round,
    np.rint: elementwise.round,
    np.log2: elementwise.log2,
    np.log10: elementwise.log10,
    np.logaddexp: _logaddexp,
    np.clip: _clip,
    np.where: _where,
    np.astype: elementwise.astype,
    np.sum: _accumulate(reductions.sum),
    np.mean: _accumulate(reductions.mean),
    np.prod: _accumulate(reductions.prod),
    np.var: _spread(reductions.var),
    np.std: _spread(reductions.std),
    **dict.fromkeys([np.max, np.amax], _reduce(reductions.amax)),
    **dict.fromkeys([np.min, np.amin], _reduce(reductions.amin)),
    np.argmax: _reduce(reductions.argmax),
    np.argmin: _reduce(reductions.argmin),
    np.all: _reduce(reductions.all),
    np.any: _reduce(reductions.any),
    np.cumsum: _cumsum,
    np.linalg.norm: norm,
    np.linalg.inv: products.inverse,
    np.matmul: products.matmul,
    np.dot: _dot,
    np.outer: lambda a, b: products.outer(np.ravel(a), np.ravel(b)),  # type: ignore[arg-type]
    np.tensordot: lambda a, b, axes=2: products.tensordot(a, b, axes),
    np.einsum: lambda *operands, optimize=False: products.einsum(*operands),
    np.trace: _trace,
    np.diag: lambda v, k=0: indexing.diag(v, k),
    np.tril: lambda m, k=0: indexing.tril(m, k),
    np.triu: lambda m, k=0: indexing.triu(m, k),
    np.reshape: lambda a, shape: reshape(a, shape),
    np.ravel: lambda a: shapes.flatten(a),
    np.transpose: lambda a, axes=None: a.T if axes is None else shapes.permute(a, axes),
    np.swapaxes: lambda a, axis1, axis2: shapes.transpose(a, axis1, axis2),
    np.moveaxis: shapes.movedim,
    np.squeeze: _squeeze,
    np.expand_dims: _expand_dims,
    np.broadcast_to: lambda array, shape: shapes.broadcast(array, shape=sizes([shape])),
    np.concatenate: _concatenate,
    np.stack: lambda arrays, axis=0: shapes.stack(arrays, axis),
    np.split: _split,
    np.tile: _tile,
    np.flip: lambda m, axis=None: indexing.flip(m, axes_of(axis, m.ndim)),
    np.pad: _pad,
    np.take_along_axis: _take_along_axis,
    np.zeros_like: _filled(0),
    np.ones_like: _filled(1),
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: a.numel() if axis is None else a.shape[axis],
    np.allclose: creation.allclose,
    np.array_equal: creation.equal,
    arrays.logistic: elementwise.sigmoid,
    arrays.first_max: primitive()(arrays.first_max),
    arrays.total: reductions.summed,
    arrays.contract: products.contract,
    arrays.distances: products.distances,
    arrays.distances_gradient: pairwise_rule,
    arrays.gather: indexing.select,
    arrays.scatter_add: indexing.scatter_add,
    arrays.assign: indexing.assign,
    arrays.unfold: indexing.unfold,
    arrays.fold: indexing.fold,
}
