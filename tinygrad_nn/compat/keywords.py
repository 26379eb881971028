"""Lets our functions take the keywords of PyTorch's: `input=`, `other=`, `out=` and so on."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from ..arrays.dtypes import RANK
from ..autograd.modes import mode
from ..autograd.tensor import Tensor

# PyTorch's names for the first and the second operand.
_OPERANDS = ("input", "tensor", "tensors"), ("other", "exponent", "mat2", "vec2", "tensor")
_WITHOUT_EFFECT = "memory_format", "non_blocking", "only_inputs", "pin_memory"


def with_pytorch_keywords(function: Callable[..., Any], module: str) -> Callable[..., Any]:
    """The function as `module` offers it. Keywords that it knows itself are passed on."""
    own = tuple(inspect.signature(function).parameters)

    @functools.wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        if not options:
            return function(*args)
        foreign = [name for name in options if name not in own]
        return (
            _translated(function, args, options, foreign, own)
            if foreign
            else function(*args, **options)
        )

    call.__module__, call.__qualname__ = module, function.__name__  # where pickle will look for it
    return call


def _translated(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    options: dict[str, Any],
    foreign: list[str],
    own: tuple[str, ...],
) -> Any:
    for position, names in enumerate(_OPERANDS):
        for name in foreign:
            if name in names and name in options and len(args) == position:
                args = (*args, options.pop(name))
    for name in set(foreign).intersection(_WITHOUT_EFFECT):
        del options[name]
    if "out" not in foreign or (out := options.pop("out")) is None:
        return function(*args, **options)
    if "requires_grad" in own and isinstance(out, Tensor):  # a factory makes the dtype of `out`
        options.setdefault("dtype", out.dtype)
    result = function(*args, **options)
    if isinstance(result, Tensor):
        return _written(out, result)
    parts = [_written(*pair) for pair in zip(out, result, strict=True)]
    return getattr(result, "_make", tuple)(parts)


def _written(out: Tensor, result: Tensor) -> Tensor:
    if not isinstance(out, Tensor):
        raise TypeError(f"out= takes a Tensor, not a {type(out).__name__}")
    if mode.grad_enabled and (result.requires_grad or out.requires_grad):
        raise RuntimeError("out= has no gradient: assign the result instead, or use no_grad()")
    if RANK[result.dtype.kind] > RANK[out.dtype.kind]:
        raise TypeError(f"a {result.dtype} result does not fit into an out= of {out.dtype}")
    if out.shape == result.shape:
        return out.copy_(result)
    if out.numel():
        raise ValueError(f"out= must be empty or of shape {result.shape}, not {out.shape}")
    out.data = result.astype(out.dtype).clone()
    return out
