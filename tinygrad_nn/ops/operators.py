"""Makes the methods behind Python's operators, such as `x + y`, `2 * x` and `x += y`."""

from collections.abc import Callable
from typing import Any

from ..autograd.primitive import Primitive
from ..autograd.tensor import Tensor
from .views import overwrite

Operator = Callable[[Tensor, Any], Tensor]


def arithmetic(operation: Callable[[Any, Any], Tensor]) -> tuple[Operator, Operator, Operator]:
    """The three forms of an operator: `x + other`, `other + x` and `x += other`."""

    def reflected(x: Tensor, other: Any) -> Tensor:
        return operation(other, x)

    def augmented(x: Tensor, other: Any) -> Tensor:
        return overwrite(x, operation(x, other))

    return _direct(operation), reflected, augmented


def _direct(operation: Operator) -> Operator:
    """A plain function, which Python binds and calls faster than it does a Primitive."""
    if not isinstance(operation, Primitive):
        return operation
    return lambda x, other: operation.apply((x, other), {})


def comparison(operation: Primitive) -> Operator:
    """An operator such as `x == other`. It leaves `x == None` and the like to Python."""
    return lambda x, y: NotImplemented if y is None or isinstance(y, str) else operation(x, y)


def positive(x: Tensor) -> Tensor:
    """`+x`."""
    return x


def contains(x: Tensor, value: Any) -> bool:
    """`value in x`."""
    return bool((x == value).any())
