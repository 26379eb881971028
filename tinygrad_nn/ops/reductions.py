"""Operations that combine the elements along some axes."""

import builtins
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from ..arrays import Array, Axes, count, first_max, is_concrete, keep, stretch, total
from ..autograd.primitive import Primitive, compute, primitive
from ..autograd.tensor import Tensor, tensor_from
from . import elementwise
from .elementwise import abs, exp, floated, log, sqrt, where
from .indexing import take_along_axis
from .shapes import along, axes_of, axis_of, cat, movedim, reshaped

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "argsort", "cumsum", "log_softmax",
    "logsumexp", "max", "mean", "min", "norm", "prod", "softmax", "sort", "std", "sum", "topk",
    "var",
]  # fmt: skip

Dims = int | Sequence[int] | None
F = TypeVar("F", bound=Callable[..., Any])
_SPELLINGS = {"axis": "dim", "keepdims": "keepdim"}


class Selection(NamedTuple):
    """Chosen elements, and where they were."""

    values: Tensor
    indices: Tensor


def _reduction(function: F) -> F:
    """Accept an array for x and, as PyTorch does, NumPy's spellings `axis` and `keepdims`."""

    @functools.wraps(function)
    def reduction(x: Any, *args: Any, **options: Any) -> Any:
        if options:
            options = {_SPELLINGS.get(name, name): value for name, value in options.items()}
        return function(x if isinstance(x, Tensor) else tensor_from(x), *args, **options)

    return cast(F, reduction)


def _axes(dim: Dims, x: Tensor) -> Axes:
    """The axes to reduce. As in PyTorch, an empty list means all of them."""
    return axes_of(dim, x.ndim) or axes_of(None, x.ndim)


def unreduced(reduced: Array, x: Array, axis: Axes) -> Array:
    """A reduction of x with its axes put back as size 1, so that it broadcasts against x."""
    if len(reduced.shape) in (0, len(x.shape)):
        return reduced
    return reduced.reshape(tuple([1 if i in axis else n for i, n in enumerate(x.shape)]))


summed = primitive(
    lambda g, out, x, axis, keepdims=False: stretch(unreduced(g, x, axis), x.shape), name="sum"
)(total)


@primitive(
    lambda g, out, x, axis, keepdims: stretch(unreduced(g, x, axis) / count(x, axis), x.shape),
    name="mean",
    floating=True,
)
def averaged(x: Array, *, axis: Axes, keepdims: bool) -> Array:
    return total(x, axis=axis, keepdims=keepdims) / count(x, axis)


def _deviation_rule(
    g: Array, out: Array, x: Array, mean: Array, *, axis: Axes, keepdims: bool
) -> Array:
    centred, scale = x - mean, 2 * unreduced(g, x, axis)
    reusable = type(centred) is np.ndarray and is_concrete(scale)  # it is ours, and may be large
    return np.multiply(centred, scale, out=centred) if reusable else centred * scale


# The deviations sum to 0, so the mean gets no gradient. Higher derivatives do pass through it.
@primitive(_deviation_rule, lambda g, out, x, mean, **options: np.zeros_like(mean), floating=True)
def squared_deviations(x: Array, mean: Array, *, axis: Axes, keepdims: bool) -> Array:
    """Σ (x − mean)², where `mean` is that of x."""
    return total((x - mean) ** 2, axis=axis, keepdims=keepdims)


def _shared_rule(g: Array, out: Array, x: Array, *, axis: Axes, keepdims: bool) -> Array:
    """Tied winners share the gradient."""
    winners = (x == unreduced(out, x, axis)) | (x != x)
    ties = np.sum(winners, axis=axis, keepdims=True).astype(g.dtype)
    return keep(winners, unreduced(g, x, axis) / ties)


@primitive(_shared_rule, name="max")
def largest(x: Array, *, axis: Axes, keepdims: bool) -> Array:
    return np.max(x, axis=axis, keepdims=keepdims)


@primitive(_shared_rule, name="min")
def smallest(x: Array, *, axis: Axes, keepdims: bool) -> Array:
    return np.min(x, axis=axis, keepdims=keepdims)


def _first_rule(g: Array, out: Array, x: Array, *, axis: Axes) -> Array:
    """The first of tied winners gets the whole gradient."""
    return keep(first_max(x, unreduced(out, x, axis), axis=axis), unreduced(g, x, axis))


@primitive(_first_rule, name="max")
def first_largest(x: Array, *, axis: Axes) -> Array:
    """The maximum, as pooling and `max(dim)` take it."""
    return np.max(x, axis=axis)


