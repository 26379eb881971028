"""Checks, as Python expressions, that a call sees the same values as the one that was traced."""

import collections
import functools
import math
import types
from collections.abc import Callable, Container, Iterable
from typing import Any, NamedTuple

import numpy as np

from ...autograd.modes import mode
from ...autograd.tensor import Tensor
from ...autograd.views import View
from ...trace import NUMBERS, Formulas, Number, Traced
from . import trust

MOST_CHECKS = 20_000
MISS = object()  # what a generated function returns when a check fails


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


class Checks:
    def __init__(self) -> None:
        self.scope: dict[str, Any] = {"mode": mode, "same": same, "inf": math.inf, "nan": math.nan}
        self.scope["np"] = np
        self.labels = {f"mode.recording is {mode.recording}": "the gradient mode"}

    def name(self, value: Any) -> str:
        """An expression for this very object."""
        if value is None or type(value) in (bool, str):
            return repr(value)
        self.scope[f"o{id(value):x}"] = value
        return f"o{id(value):x}"

    def kept(self, value: Any) -> Any:
        """The value, which now lives as long as the function that is made from these checks."""
        self.name(value)
        return value

    def knows(self, value: Any) -> bool:
        return f"o{id(value):x}" in self.scope

    def add(self, label: str, *conditions: str) -> None:
        self.labels |= dict.fromkeys(conditions, label)

    def function(
        self, parameters: str, formulas: Formulas, body: Iterable[str], **helpers: Any
    ) -> Callable[..., Any]:
        """`f(args, kwargs, *parameters)`: run the body if all checks pass, or else give MISS."""
        lines = [
            f"def guarded(args, kwargs, {parameters}):",
            "    try:",
            f"        if not ({' and '.join(self.labels)}): return MISS",
            *(f"        {name} = {expression}" for expression, name in formulas.names.items()),
            *(f"        if not ({condition}): return MISS" for condition in formulas.conditions),
            "    except Exception: return MISS",
            *(f"    {self.name(x)}[()] = {name}" for (name, _), x in formulas.scalars.items()),
            *(f"    {line}" for line in body),
        ]
        scope = {**self.scope, **helpers, "MISS": MISS}
        exec("\n".join(lines), scope)
        guarded: Callable[..., Any] = scope.pop("guarded")
        return guarded

    def first_change(self, args: Any, kwargs: Any) -> str:
        """The label of something that no longer passes its check, or ""."""
        scope = {**self.scope, "args": args, "kwargs": kwargs}
        for condition, label in self.labels.items():
            try:
                if not eval(condition, scope):
                    return label
            except Exception:
                return label
        return ""


