"""Layers with weights."""

import math
from typing import Any

from ..autograd.tensor import Tensor
from ..ops.random import rand, randn
from . import functional as F
from .functional.images import Pair, pair
from .module import Module, Parameter


def uniform_parameter(
    shape: tuple[int, ...], fan_in: int, device: Any = None, dtype: Any = None
) -> Parameter:
    """A Parameter with PyTorch's default start: uniform within ±1 / √fan_in."""
    return Parameter((rand(shape, device=device, dtype=dtype) * 2 - 1) / math.sqrt(max(fan_in, 1)))


class _Affine(Module):
    """The base of Linear and Conv2d: weights whose first axis is the outputs, and their biases."""

    def __init__(self, shape: tuple[int, ...], bias: bool, device: Any, dtype: Any) -> None:
        fan_in = math.prod(shape[1:])
        self.weight = uniform_parameter(shape, fan_in, device, dtype)
        self.bias = uniform_parameter(shape[:1], fan_in, device, dtype) if bias else None

    def reset_parameters(self) -> None:
        """Draw the weights and biases anew."""
        for p in self.parameters(recurse=False):
            fresh = uniform_parameter(p.shape, math.prod(self.weight.shape[1:]), dtype=p.dtype)
            p.data.copy_(fresh.data)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, bias={self.bias is not None}"


class Linear(_Affine):
    """z = x Wᵀ + b, with W of shape (out_features, in_features)."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        super().__init__((out_features, in_features), bias, device, dtype)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)


class Conv2d(_Affine):
    """Filters that slide over images (n, in_channels, height, width)."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Pair,
        stride: Pair = 1,
        padding: Pair | str = 0,
        dilation: Pair = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        *,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{groups} groups do not divide {in_channels} and {out_channels} channels"
            )
        if padding_mode != "zeros":
            raise ValueError(f"padding_mode {padding_mode!r} is not supported: call F.pad first")
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size, self.stride = pair(kernel_size, "kernel_size"), pair(stride, "stride")
        self.padding = padding if isinstance(padding, str) else pair(padding, "padding", 0)
        self.dilation, self.groups = pair(dilation, "dilation"), groups
        super().__init__(
            (out_channels, in_channels // groups, *self.kernel_size), bias, device, dtype
        )

    def forward(self, x: Tensor) -> Tensor:
        settings = self.stride, self.padding, self.dilation, self.groups
        return F.conv2d(x, self.weight, self.bias, *settings)


class Embedding(Module):
    """A table of vectors, looked up by integer."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = padding_idx
        self.weight = Parameter(randn(num_embeddings, embedding_dim, device=device, dtype=dtype))
        if padding_idx is not None:
            self.weight.data[padding_idx] = 0

    def forward(self, indices: Tensor) -> Tensor:
        return F.embedding(indices, self.weight, self.padding_idx)
