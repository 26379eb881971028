"""Tensors that share a Storage, and how a write to one of them enters the graph."""

import functools
from typing import Any

import numpy as np

from ..arrays import Array, Shape
from ..arrays.dtypes import RANK
from ..arrays.layout import simplest
from ..autograd.modes import grad_mode, mode
from ..autograd.primitive import Primitive
from ..autograd.tensor import Tensor, tensor_from, wrap
from .storages import View, put_back


class Origin:
    """The tensor that a view was cut from, by way of any other views, and its node at that time."""

    __slots__ = ("base", "node", "tracked")

    def __init__(self, base: Tensor, tracked: bool) -> None:
        self.base, self.node, self.tracked = base, base._history, tracked  # was it in grad mode?

    def path_to(self, view: Tensor) -> list[View]:
        """The cuts that lead to the view; none if either tensor has been given other data."""
        storage = view._storage
        return storage.path_from(self.base._storage) if isinstance(storage, View) else []

    def follow(self, view: Tensor) -> None:
        """Give the view a new node, cut from the one that a write has given its base."""
        x, self.node = self.base, self.base._history
        if self.tracked and x.grad_fn and (path := self.path_to(view)):
            for cut in path:
                x = grad_mode(True)(cut.op.apply)((x,), cut.options)
            view._rebase(x._history)


def view_of(x: Tensor, op: Primitive, layout: Any = None, **options: Any) -> Tensor:
    """`op(x, **options)`, sharing x's Storage. `layout` is the result's layout."""
    storage = x._storage
    view = op.apply((x,), options) if x._node else wrap(op.compute((storage.contents,), options))
    # `apply` works on a copy of a borrowed array, so that part is left to be cut when it is read.
    view._storage = View(storage, op, options, None if storage.borrowed else view._storage.contents)
    tracked = mode.grad_enabled and (not x._origin or x._origin.tracked)
    view._origin, view._layout = Origin(base_of(x), tracked), layout
    return view


def base_of(x: Tensor) -> Tensor:
    return x._origin.base if x._origin else x


def strided_view_of(x: Tensor, op: Primitive, **options: Any) -> Tensor:
    """`view_of`, for an operation that may change the order in memory, or leave gaps."""
    view = view_of(x, op, **options)
    layout = _row_by_row(x._storage.contents.shape) if x._layout is None else x._layout
    view._layout = simplest(op.forward(layout, **options))
    return view


@functools.lru_cache(16)
def _row_by_row(shape: Shape) -> Array:
    """The usual layout. It is kept, so that to index a large tensor allocates nothing."""
    return np.empty(shape, bool)


def is_contiguous(x: Tensor) -> bool:
    """Whether PyTorch would lay x out row by row, without gaps."""
    return x._layout is None


def set_data(x: Tensor, new: Any) -> None:
    """`x.data = new`: x keeps its place in the graph, and shares the Storage of `new`."""
    if not isinstance(new, Tensor):
        new = tensor_from(new, x.dtype if x.dtype.kind == "f" else None)
    if x.requires_grad and new.dtype.kind != "f":
        raise TypeError(f"a tensor that requires a gradient cannot hold {new.dtype} data")
    if new._storage is not x._storage:  # it is the same at the end of `x.data += y`
        x._storage, x._layout, x._origin = new._storage, new._layout, None


def check_writable(x: Tensor) -> None:
    """Raise if writing into x would change a leaf that requires a gradient, in grad mode."""
    if mode.grad_enabled and (node := base_of(x)._history) and node.op is None:
        raise RuntimeError(
            "a leaf that requires a gradient cannot be changed in place in grad mode: "
            "do it inside `with tn.no_grad():`"
        )


def overwrite(x: Tensor, new: Tensor) -> Tensor:
    """Give x, and all that shares its Storage, the values of `new`: how in-place operations end."""
    check_writable(x)
    old, value = x._storage.contents, new._storage.contents
    if value.shape != old.shape or RANK[value.dtype.kind] > RANK[old.dtype.kind]:
        raise ValueError(
            f"a {new.dtype} result of shape {new.shape} does not fit in place in {x.dtype} of "
            f"shape {x.shape}: write `x = x + y` for `x += y`"
        )
    new = new if value.dtype == old.dtype else new.astype(old.dtype)
    del old  # or the array would not be exclusive
    if is_tracked_write(x, new):
        base, whole = _written_back(x, new)
        base._storage.write(whole._value)
        base._rebase(whole._node)
    else:
        x._storage.write(new._value)
    return x


def is_tracked_write(x: Tensor, new: Tensor) -> bool:
    """Whether writing `new` into x must enter the graph."""
    return mode.grad_enabled and bool(base_of(x)._history or new._node)


def _written_back(x: Tensor, new: Tensor) -> tuple[Tensor, Tensor]:
    """The tensor that x is a view of, and what that becomes when x becomes `new`."""
    if x._origin and not x._origin.tracked:
        raise RuntimeError("this view was made under no_grad, so write to it under no_grad")
    if not x._origin or not (path := x._origin.path_to(x)):
        return x, new
    parents = [x._origin.base]
    for view in path[:-1]:
        parents.append(view.op.apply(parents[-1:], view.options))
    for view, parent in zip(reversed(path), reversed(parents)):
        new = put_back(parent, new, op=view.op, **view.options)
    return parents[0], new
