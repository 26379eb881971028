"""Scaling activations to zero mean and unit variance."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...arrays import Array
from ...autograd.primitive import compute
from ...autograd.tensor import Tensor, tensor_from
from ...ops.composite import composite
from ...ops.elementwise import rsqrt
from ...ops.labels import layer, named
from ...ops.shapes import sizes
from ...ops.views import overwrite

__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm", "normalize", "rms_norm"]


def _moved(running: Array, now: Array, rate: Array, *, scale: float) -> Array:
    return running * (1 - rate) + now.reshape(-1) * scale * rate


def batch_norm(
    input: Tensor,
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
    if input.ndim < 2 or any(v.shape != input.shape[1:2] for v in given):
        channels = len(given[0]) if given else "channels"
        raise ValueError(f"this batch norm takes inputs (n, {channels}, ...), not {input.shape}")
    input = _adopted(input, given[0] if given else None)
    if not training:
        if running_mean is None or running_var is None:
            raise ValueError("outside training, batch_norm needs running_mean and running_var")
        return _by_statistics(input, running_mean, running_var, weight, bias, eps)
    if input.numel() // input.shape[1] < 2:
        raise ValueError(
            f"batch norm needs more than one value a channel to train on, but got {input.shape}. "
            "Drop a last batch of one, or call model.eval()."
        )
    rate = tensor_from(momentum, (given[0] if given else input).dtype)
    y, *moved = _by_batch(input, running_mean, running_var, rate, weight, bias, eps)
    for running, new in zip([v for v in (running_mean, running_var) if v is not None], moved):
        overwrite(running.detach(), new)
    return y


def _per_channel(v: Any, x: Tensor) -> Any:
    return v if v is None else v.reshape(-1, *[1] * (x.ndim - 2))


def _divided(x: Tensor, variance: Tensor, eps: float) -> Tensor:
    return named(x * rsqrt(named(variance + eps, "", "", "ε")), "x̂")


def _standardised(x: Tensor, axes: tuple[int, ...], eps: float, terms: str) -> list[Tensor]:
    """x̂, and the mean and the variance. `terms` is what equations call their number of terms."""
    mean = named(x.mean(axes, True), "μ", terms=terms)
    centred = x - mean
    variance = named((centred**2).mean(axes, True), "σ²", terms=terms)
    return [_divided(centred, variance, eps), mean, variance]


def _scaled(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    y = x if weight is None else named(weight * x, "z̃" if bias is None else "", "γ", "x̂")
    return y if bias is None else named(y + bias, "z̃", "", "β")


@composite
@layer("batch norm")
def _by_statistics(x: Tensor, mean: Tensor, variance: Tensor, *rest: Any) -> Tensor:
    weight, bias, eps = rest
    centred = named(x - _per_channel(mean, x), "", "", "μ")
    scale = rsqrt(_per_channel(variance, x) + eps)
    y = named(centred * scale, "x̂", "", "σ⁻¹")
    return _scaled(y, _per_channel(weight, x), _per_channel(bias, x))


@composite
@layer("batch norm")
def _by_batch(x: Tensor, old_mean: Any, old_variance: Any, rate: Any, *rest: Any) -> list[Tensor]:
    """x normalised by its own statistics, and then the next value of any running ones."""
    (weight, bias, eps), count = rest, x.numel() // x.shape[1]
    y, mean, variance = _standardised(x, (0, *range(2, x.ndim)), eps, "N" if x.ndim > 2 else "n")
    moving = (old_mean, mean, 1), (old_variance, variance, count / (count - 1))
    moved = [compute(_moved, a, b, rate, scale=scale) for a, b, scale in moving if a is not None]
    return [_scaled(y, _per_channel(weight, x), _per_channel(bias, x)), *moved]


def _adopted(x: Tensor, weight: Tensor | None) -> Tensor:
    """An array as a Tensor of the weight's dtype."""
    return x if isinstance(x, Tensor) else tensor_from(x, getattr(weight, "dtype", None))


def _last_axes(x: Tensor, normalized_shape: int | Sequence[int], *weights: Any) -> tuple[int, ...]:
    shape = sizes([normalized_shape])
    if wrong := [w.shape for w in weights if w is not None and w.shape != shape]:
        raise ValueError(f"a norm over {shape} takes weights of that shape, not {wrong[0]}")
    if x.shape[-len(shape) :] != shape:
        raise ValueError(f"this layer norm takes inputs that end in {shape}, not {x.shape}")
    return tuple(range(-len(shape), 0))


@composite
@layer("layer norm")
def layer_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each example over its last axes (Ba, Kiros and Hinton, 2016)."""
    axes = _last_axes(input, normalized_shape, weight, bias)
    return _scaled(_standardised(_adopted(input, weight), axes, eps, "d")[0], weight, bias)


@composite
@layer("RMS norm")
def rms_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """Divide each example by its root mean square (Zhang and Sennrich, 2019)."""
    input = _adopted(input, weight)
    eps = float(np.finfo(input.dtype).eps) if eps is None else eps
    axes = _last_axes(input, normalized_shape, weight)
    square = named((input**2).mean(axes, True), "σ²", terms="d")
    return _scaled(_divided(input, square, eps), weight, None)


@composite
@layer("group norm")
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each group of channels of each example (Wu and He, 2018)."""
    given = [v for v in (weight, bias) if v is not None]
    if (
        input.ndim < 2
        or input.shape[1] % num_groups
        or any(v.shape != input.shape[1:2] for v in given)
    ):
        channels = len(given[0]) if given else f"a multiple of {num_groups}"
        raise ValueError(f"this norm takes inputs (n, {channels}, ...), not {input.shape}")
    groups = _adopted(input, weight).reshape(
        len(input), num_groups, input.shape[1] // num_groups, *input.shape[2:]
    )
    y = _standardised(groups, tuple(range(2, groups.ndim)), eps, "N")[0].reshape(input.shape)
    return _scaled(y, _per_channel(weight, y), _per_channel(bias, y))


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel of each example (Ulyanov, Vedaldi and Lempitsky, 2016)."""
    if not use_input_stats:
        return batch_norm(input, running_mean, running_var, weight, bias, False, momentum, eps)
    if max(input.shape[2:], default=0) < 2:
        raise ValueError(
            f"instance norm needs more than one value a channel, but got {input.shape}"
        )
    y = group_norm(input, input.shape[1], weight, bias, eps)
    for running, statistic in ((running_mean, Tensor.mean), (running_var, Tensor.var)):
        if running is not None:
            now = statistic(tensor_from(input).detach().flatten(2), 2).mean(0)
            overwrite(running.detach(), running * (1 - momentum) + now * momentum)
    return y


def normalize(input: Tensor, p: float = 2.0, dim: int = 1, eps: float = 1e-12) -> Tensor:
    """Scale the vectors along `dim` to length 1."""
    return input / tensor_from(input).norm(p, dim, True).clamp(min=eps)
