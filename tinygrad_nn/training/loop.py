"""`fit`: the loop over epochs and batches."""

import contextlib
import inspect
import math
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import nn
from ..arrays import Array, require
from ..arrays.dtypes import float64, int64
from ..autograd.executor import NUMPY
from ..autograd.modes import enable_grad, executed_by, mode, no_grad
from ..autograd.primitive import check
from ..autograd.tensor import Tensor
from ..ops.creation import arange, zeros
from ..ops.random import randperm
from ..ops.shapes import cat, split
from ..optim import Optimizer
from ..optim.lr_scheduler import ReduceLROnPlateau
from ..tape import Compiled
from . import checks
from .checks import Criterion
from .examples import Examples, may_change, read_examples
from .history import History

Batches = list[tuple[int, int]]  # a size, and how many batches have it
_STRETCH = 0.02  # seconds in native code between looks at Ctrl-C and the progress bar
_VALIDATION_BATCH = 200
_THRESHOLDS: dict[Any, float] = {nn.BCELoss: 0.5, nn.functional.binary_cross_entropy: 0.5}
_THRESHOLDS |= {nn.BCEWithLogitsLoss: 0, nn.functional.binary_cross_entropy_with_logits: 0}
_DIVERGED = (
    "the loss became {}, so training stopped before that step. NaN or infinity usually means "
    "that the learning rate is too high, or that the inputs need scaling."
)


def _require_finite(loss: Array) -> None:
    require(np.isfinite(loss), loss, error=RuntimeError, message=_DIVERGED)


class _Epochs:
    """Trains for an epoch at a time.

    Its step finds its own batch, so native code can repeat it without coming back to Python.
    """

    def __init__(
        self,
        model: nn.Module,
        criterion: Criterion,
        optimizer: Optimizer,
        data: Examples,
    ) -> None:
        x, y = self.data = data
        order, position, loss_sum = self.state = (
            arange(len(x)),
            zeros((), dtype=int64),
            zeros((), dtype=float64),
        )

        def step(offsets: Tensor) -> None:
            rows, size = order[position + offsets], len(offsets)
            loss = criterion(model(x[rows]), y[rows])
            check(_require_finite, loss)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()  # last, so that compiled code need not store the gradients
            position.add_(size)
            loss_sum.add_(loss.detach().reshape(()).double() * size)

        self.step, self.stretch = Compiled(step), 1

    def refill(self, data: Examples) -> None:
        """Put new examples into the Tensors that the step reads."""
        for held, new in zip((*self.data, self.state[0]), (*data, arange(len(data[0])))):
            if (held.shape, held.dtype) == (new.shape, new.dtype):
                held._storage.write(new._value)  # so the step is still replayed
            else:
                held.data = new

    def run(
        self, batches: Batches, shuffle: bool, after_batch: Any, advance: Callable[[int], Any]
    ) -> float:
        """Train for one epoch, and return the mean loss."""
        order, position, loss_sum = self.state
        if shuffle:
            order.copy_(randperm(len(order)))
        position.zero_()
        loss_sum.zero_()
        for size, left in batches:
            offsets = arange(size)
            while left:
                times, start = min(left, self.stretch), time.perf_counter()
                if after_batch:
                    for _ in range(times):
                        self.step(offsets)
                        after_batch()
                else:
                    self.step.repeat(times, offsets)
                pace = max(time.perf_counter() - start, 1e-6) / times
                self.stretch, left = math.ceil(_STRETCH / pace), left - times
                advance(times)
        return float(loss_sum) / len(order)


def _batches(rows: int, size: int, lone_row: bool) -> Batches:
    """Unless `lone_row` allows a last batch of one, that row joins the batch before."""
    whole, rest = divmod(rows, size)
    if whole and rest == 1 and not lone_row:
        whole, rest = whole - 1, size + 1
    return [(size, whole), (rest, int(rest > 0))]


@contextlib.contextmanager
def _switched(model: nn.Module, training: bool) -> Iterator[None]:
    """Switch the model for a while. One that is already training keeps any layer that is not."""
    modes = [(module, module.training) for module in model.modules()]
    try:
        if not (training and model.training):
            model.train(training)
        yield
    finally:
        for module, before in modes:
            module.training = before


