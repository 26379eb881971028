"""Scaling activations to zero mean and unit variance."""

from collections.abc import Sequence
from typing import Any

from ...arrays import Array
from ...autograd.primitive import compute
from ...autograd.tensor import Tensor, tensor_from
from ...ops.composite import composite
from ...ops.elementwise import rsqrt
from ...ops.shapes import sizes
from ...ops.views import overwrite

__all__ = ["batch_norm", "layer_norm", "normalize"]


def _moved(running: Array, now: Array, rate: Array, *, scale: float) -> Array:
    return running * (1 - rate) + now * scale * rate


def batch_norm(
    x: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float | Tensor = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel of x (n, c, ...) (Ioffe and Szegedy, 2015).

    Training uses the batch's statistics and moves the running ones; evaluation uses those.
    """
    given = [v for v in (running_mean, running_var, weight, bias) if v is not None]
    if x.ndim < 2 or any(v.shape != x.shape[1:2] for v in given):
        channels = len(given[0]) if given else "channels"
        raise ValueError(f"this batch norm takes inputs (n, {channels}, ...), not {x.shape}")
    x = x if isinstance(x, Tensor) else tensor_from(x, given[0].dtype if given else None)
    if not training:
        if running_mean is None or running_var is None:
            raise ValueError("outside training, batch_norm needs running_mean and running_var")
        return _by_statistics(x, running_mean, running_var, weight, bias, eps)
    if (count := x.numel() // x.shape[1]) < 2:
        raise ValueError(
            f"batch norm needs more than one value a channel to train on, but got {x.shape}. "
            "Drop a last batch of one, or call model.eval()."
        )
    y, mean, variance = _by_batch(x, weight, bias, eps)
    rate, unbiased = tensor_from(momentum, x.dtype), count / (count - 1)
    for running, now, scale in ((running_mean, mean, 1), (running_var, variance, unbiased)):
        if running is not None:
            overwrite(running.detach(), compute(_moved, running, now, rate, scale=scale))
    return y


def _per_channel(v: Tensor, x: Tensor) -> Tensor:
    return v.reshape(-1, *[1] * (x.ndim - 2))


def _scaled(centred: Tensor, variance: Tensor, weight: Any, bias: Any, eps: float) -> Tensor:
    scale = rsqrt(variance + eps) if weight is None else rsqrt(variance + eps) * weight
    y = centred * _per_channel(scale, centred)
    return y if bias is None else y + _per_channel(bias, centred)


@composite
def _by_statistics(x: Tensor, mean: Tensor, variance: Tensor, *rest: Any) -> Tensor:
    return _scaled(x - _per_channel(mean, x), variance, *rest)


@composite
def _by_batch(x: Tensor, *rest: Any) -> list[Tensor]:
    """x normalised by its own statistics, and then those."""
    axes = (0, *range(2, x.ndim))
    mean = x.mean(axes)
    centred = x - _per_channel(mean, x)
    variance = (centred**2).mean(axes)
    return [_scaled(centred, variance, *rest), mean, variance]


@composite
def layer_norm(
    x: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each example over its last axes (Ba, Kiros and Hinton, 2016)."""
    shape = sizes([normalized_shape])
    if x.shape[-len(shape) :] != shape:
        raise ValueError(f"this layer norm takes inputs that end in {shape}, not {x.shape}")
    x = x if isinstance(x, Tensor) else tensor_from(x, getattr(weight, "dtype", None))
    axes = tuple(range(-len(shape), 0))
    centred = x - x.mean(axes, True)
    y = centred * rsqrt((centred**2).mean(axes, True) + eps)
    y = y if weight is None else y * weight
    return y if bias is None else y + bias


def normalize(x: Tensor, p: float = 2.0, dim: int = 1, eps: float = 1e-12) -> Tensor:
    """Scale the vectors along `dim` to length 1."""
    return x / tensor_from(x).norm(p, dim, True).clamp(min=eps)
