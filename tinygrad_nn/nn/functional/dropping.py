"""Dropout, by itself and inside other layers (Srivastava et al., 2014)."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...arrays import Array, Shape
from ...arrays.layout import dense_like
from ...autograd.tensor import Tensor, tensor_from, wrap
from ...ops.composite import composite
from ...ops.elementwise import floated
from ...ops.labels import layer, named
from ...ops.random import current_generator, drawn
from ...ops.views import overwrite

__all__ = ["dropout", "dropout1d", "dropout2d"]

Drop = Callable[..., Tensor]  # applies dropout to a tensor, by a mask of its shape or of another


def check_probability(p: float) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"the dropout probability must be between 0 and 1, not {p}")


def _mask(draws: Array, p: Array, like: Array) -> Array:
    scale = 1 / np.where(p < 1, 1 - p, np.inf)
    return (draws >= p.astype(draws.dtype)).astype(like.dtype) * scale.astype(like.dtype)


def with_dropout(function: Callable[..., list[Tensor]]) -> Callable[..., list[Tensor]]:
    """`composite`, for `function(drop, *args)`. Callers give a probability in place of `drop`."""
    plain = composite(lambda *args: function(lambda x: x, *args))

    @composite
    def random(p: Tensor, counter: Tensor, *args: Any) -> list[Tensor]:
        def drop(x: Tensor, shape: Shape | None = None) -> Tensor:
            x, generator = floated(x), SimpleNamespace(counter=counter)
            return named(drawn(shape or x.shape, None, generator, _mask, p, x) * x, "", "m")

        return [*function(drop, *args), counter]

    def call(p: float, *args: Any) -> list[Tensor]:
        check_probability(p)
        if p == 0:
            return plain(*args)
        counter = current_generator().counter
        *results, advanced = random(wrap(np.array(float(p))), counter, *args)
        counter._storage.write(advanced._value)
        return results

    return call


@with_dropout
@layer("dropout")
def _masked(drop: Drop, x: Tensor, shape: Shape) -> list[Tensor]:
    return [drop(x, shape)]


def _dropped(x: Tensor, mask: Shape, p: float, training: bool, inplace: bool) -> Tensor:
    check_probability(p)
    x = tensor_from(x)
    if not training or p == 0:
        return x
    (y,) = _masked(p, x, tuple(mask))
    y._layout = None if x._layout is None else dense_like(x._layout)
    return overwrite(x, y) if inplace else y


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each element with probability p, and scale the rest by 1 / (1 − p)."""
    return _dropped(input, input.shape, p, training, inplace)


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Dropout of whole channels of signals (n, c, length)."""
    return _dropped(input, (*input.shape[:-1], 1), p, training, inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Dropout of whole channels of images (n, c, h, w)."""
    return _dropped(input, input.shape[:2] + (1,) * (input.ndim - 2), p, training, inplace)
