"""The compiler's representation of a program: a list of stages.

A stage is a loop nest that computes an expression at each of its points, and stores it. The leaves
of an expression are constants and strided accesses to buffers. Strides count elements, not bytes.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array, Axes, Shape
from ...arrays.dtypes import DType, bool_
from ...trace import Traced

_COMPARISONS = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}
Restride = Callable[[Shape], tuple[Shape, int]]  # strides -> new strides, and an extra offset
COMPOSITES: dict[str, Callable[..., "Expr"]] = {}  # ufuncs that maths.py builds from others


class Machine(NamedTuple):
    """The processor to compile for: its name in LLVM, and the size of its vector unit."""

    cpu: str
    features: str
    vector_bytes: int
    registers: int  # how many vector registers there are
    library: frozenset[str]  # the ufuncs whose C function can be called

    def lanes(self, dtype: DType) -> int:
        """How many numbers a vector holds. Narrow dtypes get as many lanes as float32."""
        return self.vector_bytes // max(dtype.itemsize, 4)


@dataclass(eq=False)
class Buffer:
    """A flat array that stages read and write: one of the caller's, or scratch memory."""

    size: int
    dtype: DType
    slot: int | None = None  # its index among the caller's arrays; None for scratch memory
    zeroed: bool = False  # what no stage writes stays 0, so the memory cannot be shared
    invariant: bool = False  # it is an input that stays the same throughout a loop
    pieced: bool = False  # it is written in pieces that do not overlap
    padded: bool = False  # a whole vector may be read from any element, if it is scratch

    @property
    def memory(self) -> object:
        """A key for its memory, which is equal for an input and the output that overwrites it."""
        return self if self.slot is None else self.slot


class Expr(np.lib.mixins.NDArrayOperatorsMixin):
    """An expression, which has one number at each point of a loop nest.

    Operators, ufuncs and np.where on expressions build larger ones.
    """

    dtype: DType
    cost = 0  # the length of its longest chain of operations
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
    """The same number at every point."""

    value: Any
    dtype: DType


@dataclass(eq=False)
class Apply(Expr):
    """An elementwise operation on other expressions."""

    op: str  # mostly the name of a ufunc
    args: tuple[Expr, ...]
    dtype: DType

    def __post_init__(self) -> None:
        self.cost = 1 + max(x.cost for x in self.args)


@dataclass(eq=False)
class Access(Expr):
    """An element of a buffer, to read or to write.

    At the point `index` of a loop nest, it is `buffer[offset + index · strides + shift]`.
    """

    buffer: Buffer
    strides: Shape
    offset: int = 0
    shift: Expr | None = None  # an offset that is computed at run time, as in a gather
    panel_strides: tuple[tuple[int, int], ...] = ()  # if packed: (axis, stride between panels)

    def __post_init__(self) -> None:
        self.dtype = self.buffer.dtype

    @property
    def location(self) -> tuple[Any, ...]:
        """A key that is equal for accesses that touch the same element at every point."""
        return self.buffer.memory, self.strides, self.offset, id(self.shift), self.panel_strides

    def span(self, shape: Shape) -> int:
        """How many elements it touches in a loop nest of this shape, counting overlaps again."""
        return math.prod(n for n, stride in zip(shape, self.strides) if stride)


def depth_of(shape: Shape, reduced: Axes) -> int:
    """The depth of a reduction: how many terms go into each of its results."""
    return math.prod(shape[axis] for axis in reduced)


def apply(op: str, *args: Any) -> Apply:
    """Build `op(*args)`. A plain number takes the dtype of the last expression among them."""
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


def restrided(expr: Expr, restride: Restride) -> Any:
    """Rewrite an expression for another loop nest, by changing the strides of its accesses."""
    done: dict[int, Expr] = {}

    def visit(expr: Expr) -> Expr:
        if id(expr) not in done:
            new = expr
            if isinstance(expr, Apply):
                new = replace(expr, args=tuple(map(visit, expr.args)))
            elif isinstance(expr, Access):
                strides, extra = restride(expr.strides)
                shift = None if expr.shift is None else visit(expr.shift)
                new = replace(expr, strides=strides, offset=expr.offset + extra, shift=shift)
            done[id(expr)] = new
        return done[id(expr)]

    return visit(expr)


