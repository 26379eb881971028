"""How far outputs are from targets. `reduction` is "mean", "sum" or "none"."""

import functools
import math
from typing import Any

import numpy as np

from ...arrays import Array, Shape, cast, is_concrete, require, total
from ...autograd.primitive import check, compute
from ...autograd.tensor import Tensor, tensor_from
from ...ops.composite import composite
from ...ops.costs import (
    binary_log_loss,
    difference,
    logit_log_loss,
    negative_log_likelihood,
    squared_error,
)
from ...ops.elementwise import floated, pow, sigmoid, softplus, where
from ...ops.labels import layer
from ...ops.reductions import log_softmax
from ...ops.shapes import shape_of
from ...ops.views import base_of
from .dense import checked_labels, one_hot
from .reduction import checked_reduction, reduced, takes_size_average, weighted

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy", "huber_loss",
    "kl_div", "l1_loss", "mse_loss", "multi_margin_loss", "nll_loss", "quadratic_cost",
    "smooth_l1_loss", "soft_margin_loss",
]  # fmt: skip


def _matching(output: Tensor, target: Tensor) -> Tensor:
    """The target, once it is known that it will not be broadcast."""
    if shape_of(output) != shape_of(target):
        raise ValueError(
            f"the output has shape {output.shape} and the target {shape_of(target)}, but a loss "
            "compares them element by element. Reshape one, or use one_hot for class labels."
        )
    return target


@takes_size_average
def mse_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """(input − target)²."""
    pair = input, _matching(input, target)
    if checked_reduction(reduction) == "none":
        return pow(difference(*pair), 2)
    return squared_error.apply(
        pair, {"divisor": math.prod(shape_of(input)) if reduction == "mean" else 1}
    )


def quadratic_cost(input: Tensor, target: Tensor) -> Tensor:
    """The summed squares over 2n, for n rows of examples. A vector is one example."""
    rows = len(input) if input.ndim > 1 else 1
    return squared_error(input, _matching(input, target), divisor=2 * rows)


@takes_size_average
@layer("L1 loss")
def l1_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """|input − target|."""
    return reduced(difference(input, _matching(input, target)).abs(), reduction)


@takes_size_average
@layer("smooth L1 loss")
def smooth_l1_loss(
    input: Tensor, target: Tensor, *, reduction: str = "mean", beta: float = 1.0
) -> Tensor:
    """Quadratic within β of the target, and linear beyond (Huber, 1964)."""
    gap = l1_loss(input, target, reduction="none")
    near = gap.clamp(max=beta)
    return reduced(near * (gap - near / 2) / beta if beta else gap, reduction)


@layer("Huber loss")
def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0
) -> Tensor:
    """Half the squared error within δ of the target, and linear beyond: δ · smooth_l1_loss."""
    if not delta > 0:
        raise ValueError(f"delta must be positive, not {delta}")
    return smooth_l1_loss(input, target, reduction=reduction, beta=delta) * delta


@takes_size_average
def soft_margin_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """log(1 + exp(−y · input)), for targets y of 1 and −1."""
    return reduced(softplus(-floated(input) * _matching(input, target)), reduction)


@takes_size_average
def multi_margin_loss(
    input: Tensor, target: Tensor, p: int = 1, margin: float = 1.0, *, reduction: str = "mean"
) -> Tensor:
    """Σ max(0, margin − the label's score + another class's score)ᵖ / classes."""
    if input.ndim not in (1, 2) or shape_of(target) != input.shape[:-1]:
        raise ValueError(f"scores {input.shape} need one label a row, not {shape_of(target)}")
    chosen = one_hot(target, input.shape[-1]).bool()
    hinges = (margin - where(chosen, input, 0).sum(-1, True) + input).relu()
    return reduced(where(chosen, 0, hinges**p).mean(-1), reduction)


@takes_size_average
@layer("KL divergence")
def kl_div(
    input: Tensor, target: Tensor, *, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    """y (log y − input), for log-probabilities `input`.

    The reduction "batchmean", the sum over the number of rows, gives the mean divergence.
    """
    input = floated(input)
    y = tensor_from(target, input.dtype)
    if log_target:
        terms = y.exp() * (y - input)
    else:
        terms = y * (where(y == 0, 1, y).log() - where((y == 0) & input.isinf(), 0, input))
    if reduction == "batchmean":
        return terms.sum() / (len(input) if input.ndim else 1)
    return reduced(terms, reduction)


def _probabilities(x: Tensor, role: str, advice: str = "") -> Tensor:
    x = floated(x)
    message = f"the {role} of binary cross-entropy must be between 0 and 1, not {{}}{advice}"
    if not _is_sigmoid(x):
        check(_require_probabilities, x, message=message)
    return x


def _is_sigmoid(x: Tensor) -> bool:
    """Whether x holds what a sigmoid gave. To check that would only cut the tape in two."""
    node = base_of(x)._history
    if not (node and node.op and node.op.pure and node.op.name == sigmoid.name):
        return False
    return node.values[node.op.result] is x._storage.root.contents


def _require_probabilities(x: Array, *, message: str) -> None:
    if is_concrete(x) and x.min(initial=0) >= 0 and x.max(initial=0) <= 1:
        return  # the usual case, with no temporaries
    require(~((x < 0) | (x > 1)), x, error=ValueError, message=message)


@takes_size_average
def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, reduction: str = "mean"
) -> Tensor:
    """−y log p − (1 − y) log(1 − p), with each logarithm kept above −100."""
    p = _probabilities(input, "input", ": apply a sigmoid, or use BCEWithLogitsLoss")
    y = _probabilities(tensor_from(_matching(p, target), p.dtype), "target")
    return _binary_loss(p, y, weight, reduction)


