"""The names and signatures that `help`, and errors about arguments, show for our functions."""

import copy
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

from ..autograd.primitive import Primitive
from ..autograd.tensor import Tensor

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type[Any])


def alias(function: F, name: str, doc: str | None = None) -> F:
    """A copy of a function or a primitive, under another name and perhaps another docstring."""
    new: Any = copy.copy(function)
    if isinstance(function, FunctionType):  # which `copy` returns as it is
        code, scope = function.__code__, function.__globals__
        new = FunctionType(code, scope, name, function.__defaults__, function.__closure__)
        new.__kwdefaults__, new.__annotations__ = function.__kwdefaults__, function.__annotations__
        vars(new).update(vars(function))
    new.__name__, new.__qualname__ = name.rpartition(".")[2], name
    new.__doc__ = doc or function.__doc__
    return cast(F, new)


def with_signature(op: Primitive) -> Primitive:
    """Give a primitive the parameters of its NumPy function, whose arrays it takes by position."""
    if isinstance(op.forward, np.ufunc):
        parameters = [Parameter(name, Parameter.POSITIONAL_ONLY) for name in "xy"[: op.forward.nin]]
    else:
        parameters = [
            p.replace(kind=p.POSITIONAL_ONLY) if p.kind is p.POSITIONAL_OR_KEYWORD else p
            for p in signature(op.forward).parameters.values()
        ]
    vars(op)["__signature__"] = Signature(parameters, return_annotation=Tensor)
    op.takes_options = any(p.kind is not p.POSITIONAL_ONLY for p in parameters)
    return op


def named_constructor(cls: C) -> C:
    """Have errors about the arguments of an inherited `__init__` name this class, not its base."""
    cls.__init__ = alias(cls.__init__, f"{cls.__name__}.__init__")
    return cls
