"""Datasets, and loading them in batches."""

import bisect
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar, cast

import numpy as np

from ..arrays import Array
from ..autograd.executor import NUMPY
from ..autograd.modes import executed_by, mode
from ..autograd.tensor import Tensor, tensor_from, wrap
from ..ops.random import Generator, randperm
from ..ops.shapes import cat, stack
from .samplers import (
    BatchSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)

__all__ = [
    "BatchSampler", "ConcatDataset", "DataLoader", "Dataset", "IterableDataset", "RandomSampler",
    "Sampler", "SequentialSampler", "Subset", "SubsetRandomSampler", "TensorDataset",
    "WeightedRandomSampler", "default_collate", "default_convert", "get_worker_info",
    "random_split",
]  # fmt: skip

T = TypeVar("T")


class Dataset(Generic[T]):
    """A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, index: Any) -> T:
        raise NotImplementedError(f"{type(self).__name__} needs __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} needs __len__")

    def __add__(self, other: "Dataset[T]") -> "ConcatDataset":
        return ConcatDataset([self, other])


class IterableDataset(Dataset[T]):
    """A stream of examples. A subclass defines `__iter__`."""

    def __iter__(self) -> Iterator[T]:
        raise NotImplementedError(f"{type(self).__name__} needs __iter__")

    def __len__(self) -> int:  # `list` asks for the length, and forgives only a TypeError
        raise TypeError(f"{type(self).__name__} is a stream that has no __len__")


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Example i is row i of each tensor."""

    def __init__(self, *tensors: Any) -> None:
        self.tensors = tuple(map(tensor_from, tensors))
        if len({x.shape[:1] for x in self.tensors}) != 1 or not self.tensors[0].ndim:
            shapes = [x.shape for x in self.tensors]
            raise ValueError(f"the tensors must have one row for each example, but are {shapes}")

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(x[index] for x in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])

    def load_batch(self, rows: Array) -> Any:
        """The examples at those rows, collated."""
        return [_rows(x, rows) for x in self.tensors]


class Subset(Dataset[Any]):
    """The examples of a dataset at some indices."""

    def __init__(self, dataset: Any, indices: Any) -> None:
        self.dataset = dataset  # a list is kept itself, so that a pool of examples can grow
        self.indices = indices if isinstance(indices, list) else [int(i) for i in indices]

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, list) or getattr(index, "ndim", 0) > 0:
            return self.dataset[[int(self.indices[i]) for i in index]]
        return self.dataset[self.indices[index]]

    def __len__(self) -> int:
        return len(self.indices)

    def load_batch(self, rows: Array) -> Any:
        """The examples at those rows, collated; or None, if they must be read one by one."""
        load = _batch_loader(self.dataset)
        return load and load(np.array([self.indices[i] for i in rows.tolist()], int))


