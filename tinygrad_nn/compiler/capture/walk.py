"""Extends a snapshot from the arguments to all that the function can reach."""

import builtins
import collections
import functools
import types
from collections.abc import Callable, Container, Iterable
from typing import Any

import numpy as np

from ...autograd.primitive import Primitive
from ...autograd.tensor import Tensor
from ...nn.module import Module, held
from ...ops.random import default_generator
from . import trust
from .snapshot import MOST_CHECKS, Place, Snapshot

_LARGEST_COMPARED = 1 << 20  # bytes of a captured ndarray that are compared at each call
_CALLED_BY_US = {"forward", "backward", "update", "initial_state"}
_NEVER_READ = {"__dict__", "__weakref__", "__repr__", "__replace__", "_abc_impl"}
_NEVER_READ |= {"__annotate__", "__annotate_func__"}  # from Python 3.14, for lazy annotations
_CONSTRUCTORS = {"__init__", "__new__", "__post_init__"}
_FIELDS: Any = types.MemberDescriptorType, types.GetSetDescriptorType, type(vars(Place)["source"])
Wanted = Callable[[str], bool]


class Walk(Snapshot):
    """Of a user's objects it guards only the attributes whose names occur in reachable code."""

    def __init__(
        self, function: Any, args: list[Any], kwargs: dict[str, Any], varying: Container[Any]
    ) -> None:
        super().__init__(args, kwargs, varying)
        self.names = set(_CALLED_BY_US)
        self._seen: set[Any] = set()
        self._namespaces: list[tuple[Any, str, Wanted, set[str]]] = []
        self.queue += [(function, "the function"), (default_generator, "the random generator")]
        for tensor, place in list(self.tensors.values()):
            self._extras(tensor, place)
        while self._has_work():
            while self._has_work():
                self._object(*self.queue.popleft())
            for names, label, wanted, done in list(self._namespaces):  # new code names more
                for name in [name for name in names if name not in done and wanted(name)]:
                    done.add(name)
                    self.place(self.item(self.fixed(names, label), name, f"{label}.{name}"))
        if self.queue:
            self.refuse(f"more than {MOST_CHECKS:,} values")
        if not self.names.isdisjoint({"hasattr", *trust.REFLECTION}):
            for tensor, place in self.tensors.values():
                self.checks.add(place.label, f"len(vars({place.source})) == {len(vars(tensor))}")
        self._namespaces.clear()

    def _has_work(self) -> bool:
        """Once it is opaque the walk only looks for tensors, and gives up sooner."""
        return bool(self.queue) and len(self.checks.labels) < MOST_CHECKS / (
            10 if self.opaque else 1
        )

    def _named(self, name: str) -> bool:
        """Whether reachable code may look up this attribute."""
        reflective = not (name.startswith("__") or self.names.isdisjoint(trust.REFLECTION))
        return reflective or name in self.names

    def _namespace(self, names: Any, label: str, wanted: Wanted, counted: bool = True) -> None:
        if counted:
            self.checks.add(
                f"the attributes of {label}", f"len({self.name(names)}) == {len(names)}"
            )
        self._namespaces.append((names, label, wanted, set()))

    def _object(self, value: Any, label: str) -> None:
        if isinstance(value, trust.CONSTANTS) or id(value) in self._seen:
            return
        self._seen.add(id(value))
        source = self.name(value)
        if isinstance(value, Tensor):
            self.tensor(value, self.fixed(value, label))
            self._extras(value, self.fixed(value, label))
        elif isinstance(value, types.FunctionType):
            self._function(value, label)
        elif isinstance(value, types.ModuleType):
            self._module(value, label)
        elif isinstance(value, type):
            self._class(value, label, instantiated=True)
        elif type(value) is np.ndarray and value.nbytes <= _LARGEST_COMPARED and value.dtype != "O":
            if any(np.may_share_memory(value, place.get()) for place in self.arrays):
                self.refuse(f"{label}, both as an argument and by name")
            contents = f"{source}.tobytes() == {self.name(value.tobytes())}"
            self.checks.add(label, self.fits(source, value), contents)
        elif (parts := _parts_of(value)) is not None:
            self.queue += [(part, label) for part in parts]
        elif not trust.is_pure_routine(value):
            self._instance(value, label)

    def _extras(self, tensor: Tensor, place: Place) -> None:
        """What a user has added to a tensor."""
        if vars(tensor):
            self.checks.add(place.label, f"{place.source} is {self.name(tensor)}")
            self._namespace(vars(tensor), place.label, self._named)
        if not trust.is_ours(type(tensor)):
            self._class(type(tensor), place.label, instantiated=False)

    def _function(self, function: types.FunctionType, label: str) -> None:
        code, pure = function.__code__, trust.is_pure(function)
        if not pure and trust.is_foreign(function):
            return self.refuse(label)
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            if name != "__class__":
                self.field(cell, "cell_contents", name)
        if pure:
            return
        names = trust.names_in(code)
        if names.imports:
            self.refuse(f"an import inside {function.__name__}")
        self.names |= names.attributes | {"hasattr", "type", *trust.REFLECTION} & {*names.globals}
        for field in ("__code__", "__defaults__", "__kwdefaults__"):
            self.field(function, field, f"the definition of {function.__name__}")
        self._namespace(vars(function), label, self.names.__contains__)
        for name in names.globals:
            if name in function.__globals__:
                self.place(self.item(self.fixed(function.__globals__, ""), name, name))
            else:
                self.checks.add(name, f"{name!r} not in {self.name(function.__globals__)}")
                self.queue.append((getattr(builtins, name, None), name))

    def _module(self, module: types.ModuleType, label: str) -> None:
        pure = trust.is_pure(module)
        if not pure and (trust.is_foreign(module) or "__getattr__" in vars(module)):
            return self.refuse(label)

        def wanted(name: str) -> bool:
            harmless = pure and not (module is np and name == "random")
            return name in self.names if harmless else self._named(name)

        self._namespace(vars(module), label, wanted)

    def _class(self, kind: type, label: str, instantiated: bool) -> None:
        if instantiated and trust.is_foreign(kind) and not trust.is_pure(kind):
            return self.refuse(label)
        overridable = {name for base in kind.__mro__ if trust.is_ours(base) for name in vars(base)}

        def wanted(base: type, name: str) -> bool:
            member, special = vars(base)[name], name.startswith("__")
            function = isinstance(member, types.FunctionType)
            if name in _NEVER_READ or (name in _CONSTRUCTORS and not instantiated):
                return False
            if trust.is_ours(base):  # only in case the user replaces it
                return name in self.names or (
                    function and not trust.is_foreign(member) and not special
                )
            return (function if special else name in overridable) or self._named(name)

        for base in (*kind.__mro__, *type(kind).__mro__):
            readable = trust.is_ours(base) or not trust.is_foreign(base)
            if readable and (base, instantiated) not in self._seen:
                self._seen.add((base, instantiated))
                counted = not trust.is_ours(base)
                self._namespace(vars(base), base.__name__, functools.partial(wanted, base), counted)

    def _instance(self, value: Any, label: str) -> None:
        kind, source = type(value), self.name(value)
        if not trust.is_transparent(kind):
            return self.refuse(f"{label}, a {kind.__name__}")
        if isinstance(value, set | frozenset):
            self.checks.add(label, f"{source} == {self.name(frozenset(value))}")
            self.queue += [(item, label) for item in value]
        elif isinstance(value, dict | list | tuple | collections.deque):
            self.items(value, self.fixed(value, label))
        if isinstance(value, collections.defaultdict):
            self.queue.append((value.default_factory, label))
        if not trust.is_foreign(kind):
            self.checks.add(f"the class of {label}", f"type({source}) is {self.name(kind)}")
        self._class(kind, label, instantiated=False)
        for base in kind.__mro__:
            for name, member in vars(base).items():
                if isinstance(member, types.MemberDescriptorType) and not trust.is_plain(base):
                    self.field(value, name, f"{label}.{name}")
        if not hasattr(value, "__dict__"):
            return
        # Library code is not read for names, so it may look at any attribute. Module itself looks
        # only at layers, tensors and its own, which leaves a model's log or counter alone.
        libraries = {
            base for base in kind.__mro__ if trust.is_foreign(base) and not trust.is_plain(base)
        }

        def wanted(name: str) -> bool:
            if libraries == {Module}:
                return (
                    name in vars(Module) or any(held(name, vars(value)[name])) or self._named(name)
                )
            return bool(libraries) or self._named(name) or name == "_value_"  # an Enum's

        self.checks.add(label, f"{source}.__dict__ is {self.name(vars(value))}")
        self._namespace(vars(value), label, wanted)


def _parts_of(value: Any) -> Iterable[Any] | None:
    """What a wrapper that cannot be changed passes its calls on to."""
    match value:
        case types.MethodType():
            return value.__func__, value.__self__
        case types.BuiltinMethodType() if not isinstance(value.__self__, types.ModuleType | None):
            return [value.__self__]
        case functools.partial():
            return value.func, value.args, value.keywords
        case property():
            return value.fget, value.fset
        case staticmethod() | classmethod():
            return [value.__func__]
        case functools.cached_property():
            return [value.func]
        case slice():
            return value.start, value.stop, value.step
        case Primitive():
            parts = [value.forward, *([value.rules] if callable(value.rules) else value.rules)]
            return [part for part in parts if not trust.is_ours(part)]
    if hasattr(type(value), "compiles"):
        return [value.function]
    return [] if isinstance(value, _FIELDS) else None
