"""The type of `x.shape`."""

import math
from typing import Any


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
