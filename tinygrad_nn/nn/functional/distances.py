"""Distances between vectors, and the losses that pull pairs together or push them apart."""

import numpy as np

from ...autograd.tensor import Tensor
from ...ops.elementwise import floated, where
from .normalisation import normalize
from .reduction import reduced, takes_size_average

__all__ = [
    "cosine_embedding_loss", "cosine_similarity", "hinge_embedding_loss", "margin_ranking_loss",
    "pairwise_distance", "triplet_margin_loss",
]  # fmt: skip


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between the vectors along `dim`."""
    shape = np.broadcast_shapes(x1.shape, x2.shape)
    a, b = (normalize(floated(v).expand(shape), 2, dim, eps) for v in (x1, x2))
    return (a * b).sum(dim)


def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """‖x1 − x2 + eps‖ along the last axis, in the p-norm."""
    return (floated(x1) - x2 + eps).norm(p, -1, keepdim)


@takes_size_average
def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, *, reduction: str = "mean"
) -> Tensor:
    """max(0, margin − y (input1 − input2)), where y is 1 if input1 should be larger, or else −1."""
    if not input1.ndim == input2.ndim == target.ndim:
        shapes = input1.shape, input2.shape, target.shape
        raise ValueError(f"both inputs and the target need as many axes, not {shapes}")
    return reduced((margin - (floated(input1) - input2) * target).clamp(min=0), reduction)


@takes_size_average
def hinge_embedding_loss(
    input: Tensor, target: Tensor, margin: float = 1.0, *, reduction: str = "mean"
) -> Tensor:
    """The distance `input` where the target is 1, and max(0, margin − input) where it is −1."""
    apart = (margin - floated(input)).clamp(min=0)
    return reduced(where(target != -1, input, 0) + where(target != 1, apart, 0), reduction)


@takes_size_average
def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, *, reduction: str = "mean"
) -> Tensor:
    """1 − cos for a pair whose target is 1, and max(0, cos − margin) for one whose is −1."""
    cos = cosine_similarity(input1, input2, -1)
    if target.ndim != cos.ndim:
        raise ValueError(f"the target needs one number a pair, {cos.shape}, not {target.shape}")
    apart = where(target == -1, (cos - margin).clamp(min=0), 0)
    return reduced(where(target == 1, 1 - cos, apart), reduction)


@takes_size_average
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2.0,
    eps: float = 1e-6,
    swap: bool = False,
    *,
    reduction: str = "mean",
) -> Tensor:
    """max(0, margin + d(anchor, positive) − d(anchor, negative)) (Schroff et al., 2015).

    With `swap`, the negative's distance is that to the nearer of the other two.
    """
    near, far = (pairwise_distance(anchor, other, p, eps) for other in (positive, negative))
    if swap:
        far = far.minimum(pairwise_distance(positive, negative, p, eps))
    return reduced((margin + near - far).clamp(min=0), reduction)
