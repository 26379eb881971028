"""What both estimators share: scikit-learn's settings, turned into a call of `fit`."""

import itertools
import math
import numbers
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import nn, optim
from ..arrays import Array
from ..autograd.executor import NUMPY
from ..autograd.modes import drawing_from, executed_by, no_grad
from ..autograd.tensor import tensor_from
from ..ops.random import Generator
from ..tape.tape import Tape
from ..training import EarlyStopping, fit

_ACTIVATIONS = {"identity": nn.Identity, "logistic": nn.Sigmoid, "tanh": nn.Tanh, "relu": nn.ReLU}
_SOLVERS = "adam", "sgd", "lbfgs"
_AUTO_BATCH = 200
_PREDICTED_AT_ONCE = 1024  # examples


class Network(BaseEstimator):  # type: ignore[misc]
    """A subclass turns y into targets, and outputs into predictions."""

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        build: Callable[[int, int], nn.Module] | None = None,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate_init: float = 1e-3,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool = False,
        momentum: float = 0.9,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
    ) -> None:
        self.hidden_layer_sizes, self.activation, self.build = hidden_layer_sizes, activation, build
        self.solver, self.alpha, self.momentum = solver, alpha, momentum
        self.batch_size, self.learning_rate_init = batch_size, learning_rate_init
        self.max_iter, self.tol, self.n_iter_no_change = max_iter, tol, n_iter_no_change
        self.shuffle, self.random_state, self.verbose = shuffle, random_state, verbose
        self.early_stopping, self.validation_fraction = early_stopping, validation_fraction

    def _check_settings(self) -> None:
        for name, choices in ("activation", tuple(_ACTIVATIONS)), ("solver", _SOLVERS):
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}")
        counts = [("hidden_layer_sizes", n) for n in np.atleast_1d(self.hidden_layer_sizes)]
        counts += [("max_iter", self.max_iter), ("n_iter_no_change", self.n_iter_no_change)]
        for name, count in counts + [("batch_size", self.batch_size)] * (self.batch_size != "auto"):
            check_scalar(count, name, numbers.Integral, min_val=1)
        for name in ("alpha", "learning_rate_init", "tol", "momentum"):
            check_scalar(getattr(self, name), name, numbers.Real, min_val=0)

    def _model(self, inputs: int, outputs: int) -> nn.Module:
        if isinstance(self.build, nn.Module):
            raise TypeError("build is a function (inputs, outputs) that makes a model, not a model")
        if self.build is not None:
            if not isinstance(model := self.build(inputs, outputs), nn.Module):
                raise TypeError(f"build(inputs, outputs) must return a Module, not {model!r}")
            return model
        layers: list[nn.Module] = []
        sizes = inputs, *np.atleast_1d(self.hidden_layer_sizes).tolist(), outputs
        for pair in itertools.pairwise(sizes):
            layers += [nn.Linear(*pair), _ACTIVATIONS[self.activation]()]
            bound = math.sqrt((2 if self.activation == "logistic" else 6) / sum(pair))
            for p in layers[-2].parameters():  # Glorot's, as scikit-learn has it
                nn.init.uniform_(p, -bound, bound)
        return nn.Sequential(*layers[:-1])

    def _penalised(self, model: nn.Module, loss: Any, size: int) -> tuple[Any, optim.Optimizer]:
        """The criterion and the optimiser, with α Σ w² / 2 for each batch. Biases are left out."""
        params, decay, lr = list(model.parameters()), self.alpha / size, self.learning_rate_init
        weights, biases = ([p for p in params if (p.ndim > 1) is kind] for kind in (True, False))
        if self.solver == "lbfgs":
            return (
                lambda *pair: loss(*pair) + decay / 2 * sum(w.square().sum() for w in weights),
                optim.LBFGS(params, 1, 1, 25, history_size=10, line_search_fn="strong_wolfe"),
            )
        groups = [{"params": weights, "weight_decay": decay}, {"params": biases}]
        if self.solver == "adam":
            return loss, optim.Adam(groups, lr)
        return loss, optim.SGD(groups, lr, self.momentum, nesterov=self.momentum > 0)

    def _train(self, X: Array, y: Array, outputs: int, loss: Any, score: Any) -> Self:
        """`score(outputs, targets)` is what early stopping raises."""
        self._check_settings()
        seed = check_random_state(self.random_state).randint(2**31)
        rule = EarlyStopping(self.n_iter_no_change + 1, min_delta=self.tol, restore=False)
        options: dict[str, Any] = {"shuffle": self.shuffle, "progress": bool(self.verbose)}
        if self.early_stopping:
            classes = y if y.dtype.kind == "i" and np.bincount(y).min() > 1 else None
            X, held_X, y, held_y = train_test_split(
                X, y, test_size=self.validation_fraction, random_state=seed, stratify=classes
            )
            if len(held_X) < 2:
                raise ValueError("early stopping needs two rows or more: raise validation_fraction")
            options |= {"validation": (held_X, held_y), "metrics": {"score": score}}
            rule = EarlyStopping(rule.patience, "score", self.tol, maximize=True)
        size = _AUTO_BATCH if isinstance(self.batch_size, str) else self.batch_size
        size = len(X) if self.solver == "lbfgs" else min(size, len(X))
        # With a tape and a generator of its own, nothing that ran before can change the result.
        with executed_by(Tape()), drawing_from(Generator().manual_seed(seed)):
            model = self._model(X.shape[1], outputs)
            _check_outputs(model, X[:2], outputs, loss)
            parts = model.train(), *self._penalised(model, loss, size), (X, y)
            history = fit(
                *parts, epochs=self.max_iter, batch_size=size, early_stopping=rule, **options
            )
            # In float32, a prediction would depend a little on the other rows of its batch.
            self.model_ = model.double().eval()
        self.loss_curve_, self.loss_ = history.loss, history.loss[-1]
        self.n_iter_, self.validation_scores_ = len(history.loss), history.metrics.get("score")
        if self.n_iter_ == self.max_iter:
            message = f"training took all {self.max_iter} epochs of max_iter, and may need more"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def _outputs(self, X: Any) -> Array:
        check_is_fitted(self, "model_")
        X = validate_data(self, X, reset=False, dtype=(np.float64, np.float32))
        parts = np.array_split(X, math.ceil(len(X) / _PREDICTED_AT_ONCE))
        with no_grad(), executed_by(NUMPY):
            return np.concatenate([self.model_(tensor_from(x, np.float64)).numpy() for x in parts])


@no_grad
def _check_outputs(model: nn.Module, rows: Array, outputs: int, loss: Any) -> None:
    trial = model.eval()(tensor_from(rows)).numpy()
    if trial.shape != (len(rows), outputs):
        raise ValueError(f"the model must give {outputs} outputs a row, not {trial.shape[1:]}")
    if loss is nn.functional.cross_entropy and trial.min() >= 0 and np.allclose(trial.sum(1), 1):
        raise ValueError("the model gives probabilities, but must give scores: remove its softmax")
