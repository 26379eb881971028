"""MNIST and Fashion-MNIST, in the folders where torchvision keeps them."""

from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Array
from ...autograd.tensor import Tensor, wrap
from ...datasets import sources
from ...datasets.download import fetch
from ...datasets.files import FilePath
from ...datasets.idx import read_idx
from .base import ImagesInMemory, Transform

_DIGITS = "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"


class MNIST(ImagesInMemory):
    """Handwritten digits, by LeCun, Cortes and Burges. The files are in `root`/MNIST/raw."""

    _source = sources.MNIST
    mirrors = list(_source.mirrors)  # noqa: RUF012
    classes = [f"{i} - {name}" for i, name in enumerate(_DIGITS)]  # noqa: RUF012

    def __init__(
        self,
        root: FilePath,
        train: bool = True,
        transform: Transform = None,
        target_transform: Transform = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.train = train
        if download:
            self.download()
        names = sources.FILES[:2] if train else sources.FILES[2:]
        images, labels = (read_idx(self._file(name)) for name in names)
        if images.ndim != 3 or labels.shape != images.shape[:1]:
            raise ValueError(
                f"{self.raw_folder} has images of shape {images.shape}, "
                f"but labels of shape {labels.shape}"
            )
        self.data, self.targets = wrap(images), wrap(labels.astype(np.int64))

    @property
    def raw_folder(self) -> str:
        return str(Path(self.root, self._source.torchvision_name, "raw").expanduser())

    def _find(self, name: str) -> Path | None:
        """torchvision names the folder after the class, even if that is a user's subclass."""
        folders = Path(self.root, type(self).__name__, "raw"), Path(self.raw_folder)
        return next(filter(None, (sources.find_file(folder, name) for folder in folders)), None)

    def _file(self, name: str) -> Path:
        if path := self._find(name):
            return path
        raise RuntimeError(
            f"Dataset not found: {self.raw_folder} lacks {name} (plain or .gz). "
            "Pass download=True to download it."
        )

    def download(self) -> None:
        """Fetch the files that are missing."""
        for name, checksum in zip(sources.FILES, self._source.checksums):
            if not self._find(name):
                fetch(f"{name}.gz", checksum, Path(self.raw_folder), self.mirrors)

    def _target(self, stored: Any) -> int:
        return int(stored)

    def _targets(self, rows: Array) -> Any:
        if isinstance(self.targets, Tensor) and self.targets.ndim == 1:
            return wrap(self.targets.numpy()[rows].astype(np.int64))
        return super()._targets(rows)

    # Older names, which many tutorials use.
    train_data = test_data = property(lambda self: self.data)
    train_labels = test_labels = property(lambda self: self.targets)


class FashionMNIST(MNIST):
    """Pictures of clothes, by Xiao, Rasul and Vollgraf, in `root`/FashionMNIST/raw."""

    _source = sources.FASHION_MNIST
    mirrors = list(_source.mirrors)  # noqa: RUF012
    classes = [  # noqa: RUF012
        "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag",
        "Ankle boot",
    ]  # fmt: skip
