"""Non-linearities and dropout."""

from ...autograd.tensor import Tensor, tensor_from
from ...ops import activations, elementwise
from ...ops.elementwise import floated, where
from ...ops.random import rand
from ...ops.views import overwrite

__all__ = ["dropout", "dropout2d", "elu", "gelu", "leaky_relu", "relu", "silu", "softplus", "step"]


def _result(x: Tensor, y: Tensor, inplace: bool) -> Tensor:
    return overwrite(x, y) if inplace else y


def relu(x: Tensor, inplace: bool = False) -> Tensor:
    """max(x, 0)."""
    return _result(x, elementwise.relu(x), inplace)


def leaky_relu(x: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """x where it is positive, and negative_slope · x elsewhere."""
    real = floated(x)
    y = elementwise.relu(real)
    if negative_slope != 0:  # 0 · −∞ would be NaN
        y = y + real.clamp(max=0) * negative_slope
    return _result(x, y, inplace)


def elu(x: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x where it is positive, and α(exp(x) − 1) elsewhere."""
    return _result(x, elementwise.relu(x) + elementwise.clamp(x, max=0).expm1() * alpha, inplace)


def silu(x: Tensor, inplace: bool = False) -> Tensor:
    """x σ(x)."""
    return _result(x, activations.silu(x), inplace)


def gelu(x: Tensor, approximate: str = "none") -> Tensor:
    """x Φ(x), where Φ is the normal distribution function or, with "tanh", an approximation."""
    if approximate == "none":
        return activations.gelu(x)
    if approximate == "tanh":
        return activations.tanh_gelu(x)
    raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}")


def softplus(x: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """log(1 + exp(βx)) / β, and plain x where βx is above the threshold."""
    x = floated(x)
    scaled = x * beta
    return where(scaled > threshold, x, elementwise.softplus(scaled) / beta)


def step(x: Tensor, threshold: float = 0.0, signed: bool = False) -> Tensor:
    """1 from the threshold up, and 0 (or if `signed`, −1) below it. It passes no gradient."""
    x = floated(x)
    fired = (x >= threshold).astype(x.dtype)
    return 2 * fired - 1 if signed else fired


def check_probability(p: float) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"the dropout probability must be between 0 and 1, not {p}")


def _dropped(x: Tensor, mask: tuple[int, ...], p: float, training: bool, inplace: bool) -> Tensor:
    check_probability(p)
    if not training or p == 0:
        return tensor_from(x)
    kept = (rand(mask) >= p).astype(x.dtype)
    return _result(x, kept * (1 / (1 - p) if p < 1 else 0.0) * x, inplace)


def dropout(x: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each element with probability p, and scale the rest by 1 / (1 − p)."""
    return _dropped(x, x.shape, p, training, inplace)


def dropout2d(x: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Dropout of whole channels of images (n, c, h, w)."""
    return _dropped(x, x.shape[:2] + (1,) * (x.ndim - 2), p, training, inplace)
