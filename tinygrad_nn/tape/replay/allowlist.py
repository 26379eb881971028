"""The code and the objects that a replay may trust. Anything that is not listed here is refused."""

import abc
import argparse
import builtins
import collections
import enum
import sys
import types
import typing
from typing import Any

import numpy as np

_PACKAGE = __name__.partition(".")[0]
_LIBRARIES = {*sys.stdlib_module_names, "numpy", _PACKAGE}

# These read only what they are given, and do their arithmetic on tensors through the executor.
_OUR_ROOMS = {
    "", "arrays", "autograd", "distributions", "estimators", "func", "linalg", "nn", "ops",
    "optim", "training", "tree", "utils", "compat.cuda", "compat.dtypes", "compat.keywords",
    "compat.modules", "compat.tensors",
}  # fmt: skip
_MODULES = {
    "_functools", "_operator", "abc", "collections", "contextlib", "functools", "itertools", "math",
    "collections.abc", "enum", "numbers", "operator", "typing",
}  # fmt: skip
_BUILTINS = """
    abs all any bool callable dict divmod enumerate filter float frozenset getattr hasattr int
    isinstance issubclass iter len list map max min next object pow range reversed round set setattr
    slice sorted str sum super tuple type vars zip
"""
_NUMPY = """
    all any arange argmax argmin argsort array asarray broadcast_to clip concatenate cumsum diag dot
    dtype einsum expand_dims eye flip full full_like linspace max mean min moveaxis ndarray ndim
    ones ones_like outer pad prod ravel repeat reshape roll round shape size sort split squeeze
    stack std sum swapaxes take_along_axis tensordot tile trace transpose tril triu var where zeros
    zeros_like
"""
_TRUSTED = [
    *(getattr(builtins, name) for name in _BUILTINS.split()),
    *(getattr(np, name) for name in _NUMPY.split()),
    *(x for x in vars(np).values() if type(x) is np.ufunc),
    *(np, np.linalg, np.linalg.norm, np.linalg.inv, *np.sctypeDict.values()),
]
_TRUSTED_IDS = set(map(id, _TRUSTED))

# Classes that hold their items and attributes in plain sight, and read none themselves.
PLAIN = {object, int, float, str, dict, list, tuple, set, frozenset, types.SimpleNamespace, abc.ABC}
PLAIN |= {collections.deque, collections.OrderedDict, collections.defaultdict, typing.Generic}
PLAIN |= {*enum.IntEnum.__mro__, enum.StrEnum, *argparse.Namespace.__mro__}
_VALUES = {type(None), bool, int, float, complex, str, bytes, range, types.CodeType}
_VALUES |= {types.EllipsisType, types.NotImplementedType}
_HEAP_TYPE = 1 << 9  # the flag of a class that was made at run time


def is_value(thing: Any) -> bool:
    """Whether it cannot change, and an equal one would do as well."""
    return type(thing) in _VALUES or isinstance(thing, np.number | np.bool_ | np.dtype)


def _module_of(thing: Any) -> str:
    """Where code was defined. A wrapper may have copied `__module__`, but not its globals."""
    if isinstance(thing, types.FunctionType):
        return str(thing.__globals__.get("__name__"))
    is_module = isinstance(thing, types.ModuleType)
    return thing.__name__ if is_module else str(getattr(thing, "__module__", ""))


def is_ours(thing: Any) -> bool:
    package, _, rest = _module_of(thing).partition(".")
    return package == _PACKAGE and not _OUR_ROOMS.isdisjoint([rest, rest.partition(".")[0]])


def is_library(thing: Any) -> bool:
    """Whether it belongs to Python, NumPy or this package, whose insides the walk does not read."""
    return _module_of(thing).partition(".")[0] in _LIBRARIES


def is_trusted(thing: Any) -> bool:
    """Whether a library's function, class or module depends only on what it is given."""
    if isinstance(thing, type) and issubclass(thing, BaseException):
        return True
    return id(thing) in _TRUSTED_IDS or is_ours(thing) or _module_of(thing) in _MODULES


def is_transparent(kind: type) -> bool:
    """Whether all the state of an instance can be seen: no class of it hides some in C."""
    native = types.WrapperDescriptorType, types.MethodDescriptorType

    def is_readable(base: type) -> bool:
        in_c = any(isinstance(x, native) and x.__objclass__ is base for x in vars(base).values())
        known = is_trusted(base) or not is_library(base)
        return known and bool(base.__flags__ & _HEAP_TYPE) and not in_c

    return all(base in PLAIN or is_readable(base) for base in kind.__mro__)
