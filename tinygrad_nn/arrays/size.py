"""The type of `x.shape`, and how a constructor tells sizes from values."""

import math
from typing import Any

import numpy as np

from .dtypes import default


class Size(tuple[int, ...]):
    """The shape of a Tensor: a tuple that a constructor will not mistake for values."""

    __slots__ = ()

    def __getitem__(self, index: Any) -> Any:
        part = tuple.__getitem__(self, index)
        return Size(part) if type(index) is slice else part

    def __add__(self, other: Any) -> Any:
        return Size(tuple.__add__(self, other))

    def numel(self) -> int:
        """The number of elements in a tensor of this shape."""
        return math.prod(self)


def values_or_zeros(given: tuple[Any, ...]) -> Any:
    """The data for `Tensor(*given)`: the values that are given, or zeros of the sizes that are."""
    if len(given) == 1 and isinstance(given[0], int | np.integer):
        n = given[0]
        raise TypeError(f"Tensor({n}) is ambiguous: write tn.zeros({n}) or tn.tensor({float(n)})")
    if len(given) == 1 and not isinstance(given[0], Size):
        return given[0]
    size = given[0] if len(given) == 1 else given or (0,)
    if not all(isinstance(n, int | np.integer) for n in size):
        raise TypeError(f"Tensor takes sizes or one list of values, not {len(given)} values")
    return np.zeros(size, default.float)
