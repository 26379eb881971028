"""The methods that choose which gradients are found, and what becomes of them."""

import weakref
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from ..autograd.modes import mode
from ..autograd.tensor import Tensor

T = TypeVar("T", bound=Tensor)


class Handle(NamedTuple):
    """Returned when a hook is registered: `remove()` takes it off again."""

    remove: Callable[[], object]


def requires_grad_(x: T, requires_grad: bool = True) -> T:
    """Set `requires_grad`, and return the tensor."""
    x.requires_grad = requires_grad
    return x


def detach_(x: Tensor) -> Tensor:
    """Take this tensor itself out of the graph."""
    x._history = x._origin = None
    return x


def retain_grad(x: Tensor) -> None:
    """Have `backward()` fill `.grad` even though this is not a leaf."""
    x._node_for("retain_grad()").owner = weakref.ref(x)


def register_hook(x: Tensor, hook: Callable[[Tensor], Tensor | None]) -> Handle:
    """Call `hook(gradient)` in each backward pass. What it returns replaces the gradient."""
    node = x._node_for("register_hook()")
    node.hooks += (hook,)
    return Handle(lambda: setattr(node, "hooks", tuple(h for h in node.hooks if h is not hook)))


def clear_grad(x: Tensor, set_to_none: bool) -> None:
    """Drop `.grad`, or fill it with zeros: what `zero_grad` does to each parameter."""
    if set_to_none:
        x._grad = None
    elif x._grad is not None:
        x._grad._history = x._grad._origin = None
        x._grad._storage.write(mode.executor.run(np.zeros_like, (x._grad._value,), {}))
