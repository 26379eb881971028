"""Walks all that a call can reach, and writes down checks that it is still the same.

The walk fails closed: whatever it cannot see into makes the snapshot `opaque`, and then the
function's body runs on every call.
"""

import builtins
import collections
import functools
import math
import types
from collections.abc import Callable, Container, Iterable
from typing import Any, NamedTuple

import numpy as np

from ...autograd.modes import mode
from ...autograd.primitive import Primitive
from ...autograd.tensor import Tensor
from ...autograd.views import View
from ...nn.module import Module, held
from ...ops.random import default_generator
from ...trace import Number, Traced
from . import trust

_MOST_CHECKS = 20_000
_LARGEST_COMPARED = 1 << 20  # bytes of a captured ndarray that are compared at each call
_CALLED_BY_US = {"forward", "backward", "update", "initial_state"}


class Place(NamedTuple):
    """Somewhere that a value is kept."""

    source: str  # the Python expression that reads it
    label: str  # what the user calls it
    identity: Any  # equal for this place in another snapshot
    get: Callable[[], Any]
    put: Callable[[Any], object] | None
    passed: bool = False  # whether it is part of the arguments, which are new at every call


def same(a: Any, b: Any) -> bool:
    """Whether two plain values are interchangeable: 1 is not 1.0, nor is 0.0 −0.0."""
    return type(a) is type(b) and repr(a) == repr(b) and (a == b or a != a)


