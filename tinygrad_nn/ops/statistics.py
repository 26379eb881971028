"""Order statistics, counts and other summaries, composed of the reductions."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, require
from ..arrays.dtypes import int64
from ..autograd.primitive import check, compute, primitive
from ..autograd.tensor import Tensor, tensor_from, wrap
from .arranging import atleast_1d, atleast_2d, diagonal, ravel
from .elementwise import floated, where
from .formulas import lerp
from .reductions import (
    Dims,
    Selection,
    _reduction,
    _selected,
    _widened,
    amax,
    argsort,
    mean,
    sort,
    std,
    sum,
    var,
)
from .shapes import along, axis_of, cat, movedim

__all__ = [
    "bucketize", "corrcoef", "count_nonzero", "cov", "cumprod", "diff", "histc", "histogram",
    "median", "nanmean", "nansum", "quantile", "searchsorted", "std_mean", "unique", "var_mean",
]  # fmt: skip


class Histogram(NamedTuple):
    """The count in each bin, and the edges of the bins."""

    hist: Tensor
    bin_edges: Tensor


def _cumprod_rule(g: Array, out: Array, x: Array) -> Array:
    """Sums g[i] + x[i + 1] g[i + 1] + … over spans that double. It never divides, so x may be 0."""
    factors, span = x[1:], 1
    while span < x.shape[0]:
        g = np.concatenate([g[:-span] + factors * g[span:], g[-span:]])
        factors, span = factors[:-span] * factors[span:], 2 * span
    return np.concatenate([g[:1], g[1:] * out[:-1]])


@primitive(_cumprod_rule, name="cumprod")
def running_product(x: Array) -> Array:
    return np.cumprod(x, 0)


@_reduction
def cumprod(x: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """The running products along `dim`."""
    rows = movedim(atleast_1d(_widened(x, dtype)), dim, 0)
    return movedim(running_product(rows), 0, dim).reshape(x.shape).contiguous()


@_reduction
def diff(
    x: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """The differences of neighbours along `dim`, taken n times."""
    if n < 0:
        raise ValueError(f"diff needs n of 0 or more, not {n}")
    axis = axis_of(dim, x.ndim)
    x = cat([part for part in (prepend, x, append) if part is not None] if n else [x], axis)
    for _ in range(n):
        later, earlier = x[along(axis, slice(1, None))], x[along(axis, slice(-1))]
        x = later != earlier if x.dtype == bool else later - earlier
    return x


@_reduction
def count_nonzero(x: Tensor, dim: Dims = None) -> Tensor:
    """How many elements along `dim` are not 0."""
    return sum(x != 0, dim)


@_reduction
def nansum(x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The sum of the elements that are not NaN."""
    return sum(x.masked_fill(x.isnan(), 0), dim, keepdim)


