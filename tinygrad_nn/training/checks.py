"""What `fit` makes sure of before it changes anything."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..autograd.modes import no_grad
from ..autograd.tensor import Tensor, as_tensor, wrap
from ..nn.module import Module
from ..optim import Optimizer
from ..optim.lr_scheduler import ReduceLROnPlateau
from ..utils.data import DataLoader, Dataset, TensorDataset

Examples = tuple[Tensor, Tensor]


def check_instances(*parts: Any) -> None:
    for part in parts:
        if isinstance(part, type):
            raise TypeError(f"fit got the class {part.__name__}: pass {part.__name__}(...) instead")


def check_setup(model: Module, optimizer: Optimizer, **counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, int | np.integer) or count < 1:
            raise ValueError(f"{name} must be an integer of 1 or more, not {count!r}")
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"the third argument must be an optimiser, not {optimizer!r}")
    optimised = {p for group in optimizer.param_groups for p in group["params"]}
    if optimised.isdisjoint(model.parameters()):
        raise ValueError("the optimiser holds none of this model's parameters: make a new one")


def check_schedule(
    scheduler: Any, every: str, optimizer: Optimizer, epochs: int, batches: int
) -> None:
    if every not in ("epoch", "batch", "step"):
        raise ValueError(f"schedule_every must be 'epoch' or 'batch', not {every!r}")
    if scheduler is None:
        return
    if scheduler.optimizer is not optimizer:
        raise ValueError("the scheduler belongs to another optimiser")
    if every != "epoch" and isinstance(scheduler, ReduceLROnPlateau):
        raise ValueError("ReduceLROnPlateau follows each epoch's loss: use schedule_every='epoch'")
    if hasattr(scheduler, "total_steps"):
        left = scheduler.total_steps - scheduler.last_epoch
        if left < (steps := epochs if every == "epoch" else epochs * batches):
            raise ValueError(f"the scheduler has {left} steps left, but training takes {steps}")
        if every == "epoch" and batches > 1 and left == epochs * batches:
            raise ValueError("the scheduler counts batches: pass schedule_every='batch'")


def examples(data: Any, role: str, model: Module, criterion: Callable[..., Tensor]) -> Examples:
    """(inputs, targets) as Tensors that the model, which is in eval mode, is known to accept."""
    pair = data
    if isinstance(data, Dataset):
        plain = type(data).__getitem__ is TensorDataset.__getitem__
        pair = vars(data)["tensors"] if plain else next(iter(DataLoader(data, len(data) or 1)), ())
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise TypeError(f"the {role} data must be (inputs, targets) or a Dataset of such pairs")
    x, y = (_adopted(values, next(model.parameters()).dtype) for values in pair)
    if not x.ndim or not len(x) or x.shape[:1] != y.shape[:1]:
        raise ValueError(
            f"the {role} data needs one target for each input, and at least one, but has inputs "
            f"{x.shape} and targets {y.shape}"
        )
    for name, values in (("inputs", x.numpy()), ("targets", y.numpy())):
        if not np.isfinite(values.min()) or not np.isfinite(values.max()):
            row = np.argwhere(~np.isfinite(values))[0, 0]
            raise ValueError(f"row {row} of the {role} {name} holds NaN or infinity")
    # If any label is out of range, one of the extreme ones is.
    labels = y.numpy().reshape(len(y), -1)
    labels = np.where(labels == getattr(criterion, "ignore_index", np.nan), 0, labels)
    rows = [labels.min(1).argmin(), labels.max(1).argmax()]
    try:
        with no_grad():
            loss = criterion(model(x[rows]), y[rows])
    except (ValueError, IndexError, TypeError) as error:
        error.add_note(f"fit tried two of the {role} inputs {x.shape} and targets {y.shape}")
        raise
    if loss.numel() != 1:
        raise ValueError(f"the criterion must give one number, not shape {loss.shape}")
    return x, y


def _adopted(values: Any, dtype: Any) -> Tensor:
    """A Tensor outside any graph. Floats that are not yet a Tensor take the model's dtype."""
    if isinstance(values, Tensor):
        return wrap(values._array)
    return as_tensor(values, dtype if np.asarray(values).dtype.kind == "f" else None)
