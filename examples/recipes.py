"""Four ways to learn MNIST, from the simplest to the most accurate."""

import math
from dataclasses import dataclass

import tinygrad_nn as tn
from tinygrad_nn import nn, optim
from tinygrad_nn.nn import functional as F


def book() -> "Recipe":
    """The first network of Michael Nielsen's "Neural Networks and Deep Learning"."""
    model = nn.Sequential(
        nn.Flatten(), nn.Linear(784, 30), nn.Sigmoid(), nn.Linear(30, 10), nn.Sigmoid()
    )
    optimizer = optim.SGD(model.parameters(), lr=15.0)  # his 3.0, for a mean over ten outputs
    return Recipe(model, nn.MSELoss(), optimizer, batch_size=10, epochs=30)


def mlp() -> "Recipe":
    model = nn.Sequential(nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))
    optimizer = optim.Adam(model.parameters())
    return Recipe(model, nn.CrossEntropyLoss(), optimizer, batch_size=64, epochs=10)


def conv() -> "Recipe":
    model = nn.Sequential(
        nn.Unflatten(1, (1, 28)),  # one channel
        *(nn.Conv2d(1, 20, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(20, 40, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(640, 100), nn.ReLU(), nn.Linear(100, 10)),
    )
    optimizer = optim.SGD(model.parameters(), momentum=0.9)
    return Recipe(model, nn.CrossEntropyLoss(), optimizer, batch_size=64, epochs=4, peak_rate=0.1)


def best() -> "Recipe":
    def block(inputs: int, outputs: int) -> nn.Module:
        filters = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return nn.Sequential(filters, nn.BatchNorm2d(outputs), nn.ReLU())

    model = nn.Sequential(
        *(RandomShift(2), nn.Unflatten(1, (1, 28))),
        *(block(1, 24), block(24, 24), nn.MaxPool2d(2)),
        *(block(24, 48), block(48, 48), nn.MaxPool2d(2)),
        *(
            nn.Flatten(),
            nn.Dropout(0.25),
            nn.Linear(48 * 7 * 7, 128),
            nn.ReLU(),
            nn.Linear(128, 10),
        ),
    )
    criterion = nn.CrossEntropyLoss(label_smoothing=0.1)
    optimizer = optim.AdamW(model.parameters(), weight_decay=0.05)
    return Recipe(model, criterion, optimizer, batch_size=128, epochs=10, peak_rate=6e-3)


RECIPES = {recipe.__name__: recipe for recipe in (book, mlp, conv, best)}


@dataclass
class Recipe:
    model: nn.Module
    criterion: nn.Module
    optimizer: optim.Optimizer
    batch_size: int
    epochs: int
    peak_rate: float | None = None  # of a one-cycle schedule

    def targets(self, labels: tn.Tensor) -> tn.Tensor:
        return F.one_hot(labels, 10).float() if isinstance(self.criterion, nn.MSELoss) else labels

    def scheduler(self, epochs: int, examples: int) -> optim.lr_scheduler.OneCycleLR | None:
        if self.peak_rate is None:
            return None
        steps = epochs * math.ceil(examples / self.batch_size)
        return optim.lr_scheduler.OneCycleLR(self.optimizer, self.peak_rate, steps)


class RandomShift(nn.Module):
    """In training, moves each image by up to `most` pixels across and down."""

    def __init__(self, most: int) -> None:
        self.most = most

    def forward(self, images: tn.Tensor) -> tn.Tensor:
        if not self.training:
            return images
        n, height, width = images.shape
        top, left = tn.randint(2 * self.most + 1, (2, n, 1, 1))
        rows, columns = top + tn.arange(height)[:, None], left + tn.arange(width)
        return F.pad(images, [self.most] * 4)[tn.arange(n)[:, None, None], rows, columns]
