"""The training or the validation data, whether they are held in Tensors or come from a loader."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

from .. import nn
from ..autograd.tensor import Tensor
from ..utils.data import DataLoader
from . import checks
from .checks import Criterion
from .epochs import batch_sizes
from .examples import Examples, read_examples, split_up

_MEASURED_AT_ONCE = 200  # examples


@contextlib.contextmanager
def switched(model: nn.Module, training: bool) -> Iterator[None]:
    """Switch the model for a while. One that is already training keeps any layer that is not."""
    modes = [(module, module.training) for module in model.modules()]
    try:
        if not (training and model.training):
            model.train(training)
        yield
    finally:
        for module, before in modes:
            module.training = before


class Source:
    """Some data, which are tried on the model before they are first used."""

    def __init__(self, data: Any, role: str, model: nn.Module, criterion: Criterion) -> None:
        self.data, self.role, self.model, self.criterion = data, role, model, criterion
        self.is_loader, self.checked = isinstance(data, DataLoader), False
        if self.is_loader and role == "validation":  # a fault is to show before training
            next(self.batches())
        elif not self.is_loader:
            self.read()
            with switched(model, False):
                checks.check_examples(self.examples, role, model, criterion)

    def read(self) -> Examples:
        dtype = next(self.model.parameters()).dtype
        self.examples = read_examples(self.data, self.role, dtype)
        return self.examples

    def batches(self) -> Iterator[Examples]:
        """A loader's own batches, or else the examples in parts that are quick to measure."""
        if not self.is_loader:
            sizes = batch_sizes(len(self.examples.targets), _MEASURED_AT_ONCE, lone_row=False)
            ends = itertools.accumulate(n for n, count in sizes.items() for _ in range(count))
            yield from (self.examples.rows(slice(*x)) for x in itertools.pairwise([0, *ends]))
            return
        batch = None
        for given in self.data:
            batch = split_up(given, self.role)
            if not isinstance(batch.targets, Tensor) or not batch.targets.ndim:
                raise TypeError(f"a {self.role} batch must end with a Tensor of its targets")
            if not self.checked:
                with switched(self.model, False):
                    checks.check_batch(batch, batch, self.role, self.model, self.criterion)
                self.checked = True
            yield batch
        if batch is None:
            raise ValueError(f"the {self.role} DataLoader gave no batch")
