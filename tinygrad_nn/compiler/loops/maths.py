"""The elementwise functions that have native code, each as a builder of expressions.

Those that processors lack, such as exp and log, are made of arithmetic, so that they vectorise.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...arrays.numerics import erf_float32
from .ir import COMPOSITES, Apply, apply

X = Any  # an Expr, which NumPy's functions accept
_LN2 = math.log(2)
_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.4286068203094173e-06  # the first has few bits
_fma: Callable[..., X] = functools.partial(apply, "fma")
_SATURATED = 40  # beyond ±this, the smaller of exp(x) and 1 is lost in rounding their difference


def _polynomial(x: X, coefficients: Sequence[float]) -> X:
    """Horner's rule. The constant term comes first."""
    result: X = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        result = _fma(x, result, coefficient)
    return result


def _two_to(k: X, like: X) -> X:
    """2ᵏ in the dtype of `like`, made by writing the integer k into a float's exponent."""
    info = np.finfo(like.dtype)
    return ((k + (info.maxexp - 1)) << info.nmant).view(like.dtype)


def _reduced_exp(x: X, lowest: float, highest: float) -> tuple[X, X]:
    """Range reduction: a small p and an integer k such that exp(x) = (1 + p) 2ᵏ. x is clamped."""
    info, integer = np.finfo(x.dtype), f"i{x.dtype.itemsize}"
    x = np.minimum(np.maximum(x, lowest), highest)
    magic = 1.5 * 2.0**info.nmant  # adding it rounds to an integer, which lands in the low bits
    shifted = _fma(x, 1 / _LN2, magic)
    whole, k = shifted - magic, shifted.view(integer) - int(x.dtype.type(magic).view(integer))
    r = _fma(whole, -_LN2_LOW, _fma(whole, -_LN2_HIGH, x))
    taylor = [1 / math.factorial(n) for n in range(2, 8 if x.dtype == np.float32 else 14)]
    return _fma(r * r, _polynomial(r, taylor), r), k


def exp(x: X) -> X:
    """2ᵏ is applied in halves, so that neither overflows before the result does.

    A masked score of −∞ is multiplied by 0, since processors are slow to underflow.
    """
    info = np.finfo(x.dtype)
    lowest = (info.minexp - info.nmant - 2) * _LN2
    p, k = _reduced_exp(x, lowest, (info.maxexp + 1) * _LN2)
    return (p + 1) * _two_to(half := k >> 1, x) * np.where(x < lowest, 0, _two_to(k - half, x))


def _near_expm1(x: X) -> X:
    p, k = _reduced_exp(x, -_SATURATED, _SATURATED)
    return _fma(p, scale := _two_to(k, x), scale - 1)


def expm1(x: X) -> X:
    return np.where(x > _SATURATED, exp(x), _near_expm1(x))


def tanh(x: X) -> X:
    grown = _near_expm1(x + x)
    return grown / (grown + 2)


def logistic(x: X) -> X:
    """2ᵏ overflows only where the result would be subnormal, which is then 0."""
    p, k = _reduced_exp(-x, -_SATURATED, np.finfo(x.dtype).maxexp * _LN2)
    return 1 / _fma(p + 1, _two_to(k, x), 1)


def log(x: X) -> X:
    """The logarithm. With x = m · 2ᵏ and m near 1, log m = 2 artanh((m − 1) / (m + 1))."""
    info, integer = np.finfo(x.dtype), f"i{x.dtype.itemsize}"
    subnormal = x < info.tiny
    bits: X = np.where(subnormal, x * 2.0**64, x).view(integer)
    k = (bits - int(x.dtype.type(math.sqrt(0.5)).view(integer))) >> info.nmant
    m = (bits - (k << info.nmant)).view(x.dtype)
    k = k.astype(np.int32).astype(x.dtype)
    k, s = np.where(subnormal, k - 64, k), (m - 1) / (m + 1)
    series = [2 / n for n in range(1, 11 if x.dtype == np.float32 else 23, 2)]
    result = np.where(x < math.inf, _fma(k, _LN2, s * _polynomial(s * s, series)), x)
    return np.where(x == 0, -math.inf, np.where(x < 0, math.nan, result))


def log1p(x: X) -> X:
    """log(1 + x), by Kahan's formula: the rounding of 1 + x cancels in the quotient."""
    u = x + 1
    return np.where((u == 1) | (u == math.inf), x, log(u) * (x / (u - 1)))


def fixed_power(x: X, exponent: float) -> X:
    """x to a constant power, whole or ±0.5, by multiplying or by a square root."""
    if exponent == -0.5:  # unlike sqrt, pow ignores the sign of a zero or an infinity
        x = np.where((x == 0) | (x == -math.inf), np.abs(x), x)
    if exponent < 0:
        return 1 / fixed_power(x, -exponent)
    return np.sqrt(x) if exponent == 0.5 else math.prod([x] * (int(exponent) - 1), start=x)


def _library(name: str) -> Callable[..., X]:
    """A function of the C library, called in float64 for one lane at a time."""
    return lambda *args: Apply(
        f"libm.{name}", tuple(x.astype(np.float64) for x in args), np.dtype(np.float64)
    ).astype(args[0].dtype)


def _native(*names: str) -> dict[str, Callable[..., X]]:
    """Functions that are one instruction."""
    return {name: functools.partial(apply, name) for name in names}


def _logical(name: str) -> Callable[..., X]:
    return lambda *args: apply(name, *(x.astype(bool) for x in args))


LIBRARY = {"sin": "sin", "cos": "cos", "tan": "tan", "power": "pow", "erf": "erf"}
_ANY = _native("maximum", "minimum", "where", "equal", "not_equal")
_ANY |= _native("less", "less_equal", "greater", "greater_equal")
_ANY |= {"logical_and": _logical("bitwise_and"), "logical_or": _logical("bitwise_or")}
_ANY["logical_not"] = lambda x: x == 0
_NUMBERS = _ANY | _native("add", "subtract", "multiply", "negative")
_NUMBERS |= {
    "square": lambda x: x * x,
    "sign": lambda x: np.where(x == x, (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype), x),
}
_BITS = _native("bitwise_and", "bitwise_or", "bitwise_xor")
_BITS["invert"] = lambda x: x ^ -1
_INTEGERS = _NUMBERS | _BITS
_INTEGERS["absolute"] = lambda x: np.where(x < 0, -x, x)
_FLOATS = _NUMBERS | {name: _library(symbol) for name, symbol in LIBRARY.items()}
_FLOATS |= _native("divide", "sqrt", "absolute", "floor", "ceil", "rint")
COMPOSITES |= {function.__name__: function for function in (exp, expm1, tanh, log, log1p)}
COMPOSITES["reciprocal"] = lambda x: 1 / x
_FLOATS |= COMPOSITES | {
    "logistic": logistic,
    "erf": lambda x: erf_float32(x, _fma) if x.dtype == np.float32 else _library("erf")(x),
    "isnan": lambda x: x != x,
    "isinf": lambda x: np.abs(x) == math.inf,
    "isfinite": lambda x: np.abs(x) < math.inf,
}

# For each kind of dtype, the elementwise functions that have native code.
ELEMENTWISE = {
    "b": _ANY | _BITS | {"add": _BITS["bitwise_or"], "multiply": _BITS["bitwise_and"]},
    "i": _INTEGERS,
    "u": _INTEGERS | {"right_shift": lambda x, n: np.where(n < 8 * x.dtype.itemsize, x >> n, 0)},
    "f": _FLOATS,
}
