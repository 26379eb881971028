"""Turns a picture of one digit into the form that MNIST's have."""

import math
from typing import Any

import numpy as np

from ..arrays import Array
from ..autograd.tensor import Tensor
from .files import FilePath, opened

_LONGEST_SIDE = 2048  # pixels: a larger picture is shrunk as it is read
_WORKING_SIDE = 400  # pixels that are sampled along a side to find the paper's shade
_HEIC_BRANDS = b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"
_FAINT = 0.3  # of the strongest ink: anything weaker is paper


def read_picture(path: FilePath) -> Tensor:
    """A digit of any size, place and colour, as a (28, 28) image of light ink on black.

    As in MNIST, it is scaled to fit a box of 20 pixels and centred on its centre of mass.
    """
    from PIL import Image, ImageFilter, ImageOps

    with _open(path) as picture:
        ink = _ink(_grey(picture))
    if not ink.any():
        raise ValueError(f"{path} is blank: it shows no digit")
    ink = ink[_extent(ink)]
    if _is_text(ink > 0):
        raise ValueError(f"{path} seems to show more than a digit: crop it to one digit")
    digit = ImageOps.contain(Image.fromarray(np.uint8(255 * ink)), (100, 100))
    digit = ImageOps.expand(digit, 20)
    while _stroke_width(np.asarray(digit) / 255) < 10 and digit.getbbox() != (0, 0, *digit.size):
        digit = digit.filter(ImageFilter.MaxFilter(3))  # a fine pen would vanish in 20 pixels
    small = np.asarray(
        ImageOps.contain(digit.crop(digit.getbbox()), (20, 20), Image.Resampling.BOX)
    )
    centre = (np.indices(small.shape) * small).sum((1, 2)) / small.sum()
    before = np.clip(np.rint(14 - centre).astype(int), 0, 28 - np.array(small.shape))
    margins = np.stack([before, 28 - before - small.shape], 1)
    return Tensor(np.pad(small / small.max(), margins), dtype=np.float32)


def _open(path: FilePath) -> Any:
    from PIL import Image, UnidentifiedImageError

    try:
        return Image.open(path)
    except UnidentifiedImageError:
        with opened(path) as file:
            start = file.read(12)
        if start[4:8] == b"ftyp" and start[8:] in _HEIC_BRANDS:
            raise ValueError(
                f"{path} is a HEIC photo, which Pillow cannot read: export it as JPEG or PNG"
            ) from None
        raise


def _grey(picture: Any) -> Array:
    """The picture's shades, upright and of a modest size, with anything transparent as paper."""
    from PIL import ImageOps

    factor = math.ceil(max(picture.size) / _LONGEST_SIDE)
    picture.draft("L", [max(side // factor, 1) for side in picture.size])  # JPEG decodes less
    ImageOps.exif_transpose(picture, in_place=True)
    (width, height), transparent = picture.size, picture.has_transparency_data
    factor, strips = math.ceil(max(width, height) / _LONGEST_SIDE), []
    for top in range(0, height, 64 * factor):  # in strips, so that the whole is never copied
        strip = picture.crop((0, top, width, min(top + 64 * factor, height)))
        strip = strip.convert("RGBA").convert("LA") if transparent else strip.convert("F")
        strips.append(np.asarray(strip.reduce(factor), np.float32))
    pixels = np.concatenate(strips)
    return _on_paper(pixels[..., 0], pixels[..., 1] / 255) if transparent else pixels


def _on_paper(shade: Array, opacity: Array) -> Array:
    """Fill a transparent ground with the picture's own paper, or else a shade far from the ink."""
    solid = shade[opacity >= opacity.max() / 2]
    typical = float(np.median(solid))
    has_paper = solid.size > shade.size / 2 and np.ptp(solid) > 255 * _FAINT
    paper = typical if has_paper else 255 * (typical < 128)
    return shade * opacity + paper * (1 - opacity)


def _ink(grey: Array) -> Array:
    """How far each pixel is from the paper, whose shade may change evenly across the picture."""
    rows, columns = np.indices(grey.shape, sparse=True)
    step = max(grey.shape) // _WORKING_SIDE + 1
    sample = [x[::step, ::step].ravel() for x in np.broadcast_arrays(1.0, rows, columns, grey)]
    places, shades = np.stack(sample[:3], 1), sample[3]
    misfit = np.abs(shades - np.median(shades))
    for _ in range(3):  # fit a plane to the half of the pixels that are most like paper
        paper = misfit <= np.median(misfit)
        plane = np.linalg.lstsq(places[paper], shades[paper])[0]
        misfit = np.abs(shades - places @ plane)
    ink = np.abs(grey - np.float32(plane[0] + plane[1] * rows) - np.float32(plane[2] * columns))
    strongest = max(ink.max(), 0.05 * grey.max(), 1e-3)
    return np.clip((ink / strongest - _FAINT) / (0.8 - _FAINT), 0, 1)


def _extent(ink: Array) -> tuple[slice, ...]:
    """The rows and columns that hold the digit, leaving out specks far from it."""
    spans = []
    for profile in (ink.sum(1), ink.sum(0)):
        low, high = np.searchsorted(np.cumsum(profile) / profile.sum(), [0.03, 0.97])
        places = np.flatnonzero(profile)
        reach = (high - low) // 3 + 2
        near = places[(low - reach <= places) & (places <= high + reach)]
        spans.append(slice(near[0], near[-1] + 1))
    return tuple(spans)


def _is_text(inked: Array) -> bool:
    """Whether the marks are several characters. Coarse views close the gaps in a grainy stroke."""
    height, width = inked.shape
    coarse = _coarse(inked, 40)
    share = np.cumsum(coarse.sum(0)) / coarse.sum()
    parted = (~coarse.any(0) & (share > 0.25) & (share < 0.75)).any()
    is_line = width > 3 * height or (width > height and parted)
    is_block = width > max(height / 2, 40) and _coarse(inked, 20).mean() > 0.9
    is_small_print = _crossings(inked) > 12 and inked.mean() < 0.4 * coarse.mean()
    return bool(is_line or is_block or is_small_print or _crossings(coarse) > 4)


def _coarse(inked: Array, cells: int) -> Array:
    """Which squares hold any ink, with at most `cells` of them along the longer side."""
    side = max(max(inked.shape) / cells, 1)
    for axis, length in enumerate(inked.shape):
        inked = np.logical_or.reduceat(inked, np.arange(0, length - 0.5, side).astype(int), axis)
    return inked


def _crossings(inked: Array) -> float:
    """How many strokes a row, or a column, crosses on average. In a digit it is up to 3."""
    return max(
        float(np.diff(lines[lines.any(1)], prepend=False, append=False).sum(1).mean() / 2)
        for lines in (inked, inked.T)
    )


def _stroke_width(ink: Array) -> float:
    """Twice the area over the length of the outline."""
    return float(2 * ink.sum() / np.hypot(*np.gradient(ink)).sum())
