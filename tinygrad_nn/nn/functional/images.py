"""Convolution, pooling and padding of images (n, c, h, w), or of one image (c, h, w)."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from ...arrays import Array, Window, contract, is_concrete, unfold
from ...autograd.modes import mode
from ...autograd.primitive import compute
from ...autograd.tensor import Tensor, tensor_from
from ...ops import indexing
from ...ops.composite import composite
from ...ops.creation import ones
from ...ops.elementwise import floated
from ...ops.reductions import first_largest
from ...ops.shapes import along, sizes, stack

__all__ = ["adaptive_avg_pool2d", "avg_pool2d", "conv2d", "max_pool2d", "pad"]

Pair = int | Sequence[int]
F = TypeVar("F", bound=Callable[..., Tensor])
_MOST_UNFOLDED = 1 << 22  # elements that a convolution unfolds at once, when none are kept
_PAD_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}  # NumPy's names


def pair(value: Pair, name: str, least: int = 1) -> tuple[int, int]:
    """A (height, width) from one integer or two."""
    given = sizes([value])
    if len(given) not in (1, 2) or min(given) < least:
        raise ValueError(f"{name} must be one or two integers of {least} or more, not {value}")
    return given[0], given[-1]


def _batched(function: F) -> F:
    @functools.wraps(function)
    def batched(x: Tensor, *args: Any, **options: Any) -> Tensor:
        if x.ndim not in (3, 4):
            raise ValueError(
                f"{function.__name__} takes images (n, channels, height, width), not {x.shape}"
            )
        if not isinstance(x, Tensor):  # an array adopts the dtype of the weights, if any
            x = tensor_from(x, floated(args[0]).dtype if args and np.ndim(args[0]) == 4 else None)
        return (
            function(x, *args, **options) if x.ndim == 4 else function(x[None], *args, **options)[0]
        )

    return cast(F, batched)


def pad(
    x: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Pad by (left, right, top, bottom, ...), which starts from the last axis."""
    if len(pad) % 2 or len(pad) > 2 * x.ndim:
        raise ValueError(f"pad takes two widths for each of the last axes of {x.shape}, not {pad}")
    widths = [(0, 0)] * (x.ndim - len(pad) // 2) + list(zip(pad[-2::-2], pad[::-2]))
    if mode == "constant":
        return indexing.pad(tensor_from(x), widths, value or 0)
    if mode not in _PAD_MODES or value:
        raise ValueError(f"mode must be 'constant' or, with no value, one of {list(_PAD_MODES)}")
    return tensor_from(np.pad(tensor_from(x), widths, cast(Any, _PAD_MODES[mode])))


def _padded(x: Tensor, margins: Sequence[Sequence[int]], fill: float = 0) -> Tensor:
    return indexing.pad(x, [(0, 0), (0, 0), *margins], fill) if any(map(any, margins)) else x


def _windows(
    x: Tensor, window: Window, margins: Sequence[Sequence[int]], fill: float = 0
) -> Tensor:
    return indexing.unfold(_padded(x, margins, fill), window=window)


@composite
@_batched
def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Any = 0,
    dilation: Pair = 1,
    groups: int = 1,
) -> Tensor:
    """Slide the filters `weight` (out channels, channels / groups, height, width) over x."""
    channels = x.shape[1]
    if weight.ndim != 4 or channels != weight.shape[1] * groups or len(weight) % groups:
        raise ValueError(
            f"filters {weight.shape} in {groups} group(s) do not fit images {x.shape}, which are "
            "(n, channels, height, width). For grey images, add the channel with unsqueeze(1)."
        )
    size = pair(weight.shape[2:], "kernel_size")
    window = Window(size, pair(stride, "stride"), pair(dilation, "dilation"))
    x = _padded(x, _convolution_margins(padding, window))
    if x.dtype == weight.dtype and isinstance(weight, Tensor) and not mode.grad_enabled:
        z = compute(_convolved_in_parts, x, weight, heavy=True, window=window, groups=groups)
    else:
        z = _convolved(x, weight, window, groups)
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


def _convolution_margins(padding: Any, window: Window) -> list[tuple[int, int]]:
    if not isinstance(padding, str):
        return [(p, p) for p in pair(padding, "padding", 0)]
    if padding == "valid":
        return []
    if padding != "same" or window.stride != (1, 1):
        raise ValueError(f"padding is a number, 'valid' or (at stride 1) 'same', not {padding!r}")
    spans = [d * (k - 1) for k, d in zip(window.size, window.dilation)]
    return [(span // 2, span - span // 2) for span in spans]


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


@composite
@_batched
def max_pool2d(
    x: Tensor,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    dilation: Pair = 1,
    ceil_mode: bool = False,
) -> Tensor:
    """The largest value in each window. Of equal values, the first gets the gradient."""
    window, margins = _pooling(x, kernel_size, stride, padding, dilation, ceil_mode)
    lowest = -math.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    return first_largest(_windows(x, window, margins, lowest), axis=(4, 5))


@composite
@_batched
def avg_pool2d(
    x: Tensor,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window."""
    window, margins = _pooling(x, kernel_size, stride, padding, 1, ceil_mode)
    sums = _windows(x, window, margins).sum((4, 5))
    if count_include_pad and not ceil_mode:
        return sums / math.prod(window.size)
    counted = [p * count_include_pad for p, _ in margins]
    area = ones(1, 1, *(n + 2 * p for n, p in zip(x.shape[2:], counted)), dtype=x.dtype)
    rest = [(before - p, after - p) for (before, after), p in zip(margins, counted)]
    return sums / _windows(area, window, rest).sum((4, 5))


@_batched
def adaptive_avg_pool2d(x: Tensor, output_size: Any) -> Tensor:
    """Average over windows that are chosen to give an image of `output_size`."""
    wanted = output_size if isinstance(output_size, Sequence) else [output_size] * 2
    counts = pair([n if m is None else m for m, n in zip(wanted, x.shape[2:])], "output_size")
    if not any(n % m for n, m in zip(x.shape[2:], counts)):
        return avg_pool2d(x, [n // m for n, m in zip(x.shape[2:], counts)])
    for axis, m in zip((2, 3), counts):
        n = x.shape[axis]
        spans = [slice(i * n // m, math.ceil((i + 1) * n / m)) for i in range(m)]
        x = stack([x[along(axis, span)].mean(axis) for span in spans], axis)
    return x
