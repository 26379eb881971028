"""Random tensors, from a counter-based generator.

Each draw hashes the seed, the number of the draw and the position of the element. That is plain
array arithmetic, so eager and compiled code get the same numbers.
"""

import math
import operator
import os
import sys
import weakref
from typing import Any

import numpy as np

from ..arrays import Array, Shape, is_concrete, require
from ..arrays.dtypes import DType, default, float32, float64, int64
from ..autograd.modes import mode
from ..autograd.primitive import check, compute
from ..autograd.tensor import Tensor, tensor_from, wrap
from .creation import created, target_dtype
from .elementwise import floated
from .shapes import sizes

__all__ = [
    "Generator", "bernoulli", "get_rng_state", "manual_seed", "multinomial", "normal", "rand",
    "rand_like", "randint", "randint_like", "randn", "randn_like", "randperm", "set_rng_state",
]  # fmt: skip


_HEAVY_DRAW = 256  # a draw of fewer numbers more likely steers Python code than feeds a layer
# Kept outside the generators, so that a new seed does not fail the guards of a replay.
_seeds: "weakref.WeakKeyDictionary[Generator, Tensor]" = weakref.WeakKeyDictionary()


def _scrambled(z: Array) -> Array:
    """The finaliser of SplitMix64 (Steele, Lea and Flood, 2014)."""
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB
    return z ^ (z >> 31)


def _bits(count: Array, shape: Shape) -> Array:
    """32 random bits for each element, from the number of the draw."""
    key = _scrambled(count.astype(np.uint64) * 0x9E3779B97F4A7C15)
    low, high = (half.astype(np.uint32).reshape(()) for half in (key, key >> 32))
    # The position as row plus column, which native code can compute in any order of the axes.
    rows, columns = (*shape, 1)[0], math.prod(shape[1:])
    starts = (np.arange(rows, dtype=np.uint32) * columns).reshape(rows, *[1] * len(shape[1:]))
    x = starts + low + np.arange(columns, dtype=np.uint32).reshape(shape[1:])
    x = (x ^ (x >> 16)) * 0x7FEB352D  # the constants of Wellons's "lowbias32" hash
    x = (x ^ (x >> 15) ^ high) * 0x846CA68B
    x = (x ^ (x >> 16)) * 0x7FEB352D
    return (x ^ (x >> 15)).reshape(shape)


def _uniform(count: Array, *, shape: Shape, dtype: DType) -> Array:
    """Numbers in [0, 1), with every bit of their precision random. A float64 takes two draws."""
    coarse = (_bits(count, shape) >> 8).astype(np.int32).astype(dtype) * 2.0**-24
    if dtype == float32:
        return coarse
    return coarse + (_bits(count + 1, shape) >> 3).astype(dtype) * 2.0**-53