@primitive(_first_rule, name="min")
def first_smallest(x: Array, *, axis: Axes) -> Array:
    return np.min(x, axis=axis)


@primitive(lambda g, out, x, axis: np.flip(np.cumsum(np.flip(g, axis), axis), axis), name="cumsum")
def accumulated(x: Array, *, axis: int) -> Array:
    return np.cumsum(x, axis)


def _below_max(x: Array, axis: Axes) -> Array:
    return x - np.max(x, axis=axis, keepdims=True) if x.size else x


@primitive(
    lambda g, out, x, axis: out * (g - total(g * out, axis=axis, keepdims=True)),
    name="softmax",
    floating=True,
)
def normalised_exp(x: Array, *, axis: Axes) -> Array:
    powers = np.exp(_below_max(x, axis))
    return powers / total(powers, axis=axis, keepdims=True)


@primitive(
    lambda g, out, x, axis: g - np.exp(out) * total(g, axis=axis, keepdims=True),
    name="log_softmax",
    floating=True,
)
def normalised_log(x: Array, *, axis: Axes) -> Array:
    shifted = _below_max(x, axis)
    return shifted - np.log(total(np.exp(shifted), axis=axis, keepdims=True))


@_reduction
def softmax(x: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """exp(x), scaled to sum to 1 along `dim`."""
    return normalised_exp(tensor_from(x, dtype), axis=axes_of(dim, x.ndim))


@_reduction
def log_softmax(x: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """The logarithm of softmax, without overflow."""
    return normalised_log(tensor_from(x, dtype), axis=axes_of(dim, x.ndim))


def _widened(x: Tensor, dtype: Any) -> Tensor:
    """x in `dtype`; by default, booleans and integers are counted in int64."""
    return x if dtype is None and x.dtype.kind == "f" else x.astype(dtype or np.int64)


@_reduction
def sum(x: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """The sum along `dim`, or of all the elements."""
    return summed(_widened(x, dtype), axis=_axes(dim, x), keepdims=keepdim)


@_reduction
def mean(x: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """The mean along `dim`, or of all the elements."""
    return averaged(tensor_from(x, dtype), axis=_axes(dim, x), keepdims=keepdim)


@_reduction
def var(
    x: Tensor,
    dim: Any = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The variance, dividing by n − 1 unless `unbiased` or `correction` says otherwise."""
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    axes = _axes(dim, x)
    degrees = count(x, axes) - (unbiased if correction is None else correction)
    squares = squared_deviations(x, mean(x, axes, True), axis=axes, keepdims=keepdim)
    return squares / builtins.max(degrees, 0)


def _root(x: Tensor, degree: float = 2) -> Tensor:
    """A root whose gradient at 0 is 0, as PyTorch has it for norms and deviations."""
    zero = x == 0
    safe = where(zero, 1, x)
    return where(zero, 0, sqrt(safe) if degree == 2 else safe ** (1 / degree))


@_reduction
def std(
    x: Tensor,
    dim: Any = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The standard deviation: the square root of `var`, with the same arguments."""
    return _root(var(x, dim, unbiased, keepdim, correction=correction))


@_reduction
def norm(x: Tensor, p: float | str | None = 2, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The p-norm of the elements along `dim`."""
    x = floated(x)
    if p is None or p in (2, "fro"):
        return _root(sum(x**2, dim, keepdim))
    if isinstance(p, str):
        raise ValueError(f"the norm {p!r} is not supported: give a number or 'fro'")
    if math.isinf(p):
        return (amax if p > 0 else amin)(abs(x), dim, keepdim)
    if p < 0:
        return sum(abs(x) ** p, dim, keepdim) ** (1 / p)
    if p in (0, 1):
        return sum(abs(x) if p else x != 0, dim, keepdim, dtype=x.dtype)
    return _root(sum(where(x == 0, 0, where(x == 0, 1, abs(x)) ** p), dim, keepdim), p)


@_reduction
def prod(x: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """The product, as a tree of multiplications, so that zeros need no special rule."""
    axes = _axes(dim, x)
    rest = [n for i, n in enumerate(x.shape) if i not in axes]
    rows = movedim(_widened(x, dtype), axes, tuple(range(len(axes)))).reshape(count(x, axes), *rest)
    while len(rows) > 1:
        half = len(rows) // 2
        pairs = rows[:half] * rows[half : 2 * half]
        rows = cat([pairs, rows[-1:]]) if len(rows) % 2 else pairs
    product = rows[0] if len(rows) else sum(rows, 0) + 1
    kept = [1 if i in axes else n for i, n in enumerate(x.shape)]
    return reshaped(product, shape=tuple(kept if keepdim else rest))


@_reduction
def cumsum(x: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """The running sums along `dim`."""
    running = accumulated(_widened(x, dtype).reshape(x.shape or 1), axis=axis_of(dim, x.ndim))
    return running if x.ndim else running[0]


@_reduction
def logsumexp(x: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    """log Σ exp(x), without overflow."""
    x = floated(x)
    shift = amax(x.detach(), dim, True) if x.numel() else sum(x.detach(), dim, True)
    shift = where(elementwise.isfinite(shift), shift, 0)
    result = log(sum(exp(x - shift), dim, keepdim))
    return result + shift.reshape(result.shape)


@_reduction
def amax(x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The largest values along `dim`. Tied elements share the gradient."""
    return largest(x, axis=_axes(dim, x), keepdims=keepdim)


@_reduction
def amin(x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The smallest values along `dim`. Tied elements share the gradient."""
    return smallest(x, axis=_axes(dim, x), keepdims=keepdim)


def _all(x: Array, **options: Any) -> Array:
    return np.sum(x == 0, **options) == 0


def _any(x: Array, **options: Any) -> Array:
    return np.sum(x != 0, **options) != 0


@_reduction
def all(x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether every element along `dim` is true."""
    return tensor_from(compute(_all, x, axis=axes_of(dim, x.ndim), keepdims=keepdim))


@_reduction
def any(x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether some element along `dim` is true."""
    return tensor_from(compute(_any, x, axis=axes_of(dim, x.ndim), keepdims=keepdim))


def _position(find: Callable[..., Array], x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    axis = None if dim is None or not axes_of(dim, x.ndim) else axis_of(dim, x.ndim)
    positions: Tensor = compute(find, x, axis=axis, keepdims=keepdim)
    return positions


@_reduction
def argmax(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The position of the first largest element along `dim`, or in the flattened tensor."""
    return _position(np.argmax, x, dim, keepdim)


@_reduction
def argmin(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The position of the first smallest element along `dim`, or in the flattened tensor."""
    return _position(np.argmin, x, dim, keepdim)


def _extreme(op: Primitive, find: Any, x: Tensor, dim: int, keepdim: bool) -> Selection:
    indices, values = find(x, dim, keepdim), op(x, axis=axes_of(dim, x.ndim))
    return Selection(reshaped(values, shape=indices.shape) if keepdim else values, indices)


def _selected(x: Tensor, indices: Tensor, dim: int) -> Selection:
    if not x.ndim:
        return Selection(x.clone(), indices.reshape(()))
    return Selection(take_along_axis(x, indices, axis_of(dim, x.ndim)), indices)


@_reduction
def max(x: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """The largest element; along `dim`, (values, indices); with a tensor, `maximum`."""
    if getattr(dim, "ndim", 0) or isinstance(dim, Tensor):
        return elementwise.maximum(x, dim)
    return (
        amax(x, None, keepdim) if dim is None else _extreme(first_largest, argmax, x, dim, keepdim)
    )


@_reduction
def min(x: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """The smallest element; along `dim`, (values, indices); with a tensor, `minimum`."""
    if getattr(dim, "ndim", 0) or isinstance(dim, Tensor):
        return elementwise.minimum(x, dim)
    return (
        amin(x, None, keepdim) if dim is None else _extreme(first_smallest, argmin, x, dim, keepdim)
    )


@_reduction
def argsort(x: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = True) -> Tensor:
    """The positions that sort x. Equal elements keep their order, and NaN counts as largest."""
    order: Tensor = compute(_order, x, axis=axis_of(dim, x.ndim), descending=descending)
    return order


def _order(x: Array, *, axis: int, descending: bool) -> Array:
    array = x.reshape(x.shape or 1)
    if not descending:
        return np.argsort(array, axis, kind="stable").reshape(x.shape)
    from_the_end = np.flip(np.argsort(np.flip(array, axis), axis, kind="stable"), axis)
    return (array.shape[axis] - 1 - from_the_end).reshape(x.shape)


@_reduction
def sort(x: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = True) -> Selection:
    """The elements in order along `dim`, and where each came from."""
    return _selected(x, argsort(x, dim, descending), dim)


@_reduction
def topk(x: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Selection:
    """The k largest (or smallest) elements along `dim`, always in order."""
    axis = axis_of(dim, x.ndim)
    if not 0 <= k <= (x.shape or (1,))[axis]:
        raise ValueError(f"cannot take {k} elements along dim {dim} of shape {x.shape}")
    order = argsort(x, dim, largest)
    return _selected(x, order[along(axis, slice(k))] if x.ndim else order, dim)
