"""Attaches the operations to Tensor, as methods and as Python's operators."""

from collections.abc import Callable
from typing import Any

from ..autograd.primitive import Primitive
from ..autograd.tensor import Tensor, method
from . import elementwise, indexing, products, random, reductions, shapes
from .inplace import in_place
from .naming import methods
from .views import is_contiguous

Operation = Callable[..., Tensor]
_NOT_METHODS = {
    "cat",
    "concat",
    "stack",
    "hstack",
    "vstack",
    "cdist",
    "meshgrid",
    "einsum",
    "tensordot",
    "where",
}
_ARITHMETIC: dict[str, Operation] = {
    "add": elementwise.plus,
    "sub": elementwise.minus,
    "mul": elementwise.mul,
    "truediv": elementwise.div,
    "floordiv": elementwise.floor_divide,
    "mod": elementwise.remainder,
    "pow": elementwise.pow,
    "and": elementwise.bitwise_and,
    "or": elementwise.bitwise_or,
    "xor": elementwise.bitwise_xor,
    "matmul": products.matmul,
}


def _direct(operation: Operation) -> Operation:
    """A plain function, which Python binds and calls faster than it does a Primitive."""
    if not isinstance(operation, Primitive):
        return operation
    return lambda x, other: operation.apply((x, other), {})


def _reflected(operation: Operation) -> Operation:
    return lambda x, other: operation(other, x)


def _comparison(operation: Operation) -> Callable[[Tensor, Any], Any]:
    """Leave `x == None` and the like to Python."""
    return lambda x, y: NotImplemented if y is None or isinstance(y, str) else operation(x, y)


for _family in (elementwise, indexing, products, reductions, shapes):
    for _name in set(_family.__all__) - _NOT_METHODS:
        method(getattr(_family, _name), _name)
for _name in elementwise.__all__:  # errors say "mul", as users do, where NumPy says "multiply"
    getattr(elementwise, _name).__name__ = _name
for _name, _operation in _ARITHMETIC.items():
    method(_direct(_operation), f"__{_name}__")
    method(_reflected(_operation), f"__r{_name}__")
    method(in_place(_operation), f"__i{_name}__")
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    method(_comparison(getattr(elementwise, _name)), f"__{_name}__")
for _name in ("neg", "abs", "invert"):
    method(getattr(elementwise, _name), f"__{_name}__")
method(lambda x: x, "__pos__")
method(lambda x, value: bool((x == value).any()), "__contains__")
method(random.multinomial)
methods(
    where=lambda x, mask, other: elementwise.where(mask, x, other),
    contiguous=lambda x: x if is_contiguous(x) else shapes.reshaped(x, shape=x.shape),
    reshape_as=lambda x, other: shapes.reshape(x, other.shape),
)
Tensor.T = property(lambda x: shapes.permute(x, *reversed(range(x.ndim))))  # type: ignore[attr-defined]
Tensor.mT = property(lambda x: shapes.transpose(x, -2, -1))  # type: ignore[attr-defined]
