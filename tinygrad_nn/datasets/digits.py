"""The dataset that every loader returns."""

import numpy as np

from ..arrays import Array
from ..autograd.tensor import wrap
from ..utils.data import TensorDataset


class Digits(TensorDataset):
    """`images`, float32 (n, 28, 28) in [0, 1], and `labels`, int64 (n,) or None."""

    def __init__(self, pixels: Array, labels: Array | None, source: object) -> None:
        """Check and scale the arrays read from `source`. Floats within [0, 1] are not scaled."""
        if pixels.shape[1:] not in ((28, 28), (784,)):
            raise ValueError(f"{source}: expected images of 28 x 28, but found {pixels.shape}")
        darkest, brightest = pixels.min(initial=0), pixels.max(initial=0)
        if not 0 <= darkest <= brightest <= 255:
            raise ValueError(
                f"{source}: pixels run from {darkest} to {brightest}, not within 0 to 255"
            )
        scale = 1 if pixels.dtype.kind == "f" and brightest <= 1 else 255
        self.images = wrap(
            np.divide(pixels.reshape(-1, 28, 28), scale, dtype=np.float32, order="C")
        )
        self.labels = None
        if labels is not None:
            if labels.shape != pixels.shape[:1]:
                raise ValueError(
                    f"{source}: {len(pixels)} images, but labels of shape {labels.shape}"
                )
            if len(wrong := labels[~np.isin(labels, range(256))]):
                raise ValueError(f"{source}: the label {wrong[0]} is not a class number")
            self.labels = wrap(labels.astype(np.int64))
        super().__init__(*(x for x in (self.images, self.labels) if x is not None))
