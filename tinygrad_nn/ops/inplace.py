"""In-place methods. Each computes a new value and makes the tensor stand for it."""

from collections.abc import Callable
from typing import Any

from ..autograd.tensor import Tensor, array_from, method
from ..autograd.views import View, overwrite, view_of
from . import elementwise, random


def in_place(operation: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, *args, **options: overwrite(x, operation(x, *args, **options))


@method
def copy_(x: Tensor, source: Any) -> Tensor:
    x[...] = source
    return x


method(copy_, "fill_")


@method
def zero_(x: Tensor) -> Tensor:
    return copy_(x, 0)


@method
def add_(x: Tensor, other: Any, *, alpha: float = 1) -> Tensor:
    return overwrite(x, x + (other if alpha == 1 else alpha * other))


@method
def sub_(x: Tensor, other: Any, *, alpha: float = 1) -> Tensor:
    return overwrite(x, x - (other if alpha == 1 else alpha * other))


@method
def uniform_(x: Tensor, a: float = 0.0, b: float = 1.0) -> Tensor:
    return copy_(x, random.rand_like(x) * (b - a) + a)


@method
def normal_(x: Tensor, mean: float = 0.0, std: float = 1.0) -> Tensor:
    return copy_(x, random.randn_like(x) * std + mean)


for _name in ("mul", "div", "pow", "clamp", "clip", "masked_fill", "relu", "sqrt", "exp", "abs"):
    method(in_place(getattr(elementwise, _name)), f"{_name}_")


def _set_data(x: Tensor, value: Any) -> None:
    array = array_from(value, None if isinstance(value, Tensor) or x.dtype.kind != "f" else x.dtype)
    if x.requires_grad and array.dtype.kind != "f":
        raise TypeError(f"a tensor that requires a gradient cannot hold {array.dtype} data")
    if isinstance(x, View):  # as in PyTorch, new data ends the sharing
        x._sever()
    x._assign(array)


Tensor.data = property(  # type: ignore[assignment]
    lambda x: view_of(x, None), _set_data, doc="The values, to read or write outside the graph."
)