class ConcatDataset(Dataset[Any]):
    """The examples of several datasets, one dataset after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        if not self.datasets:
            raise ValueError("ConcatDataset needs at least one dataset")
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __getitem__(self, index: Any) -> Any:
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no example {index} among {len(self)}")
        index = int(index) % len(self)
        part = bisect.bisect_right(self.cumulative_sizes, index)
        return self.datasets[part][index - [0, *self.cumulative_sizes][part]]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]

    def load_batch(self, rows: Array) -> Any:
        """The examples at those rows, collated; or None, if they must be read one by one."""
        if not len(rows) or rows.min() < 0 or rows.max() >= len(self):
            return None
        parts, starts = np.searchsorted(self.cumulative_sizes, rows, "right"), self.cumulative_sizes
        batches = []
        for part in np.unique(parts):
            load = _batch_loader(self.datasets[part])
            batch: Any = load and load(rows[parts == part] - [0, *starts][part])
            if type(batch) is not list or not all(isinstance(x, Tensor) for x in batch):
                return None
            batches.append(batch)
        order = np.argsort(np.argsort(parts, kind="stable"))
        with executed_by(NUMPY):  # the pieces have other sizes in every batch
            return [cat(column)[order] for column in zip(*batches, strict=True)]


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset]:
    """Deal the examples into parts of the given lengths, or fractions that sum to 1."""
    n = len(dataset)
    counts = [int(length) for length in lengths]
    if math.isclose(sum(lengths), 1):
        counts = [math.floor(n * fraction) for fraction in lengths]
        for i in range(n - sum(counts)):
            counts[i % len(counts)] += 1
    if sum(counts) != n or min(lengths) < 0:
        raise ValueError(f"the lengths {lengths} sum neither to {n} examples nor to 1")
    order = randperm(n, generator=generator).tolist()
    edges = itertools.pairwise([0, *itertools.accumulate(counts)])
    return [Subset(dataset, order[start:stop]) for start, stop in edges]


def default_convert(example: Any) -> Any:
    """One example with its arrays as Tensors, for a loader that makes no batches."""
    if isinstance(example, Mapping):
        return {key: default_convert(value) for key, value in example.items()}
    if isinstance(example, tuple | list):
        return getattr(example, "_make", list)(map(default_convert, example))
    numeric = isinstance(example, np.ndarray | np.generic) and example.dtype.kind in "biuf"
    return tensor_from(example) if numeric else example


def default_collate(examples: Sequence[Any]) -> Any:
    """Stack examples into a batch, keeping the structure of tuples and dicts."""
    first = examples[0]
    if isinstance(first, str):
        return list(examples)
    if isinstance(first, Mapping):
        return {key: default_collate([example[key] for example in examples]) for key in first}
    if isinstance(first, tuple | list):
        columns = [default_collate(column) for column in zip(*examples, strict=True)]
        return getattr(first, "_make", list)(columns)
    return stack(examples) if isinstance(first, Tensor) else Tensor(np.array(examples))


def get_worker_info() -> None:
    """None: batches are made in the calling process, and not by workers."""


class DataLoader(Generic[T]):
    """Iterates over a dataset in batches, in a new order each time if `shuffle`.

    Batches are made in this process when they are asked for, so the arguments about workers and
    pinned memory change nothing. Without a `collate_fn`, a dataset's `load_batch(rows)` is asked
    for each whole batch first; it returns None to have the examples read one by one.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        orders = bool(shuffle) + (sampler is not None) + (batch_sampler is not None)
        if orders > 1:
            raise ValueError("shuffle, sampler and batch_sampler each set the order: give only one")
        if batch_sampler is not None and (batch_size != 1 or drop_last):
            raise ValueError("a batch_sampler makes the batches: drop batch_size and drop_last")
        if isinstance(dataset, IterableDataset):
            if orders:
                raise ValueError("an IterableDataset sets its own order: drop shuffle and samplers")
            sampler = dataset
        elif shuffle:
            sampler = RandomSampler(dataset, generator=generator)
        elif sampler is None:
            sampler = SequentialSampler(dataset)
        if batch_sampler is not None:
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.dataset, self.batch_size, self.shuffle = dataset, batch_size, shuffle
        self.sampler: Any = sampler
        self.batch_sampler: Any = batch_sampler
        self.collate_fn, self.drop_last, self.generator = collate_fn, drop_last, generator
        self.num_workers, self.pin_memory = num_workers, pin_memory

    def __len__(self) -> int:
        return len(self.sampler if self.batch_sampler is None else self.batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        dataset, collate = self.dataset, self.collate_fn or default_collate
        streamed = isinstance(dataset, IterableDataset)
        if self.batch_sampler is None:
            examples = self.sampler if streamed else (dataset[i] for i in self.sampler)
            return map(self.collate_fn or default_convert, examples)
        if streamed:
            return map(collate, self.batch_sampler)

        # Code for single examples differs from one to the next, so it is kept off the tape.
        @executed_by(NUMPY)
        def one_by_one(indices: Any) -> Any:
            return collate([dataset[i] for i in indices])

        if self.collate_fn or not (load_batch := _batch_loader(dataset)):
            return map(one_by_one, self.batch_sampler)

        def load(indices: Any) -> Any:
            rows = np.asarray(indices)
            batch = load_batch(rows) if rows.ndim == 1 and rows.dtype.kind in "iu" else None
            return one_by_one(indices) if batch is None else batch

        return map(load, self.batch_sampler)


def _batch_loader(dataset: Any) -> Callable[[Array], Any] | None:
    """The dataset's `load_batch`, unless a subclass has since changed what an example is."""
    for base in type(dataset).__mro__:
        if "load_batch" in vars(base):
            return cast(Callable[[Array], Any], dataset.load_batch)
        if "__getitem__" in vars(base):
            break
    return None


def _rows(x: Tensor, rows: Any) -> Tensor:
    """`x[rows]`, by NumPy's quickest way if x needs no gradient."""
    if x._node is None and (array := mode.executor.read(x._storage.contents)).flags.c_contiguous:
        return wrap(array.take(rows, 0))
    return x[rows]