class Snapshot:
    """The checks for one call, and the tensors, arrays and floats that they leave free."""

    def __init__(self, args: list[Any], kwargs: dict[str, Any], varying: Container[Any]) -> None:
        self.varying = varying
        self.scope: dict[str, Any] = {"mode": mode, "same": same, "inf": math.inf, "nan": math.nan}
        self.checks: dict[str, str] = {f"mode.recording is {mode.recording}": "the gradient mode"}
        self.opaque = ""  # why no checks are enough
        self.tensors: dict[int, tuple[Tensor, Place]] = {}
        self.views: list[View] = []
        self.arrays: list[Place] = []  # ndarrays among the arguments
        self.floats: list[Place] = []
        self.stand_ins: list[Place] = []  # Numbers and traced arrays that were left behind
        self.names = set(_CALLED_BY_US)  # every attribute that reachable code may look up
        self._seen: set[Any] = set()
        self._namespaces: list[tuple[Any, str, Callable[[str], bool], set[str]]] = []
        self._queue: collections.deque[tuple[Any, str]] = collections.deque()
        for name, values in (("args", args), ("kwargs", kwargs)):
            self._items(values, Place(name, name, name, lambda v=values: v, None, True))  # type: ignore[misc]

    def walk(self, function: Any) -> None:
        """Go on from the arguments to everything else."""
        self._queue += [(function, "the function"), (default_generator, "the random generator")]
        while self._has_work():
            while self._has_work():
                self._object(*self._queue.popleft())
            for namespace in list(self._namespaces):  # new code may have named more attributes
                self._attributes(*namespace)
        if self._queue:
            self.refuse(f"more than {_MOST_CHECKS:,} values")

    def _has_work(self) -> bool:
        """Once it is opaque the walk only looks for tensors, and gives up sooner."""
        return bool(self._queue) and len(self.checks) < _MOST_CHECKS / (10 if self.opaque else 1)

    def checks_only(self) -> "Snapshot":
        """This snapshot without its places, which hold the arguments."""
        for collection in (self.arrays, self.views, self.floats, self._namespaces):
            collection.clear()
        self.tensors = {}
        return self

    def name(self, value: Any) -> str:
        """An expression for this very object."""
        if value is None or type(value) in (bool, str):
            return repr(value)
        self.scope[f"o{id(value):x}"] = value
        return f"o{id(value):x}"

    def refuse(self, what: str) -> None:
        self.opaque = self.opaque or f"it uses {what}, which cannot be guarded"

    def first_change(self, args: Any, kwargs: Any) -> str:
        """The name of something that no longer passes its check, or ""."""
        scope = {**self.scope, "args": args, "kwargs": kwargs}
        for check, label in self.checks.items():
            try:
                if not eval(check, scope):
                    return label
            except Exception:
                return label
        return ""

    # Values in places

    def _place(self, place: Place) -> None:
        value, source, label = place.get(), place.source, place.label
        kind = type(value)
        if kind is float:
            self.floats.append(place)
        if kind in (Number, Traced):
            self.stand_ins.append(place)
        elif kind is float and place.put and place.identity in self.varying:
            self.checks[f"type({source}) is float"] = label
        elif value is None or kind is bool:
            self.checks[f"{source} is {value}"] = label
        elif kind is str or kind is int:
            self.checks[f"{source} == {self.name(value)} and type({source}) is {kind.__name__}"] = (
                label
            )
        elif isinstance(value, trust.VALUES):
            self.checks[
                f"({source} is {self.name(value)} or same({source}, {self.name(value)}))"
            ] = label
        elif place.passed and isinstance(value, Tensor):
            self._tensor(value, place)
        elif place.passed and kind is np.ndarray and value.dtype.kind in "biuf":
            self.arrays.append(place)
            self.checks[f"type({source}) is {self.name(kind)} and {self.fits(source, value)}"] = (
                label
            )
        elif _by_structure(value, place.passed):
            self.checks[f"type({source}) is {self.name(kind)}"] = label
            self._items(value, place)
        else:
            self.checks[f"{source} is {self.name(value)}"] = label
            self._queue.append((value, label))

    def fits(self, source: str, array: Any) -> str:
        return f"{source}.shape == {array.shape} and {source}.dtype == {self.name(array.dtype)}"

    def _fixed(self, value: Any, label: str) -> Place:
        return Place(self.name(value), label, id(value), lambda: value, None)

    def _items(self, container: Any, place: Place) -> None:
        source, label = place.source, place.label
        if len(container) > _MOST_CHECKS:
            return self.refuse(f"{label}, with {len(container):,} items")
        if isinstance(container, dict) and container:
            self.checks[f"[*{source}] == {self.name([*container])}"] = f"the keys of {label}"
            self._queue += [(key, f"a key of {label}") for key in container]
        else:
            self.checks[f"len({source}) == {len(container)}"] = f"the length of {label}"
        for key in list(container) if isinstance(container, dict) else range(len(container)):
            shown = repr(key) if isinstance(key, int | str) else "..."
            self._place(self._item(place, key, f"{label}[{shown}]"))

    def _item(self, place: Place, key: Any, label: str) -> Place:
        def put(value: Any) -> None:
            container = place.get()
            if not isinstance(container, tuple):
                container[key] = value
            elif place.put:
                items = (*container[:key], value, *container[key + 1 :])
                place.put(tuple.__new__(type(container), items))

        writable = place.put or not isinstance(place.get(), tuple | types.MappingProxyType)
        source = f"{place.source}[{key if type(key) is int else self.name(key)}]"
        identity = place.identity, key if isinstance(key, int | str) else id(key)
        return Place(
            source,
            label,
            identity,
            lambda: place.get()[key],
            put if writable else None,
            place.passed,
        )

    def _field(self, owner: Any, field: str, label: str) -> None:
        """An attribute that is not kept in a dict."""
        source = f"{self.name(owner)}.{field}"
        get, put = (
            functools.partial(getattr, owner, field),
            functools.partial(object.__setattr__, owner, field),
        )
        try:
            get()
        except (AttributeError, ValueError):
            return self.refuse(f"{label} before it has a value")
        self._place(Place(source, label, (id(owner), field), get, put))

    # Objects

    def _object(self, value: Any, label: str) -> None:
        if isinstance(value, trust.CONSTANTS) or id(value) in self._seen:
            return
        self._seen.add(id(value))
        self.name(value)
        kind = type(value)
        if isinstance(value, Tensor):
            self._tensor(value, self._fixed(value, label))
        elif isinstance(value, types.FunctionType):
            self._function(value, label)
        elif isinstance(value, types.ModuleType):
            self._module(value, label)
        elif isinstance(value, type):
            self._class(value, label, instantiated=True)
        elif kind is np.ndarray and value.nbytes <= _LARGEST_COMPARED and not value.dtype.hasobject:
            source = self.name(value)
            self.checks[
                f"{self.fits(source, value)} and {source}.tobytes() == {self.name(value.tobytes())}"
            ] = label
        elif (parts := _parts_of(value)) is not None:
            self._queue += [(part, label) for part in parts]
        elif not (callable(value) and hasattr(value, "__name__") and trust.is_pure(value)):
            self._instance(value, label)

    def _function(self, function: types.FunctionType, label: str) -> None:
        code, pure = function.__code__, trust.is_pure(function)
        if not pure and trust.is_foreign(function):
            return self.refuse(label)
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            if name != "__class__":
                self._field(cell, "cell_contents", name)
        if pure:
            return
        names = trust.names_in(code)
        if names.imports:
            self.refuse(f"an import inside {function.__name__}")
        self.names |= names.attributes | (trust.REFLECTION | {"type"}) & set(names.globals)
        for field in ("__code__", "__defaults__", "__kwdefaults__"):
            self._field(function, field, f"the definition of {function.__name__}")
        self._namespace(vars(function), label, lambda name: name in self.names, counted=False)
        for name in names.globals:
            if name in function.__globals__:
                self._place(self._item(self._fixed(function.__globals__, ""), name, name))
            else:
                self.checks[f"{name!r} not in {self.name(function.__globals__)}"] = name
                self._queue.append((getattr(builtins, name, None), name))

    def _module(self, module: types.ModuleType, label: str) -> None:
        pure = trust.is_pure(module)
        if not pure and (trust.is_foreign(module) or "__getattr__" in vars(module)):
            return self.refuse(label)

        def wanted(name: str) -> bool:
            if not pure or (module is np and name == "random"):
                return self._named(name)
            return name in self.names

        self._namespace(vars(module), label, wanted)

    def _named(self, name: str) -> bool:
        """Whether reachable code may look up this attribute."""
        reflective = not (name.startswith("__") or self.names.isdisjoint(trust.REFLECTION))
        return reflective or name in self.names

    def _class(self, kind: type, label: str, instantiated: bool) -> None:
        if instantiated and trust.is_foreign(kind) and not trust.is_pure(kind):
            return self.refuse(label)
        inherited = {name for base in kind.__mro__ if trust.is_ours(base) for name in vars(base)}
        for base in kind.__mro__:
            if (base, instantiated) in self._seen or (
                trust.is_foreign(base) and not trust.is_ours(base)
            ):
                continue
            self._seen.add((base, instantiated))

            def wanted(name: str, base: type = base) -> bool:
                member = vars(base)[name]
                if name in ("__dict__", "__weakref__", "__repr__", "_abc_impl"):
                    return False
                if name in ("__init__", "__new__", "__post_init__") and not instantiated:
                    return False
                if trust.is_ours(base):  # only in case the user replaces it
                    patched = isinstance(member, types.FunctionType) and not trust.is_foreign(
                        member
                    )
                    return name in self.names or (patched and not name.startswith("__"))
                special = name.startswith("__") and isinstance(member, types.FunctionType)
                return (
                    special
                    or (name in inherited and not name.startswith("__"))
                    or self._named(name)
                )

            self._namespace(vars(base), base.__name__, wanted, counted=not trust.is_ours(base))

    def _instance(self, value: Any, label: str) -> None:
        kind = type(value)
        foreign = trust.is_foreign(kind) and not trust.is_pure(kind)
        if (foreign and kind.__name__ not in _RECORDS) or any(
            map(trust.has_hidden_state, kind.__mro__)
        ):
            return self.refuse(f"{label}, a {kind.__name__}")
        if isinstance(value, set | frozenset):
            self.checks[f"{self.name(value)} == {self.name(frozenset(value))}"] = label
            self._queue += [(item, label) for item in value]
        elif isinstance(value, dict | list | tuple | collections.deque):
            self._items(value, self._fixed(value, label))
            self._queue.append((getattr(value, "default_factory", None), label))
        if not trust.is_foreign(kind):
            self.checks[f"type({self.name(value)}) is {self.name(kind)}"] = f"the class of {label}"
        self._class(kind, label, instantiated=False)
        for base in kind.__mro__:
            for name, member in vars(base).items():
                if isinstance(member, types.MemberDescriptorType) and not trust.is_foreign(base):
                    self._field(value, name, f"{label}.{name}")
        if not hasattr(value, "__dict__"):
            return
        built_on_ours = any(map(trust.is_ours, kind.__mro__))

        def wanted(name: str) -> bool:
            item = vars(value)[name]
            # A model's own log or loader is never read by us, but its layers and settings may be.
            private = (
                isinstance(value, Module) and not name.startswith("_") and not trust.is_ours(kind)
            )
            unread = (
                private
                and not isinstance(item, (*trust.VALUES, tuple))
                and not any(held(name, item))
            )
            return (built_on_ours and not unread) or self._named(name)

        self.checks[f"{self.name(value)}.__dict__ is {self.name(vars(value))}"] = label
        self._namespace(vars(value), label, wanted)

    def _namespace(
        self, names: Any, label: str, wanted: Callable[[str], bool], counted: bool = True
    ) -> None:
        if counted:
            self.checks[f"len({self.name(names)}) == {len(names)}"] = f"the attributes of {label}"
        self._namespaces.append((names, label, wanted, set()))

    def _attributes(
        self, names: Any, label: str, wanted: Callable[[str], bool], done: set[str]
    ) -> None:
        for name in [name for name in names if name not in done and wanted(name)]:
            done.add(name)
            self._place(self._item(self._fixed(names, label), name, f"{label}.{name}"))

    # Tensors

    def _tensor(self, tensor: Tensor, place: Place) -> None:
        source, label, node = place.source, place.label, tensor._node
        if id(tensor) in self.tensors:
            first = self.tensors[id(tensor)][1]
            self.checks[f"{source} is {first.source}"] = label
            return
        if isinstance(tensor, View) and not place.passed:  # it will be cut again from its base
            self.checks[f"{source}._link is {self.name(tensor._link)}"] = label
            self.views.append(tensor)
            root = tensor._link.root()
            return self._queue.append((root, label))
        self.tensors[id(tensor)] = tensor, place
        if place.passed:
            self.checks[f"isinstance({source}, {self.name(Tensor)})"] = label
            self.checks[self.fits(f"{source}._array", tensor)] = f"the shape or dtype of {label}"
        if node is None:
            state = "is None"
        elif node.op is not None:
            state = "is not None and {0}.spent"
            if not node.spent:
                self.refuse(f"{label}, whose graph is from outside the call")
        elif place.passed and not node.hooks:
            state = "is not None and {0}.op is None and not {0}.hooks"
        else:
            state = f"is {self.name(node)} and {{0}}.hooks is {self.name(node.hooks)}"
            self._queue += [(hook, f"a hook on {label}") for hook in node.hooks]
        self.checks[f"{source}._node " + state.format(f"{source}._node")] = f"{label}.requires_grad"
        if isinstance(tensor._grad, View):
            self.refuse(f"{label}.grad, a view")
        if vars(tensor):
            self.checks[f"{source} is {self.name(tensor)}"] = label
            self._namespace(vars(tensor), label, self._named)
        if not trust.is_ours(type(tensor)):
            self._class(type(tensor), label, instantiated=False)


_RECORDS = {"SimpleNamespace", "Namespace"}


def _by_structure(value: Any, passed: bool) -> bool:
    """Whether a container is checked by what it holds, because an equal one may replace it."""
    if passed:
        return type(value) in (list, dict, tuple) or (
            isinstance(value, tuple) and hasattr(value, "_fields")
        )
    return type(value) is tuple and any(type(item) in (float, Number) for item in value)


def _parts_of(value: Any) -> Iterable[Any] | None:
    """What a wrapper that cannot be changed passes its calls on to."""
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    if isinstance(value, types.BuiltinMethodType) and not isinstance(
        value.__self__, types.ModuleType | None
    ):
        return [value.__self__]
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, functools.cached_property):
        return [value.func]
    if isinstance(value, slice):
        return value.start, value.stop, value.step
    if isinstance(value, Primitive):
        parts = [value.forward, *([value.rules] if callable(value.rules) else value.rules)]
        return [part for part in parts if not trust.is_ours(part)]
    if isinstance(value, types.MemberDescriptorType | types.GetSetDescriptorType | _TUPLE_FIELD):
        return []
    return [value.function] if hasattr(type(value), "compiles") else None


_TUPLE_FIELD: Any = type(vars(Place)["source"])
