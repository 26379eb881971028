"""In-place methods. Each computes a new value and makes the tensor stand for it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from ..autograd.tensor import Tensor
from . import random
from .naming import alias
from .views import check_writable, overwrite

F = TypeVar("F", bound=Callable[..., Tensor])


def in_place(operation: F) -> F:
    """The method that writes an operation's result into its first argument: `add_` for `add`."""
    name = operation.__name__
    renamed = alias(operation, f"{name}_", f"`{name}`, in place: {operation.__doc__}")

    @functools.wraps(renamed, updated=())
    def method(x: Tensor, /, *args: Any, **options: Any) -> Tensor:
        return overwrite(x, renamed(x, *args, **options))

    return cast(F, method)


def copy_(x: Tensor, source: Any) -> Tensor:
    """Write the values of `source`, broadcast to the shape of x, into x."""
    x[...] = source
    return x


def fill_(x: Tensor, value: Any) -> Tensor:
    """Set every element to one value."""
    return copy_(x, value)


def zero_(x: Tensor) -> Tensor:
    """Set every element to 0."""
    return copy_(x, 0)


def addcmul_(x: Tensor, a: Tensor, b: Tensor, *, value: float = 1) -> Tensor:
    """Add value · a · b, in place."""
    return overwrite(x, x + value * a * b)


def addcdiv_(x: Tensor, a: Tensor, b: Tensor, *, value: float = 1) -> Tensor:
    """Add value · a / b, in place."""
    return overwrite(x, x + value * a / b)


def uniform_(x: Tensor, a: float = 0.0, b: float = 1.0) -> Tensor:
    """Fill x with numbers that are uniform on [a, b)."""
    if not a <= b:
        raise ValueError(f"uniform_ needs a <= b, but got {a} and {b}")
    return copy_(x, random.rand_like(x) * (b - a) + a)


def normal_(x: Tensor, mean: float = 0.0, std: float = 1.0) -> Tensor:
    """Fill x with numbers from a normal distribution."""
    random.check_deviation(std)
    return copy_(x, random.randn_like(x) * std + mean)


def _reshape_in_place(x: Tensor, operation: Callable[[Tensor], Tensor]) -> Tensor:
    check_writable(x)
    before = x.detach()
    before._history, origin = x._node, x._origin
    new = operation(before)
    x.data = new
    if new._node:
        x._rebase(new._node)
    x._origin = origin
    return x


def squeeze_(x: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    """Drop this tensor's axes of size 1, or only those among `dim`."""
    return _reshape_in_place(x, lambda before: before.squeeze(dim))


def unsqueeze_(x: Tensor, dim: int) -> Tensor:
    """Insert an axis of size 1 into this tensor."""
    return _reshape_in_place(x, lambda before: before.unsqueeze(dim))
