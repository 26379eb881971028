"""Normalisation layers."""

from collections.abc import Sequence
from typing import Any

from ..arrays.dtypes import int64
from ..autograd.tensor import Tensor
from ..ops.creation import ones, zeros
from ..ops.naming import named_constructor
from ..ops.shapes import sizes
from . import functional as F
from .module import Module, Parameter


class _BatchNorm(Module):
    """Normalises each channel over the batch, and keeps running statistics for evaluation.

    With `momentum=None` those are the plain mean over all batches.
    """

    ndims: tuple[int, ...]
    running_mean: Tensor | None
    running_var: Tensor | None
    num_batches_tracked: Tensor | None

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        *,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        factory = {"device": device, "dtype": dtype}
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        self.weight = Parameter(ones(num_features, **factory)) if affine else None
        self.bias = Parameter(zeros(num_features, **factory)) if affine else None
        statistics = {
            "running_mean": zeros(num_features, **factory),
            "running_var": ones(num_features, **factory),
            "num_batches_tracked": zeros((), dtype=int64),
        }
        for name, start in statistics.items():
            self.register_buffer(name, start if track_running_stats else None)

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim not in self.ndims:
            counts = " or ".join(map(str, self.ndims))
            raise ValueError(f"{type(self).__name__} takes {counts} axes, not shape {x.shape}")
        seen = self.num_batches_tracked if self.track_running_stats else None
        momentum: Any = self.momentum
        if momentum is None:
            momentum = 0 if seen is None else 1 / (seen + 1).double()
        frozen = self.training and seen is None
        running = (None, None) if frozen else (self.running_mean, self.running_var)
        from_batch = self.training or self.running_mean is None
        y = F.batch_norm(x, *running, self.weight, self.bias, from_batch, momentum, self.eps)
        if self.training and seen is not None:
            seen.add_(1)
        return y


@named_constructor
class BatchNorm1d(_BatchNorm):
    """Batch normalisation of (n, features) or (n, features, length)."""

    ndims = (2, 3)


@named_constructor
class BatchNorm2d(_BatchNorm):
    """Batch normalisation of images (n, channels, height, width)."""

    ndims = (4,)


class LayerNorm(Module):
    """Normalises each example over its last axes."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        *,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        factory = {"device": device, "dtype": dtype}
        shape = self.normalized_shape = sizes([normalized_shape])
        self.eps, self.elementwise_affine = eps, elementwise_affine
        self.weight = Parameter(ones(shape, **factory)) if elementwise_affine else None
        self.bias = Parameter(zeros(shape, **factory)) if elementwise_affine and bias else None

    def forward(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, self.normalized_shape, self.weight, self.bias, self.eps)
