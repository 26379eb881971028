"""Linear systems, determinants and decompositions. Leading axes hold a batch of matrices.

The rules follow Giles, "Collected Matrix Derivative Results" (2008). As in PyTorch, a function of
a symmetric matrix reads one triangle, and gives a symmetric gradient.
"""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, cofactors, require, solution
from ..autograd.primitive import compute, primitive
from ..autograd.tensor import Tensor, tensor_from
from .elementwise import floated
from .indexing import pad
from .shapes import cat

__all__ = ["det", "logdet", "matrix_power", "pinverse", "slogdet"]


class SignedLog(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class Eigen(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class SVD(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class QR(NamedTuple):
    Q: Tensor
    R: Tensor


def _eye(a: Array) -> Array:
    return np.eye(a.shape[-1], dtype=a.dtype)


def _symmetric(a: Array) -> Array:
    return (a + a.mT) / 2


def _half_triangle(a: Array) -> Array:
    """What lies below the diagonal, and half of the diagonal."""
    return a * (np.tri(a.shape[-1], dtype=a.dtype) - _eye(a) / 2)


def _over_gaps(a: Array, values: Array) -> Array:
    """a[i, j] / (values[j] − values[i]), for an `a` whose diagonal is 0."""
    return a / (values[..., None, :] - values[..., None] + _eye(a))


def _inverse(a: Array) -> Array:
    return solution(a, _eye(a))


_SOLVE_RULES = (
    lambda g, out, a, b: -solution(a.mT, g) @ out.mT,
    lambda g, out, a, b: solution(a.mT, g),
)
solved_or_nan = primitive(*_SOLVE_RULES, name="solve")(solution)


@primitive(*_SOLVE_RULES, name="solve", floating=True, checking=True)
def solved(a: Array, b: Array) -> Array:
    return np.linalg.solve(a, b)


def solve(A: Any, B: Any, *, left: bool = True) -> Tensor:
    """The X with A X = B, or if not `left` X A = B. B holds matrices, or a vector for each A."""
    A, B = (x if hasattr(x, "shape") else tensor_from(x) for x in (A, B))
    if not left:
        return solved(A.mT, B.mT).mT
    return (
        solved(A, B[..., None])[..., 0] if B.ndim == 1 or B.shape == A.shape[:-1] else solved(A, B)
    )


@primitive(lambda g, out, a: g[..., None, None] * cofactors(a), name="det", floating=True)
def determinant(a: Array) -> Array:
    return np.linalg.det(a)


def _cofactor_rule(g: Array, out: Array, a: Array) -> Array:
    inverse = _inverse(a).mT
    return np.sum(g * out, axis=(-2, -1), keepdims=True) * inverse - inverse @ g.mT @ out


cofactor_matrix = primitive(_cofactor_rule)(cofactors)


@primitive(lambda g, out, a: g[..., None, None] * _inverse(a).mT, floating=True)
def log_abs_det(a: Array) -> Array:
    return np.linalg.slogdet(a)[1]


def _sign_of_det(a: Array) -> Array:
    return np.linalg.slogdet(a)[0]


def det(A: Tensor) -> Tensor:
    """The determinant of each matrix."""
    return determinant(A)


def slogdet(A: Tensor) -> SignedLog:
    """The sign of each determinant, and the logarithm of its size, which does not overflow."""
    size = log_abs_det(A)
    return SignedLog(compute(_sign_of_det, floated(A)), size)


def logdet(A: Tensor) -> Tensor:
    """The logarithm of each determinant: NaN if that is negative."""
    sign, size = slogdet(A)
    return size.masked_fill(sign < 0, np.nan)


def _cholesky_rule(g: Array, out: Array, a: Array) -> Array:
    inverse = _inverse(out)
    return _symmetric(inverse.mT @ _half_triangle(out.mT @ g) @ inverse)


@primitive(_cholesky_rule, name="cholesky", floating=True, checking=True)
def lower_factor(a: Array) -> Array:
    return np.linalg.cholesky(a)


def cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    """The lower triangular L with L Lᵀ = A, for a positive definite A; or, if `upper`, Lᵀ."""
    return lower_factor(A.mT).mT if upper else lower_factor(A)


# Values and vectors are separate primitives, so that the values have a gradient where they repeat.
def _eigenvalue_rule(g: Array, out: Array, a: Array) -> Array:
    vectors = np.linalg.eigh(a)[1]
    return vectors * g[..., None, :] @ vectors.mT


def _eigenvector_rule(g: Array, out: Array, a: Array) -> Array:
    turn = out.mT @ g
    return out @ _over_gaps((turn - turn.mT) / 2, np.linalg.eigvalsh(a)) @ out.mT


@primitive(_eigenvalue_rule, floating=True, checking=True)
def eigenvalues(a: Array) -> Array:
    return np.linalg.eigvalsh(a)


@primitive(_eigenvector_rule, floating=True, checking=True)
def eigenvectors(a: Array) -> Array:
    return np.linalg.eigh(a)[1]


def _as_lower(A: Tensor, UPLO: str) -> Tensor:
    if UPLO.upper() not in ("L", "U"):
        raise ValueError(f"UPLO names the triangle to read, 'L' or 'U', not {UPLO!r}")
    return A if UPLO.upper() == "L" else A.mT


def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues of each symmetric matrix, in rising order."""
    return eigenvalues(_as_lower(A, UPLO))


def eigh(A: Tensor, UPLO: str = "L") -> Eigen:
    """The eigenvalues of each symmetric matrix, rising, and its eigenvectors as columns."""
    return Eigen(eigvalsh(A, UPLO), eigenvectors(_as_lower(A, UPLO)))


def _singular_value_rule(g: Array, out: Array, a: Array) -> Array:
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    return u * g[..., None, :] @ vh


def _singular_vector_rule(g: Array, out: Array, a: Array) -> Array:
    """From Townsend, "Differentiating the Singular Value Decomposition" (2016)."""
    (m, n), s = a.shape[-2:], np.linalg.svd(a, compute_uv=False)
    u, v, gu, gv = out[..., :m, :], out[..., m:, :], g[..., :m, :], g[..., m:, :]
    left, right, row = u.mT @ gu, v.mT @ gv, s[..., None, :]
    turns = (left - left.mT) * row + row.mT * (right - right.mT)
    within = u @ _over_gaps(turns, s**2) @ v.mT
    if m > n:
        return within + (gu - u @ left) / row @ v.mT
    return within + u @ ((gv - v @ right) / row).mT if m < n else within


@primitive(_singular_value_rule, floating=True, checking=True)
def singular_values(a: Array) -> Array:
    return np.linalg.svd(a, compute_uv=False)


@primitive(_singular_vector_rule, floating=True, checking=True)
def singular_vectors(a: Array) -> Array:
    """U on top of V."""
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    return np.concatenate([u, vh.mT], -2)


def _complement_rule(g: Array, out: Array, q: Array) -> Array:
    message = "the columns that complete a basis have no gradient: ask for the reduced matrices"
    require(g == 0, g == 0, error=RuntimeError, message=message)
    return np.zeros_like(q)


@primitive(_complement_rule)
def complement(q: Array) -> Array:
    """Columns that make some orthonormal ones a basis."""
    return np.linalg.qr(q, "complete")[0][..., q.shape[-1] :]


def _completed(q: Tensor) -> Tensor:
    return cat([q, complement(q)], -1) if q.shape[-2] > q.shape[-1] else q


def svdvals(A: Tensor) -> Tensor:
    """The singular values of each matrix, in falling order."""
    return singular_values(A)


def svd(A: Tensor, full_matrices: bool = True) -> SVD:
    """U, S and Vh with U diag(S) Vh = A. With `full_matrices`, U and Vh are square."""
    u, v = singular_vectors(A).split(list(A.shape[-2:]), -2)
    if full_matrices:
        u, v = _completed(u), _completed(v)
    return SVD(u, svdvals(A), v.mT)


def _basis_rule(g: Array, out: Array, a: Array) -> Array:
    lower = _half_triangle(g.mT @ out)
    return solution(out.mT @ a, (g - out @ (lower + lower.mT)).mT).mT


@primitive(_basis_rule, name="qr", floating=True)
def orthonormal_basis(a: Array) -> Array:
    return np.linalg.qr(a)[0]


def qr(A: Tensor, mode: str = "reduced") -> QR:
    """Q with orthonormal columns and an upper triangular R, with Q R = A."""
    if mode not in ("reduced", "complete"):
        raise NotImplementedError(f"qr takes the mode 'reduced' or 'complete', not {mode!r}")
    q = orthonormal_basis(A[..., : A.shape[-2]])
    r = (q.mT @ floated(A)).triu()
    if mode == "reduced":
        return QR(q, r)
    return QR(
        _completed(q), pad(r, [(0, 0)] * (r.ndim - 2) + [(0, q.shape[-2] - q.shape[-1]), (0, 0)])
    )


def _pseudoinverse_rule(g: Array, out: Array, a: Array, *, rtol: float) -> Array:
    """From Golub and Pereyra (1973). It holds while the rank stays the same."""
    left, right = g.mT @ out @ out.mT, out.mT @ (out @ g.mT)
    return left - a @ (out @ left) + right - right @ (out @ a) - out.mT @ (g @ out.mT)


@primitive(_pseudoinverse_rule, name="pinv", floating=True, checking=True)
def pseudoinverse(a: Array, *, rtol: float) -> Array:
    return np.linalg.pinv(a, rtol)


def _tolerance(A: Tensor, rtol: float | None) -> float:
    return float(np.finfo(floated(A).dtype).eps * max(A.shape[-2:]) if rtol is None else rtol)


def pinv(A: Tensor, rcond: float | None = None, *, rtol: float | None = None) -> Tensor:
    """The pseudoinverse. Singular values below `rtol` (or `rcond`) times the largest count as 0."""
    return pseudoinverse(A, rtol=_tolerance(A, rcond if rtol is None else rtol))


def pinverse(x: Tensor, rcond: float = 1e-15) -> Tensor:
    """`linalg.pinv`, with a smaller tolerance."""
    return pinv(x, rcond)


def matrix_rank(A: Tensor, *, rtol: float | None = None) -> Tensor:
    """How many singular values are above `rtol` times the largest."""
    values = svdvals(A.detach())
    return (values > values[..., :1] * _tolerance(A, rtol)).sum(-1)


def matrix_power(A: Tensor, n: int) -> Tensor:
    """Each matrix times itself, n times over. A negative n takes the inverse."""
    if A.ndim < 2 or A.shape[-1] != A.shape[-2]:
        raise ValueError(f"matrix_power takes square matrices, not shape {A.shape}")
    if n < 0:
        return matrix_power(A.inverse(), -n)
    if n < 2:
        return (A if n else tensor_from(_eye(A)).expand(A.shape)).clone()
    half = matrix_power(A, n // 2)
    return half @ half @ A if n % 2 else half @ half
