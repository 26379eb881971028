"""Datasets that have a folder for each class."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from PIL import Image

from ...datasets.files import FilePath
from .base import Transform, VisionDataset

IMG_EXTENSIONS = ".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp"


def default_loader(path: FilePath) -> Image.Image:
    """The picture in a file, as RGB."""
    with Image.open(path) as picture:
        return picture.convert("RGB")


pil_loader = default_loader


class DatasetFolder(VisionDataset):
    """The files under `root`/class/, in the order of their names, each read by `loader`."""

    def __init__(
        self,
        root: FilePath,
        loader: Callable[[str], Any],
        extensions: Sequence[str] | None = None,
        transform: Transform = None,
        target_transform: Transform = None,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        if (extensions is None) == (is_valid_file is None):
            raise ValueError("give either extensions or is_valid_file")
        self.loader, self.extensions = loader, extensions
        endings = (extensions,) if isinstance(extensions, str) else tuple(extensions or ())
        is_wanted = is_valid_file or (lambda path: path.lower().endswith(endings))
        directory = os.path.expanduser(root)
        self.classes, self.class_to_idx = self.find_classes(directory)
        self.samples: list[tuple[str, int]] = []
        for name, index in sorted(self.class_to_idx.items()):
            paths = list(filter(is_wanted, _files_under(os.path.join(directory, name))))
            if not paths and not allow_empty:
                hint = f" Its files must end in {', '.join(endings)}." if endings else ""
                raise FileNotFoundError(f"found no valid file for the class {name!r}.{hint}")
            self.samples += [(path, index) for path in paths]
        self.targets = [index for _, index in self.samples]

    def find_classes(self, directory: FilePath) -> tuple[list[str], dict[str, int]]:
        """The names of the classes, and the number of each."""
        names = sorted(entry.name for entry in os.scandir(directory) if entry.is_dir())
        if not names:
            raise FileNotFoundError(f"{directory} must hold a folder for each class, but has none")
        return names, {name: i for i, name in enumerate(names)}

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        path, target = self.samples[index]
        return self._transformed(self.loader(path), target)


def _files_under(top: str) -> list[str]:
    folders = sorted(os.walk(top, followlinks=True))
    return [os.path.join(folder, name) for folder, _, names in folders for name in sorted(names)]


class ImageFolder(DatasetFolder):
    """The pictures under `root`/class/, such as root/cat/1.jpg and root/dog/1.jpg."""

    def __init__(
        self,
        root: FilePath,
        transform: Transform = None,
        target_transform: Transform = None,
        loader: Callable[[str], Any] = default_loader,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        extensions = None if is_valid_file else IMG_EXTENSIONS
        super().__init__(
            root, loader, extensions, transform, target_transform, is_valid_file, allow_empty
        )
        self.imgs = self.samples
