"""Convolution and its two gradients, each as a contraction of windows.

Images are (n, channels, height, width), and filters (out channels, channels / groups, *size).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .contraction import contract, letters
from .dispatch import Array, Shape, dispatching, is_concrete
from .indexing import pad_zeros
from .windows import Window, fold, unfold

_MOST_UNFOLDED = 1 << 24  # elements of windows that NumPy copies out at once
_MOST_WASTE = 1.1  # times the arithmetic, for which a convolution still beats adding windows up


class Sliding(NamedTuple):
    """How filters move over an image, to which `margins` add zeros before and after each axis."""

    window: Window
    margins: tuple[tuple[int, int], ...]
    groups: int


def _grouped(a: Array, b: Array, spec: str, groups: int) -> Array:
    """Contract within each group of channels. They are the first axis, or the one after n."""
    if groups == 1:
        return contract(a, b, spec=spec)

    def split(x: Array, at: int) -> Array:
        return x.reshape(*x.shape[:at], groups, x.shape[at] // groups, *x.shape[at + 1 :])

    terms = letters(spec)
    places = [int(term[0] == "n") for term in terms]
    spec = "{},{}->{}".format(*(term[:at] + "g" + term[at:] for term, at in zip(terms, places)))
    z, at = contract(split(a, places[0]), split(b, places[1]), spec=spec), places[2]
    return z.reshape(*z.shape[:at], groups * z.shape[at + 1], *z.shape[at + 2 :])


def _padded(x: Array, margins: Sequence[Sequence[int]]) -> Array:
    return pad_zeros(x, [(0, 0), (0, 0), *margins])


def _windows(x: Array, sliding: Sliding) -> Array:
    return unfold(_padded(x, sliding.margins), window=sliding.window)


@dispatching
def convolve(x: Array, filters: Array, *, sliding: Sliding) -> Array:
    """x ⋆ filters: the sum of products of each filter with each window."""
    parts = min(len(x), math.ceil(x.size * math.prod(sliding.window.size) / _MOST_UNFOLDED))
    if parts > 1 and is_concrete(x) and is_concrete(filters):
        pieces = np.array_split(x, parts)
        return np.concatenate([convolve(piece, filters, sliding=sliding) for piece in pieces])
    return _grouped(_windows(x, sliding), filters, "nchwij,ocij->nohw", sliding.groups)


@dispatching
def convolve_back(g: Array, filters: Array, *, sliding: Sliding, size: Shape) -> Array:
    """The adjoint of `convolve`, for images of this (height, width): pad(g) ⋆ flip(filters).

    Where that would mostly multiply zeros, each pixel of g adds the filters to its window instead.
    """
    (window, margins, groups), channels = sliding, filters.shape[1] * sliding.groups
    if window.stride == (1, 1) and math.prod(size) <= _MOST_WASTE * math.prod(g.shape[2:]):
        spans = [d * (k - 1) for k, _, d in zip(*window)]
        g = _padded(g, [(span - a, span - b) for span, (a, b) in zip(spans, margins)])
        flipped = np.flip(filters, (2, 3))
        return _grouped(unfold(g, window=window), flipped, "nohwij,ocij->nchw", groups)
    windows = _grouped(g, filters, "nohw,ocij->nchwij", groups)
    shape = len(g), channels, *(a + n + b for n, (a, b) in zip(size, margins))
    return _padded(fold(windows, window=window, shape=shape), [(-a, -b) for a, b in margins])


@dispatching
def correlate(x: Array, g: Array, *, sliding: Sliding) -> Array:
    """The filters' gradient, x ⋆ g: each pixel of g times the window that made it, summed."""
    return _grouped(g, _windows(x, sliding), "nohw,nchwij->ocij", sliding.groups)
