"""The distribution that sampling from a classifier or a policy needs."""

from typing import Any

from .autograd.tensor import Tensor, tensor_from
from .nn.functional import one_hot
from .ops.elementwise import where
from .ops.random import multinomial
from .ops.shapes import sizes


class Categorical:
    """A choice among the classes of the last axis, given their probabilities or their logits."""

    def __init__(self, probs: Any = None, logits: Any = None) -> None:
        if (probs is None) == (logits is None):
            raise ValueError("give either probs or logits")
        if logits is None:
            self.probs = tensor_from(probs) / tensor_from(probs).sum(-1, keepdim=True)
            self.logits = self.probs.clamp(min=1e-30).log()
        else:
            self.logits = tensor_from(logits).log_softmax(-1)
            self.probs = self.logits.exp()

    def sample(self, sample_shape: Any = ()) -> Tensor:
        """Draw classes, in the shape (*sample_shape, *batch)."""
        weights = self.probs.detach().expand(*sizes([sample_shape]), *self.probs.shape)
        return multinomial(weights, 1)[..., 0].clone()

    def log_prob(self, value: Tensor) -> Tensor:
        """The log-probability of each class in `value`."""
        return where(one_hot(value, self.probs.shape[-1]) == 1, self.logits, 0).sum(-1)

    def entropy(self) -> Tensor:
        """−Σ p log p, over the classes."""
        return -(self.probs * where(self.probs > 0, self.logits, 0)).sum(-1)
