"""Where a tensor's values are kept. Tensors that share memory in PyTorch share a Storage here.

An array that anything else can see is never changed: a write gives the Storage a new one. So the
graph always holds the values that the forward pass used.
"""

import sys
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Array
from .executor import Value
from .modes import mode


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
    value: Any  # the present contents, as a value that nothing will change

    def __init__(self, contents: Value) -> None:
        self.contents = contents
        self.views: set[weakref.ref[Any]] | None = None  # those that have cached their part

    @property
    def root(self) -> "Storage":
        return self

    def write(self, value: Value) -> None:
        if self.views:
            self.expire_views()
        self.contents = value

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


# A second name for the same slot. The kinds of Storage that may be borrowed give a copy instead.
Storage.value = vars(Storage)["contents"]


def write_all(writes: Sequence[tuple[Storage, Value]]) -> None:
    """Make all of the writes, even if Ctrl-C comes in the middle."""
    try:
        for storage, value in writes:
            storage.write(value)
    except KeyboardInterrupt:
        write_all(writes)
        raise
