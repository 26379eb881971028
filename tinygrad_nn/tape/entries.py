"""The entries of a tape: pure functions of arrays, whose options can be part of a key.

An entry names its arguments by slot. The tape's inputs are −1, −2, …, and results are 0, 1, …
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Shape
from ..arrays.dtypes import DType
from ..autograd.executor import Value

MOST_ENTRIES = 4096  # on one tape, and nodes in a backward pass that is one entry


class Entry(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[int, ...]
    options: dict[str, Any]
    results: list[tuple[Shape, DType, int]]  # the shape, dtype and size of each


Entries = Sequence[Entry]
Slots = Sequence[int]


class ShapedByNumbers(Exception):
    """An index holds a mask, so the shape of the result depends on the numbers."""


def listed(result: Any) -> list[Array]:
    """What an entry's function returns (nothing, an array or a list of them) as a list."""
    results = result if type(result) is list else [] if result is None else [result]
    return [np.asarray(x) if isinstance(x, np.generic) else x for x in results]


class Schedule:
    """Runs entries on any kind of array, and gives the values in the slots `wanted`."""

    def __init__(self, entries: Entries, wanted: Slots) -> None:
        last_use = {slot: i for i, entry in enumerate(entries) for slot in entry.arguments}
        kept, self.wanted, self.steps, self.slots = set(wanted), wanted, [], 0
        for i, (function, arguments, options, results) in enumerate(entries):
            made = range(self.slots, self.slots + len(results))
            done = [x for x in (*arguments, *made) if last_use.get(x, i) == i and x not in kept]
            self.steps.append((function, arguments, options, slice(made.start, made.stop), done))
            self.slots = made.stop

    @np.errstate(all="ignore")  # a warning would name the wrong line
    def __call__(self, *inputs: Array) -> list[Array]:
        values = [*[None] * self.slots, *inputs[::-1]]
        for function, arguments, options, made, done in self.steps:
            values[made] = listed(function(*map(values.__getitem__, arguments), **options))
            for slot in done:
                values[slot] = None
        return [values[slot] for slot in self.wanted]


# Indices, which hold slices and arrays


def template_of(part: Any, arrays: list[Value]) -> Any:
    """An option in a form that can be hashed. Its arrays go into `arrays`."""
    kind = type(part)
    if kind is tuple:
        return tuple([template_of(item, arrays) for item in part])
    if kind is slice:
        return slice, part.start, part.stop, part.step
    if kind is not np.ndarray:
        return part
    if part.dtype == bool:
        raise ShapedByNumbers
    arrays.append(part)
    return np.ndarray


def filled(part: Any, arrays: Iterator[Array]) -> Any:
    if type(part) is not tuple:
        return next(arrays) if part is np.ndarray else part
    if part and part[0] is slice:
        return slice(*part[1:])
    return tuple([filled(item, arrays) for item in part])


def has_index(options: dict[str, Any]) -> bool:
    return "index" in options or "indices" in options


def index_as_inputs(function: Any, values: Sequence[Value], options: Any) -> tuple[Any, Any, Any]:
    """The same call, with the arrays of its index after its other arguments."""
    arrays = list(values)
    template = template_of(tuple(options.items()), arrays)
    return _indexed, arrays, {"function": function, "count": len(values), "template": template}


def _indexed(*arrays: Array, function: Callable[..., Any], count: int, template: Any) -> Any:
    return function(*arrays[:count], **dict(filled(template, iter(arrays[count:]))))
