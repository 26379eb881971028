"""Convolution and its transpose, as contractions of windows with filters."""

import math
from typing import Any

import numpy as np

from ...arrays import Array, Window, contract, is_concrete, unfold
from ...autograd.modes import mode
from ...autograd.primitive import compute
from ...autograd.tensor import Tensor, tensor_from
from ...ops import indexing, products
from ...ops.composite import composite
from .images import Pair, along_row, as_row, batched, padded, pair, per_axis

__all__ = ["conv1d", "conv2d", "conv_transpose1d", "conv_transpose2d"]

_MOST_UNFOLDED = 1 << 22  # elements that a convolution unfolds at once, when none are kept


@composite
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
    input = padded(input, margins(padding, *window))
    if input.dtype == weight.dtype and isinstance(weight, Tensor) and not mode.grad_enabled:
        z = compute(_convolved_in_parts, input, weight, heavy=True, window=window, groups=groups)
    else:
        z = _convolved(input, weight, window, groups)
    return tensor_from(z if bias is None else z + bias.reshape(-1, 1, 1))


def _convolved(x: Array, weight: Array, window: Window, groups: int) -> Array:
    patches = unfold(x, window=window)
    if groups == 1:
        return contract(patches, weight, spec="nchwij,ocij->nohw")
    n, channels, *rest = patches.shape
    patches = patches.reshape(n, groups, channels // groups, *rest)
    filters = weight.reshape(groups, -1, *weight.shape[1:])
    z = contract(patches, filters, spec="ngchwij,gocij->ngohw")
    return z.reshape(n, len(weight), *rest[:2])


def _convolved_in_parts(x: Array, weight: Array, *, window: Window, groups: int) -> Array:
    """Convolve a few images at a time, to save memory where no gradient will need the windows."""
    parts = min(len(x), math.ceil(x.size * math.prod(window.size) / _MOST_UNFOLDED))
    if parts < 2 or not is_concrete(x):
        return _convolved(x, weight, window, groups)
    return np.concatenate(
        [_convolved(part, weight, window, groups) for part in np.array_split(x, parts)]
    )


def margins(padding: Pair | str, size: Any, stride: Any, dilation: Any) -> list[tuple[int, int]]:
    """What a convolution's `padding` adds before and after each axis of its window."""
    if not isinstance(padding, str):
        return [(p, p) for p in per_axis(padding, len(size), "padding", 0)]
    if padding != "valid" and (padding != "same" or max(stride) > 1):
        raise ValueError(f"padding is a number, 'valid' or (at stride 1) 'same', not {padding!r}")
    spans = [d * (k - 1) if padding == "same" else 0 for k, d in zip(size, dilation)]
    return [(span // 2, span - span // 2) for span in spans]


@composite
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
    n, channels, *places = input.shape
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
    full = [(m - 1) * s + d * (k - 1) + 1 for m, k, s, d in zip(places, *window)]
    if any(m + e <= 2 * p for m, p, e in zip(full, cut, extra)):
        raise ValueError(f"padding {padding} leaves nothing of an output of size {tuple(full)}")
    outputs = weight.shape[1] * groups
    if groups == 1:
        patches = products.contract(input, weight, spec="nchw,coij->nohwij")
    else:
        input = input.reshape(n, groups, channels // groups, *places)
        filters = weight.reshape(groups, -1, *weight.shape[1:])
        patches = products.contract(input, filters, spec="ngchw,gcoij->ngohwij")
        patches = patches.reshape(n, outputs, *places, *size)
    z = indexing.fold(patches, window=window, shape=(n, outputs, *full))
    z = padded(z, [(-p, e - p) for p, e in zip(cut, extra)])
    return z if bias is None else z + bias.reshape(-1, 1, 1)


def _row_filters(x: Tensor, weight: Tensor, channels: int) -> Tensor:
    if weight.ndim != 3 or x.shape[-2] != channels:
        raise ValueError(
            f"filters {weight.shape} do not fit signals {x.shape}, which are (n, channels, length)"
        )
    return weight[:, :, None]


@composite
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
    return conv2d(rows, filters, bias, stride, padding, dilation, groups).squeeze(-2)


@composite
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
    return conv_transpose2d(rows, filters, bias, stride, *ends, groups, dilation).squeeze(-2)
