"""The commonest losses, each as one primitive. One node costs far less than several."""

import numpy as np

from ..arrays import Array, Axes, keep, logistic, softplus, stabilised, total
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


def _log(p: Array) -> Array:
    with np.errstate(divide="ignore"):
        return stabilised(np.log(p), low=-100)


@primitive(
    lambda g, out, p, y: g * (p - y) / stabilised(p * (1 - p), low=1e-12),
    lambda g, out, p, y: g * (_log(1 - p) - _log(p)),
    floating=True,
)
def binary_log_loss(p: Array, y: Array) -> Array:
    """The cross-entropy of each probability p with its target y."""
    return -(y * _log(p) + (1 - y) * _log(1 - p))


@primitive(lambda g, out, z, y: g * (logistic(z) - y), lambda g, out, z, y: -g * z, floating=True)
def logit_log_loss(z: Array, y: Array) -> Array:
    """`binary_log_loss` of σ(z), without overflow."""
    return y * softplus(-z) + (1 - y) * softplus(z)
