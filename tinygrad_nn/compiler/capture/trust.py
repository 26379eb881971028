"""Which code is known to depend on its arguments alone, and what other code names."""

import builtins
import dis
import functools
import re
import sys
import types
from pathlib import PurePath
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
    "setattr",
    "vars",
}
VALUES = (type(None), bool, int, float, complex, str, bytes, range, np.generic, np.dtype, PurePath)
CONSTANTS = (*VALUES, types.EllipsisType, types.NotImplementedType, types.CodeType)
_PLAIN = {"object", "dict", "list", "tuple", "set", "frozenset", "deque", "OrderedDict", "Enum"}
_PLAIN |= {"defaultdict", "SimpleNamespace", "Namespace", "_AttributeHolder", "Generic", "ABC"}
_HEAP_TYPE = 1 << 9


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
    if isinstance(thing, type) and issubclass(thing, BaseException):
        return True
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


def is_pure_routine(thing: Any) -> bool:
    """Whether it is a pure function written in C, or one of NumPy's dispatching functions."""
    native = isinstance(thing, types.BuiltinFunctionType | np.ufunc | type(np.sum))
    return native and is_pure(thing)


def is_plain(kind: type) -> bool:
    """Whether it is a standard class that holds its items or attributes, and reads none itself."""
    return kind.__name__ in _PLAIN and is_foreign(kind)


def is_transparent(kind: type) -> bool:
    """Whether all the state of an instance can be seen: none of its classes is written in C."""
    native = types.WrapperDescriptorType, types.MethodDescriptorType

    def in_python(base: type) -> bool:
        methods = (x for x in vars(base).values() if isinstance(x, native))
        return bool(base.__flags__ & _HEAP_TYPE) and all(
            x.__objclass__ is not base for x in methods
        )

    known = is_plain(kind) or is_pure(kind) or not is_foreign(kind)
    return known and all(is_plain(base) or in_python(base) for base in kind.__mro__)


class Names(NamedTuple):
    globals: tuple[str, ...]
    attributes: frozenset[str]
    imports: bool


@functools.lru_cache(1024)
def names_in(code: types.CodeType) -> Names:
    """What a piece of code, and the functions inside it, look up by name."""
    found: dict[str, None] = {}
    attributes, imports = set[str](), False
    for instruction in dis.get_instructions(code):
        name, value = instruction.opname, instruction.argval
        if name.endswith(("_GLOBAL", "LOAD_NAME", "_GLOBALS")):
            found[value] = None
        elif name.endswith(("_ATTR", "_METHOD", "LOAD_CONST")) and isinstance(value, str):
            # A string may name an attribute too, for getattr or in a format.
            attributes |= {value, *(re.findall(r"\w+", value) if "{" in value else ())}
        imports |= name == "IMPORT_NAME"
        if name == "MATCH_CLASS":
            attributes.add("__dict__")
    for inner in (names_in(c) for c in code.co_consts if isinstance(c, types.CodeType)):
        found |= dict.fromkeys(inner.globals)
        attributes |= inner.attributes
        imports |= inner.imports
    return Names(tuple(found), frozenset(attributes), imports)
