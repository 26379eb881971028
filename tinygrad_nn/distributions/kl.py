"""The Kullback-Leibler divergence, for two distributions of one kind."""

import math
from typing import Any

from ..autograd.tensor import Tensor
from ..ops.elementwise import where
from .bernoulli import Bernoulli
from .categorical import Categorical
from .independent import Independent
from .multivariate_normal import MultivariateNormal
from .normal import Normal
from .uniform import Uniform


def kl_divergence(p: Any, q: Any) -> Tensor:
    """KL(p ‖ q): the mean of log p − log q, over draws from p."""
    match p, q:
        case Normal(), Normal():
            ratio, shift = p.scale / q.scale, (p.loc - q.loc) / q.scale
            return (ratio**2 + shift**2 - 1) / 2 - ratio.log()
        case Bernoulli(), Bernoulli():
            certain = ((q.probs == 0) | (q.probs == 1)) & (p.probs != q.probs)
            return where(certain, math.inf, q._cross_entropy(p.probs) - p.entropy())
        case Categorical(), Categorical():
            possible = p.probs > 0
            terms = p.probs * (where(possible, p.logits, 0) - where(possible, q.logits, 0))
            return where(possible & (q.probs == 0), math.inf, terms).sum(-1)
        case Uniform(), Uniform():
            return where((q.low > p.low) | (q.high < p.high), math.inf, q.entropy() - p.entropy())
        case MultivariateNormal(), MultivariateNormal():
            spread = q._whitened_squares(p.scale_tril)
            return spread / 2 - q.log_prob(p.loc) - p.entropy()
        case Independent(), Independent() if (
            p.reinterpreted_batch_ndims == q.reinterpreted_batch_ndims
        ):
            return p._summed(kl_divergence(p.base_dist, q.base_dist))
    raise NotImplementedError(f"there is no formula for the divergence of {p} from {q}")
