"""The few array functions that NumPy lacks.

Like NumPy's own, they run on ndarrays, on Tensors and on traced arrays.
"""

import numpy as np

from .contraction import contract, matmul
from .convolution import Sliding, convolve, convolve_back, correlate
from .dispatch import Array, Axes, Shape, cast, is_concrete
from .indexing import Index, assign, gather, is_basic, is_mask, picked_shape, require, scatter_add
from .matrices import cofactors, solution
from .numerics import (
    count,
    erf,
    first_max,
    keep,
    logistic,
    scalars,
    softplus,
    stabilised,
    stretch,
    total,
)
from .pairwise import distances, distances_gradient
from .windows import Window, fold, unfold

__all__ = [
    "Array",
    "Axes",
    "Index",
    "Shape",
    "Sliding",
    "Window",
    "assign",
    "cast",
    "cofactors",
    "contract",
    "convolve",
    "convolve_back",
    "correlate",
    "count",
    "distances",
    "distances_gradient",
    "erf",
    "first_max",
    "fold",
    "gather",
    "is_basic",
    "is_concrete",
    "is_mask",
    "keep",
    "logistic",
    "matmul",
    "picked_shape",
    "require",
    "scalars",
    "scatter_add",
    "softplus",
    "solution",
    "stabilised",
    "stretch",
    "total",
    "unfold",
]  # fmt: skip

# glibc keeps freed blocks for reuse only up to the size of the largest that it has seen freed, and
# at most 32 MiB. Without this, each eager step hands its arrays back and faults them in again.
np.empty(31 << 20, np.uint8)