def _accuracy(outputs: Tensor, targets: Tensor, criterion: Criterion) -> float | None:
    """The share of right answers, if the targets are classes."""
    y, scores = targets.numpy(), outputs.numpy()
    threshold = _THRESHOLDS.get(criterion if inspect.isfunction(criterion) else type(criterion))
    if y.dtype.kind in "iu" and scores.ndim == y.ndim + 1:
        counted = y != getattr(criterion, "ignore_index", -100)
        right = (scores.argmax(1) == y)[counted]
    elif scores.shape != y.shape or not np.isin(y, (0, 1)).all():
        return None
    elif y.ndim == 2 and y.shape[1] > 1 and (y.sum(1) == 1).all():
        right = scores.argmax(1) == y.argmax(1)
    elif threshold is not None:
        right = (scores > threshold) == y
    else:
        return None
    return float(right.mean())


def fit(
    model: nn.Module,
    criterion: Criterion,
    optimizer: Optimizer,
    data: Any,
    *,
    epochs: int,
    batch_size: int,
    shuffle: bool = True,
    validation: Any = None,
    scheduler: Any = None,
    schedule_every: str = "epoch",
    progress: bool = True,
    compile: bool = True,
) -> History:
    """Train `model` on `data`, which is (inputs, targets), by the usual loop over batches.

    A Dataset of such pairs is read anew for each epoch, so it may augment them. `validation` is
    more such data, measured after each epoch. `scheduler` is stepped every "epoch" or every
    "batch". The model ends in the mode that it came in, also after Ctrl-C.
    """
    from tqdm.auto import tqdm

    model = vars(model)["function"] if isinstance(model, Compiled) else model
    checks.check_instances(model, criterion, optimizer, scheduler)
    checks.check_setup(model, optimizer, epochs=epochs, batch_size=batch_size)
    history, by_batch = History(), scheduler is not None and schedule_every != "epoch"
    batch_size, dtype = int(batch_size), next(model.parameters()).dtype
    with _switched(model, False):
        examples = read_examples(data, "training", dtype)
        checks.check_examples(examples, "training", model, criterion)
        if validation is not None:
            held_out = read_examples(validation, "validation", dtype)
            checks.check_examples(held_out, "validation", model, criterion)
    with _switched(model, True), enable_grad(), executed_by(mode.executor if compile else NUMPY):
        has_lone_row = (len(examples[0]) - 1) % batch_size == 0
        lone_row = has_lone_row and checks.takes_lone_row(examples, batch_size, model, criterion)
        batches = sum(count for _, count in _batches(len(examples[0]), batch_size, lone_row))
        checks.check_schedule(scheduler, schedule_every, optimizer, epochs, batches)
        optimizer.zero_grad()
        training, predict = _Epochs(model, criterion, optimizer, examples), Compiled(model)
        with tqdm(total=epochs * batches, unit="batch", leave=False, disable=not progress) as bar:
            for epoch in range(1, epochs + 1):
                if epoch > 1 and may_change(data):
                    training.refill(read_examples(data, "training", dtype))
                if epoch > 1 and may_change(validation):
                    held_out = read_examples(validation, "validation", dtype)
                sizes = _batches(len(training.data[0]), batch_size, lone_row)
                after_batch = scheduler.step if by_batch else None
                history.loss.append(training.run(sizes, shuffle, after_batch, bar.update))
                if validation is not None:
                    with _switched(model, False):
                        _validate(predict, criterion, held_out, batch_size, history)
                if isinstance(scheduler, ReduceLROnPlateau):
                    scheduler.step((history.validation_loss or history.loss)[-1])
                elif scheduler is not None and not by_batch:
                    scheduler.step()
                if progress:
                    bar.write(f"epoch {epoch}/{epochs}: {history.latest()}", sys.stdout)
    return history


def _validate(
    predict: Compiled, criterion: Criterion, data: Examples, batch_size: int, history: History
) -> None:
    x, y = data
    with no_grad():
        batches = _batches(len(x), _VALIDATION_BATCH, lone_row=False)
        parts = split(x, [size for size, count in batches for _ in range(count)])
        outputs = cat([predict(part) for part in parts])
        summed = getattr(criterion, "reduction", "") == "sum"  # then scale it to one batch
        history.validation_loss.append(
            float(criterion(outputs, y)) * (min(batch_size / len(x), 1) if summed else 1)
        )
    if (accuracy := _accuracy(outputs, y, criterion)) is not None:
        history.validation_accuracy.append(accuracy)
