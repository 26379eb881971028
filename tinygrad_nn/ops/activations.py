"""Activations of the form x · gate(x), where the gate rises from 0 to 1.

Far from 0 a gate is exactly 0 or 1, so x is clipped there: that changes no result, and keeps
∞ · 0 out of the values and the slopes.
"""

import math

import numpy as np

from ..arrays import Array, erf, logistic, stabilised
from .elementwise import primitive

_LOGISTIC_END, _NORMAL_END = 750.0, 40.0  # beyond these the gates are flat, even in float64
_LINEAR = math.sqrt(8 / math.pi)
_CUBIC = 0.044715 * _LINEAR


def _clipped(x: Array, end: float) -> Array:
    return stabilised(x, low=-end, high=end)


def _silu_rule(g: Array, out: Array, x: Array) -> Array:
    gate = logistic(x)
    return g * gate * (1 + _clipped(x, _LOGISTIC_END) * (1 - gate))


@primitive(_silu_rule, floating=True)
def silu(x: Array) -> Array:
    """x σ(x)."""
    return stabilised(x, low=-_LOGISTIC_END) * logistic(x)


def _normal_cdf(x: Array) -> Array:
    return (erf(x * math.sqrt(0.5)) + 1) * 0.5


def _gelu_rule(g: Array, out: Array, x: Array) -> Array:
    near = _clipped(x, _NORMAL_END)
    return g * (_normal_cdf(x) + near * np.exp(near * near * -0.5) * (2 * math.pi) ** -0.5)


@primitive(_gelu_rule, floating=True)
def gelu(x: Array) -> Array:
    """x Φ(x), where Φ is the normal distribution function."""
    return stabilised(x, low=-_NORMAL_END) * _normal_cdf(x)


def _tanh_gate(x: Array) -> Array:
    """(1 + tanh u) / 2 = σ(2u), for u = √(2/π) (x + 0.044715 x³)."""
    return logistic(x * (_LINEAR + _CUBIC * x * x))


def _tanh_gelu_rule(g: Array, out: Array, x: Array) -> Array:
    x = _clipped(x, _NORMAL_END)
    gate = _tanh_gate(x)
    return g * gate * (1 + x * (1 - gate) * (_LINEAR + 3 * _CUBIC * x * x))


@primitive(_tanh_gelu_rule, floating=True)
def tanh_gelu(x: Array) -> Array:
    """GELU with Φ approximated by a tanh (Hendrycks and Gimpel, 2016)."""
    return stabilised(x, low=-_NORMAL_END) * _tanh_gate(_clipped(x, _NORMAL_END))
