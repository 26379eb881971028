"""Functions that change the values of pixels, in a PIL image or in a tensor."""

from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from ...arrays import Array
from ...autograd.tensor import Tensor, wrap
from ...ops.shapes import stack
from .formats import (
    convert_image_dtype,
    get_dimensions,
    pil_to_tensor,
    require_tensor,
    to_pil_image,
    white,
)
from .geometry import floats, pad, pair, rounded_like

__all__ = [
    "adjust_brightness", "adjust_contrast", "adjust_hue", "adjust_saturation", "erase",
    "gaussian_blur", "invert", "rgb_to_grayscale", "to_grayscale",
]  # fmt: skip


def _is_grey(img: Any) -> bool:
    channels = get_dimensions(img)[0]
    if channels not in (1, 3):
        raise TypeError(f"expected an image of 1 or 3 channels, not {channels}")
    return channels == 1


def rgb_to_grayscale(img: Any, num_output_channels: int = 1) -> Any:
    """The luma of ITU-R 601, in one channel or in three equal ones."""
    if num_output_channels not in (1, 3):
        raise ValueError(f"num_output_channels is 1 or 3, not {num_output_channels}")
    if isinstance(img, Image.Image):
        return img.convert("L").convert("L" if num_output_channels == 1 else "RGB")
    if not _is_grey(img):
        red, green, blue = img.unbind(-3)
        img = (0.2989 * red + 0.587 * green + 0.114 * blue).astype(img.dtype).unsqueeze(-3)
    return img.repeat_interleave(num_output_channels, -3)


to_grayscale = rgb_to_grayscale


def _blend(img: Any, other: Any, factor: float) -> Any:
    """`other` at a factor of 0, the image at 1, and further from `other` above that."""
    if factor < 0:
        raise ValueError(f"the factor must be 0 or more, not {factor}")
    return (factor * img + (1 - factor) * other).clamp(0, white(img.dtype)).astype(img.dtype)


def adjust_brightness(img: Any, brightness_factor: float) -> Any:
    """A factor of 0 gives black, and 1 changes nothing."""
    if isinstance(img, Image.Image):
        return ImageEnhance.Brightness(img).enhance(brightness_factor)
    _is_grey(img)
    return _blend(img, 0, brightness_factor)


def adjust_contrast(img: Any, contrast_factor: float) -> Any:
    """A factor of 0 gives an even grey, and 1 changes nothing."""
    if isinstance(img, Image.Image):
        return ImageEnhance.Contrast(img).enhance(contrast_factor)
    mean = floats(rgb_to_grayscale(img)).mean((-3, -2, -1), keepdim=True)
    return _blend(img, mean, contrast_factor)


def adjust_saturation(img: Any, saturation_factor: float) -> Any:
    """A factor of 0 gives shades of grey, and 1 changes nothing."""
    if isinstance(img, Image.Image):
        return ImageEnhance.Color(img).enhance(saturation_factor)
    return img if _is_grey(img) else _blend(img, rgb_to_grayscale(img), saturation_factor)


def adjust_hue(img: Any, hue_factor: float) -> Any:
    """Turn the colour wheel by up to half a turn either way."""
    if not -0.5 <= hue_factor <= 0.5:
        raise ValueError(f"hue_factor is between -0.5 and 0.5, not {hue_factor}")
    if get_dimensions(img)[0] == 1:
        return img
    if isinstance(img, Image.Image):
        hue, *rest = img.convert("HSV").split()
        turned = hue.point([(i + int(hue_factor * 255)) % 256 for i in range(256)])
        return Image.merge("HSV", [turned, *rest]).convert(img.mode)
    x = img if img.dtype.kind == "f" else convert_image_dtype(img)
    (red, green, blue), value = x.unbind(-3), x.amax(-3)
    chroma = value - x.amin(-3)
    unless_red = (blue - red + 2 * chroma).where(value == green, red - green + 4 * chroma)
    sixths = (green - blue).where(value == red, unless_red) / chroma.where(chroma > 0, 1)
    sectors = [(start + sixths + 6 * hue_factor) % 6 for start in (5, 3, 1)]
    channels = [value - chroma * k.minimum(4 - k).clamp(0, 1) for k in sectors]
    return convert_image_dtype(stack(channels, -3), img.dtype)


def invert(img: Any) -> Any:
    """The negative."""
    return white(img.dtype) - img if isinstance(img, Tensor) else ImageOps.invert(img)


def gaussian_blur(img: Any, kernel_size: Any, sigma: Any = None) -> Any:
    """Blur with a kernel of odd (width, height). The edges are reflected."""
    if isinstance(img, Image.Image):
        return to_pil_image(gaussian_blur(pil_to_tensor(img), kernel_size, sigma), img.mode)
    sizes = pair(kernel_size)
    sigmas = [0.15 * size + 0.35 for size in sizes] if sigma is None else pair(sigma)
    if any(size < 1 or size % 2 == 0 for size in sizes) or min(sigmas) <= 0:
        raise ValueError(f"kernel_size must be odd and sigma positive, not {kernel_size}, {sigma}")
    x = floats(pad(img, [size // 2 for size in sizes], padding_mode="reflect"))
    across, down = (
        _blur_weights(*axis).astype(x.dtype) for axis in zip(img.shape[::-1], sizes, sigmas)
    )
    return rounded_like(wrap(down) @ x @ wrap(across.T), img)


def _blur_weights(length: int, size: int, sigma: float) -> Array:
    """The matrix that blurs one padded axis."""
    offsets = np.arange(length + size - 1) - np.arange(length)[:, None] - size // 2
    weights = np.exp(-0.5 * (offsets / sigma) ** 2) * (np.abs(offsets) <= size // 2)
    return weights / weights.sum(1, keepdims=True)


def erase(img: Tensor, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> Tensor:
    """Write `v` over the rectangle of h by w pixels whose corner is at row i and column j."""
    require_tensor(img, "erasing")
    img = img if inplace else img.clone()
    img[..., i : i + h, j : j + w] = v
    return img
