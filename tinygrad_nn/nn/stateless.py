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
    """Returns its input."""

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
    """σ(x) = 1 / (1 + exp(−x))."""

    def forward(self, x: Tensor) -> Tensor:
        return F.sigmoid(x)


class Tanh(Module):
    """The hyperbolic tangent."""

    def forward(self, x: Tensor) -> Tensor:
        return F.tanh(x)


@settings
class ReLU(Module):
    """max(x, 0)."""

    inplace: bool = False

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x, self.inplace)


@settings
class LeakyReLU(Module):
    """x where it is positive, and negative_slope · x elsewhere."""

    negative_slope: float = 0.01
    inplace: bool = False

    def forward(self, x: Tensor) -> Tensor:
        return F.leaky_relu(x, self.negative_slope, self.inplace)


@settings
class ELU(Module):
    """x where it is positive, and α(exp(x) − 1) elsewhere."""

    alpha: float = 1.0
    inplace: bool = False

    def forward(self, x: Tensor) -> Tensor:
        return F.elu(x, self.alpha, self.inplace)


@settings
class GELU(Module):
    """x Φ(x), where Φ is the normal distribution function."""

    approximate: str = "none"

    def forward(self, x: Tensor) -> Tensor:
        return F.gelu(x, self.approximate)


@settings
class SiLU(Module):
    """x σ(x)."""

    inplace: bool = False

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(x, self.inplace)


@settings
class Softplus(Module):
    """log(1 + exp(βx)) / β."""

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
    """exp(x), scaled to sum to 1 along `dim`."""

    dim: int

    def forward(self, x: Tensor) -> Tensor:
        return F.softmax(x, self.dim)


@settings
class LogSoftmax(Module):
    """The logarithm of softmax, without overflow."""

    dim: int

    def forward(self, x: Tensor) -> Tensor:
        return F.log_softmax(x, self.dim)


@settings
class Dropout(Module):
    """In training, zeroes each element with probability p, and scales the rest by 1 / (1 − p)."""

    p: float = 0.5
    inplace: bool = False

    def __post_init__(self) -> None:
        check_probability(self.p)

    def forward(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.p, self.training, self.inplace)


@named_constructor
class Dropout2d(Dropout):
    """Dropout of whole channels of images."""

    def forward(self, x: Tensor) -> Tensor:
        return F.dropout2d(x, self.p, self.training, self.inplace)


@settings
class MaxPool2d(Module):
    """The largest value in each window of an image."""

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
    """The mean of each window of an image."""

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
    """The means of windows that are chosen to give images of `output_size`."""

    output_size: Any

    def forward(self, x: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(x, self.output_size)
