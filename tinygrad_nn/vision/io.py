"""Reading image files as tensors."""

import enum
import io
import os

from PIL import Image, ImageOps

from ..autograd.tensor import Tensor
from ..datasets.files import FilePath
from .transforms.formats import pil_to_tensor


class ImageReadMode(enum.Enum):
    """The channels to read. Each value is Pillow's name for them."""

    UNCHANGED = None
    GRAY = "L"
    GRAY_ALPHA = "LA"
    RGB = "RGB"
    RGB_ALPHA = RGBA = "RGBA"


def decode_image(
    input: Tensor | FilePath,
    mode: ImageReadMode | str = ImageReadMode.UNCHANGED,
    apply_exif_orientation: bool = False,
) -> Tensor:
    """The image in a file, or in a tensor of a file's bytes, as (channels, height, width)."""
    source = io.BytesIO(input.numpy().tobytes()) if isinstance(input, Tensor) else os.fspath(input)
    channels = (ImageReadMode[mode.upper()] if isinstance(mode, str) else mode).value
    with Image.open(source) as stored:
        picture = ImageOps.exif_transpose(stored) if apply_exif_orientation else stored
        channels = channels or ("L" if stored.mode == "1" else None)
        return pil_to_tensor(picture.convert(channels) if channels else picture)


def read_image(
    path: FilePath,
    mode: ImageReadMode | str = ImageReadMode.UNCHANGED,
    apply_exif_orientation: bool = False,
) -> Tensor:
    """The older name of `decode_image`."""
    return decode_image(path, mode, apply_exif_orientation)
