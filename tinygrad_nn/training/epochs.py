"""One pass over the training data: natively over Tensors, or batch by batch from a DataLoader."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..arrays import Array, require
from ..arrays.dtypes import float64, int64
from ..autograd.primitive import check
from ..autograd.tensor import Tensor, tensor_from
from ..ops.creation import arange, zeros
from ..ops.random import randperm
from ..optim import LBFGS, Optimizer
from ..tape import Compiled
from ..tree import leaves
from .checks import Criterion
from .examples import Examples

Advance = Callable[[int], object]  # is told how many more batches are done
_STRETCH = 0.02  # seconds in native code between looks at Ctrl-C and the progress bar
_DIVERGED = (
    "the loss became {}, so training stopped before that step. NaN or infinity usually means "
    "that the learning rate is too high, or that the inputs need scaling."
)


def _require_finite(loss: Array) -> None:
    require(np.isfinite(loss), loss, error=RuntimeError, message=_DIVERGED)


class Trainer:
    """`step(batch)` trains on a batch, and adds the loss of its examples to `loss_sum`.

    An optimiser that reads losses cannot be replayed, so only its closure is compiled.
    """

    def __init__(self, model: Any, criterion: Criterion, optimizer: Optimizer) -> None:
        loss_sum = self.loss_sum = zeros((), dtype=float64)
        replays = self.replays = not isinstance(optimizer, LBFGS)

        @Compiled
        def evaluate(batch: Examples) -> Tensor:
            loss = criterion(batch.through(model), batch.targets)
            loss.backward()
            return loss

        def closure(batch: Examples) -> Any:
            optimizer.zero_grad()
            return evaluate(batch)

        def step(batch: Examples) -> None:
            if replays:
                check(_require_finite, loss := criterion(batch.through(model), batch.targets))
                loss.backward()
                optimizer.step()
            else:
                loss = tensor_from(optimizer.step(lambda: closure(batch)))
                check(_require_finite, loss)
            optimizer.zero_grad()  # last, so that compiled code need not store the gradients
            loss_sum.add_(loss.detach().reshape(()).double() * len(batch.targets))

        self.step = step

    def take_loss(self) -> float:
        """The sum of the losses since the last call."""
        loss = float(self.loss_sum)
        self.loss_sum._storage.write(np.zeros(()))
        return loss

    def prepared(self, function: Callable[..., None]) -> Any:
        """A function that calls `step`, compiled if that helps."""
        return Compiled(function) if self.replays else function


def batch_sizes(rows: int, size: int, lone_row: bool) -> dict[int, int]:
    """How many batches have each size. Unless a `lone_row` is allowed, it joins the last batch."""
    whole, rest = divmod(rows, size)
    if whole and rest == 1 and not lone_row:
        whole, rest = whole - 1, size + 1
    return {size: count for size, count in [(size, whole), (rest, 1)] if size and count}


class OverTensors:
    """Its step finds its own batch, so native code can repeat it without coming back to Python."""

    def __init__(self, trainer: Trainer, data: Examples, size: int, lone_row: bool, shuffle: bool):
        self.data, self.size, self.lone_row, self.shuffle = data, size, lone_row, shuffle
        order = self.order = arange(len(data.targets))
        position = self.position = zeros((), dtype=int64)
        step = trainer.step

        def next_step(offsets: Tensor) -> None:
            step(data.rows(order[position + offsets]))
            position.add_(len(offsets))

        # One for each size of batch, so that each is native from its first call.
        self.steps: dict[int, Any] = defaultdict(lambda: trainer.prepared(next_step))
        self.stretch = 1

    def __len__(self) -> int:
        return sum(batch_sizes(len(self.order), self.size, self.lone_row).values())

    def refill(self, data: Examples) -> None:
        """Put new examples into the Tensors that the step reads."""
        new_order = arange(len(data.targets))
        for held, new in zip(leaves((self.data, self.order)), leaves((data, new_order))):
            if (held.shape, held.dtype) == (new.shape, new.dtype):
                held._storage.write(new._value)  # so the step is still replayed
            else:
                held.data = new

    def run(self, after_batch: Any, advance: Advance) -> int:
        """Train for one epoch, and give the number of examples."""
        if self.shuffle:
            self.order._storage.write(randperm(len(self.order))._value)
        self.position._storage.write(np.zeros((), int64))
        for size, left in batch_sizes(len(self.order), self.size, self.lone_row).items():
            step, offsets = self.steps[size], arange(size)
            while left:
                times, start = min(left, self.stretch), time.perf_counter()
                if isinstance(step, Compiled) and not after_batch:
                    step.repeat(times, offsets)
                else:
                    for _ in range(times):
                        step(offsets)
                        if after_batch:
                            after_batch()
                pace = max(time.perf_counter() - start, 1e-6) / times
                self.stretch, left = math.ceil(_STRETCH / pace), left - times
                advance(times)
        return len(self.order)


class OverBatches:
    """Takes the batches that `read()` gives, whose shapes may differ."""

    def __init__(self, trainer: Trainer, read: Callable[[], Iterable[Examples]]) -> None:
        self.step, self.read = trainer.prepared(trainer.step), read

    def run(self, after_batch: Any, advance: Advance) -> int:
        """Train for one epoch, and give the number of examples."""
        count = 0
        for batch in self.read():
            self.step(batch)
            count += len(batch.targets)
            if after_batch:
                after_batch()
            advance(1)
        return count
