"""Layers of filters that slide over images or along signals."""

from collections.abc import Sequence
from typing import Any

from ..autograd.tensor import Tensor, tensor_from
from ..ops.naming import named_constructor
from . import functional as F
from .functional.convolution import margins
from .functional.images import PAD_MODES, Pair, per_axis
from .layers import Affine


class _Filters(Affine):
    """The settings of a convolution, or of its transpose, over so many `axes`."""

    axes: int

    def _set_window(
        self, channels: tuple[int, int], size: Pair, stride: Pair, dilation: Pair, groups: int
    ) -> None:
        if groups < 1 or channels[0] % groups or channels[1] % groups:
            raise ValueError(
                f"{groups} groups do not divide {channels[0]} and {channels[1]} channels"
            )
        self.in_channels, self.out_channels = channels
        self.kernel_size = per_axis(size, self.axes, "kernel_size")
        self.stride = per_axis(stride, self.axes, "stride")
        self.dilation, self.groups = per_axis(dilation, self.axes, "dilation"), groups


class _Conv(_Filters):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Pair,
        stride: Pair = 1,
        padding: Pair | str = 0,
        dilation: Pair = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if padding_mode not in (modes := ["zeros", *PAD_MODES]):
            raise ValueError(f"padding_mode must be one of {modes}, not {padding_mode!r}")
        self._set_window((in_channels, out_channels), kernel_size, stride, dilation, groups)
        self.padding = (
            padding if isinstance(padding, str) else per_axis(padding, self.axes, "padding", 0)
        )
        self.padding_mode = padding_mode
        shape = out_channels, in_channels // groups, *self.kernel_size
        super().__init__(shape, out_channels, bias, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        padding: Any = self.padding
        if self.padding_mode != "zeros":
            ends = margins(padding, self.kernel_size, self.stride, self.dilation)
            input = input if isinstance(input, Tensor) else tensor_from(input, self.weight.dtype)
            input, padding = F.pad(input, sum(reversed(ends), ()), self.padding_mode), 0
        convolve = F.conv1d if self.axes == 1 else F.conv2d
        return convolve(
            input, self.weight, self.bias, self.stride, padding, self.dilation, self.groups
        )


class _ConvTranspose(_Filters):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Pair,
        stride: Pair = 1,
        padding: Pair = 0,
        output_padding: Pair = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Pair = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if padding_mode != "zeros":
            raise ValueError(f"a transposed convolution has no padding_mode {padding_mode!r}")
        self._set_window((in_channels, out_channels), kernel_size, stride, dilation, groups)
        self.padding = per_axis(padding, self.axes, "padding", 0)
        self.output_padding = per_axis(output_padding, self.axes, "output_padding", 0)
        shape = in_channels, out_channels // groups, *self.kernel_size
        super().__init__(shape, out_channels, bias, device, dtype)

    def _padding_to(self, output_size: Sequence[int], x: Tensor) -> tuple[int, ...]:
        """The `output_padding` that gives an output of this size."""
        window = self.kernel_size, self.stride, self.dilation, self.padding
        least = [
            (n - 1) * s + d * (k - 1) + 1 - 2 * p
            for n, k, s, d, p in zip(x.shape[-self.axes :], *window)
        ]
        extra = tuple(m - n for m, n in zip(output_size[-self.axes :], least, strict=True))
        if not all(0 <= e < s for e, s in zip(extra, self.stride)):
            raise ValueError(f"output_size {output_size} must be within a stride above {least}")
        return extra

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extra = self.output_padding if output_size is None else self._padding_to(output_size, input)
        settings = self.stride, self.padding, extra, self.groups, self.dilation
        convolve = F.conv_transpose1d if self.axes == 1 else F.conv_transpose2d
        return convolve(input, self.weight, self.bias, *settings)


@named_constructor
class Conv1d(_Conv):
    """Filters that slide along signals (n, in_channels, length)."""

    axes = 1


@named_constructor
class Conv2d(_Conv):
    """Filters that slide over images (n, in_channels, height, width)."""

    axes = 2


@named_constructor
class ConvTranspose1d(_ConvTranspose):
    """The adjoint of Conv1d, which with a stride lengthens signals."""

    axes = 1


@named_constructor
class ConvTranspose2d(_ConvTranspose):
    """The adjoint of Conv2d, which with a stride enlarges images."""

    axes = 2
