"""What `fit` makes sure of before it changes anything."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import nn
from ..arrays import Shape
from ..autograd.modes import no_grad
from ..autograd.tensor import Tensor
from ..nn.module import Module
from ..ops.random import get_rng_state, set_rng_state
from ..optim import Optimizer
from ..optim.lr_scheduler import ReduceLROnPlateau
from ..tree import leaves
from ..utils.data import DataLoader
from .examples import Examples

Criterion = Callable[..., Tensor]
_CLASS_LOSSES = nn.CrossEntropyLoss, nn.NLLLoss
_CLASS_FUNCTIONS = nn.functional.cross_entropy, nn.functional.nll_loss
_ONE_SCORE = (
    "the model gives one output an example, shape {}, but CrossEntropyLoss and NLLLoss need one "
    "for each class, or nothing is learned. Give the last layer an output for each class, or keep "
    "one and use BCEWithLogitsLoss (yes or no) or MSELoss (a quantity)."
)


def check_instances(*parts: Any) -> None:
    for part in parts:
        if isinstance(part, type):
            raise TypeError(f"fit got the class {part.__name__}: pass {part.__name__}(...) instead")


def check_setup(model: Module, optimizer: Optimizer, data: Any, epochs: int, size: Any) -> None:
    is_loader = isinstance(data, DataLoader)
    if is_loader and size is not None:
        raise ValueError("a DataLoader makes its own batches: leave batch_size out")
    if not is_loader and size is None:
        raise ValueError("fit needs a batch_size, unless the data is a DataLoader")
    for name, count in ("epochs", epochs), ("batch_size", 1 if is_loader else size):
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


def check_columns(data: Any, validation: Any) -> None:
    """Data frames become arrays, so their columns must be the same, and in the same order."""
    for ours, theirs in zip(leaves(data), leaves(validation)):
        names = [list(getattr(x, "columns", ())) for x in (ours, theirs)]
        if all(names) and names[0] != names[1]:
            raise ValueError(f"the training columns are {names[0]}, but validation has {names[1]}")


def check_examples(data: Examples, role: str, model: Module, criterion: Criterion) -> None:
    """Try the model, which is in eval mode, and the criterion on two of the examples."""
    # If any label is out of range, one of the extreme ones is.
    labels = data.targets.numpy().reshape(len(data.targets), -1)
    labels = np.where(labels == getattr(criterion, "ignore_index", np.nan), 0, labels)
    rows = [labels.min(1).argmin(), labels.max(1).argmax()][: len(labels)]
    check_batch(data.rows(rows), data, role, model, criterion)


def check_batch(batch: Examples, data: Examples, role: str, model: Module, criterion: Any) -> None:
    """Try the model, which is in eval mode, and the criterion on a batch from the data."""
    try:
        with no_grad():
            _check_loss(criterion, batch.through(model), batch.targets, len(data.targets))
    except (ValueError, IndexError, TypeError) as error:
        error.add_note(f"fit tried some of the {role} {data.shapes()}")
        raise


def _check_loss(criterion: Criterion, outputs: Any, targets: Tensor, count: int) -> None:
    """Errors give the shapes for all `count` examples, not for the few that are tried."""
    by_rows = isinstance(outputs, Tensor) and outputs.shape[:1] == targets.shape[:1]
    if not by_rows:
        return _check_one_number(criterion(outputs, targets))
    all_outputs, all_targets = (count, *outputs.shape[1:]), (count, *targets.shape[1:])
    one_score = outputs.shape[1:2] in ((), (1,))
    if one_score and (isinstance(criterion, _CLASS_LOSSES) or criterion in _CLASS_FUNCTIONS):
        raise ValueError(_ONE_SCORE.format(all_outputs))
    try:
        loss = criterion(outputs, targets)
    except ValueError as error:
        if str(outputs.shape) not in str(error) or str(targets.shape) not in str(error):
            raise
        raise ValueError(
            f"the criterion cannot compare the model's outputs {all_outputs} with the targets "
            f"{all_targets}. {_advice(criterion, all_outputs, all_targets)}"
        ) from None
    _check_one_number(loss)
    if one_score and float(loss) == 0 and _stays_zero(criterion, outputs, targets):
        raise ValueError(_ONE_SCORE.format(all_outputs))


def _check_one_number(loss: Tensor) -> None:
    if loss.numel() != 1:
        raise ValueError(f"the criterion must give one number, not shape {loss.shape}")


def _stays_zero(criterion: Criterion, outputs: Tensor, targets: Tensor) -> bool:
    """Whether the loss is 0 for very different outputs, as a wrapped cross-entropy of one is."""
    swing = np.resize([100, -100], outputs.shape)
    try:
        return all(float(criterion(outputs + sign * swing, targets)) == 0 for sign in (1, -1))
    except ValueError:  # it takes only probabilities
        return False


def _advice(criterion: Criterion, outputs: Shape, targets: Shape) -> str:
    if isinstance(criterion, _CLASS_LOSSES) or criterion in _CLASS_FUNCTIONS:
        return f"Class labels must have shape {outputs[:1] + outputs[2:]}."
    if math.prod(outputs) == math.prod(targets):
        return f"Reshape the targets to {outputs}."
    return "Give the model an output for each target, or use CrossEntropyLoss for class labels."


def takes_lone_row(data: Examples, batch_size: int, model: Module, criterion: Criterion) -> bool:
    """Whether there is a batch of one, and the model trains on it, which batch norm may refuse.

    It raises if the model does not, and no batch is larger. The trial leaves no trace.
    """
    if (len(data.targets) - 1) % batch_size:
        return False
    first = data.rows(slice(1))
    attributes = [(module, dict(vars(module))) for module in model.modules()]
    buffers, generator = [(buffer, buffer.clone()) for buffer in model.buffers()], get_rng_state()
    try:
        criterion(first.through(model), first.targets)
    except (ValueError, IndexError, RuntimeError) as error:
        if min(batch_size, len(data.targets)) > 1:
            return False
        raise ValueError(
            "the model cannot train on a batch of one example (batch norm, for one, needs more): "
            "give fit two examples or more, and a batch_size of 2 or more"
        ) from error
    finally:
        for module, before in attributes:
            vars(module).update(before)
        with no_grad():
            for buffer, values in buffers:
                buffer.copy_(values)
        set_rng_state(generator)
    return True
