"""The Gaussian distribution."""

import math
from typing import Any

from ..autograd.tensor import Tensor
from ..ops.random import randn
from .distribution import Distribution, parameters

LOG_ROOT_TAU = math.log(2 * math.pi) / 2


class Normal(Distribution):
    """The bell curve with the mean `loc` and the standard deviation `scale`."""

    has_rsample = True

    def __init__(self, loc: Any, scale: Any, validate_args: bool | None = None) -> None:
        self.loc, self.scale = parameters(loc, scale)
        self.mean = self.mode = self.loc
        super().__init__(self.loc.shape, (), validate_args)
        self._require(self.scale > 0, self.scale, "a scale above 0")

    @property
    def variance(self) -> Tensor:
        return self.scale**2

    @property
    def stddev(self) -> Tensor:
        return self.scale

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return self.loc + self.scale * randn(
            self._extended_shape(sample_shape), dtype=self.loc.dtype
        )

    def log_prob(self, value: Tensor) -> Tensor:
        return -(((value - self.loc) / self.scale) ** 2) / 2 - self.scale.log() - LOG_ROOT_TAU

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw below each value."""
        return (1 + ((value - self.loc) / (self.scale * math.sqrt(2))).erf()) / 2

    def entropy(self) -> Tensor:
        return self.scale.log() + (0.5 + LOG_ROOT_TAU)
