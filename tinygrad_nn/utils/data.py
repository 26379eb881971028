"""Datasets, and loading them in batches."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from ..autograd.executor import NUMPY
from ..autograd.modes import executed_by, mode
from ..autograd.tensor import Tensor, tensor_from, wrap
from ..ops.random import Generator, randperm
from ..ops.shapes import stack

T = TypeVar("T")


class Dataset(Generic[T]):
    """A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, index: Any) -> T:
        raise NotImplementedError(f"{type(self).__name__} needs __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} needs __len__")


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


class Subset(Dataset[Any]):
    """The examples of a dataset at some indices."""

    def __init__(self, dataset: Any, indices: Any) -> None:
        self.dataset, self.indices = dataset, [int(i) for i in indices]

    def __getitem__(self, index: Any) -> Any:
        many = isinstance(index, list)
        return self.dataset[[self.indices[i] for i in index] if many else self.indices[index]]

    def __len__(self) -> int:
        return len(self.indices)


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


class DataLoader:
    """Iterates over a dataset in batches, in a new order each time if `shuffle`."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int = 1,
        shuffle: bool | None = False,
        *,
        num_workers: int = 0,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        generator: Generator | None = None,
    ) -> None:
        if not isinstance(batch_size, int | np.integer) or batch_size < 1:
            raise ValueError(f"batch_size must be an integer of 1 or more, not {batch_size!r}")
        if num_workers or pin_memory:
            raise ValueError(
                "batches are made in this process for the CPU: drop num_workers and pin_memory"
            )
        self.dataset, self.batch_size, self.shuffle = dataset, batch_size, shuffle
        self.collate_fn, self.drop_last, self.generator = collate_fn, drop_last, generator

    def __len__(self) -> int:
        full, rest = divmod(len(self.dataset), self.batch_size)
        return full + bool(rest and not self.drop_last)

    def __iter__(self) -> Iterator[Any]:
        dataset, size, n = self.dataset, self.batch_size, len(self.dataset)
        order = randperm(n, generator=self.generator).numpy() if self.shuffle else np.arange(n)
        while type(dataset) is Subset:
            dataset, order = dataset.dataset, np.array(dataset.indices, int)[order]
        batches = (order[start : start + size] for start in range(0, len(self) * size, size))
        if self.collate_fn or type(dataset).__getitem__ is not TensorDataset.__getitem__:
            collate = self.collate_fn or default_collate
            # Code for single examples differs from one to the next, so it is kept off the tape.
            load = executed_by(NUMPY)(lambda rows: collate([dataset[i] for i in rows.tolist()]))
            return map(load, batches)
        return ([_rows(x, rows) for x in dataset.tensors] for rows in batches)


def _rows(x: Tensor, rows: Any) -> Tensor:
    """`x[rows]`, by NumPy's quickest way if x needs no gradient."""
    if x._node is None and (array := mode.executor.read(x._storage.contents)).flags.c_contiguous:
        return wrap(array.take(rows, 0))
    return x[rows]
