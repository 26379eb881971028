"""Modules that hold other modules."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from .module import Module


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

    def forward(self, x: Any) -> Any:
        for module in [*vars(self).values()]:
            if isinstance(module, Module):
                x = module(x)
        return x
