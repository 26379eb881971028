"""Matrix products and their generalisations, all from one primitive."""

import collections
import functools
import math
import string
from typing import Any

import numpy as np

from .. import arrays
from ..arrays import Array
from ..arrays.contraction import letters
from ..autograd.primitive import primitive
from ..autograd.tensor import Tensor, tensor_from
from .naming import with_signature
from .reductions import sum
from .shapes import axis_of, expand, permute, sizes

__all__ = [
    "addmm", "baddbmm", "bmm", "cdist", "cross", "dot", "einsum", "inverse", "kron", "matmul", "mm",
    "mv", "outer", "tensordot", "trace",
]  # fmt: skip


@functools.lru_cache(1024)
def _adjoints(spec: str) -> tuple[str, str, bool]:
    """The specs of the two gradients, and whether g comes first as one would write the second."""
    a, b, out = letters(spec)
    g_first = b[:1] in out
    return f"{out},{b}->{a}", f"{out},{a}->{b}" if g_first else f"{a},{out}->{b}", g_first


def _left_rule(g: Array, out: Array, a: Array, b: Array, *added: Array, spec: str) -> Array:
    return arrays.contract(g, b, spec=_adjoints(spec)[0])


def _right_rule(g: Array, out: Array, a: Array, b: Array, *added: Array, spec: str) -> Array:
    _, adjoint, g_first = _adjoints(spec)
    return arrays.contract(g, a, spec=adjoint) if g_first else arrays.contract(a, g, spec=adjoint)


# The gradient of a contraction is another, in which the output trades places with the argument.
contract = primitive(_left_rule, _right_rule, heavy=True)(arrays.contract)


@primitive(_left_rule, _right_rule, lambda g, out, a, b, c, spec: g, heavy=True)
def affine(a: Array, b: Array, c: Array, *, spec: str) -> Array:
    """A contraction plus c. It makes a dense layer one node, which is cheaper than two."""
    return arrays.contract(a, b, spec=spec) + c


def _operands(*values: Any) -> list[Any]:
    """Tensors, except that arrays stay arrays beside a Tensor, and so adopt its dtype."""
    mixed = any(isinstance(x, Tensor) for x in values)
    return [x if mixed and hasattr(x, "shape") else tensor_from(x) for x in values]


def matmul(a: Any, other: Any) -> Tensor:
    """`a @ other`, for vectors, matrices and batches of matrices."""
    return tensor_from(arrays.matmul(*_operands(a, other)))


def _matmul_of(ndim: int, name: str, a: Tensor, b: Tensor) -> Tensor:
    if a.ndim != ndim or b.ndim != ndim or a.shape[:-2] != b.shape[:-2]:
        raise ValueError(f"{name} takes {ndim}-d tensors, not {a.shape} and {b.shape}: use matmul")
    return matmul(a, b)


def dot(a: Tensor, tensor: Tensor) -> Tensor:
    """The dot product of two vectors."""
    return _matmul_of(1, "dot", a, tensor)


def mm(a: Tensor, mat2: Tensor) -> Tensor:
    """The product of two matrices."""
    return _matmul_of(2, "mm", a, mat2)


def bmm(a: Tensor, mat2: Tensor) -> Tensor:
    """The products of two batches of matrices, pair by pair."""
    return _matmul_of(3, "bmm", a, mat2)


@with_signature
@primitive(lambda g, out, x: -(out.mT @ g @ out.mT), floating=True, checking=True)
def inverse(x: Array) -> Array:
    """The inverse of each matrix."""
    return np.linalg.inv(x)


distances = primitive(
    lambda g, out, a, b, p: arrays.distances_gradient(g, out, a, b, p=p),
    lambda g, out, a, b, p: arrays.distances_gradient(g.mT, out.mT, b, a, p=p),
    floating=True,
)(arrays.distances)


def cdist(a: Tensor, b: Tensor, p: float = 2.0) -> Tensor:
    """The distance, in the p-norm, from each row of a to each row of b."""
    a, b = _operands(a, b)
    if a.ndim < 2 or b.ndim < 2 or a.shape[-1] != b.shape[-1]:
        raise ValueError(
            f"cdist takes rows of points (..., n, features) and (..., m, features), not {a.shape} "
            f"and {b.shape}"
        )
    if not p >= 0:
        raise ValueError(f"cdist needs p of 0 or more, not {p}")
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    stacks = [
        np.broadcast_to(x, (*batch, *x.shape[-2:])).reshape(math.prod(batch), *x.shape[-2:])
        for x in (a, b)
    ]
    return distances(*stacks, p=float(p)).reshape(*batch, a.shape[-2], b.shape[-2])


def outer(a: Tensor, vec2: Tensor) -> Tensor:
    """The matrix of every product a[i] · vec2[j] of two vectors."""
    return einsum("i,j->ij", a, vec2)


def mv(a: Tensor, vec: Tensor) -> Tensor:
    """The product of a matrix and a vector."""
    return einsum("ij,j->i", a, vec)


def _added(x: Tensor, product: Tensor, beta: float, alpha: float) -> Tensor:
    product = product if alpha == 1 else alpha * product
    return product + (x if beta == 1 else beta * x) if beta else product


