"""Emits one loop nest as an LLVM function. Maps, reductions and products all take this form:

for each task, and each tile of the outer loops:
    accumulators = 0
    for each tile of the summed axes:
        accumulators += expression at each point of the tile
    store the accumulators, and run the other stages, at each point
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...autograd.dtypes import DType
from ..loops.ir import Access, Apply, Buffer, Constant, Expr, Stage, depth_of
from ..loops.layout import CACHE_LINE, varies
from ..loops.tile import Loop, Nest
from .builder import Function, Value, i64, literal
from .llvm import X86
from .vectors import Vectors, stored_type

DATA_OFFSET = object.__basicsize__  # of the data pointer in an ndarray, by NumPy's stable ABI
_CACHED = 1 << 15  # elements of a buffer that is likely to be in the cache already
Point = tuple[int, ...]


class Place(NamedTuple):
    """Where the loops stand: the tile's extents, and the address of each access at its corner."""

    extents: Point
    pointers: dict[Any, Value]
    starts: dict[int, Value]  # the first tile of the block, on an axis that has two loops


def _key(x: Access) -> tuple[Any, ...]:
    return x.buffer, x.offset, x.strides, x.jumps


class Emitter:
    """`function(table, arguments, first task, last task)` runs the nest.

    `table` holds the ndarrays. `arguments` has (place in the table, offset in bytes) for each
    (buffer, offset) in `self.arguments`, so that equal nests over other arrays share their code.
    """

    def __init__(self, nest: Nest, unstored: Container[Buffer], updates: bool) -> None:
        self.nest, self.head, self.unstored = nest, nest.stages[0], unstored
        self.f = f = self.function = Function("void", "ptr", "ptr", "i64", "i64")
        self.reductions = [stage for stage in nest.stages if stage.reduce]
        touched = [x for stage in nest.stages for x in (*stage.reads, stage.target)]
        self.accesses = {_key(x): x for x in touched if x.buffer not in unstored}
        self.arguments = list(dict.fromkeys(key[:2] for key in self.accesses))
        table, arguments, first, last = f.parameters
        bases = {}
        for i, argument in enumerate(self.arguments):
            array = f.word(table, f.word(arguments, 2 * i), "ptr")
            data = f.load("ptr", f.at(array, "i8", DATA_OFFSET))
            bases[argument] = f.at(data, "i8", f.word(arguments, 2 * i + 1))
        place = Place(tuple(nest.tile), {key: bases[key[:2]] for key in self.accesses}, {})
        with _flushing_to_zero(f, updates):
            if nest.shared:
                f.loop(first, last, lambda task, _: self.decode(task, nest.shared, place))
            else:
                self.outer(nest.outer, place)
        f.do("ret void")

    # The loops

    def advanced(self, place: Place, axis: int, tiles: int | Value) -> Place:
        pointers = dict(place.pointers)
        for key, pointer in pointers.items():
            x = self.accesses[key]
            if jump := dict(x.jumps).get(axis, x.strides[axis] * self.nest.tile[axis]):
                distance = tiles * jump if isinstance(tiles, int) else self.f.op("mul", tiles, jump)
                pointers[key] = self.f.at(pointer, stored_type(x.dtype), distance)
        return place._replace(pointers=pointers)

    def entered(self, loop: Loop, turn: Value, place: Place, body: Callable[[Place], None]) -> None:
        """Run `body` at one turn of an outer loop. A short last tile has its own code."""
        f, axis = self.f, loop.axis
        tiles = f.op("mul", turn, loop.step)
        place = self.advanced(place, axis, tiles)
        if loop.step > 1:
            return body(place._replace(starts={**place.starts, axis: tiles}))
        whole, rest = divmod(self.head.shape[axis], self.nest.tile[axis])
        if not (whole and rest):
            return body(_narrowed(place, axis, rest or self.nest.tile[axis]))
        number = f.op("add", tiles, place.starts.get(axis, 0))
        with f.when(f.compare("slt", number, whole)):
            body(place)
        with f.when(f.compare("eq", number, whole)):
            body(_narrowed(place, axis, rest))

    def decode(self, task: Value, loops: Sequence[Loop], place: Place) -> None:
        if not loops:
            return self.outer(self.nest.outer, place)
        inner = math.prod(loop.turns for loop in loops[1:])
        turn = self.f.op("urem", self.f.op("udiv", task, inner), loops[0].turns)
        self.entered(loops[0], turn, place, lambda place: self.decode(task, loops[1:], place))

    def outer(self, loops: Sequence[Loop], place: Place) -> None:
        if not loops:
            self.prefetch(place)
            return self.finish(place, self.sums(self.nest.sums, place, self.identities(place)))
        f, loop, stop = self.f, loops[0], i64(loops[0].turns)
        if loop.axis in place.starts:  # the last block may have fewer tiles
            tiles = math.ceil(self.head.shape[loop.axis] / self.nest.tile[loop.axis])
            left = f.op("sub", i64(tiles), place.starts[loop.axis])
            stop = f.select(f.compare("slt", left, stop), left, stop)

        def body(turn: Value, _: object) -> None:
            self.entered(loop, turn, place, lambda place: self.outer(loops[1:], place))

        if loop.turns == 1:
            body(i64(0), None)
        else:
            f.loop(0, stop, body)

    def sums(self, loops: Sequence[Loop], place: Place, totals: list[Value]) -> list[Value]:
        if not loops:
            return self.accumulate(place, totals)
        axis = loops[0].axis
        whole, rest = divmod(self.head.shape[axis], self.nest.tile[axis])

        def body(turn: Value, totals: list[Value]) -> list[Value]:
            return self.sums(loops[1:], self.advanced(place, axis, turn), totals)

        if whole:
            totals = (
                self.f.loop(0, whole, body, totals)
                if whole > 1
                else self.sums(loops[1:], place, totals)
            )
        if rest:
            totals = self.sums(
                loops[1:], _narrowed(self.advanced(place, axis, whole), axis, rest), totals
            )
        return totals

    # The body

    def points(self, place: Place, fixed: Container[int]) -> list[Point]:
        """The corners of the vectors in a tile. The axis with the fewest varies fastest, so that
        what is reused stays in registers."""
        steps = [
            self.nest.lanes if axis == self.head.vector else 1 for axis in range(len(place.extents))
        ]
        ranges = [
            range(0, 1 if axis in fixed else extent, step)
            for axis, (extent, step) in enumerate(zip(place.extents, steps))
        ]
        order = sorted(
            range(len(ranges)), key=lambda a: (a not in self.head.reduced, -len(ranges[a]))
        )
        return sorted(itertools.product(*ranges), key=lambda point: [point[axis] for axis in order])

    def accumulators(self, place: Place) -> list[tuple[Stage, Point]]:
        """One for each output, and each vector along the sum if that is the vector axis."""
        full = place._replace(
            extents=tuple(
                t if a in self.head.reduced else e
                for a, (e, t) in enumerate(zip(place.extents, self.nest.tile))
            )
        )
        points = self.points(full, set(self.head.reduced) - {self.head.vector})
        return [(stage, point) for stage in self.reductions for point in points]

    def prefetch(self, place: Place) -> None:
        """Ask for what a tile will touch after its sum, so that it arrives while the sum runs."""
        head = self.head
        if not head.is_product or depth_of(head.shape, head.reduced) < 24:
            return
        for x in {x.place: x for x in self.accesses.values()}.values():
            if x.buffer.size > _CACHED and not any(x.strides[axis] for axis in head.reduced):
                starts = [_distance(x, point) for point in self.points(place, head.reduced)]
                for start in {
                    start * x.dtype.itemsize // CACHE_LINE: start for start in starts
                }.values():
                    address = self.f.at(place.pointers[_key(x)], stored_type(x.dtype), start)
                    self.f.call(
                        "void", "llvm.prefetch.p0", address, *[literal("i32", i) for i in (0, 3, 1)]
                    )

    def identities(self, place: Place) -> list[Value]:
        vectors = Vectors(self.f, self.nest.lanes)
        return [_identity(vectors, stage) for stage, _ in self.accumulators(place)]

    def accumulate(self, place: Place, totals: list[Value]) -> list[Value]:
        head, body = self.head, Body(self, place, self.nest.lanes, self.head.vector)
        body.greedy = head.is_product and head.vector not in head.reduced
        current = dict(zip(self.accumulators(place), totals))
        for point, stage in itertools.product(self.points(place, ()), self.reductions):
            corner = tuple(
                0 if a in head.reduced and a != head.vector else i for a, i in enumerate(point)
            )
            dtype, total = stage.expr.dtype, current[stage, corner]
            if stage.is_product:
                assert isinstance(stage.expr, Apply)
                factors = [body.value(x, point) for x in stage.expr.args]
                new = body.vectors.apply("fma", [*factors, total], dtype)
            else:
                new = body.vectors.apply(
                    stage.reduce, [total, body.value(stage.expr, point)], dtype
                )
            if head.vector in head.reduced and body.count(point) < self.nest.lanes:
                new = body.vectors.joined(new, total, body.count(point))
            current[stage, corner] = new
        return list(current.values())

    def finish(self, place: Place, totals: list[Value]) -> None:
        head, wide = self.head, Vectors(self.f, self.nest.lanes)
        across = head.vector in head.reduced
        body = Body(self, place, *((1, None) if across else (self.nest.lanes, head.vector)))
        results: dict[tuple[Stage, Point], Value] = {}
        for (stage, point), total in zip(self.accumulators(place), totals):
            key = stage, tuple(0 if axis in head.reduced else i for axis, i in enumerate(point))
            combined = key in results and wide.apply(
                stage.reduce, [results[key], total], stage.expr.dtype
            )
            results[key] = combined or total
        for point in self.points(place, head.reduced):
            for stage in self.nest.stages:
                value = results[stage, point] if stage.reduce else body.value(stage.expr, point)
                if stage.reduce and across:
                    value = wide.across(stage.reduce, value, stage.expr.dtype)
                body.write(
                    stage, point, body.vectors.convert(value, stage.expr.dtype, stage.target.dtype)
                )


