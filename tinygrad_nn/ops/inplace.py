"""In-place methods. Each computes a new value and makes the tensor stand for it."""

from collections.abc import Callable
from typing import Any

from ..autograd.tensor import Tensor, method
from . import elementwise, indexing, random, shapes
from .naming import methods, named
from .views import check_writable, overwrite


def in_place(operation: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, *args, **options: overwrite(x, operation(x, *args, **options))


@method
def copy_(x: Tensor, source: Any) -> Tensor:
    x[...] = source
    return x


@method
def zero_(x: Tensor) -> Tensor:
    return copy_(x, 0)


@method
def addcmul_(x: Tensor, a: Tensor, b: Tensor, *, value: float = 1) -> Tensor:
    return overwrite(x, x + value * a * b)


@method
def addcdiv_(x: Tensor, a: Tensor, b: Tensor, *, value: float = 1) -> Tensor:
    return overwrite(x, x + value * a / b)


@method
def uniform_(x: Tensor, a: float = 0.0, b: float = 1.0) -> Tensor:
    if not a <= b:
        raise ValueError(f"uniform_ needs a <= b, but got {a} and {b}")
    return copy_(x, random.rand_like(x) * (b - a) + a)


@method
def normal_(x: Tensor, mean: float = 0.0, std: float = 1.0) -> Tensor:
    random.check_deviation(std)
    return copy_(x, random.randn_like(x) * std + mean)


methods(fill_=copy_, scatter_=in_place(indexing.scatter))
for _name in ("add", "sub", "mul", "div", "pow", "clamp", "clip", "masked_fill", "relu", "sqrt"):
    method(named(in_place(getattr(elementwise, _name)), f"{_name}_"))


def _reshaping(operation: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reshape_(x: Tensor, *args: Any, **options: Any) -> Tensor:
        check_writable(x)
        before = x.detach()
        before._history, origin = x._node, x._origin
        new = operation(before, *args, **options)
        x.data = new
        if new._node:
            x._rebase(new._node)
        x._origin = origin
        return x

    return reshape_


methods(squeeze_=_reshaping(shapes.squeeze), unsqueeze_=_reshaping(shapes.unsqueeze))


@method
def detach_(x: Tensor) -> Tensor:
    x._history = x._origin = None
    return x
