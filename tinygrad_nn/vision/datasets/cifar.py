"""CIFAR-10, from its binary files or from the pickles that torchvision downloads."""

import io
import pickle
import tarfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Array
from ...datasets.download import fetch
from ...datasets.files import FilePath
from ...datasets.pickles import next_pickle
from .base import ImagesInMemory, Transform

_PIXELS = 3 * 32 * 32
_TRAIN, _TEST = [f"data_batch_{i}" for i in range(1, 6)], ["test_batch"]
_ARCHIVE, _CHECKSUM = "cifar-10-binary.tar.gz", "md5:c32a1d4ab5d03f1284b67883e8d87530"


class CIFAR10(ImagesInMemory):
    """Colour photos of 32 x 32 pixels, by Krizhevsky, Nair and Hinton.

    `root` holds the binary or the Python version, as its archive or unpacked.
    """

    mirrors = ["https://www.cs.toronto.edu/~kriz/"]  # noqa: RUF012
    classes = [  # noqa: RUF012
        "airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck",
    ]  # fmt: skip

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
        folder, names = Path(root).expanduser(), _TRAIN if train else _TEST
        batches = _read(folder, names)
        if not batches and download:
            fetch(_ARCHIVE, _CHECKSUM, folder, self.mirrors)
            batches = _read(folder, names)
        if not batches:
            raise RuntimeError(
                f"Dataset not found: {folder} has neither {_ARCHIVE} nor a whole folder "
                "cifar-10-batches-bin or cifar-10-batches-py. Pass download=True to download it."
            )
        pixels, labels = map(np.concatenate, zip(*batches))
        self.data = np.ascontiguousarray(pixels.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1))
        self.targets = labels.tolist()


def _read(root: Path, names: Sequence[str]) -> list[tuple[Array, Array]]:
    """The pixels and labels of each batch, from the first version that `root` holds."""
    for pattern, archive, parse in (
        ("cifar-10-batches-bin/{}.bin", root / _ARCHIVE, _from_records),
        ("cifar-10-batches-py/{}", root / "cifar-10-python.tar.gz", _from_pickle),
    ):
        paths = [pattern.format(name) for name in names]
        if all((root / path).is_file() for path in paths):
            return [parse((root / path).read_bytes(), root / path) for path in paths]
        if archive.is_file():
            return [parse(data, archive) for data in _members(archive, paths)]
    return []


def _members(archive: Path, paths: Sequence[str]) -> list[bytes]:
    """The contents of some files in an archive. Nothing is unpacked onto the disk."""
    try:
        with tarfile.open(archive) as tar:
            files = ((entry.name, tar.extractfile(entry)) for entry in tar if entry.name in paths)
            found = {name: file.read() for name, file in files if file}
        return [found[path] for path in paths]
    except (tarfile.TarError, EOFError, KeyError, zlib.error) as error:
        raise ValueError(f"{archive} is damaged ({error!r}): delete it and download it") from None


def _from_records(data: bytes, source: Path) -> tuple[Array, Array]:
    """A record is a label byte, then the red, green and blue planes."""
    if not data or len(data) % (1 + _PIXELS):
        raise ValueError(f"{source} is damaged: {len(data):,} bytes are not whole CIFAR-10 records")
    records = np.frombuffer(data, np.uint8).reshape(-1, 1 + _PIXELS)
    return records[:, 1:], records[:, 0]


class _Inert:
    """Stands in for NumPy's classes while unpickling, and only keeps the state that it is given."""

    def __init__(self, *ignored: Any) -> None:
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _BatchUnpickler(pickle.Unpickler):
    """Admits plain containers and the bytes of arrays. It imports and calls nothing."""

    def find_class(self, module: str, name: str) -> type:
        if module.partition(".")[0] == "numpy" and name in ("_reconstruct", "ndarray", "dtype"):
            return type(name, (_Inert,), {})  # a class of its own, since a pickle may alter it
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not data")


def _from_pickle(data: bytes, source: Path) -> tuple[Array, Array]:
    try:
        data = next_pickle(io.BytesIO(data))
        batch = _BatchUnpickler(io.BytesIO(data), encoding="bytes").load()
        labels = np.array(batch[b"labels"], np.int64)
        pixels = np.frombuffer(batch[b"data"].state[-1], np.uint8)
        return pixels.reshape(len(labels), _PIXELS), labels
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise ValueError(f"{source} is not a batch of CIFAR-10: {error}") from None
