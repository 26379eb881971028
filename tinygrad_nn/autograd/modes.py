"""Per-thread switches: grad mode, in which operations enter the graph, and what executes them."""

import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

from .executor import NUMPY, Executor

F = TypeVar("F", bound=Callable[..., Any])


class _Mode(threading.local):
    grad_enabled = True
    detects_anomalies = False
    generator: Any = None  # of random numbers, in place of the default one that threads share

    @functools.cached_property
    def executor(self) -> Executor:
        return default_executor()


def default_executor() -> Executor:
    """Makes each thread's executor. The tape puts its own class here."""
    return NUMPY


mode = _Mode()


class _Switch:
    """Sets one field of `mode` inside a `with` block or a decorated function."""

    def __init__(self, field: str, value: Any) -> None:
        self.field, self.value = field, value
        self.previous: list[Any] = []

    def __enter__(self) -> None:
        self.previous.append(getattr(mode, self.field))
        vars(mode)[self.field] = self.value  # not a call, after which Ctrl-C could come

    def __exit__(self, *error: object) -> None:
        vars(mode)[self.field] = self.previous[-1]
        self.previous.pop()

    def __call__(self, function: F) -> F:
        if inspect.isgeneratorfunction(function):
            raise TypeError("cannot decorate a generator: use a `with` block inside it")
        field, value = self.field, self.value

        @functools.wraps(function)
        def switched(*args: Any, **kwargs: Any) -> Any:
            fields, previous = vars(mode), getattr(mode, field)
            try:  # unlike a `with` block, this leaves no gap for Ctrl-C
                fields[field] = value
                return function(*args, **kwargs)
            finally:
                fields[field] = previous

        return cast(F, switched)


def grad_mode(enabled: bool) -> _Switch:
    """A block with grad mode on or off. Only in grad mode do operations enter the graph."""
    return _Switch("grad_enabled", enabled)


def executed_by(executor: Executor) -> _Switch:
    """A block whose operations go to another executor, such as `NUMPY`."""
    return _Switch("executor", executor)


def drawing_from(generator: Any) -> _Switch:
    """A block whose random numbers come from this generator, unless they are given another."""
    return _Switch("generator", generator)


@overload
def no_grad() -> _Switch: ...
@overload
def no_grad(function: F) -> F: ...
def no_grad(function: Any = None) -> Any:
    """A block, or a decorator, with grad mode off: results require no gradient."""
    return grad_mode(False)(function) if function else grad_mode(False)


def enable_grad() -> _Switch:
    """A block, or a decorator, that turns grad mode on again inside `no_grad`."""
    return grad_mode(True)


def inference_mode(mode: Any = True) -> Any:
    """The same as `no_grad`."""
    return no_grad(mode) if callable(mode) else grad_mode(not mode)


def detect_anomaly() -> _Switch:
    """A block in which the first operation to make a NaN, forward or backward, raises."""
    return _Switch("detects_anomalies", True)


def is_grad_enabled() -> bool:
    """Whether this thread is in grad mode, in which operations enter the graph."""
    return mode.grad_enabled


class set_grad_enabled(_Switch):
    """Turn grad mode on or off at once; in a `with` block or as a decorator, only for that long."""

    def __init__(self, mode: bool) -> None:
        super().__init__("grad_enabled", bool(mode))
        super().__enter__()

    def __enter__(self) -> None:
        pass

    def __call__(self, function: F) -> F:
        self.__exit__()
        return super().__call__(function)
