"""Functions of each element. In the rules, `g` is the gradient of the output `out`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import arrays
from ..arrays import Array, keep
from ..arrays.dtypes import checked, default
from ..autograd.primitive import Primitive, Rule, check
from ..autograd.primitive import primitive as any_primitive
from ..autograd.tensor import Tensor, tensor_from
from .naming import alias, with_signature

__all__ = [
    "abs", "add", "ceil", "clamp", "clip", "clone", "cos", "eq", "erf", "exp", "expm1",
    "floor", "floor_divide", "ge", "gt", "isfinite", "isinf", "isnan", "le", "log", "log1p", "log2",
    "log10", "logical_and", "logical_not", "logical_or", "lt", "masked_fill", "maximum", "minimum",
    "mul", "ne", "neg", "pow", "reciprocal", "relu", "remainder", "round", "rsqrt", "sigmoid",
    "sign", "sin", "sqrt", "square", "sub", "tan", "tanh",
]  # fmt: skip


def primitive(*rules: Rule | None, **traits: Any) -> Callable[[Callable[..., Array]], Primitive]:
    """`autograd.primitive`, for a function of each element."""
    declare = any_primitive(*rules, elementwise=True, **traits)
    return lambda forward: with_signature(declare(forward))


def _ufunc(
    ufunc: np.ufunc, doc: str, *rules: Rule, name: str = "", floating: bool = False
) -> Primitive:
    """A NumPy ufunc as a primitive. `name` is what users call it, if NumPy calls it otherwise."""
    op = primitive(*rules, floating=floating)(ufunc)
    op.__name__, op.__doc__ = name or ufunc.__name__, doc
    return op


def floated(x: Any) -> Tensor:
    """x as a Tensor of floats. Real-valued functions start here, since integers wrap round."""
    x = tensor_from(x)
    return x if x.dtype.kind == "f" else astype(x, default.float)


def _flat(g: Array, out: Array, *arguments: Array, **options: Any) -> Array:
    """The rule of a staircase, whose slope is zero."""
    return np.zeros_like(g)


plus = _ufunc(np.add, "x + y.", lambda g, out, x, y: g, lambda g, out, x, y: g)
minus = _ufunc(np.subtract, "x − y.", lambda g, out, x, y: g, lambda g, out, x, y: -g)
mul = _ufunc(
    np.multiply, "x · y.", lambda g, out, x, y: g * y, lambda g, out, x, y: g * x, name="mul"
)
div = _ufunc(
    np.divide,
    "x / y, in floats.",
    lambda g, out, x, y: g / y,
    lambda g, out, x, y: -g * out / y,
    name="div",
    floating=True,
)
neg = _ufunc(np.negative, "−x.", lambda g, out, x: -g, name="neg")
abs = _ufunc(np.absolute, "|x|.", lambda g, out, x: g * np.sign(x), name="abs")
sign = _ufunc(np.sign, "−1, 0 or 1, as x is negative, zero or positive.", _flat)
floor = _ufunc(np.floor, "x, rounded down.", _flat)
ceil = _ufunc(np.ceil, "x, rounded up.", _flat)
exp = _ufunc(np.exp, "e to the power x.", lambda g, out, x: g * out, floating=True)
expm1 = _ufunc(np.expm1, "exp(x) − 1, precisely.", lambda g, out, x: g * np.exp(x), floating=True)
log = _ufunc(np.log, "The natural logarithm.", lambda g, out, x: g / x, floating=True)
log1p = _ufunc(np.log1p, "log(1 + x), precisely.", lambda g, out, x: g / (1 + x), floating=True)
sqrt = _ufunc(np.sqrt, "The square root.", lambda g, out, x: g / (2 * out), floating=True)
sin = _ufunc(np.sin, "The sine of x radians.", lambda g, out, x: g * np.cos(x), floating=True)
cos = _ufunc(np.cos, "The cosine of x radians.", lambda g, out, x: -g * np.sin(x), floating=True)
tan = _ufunc(np.tan, "The tangent of x radians.", lambda g, out, x: g * (1 + out**2), floating=True)
tanh = _ufunc(np.tanh, "The hyperbolic tangent.", lambda g, out, x: g * (1 - out**2), floating=True)
erf = primitive(lambda g, out, x: g * np.exp(-(x**2)) * (2 / math.sqrt(math.pi)), floating=True)(
    arrays.erf
)

# Without rules, these give booleans or integers, which never enter the graph.
eq = _ufunc(np.equal, "Where x == y.", name="eq")
ne = _ufunc(np.not_equal, "Where x != y.", name="ne")
lt = _ufunc(np.less, "Where x < y.", name="lt")
le = _ufunc(np.less_equal, "Where x <= y.", name="le")
gt = _ufunc(np.greater, "Where x > y.", name="gt")
ge = _ufunc(np.greater_equal, "Where x >= y.", name="ge")
isnan = _ufunc(np.isnan, "Where x is NaN.")
isinf = _ufunc(np.isinf, "Where x is infinite.")
isfinite = _ufunc(np.isfinite, "Where x is neither infinite nor NaN.")
logical_and = _ufunc(np.logical_and, "Where both x and y are true.")
logical_or = _ufunc(np.logical_or, "Where x or y is true.")
logical_not = _ufunc(np.logical_not, "Where x is false.")
invert = _ufunc(np.invert, "~x, bit by bit.")
bitwise_and = _ufunc(np.bitwise_and, "x & y, bit by bit.")
bitwise_or = _ufunc(np.bitwise_or, "x | y, bit by bit.")
bitwise_xor = _ufunc(np.bitwise_xor, "x ^ y, bit by bit.")


@primitive(_flat)
def round(x: Array, *, decimals: int = 0) -> Array:
    """x, rounded to so many decimal places. A tie goes to the even neighbour."""
    return np.round(x, decimals) if decimals else np.round(x)


def _divisor(y: Array) -> Array:
    if y.dtype.kind != "f":
        message = "integer division or remainder by zero: use floats to get inf or NaN"
        arrays.require(y != 0, y, error=ZeroDivisionError, message=message)
    return y


@primitive(_flat, _flat, checking=True)
def floor_divide(x: Array, y: Array) -> Array:
    """x / y, rounded down."""
    return np.floor_divide(x, _divisor(y))


@primitive(lambda g, out, x, y: g, lambda g, out, x, y: -g * (x // y), checking=True)
def remainder(x: Array, y: Array) -> Array:
    """What `floor_divide` leaves over. It has the sign of y."""
    return np.remainder(x, _divisor(y))


@primitive(lambda g, out, x: g * out * (1 - out), floating=True)
def sigmoid(x: Array) -> Array:
    """σ(x) = 1 / (1 + exp(−x))."""
    return arrays.logistic(x)


@primitive(lambda g, out, x: keep(out > 0, g))
def relu(x: Array) -> Array:
    """max(x, 0)."""
    return np.maximum(x, 0)


softplus = primitive(lambda g, out, x: g * arrays.logistic(x), floating=True)(arrays.softplus)


def add(x: Any, other: Any, *, alpha: float = 1) -> Tensor:
    """x + alpha · other."""
    return plus(x, other if alpha == 1 else alpha * other)


def sub(x: Any, other: Any, *, alpha: float = 1) -> Tensor:
    """x − alpha · other."""
    return minus(x, other if alpha == 1 else alpha * other)


def _share(g: Array, loses: Array, ties: Array) -> Array:
    """All of the gradient for the winner, and half each for a tie."""
    return keep(~loses, g) / (ties.astype(np.uint8) + 1)


maximum = _ufunc(
    np.maximum,
    "The larger of x and y, element by element.",
    lambda g, out, x, y: _share(g, x < y, x == y),
    lambda g, out, x, y: _share(g, y < x, x == y),
)
minimum = _ufunc(
    np.minimum,
    "The smaller of x and y, element by element.",
    lambda g, out, x, y: _share(g, x > y, x == y),
    lambda g, out, x, y: _share(g, y > x, x == y),
)


@primitive(lambda g, out, x, low: keep(x >= low, g), lambda g, out, x, low: keep(x < low, g))
def at_least(x: Array, low: Array) -> Array:
    """The lower half of `clamp`."""
    return np.maximum(x, low)


@primitive(lambda g, out, x, high: keep(x <= high, g), lambda g, out, x, high: keep(x > high, g))
def at_most(x: Array, high: Array) -> Array:
    """The upper half of `clamp`."""
    return np.minimum(x, high)


def clamp(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    """Limit x to [min, max]. At a bound the gradient still passes."""
    if min is None and max is None:
        raise ValueError("clamp needs min, max or both")
    x = x if min is None else at_least(x, min)
    return x if max is None else at_most(x, max)


clip = alias(clamp, "clip")


def _base_rule(g: Array, out: Array, x: Array, y: Array) -> Array:
    return keep(y != 0, g * y * x ** np.where(y == 0, 1, y - 1))


def _exponent_rule(g: Array, out: Array, x: Array, y: Array) -> Array:
    flat = (x == 0) & (y >= 0)
    return g * keep(~flat, out) * np.log(np.where(flat, 1, x))


@primitive(_base_rule, _exponent_rule)
def power(x: Array, y: Array) -> Array:
    return np.power(x, y)


def _power_rule(g: Array, out: Array, x: Array, *, exponent: float) -> Array:
    if exponent == 0:
        return np.zeros_like(g)
    return g * (exponent * (x if exponent == 2 else x ** (exponent - 1)))


@primitive(_power_rule)
def fixed_power(x: Array, *, exponent: float) -> Array:
    return x * x * x if exponent == 3 else x**exponent


def pow(x: Any, exponent: Any) -> Tensor:
    """x to a power."""
    if type(exponent) in (int, float) and isinstance(x, Tensor) and x.dtype.kind == "f":
        return fixed_power.apply((x,), {"exponent": exponent})
    base, powers = tensor_from(x), tensor_from(exponent)
    if base.dtype.kind != "f" and powers.dtype.kind == "i":
        check(_require_natural, powers)
    return power(x, exponent)


def _require_natural(exponent: Array) -> None:
    message = "an integer cannot be raised to the negative power {}: use floats"
    arrays.require(exponent >= 0, exponent, error=ValueError, message=message)


def square(x: Tensor) -> Tensor:
    """x²."""
    return pow(x, 2)


def reciprocal(x: Tensor) -> Tensor:
    """1 / x."""
    return 1 / tensor_from(x)


def rsqrt(x: Tensor) -> Tensor:
    """1 / √x."""
    return reciprocal(sqrt(x))


def log2(x: Tensor) -> Tensor:
    """The logarithm to base 2."""
    return log(x) / math.log(2)


def log10(x: Tensor) -> Tensor:
    """The logarithm to base 10."""
    return log(x) / math.log(10)


@primitive(
    None, lambda g, out, mask, x, y: keep(mask, g), lambda g, out, mask, x, y: keep(~mask, g)
)
def where(mask: Array, x: Array, y: Array) -> Array:
    """x where the mask holds, and y elsewhere."""
    if mask.dtype != bool:
        raise TypeError(f"a mask must be boolean, not {mask.dtype}: compare it, as in `mask != 0`")
    return np.where(mask, x, y)


def kept_where(x: Tensor, condition: Tensor, other: Any) -> Tensor:
    """x where the condition holds, and `other` elsewhere."""
    return where(condition, x, other)


def masked_fill(x: Tensor, mask: Tensor, value: Any) -> Tensor:
    """x with `value` where the mask holds."""
    return astype(where(mask, value, x), x.dtype)


@primitive(lambda g, out, x, dtype: g)
def convert(x: Array, *, dtype: Any) -> Array:
    return x.astype(dtype)


def astype(x: Tensor, dtype: Any, copy: bool = False) -> Tensor:
    """x in another dtype."""
    if x.dtype == checked(dtype):
        return clone(x) if copy else x
    return convert(x, dtype=checked(dtype))


@primitive(lambda g, out, x: g)
def clone(x: Array) -> Array:
    """A tensor of the same values, which later writes do not connect with x."""
    return x.copy()
