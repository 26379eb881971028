"""Reading and writing parts of a tensor."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import arrays
from ..arrays import Array, Index, is_basic, is_mask, keep, picked_shape
from ..autograd.graph import SMALL, Patch
from ..autograd.modes import mode
from ..autograd.primitive import Primitive, Rule, check, primitive
from ..autograd.tensor import Tensor, tensor_from, wrap
from .elementwise import where
from .shapes import along, axes_of, axis_of, reshape, sizes
from .storages import View, write_part
from .views import check_writable, is_tracked_write, overwrite, strided_view_of

__all__ = [
    "diag",
    "flip",
    "gather",
    "index_select",
    "repeat_interleave",
    "roll",
    "scatter",
    "tril",
    "triu",
]

select = primitive(lambda g, out, x, index: Patch(g, index), name="index")(arrays.gather)
unfold = primitive(
    lambda g, out, x, window: arrays.fold(g, window=window, shape=x.shape), heavy=True
)(arrays.unfold)
fold = primitive(lambda g, out, x, window, shape: arrays.unfold(g, window=window))(arrays.fold)


def _scatter_rule(position: int) -> Rule:
    return lambda g, *values, indices, shape: arrays.gather(g, index=indices[position])


scatter_add = Primitive(arrays.scatter_add, _scatter_rule, "scatter_add")


def _written_rule(g: Array, out: Array, x: Array, values: Array, *, index: Index) -> Array:
    picked = arrays.gather(g, index=index)
    if is_basic(index):
        return picked
    # Where an index repeats, only the last write reached the output.
    turn = np.arange(np.prod(picked.shape, dtype=int)).reshape(picked.shape)
    last = arrays.assign(np.zeros(g.shape, int), turn, index=index)
    return keep(arrays.gather(last, index=index) == turn, picked)


assign = primitive(
    lambda g, out, x, values, index: arrays.assign(g, np.zeros((), g.dtype), index=index),
    _written_rule,
)(arrays.assign)


def _plain(part: Any) -> Any:
    """One part of an index, as NumPy takes it and as nobody can change it afterwards."""
    if type(part) is int or part is None or part is ...:
        return part
    if isinstance(part, slice):
        ends = part.start, part.stop, part.step
        return slice(*[end if end is None else operator.index(end) for end in ends])
    if isinstance(part, np.integer | int) and not isinstance(part, bool):
        return int(part)
    value = tensor_from(part, int if isinstance(part, list) and not part else None)._value
    array = mode.executor.numbers(value)
    if array.dtype.kind == "f":
        raise IndexError(f"an index must hold integers or booleans, not {array.dtype}: use .long()")
    if array.dtype == np.uint8 and isinstance(part, Tensor):
        raise IndexError("a uint8 index may be positions or a mask: use .long() or .bool()")
    single = not array.ndim and array.dtype != bool and type(array) is np.ndarray
    return int(mode.executor.read(array)) if single else array


def index_from(key: Any) -> Index:
    return tuple(map(_plain, key)) if isinstance(key, tuple) else (_plain(key),)


def _integers_first(index: Index) -> tuple[Index, Index] | None:
    """An index of both integers and arrays, as the two steps that PyTorch takes.

    NumPy counts the integers among the arrays, which can put the axes in another order.
    """
    first: list[Any] = []
    second: list[Any] = []
    for part in index:
        if part is None or part is ... or type(part) is slice:
            first.append(part)
            second.append(part if part is ... else slice(None))
        elif type(part) is int or not (part.ndim or is_mask(part)):
            first.append(part)
        else:
            first += [slice(None)] * (part.ndim if is_mask(part) else 1)
            second.append(part)
    mixed = len(second) < len(index) and not is_basic(tuple(second))
    return (tuple(first), tuple(second)) if mixed else None


def get_item(x: Tensor, key: Any) -> Tensor:
    """`x[key]`: a view for integers and slices, and a copy for positions and masks."""
    index = index_from(key)
    if is_basic(index):
        return strided_view_of(x, select, index=index)
    picked_shape(x.shape, index)  # a bad position raises here, even if the work is put off
    if steps := _integers_first(index):
        return select(select(x, index=steps[0]), index=steps[1])
    if x._node is None:  # spare a borrowed array its copy
        return wrap(select.compute((x._storage.contents,), {"index": index}))
    return select(x, index=index)


def set_item(x: Tensor, key: Any, value: Any) -> None:
    """`x[key] = value`."""
    check_writable(x)
    index = index_from(key)
    if not is_basic(index) and (steps := _integers_first(index)):
        part = select(x, index=steps[0])
        part[steps[1]] = value
        index, value = steps[0], part
    values = tensor_from(value, x.dtype)
    if _is_part(values, x, index) and not is_tracked_write(x, values):
        return  # the end of `x[i] += y`, which has written already
    while values.ndim and values.shape[0] == 1:  # NumPy ignores these; the gradient must too
        values = reshape(values, values.shape[1:])
    mask = index[0] if len(index) == 1 and is_mask(index[0]) else None
    if mask is not None and not values.ndim and mask.shape == x.shape[: mask.ndim]:
        overwrite(x, where(wrap(mask)[(..., *[None] * (x.ndim - mask.ndim))], values, x))
    elif is_tracked_write(x, values):
        picked_shape(x.shape, index)
        overwrite(x, _without_copies(assign(x, values, index=index), x))
    else:
        if values._storage.root is x._storage.root:  # a part of x would keep its array shared
            values = values.clone()
        write_part(x._storage, index, values._value)


def _is_part(part: Tensor, x: Tensor, index: Index) -> bool:
    """Whether `part` is the view `x[index]`."""
    view = part._storage
    if type(view) is not View or view.parent is not x._storage or view.op is not select:
        return False
    return is_basic(index) and bool(view.options["index"] == index)


def _without_copies(result: Tensor, before: Tensor) -> Tensor:
    """Drop the old and new arrays from a write's node, so that filling n rows keeps no n copies.

    The rules of a write need only their shapes.
    """
    if result._node and result.numel() > SMALL:
        hollow = np.broadcast_to(np.zeros((), result.dtype), result.shape)
        _, old, written = result._node.values
        result._node.values = hollow, hollow if before.grad_fn else old, written
    return result


def flip(x: Tensor, *axes: Any, dims: Any = None) -> Tensor:
    """Reverse the order along some axes."""
    axes = axes_of(sizes(axes or [dims]), x.ndim)
    return select(x, index=tuple(slice(None, None, -1 if i in axes else 1) for i in range(x.ndim)))


def take_along_axis(x: Tensor, index: Any, axis: int) -> Tensor:
    """NumPy's function of this name: `index` broadcasts with x along the other axes."""
    if index.ndim != x.ndim:
        raise ValueError(f"an index of shape {index.shape} needs as many axes as {x.shape}")
    grid: list[Any] = list(np.indices((*x.shape[:axis], 1, *x.shape[axis + 1 :]), sparse=True))
    grid[axis] = _plain(index)
    picked_shape(x.shape, tuple(grid))
    return select(x, index=tuple(grid))


