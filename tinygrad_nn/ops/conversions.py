"""Turns a Tensor into Python's and NumPy's own things: numbers, lists, arrays, text and pickles."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..autograd.modes import mode
from ..autograd.tensor import Tensor
from ..caller import warn


def numpy(x: Tensor) -> np.ndarray[Any, Any]:
    """A read-only snapshot of the values."""
    snapshot = np.asarray(x._array).view()
    snapshot.flags.writeable = False
    return snapshot


def item(x: Tensor) -> Any:
    """The one value, as a Python number."""
    if x._storage.contents.size != 1:
        raise ValueError(
            f"a tensor of shape {x.shape} is not one number: index it, reduce it "
            "(sum, mean, any, all) or use tolist()"
        )
    return np.asarray(x._array).item()


def tolist(x: Tensor) -> Any:
    """The values as nested lists of Python numbers."""
    return x.numpy().tolist()


def warn_of_lost_gradient(x: Tensor, made: str, fix: str) -> None:
    """Warn if what is being `made` of x cuts it off from a backward pass that is still to come."""
    if mode.grad_enabled and x._node and not x._node.freed:
        warn(
            f"making {made} of a Tensor that requires a gradient drops the gradient. To keep "
            f"it, use {fix}; to mean that, use .item() or .detach()."
        )


def to_array(x: Tensor, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
    if x.requires_grad:
        raise TypeError(
            "making a NumPy array of a Tensor that requires a gradient would drop the "
            "gradient. Use .detach() or .numpy() to mean that, or tn.stack to join Tensors."
        )
    return np.array(x.numpy(), dtype, copy=copy)


def to_bool(x: Tensor) -> bool:
    return bool(x.item())


def to_float(x: Tensor) -> float:
    warn_of_lost_gradient(x, "a Python number", "tn functions in place of math's")
    return float(x.item())


def to_int(x: Tensor) -> int:
    return int(x.item())


def to_index(x: Tensor) -> int:
    if x.dtype.kind == "f" or x._storage.contents.size != 1:
        raise TypeError(f"only one integer can be an index, not {x.dtype} {x.shape}")
    return int(x)


def length(x: Tensor) -> int:
    if not (shape := x._storage.contents.shape):
        raise TypeError("a 0-d tensor has no length: use item()")
    return int(shape[0])


def rows(x: Tensor) -> Iterator[Tensor]:
    return (x[i] for i in range(len(x)))


def formatted(x: Tensor, spec: str) -> str:
    return format(x.item(), spec) if spec or not x.shape else repr(x)


def get_state(x: Tensor) -> tuple[Any, ...]:
    return np.asarray(x._array), x.requires_grad, x._grad, vars(x)


def set_state(x: Tensor, state: tuple[Any, ...]) -> None:
    Tensor.__init__(x, state[0], requires_grad=state[1])
    x._grad = state[2]
    vars(x).update(state[3])
