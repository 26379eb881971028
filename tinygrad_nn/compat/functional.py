"""`autograd.functional`: PyTorch's older way to ask for what `func` computes."""

from collections.abc import Callable
from typing import Any

from .. import func as transforms
from ..autograd.modes import grad_mode


def _at(transform: Any, function: Callable[..., Any], inputs: Any, create_graph: bool) -> Any:
    several = isinstance(inputs, tuple)
    derivative = transform(function, tuple(range(len(inputs))) if several else 0)
    return grad_mode(create_graph)(derivative)(*(inputs if several else [inputs]))


def jacobian(
    func: Callable[..., Any], inputs: Any, create_graph: bool = False, *, vectorize: bool = False
) -> Any:
    """The Jacobian of `func` at a tensor, or at a tuple of them. `vectorize` has no effect."""
    return _at(transforms.jacrev, func, inputs, create_graph)


def hessian(
    func: Callable[..., Any], inputs: Any, create_graph: bool = False, *, vectorize: bool = False
) -> Any:
    """The Hessian of a scalar `func`, with arguments like those of `jacobian`."""
    return _at(transforms.hessian, func, inputs, create_graph)
