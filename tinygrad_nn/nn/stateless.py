"""Layers without weights: each holds its settings and calls a function."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeVar, dataclass_transform

from ..autograd.tensor import Tensor, tensor_from
from ..ops.naming import named_constructor
from ..ops.shapes import axis_of, flatten
from . import functional as F
from .functional.activations import check_probability
from .functional.images import Pair
from .module import Module

M = TypeVar("M", bound=Module)


@dataclass_transform(eq_default=False)
def settings(layer: type[M]) -> type[M]:
    """Write a module's `__init__` from its annotations."""
    return dataclass(eq=False, repr=False)(layer)


class Identity(Module):
    def forward(self, x: Any) -> Any:
        return x


@settings
class Flatten(Module):
    """Turns each example into a vector."""

    start_dim: int = 1
    end_dim: int = -1

    def forward(self, x: Tensor) -> Tensor:
        if not isinstance(x, Tensor):  # an array stays one, to adopt the dtype of the next layer
            return x.reshape(flatten(tensor_from(x), self.start_dim, self.end_dim).shape)
        return flatten(x, self.start_dim, self.end_dim)


@settings
class Unflatten(Module):
    """Splits one axis into several."""

    dim: int
    unflattened_size: tuple[int, ...]

    def forward(self, x: Tensor) -> Tensor:
        axis = axis_of(self.dim, x.ndim)
        return x.reshape(*x.shape[:axis], *self.unflattened_size, *x.shape[axis + 1 :])


class Sigmoid(Module):
    def forward(self, x: Tensor) -> Tensor:
        return F.sigmoid(x)


class Tanh(Module):
    def forward(self, x: Tensor) -> Tensor:
        return F.tanh(x)


@settings
class ReLU(Module):
    inplace: bool = False

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x, self.inplace)


@settings
class LeakyReLU(Module):
    negative_slope: float = 0.01
    inplace: bool = False

    def forward(self, x: Tensor) -> Tensor:
        return F.leaky_relu(x, self.negative_slope, self.inplace)


@settings
class ELU(Module):
    alpha: float = 1.0
    inplace: bool = False

    def forward(self, x: Tensor) -> Tensor:
        return F.elu(x, self.alpha, self.inplace)


@settings
class GELU(Module):
    approximate: str = "none"

    def forward(self, x: Tensor) -> Tensor:
        return F.gelu(x, self.approximate)


@settings
class SiLU(Module):
    inplace: bool = False

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(x, self.inplace)


@settings
class Softplus(Module):
    beta: float = 1.0
    threshold: float = 20.0

    def forward(self, x: Tensor) -> Tensor:
        return F.softplus(x, self.beta, self.threshold)


@settings
class Step(Module):
    """1 from the threshold up, and 0 (or if `signed`, −1) below it."""

    threshold: float = 0.0
    signed: bool = False

    def forward(self, x: Tensor) -> Tensor:
        return F.step(x, self.threshold, self.signed)


@settings
class Softmax(Module):
    dim: int

    def forward(self, x: Tensor) -> Tensor:
        return F.softmax(x, self.dim)


@settings
class LogSoftmax(Module):
    dim: int

    def forward(self, x: Tensor) -> Tensor:
        return F.log_softmax(x, self.dim)


@settings
class Dropout(Module):
    p: float = 0.5
    inplace: bool = False

    def __post_init__(self) -> None:
        check_probability(self.p)

    def forward(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.p, self.training, self.inplace)


@named_constructor
class Dropout2d(Dropout):
    def forward(self, x: Tensor) -> Tensor:
        return F.dropout2d(x, self.p, self.training, self.inplace)


@settings
class MaxPool2d(Module):
    kernel_size: Pair
    stride: Pair | None = None
    padding: Pair = 0
    dilation: Pair = 1
    _: KW_ONLY
    ceil_mode: bool = False

    def forward(self, x: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.dilation
        return F.max_pool2d(x, *window, self.ceil_mode)


@settings
class AvgPool2d(Module):
    kernel_size: Pair
    stride: Pair | None = None
    padding: Pair = 0
    ceil_mode: bool = False
    count_include_pad: bool = True

    def forward(self, x: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding
        return F.avg_pool2d(x, *window, self.ceil_mode, self.count_include_pad)


@settings
class AdaptiveAvgPool2d(Module):
    output_size: Any

    def forward(self, x: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(x, self.output_size)
