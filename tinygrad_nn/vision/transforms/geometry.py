"""Functions that move pixels, in a PIL image or in a tensor (..., height, width)."""

import enum
import math
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from ...arrays import Array
from ...autograd.tensor import Tensor, wrap
from .formats import get_dimensions, white

__all__ = [
    "InterpolationMode", "affine", "center_crop", "crop", "hflip", "pad", "resize", "resized_crop",
    "rotate", "vflip",
]  # fmt: skip


class InterpolationMode(enum.Enum):
    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"


NEAREST, BILINEAR = InterpolationMode.NEAREST, InterpolationMode.BILINEAR


def _method(interpolation: Any) -> str:
    """The name of an InterpolationMode, or of one of Pillow's constants."""
    if isinstance(interpolation, int):
        return Image.Resampling(interpolation).name
    return InterpolationMode(interpolation).name


def _resampling(interpolation: Any) -> Image.Resampling:
    return Image.Resampling[_method(interpolation).removesuffix("_EXACT")]


def pair(size: Any) -> tuple[Any, Any]:
    """One number or two, as two."""
    values = np.ravel(size).tolist()
    if len(values) not in (1, 2):
        raise ValueError(f"expected one number or two, not {size}")
    return values[0], values[-1]


def floats(x: Tensor) -> Tensor:
    return x if x.dtype.kind == "f" else x.float()


def rounded_like(x: Any, original: Tensor) -> Any:
    """Floats back in the dtype of the image that they were computed from."""
    if original.dtype.kind != "f":
        x = x.round().clamp(0 if original.dtype.kind == "u" else None, white(original.dtype))
    return x.astype(original.dtype)


def _colour(fill: Any, picture: Image.Image) -> Any:
    values = np.broadcast_to(0 if fill is None else fill, len(picture.getbands()))
    colour = tuple(values.astype(float if picture.mode == "F" else int).tolist())
    return colour if len(colour) > 1 else colour[0]


def _channel_values(fill: Any, x: Tensor) -> Tensor:
    values = np.array(0 if fill is None else fill).astype(x.dtype)
    return wrap(values.reshape(-1, 1, 1) if values.size > 1 else values.reshape(()))


def hflip(img: Any) -> Any:
    """Swap left and right."""
    get_dimensions(img)
    return img.flip(-1) if isinstance(img, Tensor) else ImageOps.mirror(img)


def vflip(img: Any) -> Any:
    """Swap top and bottom."""
    get_dimensions(img)
    return img.flip(-2) if isinstance(img, Tensor) else ImageOps.flip(img)


