"""Reading and writing by index, as functions that never change their inputs."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .dispatch import Array, Shape, dispatching

Index: TypeAlias = tuple[Any, ...]
_NOTHING = np.dtype([])  # elements of size 0 take no memory, and no time to copy


def is_basic(index: Index) -> bool:
    """Whether the index holds no array, and so picks no element twice."""
    return all(part is None or part is ... or type(part) in (int, slice) for part in index)


def is_mask(part: Any) -> bool:
    """Whether one part of an index is an array of booleans."""
    return hasattr(part, "dtype") and part.dtype.kind == "b"


@dispatching
def gather(x: Array, *, index: Index) -> Array:
    """`x[index]`. Even one element is a view, unless the index holds an array."""
    part = x[index]
    return part if type(part) is np.ndarray else x[(*index, ...)]


def picked_shape(shape: Shape, index: Index) -> Shape:
    """The shape of `x[index]`, with NumPy's error if the index does not fit."""
    return np.empty(shape, _NOTHING)[index].shape


@dispatching
def scatter_add(*pieces: Array, indices: tuple[Index, ...], shape: Shape) -> Array:
    """Zeros of `shape`, with each piece added at its index: the adjoint of `gather`."""
    out = np.zeros(shape, pieces[0].dtype)
    for piece, index in zip(pieces, indices):
        arrays = [part for part in index if isinstance(part, np.ndarray)]
        if all(part.dtype == bool for part in arrays):
            out[index] += piece
        elif len(index) == 1 and out.ndim > 1 and out.size:  # add.at is fast only on flat arrays
            row = out[0].size
            flat = index[0].astype(np.intp).reshape(-1, 1) * row + np.arange(row)
            np.add.at(out.reshape(-1), flat.reshape(-1), piece.reshape(-1))
        else:
            np.add.at(out, index, piece)
    return out


def pad_zeros(x: Array, widths: Sequence[Sequence[int]]) -> Array:
    """Add (before, after) zeros along each axis. A negative width crops."""
    if any(width > 0 for pair in widths for width in pair):
        shape = tuple(max(a, 0) + n + max(b, 0) for (a, b), n in zip(widths, x.shape))
        inside = tuple(slice(max(a, 0), max(a, 0) + n) for (a, _), n in zip(widths, x.shape))
        x = scatter_add(x, indices=(inside,), shape=shape)
    if any(width < 0 for pair in widths for width in pair):
        x = x[tuple(slice(max(-a, 0), n + min(b, 0)) for (a, b), n in zip(widths, x.shape))]
    return x


@dispatching
def assign(x: Array, values: Array, *, index: Index) -> Array:
    """A copy of `x` after `x[index] = values`."""
    out = np.array(x)
    out[index] = values
    return out


@dispatching
def require(valid: Array, values: Array, *, error: type[Exception], message: str) -> None:
    """Raise unless all of `valid` holds, with the first offender of `values` in the message's {}.

    Unlike an `if`, this check also runs in compiled code.
    """
    if not valid.all():
        raise error(message.format(np.asarray(values)[~valid].flat[0]))