def _require_from_zero(index: Array) -> None:
    message = "index {} is negative: count positions from 0"
    arrays.require(index >= 0, index, error=IndexError, message=message)


def positions_from(index: Any) -> Tensor:
    positions = tensor_from(index)
    check(_require_from_zero, positions)
    return positions


def gather(x: Tensor, dim: int, index: Tensor) -> Tensor:
    """For dim=1, `out[i, j] = x[i, index[i, j]]`; likewise for other axes."""
    axis = axis_of(dim, x.ndim)
    if x.ndim == 1 and not index.ndim:
        return gather(x, 0, index[None])[0]
    others = [i for i in range(x.ndim) if i != axis]
    if index.ndim != x.ndim or any(index.shape[i] > x.shape[i] for i in others):
        raise ValueError(f"an index of shape {index.shape} does not fit in {x.shape}")
    if not x.ndim:
        return reshape(x, 1)[positions_from(index)]
    if any(index.shape[i] < x.shape[i] for i in others):
        x = x[tuple(slice(n if i != axis else None) for i, n in enumerate(index.shape))]
    return take_along_axis(x, positions_from(index), axis)


def scatter_index(x: Tensor, dim: int, index: Tensor) -> Index:
    """The places in x that `scatter` writes to."""
    index = index if index.ndim else reshape(index, 1)
    if index.ndim != x.ndim:
        raise ValueError(f"an index of shape {index.shape} needs as many axes as {x.shape}")
    grid: list[Any] = list(np.indices(index.shape, sparse=True))
    grid[axis_of(dim, x.ndim)] = mode.executor.numbers(positions_from(index)._value)
    picked_shape(x.shape, tuple(grid))
    return tuple(grid)


