"""torchvision's datasets, transforms and image utilities, as far as courses use them."""

from typing import NoReturn

from . import datasets, io, transforms, utils

__all__ = ["datasets", "io", "transforms", "utils"]


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(
        f"tinygrad_nn.vision has no {name!r}. It has datasets, transforms, utils and io: "
        "torchvision's models, with their weights, and its detection and video tools are out."
    )
