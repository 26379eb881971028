"""Makes an error about arguments name what the user called, not the helper that received them."""

import functools
import re
from collections.abc import Callable
from typing import Any, TypeVar, cast

from ..autograd.tensor import method

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type[Any])
_CALLEE = re.compile(r"^[\w.<>]+(\(\)(?= (got|missing|takes) )|(?= takes \d))")


def renamed(error: Exception, name: str) -> str:
    """The error's message, with `name` as the callee if it is about a call's arguments."""
    return _CALLEE.sub(f"{name}()", str(error))


def named(function: F, name: str = "") -> F:
    """A function that hands its arguments on, or an alias, under the name that users know."""
    name = name or function.__name__

    @functools.wraps(function, updated=())
    def call(*args: Any, **options: Any) -> Any:
        try:
            return function(*args, **options)
        except TypeError as error:
            error.args = (renamed(error, name),)
            raise

    call.__name__ = call.__qualname__ = name
    return cast(F, call)


def methods(**functions: Callable[..., Any]) -> None:
    """Attach each function to Tensor under its keyword, which its errors then use too."""
    for name, function in functions.items():
        method(named(function, name))


def named_constructor(cls: C) -> C:
    """The same for a class that inherits its `__init__`, or hands arguments on from it."""
    cls.__init__ = named(cls.__init__, cls.__name__)
    return cls
