"""Train a network to read handwritten digits."""

import argparse
import os
from pathlib import Path

from recipes import RECIPES

import tinygrad_nn as tn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", choices=RECIPES, default="book", help="see recipes.py")
source = parser.add_mutually_exclusive_group()
source.add_argument("--data", metavar="DIR", help="a folder that holds MNIST (default: download)")
source.add_argument("--sample", action="store_true", help="use the digits in the package")
parser.add_argument("--eager", action="store_true", help="do not compile")
parser.add_argument("--epochs", type=int)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--save", metavar="FILE", help="write the trained model, for read_digit.py")
parser.add_argument("--plot", metavar="FILE", help="draw the learning curves, as .png or .svg")
args = parser.parse_args()
if args.epochs is not None and args.epochs < 1:
    parser.error("--epochs must be at least 1")
if args.plot and Path(args.plot).suffix not in (".png", ".svg", ".pdf"):
    parser.error("--plot must end in .png, .svg or .pdf")
for path in map(Path, filter(None, [args.save, args.plot])):  # find out now, not after training
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        parser.error(f"cannot write the file {path}")

try:
    train, test = tn.datasets.mnist_sample() if args.sample else tn.datasets.mnist(args.data)
except tn.datasets.DownloadError as error:
    print(f"{error}\nTraining on the sample in the package instead.")
    args.sample = True
    train, test = tn.datasets.mnist_sample()
except (OSError, ValueError) as error:
    parser.error(str(error))

tn.manual_seed(args.seed)
recipe = RECIPES[args.model]()
epochs = recipe.epochs if args.epochs is None else args.epochs
history = tn.fit(
    recipe.model,
    recipe.criterion,
    recipe.optimizer,
    (train.images, recipe.targets(train.labels)),
    validation=(test.images, recipe.targets(test.labels)),
    epochs=epochs,
    batch_size=recipe.batch_size,
    scheduler=recipe.scheduler(epochs, len(train)),
    schedule_every="batch",
    compile=not args.eager,
)

if args.save:
    tn.save({"recipe": args.model, "weights": recipe.model.state_dict()}, args.save)
if args.plot:
    history.plot(args.plot)
name = "the MNIST sample" if args.sample else "MNIST"
print(f"test accuracy: {history.validation_accuracy[-1]:.2%} on {len(test):,} digits of {name}")
