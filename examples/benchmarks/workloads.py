"""The networks that are timed. One description builds both ours and PyTorch's."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Workload:
    batch: int
    widths: tuple[int, ...]  # of the hidden dense layers
    optimizer: str  # "sgd" goes with sigmoids and MSE, the others with ReLU and cross-entropy
    channels: tuple[int, ...] = ()  # of the convolutions, each followed by ReLU and pooling
    kernel: int = 5
    batch_norm: bool = False

    def model(self, lib: Any) -> Any:
        nn, side, layers = lib.nn, 28, []
        activation = nn.Sigmoid if self.optimizer == "sgd" else nn.ReLU
        for inputs, outputs in itertools.pairwise((1, *self.channels)):
            layers += [nn.Conv2d(inputs, outputs, self.kernel)]
            layers += [nn.BatchNorm2d(outputs)] * self.batch_norm + [nn.ReLU(), nn.MaxPool2d(2)]
            side = (side - self.kernel + 1) // 2
        layers.append(nn.Flatten())
        features = (1, *self.channels)[-1] * side**2
        for inputs, outputs in itertools.pairwise((features, *self.widths)):
            layers += [nn.Linear(inputs, outputs)]
            layers += [nn.BatchNorm1d(outputs)] * self.batch_norm + [activation()]
        layers.append(nn.Linear(self.widths[-1], 10))
        return nn.Sequential(*layers, *[nn.Sigmoid()] * (self.optimizer == "sgd"))

    def parts(self, lib: Any) -> tuple[Any, Any, Any]:
        """The model, the criterion and the optimiser."""
        model = self.model(lib)
        if self.optimizer == "sgd":
            return model, lib.nn.MSELoss(), lib.optim.SGD(model.parameters(), lr=15.0)
        if self.optimizer == "momentum":
            optimizer = lib.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
        else:
            fused = {"fused": True} if lib.__name__ == "torch" else {}
            optimizer = lib.optim.Adam(model.parameters(), **fused)
        return model, lib.nn.CrossEntropyLoss(), optimizer

    def data(self, digits: Any) -> tuple[Any, Any]:
        """NumPy inputs and targets, cut to whole batches."""
        count = len(digits) // self.batch * self.batch
        x, y = np.array(digits.images[:count, None]), np.array(digits.labels[:count])
        return x, np.eye(10, dtype=np.float32)[y] if self.optimizer == "sgd" else y

    def batches(self, digits: Any, convert: Any) -> Any:
        """An endless round of 32 batches, ready in the form that `convert` gives."""
        x, y = (part.reshape(-1, self.batch, *part.shape[1:])[:32] for part in self.data(digits))
        return itertools.cycle([(convert(a), convert(b)) for a, b in zip(x, y)])


WORKLOADS = {
    "book": Workload(10, (30,), "sgd"),
    "mlp": Workload(64, (128,), "adam"),
    "wide": Workload(256, (1024, 1024), "adam"),
    "conv": Workload(64, (100,), "momentum", channels=(20, 40)),
}


def step_of(model: Any, criterion: Any, optimizer: Any) -> Any:
    def step(x: Any, y: Any) -> Any:
        optimizer.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return step


def fed(step: Any, batches: Any) -> Any:
    """A task that takes one step."""
    return lambda: step(*next(batches))
