"""The rarer functions of each element. Most are short formulas in those of elementwise.py."""

import math
from typing import Any

import numpy as np

from ..arrays import Array
from ..autograd.tensor import Tensor, tensor_from
from . import elementwise
from .elementwise import _divisor, _flat, _ufunc, clamp, floated, log, primitive, where
from .naming import alias
from .reductions import logsumexp
from .shapes import stack

__all__ = [
    "acos", "acosh", "addcdiv", "addcmul", "arccos", "arccosh", "arcsin", "arcsinh", "arctan",
    "arctan2", "arctanh", "asin", "asinh", "atan", "atan2", "atanh", "clamp_max", "clamp_min",
    "cosh", "deg2rad", "div", "divide", "fmod", "frac", "hypot", "lerp", "logaddexp", "logical_xor",
    "logit", "multiply", "nan_to_num", "rad2deg", "sinh", "subtract", "true_divide", "trunc",
]  # fmt: skip

sinh = _ufunc(np.sinh, "The hyperbolic sine.", lambda g, out, x: g * np.cosh(x), floating=True)
cosh = _ufunc(np.cosh, "The hyperbolic cosine.", lambda g, out, x: g * np.sinh(x), floating=True)
arcsin = _ufunc(
    np.arcsin, "The inverse of sin.", lambda g, out, x: g / np.sqrt(1 - x**2), floating=True
)
arccos = _ufunc(
    np.arccos, "The inverse of cos.", lambda g, out, x: -g / np.sqrt(1 - x**2), floating=True
)
arctan = _ufunc(np.arctan, "The inverse of tan.", lambda g, out, x: g / (1 + x**2), floating=True)
arcsinh = _ufunc(
    np.arcsinh, "The inverse of sinh.", lambda g, out, x: g / np.sqrt(x**2 + 1), floating=True
)
arccosh = _ufunc(
    np.arccosh, "The inverse of cosh.", lambda g, out, x: g / np.sqrt(x**2 - 1), floating=True
)
arctanh = _ufunc(
    np.arctanh, "The inverse of tanh.", lambda g, out, x: g / (1 - x**2), floating=True
)
trunc = _ufunc(np.trunc, "x, rounded towards 0.", _flat)
logical_xor = _ufunc(np.logical_xor, "Where just one of x and y is true.")


def _over_squares(side: Array, y: Array, x: Array) -> Array:
    """side / (x² + y²), and 0 at the origin."""
    squares = x**2 + y**2
    return side / np.where(squares == 0, 1, squares)


arctan2 = _ufunc(
    np.arctan2,
    "The angle of the point whose height is the first argument, from −π to π.",
    lambda g, out, y, x: g * _over_squares(x, y, x),
    lambda g, out, y, x: -g * _over_squares(y, y, x),
    floating=True,
)
hypot = _ufunc(
    np.hypot,
    "√(x² + y²), without overflow.",
    lambda g, out, x, y: g * x / out,
    lambda g, out, x, y: g * y / out,
    floating=True,
)
asin, acos, atan = alias(arcsin, "asin"), alias(arccos, "acos"), alias(arctan, "atan")
asinh, acosh, atanh = alias(arcsinh, "asinh"), alias(arccosh, "acosh"), alias(arctanh, "atanh")
atan2 = alias(arctan2, "atan2")


@primitive(lambda g, out, x, y: g, lambda g, out, x, y: -g * np.trunc(x / y), checking=True)
def fmod(x: Array, y: Array) -> Array:
    """What division towards 0 leaves over. It has the sign of x."""
    return np.fmod(x, _divisor(y))


def div(x: Any, other: Any, *, rounding_mode: str | None = None) -> Tensor:
    """x / other: in floats, or rounded down ("floor") or towards 0 ("trunc")."""
    if rounding_mode is None:
        return elementwise.div(x, other)
    if rounding_mode == "floor":
        return elementwise.floor_divide(x, other)
    if rounding_mode != "trunc":
        raise ValueError(f"rounding_mode must be None, 'floor' or 'trunc', not {rounding_mode!r}")
    rest = fmod(x, other)
    if rest.dtype.kind == "f":
        return trunc(elementwise.div(x, other))
    return elementwise.floor_divide(x - rest, other)


divide, true_divide = alias(div, "divide"), alias(elementwise.div, "true_divide")
multiply, subtract = alias(elementwise.mul, "multiply"), alias(elementwise.sub, "subtract")


def frac(x: Tensor) -> Tensor:
    """What follows the decimal point, with the sign of x."""
    return x - trunc(x)


def lerp(x: Tensor, end: Tensor, weight: Any) -> Tensor:
    """x + weight · (end − x), measured from the nearer end so that both ends are exact."""
    gap = end - x
    if not isinstance(weight, Tensor):
        return x + weight * gap if weight < 0.5 else end - (1 - weight) * gap  # type: ignore[no-any-return]
    return where(weight < 0.5, x + weight * gap, end - (1 - weight) * gap)


def addcmul(x: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    """x + value · tensor1 · tensor2."""
    return x + value * tensor1 * tensor2


def addcdiv(x: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    """x + value · tensor1 / tensor2."""
    return x + value * tensor1 / tensor2


def clamp_min(x: Tensor, min: Any) -> Tensor:
    """x, raised to at least `min`."""
    return clamp(x, min=min)


def clamp_max(x: Tensor, max: Any) -> Tensor:
    """x, lowered to at most `max`."""
    return clamp(x, max=max)


def logit(x: Tensor, eps: float | None = None) -> Tensor:
    """log(x / (1 − x)), the inverse of sigmoid. With `eps`, x is kept that far from 0 and 1."""
    x = floated(x) if eps is None else clamp(floated(x), eps, 1 - eps)
    return log(x / (1 - x))


def logaddexp(x: Any, other: Any) -> Tensor:
    """log(exp(x) + exp(other)), without overflow."""
    return logsumexp(stack([x + np.zeros_like(other), other + np.zeros_like(x)]), 0)


def deg2rad(x: Tensor) -> Tensor:
    """Degrees as radians."""
    return x * (math.pi / 180)


def rad2deg(x: Tensor) -> Tensor:
    """Radians as degrees."""
    return x * (180 / math.pi)


def nan_to_num(
    x: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """x with numbers for NaN and the infinities: by default 0, and the dtype's extremes."""
    x = tensor_from(x)
    if x.dtype.kind != "f":
        return x.clone()
    largest = float(np.finfo(x.dtype).max)
    finite = where(x == math.inf, largest if posinf is None else posinf, x)
    finite = where(x == -math.inf, -largest if neginf is None else neginf, finite)
    return where(x.isnan(), nan or 0.0, finite)
