"""Transforms that do the same to every image. Each holds the arguments of one function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ...autograd.tensor import Tensor
from ...nn.module import Module
from . import colour, formats, geometry

__all__ = [
    "CenterCrop", "Compose", "ConvertImageDtype", "Grayscale", "Lambda", "Normalize", "PILToTensor",
    "Pad", "Resize", "ToPILImage", "ToTensor",
]  # fmt: skip


@dataclass(eq=False)
class Transform(Module):
    """A module, so that it may stand in `nn.Sequential`, whose fields are its arguments."""

    def __post_init__(self) -> None:
        Module.__init__(self)


class Compose:
    """Several transforms, one after another."""

    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, img: Any) -> Any:
        for transform in self.transforms:
            img = transform(img)
        return img

    def __repr__(self) -> str:
        lines = "".join(f"\n    {transform}" for transform in self.transforms)
        return f"{type(self).__name__}({lines}\n)"


@dataclass(eq=False)
class Lambda(Transform):
    """Any function as a transform."""

    lambd: Callable[[Any], Any]

    def forward(self, img: Any) -> Any:
        return self.lambd(img)

    def __repr__(self) -> str:
        return "Lambda()"


@dataclass(eq=False)
class ToTensor(Transform):
    """A PIL image or an array as (channels, height, width), with bytes scaled to [0, 1]."""

    def forward(self, pic: Any) -> Tensor:
        return formats.to_tensor(pic)


@dataclass(eq=False)
class PILToTensor(Transform):
    """A PIL image as (channels, height, width), with its values unchanged."""

    def forward(self, pic: Any) -> Tensor:
        return formats.pil_to_tensor(pic)


@dataclass(eq=False)
class ToPILImage(Transform):
    """A tensor or an array as a PIL image."""

    mode: str | None = None

    def forward(self, pic: Any) -> Any:
        return formats.to_pil_image(pic, self.mode)


@dataclass(eq=False)
class ConvertImageDtype(Transform):
    """Another dtype, scaled so that white stays white."""

    dtype: Any

    def forward(self, image: Tensor) -> Tensor:
        return formats.convert_image_dtype(image, self.dtype)


@dataclass(eq=False)
class Normalize(Transform):
    """(x − mean) / std, in each channel."""

    mean: Any
    std: Any
    inplace: bool = False

    def forward(self, tensor: Tensor) -> Tensor:
        return formats.normalize(tensor, self.mean, self.std, self.inplace)

    def __repr__(self) -> str:
        return f"Normalize(mean={self.mean}, std={self.std})"


@dataclass(eq=False)
class Resize(Transform):
    """Scale to (height, width), or the shorter side to one number."""

    size: Any
    interpolation: Any = geometry.BILINEAR
    max_size: int | None = None
    antialias: bool | None = True

    def forward(self, img: Any) -> Any:
        return geometry.resize(img, self.size, self.interpolation, self.max_size, self.antialias)


@dataclass(eq=False)
class CenterCrop(Transform):
    """The middle of the image."""

    size: Any

    def forward(self, img: Any) -> Any:
        return geometry.center_crop(img, self.size)


@dataclass(eq=False)
class Pad(Transform):
    """Add a border: one width, (sides, top and bottom), or (left, top, right, bottom)."""

    padding: Any
    fill: Any = 0
    padding_mode: str = "constant"

    def forward(self, img: Any) -> Any:
        return geometry.pad(img, self.padding, self.fill, self.padding_mode)


@dataclass(eq=False)
class Grayscale(Transform):
    """Shades of grey, in one channel or in three equal ones."""

    num_output_channels: int = 1

    def forward(self, img: Any) -> Any:
        return colour.rgb_to_grayscale(img, self.num_output_channels)
