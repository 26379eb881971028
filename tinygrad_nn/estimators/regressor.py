"""The estimator for quantities."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import validate_data

from .. import nn
from ..arrays import Array
from ..autograd.tensor import Tensor
from .network import Network


class Regressor(RegressorMixin, Network):  # type: ignore[misc]
    """A network that predicts one number or several. Its settings are those of `MLPRegressor`.

    `build(inputs, outputs)` makes your own model in place of the hidden layers.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Train a new network on the rows of X and their targets."""
        X, y = validate_data(
            self, X, y, dtype=np.float32, order="C", multi_output=True, y_numeric=True
        )
        self._target_shape, targets = y.shape[1:], y.reshape(len(y), -1).astype(X.dtype)

        def score(outputs: Tensor, targets: Tensor) -> Any:
            return r2_score(targets.numpy(), outputs.numpy())

        return self._train(X, targets, targets.shape[1], nn.functional.quadratic_cost, score)

    def predict(self, X: Any) -> Array:
        """The targets that the network gives for each row."""
        outputs = self._outputs(X)
        return outputs.reshape(len(outputs), *self._target_shape)
