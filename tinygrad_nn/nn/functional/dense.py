"""Fully connected layers, and those that turn labels into vectors."""

import numpy as np

from ...arrays import require
from ...autograd.tensor import Tensor, as_tensor, wrap
from ...ops.elementwise import where
from ...ops.indexing import select
from ...ops.products import affine, contract

__all__ = ["embedding", "linear", "one_hot"]

_LINEAR = [{"spec": "{0}i,oi->{0}o".format("abcdefgh"[:axes])} for axes in range(9)]


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x Wᵀ + b, over the last axis of x."""
    shape, sizes = x.shape, weight.shape
    if not shape or shape[-1:] != sizes[1:]:
        raise ValueError(
            f"a linear layer with weights {weight.shape} takes inputs of shape "
            f"(..., {weight.shape[-1]}), not {shape}. Flatten the input, or change in_features."
        )
    spec = _LINEAR[len(shape) - 1]
    if getattr(bias, "shape", None) == sizes[:1]:  # any other bias might enlarge the product
        return affine.apply((x, weight, bias), spec)
    z = contract.apply((x, weight), spec)
    return z if bias is None else z + bias


def checked_labels(labels: Tensor, count: int, ignored: int | None = None) -> Tensor:
    """The labels as int64, once each is known to be below `count` or the one that is ignored."""
    labels = as_tensor(labels)
    if labels.dtype.kind not in "iu":
        raise TypeError(f"labels and indices must be integers, not {labels.dtype}: use .long()")
    labels = labels if labels.dtype == np.int64 else labels.long()
    values = labels._array
    valid = (values >= 0) & (values < count)
    valid = valid if ignored is None else valid | (values == ignored)
    message = f"label or index {{}} is out of range: with {count} classes use 0 to {count - 1}"
    require(valid, values, error=IndexError, message=message)
    return labels


def one_hot(labels: Tensor, num_classes: int = -1) -> Tensor:
    """A 1 in the place that each label names, and 0 in the others."""
    count = int(as_tensor(labels).amax()) + 1 if num_classes == -1 else num_classes
    return wrap(checked_labels(labels, count)._array[..., None] == np.arange(count)).long()


def embedding(indices: Tensor, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    """The rows of `weight` that the indices name. Row `padding_idx` gets no gradient."""
    indices = checked_labels(indices, len(weight))
    rows = select(weight, index=(indices._array,))
    if padding_idx is None:
        return rows
    return where((indices == range(len(weight))[padding_idx])[..., None], rows.detach(), rows)
