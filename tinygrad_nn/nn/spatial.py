"""Layers without weights that pool, pad or resize images and signals."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

from ..autograd.tensor import Tensor
from ..ops.naming import named_constructor
from ..ops.shapes import sizes
from . import functional as F
from .functional.images import Pair
from .module import Module
from .stateless import settings


@settings
class _MaxPool(Module):
    _pool: ClassVar["staticmethod[..., Tensor]"]
    kernel_size: Pair
    stride: Pair | None = None
    padding: Pair = 0
    dilation: Pair = 1
    _: KW_ONLY
    ceil_mode: bool = False

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.dilation
        return self._pool(input, *window, self.ceil_mode)


@settings
class MaxPool2d(_MaxPool):
    """The largest value in each window of an image."""

    _pool = staticmethod(F.max_pool2d)


@settings
class _AvgPool(Module):
    _pool: ClassVar["staticmethod[..., Tensor]"]
    kernel_size: Pair
    stride: Pair | None = None
    padding: Pair = 0
    ceil_mode: bool = False
    count_include_pad: bool = True

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding
        return self._pool(input, *window, self.ceil_mode, self.count_include_pad)


@settings
class AvgPool2d(_AvgPool):
    """The mean of each window of an image."""

    _pool = staticmethod(F.avg_pool2d)


@settings
class AdaptiveAvgPool2d(Module):
    """The means of windows that are chosen to give images of `output_size`."""

    output_size: Any

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(input, self.output_size)


@settings
class AdaptiveMaxPool2d(Module):
    """The largest values of windows that are chosen to give images of `output_size`."""

    output_size: Any

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_max_pool2d(input, self.output_size)


@settings
class MaxPool1d(_MaxPool):
    """The largest value in each window of a signal."""

    _pool = staticmethod(F.max_pool1d)


@settings
class AvgPool1d(_AvgPool):
    """The mean of each window of a signal."""

    _pool = staticmethod(F.avg_pool1d)


@settings
class AdaptiveAvgPool1d(Module):
    """The means of windows that are chosen to give signals of `output_size`."""

    output_size: Any

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool1d(input, self.output_size)


@settings
class AdaptiveMaxPool1d(Module):
    """The largest values of windows that are chosen to give signals of `output_size`."""

    output_size: Any

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_max_pool1d(input, self.output_size)


@settings
class Upsample(Module):
    """Resizes images or signals, to `size` or by `scale_factor`."""

    size: Any = None
    scale_factor: Any = None
    mode: str = "nearest"
    align_corners: bool | None = None
    recompute_scale_factor: bool | None = None

    def forward(self, input: Tensor) -> Tensor:
        return F.interpolate(
            input,
            self.size,
            self.scale_factor,
            self.mode,
            self.align_corners,
            self.recompute_scale_factor,
        )


@settings
class UpsamplingNearest2d(Module):
    """Upsample that repeats pixels."""

    size: Any = None
    scale_factor: Any = None

    def forward(self, input: Tensor) -> Tensor:
        return F.interpolate(input, self.size, self.scale_factor)


@settings
class UpsamplingBilinear2d(Module):
    """Upsample that blends pixels, with the corners aligned."""

    size: Any = None
    scale_factor: Any = None

    def forward(self, input: Tensor) -> Tensor:
        return F.interpolate(input, self.size, self.scale_factor, "bilinear", True)


@settings
class PixelShuffle(Module):
    """Spreads channels over space: (..., c r², h, w) becomes (..., c, h r, w r)."""

    upscale_factor: int

    def forward(self, input: Tensor) -> Tensor:
        return F.pixel_shuffle(input, self.upscale_factor)


@settings
class PixelUnshuffle(Module):
    """The inverse of PixelShuffle."""

    downscale_factor: int

    def forward(self, input: Tensor) -> Tensor:
        return F.pixel_unshuffle(input, self.downscale_factor)


@settings
class Unfold(Module):
    """Each window of an image as a column."""

    kernel_size: Pair
    dilation: Pair = 1
    padding: Pair = 0
    stride: Pair = 1

    def forward(self, input: Tensor) -> Tensor:
        return F.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)


class _Pad(Module):
    """Pads the last `axes` axes by (left, right, top, bottom), or by one width all round."""

    axes: int
    mode = "constant"
    value: float | None = None

    def __init__(self, padding: Pair) -> None:
        widths = tuple(sizes([padding]))
        self.padding = widths * 2 * self.axes if len(widths) == 1 else widths

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self.mode, self.value)


class _ConstantPad(_Pad):
    def __init__(self, padding: Pair, value: float) -> None:
        super().__init__(padding)
        self.value = value


@named_constructor
class ZeroPad1d(_Pad):
    """Pads signals with zeros."""

    axes = 1


@named_constructor
class ZeroPad2d(_Pad):
    """Pads images with zeros."""

    axes = 2


@named_constructor
class ConstantPad1d(_ConstantPad):
    """Pads signals with a value."""

    axes = 1


@named_constructor
class ConstantPad2d(_ConstantPad):
    """Pads images with a value."""

    axes = 2


@named_constructor
class ReflectionPad1d(_Pad):
    """Pads signals with their mirror image."""

    axes, mode = 1, "reflect"


@named_constructor
class ReflectionPad2d(_Pad):
    """Pads images with their mirror image."""

    axes, mode = 2, "reflect"


@named_constructor
class ReplicationPad1d(_Pad):
    """Pads signals with copies of their edges."""

    axes, mode = 1, "replicate"


@named_constructor
class ReplicationPad2d(_Pad):
    """Pads images with copies of their edges."""

    axes, mode = 2, "replicate"


@named_constructor
class CircularPad1d(_Pad):
    """Pads signals with their opposite ends."""

    axes, mode = 1, "circular"


@named_constructor
class CircularPad2d(_Pad):
    """Pads images with their opposite ends."""

    axes, mode = 2, "circular"
