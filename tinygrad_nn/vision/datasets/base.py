"""What the datasets share: their transforms, their description, and loading whole batches."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from ...arrays import Array
from ...autograd.tensor import Tensor
from ...ops.random import Generator, rand, randint
from ...utils.data import Dataset, default_collate
from ..transforms.batches import transform_batch
from ..transforms.formats import to_pil_image

Transform: TypeAlias = Callable[..., Any] | None


def _apply_each(
    of_image: Transform, of_target: Transform, image: Any, target: Any
) -> tuple[Any, Any]:
    return (
        image if of_image is None else of_image(image),
        target if of_target is None else of_target(target),
    )


class VisionDataset(Dataset[Any]):
    """Pairs of an image and a target, each of which passes through its transform."""

    def __init__(
        self,
        root: Any = None,
        transforms: Transform = None,
        transform: Transform = None,
        target_transform: Transform = None,
    ) -> None:
        self.root = os.path.expanduser(root) if isinstance(root, str) else root
        self.transform, self.target_transform = transform, target_transform
        if transform is not None or target_transform is not None:
            if transforms is not None:
                raise ValueError("give either transforms, or transform and target_transform")
            transforms = functools.partial(_apply_each, transform, target_transform)
        self.transforms = transforms  # of both at once, for a subclass to apply

    def _transformed(self, image: Any, target: Any) -> tuple[Any, Any]:
        return _apply_each(self.transform, self.target_transform, image, target)

    def extra_repr(self) -> str:
        return ""

    def __repr__(self) -> str:
        lines = [f"Number of datapoints: {len(self)}"]
        lines += [] if self.root is None else [f"Root location: {self.root}"]
        lines += self.extra_repr().splitlines()
        steps = {"Transform: ": self.transform, "Target transform: ": self.target_transform}
        shown = [
            title + repr(step).replace("\n", "\n" + " " * len(title))
            for title, step in steps.items()
            if step is not None
        ]
        lines += ["\n".join(["StandardTransform", *shown])] if shown else []
        return "\n    ".join([f"Dataset {type(self).__name__}", *lines])


class ImagesInMemory(VisionDataset):
    """`data` holds the bytes of all images, as (n, height, width) or (n, height, width, 3)."""

    data: Any
    targets: Any
    classes: list[str]
    train: bool

    @property
    def class_to_idx(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.classes)}

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        image = Image.fromarray(np.asarray(self.data[index]))
        return self._transformed(image, self._target(self.targets[index]))

    def _target(self, stored: Any) -> Any:
        return stored

    def _targets(self, rows: Array) -> Any:
        return default_collate([self._target(self.targets[i]) for i in rows.tolist()])

    def load_batch(self, rows: Array) -> list[Any] | None:
        """The collated examples at `rows`; or None, if they must be loaded one at a time."""
        if type(self).__getitem__ is not ImagesInMemory.__getitem__ or self.target_transform:
            return None
        if not isinstance(self.data, Tensor | np.ndarray) or self.data.dtype != np.uint8:
            return None
        images = transform_batch(self.transform, np.asarray(self.data)[rows])
        return None if images is None else [images, self._targets(rows)]

    def extra_repr(self) -> str:
        return f"Split: {'Train' if self.train else 'Test'}"


class FakeData(VisionDataset):
    """Images of noise with random classes. An index always gives the same example."""

    def __init__(
        self,
        size: int = 1000,
        image_size: Sequence[int] = (3, 224, 224),
        num_classes: int = 10,
        transform: Transform = None,
        target_transform: Transform = None,
        random_offset: int = 0,
    ) -> None:
        super().__init__(transform=transform, target_transform=target_transform)
        self.size, self.image_size = size, image_size
        self.num_classes, self.random_offset = num_classes, random_offset

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        if index >= self.size:
            raise IndexError(f"there is no example {index} among {self.size}")
        stream = Generator().manual_seed(index + self.random_offset)
        image = to_pil_image(rand(*self.image_size, generator=stream))
        return self._transformed(image, randint(self.num_classes, (), generator=stream).item())
