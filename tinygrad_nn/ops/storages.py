"""The kinds of Storage that share their values with something else, and writes to a part."""

import math
import weakref
from typing import Any

import numpy as np

from ..arrays import Array, Index, assign, picked_shape
from ..autograd.executor import Value
from ..autograd.graph import Patch
from ..autograd.modes import mode
from ..autograd.storage import Storage

_CHEAP_TO_COPY = 4096  # elements
_SMALL_PART = 4  # a write to less than a quarter of a larger array is made where the array lies


def _unchanging(storage: Storage) -> Value:
    """The contents, or a copy where NumPy code may change them."""
    contents = storage.contents
    return mode.executor.run(np.copy, (contents,), {}) if storage.borrowed else contents


class View(Storage):
    """`op(parent, **options)`: a slice, reshape, transpose or expansion of another Storage."""

    __slots__ = ("__weakref__", "borrowed", "cache", "op", "options", "parent", "root")
    root: Storage
    value = property(_unchanging)

    def __init__(self, parent: Storage, op: Any, options: dict[str, Any], value: Value) -> None:
        self.parent, self.op, self.options = parent, op, options
        self.root, self.borrowed = parent.root, parent.borrowed
        self._keep(value)

    def _keep(self, value: Value) -> None:
        views = self.root.views = self.root.views or set()
        views.add(weakref.ref(self, views.discard))
        self.cache = value

    @property
    def contents(self) -> Value:
        if self.cache is None:
            for view in self.path_from(self.root):
                if view.cache is None:
                    source = view.parent.contents
                    view._keep(mode.executor.run(view.op.forward, (source,), view.options))
        return self.cache

    def path_from(self, ancestor: Storage) -> list["View"]:
        """The views that lead from `ancestor` to this one; none if it is no ancestor."""
        path: list[Any] = [self]
        while type(path[-1]) is View and path[-1] is not ancestor:
            path.append(path[-1].parent)
        return path[-2::-1] if path[-1] is ancestor else []

    def write(self, value: Value) -> None:
        if not _written_in_place(self, (...,), value):
            self.write_through(value)

    def write_through(self, value: Value) -> None:
        """Give the root a new value, in which this part is replaced."""
        for view in reversed(self.path_from(self.root)):
            options = {"op": view.op, **view.options}
            value = mode.executor.run(put_back, (view.parent.contents, value), options)
        self.root.write(value)

    def writable(self) -> Array | None:
        if (whole := self.root.writable()) is None:
            return None
        part = whole
        for view in self.path_from(self.root):
            part = view.op.forward(part, **view.options)
        return part if part.flags.writeable and np.may_share_memory(part, whole) else None


def put_back(parent: Array, part: Array, *, op: Any, **options: Any) -> Array:
    """`parent` with other values in one view of it. A view's derivative rule is the way back."""
    back = op.rule(0)(part, None, parent, **options)
    if type(back) is Patch:
        return assign(parent, back.values, index=back.where)
    if np.size(back) != np.size(parent):
        raise RuntimeError("cannot write to an expanded tensor: clone() it first")
    return back.reshape(parent.shape)


class Borrowed(Storage):
    """A user's NumPy array, as `from_numpy` shares it. Operations work on copies of it."""

    __slots__ = ()
    borrowed, value = True, property(_unchanging)

    def write(self, value: Value) -> None:
        self.contents[...] = mode.executor.read(value)

    def writable(self) -> Array:
        return self.contents


class Snapshot(Storage):
    """An entry of a state dict: it keeps its values, but passes its writes on to the model."""

    __slots__ = ("source",)

    def __init__(self, contents: Value, source: Storage) -> None:
        super().__init__(contents)
        self.source = source

    def write(self, value: Value) -> None:
        self.source.write(value)
        super().write(value)

    def writable(self) -> None:
        return None


def write_part(storage: Storage, index: Index, value: Value) -> None:
    """`contents[index] = value`, at a cost that grows with the part and not with the whole."""
    if not _written_in_place(storage, index, value):
        storage.write(mode.executor.run(assign, (storage.contents, value), {"index": index}))


def _written_in_place(storage: Storage, index: Index, value: Value) -> bool:
    size = math.prod(picked_shape(storage.contents.shape, index))
    if storage.root.contents.size <= max(_CHEAP_TO_COPY, _SMALL_PART * size):
        return False
    numbers = mode.executor.read(value)
    if (array := storage.writable()) is not None:
        array[index] = numbers
    return array is not None
