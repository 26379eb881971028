"""`fit`: the loop over epochs."""

import numbers
import operator
import sys
import warnings
from collections.abc import Callable
from typing import Any

from .. import nn
from ..autograd.executor import NUMPY
from ..autograd.modes import enable_grad, executed_by, mode
from ..optim import Optimizer
from ..optim.lr_scheduler import ReduceLROnPlateau
from ..tape import Compiled
from . import checks
from .checks import Criterion
from .epochs import OverBatches, OverTensors, Trainer
from .examples import held_out, may_change
from .history import History
from .measures import Metrics, measure, named_metrics
from .sources import Source, switched
from .stopping import EarlyStopping, Stopper


def fit(
    model: nn.Module,
    criterion: Criterion,
    optimizer: Optimizer,
    data: Any,
    *,
    epochs: int,
    batch_size: int | None = None,
    shuffle: bool = True,
    validation: Any = None,
    metrics: Metrics = (),
    early_stopping: int | EarlyStopping | None = None,
    after_epoch: Callable[[History], object] | None = None,
    scheduler: Any = None,
    schedule_every: str = "epoch",
    progress: bool = True,
    compile: bool = True,
) -> History:
    """Train `model` on `data` by the usual loop over batches, and return what was measured.

    `data` is (inputs, targets) or (*inputs, targets), a Dataset of such, or a DataLoader.
    `validation` is more such data, or the fraction of `data` to hold out. After each epoch the
    `metrics`, functions of (outputs, targets), are measured on it, and `after_epoch(history)` is
    called, which stops the run by returning True. `early_stopping` is a patience in epochs, or an
    `EarlyStopping`; with it the model ends with its best weights. `scheduler` is stepped every
    "epoch" or every "batch". The model ends in the mode that it came in, also after Ctrl-C.
    """
    with warnings.catch_warnings(action="ignore"):  # that a notebook has no widgets for the bar
        from tqdm.auto import tqdm

    model = vars(model)["function"] if isinstance(model, Compiled) else model
    checks.check_instances(model, criterion, optimizer, scheduler)
    checks.check_setup(model, optimizer, data, epochs, batch_size)
    if not (after_epoch is None or callable(after_epoch)):
        raise TypeError(f"after_epoch is a function of the history, not {after_epoch!r}")
    history, metrics, stopper = History(), named_metrics(metrics), None
    if early_stopping is not None:
        rule = early_stopping
        rule = rule if isinstance(rule, EarlyStopping) else EarlyStopping(rule)
        stopper = Stopper(rule, metrics, validation is not None)
    checks.check_columns(data, validation)
    if isinstance(validation, numbers.Real):
        data, validation = held_out(data, float(validation), next(model.parameters()).dtype)
    training = Source(data, "training", model, criterion)
    measured = (
        training if validation is None else Source(validation, "validation", model, criterion)
    )
    by_batch = scheduler is not None and schedule_every != "epoch"
    with switched(model, True), enable_grad(), executed_by(mode.executor if compile else NUMPY):
        trainer, predict = Trainer(model, criterion, optimizer), Compiled(model)
        if batch_size is None:
            epoch: Any = OverBatches(trainer, training.batches)
        else:
            lone_row = checks.takes_lone_row(training.examples, batch_size, model, criterion)
            epoch = OverTensors(trainer, training.examples, int(batch_size), lone_row, shuffle)
        batches = operator.length_hint(data if training.is_loader else epoch)
        checks.check_schedule(scheduler, schedule_every, optimizer, epochs, batches)
        optimizer.zero_grad()
        with tqdm(total=epochs * batches, unit="batch", leave=False, disable=not progress) as bar:
            for number in range(1, epochs + 1):
                if number > 1 and may_change(data):
                    epoch.refill(training.read())
                if number > 1 and may_change(validation):
                    measured.read()
                count = epoch.run(scheduler.step if by_batch else None, bar.update)
                history.loss.append(trainer.take_loss() / count)
                if validation is not None or metrics:
                    size = batch_size or data.batch_size
                    with switched(model, False):
                        figures = measure(predict, criterion, metrics, measured.batches(), size)
                    history.add(figures, validated=validation is not None)
                if isinstance(scheduler, ReduceLROnPlateau):
                    scheduler.step(
                        history.curve("accuracy" if scheduler.mode == "max" else "loss")[-1]
                    )
                elif scheduler is not None and not by_batch:
                    scheduler.step()
                if progress:
                    bar.write(f"epoch {number}/{epochs}: {history.latest()}", sys.stdout)
                stalled = stopper and stopper.should_stop(model, history)
                answer = after_epoch and switched(model, False)(after_epoch)(history)
                if stalled or _is_true(answer):
                    break
    if stopper:
        stopper.restore(model)
    return history


def _is_true(answer: Any) -> bool:
    """Only a boolean counts: a callback may happen to return a number, as `file.write` does."""
    return answer is True or (getattr(answer, "dtype", None) == "bool" and bool(answer))
