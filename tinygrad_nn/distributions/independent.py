"""A batch of distributions, taken as one."""

from typing import Any

from ..autograd.tensor import Tensor
from .distribution import Distribution


class Independent(Distribution):
    """Counts the last axes of a batch as part of one event, so that log_prob sums over them."""

    def __init__(
        self,
        base_distribution: Any,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        batch, count = base_distribution.batch_shape, reinterpreted_batch_ndims
        if not 0 <= count <= len(batch):
            raise ValueError(f"a batch of shape {batch} does not have {count} axes to reinterpret")
        self.base_dist, self.reinterpreted_batch_ndims = base_distribution, count
        self.has_rsample, kept = base_distribution.has_rsample, len(batch) - count
        super().__init__(batch[:kept], (*batch[kept:], *self.base_dist.event_shape), validate_args)

    @property
    def mean(self) -> Any:
        return self.base_dist.mean

    @property
    def mode(self) -> Any:
        return self.base_dist.mode

    @property
    def variance(self) -> Any:
        return self.base_dist.variance

    def sample(self, sample_shape: Any = ()) -> Any:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Any = ()) -> Any:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._summed(self.base_dist.log_prob(value))

    def entropy(self) -> Tensor:
        return self._summed(self.base_dist.entropy())

    def _summed(self, x: Tensor) -> Tensor:
        axes = tuple(range(-self.reinterpreted_batch_ndims, 0))
        return x.sum(axes) if axes else x
