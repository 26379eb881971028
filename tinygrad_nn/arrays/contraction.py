"""Sums of products: the one operation behind matmul, einsum, dense layers and convolution."""

import functools
import math
import string

import numpy as np

from .dispatch import Array, dispatching


@functools.lru_cache(1024)
def letters(spec: str) -> tuple[str, str, str]:
    """Split "ik,kj->ij" into "ik", "kj" and "ij"."""
    left, right, out = spec.replace("->", ",").split(",")
    return left, right, out


@functools.lru_cache(1024)
def transposes(spec: str) -> tuple[bool, bool] | None:
    """If the spec is a product of two matrices, whether each is transposed."""
    left, right, out = letters(spec)
    if len(left) == len(right) == len(out) == 2 and out[0] not in right and out[1] not in left:
        return left[0] != out[0], right[1] != out[1]
    return None


@dispatching
def contract(a: Array, b: Array, *, spec: str) -> Array:
    """`np.einsum(spec, a, b)` by one BLAS call. Each letter names an axis of two or three terms."""
    if flips := transposes(spec):
        a, b = a.T if flips[0] else a, b.T if flips[1] else b
        (rows, depth), columns = a.shape, b.shape[1]
        if depth == 1 == len(b):  # `@` has no fast loop for an outer product
            return a * b
        if flips[1] and rows <= 64 and rows < columns and b.size > 4096:
            return (b.T @ a.T).T.copy()  # BLAS repacks the larger matrix faster on the left
        return a @ b
    left, right, out = letters(spec)

    # Group the axes in the order in which they lie in memory, so that merging them copies nothing.
    size = dict(zip(left + right, a.shape + b.shape))
    in_a, in_b = _memory_order(a, left), _memory_order(b, right)
    if a.size > b.size and not a.flags.c_contiguous:  # the result inherits the right one's order
        a, b, left, right, in_a, in_b = b, a, right, left, in_b, in_a
    shared = [c for c in (in_a if a.size > b.size else in_b) if c in left and c in right]
    batch, summed = [c for c in shared if c in out], [c for c in shared if c not in out]
    rows, columns = [c for c in in_a if c not in right], [c for c in in_b if c not in left]

    def merged(x: Array, names: str, *groups: list[str]) -> Array:
        x = x.transpose([names.index(c) for group in groups for c in group])
        return x.reshape([math.prod(size[c] for c in group) for group in groups])

    multiply = np.matmul if summed else np.multiply
    product = multiply(
        merged(a, left, batch, rows, summed), merged(b, right, batch, summed, columns)
    )
    names = batch + rows + columns
    return product.reshape([size[c] for c in names]).transpose([names.index(c) for c in out])


def _memory_order(x: Array, names: str) -> list[str]:
    return sorted(names, key=lambda c: -abs(x.strides[names.index(c)]))


def matmul(a: Array, b: Array) -> Array:
    """`a @ b` as a contraction, for any kind of array."""
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(2, b.ndim)]:
        raise ValueError(
            f"cannot multiply matrices of shapes {a.shape} and {b.shape}: the first must have "
            "as many columns as the second has rows. Transpose or reshape one of them."
        )
    row, column = "i" * (a.ndim > 1), "j" * (b.ndim > 1)
    if a.ndim > 2 and b.ndim > 2 and a.shape[:-2] != b.shape[:-2]:
        common = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = np.broadcast_to(a, common + a.shape[-2:]), np.broadcast_to(b, common + b.shape[-2:])
    of_a, of_b = (string.ascii_uppercase[: max(x.ndim - 2, 0)] for x in (a, b))
    return contract(a, b, spec=f"{of_a}{row}k,{of_b}k{column}->{of_a or of_b}{row}{column}")
