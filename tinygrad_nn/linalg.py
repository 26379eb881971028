"""What courses use of `torch.linalg`."""

from typing import Any, NamedTuple

import numpy as np

from .autograd.tensor import Tensor, tensor_from
from .ops import numpy_functions, products, reductions
from .ops.matrices import (
    cholesky,
    det,
    eigh,
    eigvalsh,
    matrix_power,
    matrix_rank,
    pinv,
    qr,
    slogdet,
    solve,
    svd,
    svdvals,
)
from .ops.products import matmul

__all__ = [
    "cholesky", "cross", "det", "eigh", "eigvalsh", "inv", "lstsq", "matmul", "matrix_norm",
    "matrix_power", "matrix_rank", "norm", "pinv", "qr", "slogdet", "solve", "solve_triangular",
    "svd", "svdvals", "vector_norm",
]  # fmt: skip


class LeastSquares(NamedTuple):
    """As with PyTorch's usual method on a CPU, `residuals` and `singular_values` are empty."""

    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def inv(x: Tensor) -> Tensor:
    """The inverse of each matrix."""
    return products.inverse(x)


def norm(x: Tensor, ord: Any = None, dim: Any = None, keepdim: bool = False) -> Tensor:
    """A vector norm along one axis, or a matrix norm ("fro", "nuc", ±1, ±2 or ±inf) over two."""
    return numpy_functions.norm(tensor_from(x), ord, dim, keepdim)


def vector_norm(x: Tensor, ord: float = 2, dim: Any = None, keepdim: bool = False) -> Tensor:
    """The norm of the elements along `dim`, taken as one vector."""
    return reductions.norm(x, ord, dim, keepdim)


def matrix_norm(x: Tensor, ord: Any = "fro", dim: Any = (-2, -1), keepdim: bool = False) -> Tensor:
    """The norm of each matrix."""
    return norm(x, ord, dim, keepdim)


def cross(x: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """The cross products of the vectors along `dim`."""
    return products.cross(x, other, dim)


def solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """`solve`, with one triangle of A. If `unitriangular`, its diagonal counts as ones."""
    if unitriangular:
        A = A.masked_fill(tensor_from(np.eye(A.shape[-1], dtype=bool)), 1)
    B = B.expand(*[1] * (A.ndim - B.ndim), *B.shape)
    return solve(A.triu() if upper else A.tril(), B, left=left)


def lstsq(A: Tensor, B: Tensor, rcond: float | None = None) -> LeastSquares:
    """The shortest X that brings A X nearest to B."""
    inverse, nothing = pinv(A, rtol=rcond), A.new_zeros(0)
    solution = (inverse @ B[..., None])[..., 0] if B.shape == A.shape[:-1] else inverse @ B
    return LeastSquares(solution, nothing, matrix_rank(A, rtol=rcond), nothing)
