"""Changing the size of images and signals."""

import math
from typing import Any

import numpy as np

from ...arrays import Array
from ...autograd.tensor import Tensor, tensor_from
from ...ops.composite import composite
from ...ops.elementwise import floated
from ...ops.labels import abbreviated, layer
from ...ops.shapes import along
from .pooling import adaptive_avg_pool1d, adaptive_avg_pool2d

__all__ = ["interpolate", "pixel_shuffle", "pixel_unshuffle"]

# The numbers of axes that each mode can resize.
_MODES = {
    "nearest": (1, 2, 3),
    "nearest-exact": (1, 2, 3),
    "area": (1, 2),
    "linear": (1,),
    "bilinear": (2,),
    "trilinear": (3,),
    "bicubic": (2,),
}
_KEYS_SLOPE = -0.75  # the free parameter of the cubic kernel, as PyTorch sets it


def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the axes of (n, channels, ...) after the first two, to `size` or by `scale_factor`."""
    input = tensor_from(input)
    old = input.shape[2:]
    if mode not in _MODES:
        raise ValueError(f"mode must be one of {list(_MODES)}, not {mode!r}")
    if len(old) not in _MODES[mode]:
        counts = " or ".join(str(2 + axes) for axes in _MODES[mode])
        raise ValueError(
            f"mode {mode!r} takes (n, channels, ...) of {counts} axes, not {input.shape}"
        )
    if align_corners is not None and not mode.endswith(("linear", "cubic")):
        raise ValueError(f"align_corners is for the linear and cubic modes, not for {mode!r}")
    if antialias:
        raise ValueError("antialias is not supported: to shrink smoothly, use mode='area'")
    if (size is None) == (scale_factor is None):
        raise ValueError("give either size or scale_factor")
    given = scale_factor if size is None else size
    given = list(given) if np.ndim(given) else [given] * len(old)
    new = [math.floor(n * float(g)) if size is None else int(g) for n, g in zip(old, given)]
    if len(given) != len(old) or min(new) < 1:
        raise ValueError(
            f"cannot resize {input.shape} with size={size}, scale_factor={scale_factor}"
        )
    if mode == "area":
        return (adaptive_avg_pool1d if len(old) == 1 else adaptive_avg_pool2d)(input, tuple(new))
    by_factor = size is None and not recompute_scale_factor
    steps = [1 / float(g) if by_factor else n / m for n, m, g in zip(old, new, given)]
    if mode.endswith("linear"):  # as in PyTorch, an axis that keeps its size is left alone
        steps = [1 if n == m else step for n, m, step in zip(old, new, steps)]
    return _resized(input, tuple(new), tuple(steps), mode, bool(align_corners))


@composite
@layer("resizing")
@abbreviated("resize", "unresize")
def _resized(x: Tensor, sizes: Any, steps: Any, mode: str, align_corners: bool) -> Tensor:
    """One axis after another. A step is the distance of two new samples, in old samples."""
    for axis, (size, step) in enumerate(zip(sizes, steps), 2):
        if mode.startswith("nearest"):
            x = _nearest(x, axis, size, step, 0.5 * (mode == "nearest-exact"))
        else:
            x = _blended(floated(x), axis, size, step, mode == "bicubic", align_corners)
    return x


def _nearest(x: Tensor, axis: int, size: int, step: float, offset: float) -> Tensor:
    before, n, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    places = (np.arange(size, dtype=np.float32) + offset) * np.float32(step)  # PyTorch's rounding
    sources = np.minimum(places.astype(int), n - 1)
    if np.array_equal(sources, np.arange(n).repeat(size // n)):  # a repeat needs no look-up
        repeated = x.unsqueeze(axis + 1).expand(*before, n, size // n, *after)
        return repeated.reshape(*before, size, *after).clone()
    return x[along(axis, sources)]


def _cubic(distance: Array) -> Array:
    """The kernel of Keys (1981), for distances up to 2."""
    near = ((_KEYS_SLOPE + 2) * distance - _KEYS_SLOPE - 3) * distance**2 + 1
    return np.where(distance <= 1, near, _KEYS_SLOPE * (distance - 1) * (distance - 2) ** 2)


def _blended(x: Tensor, axis: int, size: int, step: float, cubic: bool, corners: bool) -> Tensor:
    """Each new sample as a weighted sum of the two, or four, old ones around it."""
    n = x.shape[axis]
    places = np.linspace(0, n - 1, size) if corners else (np.arange(size) + 0.5) * step - 0.5
    terms = []
    for offset in (-1, 0, 1, 2) if cubic else (0, 1):
        sources = np.floor(places).astype(int) + offset
        distance = np.abs(places - sources).reshape(-1, *[1] * (x.ndim - axis - 1))
        weights = tensor_from(_cubic(distance) if cubic else 1 - distance, x.dtype)
        terms.append(x[along(axis, sources.clip(0, n - 1))] * weights)
    return sum(terms[1:], terms[0])


@layer("pixel shuffle")
@abbreviated("shuffle", "unshuffle")
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Spread channels over space: (..., c r², h, w) becomes (..., c, h r, w r)."""
    r = upscale_factor
    if input.ndim < 3 or r < 1 or input.shape[-3] % r**2:
        raise ValueError(f"pixel_shuffle by {r} takes (..., c · {r**2}, h, w), not {input.shape}")
    *batch, c, h, w = input.shape
    blocks = tensor_from(input).reshape(-1, r, r, h, w).permute(0, 3, 1, 4, 2)
    return blocks.reshape(*batch, c // r**2, h * r, w * r)


@layer("pixel unshuffle")
@abbreviated("unshuffle", "shuffle")
def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """The inverse of pixel_shuffle."""
    r = downscale_factor
    if input.ndim < 3 or r < 1 or input.shape[-2] % r or input.shape[-1] % r:
        raise ValueError(f"pixel_unshuffle takes (..., c, h · {r}, w · {r}), not {input.shape}")
    *batch, c, h, w = input.shape
    blocks = tensor_from(input).reshape(-1, h // r, r, w // r, r).permute(0, 2, 4, 1, 3)
    return blocks.reshape(*batch, c * r**2, h // r, w // r)
