"""Finds all that a call can reach, and guards it. It only reads, and refuses what it cannot see."""

import builtins
import collections
import functools
import operator
import types
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ...arrays.dtypes import default
from ...autograd.primitive import Primitive
from ...autograd.storage import Storage
from ...autograd.tensor import Tensor
from ...nn.module import Module
from ...ops.random import current_generator
from ...optim import Optimizer
from ...optim.lr_scheduler import LRScheduler
from . import allowlist
from .guards import Guards, Refused, names_in, names_in_format

MOST_GUARDS = 10_000
_LARGEST_COMPARED = 1 << 16  # bytes of a captured ndarray, which are compared at each call
# Attributes that libraries look up on a user's objects. Their own code is not read for names.
_USED_BY_LIBRARIES = {"forward", "backward", "update", "initial_state", "step", "zero_grad"}
_USED_BY_LIBRARIES |= {"_member_map_", "_value_"}  # by Enum
# With these, code can look up an attribute without naming it.
_REFLECTION = {"__dict__", "__getattribute__"}
_CONSTRUCTORS = {"__init__", "__new__", "__post_init__"}
_IRRELEVANT = {"__annotate__", "__annotate_func__", "__hash__", "__repr__", "__replace__"}
_ROUTINES: Any = types.BuiltinFunctionType, np.ufunc, type(np.sum)
_TUPLE_FIELD = type(vars(collections.namedtuple("Pair", "first second"))["first"])
_FIELDS: Any = types.MemberDescriptorType, types.GetSetDescriptorType, _TUPLE_FIELD
Wanted = Callable[[str], bool]  # whether the attribute of that name needs a guard


class Found(NamedTuple):
    """A tensor that a call can reach."""

    tensor: Tensor
    source: str  # the expression that reads it
    label: str  # what the user calls it
    passed: bool  # whether it is among the arguments, which are new at every call


