"""Turns the data that `fit` is given into inputs and targets."""

import numbers
from collections.abc import Callable, Sized
from typing import Any, NamedTuple

import numpy as np

from ..autograd.tensor import Tensor, tensor_from, wrap
from ..ops.random import randperm
from ..tree import leaves, map_leaves
from ..utils.data import DataLoader, Dataset, Subset, TensorDataset


class Examples(NamedTuple):
    """The model's arguments, as a tuple or a dict of keywords, and the targets."""

    inputs: Any
    targets: Tensor

    def rows(self, index: Any) -> "Examples":
        picked: Examples = map_leaves(lambda x: x[index], self)
        return picked

    def through(self, model: Callable[..., Any]) -> Any:
        """The model's outputs."""
        return model(**self.inputs) if isinstance(self.inputs, dict) else model(*self.inputs)

    def shapes(self) -> str:
        inputs = ", ".join(str(getattr(x, "shape", "...")) for x in leaves(self.inputs))
        return f"inputs {inputs} and targets {self.targets.shape}"


def split_up(data: Any, role: str, collated: bool = True) -> Examples:
    """The parts of (inputs, targets), of (*inputs, targets) or of ({name: input}, targets)."""
    if not isinstance(data, tuple | list) or len(data) < 2:
        raise TypeError(
            f"the {role} data must be (inputs, targets), or a Dataset or DataLoader of such pairs"
        )
    *inputs, targets = data
    if len(inputs) == 1 and isinstance(inputs[0], dict):
        return Examples(dict(inputs[0]), targets)
    if len(inputs) == 1 and type(inputs[0]) in (tuple, list) and isinstance(targets, Sized):
        lengths = {getattr(x, "shape", ())[:1] for x in inputs[0]}
        rows = not collated and type(inputs[0]) is list and len(inputs[0]) == len(targets)
        inputs = inputs[0] if lengths == {(len(targets),)} and not rows else inputs
    return Examples(tuple(inputs), targets)


def may_change(data: Any) -> bool:
    """Whether reading the data runs the user's code, which may augment it anew each time."""
    while type(data) is Subset:
        data = data.dataset
        if not isinstance(data, Dataset):
            return True
    return isinstance(data, Dataset) and not _is_plain(data)


def read_examples(data: Any, role: str, dtype: Any) -> Examples:
    """All the examples, finite and equally many. Floats that are not yet Tensors take `dtype`."""
    if collated := isinstance(data, Dataset):
        whole: DataLoader[Any] = DataLoader(data, len(data) or 1)
        data = vars(data)["tensors"] if _is_plain(data) else next(iter(whole), ())
    inputs, targets = split_up(data, role, collated)
    values = inputs.values() if isinstance(inputs, dict) else inputs
    tensors = [_tensor(x, f"{role} inputs", dtype) for x in values]
    inputs = dict(zip(inputs, tensors)) if isinstance(inputs, dict) else tuple(tensors)
    examples = Examples(inputs, y := _tensor(targets, f"{role} targets", dtype))
    if not y.ndim or not len(y) or any(x.shape[:1] != y.shape[:1] for x in tensors):
        raise ValueError(
            f"the {role} data needs one target for each input, and at least one, but has "
            + examples.shapes()
        )
    for x in (*tensors, y):
        array, name = x.numpy(), "targets" if x is y else "inputs"
        if not np.isfinite(array.min()) or not np.isfinite(array.max()):
            row = np.argwhere(~np.isfinite(array))[0, 0]
            raise ValueError(f"row {row} of the {role} {name} holds NaN or infinity")
    return examples


def held_out(data: Any, fraction: float, dtype: Any) -> list[Any]:
    """The data in two random parts: for training, and this fraction for validation."""
    if isinstance(data, DataLoader):
        raise TypeError("a DataLoader cannot be split: use random_split, and make two loaders")
    whole = data if may_change(data) else read_examples(data, "training", dtype)
    total = len(whole.targets if isinstance(whole, Examples) else whole)
    count = max(round(total * fraction), 1) if 0 < fraction < 1 else total
    if count >= total:
        raise ValueError(
            f"a validation fraction must be above 0, and leave some of the {total} examples to "
            f"train on, but is {fraction}"
        )
    parts = randperm(total).split([total - count, count])
    orders = [rows.sort().values for rows in parts]
    return [whole.rows(x) if isinstance(whole, Examples) else Subset(whole, x) for x in orders]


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
    if array.dtype == dtype:  # it is only read, and may be large
        return wrap(np.broadcast_to(array, array.shape))
    return tensor_from(array, dtype if array.dtype.kind in "fO" or dummies else None)
