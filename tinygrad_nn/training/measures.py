"""Measures a model on some data: its loss, its accuracy, and the user's metrics."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .. import nn
from ..autograd.modes import no_grad
from ..autograd.tensor import Tensor
from ..ops.shapes import cat
from .checks import Criterion

Metric = Callable[[Any, Tensor], Any]  # (outputs, targets) -> a number
Metrics = Mapping[str, Metric] | Iterable[Metric]
_THRESHOLDS: dict[Any, float] = {nn.BCELoss: 0.5, nn.functional.binary_cross_entropy: 0.5}
_THRESHOLDS |= {nn.BCEWithLogitsLoss: 0, nn.functional.binary_cross_entropy_with_logits: 0}


class Measures(NamedTuple):
    loss: float
    accuracy: float | None  # if the targets are classes
    metrics: dict[str, float]


def named_metrics(metrics: Metrics) -> dict[str, Metric]:
    """The metrics by name. Those in a list have the names of their functions."""
    if isinstance(metrics, Mapping):
        named = dict(metrics)
    else:
        given = [metrics] if callable(metrics) or isinstance(metrics, str) else list(metrics)
        named = {getattr(f, "__name__", type(f).__name__): f for f in given}
        if len(named) < len(given):
            raise ValueError("two metrics have one name: pass them as {'name': function}")
    for metric in named.values():
        if not callable(metric):
            raise TypeError(f"a metric is a function of (outputs, targets), not {metric!r}")
    return named


@no_grad
def measure(
    model: Any, criterion: Criterion, metrics: Mapping[str, Metric], batches: Any, size: int | None
) -> Measures:
    """Each figure for all the outputs at once or, if they cannot be joined, the batches' mean.

    A loss that sums is scaled to a batch of `size`, by default the first, to compare with training.
    """
    parts = [(batch.through(model), batch.targets) for batch in batches]
    size, count = size or len(parts[0][1]), sum(len(y) for _, y in parts)
    if all(isinstance(x, Tensor) and x.shape[:1] == y.shape[:1] for x, y in parts):
        alike = len({(x.shape[1:], y.shape[1:]) for x, y in parts}) == 1
        parts = [tuple(map(cat, zip(*parts)))] if alike else parts

    def mean(function: Metric) -> Any:
        values = [function(*part) for part in parts]
        if any(x is None for x in values):
            return None
        return sum(float(x) * (len(y) / count) for x, (_, y) in zip(values, parts))

    def loss(outputs: Any, targets: Tensor) -> float:
        summed = getattr(criterion, "reduction", "") == "sum"
        return float(criterion(outputs, targets)) * (
            min(size, count) / len(targets) if summed else 1
        )

    accuracy = mean(lambda outputs, targets: _accuracy(outputs, targets, criterion))
    try:
        found = {name: mean(f) for name, f in metrics.items()}
    except (TypeError, ValueError) as error:
        error.add_note(
            "a metric gets the model's raw outputs and the targets, and gives one number"
        )
        raise
    return Measures(mean(loss), accuracy, found)


def _accuracy(outputs: Any, targets: Tensor, criterion: Criterion) -> float | None:
    """The share of right answers, if the targets are classes."""
    if not isinstance(outputs, Tensor):
        return None
    y, scores = targets.numpy(), outputs.numpy()
    threshold = _THRESHOLDS.get(criterion if inspect.isfunction(criterion) else type(criterion))
    if y.dtype.kind in "iu" and scores.shape[:1] + scores.shape[2:] == y.shape != scores.shape:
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
