"""Sums of products: the one operation behind matmul, einsum, dense layers and convolution."""

import functools
import itertools
import math
import string
from typing import Any

import numpy as np

from .dispatch import Array, Shape, dispatching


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
    swap, multiply, *layouts, shape, order = _batched(spec, a.shape, a.strides, b.shape, b.strides)
    pairs = zip((b, a) if swap else (a, b), layouts)
    product = multiply(*[x.transpose(axes).reshape(sizes) for x, (axes, sizes) in pairs])
    return product.reshape(shape).transpose(order)


@functools.lru_cache(1024)
def _batched(spec: str, a: Shape, a_strides: Shape, b: Shape, b_strides: Shape) -> tuple[Any, ...]:
    """How to make a contraction a product of batches of matrices, and to undo that in its result.

    Axes are grouped in the order in which they lie in memory, so that merging them copies nothing.
    """
    left, right, out = letters(spec)
    size, larger = dict(zip(left + right, a + b)), math.prod(a) > math.prod(b)
    in_a, in_b = _memory_order(left, a_strides), _memory_order(right, b_strides)
    shared = [c for c in (in_a if larger else in_b) if c in left and c in right]
    if swap := larger and not _is_row_by_row(a, a_strides):  # the result has the right one's order
        left, right, in_a, in_b = right, left, in_b, in_a
    batch, summed = [c for c in shared if c in out], [c for c in shared if c not in out]
    rows, columns = [c for c in in_a if c not in right], [c for c in in_b if c not in left]

    def merged(names: str, *groups: list[str]) -> tuple[list[int], list[int]]:
        axes = [names.index(c) for group in groups for c in group]
        return axes, [math.prod(size[c] for c in group) for group in groups]

    layouts = merged(left, batch, rows, summed), merged(right, batch, summed, columns)
    names, multiply = batch + rows + columns, np.matmul if summed else np.multiply
    return swap, multiply, *layouts, [size[c] for c in names], [names.index(c) for c in out]


def _memory_order(names: str, strides: Shape) -> list[str]:
    return sorted(names, key=lambda c: -abs(strides[names.index(c)]))


def _is_row_by_row(shape: Shape, strides: Shape) -> bool:
    axes = [(n, stride) for n, stride in zip(shape, strides) if n > 1]
    return all(outer == n * inner for (_, outer), (n, inner) in itertools.pairwise(axes))


def matmul(a: Array, b: Array) -> Array:
    """`a @ b` as a contraction, for any kind of array."""
    spec, batch = _matmul_spec(a.shape, b.shape)
    if batch is not None:
        a, b = np.broadcast_to(a, batch + a.shape[-2:]), np.broadcast_to(b, batch + b.shape[-2:])
    return contract(a, b, spec=spec)


@functools.lru_cache(1024)
def _matmul_spec(a: Shape, b: Shape) -> tuple[str, Shape | None]:
    """The spec of a product of these shapes, and the batch shape to broadcast both to, if any."""
    if not a or not b or a[-1] != b[-min(2, len(b))]:
        raise ValueError(
            f"cannot multiply matrices of shapes {a} and {b}: the first must have "
            "as many columns as the second has rows. Transpose or reshape one of them."
        )
    row, column, batch = "i" * (len(a) > 1), "j" * (len(b) > 1), None
    if len(a) > 2 and len(b) > 2 and a[:-2] != b[:-2]:
        batch = np.broadcast_shapes(a[:-2], b[:-2])
    of_a, of_b = (string.ascii_uppercase[: len(batch or shape[:-2])] for shape in (a, b))
    return f"{of_a}{row}k,{of_b}k{column}->{of_a or of_b}{row}{column}", batch
