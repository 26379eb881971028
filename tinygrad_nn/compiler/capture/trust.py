"""Which code is known to depend on its arguments alone, and what other code names."""

import builtins
import dis
import enum
import functools
import sys
import types
from typing import Any, NamedTuple

import numpy as np

_PACKAGE = __name__.split(".")[0]
_OURS = {
    "arrays",
    "autograd",
    "cuda",
    "distributions",
    "func",
    "linalg",
    "nn",
    "ops",
    "optim",
    "tree",
    "utils",
}
_OURS |= {"", "training"}  # the package itself, and the step of fit
_LIBRARIES = {*sys.stdlib_module_names, "numpy", _PACKAGE}
_PURE_MODULES = {
    "_functools", "_operator", "abc", "collections", "contextlib", "functools", "itertools", "math",
    "numbers", "operator", "typing",
}  # fmt: skip
_IMPURE_BUILTINS = {
    "__import__", "breakpoint", "compile", "eval", "exec", "globals", "id", "input", "locals",
    "open", "print",
}  # fmt: skip
_IMPURE_NUMPY = (
    "load",
    "save",
    "from",
    "genfrom",
    "memmap",
    "set",
    "get",
    "datetime",
    "show",
    "info",
)
REFLECTION = {
    "__dict__",
    "__getattribute__",
    "attrgetter",
    "dir",
    "getattr",
    "methodcaller",
    "vars",
}
VALUES = (type(None), bool, int, float, complex, str, bytes, range, np.generic, np.dtype)
CONSTANTS = (*VALUES, enum.Enum, types.EllipsisType, types.NotImplementedType, types.CodeType)
CONTAINERS = {"object", "dict", "list", "tuple", "set", "frozenset", "deque", "OrderedDict"}
CONTAINERS |= {"defaultdict", "SimpleNamespace", "Generic"}


def module_of(thing: Any) -> str:
    """Where code was defined. A wrapper may have copied `__module__`, but not its globals."""
    if isinstance(thing, types.FunctionType):
        return str(thing.__globals__.get("__name__"))
    return (
        thing.__name__
        if isinstance(thing, types.ModuleType)
        else str(getattr(thing, "__module__", ""))
    )


def is_ours(thing: Any) -> bool:
    package, _, rest = module_of(thing).partition(".")
    return package == _PACKAGE and rest.partition(".")[0] in _OURS


def is_pure(thing: Any) -> bool:
    """Whether a function or class is known to read nothing but what it is given or closes over."""
    module, name = module_of(thing), getattr(thing, "__name__", "")
    if isinstance(thing, np.ufunc):
        return "vectorized" not in name
    if module == "builtins":
        return name not in _IMPURE_BUILTINS and getattr(builtins, name, None) is thing
    if module.partition(".")[0] == "numpy":
        return not module.startswith(("numpy.random", "numpy.testing")) and not name.startswith(
            _IMPURE_NUMPY
        )
    return is_ours(thing) or module in _PURE_MODULES


def is_foreign(thing: Any) -> bool:
    """Whether it belongs to a library whose insides are not worth reading."""
    return module_of(thing).partition(".")[0] in _LIBRARIES


def has_hidden_state(kind: type) -> bool:
    """Whether a class is written in C, and is not a container that can be looked into."""
    native = types.WrapperDescriptorType, types.MethodDescriptorType
    if kind.__name__ in CONTAINERS and is_foreign(kind):
        return False
    members = vars(kind).values()
    return not kind.__flags__ & 1 << 9 or any(
        isinstance(member, native) and member.__objclass__ is kind for member in members
    )


class Names(NamedTuple):
    globals: tuple[str, ...]
    attributes: frozenset[str]
    imports: bool


@functools.lru_cache(1024)
def names_in(code: types.CodeType) -> Names:
    """What a piece of code, and the functions inside it, look up by name."""
    found: dict[str, None] = {}
    attributes, imports = set(), False
    for instruction in dis.get_instructions(code):
        name, value = instruction.opname, instruction.argval
        if name.endswith(("_GLOBAL", "LOAD_NAME", "_GLOBALS")):
            found[value] = None
        elif name.endswith(("_ATTR", "_METHOD", "LOAD_CONST")) and isinstance(value, str):
            attributes.add(value)  # a string may name an attribute too
        imports |= name == "IMPORT_NAME"
        if name == "MATCH_CLASS":
            attributes.add("__dict__")
    for inner in (names_in(c) for c in code.co_consts if isinstance(c, types.CodeType)):
        found |= dict.fromkeys(inner.globals)
        attributes |= inner.attributes
        imports |= inner.imports
    return Names(tuple(found), frozenset(attributes), imports)