def scatter(x: Tensor, dim: int, index: Tensor, src: Any = None, *, value: Any = None) -> Tensor:
    """A copy of x with, for dim=1, `out[i, index[i, j]] = src[i, j]`, or one `value` for all."""
    if (src is None) == (value is None):
        raise TypeError("scatter takes either src or value")
    values = tensor_from(value if src is None else src, x.dtype)
    values = values[tuple(map(slice, index.shape or (1,)))] if values.ndim else values
    return assign(x, values, index=scatter_index(x, dim, index))


def repeat_interleave(x: Tensor, repeats: Any, dim: int | None = None) -> Tensor:
    """Repeat each slice along `dim` (by default, each element) so many times in a row."""
    x = reshape(x, -1) if dim is None else x
    positions = np.arange(x.shape[axis_of(dim or 0, x.ndim)])
    return index_select(x, dim or 0, wrap(np.repeat(positions, np.asarray(repeats))))


def roll(x: Tensor, shifts: Any, dims: Any = None) -> Tensor:
    """Move the slices along some axes, and bring those that fall off the end round to the start."""
    if dims is None:
        return roll(reshape(x, -1), shifts, 0).reshape(x.shape)
    if len(sizes([shifts])) != len(sizes([dims])):
        raise ValueError(f"roll needs a shift for each dim, not {shifts} for {dims}")
    for shift, dim in zip(sizes([shifts]), sizes([dims])):
        x = index_select(x, dim, wrap(np.roll(np.arange(x.shape[dim]), shift)))
    return x


def index_select(x: Tensor, dim: int, index: Tensor) -> Tensor:
    """The slices of x along `dim` that a vector of positions names."""
    return x[along(axis_of(dim, x.ndim), reshape(positions_from(index), -1))]


def pad(x: Tensor, widths: Sequence[Sequence[int]], value: Any = 0) -> Tensor:
    """Add (before, after) copies of `value` along each axis. A negative width crops."""
    if any(width < 0 for pair in widths for width in pair):
        x = x[tuple(slice(max(-a, 0), n - max(-b, 0)) for (a, b), n in zip(widths, x.shape))]
    widths = [(max(a, 0), max(b, 0)) for a, b in widths]
    shape = tuple(a + n + b for (a, b), n in zip(widths, x.shape))
    inside = tuple(slice(a, a + n) for (a, _), n in zip(widths, x.shape))
    if value == 0:
        return scatter_add(x, indices=(inside,), shape=shape)
    return assign(tensor_from(value, x.dtype).expand(shape), x, index=inside)


def _triangle(x: Tensor, diagonal: int) -> Array:
    if x.ndim < 2:
        raise ValueError(f"a triangle needs a matrix, not shape {x.shape}")
    return np.tri(x.shape[-2], x.shape[-1], diagonal, dtype=bool)


def tril(x: Tensor, diagonal: int = 0) -> Tensor:
    """Zero what lies above a diagonal."""
    return where(_triangle(x, diagonal), x, False)


def triu(x: Tensor, diagonal: int = 0) -> Tensor:
    """Zero what lies below a diagonal."""
    return where(_triangle(x, diagonal - 1), False, x)


def diagonal_index(rows: int, columns: int, offset: int) -> Index:
    steps = np.arange(max(0, min(rows + min(offset, 0), columns - max(offset, 0))))
    return steps - min(offset, 0), steps + max(offset, 0)


def diag(x: Tensor, diagonal: int = 0) -> Tensor:
    """A diagonal of a matrix, or the matrix that has a vector on a diagonal."""
    if x.ndim == 2:
        return select(x, index=diagonal_index(x.shape[0], x.shape[1], diagonal))
    if x.ndim != 1:
        raise ValueError(f"diag needs a vector or a matrix, not shape {x.shape}")
    n = len(x) + abs(diagonal)
    return scatter_add(x, indices=(diagonal_index(n, n, diagonal),), shape=(n, n))
