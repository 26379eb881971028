"""The flat distribution on an interval."""

import math
from typing import Any

from ..autograd.tensor import Tensor, tensor_from
from ..ops.elementwise import where
from ..ops.random import rand
from .distribution import Distribution, parameters


class Uniform(Distribution):
    """Every value from `low` to below `high` is as likely as any other."""

    has_rsample = True

    def __init__(self, low: Any, high: Any, validate_args: bool | None = None) -> None:
        self.low, self.high = parameters(low, high)
        super().__init__(self.low.shape, (), validate_args)
        self._require(self.low < self.high, self.low, "a low that is below high")

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def variance(self) -> Tensor:
        return (self.high - self.low) ** 2 / 12

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        fractions = rand(self._extended_shape(sample_shape), dtype=self.low.dtype)
        return self.low + (self.high - self.low) * fractions

    def log_prob(self, value: Tensor) -> Tensor:
        value = tensor_from(value)
        self._require((self.low <= value) & (value <= self.high), value, "values from low to high")
        return where((self.low <= value) & (value < self.high), -self.entropy(), -math.inf)

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw below each value."""
        return ((value - self.low) / (self.high - self.low)).clamp(0, 1)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()
