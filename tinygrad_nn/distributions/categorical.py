"""The distribution that sampling from a classifier or a policy needs."""

from typing import Any

import numpy as np

from ..autograd.tensor import Tensor, tensor_from
from ..ops.elementwise import floated, where
from ..ops.random import multinomial
from .distribution import Distribution, bounded


class Categorical(Distribution):
    """A choice among the classes of the last axis, given their probabilities or their logits."""

    def __init__(
        self, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        if (probs is None) == (logits is None):
            raise ValueError("give either probs or logits")
        given = floated(logits if probs is None else probs)
        if not given.ndim:
            raise ValueError("Categorical needs an axis of classes, not one number")
        super().__init__(given.shape[:-1], (), validate_args)
        if logits is None:
            self.probs = given / given.sum(-1, keepdim=True)
            self.logits = bounded(self.probs).log()
        else:
            self.logits = given.log_softmax(-1)
            self.probs = self.logits.exp()
        self._require(self.probs >= 0, self.probs, "probabilities of 0 or more")

    @property
    def mode(self) -> Tensor:
        return self.probs.argmax(-1)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        weights = self.probs.detach().expand(*self._extended_shape(sample_shape), -1)
        return multinomial(weights, 1)[..., 0].clone()

    def log_prob(self, value: Tensor) -> Tensor:
        value, classes = tensor_from(value), self.probs.shape[-1]
        chosen = value[..., None] == np.arange(classes)
        self._require(chosen.any(-1), value, f"classes from 0 to {classes - 1}")
        return where(chosen, self.logits, 0).sum(-1)

    def entropy(self) -> Tensor:
        return -(self.probs * where(self.logits > -np.inf, self.logits, 0)).sum(-1)