def _distance(x: Access, point: Point) -> int:
    return sum(i * stride for i, stride in zip(point, x.strides))


def _narrowed(place: Place, axis: int, extent: int) -> Place:
    return place._replace(extents=(*place.extents[:axis], extent, *place.extents[axis + 1 :]))


def _identity(vectors: Vectors, stage: Stage) -> Value:
    dtype: DType = stage.expr.dtype
    ends: Any = (-math.inf, math.inf) if dtype.kind == "f" else (0, 1)
    if dtype.kind in "iu":
        ends = np.iinfo(dtype).min, np.iinfo(dtype).max
    return vectors.constant({"add": 0, "maximum": ends[0], "minimum": ends[1]}[stage.reduce], dtype)


class Body:
    """Straight-line code for one tile. It loads each vector once."""

    def __init__(self, emitter: Emitter, place: Place, lanes: int, axis: int | None) -> None:
        self.f, self.unstored, self.place, self.axis = emitter.f, emitter.unstored, place, axis
        self.vectors = Vectors(self.f, lanes)
        self.greedy = False  # whether lanes past the end may hold anything
        self.known: dict[Any, Value] = {}

    def count(self, point: Point) -> int:
        """How many lanes are inside the tile."""
        if self.axis is None:
            return 1
        return min(self.vectors.lanes, self.place.extents[self.axis] - point[self.axis])

    def locate(self, x: Access, point: Point) -> tuple[Callable[[int], Value], int | None, int]:
        """Each lane's address, the stride between lanes if there is one, and their number."""
        f, kind, pointer = self.f, stored_type(x.dtype), self.place.pointers[_key(x)]
        start = _distance(x, point)
        stride = 1 if self.axis is None else x.strides[self.axis]
        shift = None if x.shift is None else self.value(x.shift, point)

        def address(lane: int) -> Value:
            base = pointer if shift is None else f.at(pointer, kind, self.vectors.lane(shift, lane))
            return f.at(base, kind, start + lane * stride)

        scattered = self.axis is not None and varies(x.shift, self.axis)
        return address, None if scattered else stride, self.count(point)

    def identity(self, expr: Expr, point: Point) -> Any:
        if isinstance(expr, Access) and expr.shift is None:
            across = self.axis is not None and expr.strides[self.axis]
            return _key(expr), _distance(expr, point), self.count(point) if across else 0
        return id(expr), point

    def value(self, expr: Expr, point: Point) -> Value:
        identity = self.identity(expr, point)
        if identity not in self.known:
            self.known[identity] = self.compute(expr, point)
        return self.known[identity]

    def compute(self, expr: Expr, point: Point) -> Value:
        if isinstance(expr, Constant):
            return self.vectors.constant(expr.value, expr.dtype)
        if isinstance(expr, Access):
            address, stride, count = self.locate(expr, point)
            whole = self.greedy and stride == 1 and expr.buffer.padded and expr.buffer.slot is None
            return self.vectors.load(
                expr.dtype, address, stride, self.vectors.lanes if whole else count
            )
        assert isinstance(expr, Apply)
        args, dtype = [self.value(x, point) for x in expr.args], expr.args[-1].dtype
        if expr.op == "astype":
            return self.vectors.convert(args[0], dtype, expr.dtype)
        if expr.op == "view":
            return self.vectors.reinterpret(args[0], expr.dtype)
        return self.vectors.apply(expr.op, args, dtype)

    def write(self, stage: Stage, point: Point, value: Value) -> None:
        target = stage.target
        if stage.adds:
            value = self.vectors.apply("add", [self.compute(target, point), value], target.dtype)
        self.known[self.identity(target, point)] = value  # later stages take it from the register
        if target.buffer not in self.unstored:
            self.vectors.store(value, target.dtype, *self.locate(target, point))


@contextlib.contextmanager
def _flushing_to_zero(f: Function, wanted: bool) -> Iterator[None]:
    """Inside, subnormal results are 0, so that decaying state does not slow an x86 processor."""
    if not (wanted and X86):
        yield
        return
    saved, changed = f.let("ptr", "alloca i32"), f.let("ptr", "alloca i32")
    f.call("void", "llvm.x86.sse.stmxcsr", saved)
    f.store(f.op("or", f.load("i32", saved), 0x8000), changed)
    f.call("void", "llvm.x86.sse.ldmxcsr", changed)
    yield
    f.call("void", "llvm.x86.sse.ldmxcsr", saved)
