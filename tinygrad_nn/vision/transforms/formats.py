"""Conversions between PIL images, arrays and tensors, and between ranges of values."""

from typing import Any

import numpy as np
from PIL import Image

from ...arrays.dtypes import default, float32
from ...autograd.tensor import Tensor, tensor_from, wrap

__all__ = [
    "convert_image_dtype", "get_dimensions", "get_image_num_channels", "get_image_size",
    "normalize", "pil_to_tensor", "to_pil_image", "to_tensor",
]  # fmt: skip


def get_dimensions(img: Any) -> list[int]:
    """[channels, height, width]."""
    if isinstance(img, Image.Image):
        return [len(img.getbands()), img.height, img.width]
    if not isinstance(img, Tensor):
        raise TypeError(
            f"expected a PIL image or a Tensor, not {type(img).__name__}: "
            "convert an array with ToTensor or ToPILImage first"
        )
    if img.ndim < 2:
        raise ValueError(f"an image is (..., channels, height, width), not {img.shape}")
    return [1, *img.shape][-3:]


def get_image_size(img: Any) -> list[int]:
    """[width, height]."""
    return get_dimensions(img)[:0:-1]


def get_image_num_channels(img: Any) -> int:
    return get_dimensions(img)[0]


def pil_to_tensor(pic: Any) -> Tensor:
    """A PIL image, or an array (height, width, channels), as (channels, height, width)."""
    if not isinstance(pic, Image.Image | np.ndarray):
        raise TypeError(f"expected a PIL image or an ndarray, not {type(pic).__name__}")
    pixels = np.asarray(pic)
    if pixels.ndim not in (2, 3):
        raise ValueError(f"an image is (height, width, channels), not {pixels.shape}")
    return wrap(np.atleast_3d(pixels).transpose(2, 0, 1).copy())


def to_tensor(pic: Any) -> Tensor:
    """`pil_to_tensor`, with bytes scaled to floats in [0, 1]."""
    is_bilevel = isinstance(pic, Image.Image) and pic.mode == "1"
    x = pil_to_tensor(pic.convert("L") if is_bilevel else pic)
    return convert_image_dtype(x, default.float) if x.dtype == np.uint8 else x


def to_pil_image(pic: Any, mode: str | None = None) -> Image.Image:
    """A tensor (channels, height, width), or an array with channels last. Floats are in [0, 1]."""
    if not isinstance(pic, Tensor | np.ndarray):
        raise TypeError(f"expected a Tensor or an ndarray, not {type(pic).__name__}")
    pixels = pic.numpy() if isinstance(pic, Tensor) else pic
    if isinstance(pic, Tensor) and pic.ndim == 3:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim not in (2, 3) or np.atleast_3d(pixels).shape[2] > 4:
        raise ValueError(f"expected one image of up to 4 channels, not the shape {pic.shape}")
    if pixels.dtype.kind == "f" and mode != "F":
        pixels = (pixels * 255).astype(np.uint8)
    picture = Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    if mode in (None, picture.mode):
        return picture
    if Image.getmodebands(mode) != len(picture.getbands()) or pixels.dtype != np.uint8:
        raise ValueError(f"the mode {mode!r} does not fit {pic.dtype} of shape {pic.shape}")
    return Image.frombytes(mode, picture.size, picture.tobytes())


def white(dtype: Any) -> int:
    """The value of full brightness."""
    return int(np.iinfo(dtype).max) if np.dtype(dtype).kind in "iu" else 1


def require_tensor(img: Any, action: str) -> None:
    if not isinstance(img, Tensor):
        raise TypeError(f"{action} takes a Tensor, not {type(img).__name__}: put ToTensor first")


def convert_image_dtype(image: Tensor, dtype: Any = float32) -> Tensor:
    """The image in another dtype, scaled so that white stays white."""
    require_tensor(image, "a change of dtype")
    old, new = white(image.dtype), white(dtype)
    if np.dtype(dtype).kind == "f":
        return tensor_from(image.astype(dtype) / old if old > 1 else image, dtype)
    if image.dtype.kind == "f":
        return tensor_from(image.double() * (new + 0.999), dtype)
    if old > new:
        return tensor_from(image // ((old + 1) // (new + 1)), dtype)
    return tensor_from(image.astype(dtype) * ((new + 1) // (old + 1)))


def normalize(tensor: Tensor, mean: Any, std: Any, inplace: bool = False) -> Tensor:
    """(x − mean) / std, with a mean and a deviation for each channel or for all."""
    require_tensor(tensor, "Normalize")
    if tensor.dtype.kind != "f":
        raise TypeError(f"Normalize takes floats, not {tensor.dtype}: convert the image first")
    if tensor.ndim < 3:
        raise ValueError(f"Normalize takes (..., channels, height, width), not {tensor.shape}")
    mean, std = (np.array(x, tensor.dtype) for x in (mean, std))
    mean, std = (x.reshape(-1, 1, 1) if x.ndim == 1 else x for x in (mean, std))
    if not std.all():
        raise ValueError("Normalize would divide by a std of 0")
    for x in (mean, std):
        if x.ndim == 3 and len(x) not in (1, tensor.shape[-3]):
            raise RuntimeError(
                f"Normalize has values for {len(x)} channels, but the image has {tensor.shape[-3]}"
            )
    result: Tensor = (tensor - wrap(mean)) / wrap(std)
    return tensor.copy_(result) if inplace else result
