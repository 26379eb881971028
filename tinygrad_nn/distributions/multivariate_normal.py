"""The Gaussian distribution of vectors."""

from typing import Any

import numpy as np

from ..autograd.tensor import Tensor
from ..ops.elementwise import floated
from ..ops.matrices import cholesky, solved
from ..ops.random import randn
from .distribution import Distribution
from .normal import LOG_ROOT_TAU


class MultivariateNormal(Distribution):
    """Given by its mean and one of: the covariance, its inverse, or its Cholesky factor."""

    has_rsample = True

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Any = None,
        precision_matrix: Any = None,
        scale_tril: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        given = [x for x in (covariance_matrix, precision_matrix, scale_tril) if x is not None]
        if len(given) != 1:
            raise ValueError("give one of covariance_matrix, precision_matrix and scale_tril")
        matrix = floated(given[0])
        if not loc.ndim or matrix.shape[-2:] != (loc.shape[-1],) * 2:
            raise ValueError(f"a mean of shape {loc.shape} does not fit a matrix of {matrix.shape}")
        batch = np.broadcast_shapes(loc.shape[:-1], matrix.shape[:-2])
        super().__init__(batch, loc.shape[-1:], validate_args)
        if scale_tril is None:
            lopsided = (matrix - matrix.mT).abs() > 1e-6 + 1e-5 * matrix.abs()
            self._require(~lopsided, matrix, "a symmetric matrix")
            matrix = cholesky(matrix if precision_matrix is None else matrix.inverse())
        else:
            self._require(matrix == matrix.tril(), matrix, "zeros above scale_tril's diagonal")
        self.loc = self.mean = self.mode = floated(loc).expand(self._extended_shape())
        self.scale_tril = matrix.tril().expand(*batch, -1, -1)
        self._diagonal = self.scale_tril.diagonal(0, -2, -1)
        self._require(self._diagonal > 0, self._diagonal, "a positive diagonal in scale_tril")

    @property
    def covariance_matrix(self) -> Tensor:
        return self.scale_tril @ self.scale_tril.mT

    @property
    def precision_matrix(self) -> Tensor:
        return self.covariance_matrix.inverse()

    @property
    def variance(self) -> Tensor:
        return (self.scale_tril**2).sum(-1)

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        noise = randn(*self._extended_shape(sample_shape), 1, dtype=self.loc.dtype)
        return self.loc + (self.scale_tril @ noise)[..., 0]

    def log_prob(self, value: Tensor) -> Tensor:
        squares = self._whitened_squares((value - self.loc)[..., None])
        dimensions: int = self.event_shape[0]
        return (dimensions - squares) / 2 - self.entropy()

    def entropy(self) -> Tensor:
        return (self._diagonal.log() + (0.5 + LOG_ROOT_TAU)).sum(-1)

    def _whitened_squares(self, columns: Tensor) -> Tensor:
        """The sum of the squared Mahalanobis lengths of some columns."""
        return (solved(self.scale_tril, columns) ** 2).sum((-2, -1))
