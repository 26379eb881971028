"""Samplers: the order in which a DataLoader takes the examples."""

import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

import numpy as np

from ..arrays.dtypes import float64
from ..autograd.tensor import tensor_from
from ..ops.random import Generator, multinomial, randint, randperm

T = TypeVar("T")


def check_count(name: str, count: Any) -> int:
    if not isinstance(count, int | np.integer) or count < 1:
        raise ValueError(f"{name} must be an integer of 1 or more, not {count!r}")
    return int(count)


class Sampler(Generic[T]):
    """A subclass defines `__iter__`, which gives the indices of one epoch, and often `__len__`."""

    def __init__(self, data_source: Sized | None = None) -> None:
        pass

    def __iter__(self) -> Iterator[T]:
        raise NotImplementedError(f"{type(self).__name__} needs __iter__")


class SequentialSampler(Sampler[int]):
    """Every index, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """`num_samples` indices, by default as many as there are, in a new random order each time."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source, self.replacement, self.generator = data_source, replacement, generator
        self._wanted = None if num_samples is None else check_count("num_samples", num_samples)

    @property
    def num_samples(self) -> int:
        return self._wanted or len(self.data_source)

    def __iter__(self) -> Iterator[int]:
        n, wanted = len(self.data_source), len(self)
        if wanted and not n:
            raise ValueError(f"cannot draw {wanted} examples from an empty dataset")
        if self.replacement:  # in pieces, since scripts ask for 10**10 to mean "without end"
            pieces = (randint(n, (1024,), generator=self.generator) for _ in itertools.count())
        else:
            pieces = (randperm(n, generator=self.generator) for _ in itertools.count())
        return itertools.islice(itertools.chain.from_iterable(x.tolist() for x in pieces), wanted)

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """The given indices, in a new random order each time."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        order = randperm(len(self), generator=self.generator).numpy()
        yield from np.asarray(self.indices)[order].tolist()

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """`num_samples` indices, drawn in proportion to one weight for each example."""

    def __init__(
        self,
        weights: Any,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        self.weights = tensor_from(weights, float64)
        if self.weights.ndim != 1:
            raise ValueError(f"expected one weight for each example, not {self.weights.shape}")
        self.num_samples = check_count("num_samples", num_samples)
        self.replacement, self.generator = replacement, generator

    def __iter__(self) -> Iterator[int]:
        drawn = multinomial(self.weights, len(self), self.replacement, generator=self.generator)
        yield from drawn.tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[Any]]):
    """What another sampler gives, in lists of `batch_size`."""

    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        self.sampler: Any = sampler
        self.batch_size, self.drop_last = check_count("batch_size", batch_size), drop_last

    def __iter__(self) -> Iterator[list[Any]]:
        indices, least = iter(self.sampler), self.batch_size if self.drop_last else 1
        while len(batch := list(itertools.islice(indices, self.batch_size))) >= least:
            yield batch

    def __len__(self) -> int:
        full, rest = divmod(len(self.sampler), self.batch_size)
        return full + bool(rest and not self.drop_last)
