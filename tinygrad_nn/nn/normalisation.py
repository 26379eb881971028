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


class _Norm(Module):
    """The base of the norms: a scale and a shift of the result, each of which may be absent."""

    def __init__(self, shape: Any, weight: bool, bias: bool, device: Any, dtype: Any) -> None:
        self.weight = Parameter(ones(shape, device=device, dtype=dtype)) if weight else None
        self.bias = Parameter(zeros(shape, device=device, dtype=dtype)) if weight and bias else None

    def reset_parameters(self) -> None:
        """Set the scale to 1 and the shift to 0."""
        for parameter, start in ((self.weight, 1), (self.bias, 0)):
            if parameter is not None:
                parameter.data.fill_(start)


class _ChannelNorm(_Norm):
    """The base of the batch and instance norms, which may keep statistics for evaluation."""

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
        super().__init__(num_features, affine, True, device, dtype)
        statistics = {
            "running_mean": zeros(num_features, **factory),
            "running_var": ones(num_features, **factory),
            "num_batches_tracked": zeros((), dtype=int64),
        }
        for name, start in statistics.items():
            self.register_buffer(name, start if track_running_stats else None)

    def reset_running_stats(self) -> None:
        """Forget the batches that have been seen."""
        for name, statistic in self.named_buffers():
            statistic.fill_(int(name == "running_var"))

    def reset_parameters(self) -> None:
        """Start again, with the running statistics too."""
        super().reset_parameters()
        self.reset_running_stats()

    def _check_axes(self, x: Tensor) -> None:
        if x.ndim not in self.ndims:
            counts = " or ".join(map(str, self.ndims))
            raise ValueError(f"{type(self).__name__} takes {counts} axes, not shape {x.shape}")


class _BatchNorm(_ChannelNorm):
    """Normalises each channel over the batch, and keeps running statistics for evaluation.

    With `momentum=None` those are the plain mean over all batches.
    """

    def forward(self, input: Tensor) -> Tensor:
        self._check_axes(input)
        seen = self.num_batches_tracked if self.track_running_stats else None
        momentum: Any = self.momentum
        if momentum is None:
            momentum = 0 if seen is None else 1 / (seen + 1).double()
        frozen = self.training and seen is None
        running = (None, None) if frozen else (self.running_mean, self.running_var)
        from_batch = self.training or self.running_mean is None
        y = F.batch_norm(input, *running, self.weight, self.bias, from_batch, momentum, self.eps)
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


class _InstanceNorm(_ChannelNorm):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        *,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        settings = num_features, eps, momentum, affine, track_running_stats
        super().__init__(*settings, device=device, dtype=dtype)

    def forward(self, input: Tensor) -> Tensor:
        self._check_axes(input)
        single = input.ndim == self.ndims[0]
        tensors = self.running_mean, self.running_var, self.weight, self.bias
        from_input = self.training or not self.track_running_stats
        y = F.instance_norm(
            input[None] if single else input, *tensors, from_input, self.momentum or 0, self.eps
        )
        return y[0] if single else y


@named_constructor
class InstanceNorm1d(_InstanceNorm):
    """Normalises each channel of each signal (n, channels, length)."""

    ndims = (2, 3)


@named_constructor
class InstanceNorm2d(_InstanceNorm):
    """Normalises each channel of each image (n, channels, height, width)."""

    ndims = (3, 4)


class GroupNorm(_Norm):
    """Normalises each group of channels of each example."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        *,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if num_groups < 1 or num_channels % num_groups:
            raise ValueError(f"{num_groups} groups do not divide {num_channels} channels")
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine
        super().__init__(num_channels, affine, True, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class RMSNorm(_Norm):
    """Divides each example by its root mean square over its last axes."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        *,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.normalized_shape = sizes([normalized_shape])
        self.eps, self.elementwise_affine = eps, elementwise_affine
        super().__init__(self.normalized_shape, elementwise_affine, False, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.rms_norm(input, self.normalized_shape, self.weight, self.eps)


class LayerNorm(_Norm):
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
        self.normalized_shape = sizes([normalized_shape])
        self.eps, self.elementwise_affine = eps, elementwise_affine
        super().__init__(self.normalized_shape, elementwise_affine, bias, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)
