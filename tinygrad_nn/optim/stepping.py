"""Carries out an optimiser's equations for a group of parameters, as one pure function."""

from collections.abc import Callable, Iterable, Sequence
from types import MethodType
from typing import Any, TypeVar

import numpy as np

from ..arrays import Array, cast, is_concrete, keep, scalars
from ..autograd.executor import Value
from ..autograd.modes import mode
from ..autograd.storage import Storage

F = TypeVar("F", bound=Callable[..., Array])
Group = dict[str, Any]
State = dict[str, Array]
Update = Callable[[Array, Array, State, Group], Array]

_BLOCK = 24_576  # elements that NumPy updates at a time, so that the temporaries stay in the cache
_FLUSH_EVERY = 8  # steps after which NumPy zeroes state that is about to become subnormal
_FLUSH_MARGIN = 2**10  # how far above the subnormal numbers that begins


def elementwise(update: F) -> F:
    """Mark an `update` that reads only its arguments, and computes each element on its own."""
    vars(update)["elementwise"] = True
    return update


class Settings:
    """A group's settings, split so that native code can take a new learning rate as an input.

    `numbers` holds those that are not 0, and `pattern` all that an update may branch on.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self.names, self.numbers = tuple(names), Storage(None)
        self.pattern: tuple[Any, ...] = ()
        self._seen: list[Any] | None = None

    def refresh(self, group: Group) -> tuple[Any, ...]:
        """Follow the group's present values, and return the pattern."""
        values = [*map(group.get, self.names)]
        if values != self._seen:
            numbers: list[float] = []
            self.pattern = tuple(zip(self.names, _pattern(values, numbers)))
            self.numbers.contents = np.array(numbers)
            self._seen = [tuple(x) if type(x) is list else x for x in values]  # lists can change
        return self.pattern


def _pattern(value: Any, numbers: list[float]) -> Any:
    """`float` for a number, which goes into `numbers`; 0 or 1 for a flag or a zero."""
    if isinstance(value, tuple | list):
        return tuple([_pattern(item, numbers) for item in value])
    if not value or isinstance(value, bool) or not hasattr(value, "__float__"):
        return int(bool(value))
    numbers.append(float(value))
    return float


def _filled(pattern: Any, numbers: Any) -> Any:
    if type(pattern) is tuple:
        return [_filled(item, numbers) for item in pattern]
    return next(numbers) if pattern is float else pattern


def next_values(
    update: Update, values: Sequence[Value], names: Sequence[str], group: Group, settings: Settings
) -> Any:
    """The next value of each parameter and of its state.

    `values` has each parameter followed by its state, under `names`, and then all the gradients.
    """
    if not (type(update) is MethodType and hasattr(update, "elementwise")):  # it may do anything
        return _each(update, list(map(mode.executor.read, values)), names, group, _next_of_one)
    options = {"update": update.__func__, "names": tuple(names), "pattern": settings.refresh(group)}
    return mode.executor.run(_updated, [*values, settings.numbers.contents], options, True)


def _updated(*arrays: Array, update: Any, names: Sequence[str], pattern: Any) -> list[Array]:
    numbers = iter(scalars(arrays[-1]))
    group = {name: _filled(part, numbers) for name, part in pattern}
    return _each(lambda *args: update(None, *args), arrays[:-1], names, group, _in_blocks)


def _each(
    update: Update, arrays: Sequence[Array], names: Sequence[str], group: Group, following: Any
) -> list[Array]:
    width, results = 1 + len(names), []
    for i, g in enumerate(arrays[len(arrays) // (width + 1) * width :]):
        p, *state = arrays[i * width : (i + 1) * width]
        if g.shape != p.shape:
            raise ValueError(f"a parameter and its gradient have shapes {p.shape} and {g.shape}")
        results += following(update, p, g, dict(zip(names, state)), group)
    return results


def _next_of_one(update: Update, p: Array, g: Array, state: State, group: Group) -> list[Array]:
    """The next parameter, and then its next state, whose last entry is the count of steps."""
    if not state:
        return [_like(update(p, g, state, group), p)]
    names, steps = list(state)[:-1], _like(state["step"] + 1, state["step"])
    state = {**state, "step": steps}
    results = [_like(x, p) for x in (update(p, g, state, group), *map(state.get, names))]
    if not is_concrete(steps) or steps % _FLUSH_EVERY == 0:  # subnormals slow many processors
        floor = float(np.finfo(p.dtype).tiny * _FLUSH_MARGIN)
        results[1:] = [keep(~(np.abs(x) < floor), x) for x in results[1:]]
    return [*results, steps]


def _like(new: Array, old: Array) -> Array:
    """A result of an update as an array of the old one's dtype."""
    return np.asarray(new, old.dtype) if is_concrete(old) else cast(new, old.dtype)


def _in_blocks(update: Update, p: Array, g: Array, state: State, group: Group) -> list[Array]:
    """`_next_of_one`, a block at a time where NumPy would be slowed by its large temporaries."""
    if p.size <= _BLOCK or not is_concrete(p):
        return _next_of_one(update, p, g, state, group)
    flat = [x.ravel() for name, x in {"p": p, **state}.items() if name != "step"]
    results, g = [np.empty(p.shape, p.dtype) for _ in flat], g.ravel()
    for start in range(0, p.size, _BLOCK):
        part = slice(start, start + _BLOCK)
        own = {**state, **{name: x[part] for name, x in zip(state, flat[1:])}}
        block = _next_of_one(update, flat[0][part], g[part], own, group)
        for result, values in zip(results, block):
            result.ravel()[part] = values
    return results + block[len(results) :]
