"""The compiler's one representation: stages, each a loop nest that stores an expression."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array, Axes, Shape
from ...autograd.dtypes import DType, bool_
from ...trace import Traced

_COMPARISONS = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}
COMPOSITES: dict[str, Callable[..., "Expr"]] = {}  # ufuncs that maths.py builds from others


class Machine(NamedTuple):
    """The vector unit to compile for."""

    cpu: str
    features: str
    vector_bytes: int
    registers: int
    library: frozenset[str]  # the ufuncs whose C function can be called

    def lanes(self, dtype: DType) -> int:
        return self.vector_bytes // max(dtype.itemsize, 4)


@dataclass(eq=False)
class Buffer:
    size: int
    dtype: DType
    slot: int | None = None  # its place among the caller's arrays; None for scratch memory
    zeroed: bool = False  # what no stage writes stays 0, so the memory cannot be shared
    padded: bool = False  # a whole vector may be read from any element, if it is scratch

    @property
    def memory(self) -> object:
        """Equal for an input and the output that overwrites it."""
        return self if self.slot is None else self.slot


class Expr(np.lib.mixins.NDArrayOperatorsMixin):
    """One number at each point of a loop nest. Ufuncs and np.where build larger expressions."""

    dtype: DType
    cost = 0  # the longest chain of operations in it
    __hash__ = object.__hash__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> "Expr":
        name = ufunc.__name__
        return COMPOSITES[name](*args) if name in COMPOSITES else apply(name, *args)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> "Expr":
        return apply(function.__name__, *args)

    def astype(self, dtype: Any) -> "Expr":
        return self if self.dtype == dtype else Apply("astype", (self,), np.dtype(dtype))

    def view(self, dtype: Any) -> "Expr":
        return Apply("view", (self,), np.dtype(dtype))


@dataclass(eq=False)
class Constant(Expr):
    value: Any
    dtype: DType


@dataclass(eq=False)
class Apply(Expr):
    op: str  # mostly the name of a ufunc
    args: tuple[Expr, ...]
    dtype: DType

    def __post_init__(self) -> None:
        self.cost = 1 + max(x.cost for x in self.args)


@dataclass(eq=False)
class Access(Expr):
    """The element `buffer[offset + index · strides + shift]`, at the index of the loop nest."""

    buffer: Buffer
    strides: Shape
    offset: int = 0
    shift: Expr | None = None  # a position that is computed, as in a gather
    jumps: tuple[tuple[int, int], ...] = ()  # (axis, stride from one tile to the next) if packed

    def __post_init__(self) -> None:
        self.dtype = self.buffer.dtype

    @property
    def place(self) -> tuple[Any, ...]:
        """Equal for accesses that touch the same element at every point."""
        return self.buffer.memory, self.strides, self.offset, id(self.shift), self.jumps

    def span(self, shape: Shape) -> int:
        """How many times the address changes in a loop nest."""
        return math.prod(n for n, stride in zip(shape, self.strides) if stride)


def depth_of(shape: Shape, reduced: Axes) -> int:
    """How many terms go into each result of a loop nest."""
    return math.prod(shape[axis] for axis in reduced)


def apply(op: str, *args: Any) -> Apply:
    """`op` on expressions, and on numbers, which take the dtype of the last expression."""
    dtype = [x for x in args if isinstance(x, Expr)][-1].dtype
    operands = tuple(x if isinstance(x, Expr) else Constant(x, dtype) for x in args)
    return Apply(op, operands, bool_ if op in _COMPARISONS else dtype)


def accesses(*exprs: Expr | None) -> Iterator[Access]:
    """Every access in the expressions, once."""
    seen, stack = set(), list(reversed(exprs))
    while stack:
        expr = stack.pop()
        if expr is not None and id(expr) not in seen:
            seen.add(id(expr))
            if isinstance(expr, Access):
                yield expr
                stack.append(expr.shift)
            elif isinstance(expr, Apply):
                stack += reversed(expr.args)


def moved(expr: Expr, move: Callable[[Shape], tuple[Shape, int]]) -> Any:
    """The expression over other axes. `move` turns strides into new ones and an extra offset."""
    done: dict[int, Expr] = {}

    def visit(expr: Expr) -> Expr:
        if id(expr) not in done:
            new = expr
            if isinstance(expr, Apply):
                new = replace(expr, args=tuple(map(visit, expr.args)))
            elif isinstance(expr, Access):
                strides, extra = move(expr.strides)
                shift = None if expr.shift is None else visit(expr.shift)
                new = replace(expr, strides=strides, offset=expr.offset + extra, shift=shift)
            done[id(expr)] = new
        return done[id(expr)]

    return visit(expr)


def viewed(expr: Expr, shape: Shape, view: Callable[[Array], Array]) -> Any:
    """The expression seen through a NumPy view. NumPy works out the strides, on a dummy array."""

    def move(strides: Shape) -> tuple[Shape, int]:
        before = np.lib.stride_tricks.as_strided(np.zeros(1, np.int8), shape, strides)
        after = view(before)
        strides = tuple(stride * (n > 1) for n, stride in zip(after.shape, after.strides))
        return strides, after.ctypes.data - before.ctypes.data

    return moved(expr, move)


def spread(expr: Expr, axes: list[int | None]) -> Any:
    """The expression over new axes, each of which is an old one or, for None, is not looked at."""
    return moved(expr, lambda old: (tuple(0 if i is None else old[i] for i in axes), 0))


@dataclass(eq=False)
class Stage:
    """`target = expr` at every point of `shape`, combined by `reduce` over the axes `reduced`."""

    shape: Shape
    target: Access
    expr: Expr
    vector: int | None = None  # the axis that runs across the lanes
    reduce: str = ""  # "add", "maximum" or "minimum"
    reduced: Axes = ()
    adds: bool = False  # whether it is `target += expr`
    colliding: Axes = ()  # axes along which the same target may come up again
    tile: dict[int, int] = field(default_factory=dict)  # extents of a product's or a pack's tile
    check: bool = False  # whether the program stops if this stores True

    @property
    def reads(self) -> list[Access]:
        return list(accesses(self.expr, self.target.shift))

    @property
    def is_product(self) -> bool:
        return bool(self.reduce and self.tile)


@dataclass(eq=False)
class Call:
    """A node that has no kernel, and is left to NumPy. Its arrays are dense scratch buffers."""

    node: Traced
    target: Access
    reads: list[Access]
    check = True
