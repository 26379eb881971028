"""What the layers for images (n, c, h, w) and signals (n, c, length) share: sizes and padding."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from ...arrays import Window
from ...autograd.tensor import Tensor, tensor_from
from ...ops import indexing
from ...ops.elementwise import floated
from ...ops.labels import abbreviated, layer
from ...ops.shapes import sizes

__all__ = ["pad", "unfold"]

Pair = int | Sequence[int]
F = TypeVar("F", bound=Callable[..., Tensor])
PAD_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}  # NumPy's names


def per_axis(value: Pair, axes: int, name: str, least: int = 1) -> tuple[int, ...]:
    """One integer for each of so many axes, from as many or from one for all."""
    given = sizes([value])
    if len(given) not in (1, axes) or min(given) < least:
        count = "one or two integers" if axes == 2 else "one integer"
        raise ValueError(f"{name} must be {count} of {least} or more, not {value}")
    return tuple(given) * (axes // len(given))


def pair(value: Pair, name: str, least: int = 1) -> tuple[int, int]:
    """A (height, width) from one integer or two."""
    height, width = per_axis(value, 2, name, least)
    return height, width


def along_row(value: Pair, name: str, least: int = 1) -> tuple[int, int]:
    """The (height, width) that applies a signal's setting to an image of one row."""
    return least, per_axis(value, 1, name, least)[0]


def as_row(x: Tensor, name: str) -> Tensor:
    """Signals as images of one row, which is how the 1-d layers use the 2-d ones."""
    if x.ndim not in (2, 3):
        raise ValueError(f"{name} takes signals (n, channels, length), not {x.shape}")
    return x[..., None, :]


def batched(function: F) -> F:
    """Let a function of a batch of images take one image (c, h, w), or an array, too."""

    @functools.wraps(function)
    def call(input: Tensor, *args: Any, **options: Any) -> Tensor:
        x = input
        if x.ndim not in (3, 4):
            raise ValueError(
                f"{function.__name__} takes images (n, channels, height, width), not {x.shape}"
            )
        if not isinstance(x, Tensor):  # an array adopts the dtype of the weights, if any
            x = tensor_from(x, floated(args[0]).dtype if args and np.ndim(args[0]) == 4 else None)
        return (
            function(x, *args, **options) if x.ndim == 4 else function(x[None], *args, **options)[0]
        )

    return cast(F, call)


@layer("padding")
@abbreviated("pad", "unpad")
def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Pad by (left, right, top, bottom, ...), which starts from the last axis."""
    if len(pad) % 2 or len(pad) > 2 * input.ndim:
        raise ValueError(
            f"pad takes two widths for each of the last axes of {input.shape}, not {pad}"
        )
    widths = [(0, 0)] * (input.ndim - len(pad) // 2) + list(zip(pad[-2::-2], pad[::-2]))
    if mode == "constant":
        return indexing.pad(tensor_from(input), widths, value or 0)
    if mode not in PAD_MODES or value:
        raise ValueError(f"mode must be 'constant' or, with no value, one of {list(PAD_MODES)}")
    return tensor_from(np.pad(tensor_from(input), widths, cast(Any, PAD_MODES[mode])))


def padded(x: Tensor, margins: Sequence[Sequence[int]], fill: float = 0) -> Tensor:
    return indexing.pad(x, [(0, 0), (0, 0), *margins], fill) if any(map(any, margins)) else x


def windows(x: Tensor, window: Window, margins: Sequence[Sequence[int]], fill: float = 0) -> Tensor:
    return indexing.unfold(padded(x, margins, fill), window=window)


@batched
def unfold(
    input: Tensor, kernel_size: Pair, dilation: Pair = 1, padding: Pair = 0, stride: Pair = 1
) -> Tensor:
    """Each window of an image as a column: (n, channels · window size, windows)."""
    size = pair(kernel_size, "kernel_size")
    window = Window(size, pair(stride, "stride"), pair(dilation, "dilation"))
    patches = windows(input, window, [(p, p) for p in pair(padding, "padding", 0)])
    return patches.permute(0, 1, 4, 5, 2, 3).flatten(4).flatten(1, 3)