class Snapshot:
    """The checks for a call's arguments, and the tensors, arrays and numbers that they leave free.

    It fails closed: what it cannot check makes it `opaque`, and then the body runs at every call.
    """

    def __init__(self, args: list[Any], kwargs: dict[str, Any], varying: Container[Any]) -> None:
        self.varying, self.checks = varying, Checks()
        self.name = self.checks.name
        self.opaque = ""
        self.tensors: dict[int, tuple[Tensor, Place]] = {}
        self.views: list[View] = []
        self.arrays: list[Place] = []  # ndarrays among the arguments
        self.numbers: list[Place] = []
        self.stand_ins: list[Place] = []  # Numbers and traced arrays that were left behind
        self.containers: list[Place] = []  # lists and dicts among the arguments
        self.queue: collections.deque[tuple[Any, str]] = collections.deque()  # yet to look into
        self.items(args, Place("args", "args", "args", lambda: args, None, True))
        self.items(kwargs, Place("kwargs", "kwargs", "kwargs", lambda: kwargs, None, True))

    def refuse(self, what: str) -> None:
        self.opaque = self.opaque or f"it uses {what}, which cannot be guarded"

    def place(self, place: Place) -> None:
        value, source = place.get(), place.source
        kind, check = type(value), functools.partial(self.checks.add, place.label)
        same_type = f"type({source}) is {self.name(kind)}"
        if kind in NUMBERS and place.put:
            self.numbers.append(place)
        if kind in (Number, Traced):
            self.stand_ins.append(place)
        elif kind in NUMBERS and place.put and place.identity in self.varying:
            check(same_type)
        elif value is None or kind is bool:
            check(f"{source} is {value}")
        elif isinstance(value, trust.VALUES):
            known = f"o{id(value):x}"
            self.checks.scope[known] = value
            check(f"({source} is {known} or same({source}, {known}))")
        elif place.passed and isinstance(value, Tensor):
            self.tensor(value, place)
        elif place.passed and kind is np.ndarray and value.dtype.kind in "biuf":
            self.arrays.append(place)
            check(same_type, self.fits(source, value))
        elif _by_structure(value, place.passed):
            check(same_type)
            self.containers += [place] if kind in (list, dict) else []
            self.items(value, place)
        else:
            check(f"{source} is {self.name(value)}")
            self.queue.append((value, place.label))

    def fits(self, source: str, array: Any) -> str:
        return f"{source}.shape == {array.shape} and {source}.dtype == {self.name(array.dtype)}"

    def fixed(self, value: Any, label: str) -> Place:
        return Place(self.name(value), label, id(value), lambda: value, None)

    def items(self, container: Any, place: Place) -> None:
        source, label = place.source, place.label
        if len(container) > MOST_CHECKS:
            return self.refuse(f"{label}, with {len(container):,} items")
        if isinstance(container, dict) and container:
            self.checks.add(f"the keys of {label}", f"[*{source}] == {self.name([*container])}")
            self.queue += [(key, f"a key of {label}") for key in container]
        else:
            self.checks.add(f"the length of {label}", f"len({source}) == {len(container)}")
        for key in list(container) if isinstance(container, dict) else range(len(container)):
            shown = repr(key) if isinstance(key, int | str) else "..."
            self.place(self.item(place, key, f"{label}[{shown}]"))

    def item(self, place: Place, key: Any, label: str) -> Place:
        def put(value: Any) -> None:
            container = place.get()
            if not isinstance(container, tuple):
                container[key] = value
            elif place.put:
                items = (*container[:key], value, *container[key + 1 :])
                place.put(tuple.__new__(type(container), items))

        def get() -> Any:
            container = place.get()
            if isinstance(container, dict) and key not in container:  # a defaultdict would add it
                raise KeyError(key)
            return container[key]

        kind = type(place.get())
        methods = [getattr(kind, name, None) for name in ("__getitem__", "__setitem__")]
        customised = types.FunctionType in map(type, methods)  # and so may do anything
        writable = not customised and (place.put if issubclass(kind, tuple) else methods[1])
        source = f"{place.source}[{key if type(key) is int else self.name(key)}]"
        identity = place.identity, key if isinstance(key, int | str) else id(key)
        return Place(source, label, identity, get, put if writable else None, place.passed)

    def field(self, owner: Any, field: str, label: str) -> None:
        """An attribute that is not kept in a dict."""
        get = functools.partial(getattr, owner, field)
        put = functools.partial(object.__setattr__, owner, field)
        try:
            get()
        except (AttributeError, ValueError):
            return self.refuse(f"{label} before it has a value")
        self.place(Place(f"{self.name(owner)}.{field}", label, (id(owner), field), get, put))

    def tensor(self, tensor: Tensor, place: Place) -> None:
        source, label, node = place.source, place.label, tensor._node
        if id(tensor) in self.tensors:
            return self.checks.add(label, f"{source} is {self.tensors[id(tensor)][1].source}")
        if isinstance(tensor, View) and not place.passed:  # it will be cut again from its base
            self.checks.add(label, f"{source}._link is {self.name(tensor._link)}")
            self.checks.add(label, f"not {source}._link.heir")
            self.views.append(tensor)
            return self.queue.append((tensor._link.root(), label))
        self.tensors[id(tensor)] = tensor, place
        if place.passed:
            self.checks.add(label, f"isinstance({source}, {self.name(Tensor)})")
            self.checks.add(f"the shape or dtype of {label}", self.fits(f"{source}._array", tensor))
        if node is None:
            state = f"{source}._node is None"
        elif node.op is None:
            state = f"{source}._node.hooks == {self.name(node.hooks)} and not {source}._node.op"
            self.queue += [(hook, f"a hook on {label}") for hook in node.hooks]
        else:
            state = f"{source}._node.spent"
            if not node.spent:
                self.refuse(f"{label}, whose graph is from outside the call")
        self.checks.add(f"{label}.requires_grad", state)
        if isinstance(tensor._grad, View):
            self.refuse(f"{label}.grad, a view")


def _by_structure(value: Any, passed: bool) -> bool:
    """Whether a container is checked by what it holds, because an equal one may replace it."""
    if passed:
        named = isinstance(value, tuple) and hasattr(value, "_fields")
        return named or type(value) in (list, dict, tuple)
    return type(value) is tuple and any(type(item) in (float, Number) for item in value)
