"""Turns the data that `fit` is given into two Tensors."""

import numbers
from typing import Any

import numpy as np

from ..autograd.tensor import Tensor, tensor_from, wrap
from ..utils.data import DataLoader, Dataset, Subset, TensorDataset

Examples = tuple[Tensor, Tensor]


def may_change(data: Any) -> bool:
    """Whether reading the data runs the user's code, which may augment it anew each time."""
    while type(data) is Subset:
        data = data.dataset
        if not isinstance(data, Dataset):
            return True
    return isinstance(data, Dataset) and not _is_plain(data)


def read_examples(data: Any, role: str, dtype: Any) -> Examples:
    """All the (inputs, targets), finite and equally many. Floats not yet Tensors take `dtype`."""
    pair = data
    if isinstance(data, Dataset):
        whole: DataLoader[Any] = DataLoader(data, len(data) or 1)
        pair = vars(data)["tensors"] if _is_plain(data) else next(iter(whole), ())
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise TypeError(f"the {role} data must be (inputs, targets) or a Dataset of such pairs")
    x, y = _tensor(pair[0], f"{role} inputs", dtype), _tensor(pair[1], f"{role} targets", dtype)
    if not x.ndim or not len(x) or x.shape[:1] != y.shape[:1]:
        raise ValueError(
            f"the {role} data needs one target for each input, and at least one, but has inputs "
            f"{x.shape} and targets {y.shape}"
        )
    for name, values in (("inputs", x.numpy()), ("targets", y.numpy())):
        if not np.isfinite(values.min()) or not np.isfinite(values.max()):
            row = np.argwhere(~np.isfinite(values))[0, 0]
            raise ValueError(f"row {row} of the {role} {name} holds NaN or infinity")
    return x, y


def _is_plain(dataset: Dataset[Any]) -> bool:
    return type(dataset).__getitem__ is TensorDataset.__getitem__


def _tensor(values: Any, name: str, dtype: Any) -> Tensor:
    """A Tensor outside any graph, from a Tensor, an array, a list or a data frame."""
    if isinstance(values, Tensor):
        return wrap(values._value)
    array = np.asarray(values, order="C")
    if array.dtype == object:  # a data frame whose columns differ in type
        array = np.array(array.tolist())
    if array.dtype.kind not in "biuf":
        for place, value in np.ndenumerate(np.asarray(values, object)):
            if place and not isinstance(value, numbers.Number | np.bool_):
                raise TypeError(
                    f"row {place[0]} of the {name} holds {value!r}, which is not a number: fill "
                    "in missing values, and encode text, for instance with pandas.get_dummies"
                )
    dummies = array.dtype == bool and hasattr(values, "columns")
    return tensor_from(array, dtype if array.dtype.kind in "fO" or dummies else None)
