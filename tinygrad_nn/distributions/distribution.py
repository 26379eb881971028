"""What all distributions share."""

from typing import Any

import numpy as np

from ..arrays import Array, require
from ..arrays.dtypes import promote
from ..arrays.size import Size
from ..autograd.modes import no_grad
from ..autograd.primitive import check
from ..autograd.tensor import Tensor, tensor_from
from ..ops.arranging import broadcast_tensors
from ..ops.shapes import sizes


class Distribution:
    """A batch of distributions. A draw has the shape (*sample_shape, *batch_shape, *event_shape).

    Parameters and values are checked unless `validate_args` is False.
    """

    has_rsample = False

    def __init__(
        self, batch_shape: Any = (), event_shape: Any = (), validate_args: bool | None = None
    ) -> None:
        self.batch_shape, self.event_shape = Size(batch_shape), Size(event_shape)
        self._validates = validate_args is not False

    def sample(self, sample_shape: Any = ()) -> Tensor:
        """Draw values, outside the graph."""
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        """Draw values through which gradients reach the parameters."""
        raise NotImplementedError(f"{type(self).__name__} has no rsample: use sample and log_prob")

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the probability, or of the density, of each value."""
        raise NotImplementedError(f"{type(self).__name__} has no log_prob")

    def entropy(self) -> Tensor:
        """The expected value of −log_prob."""
        raise NotImplementedError(f"{type(self).__name__} has no entropy")

    @property
    def variance(self) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no variance")

    @property
    def stddev(self) -> Tensor:
        return self.variance.sqrt()

    def _extended_shape(self, sample_shape: Any = ()) -> Size:
        return Size((*sizes([sample_shape]), *self.batch_shape, *self.event_shape))

    def _require(self, valid: Tensor, values: Tensor, needed: str) -> None:
        if self._validates:
            message = f"{type(self).__name__} needs {needed}, but got {{}}"
            check(_require_valid, valid, values, message=message)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(batch_shape={self.batch_shape}, event_shape={self.event_shape})"
        )


def _require_valid(valid: Array, values: Array, *, message: str) -> None:
    require(valid, np.broadcast_to(values, valid.shape), error=ValueError, message=message)


def parameters(*given: Any) -> tuple[Tensor, ...]:
    """Numbers and tensors as tensors of floats, of one shape and dtype."""
    dtype = promote([x for x in given if isinstance(x, Tensor)], [0.0])
    return broadcast_tensors(*(tensor_from(x, dtype) for x in given))


def bounded(probs: Tensor) -> Tensor:
    """Probabilities kept so far from 0 and 1 that their logarithms are finite."""
    eps = float(np.finfo(probs.dtype).eps)
    return probs.clamp(eps, 1 - eps)
