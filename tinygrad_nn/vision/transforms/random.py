"""Transforms that draw from the default generator. A batch in one tensor gets one draw."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import ImageEnhance, ImageOps

from ...arrays import Array
from ...autograd.tensor import Tensor, wrap
from ...ops.random import _scrambled, get_rng_state, randn, set_rng_state
from . import colour, geometry
from .fixed import Compose, Transform
from .formats import get_dimensions, pil_to_tensor, require_tensor, to_pil_image
from .geometry import BILINEAR, NEAREST, pair

__all__ = [
    "ColorJitter", "GaussianBlur", "RandomAffine", "RandomApply", "RandomChoice", "RandomCrop",
    "RandomErasing", "RandomGrayscale", "RandomHorizontalFlip", "RandomInvert", "RandomResizedCrop",
    "RandomRotation", "RandomVerticalFlip", "TrivialAugmentWide",
]  # fmt: skip

_ATTEMPTS = 10  # at drawing a rectangle that fits the image


def fractions(count: int) -> Array:
    """Numbers in [0, 1). Unlike with `rand`, many at once are the same as one at a time."""
    counters = get_rng_state().numpy() + np.arange(count + 1)
    set_rng_state(wrap(counters[-1:]))
    return (_scrambled(counters[:-1].astype(np.uint64) * 0x9E3779B97F4A7C15) >> 11) * 2.0**-53


def _uniform(low: float = 0, high: float = 1) -> float:
    return low + (high - low) * float(fractions(1)[0])


def _below(count: int) -> int:
    return int(_uniform(0, count))


def _interval(value: Any, name: str, centre: float = 0) -> tuple[float, float]:
    """(low, high), from that or from the distance to either side of a centre."""
    low, high = (centre - value, centre + value) if np.ndim(value) == 0 else pair(value)
    if low > high:
        raise ValueError(f"{name} is a number of 0 or more, or (low, high), not {value}")
    return low, high


@dataclass(eq=False)
class Sometimes(Transform):
    """Applies `change` with probability p."""

    p: float = 0.5

    def change(self, img: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a change method")

    def forward(self, img: Any) -> Any:
        return self.change(img) if _uniform() < self.p else img


class RandomHorizontalFlip(Sometimes):
    """Swap left and right, with probability p."""

    change = staticmethod(geometry.hflip)


class RandomVerticalFlip(Sometimes):
    """Swap top and bottom, with probability p."""

    change = staticmethod(geometry.vflip)


class RandomInvert(Sometimes):
    """The negative, with probability p."""

    change = staticmethod(colour.invert)


@dataclass(eq=False)
class RandomGrayscale(Sometimes):
    """Shades of grey in as many channels, with probability p."""

    p: float = 0.1

    def change(self, img: Any) -> Any:
        return colour.rgb_to_grayscale(img, get_dimensions(img)[0])


@dataclass(eq=False)
class RandomApply(Transform):
    """All of the transforms with probability p, and otherwise none."""

    transforms: Sequence[Callable[[Any], Any]]
    p: float = 0.5

    def forward(self, img: Any) -> Any:
        return Compose(self.transforms)(img) if _uniform() < self.p else img


@dataclass(eq=False)
class RandomChoice(Transform):
    """One of the transforms, picked in proportion to the weights p."""

    transforms: Sequence[Callable[[Any], Any]]
    p: Sequence[float] | None = None

    def forward(self, img: Any) -> Any:
        edges = np.cumsum(np.broadcast_to(1 if self.p is None else self.p, len(self.transforms)))
        return self.transforms[int(edges.searchsorted(_uniform(0, edges[-1]), "right"))](img)


@dataclass(eq=False)
class RandomCrop(Transform):
    """A rectangle of the given size from anywhere in the image, which is padded first."""

    size: Any
    padding: Any = None
    pad_if_needed: bool = False
    fill: Any = 0
    padding_mode: str = "constant"

    def padded(self, img: Any) -> Any:
        if self.padding is not None:
            img = geometry.pad(img, self.padding, self.fill, self.padding_mode)
        if self.pad_if_needed:
            lacking = np.maximum(np.subtract(pair(self.size), get_dimensions(img)[1:]), 0)
            img = geometry.pad(img, lacking[::-1], self.fill, self.padding_mode)
        return img

    @staticmethod
    def corners(img: Any, size: Any, draws: Array) -> Array:
        """The (top, left) that each pair of fractions picks."""
        shape = get_dimensions(img)[1:]
        spare = np.subtract(shape, pair(size))
        if spare.min() < 0:
            raise ValueError(f"a crop of {size} does not fit in {shape}: set pad_if_needed=True")
        return (draws * (spare + 1)).astype(int)

    @staticmethod
    def get_params(img: Any, output_size: Any) -> tuple[int, ...]:
        """A random (top, left, height, width)."""
        return *RandomCrop.corners(img, output_size, fractions(2)).tolist(), *pair(output_size)

    def forward(self, img: Any) -> Any:
        img = self.padded(img)
        return geometry.crop(img, *self.get_params(img, self.size))


def _rectangle(height: int, width: int, scale: Any, ratio: Any) -> tuple[int, int]:
    """Two random sides, for a share of the area and a ratio of the second to the first."""
    area = height * width * _uniform(*scale)
    aspect = math.exp(_uniform(*map(math.log, ratio)))
    return round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))


@dataclass(eq=False)
class RandomResizedCrop(Transform):
    """A rectangle with a random share of the area and ratio of width to height, resized."""

    size: Any
    scale: Any = (0.08, 1.0)
    ratio: Any = (3 / 4, 4 / 3)
    interpolation: Any = BILINEAR
    antialias: bool | None = True

    @staticmethod
    def get_params(img: Any, scale: Any, ratio: Any) -> tuple[int, int, int, int]:
        """A random (top, left, height, width); or if none fits, the largest in the middle."""
        _, height, width = get_dimensions(img)
        for _ in range(_ATTEMPTS):
            h, w = _rectangle(height, width, scale, ratio)
            if 0 < h <= height and 0 < w <= width:
                return _below(height - h + 1), _below(width - w + 1), h, w
        h, w = min(height, round(width / min(ratio))), min(width, round(height * max(ratio)))
        return (height - h) // 2, (width - w) // 2, h, w

    def forward(self, img: Any) -> Any:
        box = self.get_params(img, self.scale, self.ratio)
        return geometry.resized_crop(img, *box, pair(self.size), self.interpolation, self.antialias)


@dataclass(eq=False)
class RandomErasing(Sometimes):
    """With probability p, cover a rectangle with a value, or with noise if that is "random"."""

    scale: Any = (0.02, 0.33)
    ratio: Any = (0.3, 3.3)
    value: Any = 0
    inplace: bool = False

    def forward(self, img: Any) -> Any:
        require_tensor(img, "RandomErasing")
        return super().forward(img)

    def change(self, img: Any) -> Any:
        channels, height, width = get_dimensions(img)
        for _ in range(_ATTEMPTS):
            w, h = _rectangle(height, width, self.scale, self.ratio)
            if h < height and w < width:
                noise = self.value == "random"
                cover = randn(channels, h, w) if noise else Tensor([self.value]).reshape(-1, 1, 1)
                top, left = _below(height - h + 1), _below(width - w + 1)
                return colour.erase(img, top, left, h, w, cover.astype(img.dtype), self.inplace)
        return img


@dataclass(eq=False)
class RandomRotation(Transform):
    """Turn by up to `degrees` either way, or by an angle within (low, high)."""

    degrees: Any
    interpolation: Any = NEAREST
    expand: bool = False
    center: Any = None
    fill: Any = 0

    def forward(self, img: Any) -> Any:
        angle = _uniform(*_interval(self.degrees, "degrees"))
        return geometry.rotate(img, angle, self.interpolation, self.expand, self.center, self.fill)


@dataclass(eq=False)
class RandomAffine(Transform):
    """Turn, move by up to `translate` of the (width, height), scale and shear."""

    degrees: Any
    translate: Any = None
    scale: Any = None
    shear: Any = None
    interpolation: Any = NEAREST
    fill: Any = 0
    center: Any = None

    def forward(self, img: Any) -> Any:
        angle = _uniform(*_interval(self.degrees, "degrees"))
        reach = np.multiply(self.translate or 0, get_dimensions(img)[:0:-1])
        move = [round(_uniform(-pixels, pixels)) for pixels in reach]
        scale = _uniform(*self.scale or (1, 1))
        ranges = (self.shear[:2], self.shear[2:]) if np.size(self.shear) == 4 else (self.shear, 0)
        shear = [_uniform(*_interval(0 if x is None else x, "shear")) for x in ranges]
        options = self.interpolation, self.fill, self.center
        return geometry.affine(img, angle, move, scale, shear, *options)


@dataclass(eq=False)
class ColorJitter(Transform):
    """Change each quality by up to the given amount, or within (low, high), in a random order."""

    brightness: Any = 0
    contrast: Any = 0
    saturation: Any = 0
    hue: Any = 0

    def forward(self, img: Any) -> Any:
        names = ["brightness", "contrast", "saturation", "hue"]
        for name in (names[i] for i in fractions(4).argsort()):
            if amount := getattr(self, name):
                low, high = _interval(amount, name, centre=0 if name == "hue" else 1)
                factor = _uniform(low if name == "hue" else max(low, 0), high)
                img = getattr(colour, f"adjust_{name}")(img, factor)
        return img


@dataclass(eq=False)
class GaussianBlur(Transform):
    """Blur, with a deviation that is given or is drawn from (low, high)."""

    kernel_size: Any
    sigma: Any = (0.1, 2.0)

    def forward(self, img: Any) -> Any:
        return colour.gaussian_blur(img, self.kernel_size, _uniform(*pair(self.sigma)))


@dataclass(eq=False)
class TrivialAugmentWide(Transform):
    """One of fourteen changes, at a random strength (Müller and Hutter, 2021)."""

    num_magnitude_bins: int = 31
    interpolation: Any = NEAREST
    fill: Any = None

    def forward(self, img: Any) -> Any:
        if isinstance(img, Tensor):
            if img.dtype != np.uint8:
                raise TypeError(f"TrivialAugmentWide takes PIL images or uint8, not {img.dtype}")
            return pil_to_tensor(self.forward(to_pil_image(img)))
        strength = _below(self.num_magnitude_bins) / max(self.num_magnitude_bins - 1, 1)
        signed = strength if _below(2) else -strength
        factor, pixels = 1 + 0.99 * signed, int(32 * signed)
        slant = math.degrees(math.atan(0.99 * signed))

        def warp(move: Any, shear: Any) -> Any:
            return geometry.affine(img, 0, move, 1, shear, self.interpolation, self.fill, (0, 0))

        changes: list[Callable[[], Any]] = [
            lambda: img,
            lambda: warp((0, 0), (slant, 0)),
            lambda: warp((0, 0), (0, slant)),
            lambda: warp((pixels, 0), 0),
            lambda: warp((0, pixels), 0),
            lambda: geometry.rotate(img, 135 * signed, self.interpolation, fill=self.fill),
            lambda: colour.adjust_brightness(img, factor),
            lambda: colour.adjust_saturation(img, factor),
            lambda: colour.adjust_contrast(img, factor),
            lambda: ImageEnhance.Sharpness(img).enhance(factor),
            lambda: ImageOps.posterize(img, 8 - round(6 * strength)),
            lambda: ImageOps.solarize(img, math.ceil(255 * (1 - strength))),
            lambda: ImageOps.autocontrast(img),
            lambda: ImageOps.equalize(img),
        ]
        return changes[_below(len(changes))]()
