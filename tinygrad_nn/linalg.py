"""A little of `torch.linalg`."""

from typing import Any

from .autograd.tensor import Tensor, tensor_from
from .ops import numpy_functions, products


def inv(x: Tensor) -> Tensor:
    """The inverse of each matrix."""
    return products.inverse(x)


def norm(x: Tensor, ord: Any = None, dim: Any = None, keepdim: bool = False) -> Tensor:
    """A vector norm along one axis, or a matrix norm (Frobenius, ±1 or ±inf) over two."""
    return numpy_functions.norm(tensor_from(x), ord, dim, keepdim)
