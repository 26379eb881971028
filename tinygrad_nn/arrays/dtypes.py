"""NumPy's dtypes, with PyTorch's defaults and promotion."""

import functools
import types
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]

float32, float64 = np.dtype("float32"), np.dtype("float64")
int64, bool_ = np.dtype("int64"), np.dtype("bool")
default = types.SimpleNamespace(float=float32)  # of Python's floats, factories and layers

RANK = {"b": 0, "u": 1, "i": 1, "f": 2}  # a higher kind of number can hold a lower one


def checked(dtype: Any) -> DType:
    """`dtype` as one that a Tensor can have."""
    found: DType = np.dtype(dtype)
    if found.kind not in RANK:
        raise TypeError(f"a Tensor holds booleans, integers or floats, not {found}")
    return found.newbyteorder("=") if not found.isnative else found


def promote(tensors: Iterable[Any], others: Iterable[Any]) -> DType:
    """The dtype in which the arrays of Tensors meet each other, NumPy arrays and numbers.

    The highest kind wins. Within it, the width is set by the first of these that is present:
    Tensors with axes, 0-d Tensors, and the rest. NumPy's integers count as Tensors.
    """
    votes: list[tuple[DType, float]] = [(x.dtype, 2 if x.ndim else 1) for x in tensors]
    for x in others:
        if isinstance(x, bool | int | float | np.floating):
            votes.append(
                (bool_ if type(x) is bool else int64 if isinstance(x, int) else default.float, 0)
            )
        elif x.dtype.kind == "f":
            votes.append((x.dtype, 0.5))
        else:
            votes.append((x.dtype, 2 if x.ndim else 0))
    best = max((RANK[dtype.kind], say) for dtype, say in votes)
    return functools.reduce(
        np.promote_types, [dtype for dtype, say in votes if (RANK[dtype.kind], say) == best]
    )
