"""Elementwise functions and sums that plain NumPy lacks, or computes too roughly or too slowly."""

import contextvars
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .dispatch import Array, Axes, Shape, dispatching, is_concrete

_RUN = 32  # float32 loses next to nothing in this many additions
_QUIET = contextvars.Context()  # as `np.errstate(all="ignore")`, at a tenth of the cost
_QUIET.run(np.seterr, all="ignore")
_add: Any = np.add.reduce


def count(x: Array, axis: Axes) -> int:
    """How many elements a reduction along these axes combines."""
    return math.prod(map(x.shape.__getitem__, axis))


def stretch(x: Array, shape: Shape) -> Array:
    """`np.broadcast_to`, with a short cut for the gradient of a sum over everything."""
    if not x.shape and is_concrete(x):
        return np.ndarray(shape, x.dtype, x.tobytes(), 0, (0,) * len(shape))
    return np.broadcast_to(x, shape)


@dispatching
def total(x: Array, *, axis: Axes, keepdims: bool = False) -> Array:
    """`np.sum`, but accurate along every axis: NumPy adds pairwise only along a contiguous one."""
    terms = x.size if x.size <= 128 else count(x, axis)
    pairwise = 128 < terms <= 1 << 17 and x.flags.c_contiguous and min(axis) == x.ndim - len(axis)
    if terms <= 128 or pairwise or x.dtype != np.float32:
        return _add(x, axis, None, None, keepdims)
    outer = max(axis, key=lambda i: (x.shape[i] >= 4, x.strides[i]))
    run = min(x.shape[outer], _RUN)
    whole, front = x.shape[outer] // run * run, (slice(None),) * outer
    runs, rest = x[(*front, slice(whole))], x[(*front, slice(whole, None))]
    # Add neighbours where rows are long. Where they are short, adding far blocks makes long loops.
    wide = abs(x.strides[outer]) >= 1024
    split = (-1, run) if wide else (run, -1)
    runs = _add(runs.reshape(*x.shape[:outer], *split, *x.shape[outer + 1 :]), outer + wide)
    dtype = np.float64 if terms > run * _RUN else x.dtype
    result = _add(runs, axis, dtype, None, keepdims) + _add(rest, axis, dtype, None, keepdims)
    return result.astype(x.dtype, copy=False)


@dispatching
def first_max(x: Array, largest: Array, *, axis: Axes) -> Array:
    """True at the first place along these axes where x is `largest`, its maximum."""
    shape = [n if i in axis else 1 for i, n in enumerate(x.shape)]
    size = math.prod(shape)
    countdown = np.arange(size, 0, -1, dtype=np.min_scalar_type(size)).reshape(shape)
    rank = ((x == largest) | (x != x)) * countdown
    return rank == np.max(rank, axis=axis, keepdims=True)


def keep(mask: Array, x: Array) -> Array:
    """`np.where(mask, x, 0)`. On ndarrays it scales the bits of x, which needs no branch."""
    if is_concrete(x) and is_concrete(mask) and x.size > 256:
        return (x.view(f"i{x.itemsize}") * mask).view(x.dtype)
    return np.where(mask, x, np.zeros((), x.dtype))


@dispatching
def scalars(x: Array) -> list[Any]:
    """A vector of numbers other than 0, as Python floats, which adopt any array's dtype."""
    return list(x.tolist())


@dispatching
def logistic(x: Array) -> Array:
    """1 / (1 + exp(-x))."""
    return np.reciprocal(1 + _QUIET.copy().run(np.exp, -x))  # it overflows where the answer is 0


@dispatching
def softplus(x: Array) -> Array:
    """log(1 + exp(x)), without overflow."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


@dispatching
def stabilised(x: Array, *, low: float, high: float | None = None) -> Array:
    """x, kept within bounds that only serve against overflow. Equations leave them out."""
    return np.maximum(x, low) if high is None else np.minimum(np.maximum(x, low), high)


@dispatching
def erf(x: Array) -> Array:
    """The error function."""
    if x.dtype == np.float32:
        return erf_float32(x)
    return np.fromiter(map(math.erf, x.ravel().tolist()), x.dtype, x.size).reshape(x.shape)


def erf_float32(x: Array, fma: Callable[..., Array] = lambda a, b, c: a * b + c) -> Array:
    """erf(x) = tanh(x P(x²)) to float32 precision, with P fitted by least squares on [0, 4]."""
    x = np.minimum(np.maximum(x, -10.0), 10.0)
    square, polynomial = np.minimum(x * x, 16.0), _ERF[0]  # beyond 4, x alone takes tanh to ±1
    for coefficient in _ERF[1:]:
        polynomial = fma(square, polynomial, coefficient)
    return np.tanh(x * polynomial)


_ERF = (1.382237090e-07, -5.591616763e-06, 8.712162075e-05, -6.184067876e-04,
        -1.932741633e-04, 1.027695324e-01, 1.128379253e+00)  # fmt: skip
