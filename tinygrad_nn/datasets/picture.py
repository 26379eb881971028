"""Turns a picture of one digit into the form that MNIST's have."""

import numpy as np

from ..arrays import Array
from ..autograd.tensor import Tensor
from .files import FilePath

_WORKING_SIDE = 400  # pixels
_FAINT = 0.3  # of the strongest ink: anything weaker is paper


def read_picture(path: FilePath) -> Tensor:
    """A digit of any size, place and colour, as a (28, 28) image of light ink on black.

    As in MNIST, it is scaled to fit a box of 20 pixels and centred on its centre of mass.
    """
    from PIL import Image, ImageFilter, ImageOps

    with Image.open(path) as file:
        picture = ImageOps.exif_transpose(file)
    if picture.has_transparency_data:  # any ink stands out from grey
        picture = Image.alpha_composite(
            Image.new("RGBA", picture.size, "grey"), picture.convert("RGBA")
        )
    ink = _ink(np.asarray(picture.convert("F")))
    if not ink.any():
        raise ValueError(f"{path} is blank: it shows no digit")
    digit = ImageOps.contain(Image.fromarray(np.uint8(255 * ink[_extent(ink)])), (100, 100))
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
    ink = np.abs(grey - (plane[0] + plane[1] * rows + plane[2] * columns))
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


def _stroke_width(ink: Array) -> float:
    """Twice the area over the length of the outline."""
    return float(2 * ink.sum() / np.hypot(*np.gradient(ink)).sum())
