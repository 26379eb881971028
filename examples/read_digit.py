"""Read a picture of your own handwritten digit, with a model from `mnist.py --save`."""

import argparse

from recipes import RECIPES

import tinygrad_nn as tn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="the saved model")
parser.add_argument(
    "pictures", nargs="+", help="each of one digit: any size, anywhere in the frame"
)
args = parser.parse_args()

try:
    saved = tn.load(args.model)
    images = tn.stack([tn.datasets.read_picture(path) for path in args.pictures])
except (OSError, ValueError) as error:
    parser.error(str(error))
if not isinstance(saved, dict) or saved.get("recipe") not in RECIPES:
    parser.error(f"{args.model} was not written by mnist.py --save")

model = RECIPES[saved["recipe"]]().model.eval()
model.load_state_dict(saved["weights"])
for path, digit in zip(args.pictures, model(images).argmax(1)):
    print(f"{path}: {digit}")
