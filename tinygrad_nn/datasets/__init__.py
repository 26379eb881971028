"""MNIST and its relatives, and the file formats that they come in."""

from .csv import read_digits
from .digits import Digits
from .download import DownloadError
from .idx import read_idx
from .picture import read_picture
from .sources import fashion_mnist, mnist, mnist_sample

__all__ = [
    "Digits", "DownloadError", "fashion_mnist", "mnist", "mnist_sample", "read_digits", "read_idx",
    "read_picture",
]  # fmt: skip
