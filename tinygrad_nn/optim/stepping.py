"""Carries out an optimiser's equations for a group of parameters."""

import functools
from collections.abc import Callable
from types import MethodType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..arrays import Array, cast, is_concrete, keep
from ..autograd.tensor import Tensor
from ..autograd.views import View

F = TypeVar("F", bound=Callable[..., Array])
Group = dict[str, Any]
State = dict[str, Array]
Update = Callable[[Array, Array, State, Group], Array]

_BLOCK = 24_576  # elements updated at a time, so that the temporaries stay in the cache
_FLUSH_EVERY = 8  # steps


class Job(NamedTuple):
    """The arrays of one parameter's update."""

    p: Array
    g: Array
    state: State  # without the count of steps
    steps: Array  # that count, or None if there is no state
    floor: Array  # state that is nearer to 0 than this becomes 0


# Other ways to do `_in_blocks` for some jobs, to the same bits. Each says whether it did.
shortcuts: list[Callable[[Update, list[Job], Group], bool]] = []


def elementwise(update: F) -> F:
    """Mark an `update` that computes each element on its own, and so may run in blocks."""
    vars(update)["in_blocks"] = True
    return update


def step(update: Update, group: Group, state_of: Callable[[Tensor, Group], State]) -> None:
    """Give each parameter that has a gradient, and its state, their next values."""
    in_blocks, in_place = type(update) is MethodType and hasattr(update, "in_blocks"), []
    for p in dict.fromkeys(group["params"]):
        if p._grad is None:
            continue
        g, state = p._grad._array, state_of(p, group)
        concrete = type(p._array) is type(g) is np.ndarray
        if not state and g.size <= _BLOCK:  # too little work to be worth any preparation
            p._assign(cast(update(p._array, g, {}, group), p._array.dtype))
        elif in_blocks and concrete and g.shape == p.shape and type(p) is not View:
            in_place.append(_job(p, g, state, _own_copy))
        else:
            job = _job(p, g, state, lambda x, dtype: x._array)
            new_p, new_state = following(update, job, group)
            p._assign(new_p)
            for name, array in new_state.items():
                state[name]._assign(array)
    if in_place and not any(shortcut(update, in_place, group) for shortcut in shortcuts):
        for job in in_place:
            _in_blocks(update, job, group)


def _job(p: Tensor, g: Array, state: State, array_of: Callable[[Tensor, Any], Array]) -> Job:
    """Count the step, and collect its arrays."""
    dtype, steps, flush = p._array.dtype, None, False
    if state:
        state["step"]._assign(state["step"]._array + 1)
        steps = state["step"]._array
        flush = type(steps) is type(g) is np.ndarray and int(steps) % _FLUSH_EVERY == 0
    arrays = {name: array_of(x, dtype) for name, x in state.items() if name != "step"}
    return Job(array_of(p, dtype), g, arrays, steps, _floor(dtype, flush))


def following(update: Update, job: Job, group: Group) -> tuple[Array, State]:
    """The next values of the parameter and of its state."""
    state = {**job.state, "step": job.steps} if job.state else {}
    p = cast(update(job.p, job.g, state, group), job.p.dtype)
    state = {name: cast(state[name], p.dtype) for name in job.state}
    if not is_concrete(job.floor) or job.floor:
        state = {name: keep(~(np.abs(x) < job.floor), x) for name, x in state.items()}
    return p, state


def _in_blocks(update: Update, job: Job, group: Group) -> None:
    """Overwrite the job's arrays with what follows them, a block at a time."""
    flat = [x.ravel() for x in (job.p, job.g, *job.state.values())]
    for start in range(0, job.g.size, _BLOCK):
        p, g, *state = [x[start : start + _BLOCK] for x in flat]
        block = Job(p, g, dict(zip(job.state, state)), job.steps, job.floor)
        new_p, new_state = following(update, block, group)
        for old, new in zip([p, *state], [new_p, *new_state.values()]):
            old[...] = new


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
    return np.asarray(np.finfo(dtype).tiny * 2**10 if flush else 0, dtype)
