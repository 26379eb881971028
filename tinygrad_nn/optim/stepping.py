"""Carries out an optimiser's equations for a group of parameters."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..arrays import Array, cast, is_concrete, keep
from ..autograd.tensor import Tensor
from ..autograd.views import View

F = TypeVar("F", bound=Callable[..., Array])
Group = dict[str, Any]
State = dict[str, Array]
Update = Callable[[Array, Array, State, Group], Array]

PARAMETER = ""  # its name, where it is listed with its state
_BLOCK = 24_576  # elements updated at a time, so that the temporaries stay in the cache
_FLUSH_EVERY = 8  # steps


class Job(NamedTuple):
    """The arrays of a parameter and its state, and its gradient."""

    arrays: State
    g: Array
    floor: Array  # state that is nearer to 0 than this becomes 0


# Other ways to do `_in_blocks` for some jobs, to the same bits. Each says whether it did.
shortcuts: list[Callable[[Update, list[Job], Group], bool]] = []


def elementwise(update: F) -> F:
    """Mark an `update` that computes each element on its own, and so may run in blocks."""
    vars(update)["in_blocks"] = True
    return update


def step(
    update: Update, group: Group, state_of: Callable[[Tensor, Group], dict[str, Tensor]]
) -> None:
    """Give each parameter that has a gradient, and its state, their next values."""
    in_place = []
    for p in group["params"]:
        if p._grad is None:
            continue
        g, state, dtype = p._grad._array, state_of(p, group), p._array.dtype
        concrete = type(p._array) is type(g) is np.ndarray
        if not (state or (concrete and g.size > _BLOCK)):
            p._assign(cast(update(p._array, g, {}, group), dtype))
            continue
        tensors, arrays = {**state, PARAMETER: p}, {}
        if state:
            count = tensors.pop("step")
            count._assign(count._array + 1)
            arrays["step"] = count._array
        floor = _floor(dtype, concrete and int(arrays.get("step", 1)) % _FLUSH_EVERY == 0)
        if concrete and g.shape == p.shape and hasattr(update, "in_blocks") and type(p) is not View:
            for name, x in tensors.items():
                arrays[name] = _own_copy(x, dtype)
            in_place.append(Job(arrays, g, floor))
        else:
            arrays |= {name: x._array for name, x in tensors.items()}
            for name, array in following(update, Job(arrays, g, floor), group).items():
                tensors[name]._assign(array)
    if in_place and not any(shortcut(update, in_place, group) for shortcut in shortcuts):
        for job in in_place:
            _in_blocks(update, job, group)


def following(update: Update, job: Job, group: Group) -> State:
    """The next values of a parameter and its state, but for the count of steps."""
    state = job.arrays.copy()
    p = state.pop(PARAMETER)
    new = {PARAMETER: cast(update(p, job.g, state, group), p.dtype)}
    flush = not is_concrete(job.floor) or job.floor
    for name in job.arrays:
        if name not in ("step", PARAMETER):
            x = cast(state[name], p.dtype)
            new[name] = keep(~(np.abs(x) < job.floor), x) if flush else x
    return new


def _in_blocks(update: Update, job: Job, group: Group) -> None:
    """Overwrite the job's arrays with what follows them, a block at a time."""
    flat, g = {name: x.ravel() for name, x in job.arrays.items() if name != "step"}, job.g.ravel()
    for start in range(0, g.size, _BLOCK):
        old = {name: x[start : start + _BLOCK] for name, x in flat.items()}
        new = following(update, Job(job.arrays | old, g[start : start + _BLOCK], job.floor), group)
        for name, block in old.items():
            block[...] = new[name]


def _own_copy(x: Tensor, dtype: Any) -> Array:
    """The tensor's array, made fit to be written in place."""
    if not (x._owns_array() and x._array.flags.c_contiguous and x._array.dtype == dtype):
        x._assign(np.array(x._array, dtype, order="C"))
    return x._array


@functools.cache
def _floor(dtype: Any, flush: bool) -> Array:
    """Now and then, state is flushed before it decays into subnormal numbers.

    Those slow many processors severely. A compiled step has the processor flush them.
    """
    return np.asarray(np.finfo(dtype).tiny * 2**10 * flush, dtype)
