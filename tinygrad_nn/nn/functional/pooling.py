"""The largest value, or the mean, of each window of an image or a signal."""

import math
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from ...arrays import Window
from ...autograd.tensor import Tensor
from ...ops.composite import composite
from ...ops.creation import ones
from ...ops.labels import F, abbreviated, layer
from ...ops.reductions import first_largest
from ...ops.shapes import along, cat
from .images import Pair, along_row, as_row, batched, pair, windows

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_max_pool1d", "adaptive_max_pool2d",
    "avg_pool1d", "avg_pool2d", "max_pool1d", "max_pool2d",
]  # fmt: skip


def _pool(kind: str) -> Callable[[F], F]:
    """Mark a function as a pooling layer."""

    def decorate(function: F) -> F:
        marked: Any = composite(
            layer(f"{kind} pooling")(abbreviated(f"{kind}pool", "unpool")(function))
        )
        return cast(F, marked)

    return decorate


def _pooling(
    x: Tensor, size: Pair, stride: Pair | None, padding: Pair, dilation: Pair, ceil_mode: bool
) -> tuple[Window, list[tuple[int, int]]]:
    """The window and the margins. `ceil_mode` adds room for a last window that hangs over."""
    window = Window(
        pair(size, "kernel_size"), pair(stride or size, "stride"), pair(dilation, "dilation")
    )
    margins = []
    for n, p, k, s, d in zip(x.shape[2:], pair(padding, "padding", 0), *window):
        if 2 * p > k:
            raise ValueError(f"padding {padding} is more than half of the window {size}")
        room = n + 2 * p - d * (k - 1) - 1
        extra = -room % s
        margins.append((p, p + extra if ceil_mode and room + extra < n + p else p))
    return window, margins


@_pool("max")
@batched
def max_pool2d(
    input: Tensor,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    dilation: Pair = 1,
    ceil_mode: bool = False,
) -> Tensor:
    """The largest value in each window. Of equal values, the first gets the gradient."""
    window, margins = _pooling(input, kernel_size, stride, padding, dilation, ceil_mode)
    lowest = -math.inf if input.dtype.kind == "f" else np.iinfo(input.dtype).min
    return first_largest(windows(input, window, margins, lowest), axis=(4, 5))


@_pool("mean")
@batched
def avg_pool2d(
    input: Tensor,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window."""
    window, margins = _pooling(input, kernel_size, stride, padding, 1, ceil_mode)
    sums = windows(input, window, margins).sum((4, 5))
    if count_include_pad and not ceil_mode:
        return sums / math.prod(window.size)
    counted = [p * count_include_pad for p, _ in margins]
    area = ones(1, 1, *(n + 2 * p for n, p in zip(input.shape[2:], counted)), dtype=input.dtype)
    rest = [(before - p, after - p) for (before, after), p in zip(margins, counted)]
    return sums / windows(area, window, rest).sum((4, 5))


def _row_window(size: Pair, stride: Pair | None, padding: Pair) -> tuple[Pair, Pair, Pair]:
    window = along_row(size, "kernel_size"), along_row(stride or size, "stride")
    return *window, along_row(padding, "padding", 0)


@_pool("max")
def max_pool1d(
    input: Tensor,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    dilation: Pair = 1,
    ceil_mode: bool = False,
) -> Tensor:
    """The largest value in each window of a signal."""
    window = *_row_window(kernel_size, stride, padding), along_row(dilation, "dilation")
    return max_pool2d(as_row(input, "max_pool1d"), *window, ceil_mode).squeeze(-2)


@_pool("mean")
def avg_pool1d(
    input: Tensor,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window of a signal."""
    window = _row_window(kernel_size, stride, padding)
    return avg_pool2d(as_row(input, "avg_pool1d"), *window, ceil_mode, count_include_pad).squeeze(
        -2
    )


def _adaptive(x: Tensor, output_size: Any, pool: Callable[..., Tensor]) -> Tensor:
    """Pool over windows that are chosen to give `output_size`, in which None keeps a size."""
    wanted = output_size if isinstance(output_size, Sequence) else [output_size] * 2
    counts = pair([n if m is None else m for m, n in zip(wanted, x.shape[2:])], "output_size")
    if not any(n % m for n, m in zip(x.shape[2:], counts)):
        return pool(x, tuple(n // m for n, m in zip(x.shape[2:], counts)))
    for axis, m in ((3, counts[1]), (2, counts[0])):  # within rows first, as ties are broken
        n = x.shape[axis]
        parts = [x[along(axis, slice(i * n // m, math.ceil((i + 1) * n / m)))] for i in range(m)]
        x = cat([pool(p, (1, p.shape[3]) if axis == 3 else (p.shape[2], 1)) for p in parts], axis)
    return x


@_pool("mean")
@batched
def adaptive_avg_pool2d(input: Tensor, output_size: Any) -> Tensor:
    """Average over windows that are chosen to give an image of `output_size`."""
    return _adaptive(input, output_size, avg_pool2d)


@_pool("max")
@batched
def adaptive_max_pool2d(input: Tensor, output_size: Any) -> Tensor:
    """The largest values of windows that are chosen to give an image of `output_size`."""
    return _adaptive(input, output_size, max_pool2d)


@_pool("mean")
def adaptive_avg_pool1d(input: Tensor, output_size: Pair) -> Tensor:
    """Average over windows that are chosen to give a signal of `output_size`."""
    rows = as_row(input, "adaptive_avg_pool1d")
    return adaptive_avg_pool2d(rows, along_row(output_size, "output_size")).squeeze(-2)


@_pool("max")
def adaptive_max_pool1d(input: Tensor, output_size: Pair) -> Tensor:
    """The largest values of windows that are chosen to give a signal of `output_size`."""
    rows = as_row(input, "adaptive_max_pool1d")
    return adaptive_max_pool2d(rows, along_row(output_size, "output_size")).squeeze(-2)
