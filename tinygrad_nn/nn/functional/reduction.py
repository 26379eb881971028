"""How the losses of single elements become one number."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from ...autograd.tensor import Tensor
from ...caller import warn

F = TypeVar("F", bound=Callable[..., Tensor])


def weighted(x: Tensor, weight: Tensor | None) -> Tensor:
    result = x if weight is None else x * weight
    if result.shape != x.shape:
        raise ValueError(f"the weights stretch a loss of shape {x.shape} to {result.shape}")
    return result


def checked_reduction(reduction: str) -> str:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
    return reduction


def reduced(losses: Tensor, reduction: str, weight: Tensor | None = None) -> Tensor:
    losses = weighted(losses, weight)
    if checked_reduction(reduction) == "none":
        return losses
    return losses.mean() if reduction == "mean" else losses.sum()


def chosen_reduction(reduction: str, size_average: bool | None, reduce: bool | None) -> str:
    """`reduction`, unless one of the two arguments that it replaced in PyTorch is given."""
    if size_average is None and reduce is None:
        return reduction
    averages, reduces = (flag is None or flag for flag in (size_average, reduce))
    reduction = ("mean" if averages else "sum") if reduces else "none"
    warn(f"size_average and reduce are deprecated: write reduction={reduction!r}")
    return reduction


def takes_size_average(loss: F) -> F:
    """Let a loss take the keywords `size_average` and `reduce` in place of `reduction`."""

    @functools.wraps(loss)
    def call(*args: Any, size_average: Any = None, reduce: Any = None, **options: Any) -> Tensor:
        if size_average is not None or reduce is not None:
            options["reduction"] = chosen_reduction("mean", size_average, reduce)
        return loss(*args, **options)

    return cast(F, call)
