"""The sums behind the two commonest losses. One node costs far less than several."""

import numpy as np

from ..arrays import Array, Axes, keep, total
from ..autograd.primitive import primitive
from .reductions import unreduced

# Subtraction in floats: the difference of two bytes would wrap round.
difference = primitive(lambda g, out, a, y: g, lambda g, out, a, y: -g, floating=True)(np.subtract)


@primitive(
    lambda g, out, a, y, divisor: g / divisor * 2 * (a - y),
    lambda g, out, a, y, divisor: g / divisor * 2 * (y - a),
    floating=True,
)
def squared_error(a: Array, y: Array, *, divisor: int) -> Array:
    """Σ (a − y)² / divisor."""
    return total((a - y) ** 2, axis=tuple(range(len(a.shape)))) / divisor


@primitive(
    lambda g, out, log_p, y, divisor, axis: keep(y, -unreduced(g, log_p, axis) / divisor),
    None,
    lambda g, out, log_p, y, divisor, axis: -g * out / divisor,
    floating=True,
)
def negative_log_likelihood(log_p: Array, y: Array, divisor: Array, *, axis: Axes) -> Array:
    """−Σ y log p / divisor, for a mask y."""
    return -(total(keep(y, log_p), axis=axis) / divisor)