def _draw(count: Array, *arrays: Array, use: Any, shape: Shape, dtype: DType) -> list[Array]:
    fractions = _uniform(count, shape=shape, dtype=dtype)
    return [count + dtype.itemsize // 4, use(fractions, *arrays) if use else fractions]


class Generator:
    """A stream of random numbers. Its whole state is one counter, which starts at a seed's hash."""

    def __init__(self, device: Any = None) -> None:
        target_dtype(device=device)
        self.counter = wrap(np.zeros(1, int64))
        self.seed()

    def seed(self) -> int:
        """Start the stream anew from the system's randomness, and return the seed."""
        self.manual_seed(seed := int.from_bytes(os.urandom(8)))
        mode.executor.seeded(new_run=False)
        return seed

    def initial_seed(self) -> int:
        """The seed from which the stream last started."""
        return int(_seeds[self].item())

    def manual_seed(self, seed: int) -> "Generator":
        """Start the stream anew from a seed."""
        bits = np.array([operator.index(seed) % 2**64], np.uint64)
        _seeds[self] = wrap(bits)
        self.counter._storage.write(_scrambled(bits).astype(int64))
        return self

    def get_state(self) -> Tensor:
        """The generator's place in its stream, from which `set_state` can go on."""
        return wrap(self.counter._value)

    def set_state(self, state: Tensor) -> None:
        """Go on from a place in the stream that `get_state` gave."""
        if state.shape != (1,) or state.dtype != int64:
            raise ValueError(f"{state.dtype} {state.shape} is not a state from get_rng_state()")
        self.counter._storage.write(state._value)


default_generator = Generator()


def current_generator() -> Generator:
    """The generator of the draws that are given none."""
    return mode.generator or default_generator


def get_rng_state() -> Tensor:
    """The default generator's place in its stream, from which `set_rng_state` can go on."""
    return current_generator().get_state()


def set_rng_state(state: Tensor) -> None:
    """Go on from a place in the default stream that `get_rng_state` gave."""
    current_generator().set_state(state)


def manual_seed(seed: int) -> Generator:
    """Start the default stream anew. What follows then gives the same bits in every run."""
    mode.executor.seeded(new_run=True)
    return current_generator().manual_seed(seed)


def drawn(shape: Shape, dtype: Any, generator: Any, use: Any = None, *tensors: Tensor) -> Tensor:
    """The generator's next draw, uniform on [0, 1); or what `use(draw, *arrays)` makes of it."""
    dtype, counter = np.dtype(dtype or default.float), (generator or current_generator()).counter
    if dtype not in (float32, float64):
        raise TypeError(f"random fractions are float32 or float64, not {dtype}: use randint")
    heavy = dtype == float32 and math.prod(shape) >= _HEAVY_DRAW
    count, result = compute(
        _draw, counter, *tensors, heavy=heavy, use=use, shape=shape, dtype=dtype
    )
    counter._storage.write(count._value)
    return tensor_from(result)


def rand(
    *shape: Any,
    size: Any = (),
    generator: Generator | None = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Uniform on [0, 1)."""
    draws = drawn(sizes(shape or [size]), dtype, generator)
    return created(draws._value, draws.dtype, device, requires_grad)


def _box_muller(v: Array, u: Array) -> Array:
    return np.sqrt(-2 * np.log(1 - u)) * np.cos(2 * math.pi * v)


def randn(
    *shape: Any,
    size: Any = (),
    generator: Generator | None = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Standard normal, by the Box-Muller transform."""
    shape = sizes(shape or [size])
    draws = drawn(shape, dtype, generator, _box_muller, drawn(shape, dtype, generator))
    return created(draws._value, draws.dtype, device, requires_grad)


def rand_like(
    x: Tensor,
    *,
    generator: Generator | None = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Uniform on [0, 1), in the shape and dtype of x."""
    return rand(
        x.shape,
        generator=generator,
        dtype=dtype or x.dtype,
        device=device,
        requires_grad=requires_grad,
    )


def randn_like(
    x: Tensor,
    *,
    generator: Generator | None = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Standard normal, in the shape and dtype of x."""
    return randn(
        x.shape,
        generator=generator,
        dtype=dtype or x.dtype,
        device=device,
        requires_grad=requires_grad,
    )


def _require_within(x: Array, *, high: float, message: str) -> None:
    require((x >= 0) & (x <= high), x, error=ValueError, message=message)


def check_deviation(std: Any) -> None:
    message = "a standard deviation must be 0 or more, not {}"
    check(_require_within, floated(std), high=math.inf, message=message)


def normal(
    mean: Any,
    std: Any = 1.0,
    size: Any = None,
    *,
    generator: Generator | None = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Normal, with a mean and deviation that are numbers or tensors."""
    check_deviation(std)
    mean, std = (x.detach() if isinstance(x, Tensor) else x for x in (mean, std))
    shape = size or np.broadcast_shapes(*(getattr(x, "shape", ()) for x in (mean, std)))
    draws: Tensor = randn(shape, generator=generator, dtype=dtype, device=device) * std + mean
    return draws.requires_grad_(requires_grad)


def bernoulli(p: Tensor, *, generator: Generator | None = None) -> Tensor:
    """1 with probability p, and otherwise 0."""
    message = "bernoulli needs probabilities between 0 and 1, not {}"
    check(_require_within, tensor_from(p), high=1, message=message)
    return (rand_like(floated(p), generator=generator) < p).astype(p.dtype)


def randint(
    low: Any = None,
    high: Any = None,
    size: Any = None,
    *,
    generator: Generator | None = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Integers from low up to, but not including, high. `randint(high, size)` starts at 0."""
    args = [arg for arg in (low, high, size) if arg is not None]
    if len(args) not in (2, 3):
        raise TypeError("randint() takes (high, size) or (low, high, size)")
    *ends, size = args
    low, high = map(operator.index, [0, *ends][-2:])
    if not 0 < high - low <= 2**53:
        raise ValueError(f"randint needs low < high, at most 2**53 apart, but got {low} and {high}")
    draws = drawn(sizes([size]), float64, generator) * (high - low)
    return created((draws.astype(int64) + low)._value, dtype or int64, device, requires_grad)


def randint_like(
    x: Tensor,
    low: int | None = None,
    high: int | None = None,
    *,
    generator: Generator | None = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """`randint` in the shape and dtype of x. With one bound, it starts at 0."""
    return randint(
        low,
        high,
        x.shape,
        generator=generator,
        dtype=dtype or x.dtype,
        device=device,
        requires_grad=requires_grad,
    )


def randperm(
    n: int,
    *,
    generator: Generator | None = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """The integers below n in a random order."""
    order = drawn(sizes([n]), float64, generator, np.argsort)
    return created(order._value, dtype or int64, device, requires_grad)


def multinomial(
    weights: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """For each row of weights, positions drawn in proportion to them."""
    w = floated(weights).detach()
    if num_samples < 1:
        raise ValueError(f"multinomial draws 1 sample or more, not {num_samples}")
    if num_samples == 1 and not replacement and w.numel():  # the usual case, and native
        chosen = drawn(tuple(w.shape), float64, generator, _first_arrival, w)
        check(_require_weights, w, needed=1)
        return chosen
    check(_require_weights, w, needed=1 if replacement else num_samples)
    if replacement:
        return drawn((*w.shape[:-1], num_samples), float64, generator, _landed, w)
    order = drawn(w.shape, float64, generator, _arrivals, w)
    return tensor_from(order[..., :num_samples].contiguous())


def _require_weights(w: Array, *, needed: int) -> None:
    if is_concrete(w) and needed == 1 and w.size and 0 < w.min() <= w.max() < math.inf:
        return
    message = "multinomial needs finite weights of 0 or more, but got {}"
    require(np.isfinite(w) & (w >= 0), w, error=ValueError, message=message)
    usable = np.sum(w > 0, axis=-1)
    message = f"multinomial needs {needed} positive weights in a row, but one has {{}}"
    require(usable >= needed, usable, error=ValueError, message=message)


def _log_times(draws: Array, w: Array) -> Array:
    """The logarithms of the times of arrival in a race of exponential clocks with the rates w."""
    running, waits = w > 0, np.maximum(-np.log1p(-draws), sys.float_info.min)
    rates = np.where(running, w, 1).astype(float64)
    return np.where(running, np.log(waits) - np.log(rates), np.inf)


def _arrivals(draws: Array, w: Array) -> Array:
    return np.argsort(_log_times(draws, w), axis=-1)


def _first_arrival(draws: Array, w: Array) -> Array:
    return np.argmin(_log_times(draws, w), axis=-1, keepdims=True)


def _landed(draws: Array, w: Array) -> Array:
    """In which of the weights, laid end to end, each fraction of their total lands."""
    edges = np.cumsum(w.astype(float64) / np.max(w, axis=-1, keepdims=True), axis=-1)
    draws = draws * edges[..., -1:]
    if w.ndim == 1:
        return np.searchsorted(edges, draws, side="right")
    rows = [np.searchsorted(*row, side="right") for row in zip(edges, draws)]
    return np.stack(rows) if rows else draws.astype(np.int64)
