"""A tiny dataset, in MNIST's own files."""

import gzip
import struct

import numpy as np

from tests.helpers import assert_same
from tinygrad_nn.datasets.sources import FILES

_random = np.random.default_rng(0)
ARRAYS = [
    array
    for count in (5, 3)
    for array in (
        _random.integers(256, size=(count, 28, 28), dtype="u1"),
        np.arange(count, dtype="u1"),
    )
]


def idx(array):
    return struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape) + array.tobytes()


ARCHIVES = {f"{name}.gz": gzip.compress(idx(array)) for name, array in zip(FILES, ARRAYS)}
POINTER = (
    b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 1648877\n"
)


def assert_is_the_dataset(splits):
    for digits, images, labels in zip(splits, ARRAYS[::2], ARRAYS[1::2], strict=True):
        assert_same(digits.images, images / np.float32(255))
        assert_same(digits.labels, labels.astype(np.int64))
