"""Operations that rearrange elements without changing them."""

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Array, Axes, Shape
from ..arrays.layout import simplest
from ..autograd.primitive import Primitive, Rule, primitive
from ..autograd.tensor import Tensor, tensor_from
from .naming import alias
from .views import is_contiguous, strided_view_of, view_of

__all__ = [
    "broadcast_to", "cat", "chunk", "concat", "expand", "expand_as", "flatten", "hstack",
    "meshgrid", "movedim", "permute", "repeat", "reshape", "split", "squeeze", "stack", "t",
    "transpose", "unbind", "unsqueeze", "view", "view_as", "vstack",
]  # fmt: skip


def sizes(given: Sequence[Any]) -> Shape:
    """The integers of either `f(2, 3)` or `f((2, 3))`."""
    nested = len(given) == 1 and isinstance(given[0], (tuple, list))
    return tuple(map(operator.index, given[0] if nested else given))


def size(x: Tensor, dim: int | None = None) -> Any:
    """The shape, or the length of one axis."""
    return x.shape if dim is None else x.shape[dim]


def dim(x: Tensor) -> int:
    """The number of axes."""
    return x.ndim


def shape_of(x: Any) -> Shape:
    """The shape of a Tensor, an array or a list, as a plain tuple, which is quicker than a Size."""
    return x._storage.contents.shape if isinstance(x, Tensor) else np.shape(x)  # type: ignore[no-any-return]


def axis_of(dim: int, ndim: int) -> int:
    """`dim` counted from the front. As in PyTorch, a 0-d tensor accepts 0 and -1."""
    count, dim = ndim or 1, operator.index(dim)
    if not -count <= dim < count:
        raise IndexError(f"dim {dim} is out of range: use {-count} to {count - 1} for {ndim} axes")
    return dim % count


def axes_of(dim: int | Sequence[int] | None, ndim: int) -> Axes:
    """One, several or (for None) all axes, counted from the front and sorted."""
    if dim is None:
        return tuple(range(ndim))
    if type(dim) is int and ndim:
        return (axis_of(dim, ndim),)
    axes = sorted(axis_of(d, ndim) for d in sizes([dim]))
    if len(set(axes)) < len(axes):
        raise ValueError(f"dim {dim} names an axis twice")
    return tuple(axes) if ndim else ()


def along(axis: int, part: Any) -> tuple[Any, ...]:
    """The index that applies `part` to one axis."""
    return (*[slice(None)] * axis, part)


@primitive(lambda g, out, x, shape: g.reshape(x.shape), name="reshape")
def reshaped(x: Array, *, shape: Shape) -> Array:
    return x.reshape(shape)


@primitive(
    lambda g, out, x, axes: np.transpose(g, tuple(map(axes.index, range(len(axes))))),
    name="transpose",
    heavy=True,  # native code reads a transposed weight where it lies, but copies a NumPy view
)
def transposed(x: Array, *, axes: Axes) -> Array:
    return x.transpose(axes)


@primitive(lambda g, out, x, shape: g, name="broadcast")
def broadcast(x: Array, *, shape: Shape) -> Array:
    return np.broadcast_to(x, shape)


def _piece_rule(position: int) -> Rule:
    return lambda g, *values, axis, edges: g[along(axis, slice(*edges[position : position + 2]))]


concatenate = Primitive(
    lambda *pieces, axis, edges: np.concatenate(pieces, axis), _piece_rule, "concatenate"
)


def reshape(x: Tensor, *size: Any, shape: Any = ()) -> Tensor:
    """The same elements in another shape. One size may be -1."""
    return _reshaped(tensor_from(x), sizes(size or [shape]), may_copy=True)


def view(x: Tensor, *size: Any, shape: Any = ()) -> Tensor:
    """Like `reshape`, but the result always shares x's values."""
    x = tensor_from(x)
    return _reshaped(x, sizes(size or [shape]), may_copy=x._storage.borrowed)


def _reshaped(x: Tensor, shape: Shape, may_copy: bool) -> Tensor:
    """A view of x in another shape; or, as in PyTorch, a copy if no strides can express that."""
    if x._layout is None:
        return view_of(x, reshaped, shape=shape)
    try:
        return view_of(x, reshaped, simplest(x._layout.reshape(shape, copy=False)), shape=shape)
    except ValueError:
        return reshaped(x, shape=shape) if may_copy else view_of(x, reshaped, shape=shape)


