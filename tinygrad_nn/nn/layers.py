"""Dense layers, embeddings and PReLU."""

import math
from typing import Any, Self

from ..autograd.tensor import Tensor, tensor_from
from ..ops.creation import zeros
from ..ops.naming import named_constructor
from ..ops.random import rand, randn
from . import functional as F
from .module import Module, Parameter


def draw_uniform(layer: Module, fan_in: int) -> None:
    """Give a layer's own parameters PyTorch's default start: uniform within ±1 / √fan_in."""
    for p in layer.parameters(recurse=False):
        p.data.copy_((rand(p.shape, dtype=p.dtype) * 2 - 1) / math.sqrt(max(fan_in, 1)))


class Affine(Module):
    """The base of Linear and the convolutions: weights, and a bias for each of the outputs."""

    def __init__(
        self, shape: tuple[int, ...], outputs: int, bias: bool, device: Any, dtype: Any
    ) -> None:
        self.weight = Parameter(zeros(shape, device=device, dtype=dtype))
        self.bias = Parameter(zeros(outputs, device=device, dtype=dtype)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights and biases anew."""
        draw_uniform(self, math.prod(self.weight.shape[1:]))

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, bias={self.bias is not None}"


class Linear(Affine):
    """z = x Wᵀ + b, with W of shape (out_features, in_features)."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        super().__init__((out_features, in_features), out_features, bias, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)


class PReLU(Module):
    """Leaky ReLU with slopes that are learnt (He et al., 2015): one, or one for each channel."""

    def __init__(
        self, num_parameters: int = 1, init: float = 0.25, device: Any = None, dtype: Any = None
    ) -> None:
        self.num_parameters, self.init = num_parameters, init
        self.weight = Parameter(zeros(num_parameters, device=device, dtype=dtype))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set the slopes to `init`."""
        self.weight.data.fill_(self.init)

    def forward(self, input: Tensor) -> Tensor:
        return F.prelu(input, self.weight)


class _Table(Module):
    """The base of the embeddings: a vector for each integer."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        sparse: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if sparse:
            raise ValueError("sparse gradients are not supported: leave out sparse=True")
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = padding_idx
        self.weight = Parameter(zeros(num_embeddings, embedding_dim, device=device, dtype=dtype))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the vectors anew, from a standard normal distribution. The padding's is zero."""
        self.weight.data.copy_(randn(self.weight.shape, dtype=self.weight.dtype))
        if self.padding_idx is not None:
            self.weight.data[self.padding_idx] = 0

    @classmethod
    def from_pretrained(cls, embeddings: Tensor, freeze: bool = True, **options: Any) -> Self:
        """A layer whose vectors are the rows of a matrix. Unless `freeze`, they are trained."""
        if embeddings.ndim != 2:
            raise ValueError(
                f"embeddings are the rows of a matrix, not of shape {embeddings.shape}"
            )
        layer = cls(*embeddings.shape, **options)
        layer.weight = Parameter(tensor_from(embeddings), requires_grad=not freeze)
        return layer


@named_constructor
class Embedding(_Table):
    """A table of vectors, looked up by integer."""

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(input, self.weight, self.padding_idx)


class EmbeddingBag(_Table):
    """The "sum", "mean" or "max" of the embeddings in each bag of integers."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        *,
        mode: str = "mean",
        sparse: bool = False,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        shape = num_embeddings, embedding_dim
        super().__init__(*shape, padding_idx, sparse=sparse, device=device, dtype=dtype)
        self.mode, self.include_last_offset = mode, include_last_offset

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        return F.embedding_bag(
            input,
            self.weight,
            offsets,
            mode=self.mode,
            per_sample_weights=per_sample_weights,
            include_last_offset=self.include_last_offset,
            padding_idx=self.padding_idx,
        )
