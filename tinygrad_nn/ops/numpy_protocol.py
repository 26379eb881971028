"""Where NumPy hands over its calls on Tensors.

A call that we can differentiate becomes our operation. Any other is left to NumPy itself, on
read-only values, unless that would drop a gradient.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..autograd.modes import mode
from ..autograd.tensor import Tensor
from .numpy_functions import DISCRETE, FUNCTIONS

# The start of an error about arguments, where Python names our function and not NumPy's.
_CALLEE = re.compile(r"^[\w.<>]+(\(\)(?= (got|missing|takes) )|(?= takes \d))")


def _name(function: Any) -> str:
    """A function as users spell it, such as np.linalg.svd or np.add.reduce."""
    name, owner = function.__name__, getattr(function, "__self__", None)
    if isinstance(owner, np.ufunc):
        return f"{_name(owner)}.{name}"
    module = "numpy" if vars(np).get(name) is function else getattr(function, "__module__", "")
    return f"{(module or '').replace('numpy', 'np', 1)}.{name}".lstrip(".")


def _unwrapped(value: Any, found: list[Tensor]) -> Any:
    """An argument with the values of each Tensor in its place. The Tensors are added to `found`."""
    if isinstance(value, Tensor):
        found.append(value)
        return np.broadcast_to(value._array, (1, *value.shape))[0, ...]  # read-only, even if traced
    if not isinstance(value, Sequence) or isinstance(value, str | bytes):
        return value
    before, items = len(found), [_unwrapped(item, found) for item in value]
    return value if len(found) == before else tuple(items) if isinstance(value, tuple) else items


def _left_to_numpy(function: Callable[..., Any], args: Any, options: Any, why: str) -> Any:
    written: list[Tensor] = []
    target = args[0] if function.__name__ == "at" else options.get("out")  # `at` ignores read-only
    _unwrapped(target, written)
    if written:
        raise TypeError(
            f"{_name(function)} cannot write into a Tensor, as `out` or otherwise: assign the "
            "result, as in x[...] = result"
        )
    read: list[Tensor] = []
    args = _unwrapped(args, read)
    options = {name: _unwrapped(value, read) for name, value in options.items()}
    if mode.grad_enabled and function not in DISCRETE and any(x.requires_grad for x in read):
        raise TypeError(
            f"{_name(function)} would drop the gradient of a Tensor: {why}. Call it on x.detach() "
            "if no gradient is needed. Otherwise build it from the functions that have one, or "
            "declare it with tn.autograd.primitive."
        )
    return function(*args, **options)


def array_function(x: Tensor, function: Any, types: Any, args: Any, options: Any) -> Any:
    """Handle a call such as `np.sum(x)`."""
    why = "it has no derivative here"
    if function in FUNCTIONS:
        try:
            return FUNCTIONS[function](*args, **options)
        except (TypeError, NotImplementedError) as error:  # NumPy may know these arguments
            why = _CALLEE.sub(f"{_name(function)}()", str(error))
    return _left_to_numpy(function, args, options, why)


def array_ufunc(x: Tensor, ufunc: np.ufunc, kind: str, *args: Any, **options: Any) -> Any:
    """Handle a call such as `np.exp(x)`, `np.add.reduce(x)` or `array + x`."""
    if kind != "__call__":
        return array_function(x, getattr(ufunc, kind), (), args, options)
    if options:
        why = f"it has no derivative with {', '.join(options)}= (or in `array += tensor`)"
        return _left_to_numpy(ufunc, args, options, why)
    return array_function(x, ufunc, (), args, {})