def view_as(x: Tensor, other: Tensor) -> Tensor:
    """`view` in the shape of another tensor."""
    return view(x, other.shape)


def reshape_as(x: Tensor, other: Tensor) -> Tensor:
    """`reshape` to the shape of another tensor."""
    return reshape(x, other.shape)


def contiguous(x: Tensor) -> Tensor:
    """x if it is laid out row by row, and otherwise a copy that is."""
    return x if is_contiguous(x) else reshaped(x, shape=x.shape)


def flatten(x: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim`."""
    x = tensor_from(x)
    merged = _merged(x._storage.contents.shape, operator.index(start_dim), operator.index(end_dim))
    return _reshaped(x, merged, may_copy=True) if merged else x


@functools.lru_cache(256)
def _merged(shape: Shape, start_dim: int, end_dim: int) -> Shape | None:
    """The flattened shape, if it is another."""
    start, stop = axis_of(start_dim, len(shape)), axis_of(end_dim, len(shape)) + 1
    if start >= stop:
        raise ValueError(f"start_dim {start_dim} comes after end_dim {end_dim}")
    merged = (*shape[:start], math.prod(shape[start:stop]), *shape[stop:])
    return None if merged == shape else merged


def squeeze(x: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    """Drop the axes of size 1, or only those among `dim`."""
    axes = axes_of(dim, x.ndim)
    return reshape(x, [n for i, n in enumerate(x.shape) if n != 1 or i not in axes])


def unsqueeze(x: Tensor, dim: int) -> Tensor:
    """Insert an axis of size 1."""
    axis = axis_of(dim, x.ndim + 1)
    return reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def permute(x: Tensor, *order: Any, dims: Any = ()) -> Tensor:
    """Put the axes in another order."""
    axes = map(axis_of, sizes(order or [dims]), itertools.repeat(x.ndim))
    return strided_view_of(tensor_from(x), transposed, axes=tuple(axes))


def transpose(x: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two axes."""
    axes = _swapped(x.ndim, operator.index(dim0), operator.index(dim1))
    return strided_view_of(tensor_from(x), transposed, axes=axes)


@functools.lru_cache(256)
def _swapped(ndim: int, dim0: int, dim1: int) -> Axes:
    a, b = axis_of(dim0, ndim), axis_of(dim1, ndim)
    return tuple({a: b, b: a}.get(i, i) for i in range(ndim))


def t(x: Tensor) -> Tensor:
    """The transpose of a matrix. A vector or a number stays as it is."""
    if x.ndim > 2:
        raise ValueError(f"t() is for matrices, not shape {x.shape}: use transpose(dim0, dim1)")
    return transpose(x, 0, -1)


def movedim(x: Tensor, source: Any, destination: Any) -> Tensor:
    """Move axes to new places, keeping the others in order."""
    pairs = zip(sizes([destination]), sizes([source]), strict=True)
    moved = {axis_of(new, x.ndim): axis_of(old, x.ndim) for new, old in pairs}
    rest = (i for i in range(x.ndim) if i not in moved.values())
    return permute(x, [moved[i] if i in moved else next(rest) for i in range(x.ndim)])


def expand(x: Tensor, *shape: Any, size: Any = ()) -> Tensor:
    """Stretch axes of size 1, and add leading ones. A size of -1 keeps an axis as it is."""
    wanted = sizes(shape or [size])
    old = (-1,) * (len(wanted) - x.ndim) + x.shape
    stretched = tuple(m if n == -1 else n for n, m in zip(wanted, old))
    return strided_view_of(tensor_from(x), broadcast, shape=stretched)


broadcast_to = alias(expand, "broadcast_to")


def expand_as(x: Tensor, other: Tensor) -> Tensor:
    """`expand` to the shape of another tensor."""
    return expand(x, other.shape)


def repeat(x: Tensor, *repeats: Any) -> Tensor:
    """Tile x, so many times along each axis."""
    counts = sizes(repeats)
    if len(counts) < x.ndim:
        raise ValueError(f"repeat needs a count for each axis of {x.shape}, but got {counts}")
    pairs = list(zip(counts, (1,) * (len(counts) - x.ndim) + x.shape))
    spaced = reshape(x, [size for _, n in pairs for size in (1, n)])
    tiles = broadcast(spaced, shape=tuple(itertools.chain(*pairs)))
    return reshaped(tiles, shape=tuple(count * n for count, n in pairs))


def cat(tensors: Sequence[Any], dim: int = 0, *, axis: int | None = None) -> Tensor:
    """Join tensors along an axis that they have."""
    if not len(tensors):
        raise ValueError("there are no tensors to join")
    pieces = [x if hasattr(x, "shape") else tensor_from(x) for x in tensors]
    pieces = [x for x in pieces if x.shape != (0,)] or pieces  # an empty vector joins anything
    if len({x.ndim for x in pieces}) > 1 or not pieces[0].ndim:
        shapes = sorted({x.shape for x in pieces})
        raise ValueError(f"cannot join shapes {shapes}: use stack to add an axis")
    axis = axis_of(dim if axis is None else axis, pieces[0].ndim)
    edges = (0, *itertools.accumulate(x.shape[axis] for x in pieces))
    return concatenate(*pieces, axis=axis, edges=edges)


concat = alias(cat, "concat")


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join matrices side by side, or vectors end to end."""
    return cat([x if x.ndim else reshape(x, 1) for x in tensors], int(tensors[0].ndim > 1))


def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors one below another, taking a vector as a row."""
    return cat([x if x.ndim > 1 else reshape(x, 1, -1) for x in tensors])


def _slice_rule(position: int) -> Rule:
    return lambda g, *values, axis: g[along(axis, position)]


stacked = Primitive(lambda *pieces, axis: np.stack(pieces, axis), _slice_rule, "stack")


def stack(tensors: Sequence[Any], dim: int = 0, *, axis: int | None = None) -> Tensor:
    """Join tensors of one shape along a new axis."""
    if not len(tensors):
        raise ValueError("there are no tensors to stack")
    dim = dim if axis is None else axis
    return stacked(*tensors, axis=axis_of(dim, tensor_from(tensors[0]).ndim + 1))


def split(
    x: Tensor, split_size: Any = None, dim: int = 0, *, split_size_or_sections: Any = None
) -> tuple[Tensor, ...]:
    """Cut x into pieces of one size (the last may be smaller), or of the sizes listed."""
    if (split_size is None) == (split_size_or_sections is None):  # a method's name, a function's
        raise TypeError("split takes one size, or one list of sizes")
    split_size = split_size_or_sections if split_size is None else split_size
    axis = axis_of(dim, x.ndim)
    length = x.shape[axis]
    if isinstance(split_size, Sequence):
        edges, valid = [0, *itertools.accumulate(split_size)], min(split_size, default=0) >= 0
    else:
        edges, valid = [*range(0, max(length, 1), max(split_size, 1)), length], split_size > 0
    if edges[-1] != length or not valid:
        raise ValueError(f"cannot split an axis of {length} into pieces of {split_size}")
    return tuple(x[along(axis, slice(*pair))] for pair in itertools.pairwise(edges))


def chunk(x: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut x into at most `chunks` pieces of one size (the last may be smaller)."""
    if chunks < 1:
        raise ValueError(f"chunks must be at least 1, not {chunks}")
    length = x.shape[axis_of(dim, x.ndim)]
    return split(x, -(-length // chunks) if length else [0] * chunks, dim)


def unbind(x: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """The slices of x along an axis."""
    axis = axis_of(dim, x.ndim)
    return tuple(x[along(axis, i)] for i in range(x.shape[axis]))


def meshgrid(*vectors: Any, indexing: str = "ij") -> tuple[Tensor, ...]:
    """One grid of coordinates for each vector."""
    if indexing not in ("ij", "xy"):
        raise ValueError(f"indexing must be 'ij' or 'xy', not {indexing!r}")
    given = vectors[0] if isinstance(vectors[0], tuple | list) else vectors
    flat = [flatten(v) for v in given]
    shape = [len(v) for v in flat]
    grids = [expand(reshape(v, -1, *[1] * (len(flat) - 1 - i)), shape) for i, v in enumerate(flat)]
    return tuple(transpose(g, 0, 1) if indexing == "xy" and g.ndim > 1 else g for g in grids)
