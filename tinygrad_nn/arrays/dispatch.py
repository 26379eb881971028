"""Lets a function of ours be overridden through `__array_function__`, as NumPy's are."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # an ndarray, a Tensor or a traced array
Shape: TypeAlias = tuple[int, ...]
Axes: TypeAlias = tuple[int, ...]


_PLAIN = {np.ndarray, int, slice}


def is_concrete(array: Array) -> bool:
    """Whether this is NumPy's own array or scalar, whose numbers can be read now."""
    return type(array) is np.ndarray or isinstance(array, np.generic)


def cast(value: Any, dtype: Any) -> Array:
    """A number or any kind of array, as an array of `dtype`."""
    if not hasattr(value, "astype"):
        return np.asarray(value, dtype)
    return (
        value
        if type(value) is np.ndarray and value.dtype is dtype
        else value.astype(dtype, copy=False)
    )


def _overriders(values: Iterable[Any]) -> list[Any]:
    found = []
    for value in values:
        kind = type(value)
        if kind is tuple:
            found += _overriders(value)
        elif kind not in _PLAIN and hasattr(kind, "__array_function__"):
            found.append(value)
    return found


def dispatching(function: Callable[..., Array]) -> Callable[..., Array]:
    """Run `function` on ndarrays, and hand the call to any other kind of array among its inputs.

    Of the options, only `index` and `indices` can hold arrays.
    """

    @functools.wraps(function)
    def dispatcher(*args: Any, **options: Any) -> Array:
        for x in args:
            if type(x) is not np.ndarray:
                break
        else:
            if "index" not in options and "indices" not in options:
                return function(*args, **options)
        if not (others := _overriders((*args, *options.values()))):
            return function(*args, **options)
        first = max(others, key=lambda other: other.__array_priority__)
        return first.__array_function__(dispatcher, (type(first),), args, options)

    return dispatcher
