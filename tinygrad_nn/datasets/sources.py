"""Where the datasets come from: mirrors, a user's folder, or the sample in this package."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .digits import Digits
from .download import cache_folder, fetch
from .files import FilePath, opened
from .idx import read_idx

FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
Splits = tuple[Digits, Digits]


class Source(NamedTuple):
    name: str
    torchvision_name: str
    mirrors: tuple[str, ...]
    checksums: tuple[str, ...]  # of FILES, gzipped


MNIST = Source(
    "mnist",
    "MNIST",
    (
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
    ),
    (
        "sha256:440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        "sha256:3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        "sha256:8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        "sha256:f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    ),
)
FASHION_MNIST = Source(
    "fashion-mnist",
    "FashionMNIST",
    ("https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",),
    (
        "md5:8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        "md5:25c81989df183df01b3e8a0aad5dffbe",
        "md5:bef4ecab320f06d8554ea6380940ec79",
        "md5:bb300cfdad3c16e7a12a480ee83cd310",
    ),
)


def mnist(root: FilePath | None = None, *, mirrors: Sequence[str] | None = None) -> Splits:
    """(train, test) of MNIST, by LeCun, Cortes and Burges.

    `root` is a folder that holds the files; it is only read. Without it they are downloaded once,
    to the folder that TINYGRAD_NN_DATA names or else to the user's cache.
    """
    return _load(MNIST, root, mirrors)


def fashion_mnist(root: FilePath | None = None, *, mirrors: Sequence[str] | None = None) -> Splits:
    """(train, test) of Fashion-MNIST, by Xiao, Rasul and Vollgraf. The arguments are mnist's."""
    return _load(FASHION_MNIST, root, mirrors)


def mnist_sample() -> Splits:
    """10,000 training and 2,000 test digits of MNIST, which come with this package."""
    return _read_npz(Path(__file__).with_name("sample") / "mnist.npz")


def _load(source: Source, root: FilePath | None, mirrors: Sequence[str] | None) -> Splits:
    if root is not None:
        return _read_folder(Path(root).expanduser(), source)
    urls = [mirrors] if isinstance(mirrors, str) else mirrors or source.mirrors
    folder = cache_folder(source.name)
    pairs = zip(FILES, source.checksums)
    return _read_files([fetch(f"{name}.gz", checksum, folder, urls) for name, checksum in pairs])


def _read_folder(root: Path, source: Source) -> Splits:
    folders = [root, root / source.torchvision_name / "raw", root / "raw", root / source.name]
    found = [[find_file(folder, name) for name in FILES] for folder in folders]
    best = max(found, key=lambda paths: sum(map(bool, paths)))
    if all(best):
        return _read_files([path for path in best if path])
    for path in (root / f"{source.name}.npz", root):
        if path.suffix == ".npz" and path.is_file():
            return _read_npz(path)
    missing = ", ".join(name for name, path in zip(FILES, best) if not path)
    lack = f"lacks {missing} (plain or .gz)" if root.is_dir() else "is not a folder"
    raise FileNotFoundError(f"{root} {lack}. Leave root out to download {source.name}.")


def find_file(folder: Path, name: str) -> Path | None:
    """The IDX file of that name in a folder, however it was unpacked."""
    dotted = name.replace("-idx", ".idx")  # as 7-Zip unpacks it, sometimes into a folder
    spellings = name, dotted, f"{name}.gz", f"{dotted}.gz", f"{name}/{name}", f"{name}/{dotted}"
    return next(
        (folder / spelling for spelling in spellings if (folder / spelling).is_file()), None
    )


def _read_files(paths: Sequence[Path]) -> Splits:
    train, test = (
        Digits(read_idx(images), read_idx(labels), f"{images} and {labels.name}")
        for images, labels in (paths[:2], paths[2:])
    )
    return train, test


def _read_npz(path: Path) -> Splits:
    """Keras's format."""
    with opened(path) as stream:
        try:
            with np.lib.npyio.NpzFile(stream) as file:
                splits = [(file[f"x_{split}"], file[f"y_{split}"]) for split in ("train", "test")]
        except (KeyError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(
                f"{path} is damaged, or is not Keras's file of digits: {error}"
            ) from None
    return Digits(*splits[0], path), Digits(*splits[1], path)
