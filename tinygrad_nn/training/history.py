"""What `fit` measured."""

import functools
import importlib
from dataclasses import dataclass, field
from typing import Any


@dataclass
class History:
    """One entry an epoch. The validation lists stay empty where they do not apply."""

    loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    validation_accuracy: list[float] = field(default_factory=list)  # from 0 to 1

    def latest(self) -> str:
        parts = [f"loss {x:.4g}" for x in self.loss[-1:]]
        parts += [f"validation loss {x:.4g}" for x in self.validation_loss[-1:]]
        parts += [f"accuracy {x:.2%}" for x in self.validation_accuracy[-1:]]
        return ", ".join(parts)

    def plot(self, path: Any = None) -> Any:
        """Draw the curves, save them if there is a `path`, and return matplotlib's figure."""
        from matplotlib import pyplot, ticker

        panels = {"loss": {"training": self.loss, "validation": self.validation_loss}}
        if self.validation_accuracy:
            panels["accuracy (%)"] = {"validation": [100 * x for x in self.validation_accuracy]}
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
