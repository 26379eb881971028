"""Convolution and its transpose, for images and signals."""

from typing import Any

from ...arrays import Sliding, Window
from ...autograd.tensor import Tensor
from ...ops.composite import composite
from ...ops.convolution import convolve, convolve_back
from ...ops.labels import layer
from .images import Pair, along_row, as_row, batched, pair, per_axis

__all__ = ["conv1d", "conv2d", "conv_transpose1d", "conv_transpose2d"]


@composite
@layer("convolution")
@batched
def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Any = 0,
    dilation: Pair = 1,
    groups: int = 1,
) -> Tensor:
    """Slide the filters `weight` (out channels, channels / groups, height, width) over x."""
    channels = input.shape[1]
    if weight.ndim != 4 or channels != weight.shape[1] * groups or len(weight) % groups:
        raise ValueError(
            f"filters {weight.shape} in {groups} group(s) do not fit images {input.shape}, which "
            "are (n, channels, height, width). For grey images, add the channel with unsqueeze(1)."
        )
    size = pair(weight.shape[2:], "kernel_size")
    window = Window(size, pair(stride, "stride"), pair(dilation, "dilation"))
    z = convolve(input, weight, sliding=Sliding(window, (*margins(padding, *window),), groups))
    return _biased(z, bias, 2)


def _biased(z: Tensor, bias: Tensor | None, axes: int) -> Tensor:
    """z, whose channels come before its last `axes`, plus each channel's bias."""
    if bias is not None and bias.shape != (channels := (z.shape[-1 - axes],)):
        raise ValueError(f"the bias must be {channels}, one for each channel, not {bias.shape}")
    return z if bias is None else z + bias.reshape(-1, *[1] * axes)


def margins(padding: Pair | str, size: Any, stride: Any, dilation: Any) -> list[tuple[int, int]]:
    """What a convolution's `padding` adds before and after each axis of its window."""
    if not isinstance(padding, str):
        return [(p, p) for p in per_axis(padding, len(size), "padding", 0)]
    if padding != "valid" and (padding != "same" or max(stride) > 1):
        raise ValueError(f"padding is a number, 'valid' or (at stride 1) 'same', not {padding!r}")
    spans = [d * (k - 1) if padding == "same" else 0 for k, d in zip(size, dilation)]
    return [(span // 2, span - span // 2) for span in spans]


@composite
@layer("transposed convolution")
@batched
def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair = 0,
    output_padding: Pair = 0,
    groups: int = 1,
    dilation: Pair = 1,
) -> Tensor:
    """The adjoint of conv2d: each pixel adds a multiple of the filters to a window of the output.

    `weight` is (channels, out channels / groups, height, width).
    """
    _, channels, *places = input.shape
    if weight.ndim != 4 or channels != len(weight) or channels % groups:
        raise ValueError(
            f"filters {weight.shape} in {groups} group(s) do not fit images {input.shape}, "
            "which are (n, channels, height, width)"
        )
    size = pair(weight.shape[2:], "kernel_size")
    window = Window(size, pair(stride, "stride"), pair(dilation, "dilation"))
    cut, extra = pair(padding, "padding", 0), pair(output_padding, "output_padding", 0)
    if any(e >= max(s, d) for e, s, d in zip(extra, window.stride, window.dilation)):
        raise ValueError(f"output_padding {output_padding} must be below the stride or dilation")
    around = tuple((p, p - e) for p, e in zip(cut, extra))
    full = [(m - 1) * s + d * (k - 1) + 1 for m, k, s, d in zip(places, *window)]
    if min(left := tuple(m - sum(ends) for m, ends in zip(full, around))) < 1:
        raise ValueError(f"padding {padding} leaves nothing of an output of size {tuple(full)}")
    z = convolve_back(input, weight, sliding=Sliding(window, around, groups), size=left)
    return _biased(z, bias, 2)


def _row_filters(x: Tensor, weight: Tensor, channels: int) -> Tensor:
    if weight.ndim != 3 or x.shape[-2] != channels:
        raise ValueError(
            f"filters {weight.shape} do not fit signals {x.shape}, which are (n, channels, length)"
        )
    return weight[:, :, None]


@composite
@layer("convolution")
def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    groups: int = 1,
) -> Tensor:
    """Slide the filters `weight` (out channels, channels / groups, length) along signals."""
    rows, filters = as_row(input, "conv1d"), _row_filters(input, weight, weight.shape[1] * groups)
    padding = padding if isinstance(padding, str) else along_row(padding, "padding", 0)
    stride, dilation = along_row(stride, "stride"), along_row(dilation, "dilation")
    z = conv2d(rows, filters, None, stride, padding, dilation, groups).squeeze(-2)
    return _biased(z, bias, 1)


@composite
@layer("transposed convolution")
def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair = 0,
    output_padding: Pair = 0,
    groups: int = 1,
    dilation: Pair = 1,
) -> Tensor:
    """The adjoint of conv1d. `weight` is (channels, out channels / groups, length)."""
    rows, filters = as_row(input, "conv_transpose1d"), _row_filters(input, weight, len(weight))
    stride, dilation = along_row(stride, "stride"), along_row(dilation, "dilation")
    ends = along_row(padding, "padding", 0), along_row(output_padding, "output_padding", 0)
    z = conv_transpose2d(rows, filters, None, stride, *ends, groups, dilation).squeeze(-2)
    return _biased(z, bias, 1)
