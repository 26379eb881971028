"""Fully connected layers, and those that turn labels into vectors."""

import numpy as np

from ...arrays import Array, is_concrete, require
from ...arrays.dtypes import int64
from ...autograd.modes import mode
from ...autograd.primitive import check
from ...autograd.tensor import Tensor, tensor_from
from ...ops.elementwise import where
from ...ops.indexing import select
from ...ops.products import affine, contract
from ...ops.reductions import first_largest
from ...ops.shapes import shape_of

__all__ = ["embedding", "embedding_bag", "linear", "one_hot"]

_LINEAR = [{"spec": "{0}i,oi->{0}o".format("abcdefgh"[:axes])} for axes in range(9)]


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x Wᵀ + b, over the last axis of x."""
    shape, sizes = shape_of(input), shape_of(weight)
    if not shape or shape[-1:] != sizes[1:]:
        raise ValueError(
            f"a linear layer with weights {weight.shape} takes inputs of shape "
            f"(..., {weight.shape[-1]}), not {shape}. Flatten the input, or change in_features."
        )
    spec = _LINEAR[len(shape) - 1]
    if bias is not None and shape_of(bias) == sizes[:1]:  # any other bias might enlarge the product
        return affine.apply((input, weight, bias), spec)
    z = contract.apply((input, weight), spec)
    return z if bias is None else z + bias


def checked_labels(labels: Tensor, count: int, ignored: int | None = None) -> Tensor:
    """The labels as int64, once each is known to be below `count` or the one that is ignored."""
    labels = tensor_from(labels)
    if (dtype := labels.dtype) is not int64:
        if dtype.kind not in "iu":
            raise TypeError(f"labels and indices must be integers, not {dtype}: use .long()")
        labels = labels.long()
    check(_require_labels, labels, count=count, ignored=ignored)
    return labels


def _require_labels(labels: Array, *, count: int, ignored: int | None) -> None:
    if is_concrete(labels) and labels.size:
        unsigned = labels.view(np.uint64)
        if unsigned.item(unsigned.argmax()) < count:
            return  # the usual case, in one pass, and sooner than by max()
    valid = (labels >= 0) & (labels < count)
    valid = valid if ignored is None else valid | (labels == ignored)
    message = f"label or index {{}} is out of range: with {count} classes use 0 to {count - 1}"
    require(valid, labels, error=IndexError, message=message)


def one_hot(labels: Tensor, num_classes: int = -1) -> Tensor:
    """A 1 in the place that each label names, and 0 in the others."""
    count = int(tensor_from(labels).amax()) + 1 if num_classes == -1 else num_classes
    return (checked_labels(labels, count)[..., None] == np.arange(count)).long()


def embedding(input: Tensor, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    """The rows of `weight` that the indices name. Row `padding_idx` gets no gradient."""
    input = checked_labels(input, len(weight))
    rows = select(weight, index=(mode.executor.numbers(input._value),))
    if padding_idx is None:
        return rows
    return where((input == range(len(weight))[padding_idx])[..., None], rows.detach(), rows)


def _bags(count: int, offsets: Tensor, include_last_offset: bool) -> tuple[Array, Array]:
    """The positions in each bag, as rows of one length, and a mask of those that are real."""
    bounds = np.asarray(offsets) if include_last_offset else np.append(np.asarray(offsets), count)
    lengths = np.diff(bounds)
    if bounds[0] != 0 or bounds[-1] > count or (lengths < 0).any():
        raise ValueError(f"offsets must rise from 0 to at most {count}, not {offsets}")
    steps = np.arange(lengths.max(initial=1))
    return np.minimum(bounds[:-1, None] + steps, count - 1), steps < lengths[:, None]


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    *,
    mode: str = "mean",
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The "sum", "mean" or "max" of the embeddings in each bag; zeros for an empty one.

    The bags are the rows of a matrix of indices, or the parts of a vector that start at `offsets`.
    """
    if mode not in ("sum", "mean", "max"):
        raise ValueError(f"mode must be 'sum', 'mean' or 'max', not {mode!r}")
    if input.ndim != (2 if offsets is None else 1):
        raise ValueError(f"give a matrix of indices, or a vector and offsets, not {input.shape}")
    input = tensor_from(input)
    rows = embedding(input, weight)
    if per_sample_weights is not None:
        if mode != "sum" or per_sample_weights.shape != input.shape:
            raise ValueError(f"per_sample_weights needs mode='sum' and the shape {input.shape}")
        rows = rows * per_sample_weights[..., None]
    counted = input != (-1 if padding_idx is None else range(len(weight))[padding_idx])
    if offsets is not None:
        positions, real = _bags(len(input), offsets, include_last_offset)
        rows, counted = rows[positions], counted[positions] & real
    counted = counted[..., None]
    if mode == "max":
        return where(counted.any(1), first_largest(where(counted, rows, -np.inf), axis=(1,)), 0)
    sums = where(counted, rows, 0).sum(1)
    return sums if mode == "sum" else sums / counted.sum(1).clamp(min=1)
