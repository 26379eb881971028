"""The traced array, and the graph that its operations build."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn

import numpy as np

from ..arrays import Array, Shape, gather
from ..caller import users_line


class TraceError(RuntimeError):
    """Something was asked of a traced array that only its numbers could answer."""


def refuse_read(*ignored: Any) -> NoReturn:
    raise TraceError(f"the numbers of a traced array are not known.\n  {users_line()}")


def refuse_write(*ignored: Any) -> NoReturn:
    raise TraceError(f"a traced array cannot be changed in place.\n  {users_line()}")


def constant(number: Any, dtype: Any) -> Array:
    """A number that is part of the traced function, and so can be part of its machine code."""
    return np.asarray(number, dtype)


class Trace:
    """The record of one run of a function. An equal call on the same arrays is recorded once."""

    def __init__(self, for_reading: bool = False) -> None:
        self.for_reading = for_reading  # whether a helper stays whole, or is traced into parts
        self.nodes: list[Traced] = []
        self.values: dict[int, Array] = {}  # of the inputs and of what has been computed
        self.checks: list[Traced] = []  # calls that are made only because they may raise
        self._recorded: dict[Any, Traced] = {}

    def input(self, value: Array) -> "Traced":
        node = Traced(self, None, (), {}, (), (value.shape, value.dtype), value.shape, value.dtype)
        self.values[node.number] = value
        return node

    def lift(self, value: Any, dtype: Any = None) -> "Traced":
        """`value` as a traced array: an input, or for one number a constant."""
        if type(value) is Traced:
            return value if dtype is None else value.astype(dtype)
        array = np.asarray(value, dtype)
        if not array.ndim and not self.for_reading:
            return self.record(constant, (array.item(), array.dtype), {}, (), array.dtype)
        if array.size > 1 and 0 in array.strides:
            distinct = array[tuple(slice(None if stride else 1) for stride in array.strides)]
            return self.lift(np.broadcast_to(self.input(distinct.copy()), array.shape))
        return self.input(array.copy())

    def lifted(self, value: Any) -> Any:
        """An argument with each array in it lifted."""
        return substituted(value, self.lift)

    def record(self, function: Any, args: Any, options: Any, shape: Any, dtype: Any) -> "Traced":
        """The node for `function(*args, **options)`."""
        inputs: list[Traced] = []

        def frozen(value: Any) -> Any:
            kind = type(value)
            if kind is Traced:
                return inputs.append(value)
            if isinstance(value, tuple | list):
                return tuple(map(frozen, value))
            return kind, repr(value) if kind in (slice, float) else value

        signature = function, frozen(args), *options, *map(frozen, options.values())
        key = signature, *[node.number for node in inputs]
        if key not in self._recorded:
            node = Traced(self, function, args, options, inputs, signature, (*shape,), dtype)
            self._recorded[key] = node
        return self._recorded[key]

    def compute(self, nodes: Sequence["Traced"]) -> list[Array]:
        """The numbers of some nodes, by NumPy."""
        for node in needed(nodes):
            if node.number not in self.values:
                self.values[node.number] = call(node, lambda x: self.values[x.number])
        return [self.values[node.number] for node in nodes]

    def close(self) -> None:
        """End the trace, and let go of every array."""
        for collection in (self.nodes, self.values, self.checks, self._recorded):
            collection.clear()


@dataclass(eq=False, repr=False, slots=True)
class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands in for the ndarray `function(*args, **options)`, or with no function for an input."""

    trace: Trace
    function: Any
    args: Sequence[Any]
    options: dict[str, Any]
    inputs: Sequence["Traced"]  # the traced arrays among the arguments and options
    signature: Any  # all the rest of the call, as a key
    shape: Shape
    dtype: Any
    number: int = 0
    weak: bool = False  # whether it stands for a Python float, which adopts an array's dtype

    __array_priority__ = 50  # between ndarray's and Tensor's
    is_traced = True
    dispatch: ClassVar[Callable[..., Any]]  # set by functions.py

    def __post_init__(self) -> None:
        self.dtype, self.number = np.dtype(self.dtype), len(self.trace.nodes)
        self.trace.nodes.append(self)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Array:
        return np.transpose(self)

    @property
    def mT(self) -> Array:
        return np.swapaxes(self, -1, -2)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Array:
        return gather(self, index=index if isinstance(index, tuple) else (index,))

    def astype(self, dtype: Any, copy: bool = True) -> "Traced":
        if self.dtype == dtype:
            return self
        return self.trace.record(np.astype, (self, np.dtype(dtype)), {}, self.shape, dtype)

    def reshape(self, *shape: Any) -> Array:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Array:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def copy(self) -> "Traced":
        return self

    def __getattr__(self, name: str) -> Any:
        if (function := name.replace("flatten", "ravel")) in _METHODS.split():
            return functools.partial(getattr(np, function), self)
        if not name.startswith("_") and hasattr(np.ndarray, name):
            refuse_read()
        raise AttributeError(name)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if any(kind.__array_priority__ > 50 for kind in types if kind is not np.ndarray):
            return NotImplemented
        return Traced.dispatch(self.trace, function, args, options)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if any(getattr(x, "__array_priority__", 0) > 50 for x in args):
            return NotImplemented
        if "out" in options or method == "at":
            refuse_write()
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        return Traced.dispatch(self.trace, function, args, options)

    __setitem__ = refuse_write

    def __bool__(self) -> bool:
        """Only the numbers from `arrays.scalars` are known not to be 0."""
        return (self.weak and self.function is gather) or refuse_read()

    __array__ = __float__ = __int__ = __reduce_ex__ = refuse_read
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<traced {self.dtype} {self.shape}>"


_METHODS = """
    all any argmax argmin clip cumsum dot max mean min prod ravel repeat round squeeze std sum
    swapaxes take var
"""  # of an ndarray, that are NumPy's functions of the same names


def needed(roots: Iterable[Traced]) -> list[Traced]:
    """The nodes that the roots are computed from, and the roots, in the order of recording."""
    found = {node.number: node for node in roots}
    stack = list(found.values())
    while stack:
        for node in stack.pop().inputs:
            if node.number not in found:
                found[node.number] = node
                stack.append(node)
    return [found[number] for number in sorted(found)]


def substituted(value: Any, replace: Callable[[Any], Any]) -> Any:
    """An argument with `replace` applied to each array in it."""
    if type(value) is dict:
        return {name: substituted(item, replace) for name, item in value.items()}
    if type(value) in (tuple, list):
        return type(value)(substituted(item, replace) for item in value)
    return replace(value) if isinstance(value, np.ndarray | Traced) else value


def call(node: Traced, value_of: Callable[[Traced], Array]) -> Array:
    """Make the call that a node recorded, on the arrays that `value_of` gives."""
    args, options = substituted((node.args, node.options), value_of)
    with np.errstate(all="ignore"):
        result = node.function(*args, **options)
    if result is not None and np.shape(result) != node.shape:
        raise TraceError(f"{node.function} cannot be traced: its shape depends on the numbers")
    return result
