"""Ends training once it no longer helps, and brings back the best weights."""

import math
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from ..nn.module import Module
from .history import History


@dataclass(frozen=True)
class EarlyStopping:
    """Stop after `patience` epochs in a row that did not beat the best one by over `min_delta`.

    `monitor` is "loss" (on the validation data, if there is any), "accuracy", or the name of one
    of your metrics, for which `maximize` must say whether more is better. Unless `restore`
    is False, the model ends with the weights of its best epoch.
    """

    patience: int
    monitor: str = "loss"
    min_delta: float = 0.0
    maximize: bool | None = None
    restore: bool = True

    def __post_init__(self) -> None:
        if isinstance(self.patience, bool) or not self.patience >= 1 or not self.min_delta >= 0:
            raise ValueError(
                "early stopping needs a patience of 1 epoch or more, and a min_delta of 0 or "
                f"more, not {self.patience!r} and {self.min_delta!r}"
            )


class Stopper:
    """Follows one run of `fit` by a rule."""

    def __init__(self, rule: EarlyStopping, metrics: Container[str], validates: bool) -> None:
        if rule.monitor in metrics:
            if rule.maximize is None:
                raise ValueError(f"say whether more {rule.monitor} is better: pass maximize=")
        elif rule.monitor not in ("loss", "accuracy"):
            raise ValueError(
                f"monitor must be 'loss', 'accuracy' or a metric, not {rule.monitor!r}"
            )
        elif rule.monitor == "accuracy" and not validates:
            raise ValueError("to monitor the accuracy, fit needs validation data")
        maximize = rule.monitor == "accuracy" if rule.maximize is None else rule.maximize
        self.rule, self.sign, self.waited = rule, 1 if maximize else -1, 0
        self.best, self.weights = -math.inf, dict[str, Any]()

    def should_stop(self, model: Module, history: History) -> bool:
        """Look at the epoch that has just ended."""
        score = self.sign * history.curve(self.rule.monitor)[-1]
        self.waited = 0 if score > self.best + self.rule.min_delta else self.waited + 1
        if score > self.best:
            self.best, history.best_epoch = score, len(history.loss)
            self.weights = model.state_dict() if self.rule.restore else {}
        return self.waited >= self.rule.patience

    def restore(self, model: Module) -> None:
        if self.weights:
            model.load_state_dict(self.weights)