def addmm(x: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """beta · x + alpha · mat1 @ mat2. If beta is 0, x is not read."""
    return _added(x, mm(mat1, mat2), beta, alpha)


def baddbmm(
    x: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """`addmm`, for batches of matrices."""
    return _added(x, bmm(batch1, batch2), beta, alpha)


def trace(x: Tensor) -> Tensor:
    """The sum of a matrix's diagonal."""
    if x.ndim != 2:
        raise ValueError(f"trace takes a matrix, not shape {x.shape}")
    return sum(x.diag())


def cross(x: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross products of the vectors along `dim`, by default the first axis of size 3."""
    dim = (x.shape.index(3) if 3 in x.shape else -1) if dim is None else dim
    if x.ndim != other.ndim or not x.shape[dim] == other.shape[dim] == 3:
        raise ValueError(f"cross takes vectors of 3, not dim {dim} of {x.shape} and {other.shape}")
    return (x * other.roll(-1, dim) - x.roll(-1, dim) * other).roll(-1, dim)


def kron(x: Tensor, other: Tensor) -> Tensor:
    """The Kronecker product: a block x[i, j] · other for each element of x."""
    ndim = max(x.ndim, other.ndim)
    outside, inside = ((1,) * (ndim - y.ndim) + tuple(y.shape) for y in (x, other))
    blocks = x.reshape([k for n in outside for k in (n, 1)])
    blocks = blocks * other.reshape([k for n in inside for k in (1, n)])
    return blocks.reshape([m * n for m, n in zip(outside, inside)])


def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    """Sum products over the last `dims` axes of a and the first of b, or over two lists of axes."""
    a, b = _operands(a, b)
    if isinstance(dims, int):
        dims = list(range(-dims, 0)), list(range(dims))
    of_a, of_b = ([axis_of(i, x.ndim) for i in sizes([d])] for x, d in zip((a, b), dims))
    if [a.shape[i] for i in of_a] != [b.shape[i] for i in of_b]:
        raise ValueError(f"axes {of_a} of shape {a.shape} do not match axes {of_b} of {b.shape}")
    left, right = string.ascii_lowercase[: a.ndim], list(string.ascii_uppercase[: b.ndim])
    for i, j in zip(of_a, of_b):
        right[j] = left[i]
    out = "".join(c for c in (*left, *right) if (c in left) != (c in right))
    return contract(a, b, spec=f"{left},{''.join(right)}->{out}")


def einsum(equation: str, *operands: Any) -> Tensor:
    """Einstein summation, such as "bij,bjk->bik"."""
    if not isinstance(equation, str):
        raise TypeError('einsum takes its equation first, as a string such as "ij,jk->ik"')
    if len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = tuple(operands[0])
    values = _operands(*operands)
    terms, out = _parse(equation, [x.ndim for x in values])
    size: dict[str, int] = {}
    for term, x in zip(terms, values):
        for c, n in zip(term, x.shape):
            if n != 1 and size.setdefault(c, n) != n:
                raise ValueError(f"in {equation!r}, axis {c!r} has sizes {size[c]} and {n}")
    floats = [x.dtype for x in values if isinstance(x, Tensor) and x.dtype.kind == "f"]
    pending = [
        _diagonals(term, x if isinstance(x, Tensor) else tensor_from(x, *floats[:1]), size)
        for term, x in zip(terms, values)
    ]
    names, result = pending.pop(0)
    while pending:  # prefer an operand that shares an axis, to avoid building an outer product
        turn = max(range(len(pending)), key=lambda i: not set(names).isdisjoint(pending[i][0]))
        other_names, other = pending.pop(turn)
        later = out + "".join(term for term, _ in pending)
        names, result = _summed(names, result, later + other_names)
        other_names, other = _summed(other_names, other, later + names)
        kept = "".join(c for c in dict.fromkeys(names + other_names) if c in later)
        names, result = kept, contract(result, other, spec=f"{names},{other_names}->{kept}")
    names, result = _summed(names, result, out)
    return result if names == out else permute(result, [names.index(c) for c in out])


def _parse(equation: str, ndims: list[int]) -> tuple[list[str], str]:
    """One letter for each axis of each operand and of the output."""
    inputs, arrow, out = equation.replace(" ", "").partition("->")
    terms = inputs.split(",")
    spare = "".join(c for c in string.ascii_letters if c not in equation)
    hidden = [n - len(term) + 3 if "..." in term else 0 for term, n in zip(terms, ndims)]
    dots = spare[: max(0, *hidden)]
    terms = [term.replace("...", dots[len(dots) - n :]) for term, n in zip(terms, hidden)]
    if not arrow:
        counts = collections.Counter(filter(str.isalpha, inputs))
        out = "..." + "".join(sorted(c for c in counts if counts[c] == 1))
    out, used = out.replace("...", dots), set("".join(terms))
    fits = inputs.count(",") + 1 == len(ndims) and list(map(len, terms)) == ndims
    if not fits or not used <= set(string.ascii_letters) or len(used & set(out)) != len(out):
        raise ValueError(
            f"{equation!r} does not describe operands with {ndims} axes: give each axis a letter, "
            "and use each of those at most once in the output"
        )
    return terms, out


def _diagonals(names: str, x: Tensor, size: dict[str, int]) -> tuple[str, Tensor]:
    """Broadcast x to the full sizes, and take the diagonal wherever a letter repeats."""
    shape = tuple(size.get(c, 1) for c in names)
    x = x if x.shape == shape else expand(x, shape)
    unique = "".join(dict.fromkeys(names))
    if unique == names:
        return names, x
    grid = np.indices([size.get(c, 1) for c in unique], sparse=True)
    return unique, x[tuple(grid[unique.index(c)] for c in names)]


def _summed(names: str, x: Tensor, needed: str) -> tuple[str, Tensor]:
    axes = [i for i, c in enumerate(names) if c not in needed]
    return "".join(c for c in names if c in needed), sum(x, axes) if axes else x
