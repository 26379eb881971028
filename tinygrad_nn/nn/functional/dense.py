"""Fully connected layers, and those that turn labels into vectors."""

import numpy as np

from ...arrays import Array, is_concrete, require
from ...autograd.modes import mode
from ...autograd.primitive import check
from ...autograd.tensor import Tensor, tensor_from
from ...ops.elementwise import where
from ...ops.indexing import select
from ...ops.products import affine, contract
from ...ops.shapes import shape_of

__all__ = ["embedding", "linear", "one_hot"]

_LINEAR = [{"spec": "{0}i,oi->{0}o".format("abcdefgh"[:axes])} for axes in range(9)]


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x Wᵀ + b, over the last axis of x."""
    shape, sizes = shape_of(x), shape_of(weight)
    if not shape or shape[-1:] != sizes[1:]:
        raise ValueError(
            f"a linear layer with weights {weight.shape} takes inputs of shape "
            f"(..., {weight.shape[-1]}), not {shape}. Flatten the input, or change in_features."
        )
    spec = _LINEAR[len(shape) - 1]
    if bias is not None and shape_of(bias) == sizes[:1]:  # any other bias might enlarge the product
        return affine.apply((x, weight, bias), spec)
    z = contract.apply((x, weight), spec)
    return z if bias is None else z + bias


def checked_labels(labels: Tensor, count: int, ignored: int | None = None) -> Tensor:
    """The labels as int64, once each is known to be below `count` or the one that is ignored."""
    labels = tensor_from(labels)
    if labels.dtype.kind not in "iu":
        raise TypeError(f"labels and indices must be integers, not {labels.dtype}: use .long()")
    labels = labels if labels.dtype == np.int64 else labels.long()
    check(_require_labels, labels, count=count, ignored=ignored)
    return labels


def _require_labels(labels: Array, *, count: int, ignored: int | None) -> None:
    if is_concrete(labels) and labels.view(np.uint64).max(initial=0) < count:
        return  # the usual case, in one pass
    valid = (labels >= 0) & (labels < count)
    valid = valid if ignored is None else valid | (labels == ignored)
    message = f"label or index {{}} is out of range: with {count} classes use 0 to {count - 1}"
    require(valid, labels, error=IndexError, message=message)


def one_hot(labels: Tensor, num_classes: int = -1) -> Tensor:
    """A 1 in the place that each label names, and 0 in the others."""
    count = int(tensor_from(labels).amax()) + 1 if num_classes == -1 else num_classes
    return (checked_labels(labels, count)[..., None] == np.arange(count)).long()


def embedding(indices: Tensor, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    """The rows of `weight` that the indices name. Row `padding_idx` gets no gradient."""
    indices = checked_labels(indices, len(weight))
    rows = select(weight, index=(mode.executor.numbers(indices._value),))
    if padding_idx is None:
        return rows
    return where((indices == range(len(weight))[padding_idx])[..., None], rows.detach(), rows)
