"""Distances between two sets of points, a tile at a time, in little more memory than the result.

Points are (batch, n, features) and (batch, m, features), and distances are (batch, n, m).
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .dispatch import Array, dispatching
from .numerics import keep

_PRODUCTS = 1 << 20  # pairs in a tile of the matrix product: enough to keep BLAS busy
_DIFFERENCES = 1 << 16  # coordinates that are subtracted at once: few enough to stay in the cache


@dispatching
@np.errstate(all="ignore")
def distances(a: Array, b: Array, *, p: float) -> Array:
    """The p-norm of the difference between each row of a and each row of b."""
    out = np.empty((*a.shape[:2], b.shape[1]), a.dtype)
    for batch, rows, columns in _tiles(a, b, p):
        x, y = a[batch, rows], b[batch, columns]
        out[batch, rows, columns] = (
            _euclidean(x, y) if p == 2 else _length(x[:, :, None] - y[:, None], p)
        )
    return out


@dispatching
@np.errstate(all="ignore")
def distances_gradient(g: Array, out: Array, a: Array, b: Array, *, p: float) -> Array:
    """The gradient for a, given the gradient g of `out = distances(a, b)`."""
    result = np.zeros(a.shape)
    for batch, rows, columns in _tiles(a, b, p):
        tile = batch, rows, columns
        parts = g[tile], out[tile], a[batch, rows], b[batch, columns]
        result[batch, rows] += _euclidean_gradient(*parts) if p == 2 else pairwise_rule(*parts, p=p)
    return result.astype(a.dtype)


def pairwise_rule(g: Array, out: Array, a: Array, b: Array, *, p: float) -> Array:
    """`distances_gradient` from all the differences at once. It runs on Tensors too."""
    gap, out = a[:, :, None] - b[:, None], out[..., None]
    if p == 0:
        return np.zeros_like(a)
    if p == 1:
        slope = np.sign(gap)
    elif p == math.inf:
        slope = keep(np.abs(gap) == out, np.sign(gap))
    else:
        ratio = gap / np.where(out == 0, 1, out)
        slope = ratio if p == 2 else np.sign(gap) * (np.abs(ratio) + (gap == 0)) ** (p - 1)
    return np.sum(g[..., None] * slope, axis=2)


def _tiles(a: Array, b: Array, p: float) -> Iterator[tuple[slice, ...]]:
    """Slices of the batch, of a's rows and of b's rows that together cover every pair."""
    pairs = _PRODUCTS if p == 2 else _pairs_at_once(a)
    batches, n, m = len(a), a.shape[1], b.shape[1]
    rows = max(1, min(n, math.isqrt(pairs)))
    columns = max(1, min(m, pairs // rows))
    steps = pairs // (rows * columns), rows, columns
    return itertools.product(*map(_slices, (batches, n, m), steps))


def _pairs_at_once(points: Array) -> int:
    return 1 + _DIFFERENCES // max(int(points.shape[-1]), 1)


def _slices(length: int, step: int) -> list[slice]:
    return [slice(start, start + step) for start in range(0, length, step)]


def _length(gap: Array, p: float) -> Array:
    size = np.abs(gap, out=gap)
    if p == math.inf:
        return size.max(-1, initial=0)
    if p == 0:
        return np.sign(size).sum(-1)
    return size.sum(-1) if p == 1 else (size**p).sum(-1) ** (1 / p)


def _centred(a: Array, b: Array) -> tuple[Array, Array, Array]:
    """Both sets in float64, measured from one of the points, and ‖x‖² + ‖y‖² for each pair."""
    x, y = (np.subtract(points, b[:, :1], dtype=np.float64) for points in (a, b))
    return x, y, np.vecdot(x, x)[:, :, None] + np.vecdot(y, y)[:, None]


def _cancels(squares: Array, scale: Array, dtype: Any) -> Array:
    """Where a squared distance is too small a part of `scale` for products to get it right."""
    return ~(squares > scale * (1e-2 if dtype == np.float64 else 1e-6))


def _gaps(chosen: Array, a: Array, b: Array) -> Iterator[tuple[tuple[Array, ...], Array]]:
    """The positions of the chosen pairs and their exact differences, a few at a time."""
    positions = np.flatnonzero(chosen)
    for part in _slices(len(positions), _pairs_at_once(a)):
        batch, row, column = np.unravel_index(positions[part], chosen.shape)
        yield (batch, row, column), np.subtract(a[batch, row], b[batch, column], dtype=np.float64)


def _euclidean(a: Array, b: Array) -> Array:
    """‖x − y‖² = ‖x‖² + ‖y‖² − 2 x·y, except for near pairs, which are subtracted."""
    x, y, scale = _centred(a, b)
    squares = scale - 2 * (x @ y.mT)
    for pairs, gap in _gaps(_cancels(squares, scale, a.dtype), a, b):
        squares[pairs] = np.vecdot(gap, gap)
    return np.sqrt(squares, out=squares)


def _euclidean_gradient(g: Array, out: Array, a: Array, b: Array) -> Array:
    """Σ w (x − y) = x Σ w − Σ w y, with w = g / distance. Again near pairs are subtracted."""
    x, y, scale = _centred(a, b)
    out = out.astype(np.float64)
    weights, near = keep(out != 0, g / out), _cancels(out * out, scale, a.dtype)
    far = keep(~near, weights)
    result = x * far.sum(-1, keepdims=True) - far @ y
    for pairs, gap in _gaps(near & (weights != 0), a, b):
        np.add.at(result, pairs[:2], weights[pairs][:, None] * gap)
    return result
