"""Plot how fast each kind of gradient descent learns the MNIST sample."""

import argparse
from functools import partial

from matplotlib import pyplot

import tinygrad_nn as tn
from tinygrad_nn import nn, optim

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--plot", metavar="FILE", default="optimisers.png")
parser.add_argument("--epochs", type=int, default=15)
args = parser.parse_args()

train, _ = tn.datasets.mnist_sample()
contenders = {  # name: (optimiser, batch size)
    "full batch": (partial(optim.SGD, lr=0.5), len(train)),
    "stochastic": (partial(optim.SGD, lr=0.005), 1),
    "mini-batch": (partial(optim.SGD, lr=0.05), 50),
    "momentum": (partial(optim.SGD, lr=0.05, momentum=0.9), 50),
    "Adagrad": (partial(optim.Adagrad, lr=0.05), 50),
    "RMSprop": (partial(optim.RMSprop, lr=0.002), 50),
    "Adadelta": (optim.Adadelta, 50),
    "Adam": (partial(optim.Adam, lr=0.002), 50),
}

figure, axes = pyplot.subplots(figsize=(7, 4), layout="tight")
for name, (make, batch_size) in contenders.items():
    tn.manual_seed(0)
    model = nn.Sequential(nn.Flatten(), nn.Linear(784, 32), nn.ReLU(), nn.Linear(32, 10))
    parts = model, nn.CrossEntropyLoss(), make(model.parameters())
    history = tn.fit(*parts, train, epochs=args.epochs, batch_size=batch_size, progress=False)
    axes.semilogy(range(1, args.epochs + 1), history.loss, label=name)
    print(f"{name:>10}: loss {history.loss[-1]:.4f}")
axes.set(xlabel="epoch", ylabel="training loss")
axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
figure.savefig(args.plot)