def pad(img: Any, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> Any:
    """Add a border: one width, (sides, top and bottom), or (left, top, right, bottom)."""
    if np.size(padding) not in (1, 2, 4):
        raise ValueError(f"padding is 1, 2 or 4 numbers, not {padding}")
    if padding_mode not in ("constant", "edge", "reflect", "symmetric"):
        raise ValueError(f"padding_mode is constant, edge, reflect or symmetric: {padding_mode!r}")
    left, top, right, bottom = map(int, np.resize(padding, 4))
    _, height, width = get_dimensions(img)
    rows = _padded_positions(height, top, bottom, padding_mode)[:, None]
    columns = _padded_positions(width, left, right, padding_mode)
    if isinstance(img, Tensor):
        inside = wrap((rows >= 0) & (columns >= 0))
        return img[..., rows, columns].where(inside, _channel_values(fill, img))
    result = ImageOps.expand(img, (left, top, right, bottom), _colour(fill, img))
    if padding_mode != "constant":
        result.frombytes(Image.fromarray(np.asarray(img)[rows, columns]).tobytes())
    return result


def _padded_positions(length: int, before: int, after: int, mode: Any) -> Array:
    """Where each pixel of a padded axis comes from, or -1 for the fill. Negative widths crop."""
    options: Any = {"constant_values": -1} if mode == "constant" else {}
    positions = np.pad(np.arange(length), (max(before, 0), max(after, 0)), mode, **options)
    return positions[max(-before, 0) : len(positions) + min(after, 0)]


def crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    """A rectangle of the image. Whatever lies outside the image is black."""
    _, old_height, old_width = get_dimensions(img)
    right, bottom = left + width, top + height
    if not isinstance(img, Tensor):
        return img.crop((left, top, right, bottom))
    if min(top, left) >= 0 and bottom <= old_height and right <= old_width:
        return img[..., top:bottom, left:right]
    return pad(img, (-left, -top, right - old_width, bottom - old_height))


def center_crop(img: Any, output_size: Any) -> Any:
    """The middle of the image."""
    size = [int(side) for side in pair(output_size)]
    spare = (old - new for old, new in zip(get_dimensions(img)[1:], size))
    top, left = (round(x / 2) if x >= 0 else -(-x // 2) for x in spare)
    return crop(img, top, left, *size)


def resize(
    img: Any,
    size: Any,
    interpolation: Any = BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> Any:
    """Scale to (height, width), or the shorter side to one number and the other in proportion."""
    _, height, width = get_dimensions(img)
    new_height, new_width = pair(size)
    if np.size(size) == 1:
        short, long = new_height, int(new_height * max(height, width) / min(height, width))
        if max_size is not None and long > max_size:
            short, long = int(max_size * short / long), max_size
        new_height, new_width = (long, short) if width <= height else (short, long)
    elif max_size is not None:
        raise ValueError("max_size needs a size of one number, for the shorter side")
    if not isinstance(img, Tensor):
        return img.resize((new_width, new_height), _resampling(interpolation))
    x, method = floats(img), _method(interpolation)
    down = _resize_weights(height, new_height, method, bool(antialias)).astype(x.dtype)
    across = _resize_weights(width, new_width, method, bool(antialias)).astype(x.dtype)
    return rounded_like(wrap(down) @ x @ wrap(across.T), img)


def _resize_weights(old: int, new: int, method: str, antialias: bool) -> Array:
    """The matrix (new, old) that resamples one axis."""
    scale = old / new
    centres = (np.arange(new)[:, None] + 0.5) * scale
    if method.startswith("NEAREST"):
        places: Array = np.arange(new, dtype=np.float32) + (0.5 if method == "NEAREST_EXACT" else 0)
        return (places[:, None] * scale).astype(int) == np.arange(old)
    if method not in ("BILINEAR", "BICUBIC"):
        raise ValueError(f"{method} interpolation needs a PIL image, not a Tensor")
    margin = 0 if antialias else 2  # without antialiasing, the edge pixels are repeated
    taps = np.arange(-margin, old + margin)
    d = np.abs(taps + 0.5 - centres) / (max(scale, 1) if antialias else 1)
    if method == "BILINEAR":
        weights = np.maximum(1 - d, 0)
    else:  # Keys's cubic, with the constants of Pillow and of PyTorch
        a = -0.5 if antialias else -0.75
        near, far = ((a + 2) * d - a - 3) * d * d + 1, a * (d - 1) * (d - 2) ** 2
        weights = np.select([d < 1, d < 2], [near, far])
    folded = np.zeros((new, old))
    np.add.at(folded.T, taps.clip(0, old - 1), weights.T)
    return folded / folded.sum(1, keepdims=True)


def resized_crop(
    img: Any,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Any,
    interpolation: Any = BILINEAR,
    antialias: bool | None = True,
) -> Any:
    """`crop`, then `resize`."""
    return resize(crop(img, top, left, height, width), size, interpolation, antialias=antialias)


def rotate(
    img: Any,
    angle: float,
    interpolation: Any = NEAREST,
    expand: bool = False,
    center: Any = None,
    fill: Any = None,
) -> Any:
    """Turn anticlockwise, in degrees. `expand` makes room for the corners."""
    _, height, width = get_dimensions(img)
    if not isinstance(img, Tensor):
        method = _resampling(interpolation)
        return img.rotate(angle, method, expand, center, fillcolor=_colour(fill, img))
    middle = np.array([width, height]) / 2
    inverse = _inverse_map(-angle, (0, 0), 1, (0, 0), middle if center is None else center)
    if expand:
        corners = np.array([[0, 0, width, width], [0, height, 0, height]])
        moved = np.linalg.solve(inverse[:, :2], corners - inverse[:, 2:]).round(4)
        width, height = (np.ceil(moved.max(1)) - np.floor(moved.min(1))).astype(int).tolist()
        inverse[:, 2] += inverse[:, :2] @ (middle - [width / 2, height / 2])
    return _warped(img, inverse, height, width, _method(interpolation), fill)


def affine(
    img: Any,
    angle: float,
    translate: Any,
    scale: float,
    shear: Any,
    interpolation: Any = NEAREST,
    fill: Any = None,
    center: Any = None,
) -> Any:
    """Shear, turn clockwise and scale about the centre, then move by (x, y) pixels."""
    if scale <= 0:
        raise ValueError(f"scale must be positive, not {scale}")
    _, height, width = get_dimensions(img)
    shear = (shear, 0) if np.ndim(shear) == 0 else pair(shear)
    center = (width / 2, height / 2) if center is None else center
    inverse = _inverse_map(angle, translate, scale, shear, center)
    if isinstance(img, Tensor):
        return _warped(img, inverse, height, width, _method(interpolation), fill)
    method, colour = _resampling(interpolation), _colour(fill, img)
    return img.transform(img.size, Image.Transform.AFFINE, inverse.ravel(), method, 1, colour)


def _inverse_map(angle: float, translate: Any, scale: float, shear: Any, center: Any) -> Array:
    """The 2 x 3 matrix that takes a point (x, y, 1) of the result to its source."""
    turn, along_x, along_y = map(math.radians, (angle, *shear))
    cos, sin = math.cos(turn), math.sin(turn)
    unturn = np.array([[cos, sin], [-sin, cos]])
    unshear = np.array([[1, math.tan(along_x)], [0, 1]]) @ [[1, 0], [math.tan(along_y), 1]]
    linear = unshear @ unturn / scale
    return np.column_stack([linear, center - linear @ np.add(center, translate)])


def _warped(img: Tensor, inverse: Array, height: int, width: int, method: str, fill: Any) -> Any:
    """Read each pixel of the result from where `inverse` points."""
    if method not in ("NEAREST", "BILINEAR"):
        raise ValueError(f"{method} interpolation needs a PIL image, not a Tensor")
    centres = np.indices((height, width))[::-1] + 0.5
    x, y = np.tensordot(inverse[:, :2], centres, 1) + inverse[:, 2, None, None] - 0.5
    source, (old_height, old_width) = floats(img), img.shape[-2:]
    total: Any = 0
    covered = np.zeros((height, width), source.dtype)
    for rows, row_weight in _neighbours(y, old_height, method):
        for columns, column_weight in _neighbours(x, old_width, method):
            weight = (row_weight * column_weight).astype(source.dtype)
            total, covered = total + source[..., rows, columns] * wrap(weight), covered + weight
    if fill is not None:  # as in torchvision, the edge then fades twice
        total = total * wrap(covered) + wrap(1 - covered) * _channel_values(fill, source)
    return rounded_like(total, img)


def _neighbours(places: Array, length: int, method: str) -> list[tuple[Array, Array]]:
    """The pixels to read along one axis, and their weights, which are 0 outside the image."""
    low = np.floor(places)
    linear = [(low, 1 - (places - low)), (low + 1, places - low)]
    taps: Any = [(np.rint(places), 1.0)] if method == "NEAREST" else linear
    return [(i.clip(0, length - 1).astype(int), w * ((i >= 0) & (i < length))) for i, w in taps]