class Walk:
    """Of a user's objects, it guards the attributes whose names occur in reachable code."""

    def __init__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.guards = Guards()
        self.name, self.add = self.guards.name, self.guards.add
        self.tensors: dict[int, Found] = {}
        self.settings: list[Storage] = []  # the numbers of optimisers, which are free to change
        self.seen: dict[Any, Any] = {}  # holding the objects keeps their ids unique
        self._names: set[str] = set()  # the attributes that reachable code names
        self._containers: list[tuple[Any, str]] = []  # the lists and dicts among the arguments
        self._namespaces: list[tuple[Any, str, Wanted, set[str]]] = []  # with the names guarded
        self._queue = collections.deque([(function, "the function")])
        self._place(current_generator(), f"{self.name(current_generator)}()", "the generator")
        self.add("the default dtype", f"{self.name(default)}.float is {self.name(default.float)}")
        self._items(args, "args", "args", passed=True)
        self._items(kwargs, "kwargs", "kwargs", passed=True)
        self._finish()
        for optimizer in [x for x in self.seen.values() if isinstance(x, Optimizer)]:
            self._groups(optimizer)
        self._finish()
        for names, label, _, done in self._namespaces:
            if type(names) is dict and len(done) < len(names):  # a new name would come last
                last = f"next(reversed({self.name(names)})) == {next(reversed(names))!r}"
                self.add(f"the attributes of {label}", last)
        self._namespaces.clear()

    def _finish(self) -> None:
        """Visit the queued objects, and the attributes that their code names, until none is new."""
        while self._queue:
            while self._queue:
                self._object(*self._queue.popleft())
                if len(self.guards.labels) > MOST_GUARDS:
                    raise Refused(f"it reaches more than {MOST_GUARDS:,} values")
            for names, label, wanted, done in list(self._namespaces):
                for name in [name for name in names if name not in done and wanted(name)]:
                    done.add(name)
                    self._place(names[name], f"{self.name(names)}[{name!r}]", f"{label}.{name}")

    # Places: where a value is kept

    def _place(self, value: Any, source: str, label: str, passed: bool = False) -> None:
        known, kind = self.name, type(value)
        if allowlist.is_value(value):
            self._names |= names_in_format(value) if kind is str else set()
            self.add(label, f"({source} is {known(value)} or same({source}, {known(value)}))")
        elif passed and isinstance(value, Tensor):
            self._tensor(value, source, label, passed)
        elif passed and kind is np.ndarray:
            raise Refused(f"{label} is a NumPy array: pass a Tensor")
        elif passed and (kind in (list, dict, tuple) or hasattr(kind, "_fields")):
            self.add(label, f"type({source}) is {known(kind)}")
            self._queue.append((kind, label))
            if kind in (list, dict):  # the body may ask whether two of them are one
                for other, place in self._containers:
                    self.add(label, f"({source} is {place}) == {value is other}")
                self._containers.append((value, source))
            self._items(value, source, label, passed)
        else:
            self.add(label, f"{source} is {known(value)}")
            self._queue.append((value, label))

    def _items(self, container: Any, source: str, label: str, passed: bool = False) -> None:
        if len(container) > MOST_GUARDS:
            raise Refused(f"it reaches {label}, with {len(container):,} items")
        self.seen[id(container), "items"] = container
        if isinstance(container, dict) and container:
            keys = self.name([*container])
            if {*map(type, container)} == {str}:
                self.add(f"the keys of {label}", f"[*{source}] == {keys}")
            else:  # 1 equals 1.0, and a tensor may equal another
                alike = f"len({source}) == {len(container)}", f"all(map(is_, {source}, {keys}))"
                self.add(f"the keys of {label}", *alike)
            self._queue += [(key, f"a key of {label}") for key in container]
        else:
            self.add(f"the length of {label}", f"len({source}) == {len(container)}")
        for key, item in container.items() if isinstance(container, dict) else enumerate(container):
            index = repr(key) if type(key) in (int, str) else self.name(key)
            shown = index if type(key) in (int, str) else "..."
            self._place(item, f"{source}[{index}]", f"{label}[{shown}]", passed)

    def _field(self, owner: Any, field: str, label: str) -> None:
        """An attribute that is not kept in a dict."""
        try:
            self._place(getattr(owner, field), f"{self.name(owner)}.{field}", label)
        except (AttributeError, ValueError):
            raise Refused(f"it reaches {label} before that has a value") from None

    def _is_named(self, name: str) -> bool:
        """Whether reachable code may look up this attribute."""
        reflective = not (name.startswith("__") or self._names.isdisjoint(_REFLECTION))
        return reflective or name in self._names or name in _USED_BY_LIBRARIES

    def _namespace(self, names: Any, label: str, wanted: Wanted) -> None:
        self.add(f"the attributes of {label}", f"len({self.name(names)}) == {len(names)}")
        self._namespaces.append((names, label, wanted, set()))

    # Objects

    def _object(self, value: Any, label: str) -> None:
        if allowlist.is_value(value) or id(value) in self.seen:
            return
        self.seen[id(value)] = value
        self._names |= _implied_names(value)
        if isinstance(value, Tensor):
            self._tensor(value, self.name(value), label, passed=False)
        elif isinstance(value, types.FunctionType):
            self._function(value, label)
        elif isinstance(value, types.ModuleType):
            self._require_readable(value, label)
            if not allowlist.is_library(value) and "__getattr__" in vars(value):
                raise Refused(f"it uses {label}, which computes its attributes")
            self._namespace(vars(value), label, self._is_named)
        elif isinstance(value, type):
            self._require_readable(value, label)
            self._class(value, instantiated=True)
        elif type(value) is np.ndarray and value.nbytes <= _LARGEST_COMPARED and value.dtype != "O":
            now, before = self.name(value), self.name((value.shape, value.dtype, value.tobytes()))
            self.add(label, f"({now}.shape, {now}.dtype, {now}.tobytes()) == {before}")
        elif (parts := _parts_of(value)) is not None:
            self._queue += [(part, label) for part in parts]
        elif not (isinstance(value, _ROUTINES) and allowlist.is_trusted(value)):
            self._instance(value, label)

    def _require_readable(self, code: Any, label: str) -> None:
        if allowlist.is_library(code) and not allowlist.is_trusted(code):
            raise Refused(f"it uses {label}, which cannot be guarded")

    def _tensor(self, x: Tensor, source: str, label: str, passed: bool) -> None:
        """The values are inputs. All else that Python code can ask of the tensor is guarded."""
        known, node, contents = self.name, x._node, x._storage.contents
        if id(x) in self.tensors:
            return self.add(label, f"{source} is {self.tensors[id(x)].source}")
        self.tensors[id(x)] = Found(x, source, label, passed)
        self.add(label, f"type({source}) is {known(type(x))}")
        if not allowlist.is_ours(type(x)):
            self._class(type(x), instantiated=False)
        if vars(x):
            self.add(label, f"{source} is {known(x)}")
            self._namespace(vars(x), label, self._is_named)
        else:
            self.add(f"the attributes of {label}", f"not {source}.__dict__")
        if passed:
            layout = " is None" if x._layout is None else f".strides == {x._layout.strides}"
            kind = f"shape == {contents.shape}", f"dtype == {known(contents.dtype)}"
            same = [f"{source}._storage.contents.{condition}" for condition in kind]
            self.add(f"the shape or dtype of {label}", *same, f"{source}._layout{layout}")
        else:  # a Storage keeps its shape and dtype
            self.add(f"the data of {label}", f"{source}._storage is {known(x._storage)}")
        if node and node.op and not node.freed:
            raise Refused(f"it uses {label}, whose graph is from outside the call")
        history = f"{source}._node" if passed or x._origin else f"{source}._history"
        if node is None:
            self.add(f"{label}.requires_grad", f"{history} is None")
        elif node.op:
            self.add(f"the graph of {label}", f"{history}.freed")
        else:
            self.add(f"{label}.requires_grad", f"not ({history}.op or {history}.hooks)")

    def _function(self, function: types.FunctionType, label: str) -> None:
        self._require_readable(function, label)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            if name != "__class__":
                self._field(cell, "cell_contents", name)
        if allowlist.is_library(function):
            return
        names, scope = names_in(function.__code__), function.__globals__
        self._names |= names.attributes
        for field in ("__code__", "__defaults__", "__kwdefaults__"):
            self._field(function, field, f"the definition of {function.__name__}")
        self._namespace(vars(function), label, self._is_named)
        for name in names.globals:
            if name in scope:
                self._place(scope[name], f"{self.name(scope)}[{name!r}]", name)
            else:
                self.add(name, f"{name!r} not in {self.name(scope)}")
                self._place(vars(builtins).get(name), f"{self.name(builtins)}.{name}", name)

    def _class(self, kind: type, instantiated: bool) -> None:
        """Guard the members that code names, and those that Python or this package may call."""
        ours = {name for base in kind.__mro__ if allowlist.is_ours(base) for name in vars(base)}

        def wanted(base: type, name: str) -> bool:
            member, special = vars(base)[name], name.startswith("__")
            constructs = instantiated or "__class__" in self._names
            if name in _IRRELEVANT or (name in _CONSTRUCTORS and not constructs):
                return False
            if allowlist.is_ours(base):  # only in case the user replaces it
                replaced = type(member) is types.FunctionType and not allowlist.is_library(member)
                named = name in self._names or name in _USED_BY_LIBRARIES
                return (replaced and not special) or named
            called_unnamed = callable(member) or isinstance(member, classmethod | property)
            return (called_unnamed if special else name in ours) or self._is_named(name)

        for base in (*kind.__mro__, *type(kind).__mro__):
            readable = allowlist.is_ours(base) or not allowlist.is_library(base)
            if readable and (base, instantiated) not in self.seen:
                self.seen[base, instantiated] = base
                self._namespace(vars(base), base.__name__, functools.partial(wanted, base))

    def _instance(self, value: Any, label: str) -> None:
        kind, source = type(value), self.name(value)
        if not allowlist.is_transparent(kind):
            raise Refused(f"it uses {label}, a {kind.__name__}, which cannot be guarded")
        if isinstance(value, set | frozenset):
            self.add(label, f"{source} == {self.name(frozenset(value))}")
            self._queue += [(item, label) for item in value]
        elif isinstance(value, dict | list | tuple | collections.deque):
            self._items(value, source, label)
        if isinstance(value, collections.defaultdict):
            self._field(value, "default_factory", label)
        if kind not in allowlist.PLAIN:
            self.add(f"the class of {label}", f"type({source}) is {self.name(kind)}")
            self._class(kind, instantiated=False)
        for base in set(kind.__mro__) - allowlist.PLAIN:
            for name, member in vars(base).items():
                if isinstance(member, types.MemberDescriptorType):
                    self._field(value, name, f"{label}.{name}")
        if hasattr(value, "__dict__"):
            self.add(label, f"{source}.__dict__ is {self.name(vars(value))}")
            self._namespace(vars(value), label, self._attributes_read(value, label))

    def _attributes_read(self, value: Any, label: str) -> Wanted:
        """Library code is not read for names, so it may look at any attribute of its objects."""
        libraries = {x for x in type(value).__mro__ if allowlist.is_library(x)} - allowlist.PLAIN
        if isinstance(value, Optimizer):
            return lambda name: name not in ("param_groups", "defaults", "_settings")
        if type(value) in allowlist.PLAIN:  # `==` on a namespace reads every attribute
            for name, x in vars(value).items():
                self.add(f"{label}.{name}", f"{self.name(vars(value))}[{name!r}] is {self.name(x)}")
        if libraries != {Module}:
            return lambda name: bool(libraries) or self._is_named(name)
        # Module looks only for layers and tensors, so a counter may change, but not become one.
        numbers = {name for name, x in vars(value).items() if type(x) in (int, float, str)}
        for name in numbers:
            source, kind = f"{self.name(vars(value))}[{name!r}]", type(vars(value)[name])
            self.add(f"{label}.{name}", f"type({source}) is {kind.__name__}")
        return lambda name: name not in numbers or self._is_named(name)

    def _groups(self, optimizer: Optimizer) -> None:
        """Settings may change between replays, if nothing but the optimiser's step reads them."""
        source, groups = self.name(optimizer), optimizer.param_groups
        asked = any(map(self._is_named, {*dir(optimizer)} - _USED_BY_LIBRARIES))
        scheduled = any(isinstance(x, LRScheduler) for x in self.seen.values())
        reached = any((id(x), "items") in self.seen for x in (groups, *groups))
        if asked or scheduled or reached:
            self._field(optimizer, "defaults", "the optimiser's defaults")
            return self._field(optimizer, "param_groups", "param_groups")
        self.add("the optimiser's groups", f"len({source}.param_groups) == {len(groups)}")
        for i, group in enumerate(groups):
            settings, at = optimizer._settings_of(i), f"{source}.param_groups[{i}]"
            pattern = self.name(settings.refresh(group))
            self.add("an optimiser's settings", f"{self.name(settings)}.refresh({at}) == {pattern}")
            self._place(group["params"], f"{at}['params']", "an optimiser's parameters")
            self.settings.append(settings.numbers)


def _implied_names(value: Any) -> set[str]:
    """The special attributes that code can get at through this object, under whatever name."""
    if value is type or type(value) is classmethod:
        return {"__class__"}
    tools = getattr, setattr, vars, operator.attrgetter, operator.methodcaller
    return {"__dict__"} if any(value is tool for tool in tools) else set()


def _parts_of(value: Any) -> Iterable[Any] | None:
    """What a wrapper that cannot be changed passes its calls on to."""
    match value:
        case types.MethodType():
            return value.__func__, value.__self__
        case types.BuiltinMethodType() if not isinstance(value.__self__, types.ModuleType | None):
            return [value.__self__]
        case types.WrapperDescriptorType() | types.MethodDescriptorType():
            return [] if value.__objclass__ in allowlist.PLAIN else None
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
        case Primitive():  # a user's reads its numbers, which the recording notices
            return []
    if hasattr(type(value), "compiles"):
        return [value.function]
    return [] if isinstance(value, _FIELDS) else None
