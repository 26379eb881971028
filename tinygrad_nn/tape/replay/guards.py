"""Guards: Python expressions that hold while a call would do just what a recorded one did."""

import dis
import functools
import operator
import re
import types
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ...autograd.modes import mode


class Refused(Exception):
    """A call cannot be replayed. The message says why."""


def _same(a: Any, b: Any) -> bool:
    """Whether two plain values are interchangeable: 1 is not 1.0, nor is 0.0 −0.0."""
    return type(a) is type(b) and repr(a) == repr(b) and (a == b or a != a)


class Guards:
    """Conditions on `args`, `kwargs` and known objects, each with the user's name for its value."""

    def __init__(self) -> None:
        self.scope: dict[str, Any] = {"mode": mode, "same": _same, "is_": operator.is_}
        self.labels = {f"mode.grad_enabled is {mode.grad_enabled}": "the gradient mode"}

    def name(self, value: Any) -> str:
        """An expression for this very object."""
        if value is None or type(value) is bool:
            return repr(value)
        self.scope[f"o{id(value):x}"] = value
        return f"o{id(value):x}"

    def add(self, label: str, *conditions: str) -> None:
        self.labels |= dict.fromkeys(conditions, label)

    def first_change(self, args: Any, kwargs: Any, more: Iterable[tuple[str, str]] = ()) -> str:
        """The label of something that no longer passes its guard, or one of `more`; or ""."""
        scope = {**self.scope, "args": args, "kwargs": kwargs}
        for condition, label in (*self.labels.items(), *more):
            try:
                if not eval(condition, scope):
                    return label
            except Exception:
                return label
        return ""

    def function(self, body: Iterable[str]) -> Callable[..., Any]:
        """`f(args, kwargs, repeats)`: run the body if all guards hold, and otherwise give None."""
        lines = [
            "def guarded(args, kwargs, repeats):",
            "    try:",
            f"        if not ({' and '.join(self.labels)}): return None",
            "    except Exception: return None",
            *(f"    {line}" for line in body),
        ]
        scope = dict(self.scope)
        exec("\n".join(lines), scope)
        guarded: Callable[..., Any] = scope.pop("guarded")
        return guarded


class Names(NamedTuple):
    globals: tuple[str, ...]
    attributes: frozenset[str]


def names_in_format(text: str) -> set[str]:
    """The attributes that `text.format(...)` may look up."""
    return set(re.findall(r"\.(\w+)", text)) if "{" in text else set()


@functools.lru_cache(1024)
def names_in(code: types.CodeType) -> Names:
    """What a piece of code, and the functions inside it, look up by name."""
    found: dict[str, None] = {}
    attributes = set[str]()
    for instruction in dis.get_instructions(code):
        name, value = instruction.opname, instruction.argval
        if name.endswith(("_GLOBAL", "LOAD_NAME", "_GLOBALS")):
            found[value] = None
        elif name.endswith(("_ATTR", "_METHOD", "LOAD_CONST")) and isinstance(value, str):
            attributes |= {value, *names_in_format(value)}  # a string may be meant for hasattr
        elif name == "IMPORT_NAME":
            found["__import__"] = None
        elif name == "MATCH_CLASS":
            attributes.add("__dict__")
    for inner in (names_in(c) for c in code.co_consts if isinstance(c, types.CodeType)):
        found |= dict.fromkeys(inner.globals)
        attributes |= inner.attributes
    return Names(tuple(found), frozenset(attributes))
