"""Random tensors, from a counter-based generator.

Each draw hashes the seed, the number of the draw and the position of the element. That is plain
array arithmetic, so eager and compiled code get the same numbers.
"""

import math
import operator
import os
from typing import Any

import numpy as np

from ..arrays import Array, Shape, require
from ..autograd.dtypes import float32, float64, int64
from ..autograd.tensor import Tensor, array_from, wrap
from .creation import created, like, shape_from, zeros
from .elementwise import floated
from .naming import named
from .shapes import sizes

__all__ = [
    "Generator", "bernoulli", "get_rng_state", "manual_seed", "multinomial", "normal", "rand",
    "rand_like", "randint", "randint_like", "randn", "randn_like", "randperm", "set_rng_state",
]  # fmt: skip


def _scrambled(z: Array) -> Array:
    """The finaliser of SplitMix64 (Steele, Lea and Flood, 2014)."""
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB
    return z ^ (z >> 31)


class Generator:
    """A stream of random numbers. Its whole state is one counter, which starts at a seed's hash."""

    def __init__(self) -> None:
        self.counter = zeros(1, dtype=int64)
        self.manual_seed(int.from_bytes(os.urandom(8)))

    def manual_seed(self, seed: int) -> "Generator":
        start = _scrambled(np.array([operator.index(seed) % 2**64], np.uint64))
        self.counter._assign(start.astype(int64))
        return self

    def get_state(self) -> Tensor:
        return wrap(self.counter._array)

    def set_state(self, state: Tensor) -> None:
        if state.shape != (1,) or state.dtype != int64:
            raise ValueError(f"{state.dtype} {state.shape} is not a state from get_rng_state()")
        self.counter._assign(array_from(state))

    def bits(self, shape: Shape) -> Array:
        """32 random bits for each element."""
        count = self.counter._array
        self.counter._assign(count + 1)
        key = _scrambled(count.astype(np.uint64) * 0x9E3779B97F4A7C15)
        low, high = (half.astype(np.uint32).reshape(()) for half in (key, key >> 32))
        x = np.arange(math.prod(shape), dtype=np.uint32).reshape(shape or 1) + low
        x = (x ^ (x >> 16)) * 0x7FEB352D  # the constants of Wellons's "lowbias32" hash
        x = (x ^ (x >> 15) ^ high) * 0x846CA68B
        x = (x ^ (x >> 16)) * 0x7FEB352D
        return (x ^ (x >> 15)).reshape(shape)

    def uniform(self, shape: Shape, dtype: Any) -> Array:
        """Numbers in [0, 1), with every bit of their precision random."""
        if np.dtype(dtype) not in (float32, float64):
            raise TypeError(f"random fractions are float32 or float64, not {dtype}: use randint")
        coarse = (self.bits(shape) >> 8).astype(np.int32).astype(dtype) * 2.0**-24
        if dtype == float32:
            return coarse
        return coarse + (self.bits(shape) >> 3).astype(dtype) * 2.0**-53


default_generator = Generator()
manual_seed = default_generator.manual_seed
get_rng_state, set_rng_state = default_generator.get_state, default_generator.set_state


def _uniform(shape: Shape, dtype: Any, generator: Generator | None) -> Array:
    return (generator or default_generator).uniform(shape, dtype or float32)


@named
def rand(*size: Any, dtype: Any = None, generator: Any = None, **options: Any) -> Tensor:
    """Uniform on [0, 1)."""
    return created(_uniform(shape_from(size, options), dtype, generator), float32, dtype, **options)


@named
def randn(*size: Any, dtype: Any = None, generator: Any = None, **options: Any) -> Tensor:
    """Standard normal, by the Box-Muller transform."""
    shape = shape_from(size, options)
    radius = np.sqrt(-2 * np.log(1 - _uniform(shape, dtype, generator)))
    angle = 2 * math.pi * _uniform(shape, dtype, generator)
    return created(radius * np.cos(angle), float32, dtype, **options)


rand_like, randn_like = like(rand), like(randn)


def check_deviation(std: Any) -> None:
    message = "a standard deviation must be 0 or more, not {}"
    if not isinstance(std, int | float):
        values = array_from(std)
        require(values >= 0, values, error=ValueError, message=message)
    elif not std >= 0:
        raise ValueError(message.format(std))


@named
def normal(mean: Any, std: Any, size: Any = None, **options: Any) -> Tensor:
    """Normal, with a mean and deviation that are numbers or tensors."""
    check_deviation(std)
    requires_grad = options.pop("requires_grad", False)
    mean, std = (x.detach() if isinstance(x, Tensor) else x for x in (mean, std))
    shape = size or np.broadcast_shapes(*(getattr(x, "shape", ()) for x in (mean, std)))
    draws: Tensor = randn(shape, **options) * std + mean
    return draws.requires_grad_(requires_grad)


def bernoulli(p: Tensor, *, generator: Any = None) -> Tensor:
    """1 with probability p, and otherwise 0."""
    values = array_from(p)
    message = "bernoulli needs probabilities between 0 and 1, not {}"
    require((values >= 0) & (values <= 1), values, error=ValueError, message=message)
    return (rand_like(floated(p), generator=generator) < p).astype(p.dtype)


@named
def randint(*args: Any, generator: Any = None, **options: Any) -> Tensor:
    """`randint(low=0, high, size)`: integers from low up to, but not including, high."""
    args += tuple(options.pop(name) for name in ("low", "high", "size") if name in options)
    if len(args) not in (2, 3):
        raise TypeError("randint() takes (high, size) or (low, high, size)")
    *ends, size = args
    low, high = map(operator.index, [0, *ends][-2:])
    if not 0 < high - low <= 2**53:
        raise ValueError(f"randint needs low < high, at most 2**53 apart, but got {low} and {high}")
    draws = _uniform(sizes([size]), float64, generator) * (high - low)
    return created(draws.astype(int64) + low, int64, **options)


@named
def randint_like(x: Tensor, *ends: int, dtype: Any = None, **options: Any) -> Tensor:
    return randint(*ends, size=x.shape, dtype=dtype or x.dtype, **options)


@named
def randperm(n: int, *, generator: Any = None, **options: Any) -> Tensor:
    """The integers below n in a random order."""
    return created(np.argsort(_uniform(sizes([n]), float64, generator)), int64, **options)


def multinomial(
    weights: Tensor, num_samples: int, replacement: bool = False, *, generator: Any = None
) -> Tensor:
    """For each row of weights, positions drawn in proportion to them."""
    w = array_from(weights, float64)
    usable, needed = np.sum(w > 0, axis=-1), 1 if replacement else num_samples
    message = "multinomial needs finite weights of 0 or more, but got {}"
    require(np.isfinite(w) & (w >= 0), w, error=ValueError, message=message)
    message = f"multinomial needs {needed} positive weights in a row, but one has {{}}"
    require(usable >= needed, usable, error=ValueError, message=message)
    if not replacement:  # the first to arrive in a race of exponential clocks
        times = -np.log1p(-_uniform(w.shape, float64, generator)) / np.where(w > 0, w, np.nan)
        return wrap(np.argsort(times, axis=-1)[..., :num_samples])
    edges = np.cumsum(w, axis=-1)
    draws = _uniform((*w.shape[:-1], num_samples), float64, generator) * edges[..., -1:]
    if w.ndim == 1:
        return wrap(np.searchsorted(edges, draws, side="right"))
    return wrap(np.stack([np.searchsorted(*row, side="right") for row in zip(edges, draws)]))
