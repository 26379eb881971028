"""Attention with several heads (Vaswani et al., 2017)."""

from collections.abc import Iterable
from typing import Any

from ..autograd.tensor import Tensor
from ..ops.creation import zeros
from ..ops.labels import abbreviated, blocks, layer
from . import functional as F
from . import init
from .functional.attention import additive_mask, attend
from .functional.dropping import Drop, check_probability, with_dropout
from .layers import Linear
from .module import Module, Parameter


class MultiheadAttention(Module):
    """Projects queries, keys and values, attends in `num_heads` parts, and projects the result.

    Inputs are (positions, batch, features), unless `batch_first` or without a batch.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        *,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if num_heads < 1 or embed_dim % num_heads:
            raise ValueError(f"{num_heads} heads do not divide embed_dim {embed_dim}")
        check_probability(dropout)
        self.embed_dim, self.kdim, self.vdim = embed_dim, kdim or embed_dim, vdim or embed_dim
        self.num_heads, self.head_dim = num_heads, embed_dim // num_heads
        self.dropout, self.batch_first = dropout, batch_first

        def parameter(wanted: bool, *shape: int) -> Any:
            return Parameter(zeros(shape, device=device, dtype=dtype)) if wanted else None

        joint = embed_dim == self.kdim == self.vdim
        self.in_proj_weight = parameter(joint, 3 * embed_dim, embed_dim)
        self.q_proj_weight = parameter(not joint, embed_dim, embed_dim)
        self.k_proj_weight = parameter(not joint, embed_dim, self.kdim)
        self.v_proj_weight = parameter(not joint, embed_dim, self.vdim)
        self.in_proj_bias = parameter(bias, 3 * embed_dim)
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for p in self.parameters(recurse=False):
            (init.xavier_uniform_ if p.ndim > 1 else init.zeros_)(p)
        if self.out_proj.bias is not None:
            init.zeros_(self.out_proj.bias)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The output, and the attention weights. A boolean mask is True where it hides a key."""
        shapes = query.shape, key.shape, value.shape
        batch = slice(0) if query.ndim == 2 else slice(1) if self.batch_first else slice(1, 2)
        if (
            {*map(len, shapes)} not in ({2}, {3})
            or key.shape[:-1] != value.shape[:-1]
            or query.shape[batch] != key.shape[batch]
        ):
            axes = "batch, positions" if self.batch_first else "positions, batch"
            raise ValueError(f"query, key and value must be ({axes}, features), not {shapes}")
        settings = self.num_heads, bool(self.batch_first), bool(is_causal) and attn_mask is None
        inputs = (query, None, None) if query is key is value else (query, key, value)
        given = *inputs, attn_mask, key_padding_mask
        weights = self.in_proj_weight, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        rest = self.in_proj_bias, self.out_proj.weight, self.out_proj.bias
        y, attention = _multi_head_attention(
            self.dropout * self.training, settings, *given, *weights, *rest
        )
        if not need_weights:
            return y, None
        attention = attention.mean(1) if average_attn_weights else attention
        return y, attention if query.ndim == 3 else attention[0]


@with_dropout
@layer("attention")
def _multi_head_attention(
    drop: Drop, settings: tuple[int, bool, bool], *given: Any
) -> list[Tensor]:
    """The output and the attention weights. Without a key and a value, it is self-attention."""
    heads, batch_first, is_causal = settings
    query, key, value, attn_mask, padding, *projections, out_weight, out_bias = given

    @abbreviated("heads", "merge")
    def split(x: Tensor) -> Tensor:
        """As (batch, heads, positions, features)."""
        x = x.reshape(*x.shape[:-1], heads, x.shape[-1] // heads)
        if x.ndim == 3:
            return x[None].transpose(1, 2)
        return x.transpose(1, 2) if batch_first else x.permute(1, 2, 0, 3)

    @abbreviated("merge", "heads")
    def merge(x: Tensor) -> Tensor:
        return x.permute((0, 2, 1, 3) if batch_first else (2, 0, 1, 3)).reshape(query.shape)

    q, k, v = map(split, _projected(query, key, value, *projections))
    mask = _joined_mask(q, k.shape[2], attn_mask, padding)
    y, weights = attend(drop, q, k, v, mask, is_causal, None)
    return [F.linear(merge(y), out_weight, out_bias), weights]


def _projected(query: Tensor, key: Any, value: Any, joint: Any, *rest: Any) -> Iterable[Tensor]:
    *apart, bias = rest
    if joint is not None and key is None:
        return blocks(F.linear(query, joint, bias), "QKV", -1)
    inputs = [query] * 3 if key is None else [query, key, value]
    biases = [None] * 3 if bias is None else blocks(bias, "QKV", 0)
    return map(F.linear, inputs, apart if joint is None else blocks(joint, "QKV", 0), biases)


def _joined_mask(q: Tensor, keys: int, attn_mask: Any, padding: Any) -> Tensor | None:
    """Both masks, as one to add to the scores (batch, heads, queries, keys)."""
    n, heads, queries, _ = q.shape
    mask = None
    if attn_mask is not None:
        shapes = (queries, keys), (n * heads, queries, keys)
        if attn_mask.shape not in shapes:
            raise ValueError(f"attn_mask must be {shapes[0]} or {shapes[1]}, not {attn_mask.shape}")
        mask = additive_mask(attn_mask, q, hides=True)
        mask = mask if mask.ndim == 2 else mask.reshape(n, heads, queries, keys)
    if padding is None:
        return mask
    if (1, *padding.shape)[-2:] != (n, keys):
        raise ValueError(f"key_padding_mask must be {(n, keys)}, not {padding.shape}")
    hidden = additive_mask(padding, q, hides=True).reshape(n, 1, 1, keys)
    return hidden if mask is None else mask + hidden
