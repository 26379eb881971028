"""Applies a pipeline of transforms to a whole batch, with the result that each image gets alone.

A pipeline has steps on PIL images, a conversion to a tensor, and steps on tensors. Steps are
known by their exact class, since a subclass may do anything.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from ...arrays import Array
from ...arrays.dtypes import default
from ...autograd.executor import NUMPY
from ...autograd.modes import executed_by
from ...autograd.tensor import Tensor, wrap
from ...utils.data import default_collate
from .fixed import CenterCrop, Compose, ConvertImageDtype, Normalize, Pad, PILToTensor, ToTensor
from .formats import convert_image_dtype
from .geometry import pair
from .random import RandomCrop, RandomHorizontalFlip, RandomVerticalFlip, fractions
from .v2 import ToDtype, ToImage, ToPureTensor

_CONVERSIONS = ToTensor, PILToTensor, ToImage
_PIXELWISE = Normalize, ConvertImageDtype, ToDtype, ToPureTensor
# The steps that move pixels alike in PIL images and in tensors, and the fractions that each draws.
_DRAWS = {CenterCrop: 0, Pad: 0, RandomHorizontalFlip: 1, RandomVerticalFlip: 1, RandomCrop: 2}


@executed_by(NUMPY)
def transform_batch(transform: Any, pixels: Array) -> Any:
    """The collated images, from bytes with channels last; or None if there is no quicker way."""
    steps = _steps(transform)
    at = next((i for i, step in enumerate(steps) if type(step) in _CONVERSIONS), None)
    if at is None or pixels.ndim < 3 or pixels.shape[3:] not in ((), (3,)):
        return None
    before, conversion, after = steps[:at], steps[at], steps[at + 1 :]
    known = next((i for i, step in enumerate(after) if type(step) not in _PIXELWISE), len(after))
    pixelwise, rest = Compose(after[:known]), after[known:]
    if before and rest:  # both may draw random numbers, and must then take turns
        return None
    if all(type(step) in _DRAWS for step in before):
        x = _moved(wrap(pixels.reshape(*pixels.shape[:3], -1).transpose(0, 3, 1, 2)), before)
        x = wrap(np.ascontiguousarray(x.numpy()))
        x = convert_image_dtype(x, default.float) if type(conversion) is ToTensor else x
    else:
        x = default_collate([Compose(steps[: at + 1])(Image.fromarray(image)) for image in pixels])
    x = pixelwise(x)
    return default_collate([Compose(rest)(image) for image in x]) if rest else x


def _steps(transform: Any) -> list[Any]:
    if type(transform) is not Compose:
        return [transform]
    return [step for part in transform.transforms for step in _steps(part)]


def _moved(x: Tensor, steps: Sequence[Any]) -> Tensor:
    """The batch after flips, crops and padding, for which each image has its own draws."""
    counts = [_DRAWS[type(step)] for step in steps]
    table = fractions(len(x) * sum(counts)).reshape(len(x), sum(counts))
    for step, draws in zip(steps, np.split(table, np.cumsum(counts, dtype=int), axis=1)):
        if type(step) is RandomCrop:
            x = step.padded(x)
            tops, lefts = step.corners(x, step.size, draws).T
            windows = np.lib.stride_tricks.sliding_window_view(x.numpy(), pair(step.size), (2, 3))
            x = wrap(windows[np.arange(len(x)), :, tops, lefts])
        elif draws.size:
            x = step.change(x).where(wrap(draws[..., None, None] < step.p), x)
        else:
            x = step(x)
    return x
