"""Layers without weights: each holds its settings and calls a function."""

from dataclasses import dataclass
from typing import Any, TypeVar, dataclass_transform

from ..autograd.tensor import Tensor, tensor_from
from ..ops.naming import named_constructor
from ..ops.shapes import axis_of, flatten
from . import functional as F
from .functional.dropping import check_probability
from .module import Module

M = TypeVar("M", bound=Module)


@dataclass_transform(eq_default=False)
def settings(layer: type[M]) -> type[M]:
    """Write a module's `__init__` from its annotations."""
    return dataclass(eq=False, repr=False)(layer)


class Identity(Module):
    """Returns its input. It ignores positional settings, so that it can stand in for any layer."""

    def __init__(self, *ignored: Any) -> None:
        pass

    def forward(self, input: Any) -> Any:
        return input


@settings
class Flatten(Module):
    """Turns each example into a vector."""

    start_dim: int = 1
    end_dim: int = -1

    def forward(self, input: Tensor) -> Tensor:
        if not isinstance(
            input, Tensor
        ):  # an array stays one, to adopt the dtype of the next layer
            return input.reshape(flatten(tensor_from(input), self.start_dim, self.end_dim).shape)
        return flatten(input, self.start_dim, self.end_dim)


@settings
class Unflatten(Module):
    """Splits one axis into several."""

    dim: int
    unflattened_size: tuple[int, ...]

    def forward(self, input: Tensor) -> Tensor:
        axis = axis_of(self.dim, input.ndim)
        return input.reshape(*input.shape[:axis], *self.unflattened_size, *input.shape[axis + 1 :])


class Sigmoid(Module):
    """σ(x) = 1 / (1 + exp(−x))."""

    def forward(self, input: Tensor) -> Tensor:
        return F.sigmoid(input)


class Tanh(Module):
    """The hyperbolic tangent."""

    def forward(self, input: Tensor) -> Tensor:
        return F.tanh(input)


@settings
class ReLU(Module):
    """max(x, 0)."""

    inplace: bool = False

    def forward(self, input: Tensor) -> Tensor:
        return F.relu(input, self.inplace)


@settings
class LeakyReLU(Module):
    """x where it is positive, and negative_slope · x elsewhere."""

    negative_slope: float = 0.01
    inplace: bool = False

    def forward(self, input: Tensor) -> Tensor:
        return F.leaky_relu(input, self.negative_slope, self.inplace)


@settings
class ELU(Module):
    """x where it is positive, and α(exp(x) − 1) elsewhere."""

    alpha: float = 1.0
    inplace: bool = False

    def forward(self, input: Tensor) -> Tensor:
        return F.elu(input, self.alpha, self.inplace)


@settings
class GELU(Module):
    """x Φ(x), where Φ is the normal distribution function."""

    approximate: str = "none"

    def forward(self, input: Tensor) -> Tensor:
        return F.gelu(input, self.approximate)


@settings
class SiLU(Module):
    """x σ(x)."""

    inplace: bool = False

    def forward(self, input: Tensor) -> Tensor:
        return F.silu(input, self.inplace)


@settings
class Softplus(Module):
    """log(1 + exp(βx)) / β."""

    beta: float = 1.0
    threshold: float = 20.0

    def forward(self, input: Tensor) -> Tensor:
        return F.softplus(input, self.beta, self.threshold)


@settings
class ReLU6(Module):
    """min(max(x, 0), 6)."""

    inplace: bool = False

    def forward(self, input: Tensor) -> Tensor:
        return F.relu6(input, self.inplace)


@settings
class SELU(Module):
    """ELU, scaled to keep a mean of 0 and a variance of 1."""

    inplace: bool = False

    def forward(self, input: Tensor) -> Tensor:
        return F.selu(input, self.inplace)


@settings
class Mish(Module):
    """x tanh(softplus(x))."""

    inplace: bool = False

    def forward(self, input: Tensor) -> Tensor:
        return F.mish(input, self.inplace)


@settings
class Hardtanh(Module):
    """x, kept between two bounds."""

    min_val: float = -1.0
    max_val: float = 1.0
    inplace: bool = False

    def forward(self, input: Tensor) -> Tensor:
        return F.hardtanh(input, self.min_val, self.max_val, self.inplace)


@settings
class Hardsigmoid(Module):
    """relu6(x + 3) / 6."""

    inplace: bool = False

    def forward(self, input: Tensor) -> Tensor:
        return F.hardsigmoid(input, self.inplace)


@settings
class Hardswish(Module):
    """x relu6(x + 3) / 6."""

    inplace: bool = False

    def forward(self, input: Tensor) -> Tensor:
        return F.hardswish(input, self.inplace)


@settings
class GLU(Module):
    """a σ(b), where a and b are the halves of x along `dim`."""

    dim: int = -1

    def forward(self, input: Tensor) -> Tensor:
        return F.glu(input, self.dim)


class Softsign(Module):
    """x / (1 + |x|)."""

    def forward(self, input: Tensor) -> Tensor:
        return F.softsign(input)


class LogSigmoid(Module):
    """log σ(x), without overflow."""

    def forward(self, input: Tensor) -> Tensor:
        return F.logsigmoid(input)


@settings
class Step(Module):
    """1 from the threshold up, and 0 (or if `signed`, −1) below it."""

    threshold: float = 0.0
    signed: bool = False

    def forward(self, input: Tensor) -> Tensor:
        return F.step(input, self.threshold, self.signed)


@settings
class Softmax(Module):
    """exp(x), scaled to sum to 1 along `dim`."""

    dim: int | None = None

    def forward(self, input: Tensor) -> Tensor:
        return F.softmax(input, self.dim)


@settings
class LogSoftmax(Module):
    """The logarithm of softmax, without overflow."""

    dim: int | None = None

    def forward(self, input: Tensor) -> Tensor:
        return F.log_softmax(input, self.dim)


@settings
class Dropout(Module):
    """In training, zeroes each element with probability p, and scales the rest by 1 / (1 − p)."""

    p: float = 0.5
    inplace: bool = False

    def __post_init__(self) -> None:
        check_probability(self.p)

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout(input, self.p, self.training, self.inplace)


@named_constructor
class Dropout1d(Dropout):
    """Dropout of whole channels of signals."""

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout1d(input, self.p, self.training, self.inplace)


@named_constructor
class Dropout2d(Dropout):
    """Dropout of whole channels of images."""

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout2d(input, self.p, self.training, self.inplace)


@settings
class CosineSimilarity(Module):
    """The cosine of the angle between the vectors along `dim`."""

    dim: int = 1
    eps: float = 1e-8

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.cosine_similarity(x1, x2, self.dim, self.eps)


@settings
class PairwiseDistance(Module):
    """The distance between the vectors along the last axis, in the p-norm."""

    p: float = 2.0
    eps: float = 1e-6
    keepdim: bool = False

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.pairwise_distance(x1, x2, self.p, self.eps, self.keepdim)
