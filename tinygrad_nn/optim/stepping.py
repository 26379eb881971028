"""Carries out an optimiser's equations for one parameter."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..arrays import Array, cast, keep
from ..autograd.tensor import Tensor
from ..autograd.views import View

F = TypeVar("F", bound=Callable[..., Array])
Group = dict[str, Any]
State = dict[str, Array]
Update = Callable[[Array, Array, State, Group], Array]

PARAMETER = ""  # its name, where it is listed with its state
_BLOCK = 24_576  # elements updated at a time, so that the temporaries stay in the cache
_FLUSH_EVERY = 8  # steps

# Other ways to do what `_in_blocks` does, to the same bits. Each says whether it did.
shortcuts: list[Callable[[Update, State, Array, Group, bool], bool]] = []


def elementwise(update: F) -> F:
    """Mark an `update` that computes each element on its own, and so may run in blocks."""
    vars(update)["in_blocks"] = True
    return update


def step(update: Update, p: Tensor, g: Array, state: dict[str, Tensor], group: Group) -> None:
    """Give the parameter and its state their next values."""
    concrete, flush = type(p._array) is type(g) is np.ndarray, False
    if state:
        state["step"]._assign(count := state["step"]._array + 1)
        flush = concrete and int(count) % _FLUSH_EVERY == 0
    elif not (concrete and g.size > _BLOCK):
        return p._assign(cast(update(p._array, g, {}, group), p._array.dtype))
    tensors, dtype = {**state, PARAMETER: p}, p._array.dtype
    alike = concrete and g.shape == p._array.shape and type(p) is not View
    if alike and hasattr(update, "in_blocks"):
        arrays = {
            name: x._array if name == "step" else _own_copy(x, dtype) for name, x in tensors.items()
        }
        for shortcut in shortcuts:
            if shortcut(update, arrays, g, group, flush):
                return
        if g.size > _BLOCK:
            return _in_blocks(update, arrays, g, group, flush)
    arrays = {name: x._array for name, x in tensors.items()}
    for name, array in following(update, arrays, g, group, flush).items():
        tensors[name]._assign(array)


def following(update: Update, arrays: State, g: Array, group: Group, flush: bool) -> State:
    """The next values of a parameter and its state, but for the count of steps."""
    state = arrays.copy()
    p = state.pop(PARAMETER)
    new = {PARAMETER: cast(update(p, g, state, group), p.dtype)}
    for name in arrays:
        if name not in ("step", PARAMETER):
            x = cast(state[name], p.dtype)
            new[name] = _flushed(x) if flush else x
    return new


def _in_blocks(update: Update, arrays: State, g: Array, group: Group, flush: bool) -> None:
    """Overwrite the arrays with what follows them, a block at a time."""
    flat, g = {name: x.reshape(-1) for name, x in arrays.items() if name != "step"}, g.reshape(-1)
    for start in range(0, g.size, _BLOCK):
        old = {name: x[start : start + _BLOCK] for name, x in flat.items()}
        new = following(update, arrays | old, g[start : start + _BLOCK], group, flush)
        for name, block in old.items():
            block[...] = new[name]


def _own_copy(x: Tensor, dtype: Any) -> Array:
    """The tensor's array, made fit to be written in place."""
    if not (x._owns_array() and x._array.flags.c_contiguous and x._array.dtype == dtype):
        x._assign(np.array(x._array, dtype, order="C"))
    return x._array


def _flushed(x: Array) -> Array:
    """Zero what has almost decayed into subnormal numbers, which slow many processors severely.

    A compiled step has the processor do this.
    """
    return keep(~(np.abs(x) < np.finfo(x.dtype).tiny * 2**10), x)
