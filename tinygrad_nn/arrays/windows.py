"""Sliding windows over images, which turn convolution into a contraction and pooling into a max."""

from typing import NamedTuple

import numpy as np

from .dispatch import Array, Shape, dispatching


class Window(NamedTuple):
    """The (height, width) of a window, of its steps and of the gaps between its taps."""

    size: tuple[int, int]
    stride: tuple[int, int]
    dilation: tuple[int, int]

    def unfolded(self, shape: Shape) -> Shape:
        """The shape (n, c, rows, columns, *size) of the windows of images (n, c, h, w)."""
        places = [(n - d * (k - 1) - 1) // s + 1 for n, k, s, d in zip(shape[2:], *self)]
        if min(places) < 1:
            raise ValueError(f"a window of {self.size} does not fit in an image of {shape[2:]}")
        return (*shape[:2], *places, *self.size)

    def strides(self, of_images: Shape) -> Shape:
        """The strides that show images as their windows."""
        n, c, h, w = of_images
        return (
            n,
            c,
            h * self.stride[0],
            w * self.stride[1],
            h * self.dilation[0],
            w * self.dilation[1],
        )


def _batch_last(shape: Shape, dtype: np.dtype) -> Array:
    """Zeros with the batch innermost in memory, so that every copy moves long runs."""
    return np.zeros((*shape[1:], shape[0]), dtype).transpose(3, 0, 1, 2)


def _windows_of(images: Array, window: Window) -> Array:
    shape, strides = window.unfolded(images.shape), window.strides(images.strides)
    return np.lib.stride_tricks.as_strided(images, shape, strides)


@dispatching
def unfold(images: Array, *, window: Window) -> Array:
    """Every window of images (n, c, h, w), as (n, c, row, column, i, j)."""
    images = np.ascontiguousarray(images.transpose(1, 2, 3, 0)).transpose(3, 0, 1, 2)
    matrix = _windows_of(images, window).transpose(1, 4, 5, 2, 3, 0).copy()  # as BLAS wants it
    return matrix.transpose(5, 0, 3, 4, 1, 2)


@dispatching
def fold(windows: Array, *, window: Window, shape: Shape) -> Array:
    """Add each window back where it came from: the adjoint of `unfold`."""
    images = _batch_last(shape, windows.dtype)
    places = _windows_of(images, window)
    for i, j in np.ndindex(window.size):
        tap = places[..., i, j]
        tap += windows[..., i, j]
    return images
