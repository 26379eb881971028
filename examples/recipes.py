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
    """Chosen by its loss on 10,000 held-out training digits, among nets of about the same cost."""

    def normalised(channels: int) -> nn.Module:
        return nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU())

    model = nn.Sequential(
        *(RandomWarp(shift=2, bend=0.15), nn.Unflatten(1, (1, 28))),
        *(nn.Conv2d(1, 24, 5, bias=False), nn.MaxPool2d(2), normalised(24)),
        *(nn.Conv2d(24, 48, 3, padding=1, bias=False), normalised(48)),
        *(nn.Conv2d(48, 48, 3, bias=False), nn.MaxPool2d(2), normalised(48)),
        *(nn.Conv2d(48, 96, 3, bias=False), normalised(96), nn.Flatten(), nn.Dropout(0.25)),
        *(nn.Linear(96 * 3 * 3, 128, bias=False), nn.BatchNorm1d(128), nn.ReLU()),
        nn.Linear(128, 10),
    )
    criterion = nn.CrossEntropyLoss(label_smoothing=0.1)
    optimizer = optim.AdamW(model.parameters(), weight_decay=0.05)
    return Recipe(model, criterion, optimizer, batch_size=64, epochs=14, peak_rate=5e-3)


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


class RandomWarp(nn.Module):
    """In training, gives each square image a random affine map: it turns, leans, grows and moves.

    Each entry of the matrix is within `bend` of the identity's, and `shift` is in pixels.
    """

    def __init__(self, shift: float, bend: float) -> None:
        self.shift, self.bend = shift, bend

    def forward(self, images: tn.Tensor) -> tn.Tensor:
        if not self.training:
            return images
        n, size, _ = images.shape
        centre = (size - 1) / 2
        across = tn.arange(size) - centre
        down, image = across[:, None], tn.arange(n)[:, None, None]

        def source(own: tn.Tensor) -> tuple[tn.Tensor, tn.Tensor]:
            """Where each pixel comes from along one axis, as a whole number and a fraction."""
            a, b, c = 2 * tn.rand(3, n, 1, 1) - 1
            place = own + self.bend * (a * down + b * across) + self.shift * c
            place = (place + centre).clamp(0, size - 1.001)
            return place.long(), place - place.floor()

        (top, lower), (left, further) = source(down), source(across)
        above, below = (
            images[image, row, left] * (1 - further) + images[image, row, left + 1] * further
            for row in (top, top + 1)
        )
        return above * (1 - lower) + below * lower
