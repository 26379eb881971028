"""The estimator for labels."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import validate_data

from .. import nn
from ..arrays import Array
from ..autograd.tensor import Tensor
from .network import Network


class Classifier(ClassifierMixin, Network):  # type: ignore[misc]
    """A network that predicts labels of any type. Its settings are those of `MLPClassifier`.

    `build(inputs, outputs)` makes your own model in place of the hidden layers. It must give a
    score, before any softmax, for each class. A matrix y of 0 and 1 gives each row several labels.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Train a new network on the rows of X and their labels."""
        X, y = validate_data(self, X, y, dtype=np.float32, order="C", multi_output=True)
        check_classification_targets(y)
        self._multilabel = type_of_target(y) == "multilabel-indicator"
        if self._multilabel:
            y = y.toarray() if hasattr(y, "toarray") else y
            self.classes_, targets = np.arange(y.shape[1]), (y > 0).astype(X.dtype)
        else:
            self.classes_, targets = np.unique(column_or_1d(y, warn=True), return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"there is nothing to learn from one class, {self.classes_[0]}")

        def score(outputs: Tensor, targets: Tensor) -> Any:
            return accuracy_score(targets.numpy(), self._chosen(outputs.numpy()))

        loss = _any_of if self._multilabel else nn.functional.cross_entropy
        return self._train(X, targets, len(self.classes_), loss, score)

    def _chosen(self, outputs: Array) -> Array:
        return (outputs > 0).astype(int) if self._multilabel else outputs.argmax(1)

    def predict(self, X: Any) -> Array:
        """The likeliest label for each row."""
        chosen = self._chosen(self._outputs(X))
        return chosen if self._multilabel else self.classes_[chosen]

    def decision_function(self, X: Any) -> Array:
        """The network's score for each class; or of two classes, the second's lead."""
        outputs = self._outputs(X)
        is_binary = len(self.classes_) == 2 and not self._multilabel
        return outputs[:, 1] - outputs[:, 0] if is_binary else outputs

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithms of `predict_proba`."""
        outputs = self._outputs(X)
        if self._multilabel:
            return -np.logaddexp(0, -outputs)
        return outputs - np.logaddexp.reduce(outputs, 1, keepdims=True)

    def predict_proba(self, X: Any) -> Array:
        """For each row, the probability of each of `classes_`."""
        return np.exp(self.predict_log_proba(X))


def _any_of(outputs: Tensor, targets: Tensor) -> Tensor:
    """The loss where a row may have any of the labels: the sum of their binary cross-entropies."""
    total = nn.functional.binary_cross_entropy_with_logits(outputs, targets, reduction="sum")
    return total.div(len(outputs))
