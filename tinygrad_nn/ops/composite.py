"""Layers that are composed of several operations, and that an executor may treat as one."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, ParamSpec, TypeVar

from ..autograd.modes import mode
from ..autograd.tensor import Tensor

P = ParamSpec("P")
R = TypeVar("R")
_SETTINGS = {type, type(None), bool, int, float, str, tuple, FunctionType}


def _row_by_row(result: Any) -> Any:
    """A layer's results are contiguous, whatever the layout of its input."""
    for x in result if type(result) is list else [result]:
        x._layout = None
    return result


def composite(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function that only computes new Tensors from its arguments, and checks no numbers.

    It is called as it stands unless each argument is a Tensor or a plain setting, by position.
    """
    untyped: Callable[..., R] = function

    def with_settings(*tensors: Tensor, settings: tuple[Any, ...]) -> Any:
        given = iter(tensors)
        return _row_by_row(untyped(*[next(given) if x is Tensor else x for x in settings]))

    @functools.wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        tensors = [x for x in args if isinstance(x, Tensor)]
        settings = [Tensor if isinstance(x, Tensor) else x for x in args]
        if options or not tensors or not {*map(type, settings)} <= _SETTINGS:
            return _row_by_row(function(*args, **options))
        return mode.executor.call(with_settings, tensors, {"settings": (*settings,)})

    return call
