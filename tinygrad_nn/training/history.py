"""What `fit` measured."""

import functools
import importlib
from dataclasses import dataclass, field
from typing import Any

from .measures import Measures


@dataclass
class History:
    """One entry an epoch. The validation lists stay empty where they do not apply."""

    loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    validation_accuracy: list[float] = field(default_factory=list)  # from 0 to 1
    metrics: dict[str, list[float]] = field(default_factory=dict)
    best_epoch: int | None = None  # counted from 1, if there is early stopping

    def add(self, measures: Measures, validated: bool) -> None:
        """Note an epoch's figures. Of those on the training data, only the metrics are new."""
        if validated:
            self.validation_loss.append(measures.loss)
        if validated and measures.accuracy is not None:
            self.validation_accuracy.append(measures.accuracy)
        for name, value in measures.metrics.items():
            self.metrics.setdefault(name, []).append(value)

    def curve(self, name: str) -> list[float]:
        """A metric, the "accuracy", or the "loss": on the validation data, if there is any."""
        losses = self.validation_loss or self.loss
        if found := {"loss": losses, "accuracy": self.validation_accuracy, **self.metrics}[name]:
            return found
        raise ValueError(f"there is no {name} to follow: that takes validation data with classes")

    def latest(self) -> str:
        parts = [f"loss {x:.4g}" for x in self.loss[-1:]]
        parts += [f"validation loss {x:.4g}" for x in self.validation_loss[-1:]]
        parts += [f"accuracy {x:.2%}" for x in self.validation_accuracy[-1:]]
        parts += [f"{name} {values[-1]:.4g}" for name, values in self.metrics.items()]
        return ", ".join(parts)

    def plot(self, path: Any = None) -> Any:
        """Draw the curves, save them if there is a `path`, and return matplotlib's figure."""
        from matplotlib import pyplot, ticker

        panels = {"loss": {"training": self.loss, "validation": self.validation_loss}}
        if self.validation_accuracy:
            panels["accuracy (%)"] = {"validation": [100 * x for x in self.validation_accuracy]}
        role = "validation" if self.validation_loss else "training"
        panels |= {name.replace("$", r"\$"): {role: x} for name, x in self.metrics.items()} | panels
        size = 4.5 * len(panels), 3.2
        figure, (row,) = pyplot.subplots(
            1, len(panels), figsize=size, squeeze=False, layout="tight"
        )
        for axes, (quantity, curves) in zip(row, panels.items()):
            for label, values in curves.items():
                if values:
                    colour = "C0" if label == "training" else "C1"
                    axes.plot(range(1, len(values) + 1), values, ".-", color=colour, label=label)
                    axes.legend()
            axes.set(xlabel="epoch", ylabel=quantity)
            axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
        if path is not None:
            figure.savefig(path)
        if "inline" in pyplot.get_backend():
            vars(figure)["_ipython_display_"] = functools.partial(_display_once, figure)
        return figure


def _display_once(figure: Any) -> None:
    """A notebook shows a cell's value, and then every open figure: close one that is the value."""
    from matplotlib import pyplot

    del figure._ipython_display_
    pyplot.close(figure)
    importlib.import_module("IPython.display").display(figure)
