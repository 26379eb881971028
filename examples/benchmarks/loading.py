"""An epoch of MNIST through transforms: in whole batches, and one image at a time.

    python examples/benchmarks/loading.py [root]

`root` holds MNIST/raw. If it does not, MNIST is downloaded there.
"""

import functools
import sys

from timing import race, shown, table

from tinygrad_nn.utils.data import DataLoader, default_collate
from tinygrad_nn.vision import datasets, transforms

PLAIN = [transforms.ToTensor(), transforms.Normalize((0.1307,), (0.3081,))]
PIPELINES = {
    "ToTensor, Normalize": PLAIN,
    "RandomCrop, RandomHorizontalFlip, ToTensor, Normalize": [
        transforms.RandomCrop(28, padding=4),
        transforms.RandomHorizontalFlip(),
        *PLAIN,
    ],
}


def epoch(dataset, collate_fn):
    for images, _ in DataLoader(dataset, 64, shuffle=True, collate_fn=collate_fn):
        images.numpy()


def main(root="data"):
    rows = []
    for name, steps in PIPELINES.items():
        dataset = datasets.MNIST(root, transform=transforms.Compose(steps), download=True)
        ways = {"alone": default_collate, "together": None}  # a collate_fn needs single images
        tasks = {way: functools.partial(epoch, dataset, collate) for way, collate in ways.items()}
        alone, together = race(tasks, rounds=1, warm_ups=0).values()
        rows.append([name, shown(alone), shown(together), f"{alone / together:.0f}x"])
    table(["transforms", "one at a time", "in batches", "ratio"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
