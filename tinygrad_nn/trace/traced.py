"""The traced array, and the graph that its operations build."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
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

    def record(
        self, function: Any, args: Sequence[Any], options: dict[str, Any], shape: Shape, dtype: Any
    ) -> "Traced":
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
            self._recorded[key] = Traced(
                self, function, args, options, inputs, signature, shape, dtype
            )
        return self._recorded[key]

    def compute(self, nodes: Sequence["Traced"]) -> list[Array]:
        """The numbers of some nodes, by NumPy."""
        evaluate(needed(nodes), self.values)
        return [self.values[node.number] for node in nodes]

    def close(self) -> None:
        """End the trace, and let go of every array."""
        for collection in (self.nodes, self.values, self.checks, self._recorded):
            collection.clear()


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands in for the ndarray `function(*args, **options)`, or with no function for an input."""

    __slots__ = (
        "args",
        "dtype",
        "function",
        "inputs",
        "number",
        "options",
        "shape",
        "signature",
        "trace",
        "weak",
    )
    __array_priority__ = 50  # between ndarray's and Tensor's
    is_traced = True
    dispatch: ClassVar[Callable[..., Any]]  # set by functions.py

    def __init__(
        self,
        trace: Trace,
        function: Any,
        args: Sequence[Any],
        options: dict[str, Any],
        inputs: Sequence["Traced"],
        signature: Any,
        shape: Shape,
        dtype: Any,
    ) -> None:
        self.trace, self.function, self.args, self.options = trace, function, args, options
        self.inputs = inputs  # the traced arrays among the arguments and options
        self.signature = signature  # all the rest of the call, as a key
        self.shape, self.dtype, self.number = shape, np.dtype(dtype), len(trace.nodes)
        self.weak = False  # whether it stands for a Python float, which adopts an array's dtype
        trace.nodes.append(self)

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
        if name in _METHODS:
            return functools.partial(_METHODS[name], self)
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


_METHODS: dict[str, Any] = {"flatten": np.ravel, "max": np.max, "min": np.min} | {
    function.__name__: function
    for function in (
        np.all, np.any, np.argmax, np.argmin, np.clip, np.cumsum, np.dot, np.mean, np.prod,
        np.ravel, np.repeat, np.round, np.squeeze, np.std, np.sum, np.swapaxes, np.take, np.var,
    )
}  # fmt: skip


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
    if type(value) in (tuple, list):
        return type(value)(substituted(item, replace) for item in value)
    return replace(value) if isinstance(value, np.ndarray | Traced) else value


def call(node: Traced, value_of: Callable[[Traced], Array]) -> Array:
    """Make the call that a node recorded, on the arrays that `value_of` gives."""
    options = {name: substituted(value, value_of) for name, value in node.options.items()}
    with np.errstate(all="ignore"):
        result = node.function(*substituted(node.args, value_of), **options)
    if result is not None and np.shape(result) != node.shape:
        raise TraceError(f"{node.function} cannot be traced: its shape depends on the numbers")
    return result


def evaluate(nodes: Iterable[Traced], values: dict[int, Array]) -> dict[int, Array]:
    """Run a graph in NumPy: extend `values`, which holds its inputs, to all of its nodes."""
    for node in nodes:
        if node.number not in values:
            values[node.number] = call(node, lambda x: values[x.number])
    return values
