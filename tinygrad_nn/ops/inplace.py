"""In-place methods. Each computes a new value and makes the tensor stand for it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from ..autograd.tensor import Tensor, tensor_from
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


def copy_(x: Tensor, src: Any, non_blocking: bool = False) -> Tensor:
    """Write the values of `src`, broadcast to the shape of x, into x."""
    x[...] = src
    return x


def fill_(x: Tensor, value: Any) -> Tensor:
    """Set every element to one value."""
    return copy_(x, value)


def zero_(x: Tensor) -> Tensor:
    """Set every element to 0."""
    return copy_(x, 0)


def round_(x: Tensor, *, decimals: int = 0) -> Tensor:
    """Round x to so many decimal places, in place."""
    return overwrite(x, x.round(decimals=decimals))


def fill_diagonal_(x: Tensor, fill_value: Any) -> Tensor:
    """Set the elements whose positions along all the axes are equal."""
    if x.ndim < 2:
        raise ValueError(f"a diagonal needs two axes or more, not shape {x.shape}")
    x[(np.arange(min(x.shape)),) * x.ndim] = fill_value
    return x


def uniform_(x: Tensor, a: float = 0.0, b: float = 1.0, *, generator: Any = None) -> Tensor:
    """Fill x with numbers that are uniform on [a, b)."""
    if not a <= b:
        raise ValueError(f"uniform_ needs a <= b, but got {a} and {b}")
    return copy_(x, random.rand_like(x, generator=generator) * (b - a) + a)


def normal_(x: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Any = None) -> Tensor:
    """Fill x with numbers from a normal distribution."""
    random.check_deviation(std)
    return copy_(x, random.randn_like(x, generator=generator) * std + mean)


def exponential_(x: Tensor, lambd: float = 1.0, *, generator: Any = None) -> Tensor:
    """Fill x with waiting times, at the rate `lambd`."""
    if not lambd > 0:
        raise ValueError(f"exponential_ needs a rate above 0, not {lambd}")
    fractions = random.rand(x.shape, dtype=np.float64, generator=generator)
    return copy_(x, (-fractions).log1p() / -lambd)


def bernoulli_(x: Tensor, p: Any = 0.5, *, generator: Any = None) -> Tensor:
    """Fill x with 1 with probability p, and otherwise with 0."""
    return copy_(x, random.bernoulli(tensor_from(p).expand(x.shape), generator=generator))


def random_(
    x: Tensor, low: int | None = None, to: int | None = None, *, generator: Any = None
) -> Tensor:
    """Fill x with integers from `low` to below `to`. With one bound, they start at 0.

    With none, they go as high as x's dtype counts exactly, and at most to 2**53.
    """
    if low is None and to is None:
        if x.dtype.kind == "f":
            to = 2 ** (np.finfo(x.dtype).nmant + 1)
        else:
            to = 2 if x.dtype == bool else min(np.iinfo(x.dtype).max + 1, 2**53)
    return copy_(x, random.randint(low, to, x.shape, generator=generator))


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


def transpose_(x: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two axes of this tensor."""
    return _reshape_in_place(x, lambda before: before.transpose(dim0, dim1))


def t_(x: Tensor) -> Tensor:
    """Transpose this matrix."""
    return _reshape_in_place(x, lambda before: before.t())


def unsqueeze_(x: Tensor, dim: int) -> Tensor:
    """Insert an axis of size 1 into this tensor."""
    return _reshape_in_place(x, lambda before: before.unsqueeze(dim))
