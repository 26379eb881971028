"""Attention: each query takes a mean of the values, weighted by how well their keys match it."""

import math
from typing import Any

import numpy as np

from ...autograd.tensor import Tensor, tensor_from
from ...ops.elementwise import where
from ...ops.labels import layer, named
from .dropping import Drop, with_dropout

__all__ = ["scaled_dot_product_attention"]


def additive_mask(mask: Tensor, scores_like: Tensor, *, hides: bool) -> Tensor:
    """A mask as numbers to add to the scores. A boolean one gives −∞ where it equals `hides`."""
    mask = tensor_from(mask)
    if mask.dtype.kind in "iu":
        raise TypeError(
            f"an attention mask holds booleans or floats, not {mask.dtype}: use .bool()"
        )
    if mask.dtype.kind == "b":
        mask = where(mask if hides else ~mask, -math.inf, 0.0)
    return mask.astype(scores_like.dtype)


def attend(
    drop: Drop,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
) -> list[Tensor]:
    """A V, and the weights A = softmax(scale · Q Kᵀ + mask). A query that sees no key gets 0."""
    scores = query @ key.mT
    if scale is None:
        scores = named(scores / math.sqrt(query.shape[-1]), "", "", "√dₖ")
    else:
        scores = scores * scale
    if is_causal:
        scores = where(np.tri(*scores.shape[-2:], dtype=bool), scores, -math.inf)
    if mask is None:
        weights = scores.softmax(-1)
    elif np.broadcast_shapes(mask.shape, scores.shape) != scores.shape:
        raise ValueError(f"a mask of shape {mask.shape} does not fit the scores {scores.shape}")
    else:
        scores = named(scores + mask, "", "", "M")
        sees_any = (scores != -math.inf).any(-1, True)
        weights = where(sees_any, where(sees_any, scores, 0).softmax(-1), 0)
    weights = drop(weights)
    return [weights @ value, weights]


@with_dropout
@layer("attention")
def _attended(drop: Drop, *arguments: Any) -> list[Tensor]:
    return attend(drop, *arguments)[:1]


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """softmax(Q Kᵀ / √d + mask) V (Vaswani et al., 2017), of (..., positions, features).

    A boolean mask is True where a query may look. With `enable_gqa`, groups of the query's heads
    share a head of the key and value.
    """
    query, key, value = map(tensor_from, (query, key, value))
    shapes = query.shape, key.shape, value.shape
    if (
        min(map(len, shapes)) < 2
        or shapes[0][-1] != shapes[1][-1]
        or shapes[1][-2] != shapes[2][-2]
    ):
        raise ValueError(
            f"attention takes a query (..., L, E), a key (..., S, E) and a value (..., S, V), "
            f"not {shapes}"
        )
    if enable_gqa:
        key, value = (v.repeat_interleave(query.shape[-3] // v.shape[-3], -3) for v in (key, value))
    mask = None if attn_mask is None else additive_mask(attn_mask, query, hides=False)
    return _attended(dropout_p, query, key, value, mask, is_causal, scale)[0]
