"""torchvision's second set of transforms: the first set, and its own ways to make a tensor."""

from dataclasses import dataclass
from typing import Any

from ...autograd.tensor import Tensor
from . import formats, functional  # noqa: F401
from .fixed import *  # noqa: F403
from .fixed import Transform
from .geometry import InterpolationMode  # noqa: F401
from .random import *  # noqa: F403


@dataclass(eq=False)
class ToImage(Transform):
    """A PIL image, an array or a tensor as (channels, height, width), with the same values."""

    def forward(self, pic: Any) -> Tensor:
        if isinstance(pic, Tensor):
            return pic.unsqueeze(0) if pic.ndim == 2 else pic
        return formats.pil_to_tensor(pic)


@dataclass(eq=False)
class ToDtype(Transform):
    """Another dtype. With `scale`, white stays white: bytes become floats in [0, 1]."""

    dtype: Any
    scale: bool = False

    def forward(self, image: Tensor) -> Tensor:
        formats.require_tensor(image, "ToDtype")
        if self.scale:
            return formats.convert_image_dtype(image, self.dtype)
        return image.astype(self.dtype)


@dataclass(eq=False)
class Identity(Transform):
    """The image itself."""

    def forward(self, img: Any) -> Any:
        return img


class ToPureTensor(Identity):
    """The image itself, since images here are plain Tensors."""
