"""Non-linearities."""

from typing import Any

import numpy as np

from ...autograd.tensor import Tensor, tensor_from
from ...caller import warn
from ...ops import activations, elementwise, reductions
from ...ops.elementwise import floated, where
from ...ops.labels import layer
from ...ops.random import rand
from ...ops.shapes import axis_of
from ...ops.views import overwrite

__all__ = [
    "elu", "gelu", "glu", "gumbel_softmax", "hardsigmoid", "hardswish", "hardtanh", "leaky_relu",
    "log_softmax", "logsigmoid", "mish", "prelu", "relu", "relu6", "selu", "silu", "softmax",
    "softplus", "softsign", "step",
]  # fmt: skip

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


def _result(x: Tensor, y: Tensor, inplace: bool) -> Tensor:
    return overwrite(x, y) if inplace else y


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(x, 0)."""
    return _result(input, elementwise.relu(input), inplace)


@layer("leaky ReLU")
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """x where it is positive, and negative_slope · x elsewhere."""
    real = floated(input)
    y = elementwise.relu(real)
    if negative_slope != 0:  # 0 · −∞ would be NaN
        y = y + real.clamp(max=0) * negative_slope
    return _result(input, y, inplace)


@layer("ELU")
def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x where it is positive, and α(exp(x) − 1) elsewhere."""
    return _result(
        input, elementwise.relu(input) + elementwise.clamp(input, max=0).expm1() * alpha, inplace
    )


@layer("SELU")
def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """ELU, scaled to keep a mean of 0 and a variance of 1 (Klambauer et al., 2017)."""
    return _result(input, elu(input, _SELU_ALPHA) * _SELU_SCALE, inplace)


@layer("PReLU")
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """Leaky ReLU with slopes that are learnt: one for all, or one for each channel."""
    if weight.numel() != 1 and weight.shape != input.shape[1:2]:
        raise ValueError(f"slopes of shape {weight.shape} do not fit the channels of {input.shape}")
    input = tensor_from(input, weight.dtype)
    slopes = weight.reshape((-1, *[1] * (input.ndim - 2)) if input.ndim else ())
    return where(input > 0, input, input * slopes)


@layer("hard tanh")
def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """x, kept between two bounds. Unlike `clamp`, it passes no gradient at a bound."""
    if min_val > max_val:
        raise ValueError(f"min_val {min_val} is above max_val {max_val}")
    real = floated(input)
    return _result(
        input, where(real <= min_val, min_val, where(real >= max_val, max_val, real)), inplace
    )


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """min(max(x, 0), 6)."""
    return hardtanh(input, 0.0, 6.0, inplace)


@layer("hard sigmoid")
def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """relu6(x + 3) / 6."""
    return _result(input, relu6(input + 3) / 6, inplace)


@layer("hard swish")
def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """x relu6(x + 3) / 6."""
    return _result(input, hardsigmoid(input) * input, inplace)


@layer("Mish")
def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """x tanh(softplus(x))."""
    return _result(input, elementwise.softplus(input).tanh() * input, inplace)


@layer("softsign")
def softsign(input: Tensor) -> Tensor:
    """x / (1 + |x|)."""
    return input / (1 + floated(input).abs())


def logsigmoid(input: Tensor) -> Tensor:
    """log σ(x), without overflow."""
    return -elementwise.softplus(-floated(input))


@layer("GLU")
def glu(input: Tensor, dim: int = -1) -> Tensor:
    """a σ(b), where a and b are the halves of x along `dim` (Dauphin et al., 2017)."""
    if input.shape[axis_of(dim, input.ndim)] % 2:
        raise ValueError(f"glu halves axis {dim}, whose length is odd in {input.shape}")
    a, b = floated(input).chunk(2, dim)
    return a * b.sigmoid()


def _softmax_dim(x: Tensor, dim: int | None) -> int:
    if dim is None:  # PyTorch's old rule
        dim = 0 if np.ndim(x) in (0, 1, 3) else 1
        warn(f"softmax was given no dim, and takes dim={dim}: say which axis holds the classes")
    return dim


def softmax(
    input: Tensor, dim: int | None = None, *, dtype: Any = None, axis: int | None = None
) -> Tensor:
    """exp(x), scaled to sum to 1 along `dim`."""
    dim = _softmax_dim(input, axis if dim is None else dim)
    return reductions.softmax(tensor_from(input, dtype), dim)


def log_softmax(
    input: Tensor, dim: int | None = None, *, dtype: Any = None, axis: int | None = None
) -> Tensor:
    """The logarithm of softmax, without overflow."""
    dim = _softmax_dim(input, axis if dim is None else dim)
    return reductions.log_softmax(tensor_from(input, dtype), dim)


def gumbel_softmax(
    logits: Tensor, tau: float = 1.0, hard: bool = False, *, dim: int = -1
) -> Tensor:
    """A differentiable draw of a class (Jang et al., 2017). If `hard`, its value is one-hot."""
    logits = floated(logits)
    uniform = rand(logits.shape, dtype=logits.dtype).clamp(min=float(np.finfo(logits.dtype).tiny))
    soft = softmax((logits - (-uniform.log()).log()) / tau, dim)
    if not hard:
        return soft
    classes = np.arange(soft.shape[dim]).reshape(-1, *[1] * (soft.ndim - 1 - dim % soft.ndim))
    return (soft.argmax(dim, True) == classes).astype(soft.dtype) + (soft - soft.detach())


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """x σ(x)."""
    return _result(input, activations.silu(input), inplace)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x Φ(x), where Φ is the normal distribution function or, with "tanh", an approximation."""
    if approximate == "none":
        return activations.gelu(input)
    if approximate == "tanh":
        return activations.tanh_gelu(input)
    raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}")


@layer("softplus")
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """log(1 + exp(βx)) / β, and plain x where βx is above the threshold."""
    input = floated(input)
    scaled = input * beta
    return where(scaled > threshold, input, elementwise.softplus(scaled) / beta)


def step(input: Tensor, threshold: float = 0.0, signed: bool = False) -> Tensor:
    """1 from the threshold up, and 0 (or if `signed`, −1) below it. It passes no gradient."""
    input = floated(input)
    fired = (input >= threshold).astype(input.dtype)
    return 2 * fired - 1 if signed else fired
