"""The toss of a coin."""

import math
from typing import Any

from ..autograd.tensor import Tensor, tensor_from
from ..ops.elementwise import softplus
from ..ops.random import bernoulli
from .distribution import Distribution, bounded, parameters


class Bernoulli(Distribution):
    """1 with some probability, which may be given as its logit, and otherwise 0."""

    def __init__(
        self, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        if (probs is None) == (logits is None):
            raise ValueError("give either probs or logits")
        (given,) = parameters(logits if probs is None else probs)
        super().__init__(given.shape, (), validate_args)
        self.probs = self.mean = given.sigmoid() if probs is None else given
        self.logits = given if probs is None else bounded(given).logit()
        self._require((self.probs >= 0) & (self.probs <= 1), given, "probabilities from 0 to 1")

    @property
    def mode(self) -> Tensor:
        """The likelier value, or NaN if neither is."""
        return self.probs.detach().round().masked_fill(self.probs == 0.5, math.nan)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        return bernoulli(self.probs.detach().expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        value = tensor_from(value, self.probs.dtype)
        self._require((value == 0) | (value == 1), value, "values of 0 or 1")
        return -self._cross_entropy(value)

    def entropy(self) -> Tensor:
        return self._cross_entropy(self.probs)

    def _cross_entropy(self, ones: Tensor) -> Tensor:
        """The mean of −log_prob, when a fraction `ones` of the values are 1."""
        return ones * softplus(-self.logits) + (1 - ones) * softplus(self.logits)