@_reduction
def nanmean(x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The mean of the elements that are not NaN."""
    return nansum(x, dim, keepdim) / sum(~x.isnan(), dim, keepdim)


@_reduction
def var_mean(
    x: Tensor,
    dim: Any = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """`var` and `mean`."""
    centre = mean(x, None if isinstance(dim, bool) else dim, keepdim)
    return var(x, dim, unbiased, keepdim, correction=correction), centre


@_reduction
def std_mean(
    x: Tensor,
    dim: Any = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """`std` and `mean`."""
    centre = mean(x, None if isinstance(dim, bool) else dim, keepdim)
    return std(x, dim, unbiased, keepdim, correction=correction), centre


def cov(x: Tensor, *, correction: float = 1) -> Tensor:
    """The covariances of the variables in the rows. Each column is an observation."""
    if x.ndim > 2:
        raise ValueError(f"cov takes a row for each variable, not shape {x.shape}")
    rows = atleast_2d(floated(x))
    centred = rows - mean(rows, 1, True)
    return tensor_from(centred @ centred.T / max(rows.shape[1] - correction, 0)).squeeze()


def corrcoef(x: Tensor) -> Tensor:
    """Pearson's correlations of the variables in the rows."""
    covariances = atleast_2d(cov(x))
    deviations = diagonal(covariances).sqrt()
    return tensor_from(covariances / deviations / deviations[:, None]).clamp(-1, 1).squeeze()


@_reduction
def median(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The middle element, or the lower of the two; along `dim`, (values, indices)."""
    if dim is None:  # elements that equal it share the gradient
        middle = median(ravel(x.detach()), 0).values
        return amax(where(x > middle, -math.inf if x.dtype.kind == "f" else middle, x))
    axis, order = axis_of(dim, x.ndim), argsort(atleast_1d(x), dim)
    if not order.shape[axis]:
        raise ValueError(f"there is no median of no elements, as in shape {x.shape}")
    middle = order.narrow(axis, (order.shape[axis] - 1) // 2, 1)
    nans = x.isnan()
    found = _selected(x, where(nans.any(dim, True), nans.argmax(dim, True), middle), dim)
    return found if keepdim else Selection(*(part.squeeze(dim) for part in found))


def _require_fractions(q: Array) -> None:
    message = "a quantile must be from 0 to 1, not {}"
    require((q >= 0) & (q <= 1), q, error=ValueError, message=message)


@_reduction
def quantile(
    x: Tensor,
    q: Any,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """The value below which a fraction q of the elements lie. A vector q adds a first axis."""
    rows = sort(ravel(floated(x)) if dim is None else movedim(atleast_1d(floated(x)), dim, 0), 0)[0]
    if not len(rows):
        raise ValueError(f"there is no quantile of no elements, as in shape {x.shape}")
    q = tensor_from(q, rows.dtype)
    check(_require_fractions, q)
    rank = ravel(q) * (len(rows) - 1)
    low, high = rank.floor(), rank.ceil()
    ranks = {
        "linear": rank,
        "lower": low,
        "higher": high,
        "midpoint": (low + high) / 2,
        "nearest": rank.round(),
    }
    if interpolation not in ranks:
        raise ValueError(f"interpolation must be one of {[*ranks]}, not {interpolation!r}")
    weight = (ranks[interpolation] - low).reshape(-1, *[1] * (rows.ndim - 1))
    below, above = rows[low.long()], rows[high.long()]
    blends = interpolation in ("linear", "midpoint")  # a blend with an infinity is NaN
    found = lerp(below, above, weight) if blends else where(weight == 0, below, above)
    found = where(rows[-1].isnan(), math.nan, found)  # NaN is sorted last
    kept = [1 if dim is None or i == axis_of(dim, x.ndim) else n for i, n in enumerate(x.shape)]
    return found.reshape((*q.shape, *(kept if keepdim else rows.shape[1:])))


@primitive(None, lambda g, out, source, result: g, name="unique or histogram")
def _no_derivative(source: Array, result: Array) -> Array:
    """Joins a result to its source in the graph, so that a backward pass through it raises."""
    return result


def unique(
    x: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements, or slices along `dim`, always in order.

    If asked, also where each of x is among them, and how often each occurs.
    """
    values, inverse, counts = np.unique(
        x._array, return_inverse=True, return_counts=True, axis=dim, equal_nan=False
    )
    distinct = _no_derivative(x, wrap(values))
    extras = [inverse.reshape(x.shape if dim is None else -1)] * return_inverse + [
        counts
    ] * return_counts
    return (distinct, *map(wrap, extras)) if extras else distinct


def _places(edges: Array, values: Array, *, side: Any) -> Array:
    if edges.ndim == 1:
        return np.searchsorted(edges, values, side)
    below = (
        edges[..., None, :] < values[..., None]
        if side == "left"
        else edges[..., None, :] <= values[..., None]
    )
    return np.sum(below | (values != values)[..., None], axis=-1)


def searchsorted(
    sorted_sequence: Tensor,
    values: Any,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
) -> Tensor:
    """Where each value would go in the sorted last axis: before its equals, or if `right` after."""
    edges = sorted_sequence
    if side not in (None, "right", None if right else "left"):
        raise ValueError(f"side must be 'left' or 'right', and agree with right={right}: {side!r}")
    values = tensor_from(
        values, edges.dtype if type(values) is float and edges.dtype.kind == "f" else None
    )
    if not edges.ndim or (edges.ndim > 1 and edges.shape[:-1] != values.shape[:-1]):
        raise ValueError(f"cannot search rows of shape {edges.shape} for values of {values.shape}")
    places: Tensor = compute(_places, edges, values, side=side or ("right" if right else "left"))
    return places.astype(np.int32 if out_int32 else int64)


def bucketize(
    x: Any, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    """How many of the sorted boundaries lie below each element, or if `right` not above it."""
    return searchsorted(boundaries, x, out_int32=out_int32, right=right)


def histogram(
    x: Tensor,
    bins: Any = 100,
    *,
    range: Any = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Histogram:
    """Counts in so many equal bins over `range`, or between the edges that `bins` lists."""
    x = floated(x)
    weights = None if weight is None else weight._array
    bins = bins._array if isinstance(bins, Tensor) else bins
    counts, edges = (
        wrap(part.astype(x.dtype)) for part in np.histogram(x._array, bins, range, density, weights)
    )
    return Histogram(counts if weight is None else _no_derivative(weight, counts), edges)


def histc(x: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """Counts in equal bins from min to max, or if those are equal over all the elements."""
    if min == max and x.numel():
        min, max = x.min().item(), x.max().item()
    if min == max:
        min, max = min - 1, max + 1
    if bins < 1 or not -math.inf < min < max < math.inf:
        raise ValueError(f"histc cannot make {bins} bins from {min} to {max}")
    values = floated(x)._array
    # Rounding decides the bin of a value on an edge, so this is PyTorch's order of operations.
    low, high = values.dtype.type(min), values.dtype.type(max)
    places = (values[(low <= values) & (values <= high)] - low) * bins / (high - low)
    counts = np.bincount(np.minimum(places.astype(int64), bins - 1), minlength=bins)
    return wrap(counts.astype(values.dtype))
