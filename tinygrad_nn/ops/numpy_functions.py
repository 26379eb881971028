"""NumPy's functions on Tensors: NumPy's meaning and arguments, by way of our operations."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import arrays
from ..arrays.pairwise import pairwise_rule
from ..autograd.primitive import primitive
from ..autograd.tensor import Tensor, tensor_from
from . import (
    arranging,
    convolution,
    creation,
    elementwise,
    formulas,
    indexing,
    matrices,
    products,
    reductions,
    shapes,
    statistics,
)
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


def _running(operation: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda a, axis=None, dtype=None: operation(_flat_unless(a, axis), axis or 0, dtype=dtype)


def _flat_unless(a: Any, axis: int | None) -> Tensor:
    """With no axis, NumPy works on the flattened array."""
    return reshape(a, -1) if axis is None else tensor_from(a)


def _quantile(
    a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    if np.ndim(axis) or method not in ("linear", "lower", "higher", "midpoint", "nearest"):
        raise NotImplementedError(f"it has no derivative with axis={axis} and method={method!r}")
    return statistics.quantile(a, q, axis, keepdims, interpolation=method)


def _take(a: Any, indices: Any, axis: int | None = None) -> Tensor:
    x: Tensor = _flat_unless(a, axis)
    return x[along(axis_of(axis or 0, x.ndim), tensor_from(indices, int))].clone()


def _roll(a: Tensor, shift: Any, axis: Any = None) -> Tensor:
    if axis is None:
        return indexing.roll(a, np.sum(shift))
    return indexing.roll(a, *(x.tolist() for x in np.broadcast_arrays(shift, axis)))


def _cross(a: Tensor, b: Tensor) -> Tensor:
    if a.shape[-1:] != (3,) or b.shape[-1:] != (3,):
        raise NotImplementedError("it has a derivative only for vectors of 3")
    a, b = arranging.broadcast_tensors(a, b)
    return products.cross(a, b, -1)


def _solve(a: Any, b: Any) -> Tensor:
    return matrices.solve(a, b) if np.ndim(b) == 1 else matrices.solved(a, b)


def _svd(a: Tensor, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    return matrices.svd(a, full_matrices) if compute_uv else matrices.svdvals(a)


def _on_tensors(operation: Callable[..., Any]) -> Callable[..., Any]:
    """For an operation whose arguments must all be Tensors, where NumPy takes lists too."""
    return lambda *given: operation(*map(tensor_from, given))


def _joining(operation: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda tup: operation([x if hasattr(x, "shape") else tensor_from(x) for x in tup])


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
    length, cuts = ary.shape[axis_of(axis, ary.ndim)], indices_or_sections
    if not np.ndim(cuts) and (cuts < 1 or length % cuts):
        raise ValueError(f"cannot split an axis of {length} into {cuts} equal parts")
    return list(arranging.tensor_split(ary, cuts, axis))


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
    arr = _flat_unless(arr, axis)
    return indexing.take_along_axis(arr, indices, axis_of(axis or 0, arr.ndim))


def norm(x: Tensor, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Tensor:
    """A vector norm along one axis, or a matrix norm ("fro", "nuc", ±1, ±2 or ±inf) over two."""
    x, axes = elementwise.floated(x), tuple(range(x.ndim)) if axis is None else sizes([axis])
    if axis is not None and not axes:
        raise ValueError("a norm is taken over one axis or two, not over none")
    if (
        ord is None
        or (len(axes) == 1 and ord not in ("fro", "nuc"))
        or (len(axes) == 2 and ord == "fro")
    ):
        return reductions.norm(x, ord, axes, keepdims)
    if len(axes) == 2 and ord in (2, -2, "nuc"):
        values = matrices.svdvals(shapes.movedim(x, axes, (-2, -1)))
        found = values.sum(-1) if ord == "nuc" else values[..., 0 if ord > 0 else -1]
        return _expand_dims(found, axes) if keepdims else found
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


# These give positions, counts or truths, so NumPy's own answer drops no gradient.
DISCRETE: set[object] = {
    np.argsort, np.argwhere, np.count_nonzero, np.digitize, np.flatnonzero, np.isclose,
    np.linalg.matrix_rank, np.nonzero, np.searchsorted,
}  # fmt: skip

FUNCTIONS: dict[object, Callable[..., Any]] = {
    # The ufuncs that are primitives as they stand.
    **{op.forward: op for op in vars(elementwise).values() if hasattr(op, "forward")},
    **{op.forward: op for op in vars(formulas).values() if hasattr(op, "forward")},
    np.fmod: formulas.fmod,
    np.deg2rad: formulas.deg2rad,
    np.rad2deg: formulas.rad2deg,
    np.nan_to_num: lambda x, *, nan=0.0, posinf=None, neginf=None: formulas.nan_to_num(
        x, nan, posinf, neginf
    ),
    np.floor_divide: elementwise.floor_divide,
    np.remainder: elementwise.remainder,
    np.power: elementwise.pow,
    np.square: elementwise.square,
    np.reciprocal: elementwise.reciprocal,
    np.positive: elementwise.clone,
    np.copy: elementwise.clone,
    **dict.fromkeys(
        [np.round, np.around], lambda a, decimals=0: elementwise.round(a, decimals=decimals)
    ),
    np.rint: elementwise.round,
    np.log2: elementwise.log2,
    np.log10: elementwise.log10,
    np.logaddexp: formulas.logaddexp,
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
    np.nansum: _reduce(statistics.nansum),
    np.nanmean: _reduce(statistics.nanmean),
    np.cumsum: _running(reductions.cumsum),
    np.cumprod: _running(statistics.cumprod),
    np.diff: lambda a, n=1, axis=-1: statistics.diff(a, n, axis),
    np.sort: lambda a, axis=-1, kind=None: reductions.sort(_flat_unless(a, axis), axis or 0)[0],
    np.median: lambda a, axis=None, *, keepdims=False: _quantile(a, 0.5, axis, keepdims=keepdims),
    np.quantile: _quantile,
    np.percentile: lambda a, q, *rest, **options: _quantile(a, np.divide(q, 100), *rest, **options),
    np.cov: lambda m, *, rowvar=True, ddof=1: statistics.cov(m if rowvar else m.T, correction=ddof),
    np.corrcoef: lambda x, *, rowvar=True: statistics.corrcoef(x if rowvar else x.T),
    np.linalg.solve: _solve,
    np.linalg.det: matrices.det,
    np.linalg.slogdet: matrices.slogdet,
    np.linalg.cholesky: matrices.cholesky,
    np.linalg.eigh: matrices.eigh,
    np.linalg.eigvalsh: matrices.eigvalsh,
    np.linalg.svd: _svd,
    np.linalg.svdvals: matrices.svdvals,
    np.linalg.qr: matrices.qr,
    np.linalg.pinv: lambda a, rcond=1e-15: matrices.pinv(a, rtol=rcond),
    np.linalg.matrix_power: matrices.matrix_power,
    np.linalg.vector_norm: lambda x, *, axis=None, keepdims=False, ord=2: reductions.norm(
        x, ord, axis, keepdims
    ),
    np.linalg.matrix_norm: lambda x, *, keepdims=False, ord="fro": norm(x, ord, (-2, -1), keepdims),
    np.cross: _on_tensors(_cross),
    np.kron: _on_tensors(products.kron),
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
    np.array_split: lambda ary, indices_or_sections, axis=0: list(
        arranging.tensor_split(ary, indices_or_sections, axis)
    ),
    np.hstack: _joining(shapes.hstack),
    np.vstack: _joining(shapes.vstack),
    np.column_stack: _joining(arranging.column_stack),
    np.atleast_1d: _on_tensors(arranging.atleast_1d),
    np.atleast_2d: _on_tensors(arranging.atleast_2d),
    np.atleast_3d: _on_tensors(arranging.atleast_3d),
    np.meshgrid: lambda *xi, indexing="xy": shapes.meshgrid(xi, indexing=indexing),
    np.tile: lambda A, reps: arranging.tile(A, reps),
    np.repeat: lambda a, repeats, axis=None: indexing.repeat_interleave(
        tensor_from(a), repeats, axis
    ),
    np.roll: _roll,
    np.take: _take,
    np.diagonal: lambda a, offset=0, axis1=0, axis2=1: arranging.diagonal(a, offset, axis1, axis2),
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
    arrays.softplus: elementwise.softplus,
    arrays.stabilised: inspect.unwrap(arrays.stabilised),
    arrays.first_max: primitive()(arrays.first_max),
    arrays.cofactors: matrices.cofactor_matrix,
    arrays.solution: matrices.solved_or_nan,
    arrays.total: reductions.summed,
    arrays.contract: products.contract,
    arrays.convolve: convolution.convolve,
    arrays.convolve_back: convolution.convolve_back,
    arrays.correlate: convolution.correlate,
    arrays.distances: products.distances,
    arrays.distances_gradient: pairwise_rule,
    arrays.gather: indexing.select,
    arrays.scatter_add: indexing.scatter_add,
    arrays.assign: indexing.assign,
    arrays.unfold: indexing.unfold,
    arrays.fold: indexing.fold,
}
