"""Module: a function with parameters."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from ..arrays.dtypes import float32, float64
from ..autograd.storage import write_all
from ..autograd.tensor import Tensor, tensor_from, value_from
from ..ops.creation import target_dtype
from ..ops.gradients import Handle
from ..ops.storages import Snapshot

T = TypeVar("T")
_SETTINGS = {type(None), bool, int, float, str}


class Parameter(Tensor):
    """A tensor that a Module counts among the things to train. It shares the values of `data`."""

    __slots__ = ()

    def __init__(self, data: Any = (), requires_grad: bool = True) -> None:
        super().__init__()
        self.data = data if isinstance(data, Tensor) else Tensor(data)
        self.requires_grad = requires_grad

    def __getstate__(self) -> tuple[Any, ...]:
        array, required, _, attributes = super().__getstate__()
        return array, required, None, attributes  # a copy of a model starts without gradients

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class IncompatibleKeys(NamedTuple):
    """The keys that `load_state_dict` wanted and did not get, and those that it did not expect."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not any(self):
            return "<All keys matched successfully>"
        return f"IncompatibleKeys(missing_keys={self[0]}, unexpected_keys={self[1]})"


def held(name: str, value: Any, inside: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """The modules and tensors in an attribute, looking into lists, tuples and dicts."""
    value = value.function if hasattr(type(value), "compiles") else value  # see through tn.compile
    if isinstance(value, _MEMBERS):
        yield name, value
    elif isinstance(value, list | tuple | dict) and id(value) not in inside:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from held(f"{name}.{key}", item, (*inside, id(value)))


def _first_of_each(named: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    seen = set()
    for name, value in named:
        if id(value) not in seen:
            seen.add(id(value))
            yield name, value


class Module:
    """The base of every layer and model: set layers as attributes, and define `forward`."""

    training = True
    _buffers: Mapping[str, bool] = {}  # name -> whether it is saved
    _pre_hooks: tuple[Callable[..., Any], ...] = ()
    _hooks: tuple[Callable[..., Any], ...] = ()

    if TYPE_CHECKING:
        forward: Callable[..., Any]
    else:

        def forward(self, *args, **kwargs):
            raise NotImplementedError(f"{type(self).__name__} needs a forward method")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        for hook in self._pre_hooks:
            if (changed := hook(self, args)) is not None:
                args = changed if isinstance(changed, tuple) else (changed,)
        output = self.forward(*args, **kwargs)
        for hook in self._hooks:
            if (changed := hook(self, args, output)) is not None:
                output = changed
        return output

    def __setattr__(self, name: str, value: Any) -> None:
        replaces_parameter = isinstance(vars(self).get(name), Parameter)
        if replaces_parameter and not isinstance(value, Parameter | None):
            raise TypeError(
                f"{name} is a Parameter, and a {type(value).__name__} there would not be trained. "
                f"Assign nn.Parameter(...), or set {name}.data."
            )
        super().__setattr__(name, value)

    def _add_hook(self, kind: str, hook: Callable[..., Any]) -> Handle:
        setattr(self, kind, (*getattr(self, kind), hook))
        return Handle(
            lambda: setattr(self, kind, tuple(h for h in getattr(self, kind) if h is not hook))
        )

    def register_forward_hook(self, hook: Callable[..., Any]) -> Handle:
        """Call `hook(module, args, output)` after forward. What it returns replaces the output."""
        return self._add_hook("_hooks", hook)

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> Handle:
        """Call `hook(module, args)` before forward. What it returns replaces the arguments."""
        return self._add_hook("_pre_hooks", hook)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Keep a tensor that is not trained, but is saved with the model if `persistent`."""
        self._buffers = {**self._buffers, name: persistent}
        setattr(self, name, None if tensor is None else tensor_from(tensor))

    def add_module(self, name: str, module: Any) -> None:
        """Keep a module as the attribute `name`."""
        setattr(self, name, module)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Keep a Parameter, or None, as the attribute `name`."""
        if not isinstance(param, Parameter | None):
            raise TypeError(f"{name} would not be trained: wrap it in nn.Parameter")
        setattr(self, name, param)

    def _members(self) -> list[tuple[str, Any]]:
        members = []
        for name, value in vars(self).items():
            if isinstance(value, _MEMBERS):
                members.append((name, value))
            elif type(value) not in _SETTINGS:
                members += held(name, value)
        return members

    def _tree(
        self, prefix: str = "", above: tuple[int, ...] = ()
    ) -> Iterator[tuple[str, "Module"]]:
        """Each module with its prefix, once for every path that leads to it."""
        yield prefix, self
        above = (*above, id(self))
        for name, child in self._members():
            if isinstance(child, Module) and id(child) not in above:
                yield from child._tree(f"{prefix}{name}.", above)

    def _own_parameters(self) -> Iterator[tuple[str, Tensor]]:
        return ((name, x) for name, x in self._members() if isinstance(x, Parameter))

    def _own_buffers(self) -> Iterator[tuple[str, Tensor]]:
        return ((name, x) for name, x in self._members() if name in self._buffers)

    def named_children(self) -> Iterator[tuple[str, "Module"]]:
        """The modules directly inside this one, with their names."""
        return _first_of_each((name, x) for name, x in self._members() if isinstance(x, Module))

    def _named(
        self, own: str, prefix: str, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Tensor]]:
        """What the method called `own` finds in each module, with dotted names."""
        start = prefix and f"{prefix}."
        tree = self._tree(start) if recurse else [(start, self)]
        named = ((at + name, x) for at, module in tree for name, x in getattr(module, own)())
        return _first_of_each(named) if remove_duplicate else named

    def named_modules(self, *, prefix: str = "") -> Iterator[tuple[str, "Module"]]:
        """This module and all inside it, with their dotted names."""
        tree = self._tree(prefix and f"{prefix}.")
        return _first_of_each((at[:-1], module) for at, module in tree)

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Everything to train, with its dotted name."""
        if isinstance(prefix, bool):  # release 0.1.0 took `recurse` first
            prefix, recurse = "", prefix
        return self._named("_own_parameters", prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The tensors that are kept but not trained, with their dotted names."""
        return self._named("_own_buffers", prefix, recurse, remove_duplicate)

    def get_submodule(self, target: str) -> "Module":
        """The module with that dotted name."""
        return self._find("module", target, ((at[:-1], module) for at, module in self._tree()))

    def get_parameter(self, target: str) -> Tensor:
        """The parameter with that dotted name."""
        return self._find("parameter", target, self.named_parameters(remove_duplicate=False))

    def get_buffer(self, target: str) -> Tensor:
        """The buffer with that dotted name."""
        return self._find("buffer", target, self.named_buffers(remove_duplicate=False))

    def _find(self, kind: str, target: str, named: Iterator[tuple[str, T]]) -> T:
        for name, member in named:
            if name == target:
                return member
        raise AttributeError(f"{type(self).__name__} has no {kind} called {target!r}")

    def children(self) -> Iterator["Module"]:
        """The modules directly inside this one."""
        return (module for _, module in self.named_children())

    def modules(self) -> Iterator["Module"]:
        """This module and all inside it."""
        return (module for _, module in self.named_modules())

    def parameters(self, recurse: bool = True) -> Iterator[Tensor]:
        """Everything to train, each once however often it is shared."""
        if type(self).named_parameters is not Module.named_parameters or not recurse:
            return (parameter for _, parameter in self.named_parameters(recurse=recurse))
        return iter(self._gathered({}, set()).values())

    def _gathered(self, found: dict[int, Tensor], seen: set[int]) -> dict[int, Tensor]:
        """Add the parameters, by id. A step that clips gradients asks, so it spares the names."""
        seen.add(id(self))
        children = []
        for _, x in self._members():
            if isinstance(x, Parameter):
                found[id(x)] = x
            elif isinstance(x, Module):
                children.append(x)
        for child in children:
            if id(child) not in seen:
                child._gathered(found, seen)
        return found

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The tensors that are kept but not trained, such as running statistics."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def _saved(self) -> dict[str, Tensor]:
        saved: dict[str, Tensor] = {}
        for prefix, module in self._tree():
            buffers = [(name, x) for name, x in module._own_buffers() if module._buffers[name]]
            saved |= {prefix + name: x for name, x in (*module._own_parameters(), *buffers)}
        return saved

    def state_dict(self, *, prefix: str = "") -> dict[str, Tensor]:
        """The parameters and buffers, under PyTorch's keys.

        An entry keeps its values when training goes on, but writing into it writes the model too.
        """
        state = OrderedDict((prefix + name, x.detach()) for name, x in self._saved().items())
        for entry in state.values():
            entry._storage = Snapshot(entry._value, entry._storage)
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Take the values of a `state_dict()`. If anything does not fit, nothing is changed.

        A tied weight needs only one of its names, which is how safetensors stores it.
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"expected a dict, not {state_dict!r}: read a file with tn.load")
        own = self._saved()
        given = {id(x) for name, x in own.items() if name in state_dict}
        missing = [name for name, x in own.items() if id(x) not in given]
        unexpected = [name for name in state_dict if name not in own]
        arrays = {
            name: value_from(state_dict[name], own[name].dtype) for name in own.keys() & state_dict
        }
        faults = [
            f"{name} has shape {array.shape}, but the model's is {own[name].shape}"
            for name, array in sorted(arrays.items())
            if array.shape != own[name].shape
        ]
        if strict:
            faults += [f"{name} is missing" for name in missing]
            faults += [f"{name} is not in the model" for name in unexpected]
        if faults:
            raise RuntimeError(f"cannot load this {type(self).__name__}: {'; '.join(faults)}")
        write_all([(x._storage, arrays[name]) for name, x in own.items() if name in arrays])
        return IncompatibleKeys(missing, unexpected)

    def apply(self, function: Callable[["Module"], object]) -> Self:
        """Call `function` on every module, children first."""
        for child in self.children():
            child.apply(function)
        function(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Switch dropout and batch norm to training, or with False to evaluation."""
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """Switch dropout and batch norm to evaluation."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad` of every parameter: False freezes them."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradient of every parameter, or fill it with zeros."""
        for parameter in self.parameters():
            parameter._clear_grad(set_to_none)

    def to(
        self,
        *targets: Any,
        dtype: Any = None,
        device: Any = None,
        non_blocking: bool = False,
        memory_format: Any = None,
    ) -> Self:
        """Convert the floating parameters and buffers to a dtype. The device must be the CPU."""
        dtype = target_dtype(*targets, dtype=dtype, device=device)
        if dtype is not None and dtype not in (float32, float64):
            reason = ": half-precision arithmetic is left out" if dtype.kind == "f" else ""
            raise TypeError(f"a module can be float32 or float64, not {dtype}{reason}")
        for x in (*self.parameters(), *self.buffers()):
            for part in (x, x._grad):
                if dtype is not None and part is not None and part.dtype.kind == "f":
                    part.data = part.data.astype(dtype)
        return self

    def cpu(self) -> Self:
        """The module itself, since it is always on the CPU."""
        return self

    def float(self) -> Self:
        """Convert the floating parameters and buffers to float32."""
        return self.to(float32)

    def double(self) -> Self:
        """Convert the floating parameters and buffers to float64."""
        return self.to(float64)

    def extra_repr(self) -> str:
        """The settings that `repr` shows: by default, the attributes that are plain values."""
        return ", ".join(
            f"{name}={value!r}"
            for name, value in vars(self).items()
            if isinstance(value, int | float | str | tuple)
            and not (name == "training" or name.startswith("_") or any(held(name, value)))
        )

    def __repr__(self) -> str:
        lines = [f"({name}): {x!r}" for name, x in self._members() if isinstance(x, Module)]
        if not lines:
            return f"{type(self).__name__}({self.extra_repr()})"
        body = "\n".join(filter(None, [self.extra_repr(), *lines])).replace("\n", "\n  ")
        return f"{type(self).__name__}(\n  {body}\n)"


_MEMBERS = Module, Tensor