@composite
@layer("binary cross-entropy")
def _binary_loss(p: Tensor, y: Tensor, weight: Tensor | None, reduction: str) -> Tensor:
    return reduced(binary_log_loss(p, y), reduction, weight)


@takes_size_average
@layer("binary cross-entropy")
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """Binary cross-entropy of σ(input), without overflow."""
    input = floated(input)
    y = tensor_from(_matching(input, target), input.dtype)
    if pos_weight is None:
        return reduced(logit_log_loss(input, y), reduction, weight)
    positive = weighted(y, pos_weight)
    return reduced(positive * softplus(-input) + (1 - y) * softplus(input), reduction, weight)


def _class_axis(scores: Tensor) -> int:
    if not (ndim := scores.ndim):
        raise ValueError("class scores have shape (n, classes, ...), not ()")
    return 1 if ndim > 1 else 0


def _class_weighted(log_p: Tensor, weight: Tensor | None) -> Tensor:
    if weight is None:
        return log_p
    axis = _class_axis(log_p)
    if weight.shape != (log_p.shape[axis],):
        raise ValueError(f"{log_p.shape[axis]} classes need as many weights, not {weight.shape}")
    return log_p * weight.reshape(-1, *[1] * (log_p.ndim - axis - 1))


@functools.lru_cache(16)
def _class_numbers(classes: int, more_axes: int, ignored: int) -> Array:
    numbers = np.arange(classes).reshape(classes, *[1] * more_axes)
    return np.where(numbers == ignored, -1, numbers)  # no label equals -1


def _one_hot(labels: Array, *, scores: Shape, ignored: int, dtype: Any) -> list[Array]:
    """A mask of the scores that the labels name, and how many labels are not ignored."""
    axis = min(1, len(scores) - 1)
    labels = labels.reshape(*scores[:axis], 1, *scores[axis + 1 :])
    count = total(labels != ignored, axis=tuple(range(len(scores))))
    classes = _class_numbers(scores[axis], len(scores) - axis - 1, ignored)
    return [labels == classes, cast(count[...], dtype)]


def _labels_for(scores: Tensor, target: Tensor, ignored: int) -> Tensor:
    """The target as labels, once they are known to fit the scores."""
    axis, shape = _class_axis(scores), shape_of(scores)
    if shape_of(target) != (fitting := shape[:axis] + shape[axis + 1 :]):
        raise ValueError(
            f"scores of shape {shape} need labels of shape {fitting}, not {shape_of(target)}"
        )
    return checked_labels(target, shape[axis], ignored)


@composite
@layer("cross-entropy")
def _label_loss(
    input: Tensor,
    labels: Tensor,
    weight: Tensor | None,
    ignored: int,
    reduction: str,
    smooth: float,
    logits: bool,
) -> Tensor:
    """The loss of log-probabilities or, if `logits`, of the scores that softmax makes them from."""
    axis, scores = _class_axis(input), shape_of(input)
    log_p, classes = log_softmax(input, axis) if logits else floated(input), scores[axis]
    chosen, count = compute(_one_hot, labels, scores=scores, ignored=ignored, dtype=log_p.dtype)
    log_p = _class_weighted(log_p, weight)
    divisor: Any = 1
    over = {
        "axis": (axis,) if checked_reduction(reduction) == "none" else tuple(range(len(scores)))
    }
    if reduction == "mean":
        divisor = count if weight is None else _class_weighted(chosen, weight).sum()
    loss = negative_log_likelihood.apply((log_p, chosen, divisor), over)
    if not smooth:
        return loss
    counted = (labels != ignored).unsqueeze(axis).expand(scores)
    spread = negative_log_likelihood.apply((log_p, counted, divisor), over)
    smoothed: Tensor = loss * (1 - smooth) + spread * (smooth / classes)
    return smoothed


@takes_size_average
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability that `input` (n, classes, ...) gives to each label."""
    labels = _labels_for(input, target, ignore_index)
    return _label_loss(input, labels, weight, int(ignore_index), reduction, 0, False)


@takes_size_average
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """−Σ y log softmax(input), where the target is labels or, shaped like input, probabilities."""
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be between 0 and 1, not {label_smoothing}")
    if shape_of(target) != shape_of(input):
        labels, ignored = _labels_for(input, target, ignore_index), int(ignore_index)
        return _label_loss(input, labels, weight, ignored, reduction, label_smoothing, True)
    axis = _class_axis(input)
    log_p = log_softmax(input, axis)
    if tensor_from(target).dtype.kind != "f" or ignore_index >= 0:
        raise ValueError(
            f"a target of the scores' shape {input.shape} holds probabilities: it must be float, "
            "and takes no ignore_index"
        )
    y = tensor_from(target, log_p.dtype)
    if label_smoothing:
        y = y * (1 - label_smoothing) + label_smoothing / input.shape[axis]
    log_p = where((y == 0) & log_p.isinf(), 0, log_p)  # 0 log 0 is 0
    return reduced(-(_class_weighted(log_p, weight) * y).sum(axis), reduction)
