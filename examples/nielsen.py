"""Reproduce two results of Michael Nielsen's "Neural Networks and Deep Learning"."""

import argparse

import tinygrad_nn as tn
from tinygrad_nn import nn, optim
from tinygrad_nn.nn import functional as F

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", metavar="DIR", help="a folder that holds MNIST (default: download)")
parser.add_argument("--sample", action="store_true", help="use the digits in the package")
parser.add_argument("--epochs", type=int, default=30)
parser.add_argument("--runs", type=int, default=3)
args = parser.parse_args()

digits, test = tn.datasets.mnist_sample() if args.sample else tn.datasets.mnist(args.data)
x, y, cut = digits.images, F.one_hot(digits.labels, 10).float(), len(digits) * 5 // 6
train, held_out = (x[:cut], y[:cut]), (x[cut:], y[cut:])
tested = test.images, F.one_hot(test.labels, 10).float()


def cross_entropy(z: tn.Tensor, y: tn.Tensor) -> tn.Tensor:
    """Of the outputs σ(z): summed over those, and averaged over the examples."""
    return F.binary_cross_entropy_with_logits(z, y, reduction="sum") / len(z)


def quadratic(z: tn.Tensor, y: tn.Tensor) -> tn.Tensor:
    return F.quadratic_cost(z.sigmoid(), y)


def best_epoch(seed, hidden, cost, rate, decay, validation) -> float:
    tn.manual_seed(seed)
    first, second = nn.Linear(784, hidden), nn.Linear(hidden, 10)
    model = nn.Sequential(nn.Flatten(), first, nn.Sigmoid(), second)
    for parameter in model.parameters():
        nn.init.normal_(parameter)
    weights = {"params": [first.weight, second.weight], "weight_decay": decay}
    optimizer = optim.SGD([weights, {"params": [first.bias, second.bias]}], lr=rate)
    options = {"epochs": args.epochs, "batch_size": 10, "progress": False}
    return max(
        tn.fit(model, cost, optimizer, train, validation=validation, **options).validation_accuracy
    )


experiments = {
    "784-30-10, quadratic cost": (0.9542, (30, quadratic, 3.0, 0, tested)),
    "784-100-10, cross-entropy, weight decay": (0.9792, (100, cross_entropy, 0.5, 1e-4, held_out)),
}
for name, (his, settings) in experiments.items():
    runs = [best_epoch(seed, *settings) for seed in range(args.runs)]
    print(f"{name}: {max(runs):.2%}, his {his:.2%} (runs: {', '.join(f'{x:.2%}' for x in runs)})")
