"""What all optimisers share: parameter groups, state, and the loop over the parameters."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

from ..arrays import Array
from ..autograd.executor import Value
from ..autograd.modes import enable_grad, mode
from ..autograd.storage import Storage, write_all
from ..autograd.tensor import Tensor, wrap
from ..tree import map_leaves
from .stepping import Group, Settings, State, next_values

_SWITCHES = {"maximize", "amsgrad"}


class Optimizer:
    """A subclass names its state in `initial_state`, and gives its equations in `update`.

    Or, as in PyTorch, it has a `step` of its own, which keeps what it likes in `state[p]`.
    """

    def __init__(self, params: Iterable[Any], defaults: Group) -> None:
        if isinstance(params, Tensor):
            raise TypeError("give the optimiser a list of tensors, such as model.parameters()")
        params = list(params)
        if not params:
            raise ValueError("there are no parameters to optimise")
        self.defaults = defaults
        self.param_groups: list[Group] = []
        self._run_number = mode.executor.run_number
        self._settings: dict[int, Settings] = {}
        self.state: dict[Tensor, dict[str, Any]] = defaultdict(dict)
        for group in params if isinstance(params[0], dict) else [{"params": params}]:
            self.add_param_group(group)

    def initial_state(self, group: Group) -> dict[str, float]:
        """The name and starting value of each array that is kept for a parameter."""
        return {}

    def update(self, p: Array, g: Array, state: State, group: Group) -> Array:
        """The next value of parameter p, given its gradient g.

        Put the next state into the dict `state`, and change no array in place. If there is any
        state, `state["step"]` counts the steps, this one included.
        """
        raise NotImplementedError(f"{type(self).__name__} needs an update method")

    def add_param_group(self, param_group: Group) -> None:
        """Optimise more parameters, with settings of their own."""
        given = param_group["params"]
        params = [given] if isinstance(given, Tensor) else list(given)
        if not all(isinstance(p, Tensor) and p.is_leaf for p in params):
            raise ValueError("only leaf tensors can be optimised, not results computed from them")
        params = list(dict.fromkeys(params))
        if not set(params).isdisjoint(p for group in self.param_groups for p in group["params"]):
            raise ValueError("a parameter is in more than one group")
        group = {**self.defaults, **param_group, "params": params}
        self._check_settings(group)
        self.param_groups.append(group)
        for p in params:  # made now, so that the first step is like every other
            if p.requires_grad and type(self).step is Optimizer.step:
                self._state_of(p, self.initial_state(group))

    def _state_of(self, p: Tensor, initial: dict[str, float]) -> list[Storage]:
        """Where a parameter's state is kept, with the count of steps last."""
        if not initial:
            return []
        state, own, storages = self.state[p], p._storage.contents, []
        shape, dtype = own.shape, own.dtype
        for name in initial:
            kept = state[name]._storage.contents if name in state else None
            if kept is None or kept.shape != shape:
                state[name] = wrap(np.full(shape, initial[name], dtype))
                state.setdefault("step", wrap(np.zeros((), np.float32)))
            elif kept.dtype is not dtype:
                state[name] = state[name].astype(dtype)
            storages.append(state[name]._storage)
        storages.append(state["step"]._storage)
        return storages

    def _settings_of(self, number: int) -> Settings:
        return self._settings.get(number) or self._settings.setdefault(
            number, Settings(self.defaults)
        )

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the gradients, which would otherwise add up."""
        for group in self.param_groups:
            for p in group["params"]:
                p._clear_grad(set_to_none)

    def step(self, closure: Callable[[], Tensor] | None = None) -> Tensor | None:
        """Update every parameter that has a gradient, after calling `closure` if there is one."""
        loss = closure and enable_grad()(closure)()
        mode.executor.before_step()
        write_all([w for i, group in enumerate(self.param_groups) for w in self._writes(i, group)])
        mode.executor.after_step(self._run_number)
        return loss

    def _writes(self, number: int, group: Group) -> Iterable[tuple[Storage, Value]]:
        """The next value of each parameter in a group that has a gradient, and of its state."""
        initial, grads = self.initial_state(group), []
        storages: list[Storage] = []
        for p in dict.fromkeys(group["params"]):
            if p._grad is not None:
                storages.append(p._storage)
                storages += self._state_of(p, initial)
                grads.append(p._grad._storage.value)
        if not grads:
            return []
        names = [*initial, "step"] if initial else []
        values = [x.value for x in storages] + grads
        return zip(
            storages, next_values(self.update, values, names, group, self._settings_of(number))
        )

    def state_dict(self) -> dict[str, Any]:
        """A copy of the state and the settings, with parameters numbered in order."""
        number = {p: i for i, p in enumerate(p for g in self.param_groups for p in g["params"])}
        groups = [g | {"params": [number[p] for p in g["params"]]} for g in self.param_groups]
        state = {i: self.state[p] for p, i in number.items() if self.state.get(p)}
        copy: dict[str, Any] = map_leaves(_copied, {"state": state, "param_groups": groups})
        return copy

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take the values of a `state_dict()`. If anything does not fit, nothing is changed."""
        if not {"state", "param_groups"} <= state_dict.keys():
            raise ValueError(
                f"an optimiser's state has state and param_groups, not {[*state_dict]}"
            )
        saved = map_leaves(_copied, state_dict)
        theirs, ours = (
            [len(g["params"]) for g in x] for x in (saved["param_groups"], self.param_groups)
        )
        if theirs != ours:
            raise ValueError(f"the saved groups have {theirs} parameters, but these have {ours}")
        state: dict[Tensor, dict[str, Any]] = defaultdict(dict)
        for group, saved_group in zip(self.param_groups, saved["param_groups"]):
            for name in self.defaults.keys() & _SWITCHES:  # older files lack them
                saved_group.setdefault(name, False)
            if missing := sorted(self.defaults.keys() - saved_group.keys()):
                raise ValueError(
                    f"this is not the state of {type(self).__name__}: it lacks {missing}"
                )
            self._check_settings(saved_group)
            for p, i in zip(group["params"], saved_group["params"]):
                if entry := {k: v for k, v in saved["state"].get(i, {}).items() if v is not None}:
                    state[p] = self._checked_state(p, i, entry, saved_group)
        self.state = state
        for group, saved_group in zip(self.param_groups, saved["param_groups"]):
            group.update(saved_group, params=group["params"])

    def _checked_state(
        self, p: Tensor, i: int, entry: dict[str, Any], group: Group
    ) -> dict[str, Any]:
        for name in self.initial_state(group):
            if name in entry and entry[name].shape != p.shape:
                raise ValueError(
                    f"{name} of parameter {i} has shape {entry[name].shape}, not {p.shape}"
                )
            entry.setdefault("step", wrap(np.ones((), np.float32)))  # PyTorch's SGD keeps no count
        return entry

    def _check_settings(self, group: Group) -> None:
        if type(self).update is not Optimizer.update:  # or only its own `step` knows their meaning
            _check_settings(group, self.defaults)

    def __repr__(self) -> str:
        groups = [{name: group[name] for name in self.defaults} for group in self.param_groups]
        return f"{type(self).__name__}({', '.join(map(str, groups))})"


def _copied(value: Any) -> Any:
    return Tensor(value) if isinstance(value, Tensor | np.ndarray) else value


def _check_settings(group: Group, names: Collection[str]) -> None:
    for name in _SWITCHES:
        if group.get(name) and name not in names:
            raise ValueError(f"{name} is not supported")
    for name in names:
        if isinstance(group[name], Tensor):
            raise TypeError(f"{name} must be a number, not a Tensor: use .item()")
        values = group[name] if isinstance(group[name], tuple | list) else [group[name]]
        limit = {"betas": 1 - 1e-16, "rho": 1, "alpha": 1}.get(name, np.inf)
        if not all(0 <= x <= limit for x in values if isinstance(x, int | float)):
            bound = "at least 0" if limit == np.inf else "between 0 and 1"
            raise ValueError(f"{name} must be {bound}, not {group[name]}")
