"""How PyTorch would lay a tensor out in memory, which decides whether `reshape` shares or copies.

Our arrays lie as NumPy or the compiler finds best. So a layout is a separate, empty array with
PyTorch's strides, or None for the usual row-by-row order.
"""

from collections.abc import Iterable

import numpy as np

from .dispatch import Array, Shape

Layout = Array | None


def simplest(layout: Array) -> Layout:
    """The layout, or None if it is the usual row-by-row one."""
    return None if layout.flags.c_contiguous else layout


def dense_like(layout: Array) -> Layout:
    """A layout without gaps, whose axes are in the same order."""
    return simplest(np.empty_like(layout, bool, "K"))


def elementwise_layout(shape: Shape, operands: Iterable[tuple[Shape, Layout]]) -> Layout:
    """The layout of an elementwise result: the order of its first operand that is not broadcast."""
    for own_shape, layout in operands:
        if own_shape != shape:
            continue
        if layout is None:
            break
        if all(s or n == 1 for s, n in zip(layout.strides, shape)):
            return dense_like(layout)
    return None
