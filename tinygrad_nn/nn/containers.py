"""Modules that hold other modules, or parameters."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from ..autograd.tensor import Tensor
from .chains import call_in_turn
from .module import Module, Parameter


def _entries(container: Module) -> dict[str, Module]:
    """A container's modules by name. Unlike `named_children`, it keeps those added twice."""
    return {name: x for name, x in vars(container).items() if isinstance(x, Module)}


class ModuleList(Module):
    """A list of modules, named "0", "1", ..."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        self.extend(modules or ())

    def add_module(self, name: str, module: Any) -> None:
        """Add a module under a name of your choice."""
        if not isinstance(module, Module):
            raise TypeError(
                f"{type(self).__name__} holds modules, such as nn.ReLU(), not {module!r}"
            )
        super().add_module(name, module)

    def append(self, module: Module) -> Self:
        """Add a module at the end."""
        number = max([len(self), *(int(name) + 1 for name in _entries(self) if name.isdigit())])
        self.add_module(str(number), module)
        return self

    def extend(self, modules: Iterable[Module]) -> Self:
        """Add several modules at the end."""
        for module in modules:
            self.append(module)
        return self

    def __iadd__(self, modules: Iterable[Module]) -> Self:
        return self.extend(modules)

    def insert(self, index: int, module: Module) -> None:
        """Add a module before a position, and number all of them anew."""
        modules = list(self.append(module))
        modules.insert(index if index >= 0 else max(len(modules) - 1 + index, 0), modules.pop())
        for name in _entries(self):
            delattr(self, name)
        self.extend(modules)

    def __iter__(self) -> Iterator[Module]:
        return iter(_entries(self).values())

    def __len__(self) -> int:
        return len(_entries(self))

    def __getitem__(self, index: int | slice) -> Any:
        return ModuleList(list(self)[index]) if isinstance(index, slice) else list(self)[index]

    def __setitem__(self, index: int, module: Module) -> None:
        self.add_module(list(_entries(self))[index], module)


class ModuleDict(Module):
    """A dict of modules, which are also its attributes."""

    def __init__(self, modules: Any = ()) -> None:
        self.update(modules or ())

    def update(self, modules: Any) -> None:
        """Add the modules of a dict, or of (name, module) pairs."""
        for name, module in dict(modules).items():
            self[name] = module

    def __getitem__(self, name: str) -> Module:
        return _entries(self)[name]

    def __setitem__(self, name: str, module: Module) -> None:
        if hasattr(type(self), name):
            raise KeyError(f"{name!r} is the name of a method: choose another key")
        self.add_module(name, module)

    def items(self) -> list[tuple[str, Module]]:
        """The (name, module) pairs, in order."""
        return list(_entries(self).items())

    def keys(self) -> list[str]:
        """The names, in order."""
        return list(_entries(self))

    def values(self) -> list[Module]:
        """The modules, in order."""
        return list(_entries(self).values())

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self.items())


class Sequential(ModuleList):
    """Runs modules one after another. Give them in order, or as one dict of named modules."""

    def __init__(self, *modules: Any) -> None:
        named = len(modules) == 1 and isinstance(modules[0], Mapping)
        for name, module in modules[0].items() if named else enumerate(modules):
            self.add_module(str(name), module)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Sequential(dict(list(_entries(self).items())[index]))
        return super().__getitem__(index)

    def forward(self, input: Any) -> Any:
        return call_in_turn([*vars(self).values()], input)


class _Parameters(Module):
    """The base of the containers of parameters. A plain tensor that is added becomes one."""

    def _keep(self, name: str, value: Any) -> None:
        if not isinstance(value, Tensor):
            raise TypeError(f"{type(self).__name__} holds tensors, not {value!r}")
        if hasattr(type(self), name):
            raise KeyError(f"{name!r} is the name of a method: choose another key")
        setattr(self, name, value if isinstance(value, Parameter) else Parameter(value))

    def _kept(self) -> dict[str, Parameter]:
        return {name: x for name, x in vars(self).items() if isinstance(x, Parameter)}

    def __len__(self) -> int:
        return len(self._kept())

    def extra_repr(self) -> str:
        return ", ".join(f"{name}: {tuple(x.shape)}" for name, x in self._kept().items())


class ParameterList(_Parameters):
    """A list of parameters, named "0", "1", ..."""

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        self.extend(() if values is None else values)

    def append(self, value: Tensor) -> Self:
        """Add a parameter at the end."""
        self._keep(str(len(self)), value)
        return self

    def extend(self, values: Iterable[Tensor]) -> Self:
        """Add several parameters at the end."""
        for value in values:
            self.append(value)
        return self

    def __iadd__(self, values: Iterable[Tensor]) -> Self:
        return self.extend(values)

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self._kept().values())

    def __getitem__(self, index: int | slice) -> Any:
        return ParameterList(list(self)[index]) if isinstance(index, slice) else list(self)[index]

    def __setitem__(self, index: int, value: Tensor) -> None:
        self._keep(list(self._kept())[index], value)


class ParameterDict(_Parameters):
    """A dict of parameters, which are also its attributes."""

    def __init__(self, parameters: Any = None) -> None:
        self.update(parameters or ())

    def update(self, parameters: Any) -> None:
        """Add (name, parameter) pairs. Those of a plain dict are sorted by name, as in PyTorch."""
        named = dict(parameters)
        for name in sorted(named) if type(parameters) is dict else named:
            self[name] = named[name]

    def __getitem__(self, name: str) -> Parameter:
        return self._kept()[name]

    def __setitem__(self, name: str, value: Tensor) -> None:
        self._keep(name, value)

    def __iter__(self) -> Iterator[str]:
        return iter(self._kept())

    def items(self) -> list[tuple[str, Parameter]]:
        """The (name, parameter) pairs, in order."""
        return list(self._kept().items())

    def keys(self) -> list[str]:
        """The names, in order."""
        return list(self._kept())

    def values(self) -> list[Parameter]:
        """The parameters, in order."""
        return list(self._kept().values())
