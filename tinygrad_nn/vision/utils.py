"""Looking at a batch of images."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from ..arrays import Array
from ..autograd.tensor import Tensor, wrap


def make_grid(
    tensor: Tensor | Sequence[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """One colour image of a batch, `nrow` to a row. `normalize` stretches the values to [0, 1]."""
    images = tensor.numpy() if isinstance(tensor, Tensor) else np.stack([x.numpy() for x in tensor])
    if not 2 <= images.ndim <= 4:
        raise ValueError(f"make_grid takes (n, channels, height, width), not {images.shape}")
    images = images[(None,) * (4 - images.ndim)]
    images = images.repeat(3 if images.shape[1] == 1 else 1, axis=1)
    if normalize:
        parts = images[:, None] if scale_each else [images]
        images = np.concatenate([_stretched(part, value_range) for part in parts])
    count, channels, height, width = images.shape
    if count == 1:
        return wrap(images[0])
    columns, down, across = min(nrow, count), height + padding, width + padding
    shape = channels, math.ceil(count / columns) * down + padding, columns * across + padding
    grid = np.full(shape, pad_value, images.dtype)
    for i, image in enumerate(images):
        top, left = i // columns * down + padding, i % columns * across + padding
        grid[:, top : top + height, left : left + width] = image
    return wrap(grid)


def _stretched(images: Array, bounds: tuple[float, float] | None) -> Array:
    low, high = bounds or (float(images.min()), float(images.max()))
    return (np.clip(images, low, high) - low) / np.float32(max(high - low, 1e-5))


def save_image(
    tensor: Tensor | Sequence[Tensor], fp: Any, format: str | None = None, **options: Any
) -> None:
    """Write images with values in [0, 1] to a path or file. The options are `make_grid`'s."""
    grid = make_grid(tensor, **options).numpy().transpose(1, 2, 0)
    pixels = np.clip(grid * np.float32(255) + 0.5, 0, 255).astype(np.uint8)
    Image.fromarray(pixels).save(fp, format)