def viewed(expr: Expr, shape: Shape, view: Callable[[Array], Array]) -> Any:
    """Apply a view, such as a slice or a reshape, to an expression of this shape.

    NumPy works out the new strides, on a dummy array.
    """

    def restride(strides: Shape) -> tuple[Shape, int]:
        before = np.lib.stride_tricks.as_strided(np.zeros(1, np.int8), shape, strides)
        after = view(before)
        strides = tuple(stride * (n > 1) for n, stride in zip(after.shape, after.strides))
        return strides, after.ctypes.data - before.ctypes.data

    return restrided(expr, restride)


def with_axes(expr: Expr, axes: list[int | None]) -> Any:
    """Transpose or broadcast an expression.

    New axis i is the old axis `axes[i]`. Where that is None, the expression is constant along it.
    """
    return restrided(expr, lambda old: (tuple(0 if i is None else old[i] for i in axes), 0))


@dataclass(eq=False)
class Stage:
    """A loop nest that does `target = expr` at every point of `shape`.

    In a reduction, the values along the axes `reduced` are first combined by `reduce`. A stage that
    has a `tile` is either a product (a sum of `a * b`) or the copy that packs an operand for one.
    """

    shape: Shape
    target: Access
    expr: Expr
    vector: int | None = None  # the axis that runs across the vector lanes
    reduce: str = ""  # "add", "maximum" or "minimum"
    reduced: Axes = ()
    adds: bool = False  # whether it is `target += expr`
    colliding: Axes = ()  # axes along which the same target may come up again
    tile: dict[int, int] = field(default_factory=dict)  # axis -> the tile's extent along it
    check: bool = False  # whether the program stops if this stores True

    @functools.cached_property
    def reads(self) -> list[Access]:
        return list(accesses(self.expr, self.target.shift))

    @property
    def is_product(self) -> bool:
        return bool(self.reduce and self.tile)

    def restrided(self, shape: Shape, vector: int | None, restride: Restride) -> "Stage":
        """The same work in a loop nest of another shape."""
        target, expr = restrided(self.target, restride), restrided(self.expr, restride)
        return replace(self, shape=shape, target=target, expr=expr, vector=vector)


def are_contiguous(touched: Sequence[Access], outer: int, inner: int, shape: Sequence[int]) -> bool:
    """Whether each access goes on from the end of one axis with a step along the other."""
    nested = all(x.strides[outer] == x.strides[inner] * shape[inner] for x in touched)
    return nested and shape[outer] > 1 and shape[inner] > 1


def coalesced(stages: list[Stage], among: Axes | None = None) -> list[Stage]:
    """Merge pairs of axes that every access runs through as if they were one."""
    head = stages[0]
    touched = list(accesses(*(x for stage in stages for x in (stage.target, stage.expr))))
    shape = list(head.shape)
    paneled = {axis for x in touched for axis, _ in x.panel_strides}
    axes = sorted({*(among or range(len(shape)))} - paneled)
    for a, b in [*itertools.permutations(axes, 2)] * 2:  # a merge may allow another
        free = (a in head.reduced) == (b in head.reduced) and a not in (head.vector, *head.tile)
        if free and a not in head.colliding and are_contiguous(touched, a, b, shape):
            shape[a], shape[b] = 1, shape[a] * shape[b]

    def restride(strides: Shape) -> tuple[Shape, int]:
        return tuple(stride * (n > 1) for n, stride in zip(shape, strides)), 0

    return [s.restrided(tuple(shape), head.vector, restride) for s in stages]


@dataclass(eq=False)
class NumpyCall:
    """A stage for an operation that has no native code: NumPy runs it, on C-ordered buffers."""

    node: Traced
    target: Access
    reads: list[Access]
    check = True  # NumPy may raise, so it too must run before any input is overwritten
