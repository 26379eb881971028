"""Where a tensor's values are kept. Tensors that share memory in PyTorch share a Storage here.

An array that anything else can see is never changed: a write gives the Storage a new one. So the
graph always holds the values that the forward pass used.
"""

import sys
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Array, Index, assign, picked_shape
from .executor import Value
from .graph import Patch
from .modes import mode

_CHEAP_TO_COPY = 4096  # elements
_SMALL_PART = 4  # a write to less than a quarter of a larger array is made where the array lies


def _references(array: Array, passed_on: bool) -> int:
    return _references(array, False) if passed_on else sys.getrefcount(array)


# The counts for an array with one holder. They vary with Python's version.
_holder = [np.empty(0)]
_ONE_HOLDER = _references(_holder[0], False), _references(_holder[0], True)


def is_exclusive(array: Array, passed_on: bool = False) -> bool:
    """Whether only its holder can see `holder.array` or `holder[i]`, which may then be changed.

    If it is `passed_on`, that expression was the argument of the caller.
    """
    return (
        sys.getrefcount(array) == _ONE_HOLDER[passed_on]
        and type(array) is np.ndarray
        and type(array.base) is not np.ndarray
        and array.flags.writeable
    )


class Storage:
    """Holds a value, which a write replaces by another of the same shape and dtype."""

    __slots__ = ("contents", "views")
    borrowed = False  # whether NumPy code may change the contents

    def __init__(self, contents: Value) -> None:
        self.contents = contents
        self.views: set[weakref.ref[View]] | None = None  # those that have cached their part

    @property
    def root(self) -> "Storage":
        return self

    @property
    def value(self) -> Value:
        """The present contents, which nothing will change. They may be pending."""
        return mode.executor.run(np.copy, (self.contents,), {}) if self.borrowed else self.contents

    def write(self, value: Value) -> None:
        if self.views:
            self.expire_views()
        self.contents = value

    def write_part(self, index: Index, value: Value) -> None:
        """`contents[index] = value`, at a cost that grows with the part and not with the whole."""
        size = np.prod(picked_shape(self.contents.shape, index), dtype=int)
        if self.root.contents.size > max(_CHEAP_TO_COPY, _SMALL_PART * size):
            numbers = mode.executor.read(value)
            if (array := self.writable()) is not None:
                array[index] = numbers
                return
        self.replace(mode.executor.run(assign, (self.contents, value), {"index": index}))

    def replace(self, value: Value) -> None:
        """`write`, without looking for a way to do it in place."""
        self.write(value)

    def writable(self) -> Array | None:
        """The contents as an array that may be changed in place, if they can be had so."""
        self.expire_views()
        self.contents = mode.executor.read(self.contents)
        if not is_exclusive(self.contents):
            self.contents = self.contents.copy()
        return self.contents

    def expire_views(self) -> None:
        while self.views:
            if (view := self.views.pop()()) is not None:
                view.cache = None


class View(Storage):
    """`op(parent, **options)`: a slice, reshape, transpose or expansion of another Storage."""

    __slots__ = ("__weakref__", "borrowed", "cache", "op", "options", "parent", "root")
    root: Storage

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
        self.write_part((...,), value)

    def replace(self, value: Value) -> None:
        for view in reversed(self.path_from(self.root)):
            options = {"op": view.op, **view.options}
            value = mode.executor.run(put_back, (view.parent.contents, value), options)
        self.root.write(value)

    def writable(self) -> Array | None:
        part = whole = self.root.writable()
        if whole is None:
            return None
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
    borrowed = True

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


def write_all(writes: Sequence[tuple[Storage, Value]]) -> None:
    """Make all of the writes, even if Ctrl-C comes in the middle."""
    try:
        for storage, value in writes:
            storage.write(value)
    except KeyboardInterrupt:
        write_all(writes)
        raise
