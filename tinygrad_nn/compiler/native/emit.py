"""Writes one loop nest as an LLVM function. Maps, reductions and products all take this form:

for each task, and each tile of the outer loops:
    accumulators = 0
    for each tile of the summed axes:
        accumulators += expression at each point of the tile
    store the accumulators, and run the other stages, at each point
"""

import itertools
import math
from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...arrays.dtypes import DType
from ..loops.ir import Access, Apply, Buffer, Constant, Expr, Stage, depth_of
from ..loops.layout import CACHE_LINE, varies
from ..loops.tile import Loop, Nest
from .builder import Index, IRFunction, IRValue, i64, literal
from .vectors import Vectors, stored_type

_CACHED = 1 << 15  # elements; a buffer no larger is likely to be cached, and needs no prefetch
_PREFETCH_DEPTH = 24  # terms; a shorter sum would end before prefetched memory arrived
_PREFETCH_HINTS = [literal("i32", i) for i in (1, 3, 1)]  # to write, in every cache level, as data
Point = tuple[int, ...]  # an index within a tile


class Cursor(NamedTuple):
    """The tile that the enclosing loops have reached."""

    extents: Point  # less than the nest's tile at the end of an axis
    pointers: dict[Any, IRValue]  # each access's address at the tile's first point
    block_starts: dict[int, IRValue]  # for each blocked axis, the first tile of the current block


Body = Callable[[Cursor], None]  # writes what is inside a loop


def _pointer_key(x: Access) -> tuple[Any, ...]:
    """A key that is equal for accesses that can share a pointer."""
    return x.buffer, x.offset, x.strides, x.panel_strides


class Emitter:
    """Writes `f`, the function that runs a nest: `f(addresses, first task, end task)`.

    There is an address for each (buffer, offset) in `self.arguments`, so that equal nests over
    other arrays share their code. The buffers in `unstored` live only in registers.
    """

    def __init__(self, nest: Nest, unstored: Container[Buffer]) -> None:
        self.nest, self.head, self.unstored = nest, nest.stages[0], unstored
        self.f = f = IRFunction("void", "ptr", "i64", "i64")
        self.reductions = [stage for stage in nest.stages if stage.reduce]
        touched = [x for stage in nest.stages for x in (*stage.reads, stage.target)]
        self.accesses = {_pointer_key(x): x for x in touched if x.buffer not in unstored}
        self.arguments = list(dict.fromkeys(key[:2] for key in self.accesses))
        addresses, first, last = f.parameters
        bases = {argument: f.word(addresses, i, "ptr") for i, argument in enumerate(self.arguments)}
        cursor = Cursor(tuple(nest.tile), {key: bases[key[:2]] for key in self.accesses}, {})
        if nest.parallel:
            f.loop(first, last, lambda task, _: self.task_loops(task, nest.parallel, cursor))
        else:
            self.outer_loops(nest.outer, cursor)

    # The loops

    def advanced(self, cursor: Cursor, axis: int, tiles: Index) -> Cursor:
        """The cursor moved on by some tiles along an axis."""
        pointers = dict(cursor.pointers)
        for key, pointer in pointers.items():
            x = self.accesses[key]
            if step := dict(x.panel_strides).get(axis, x.strides[axis] * self.nest.tile[axis]):
                distance = self.f.op("mul", i64(tiles), step)
                pointers[key] = self.f.at(pointer, stored_type(x.dtype), distance)
        return cursor._replace(pointers=pointers)

    def iteration(self, loop: Loop, trip: IRValue, cursor: Cursor, body: Body) -> None:
        """Write one trip of a loop, with `body` inside. A short last tile gets its own code."""
        f, axis = self.f, loop.axis
        tiles = f.op("mul", trip, loop.step)
        # LLVM cannot see through `freeze`. Its search for better addresses would find none, and
        # take a third of the time to compile.
        moved = self.advanced(cursor, axis, tiles).pointers.items()
        cursor = cursor._replace(pointers={key: f.let("ptr", f"freeze {at}") for key, at in moved})
        if loop.step > 1:
            return body(cursor._replace(block_starts={**cursor.block_starts, axis: tiles}))
        whole, rest = divmod(self.head.shape[axis], self.nest.tile[axis])
        if not (whole and rest):
            return body(_narrowed(cursor, axis, rest or self.nest.tile[axis]))
        number = f.op("add", tiles, cursor.block_starts.get(axis, 0))
        with f.when(f.compare("slt", number, whole)):
            body(cursor)
        with f.when(f.compare("eq", number, whole)):
            body(_narrowed(cursor, axis, rest))

    def task_loops(self, task: IRValue, loops: Sequence[Loop], cursor: Cursor) -> None:
        """Decode a task's number into a trip of each parallel loop, and write what is inside."""
        if not loops:
            return self.outer_loops(self.nest.outer, cursor)
        inner = math.prod(loop.trips for loop in loops[1:])
        trip = self.f.op("urem", self.f.op("udiv", task, inner), loops[0].trips)
        self.iteration(loops[0], trip, cursor, lambda at: self.task_loops(task, loops[1:], at))

    def outer_loops(self, loops: Sequence[Loop], cursor: Cursor) -> None:
        """Write the serial loops over the results, and inside them the work of one tile."""
        if not loops:
            self.prefetch(cursor)
            vectors = Vectors(self.f, self.nest.lanes)
            totals = [_identity(vectors, stage) for stage, _ in self.accumulators(cursor)]
            return self.finish(cursor, self.sum_loops(self.nest.sums, cursor, totals))
        f, loop = self.f, loops[0]
        stop: Index = loop.trips
        if loop.axis in cursor.block_starts:  # the last block may have fewer tiles
            tiles = math.ceil(self.head.shape[loop.axis] / self.nest.tile[loop.axis])
            left = f.op("sub", i64(tiles), cursor.block_starts[loop.axis])
            stop = f.select(f.compare("slt", left, stop), left, i64(stop))

        def body(trip: IRValue, _: object) -> None:
            self.iteration(loop, trip, cursor, lambda at: self.outer_loops(loops[1:], at))

        f.loop(0, stop, body)

    def sum_loops(self, loops: list[Loop], cursor: Cursor, totals: list[IRValue]) -> list[IRValue]:
        """Write the loops over the reduced axes, which carry the accumulators `totals`."""
        if not loops:
            return self.accumulate(cursor, totals)
        axis = loops[0].axis
        whole, rest = divmod(self.head.shape[axis], self.nest.tile[axis])

        def body(trip: IRValue, totals: list[IRValue]) -> list[IRValue]:
            return self.sum_loops(loops[1:], self.advanced(cursor, axis, trip), totals)

        if whole:
            totals = self.f.loop(0, whole, body, *totals)
        if rest:
            last = _narrowed(self.advanced(cursor, axis, whole), axis, rest)
            totals = self.sum_loops(loops[1:], last, totals)
        return totals

    # The body

    def points(self, extents: Sequence[int], fixed: Container[int]) -> list[Point]:
        """The first point of each vector in a tile, with the axes `fixed` held at 0.

        The axis with the fewest varies fastest, so that what is reused stays in registers.
        """
        head, lanes = self.head, self.nest.lanes
        ends = [1 if axis in fixed else extent for axis, extent in enumerate(extents)]
        ranges = [range(0, end, lanes if a == head.vector else 1) for a, end in enumerate(ends)]
        order = sorted(range(len(ranges)), key=lambda a: (a not in head.reduced, -len(ranges[a])))
        return sorted(itertools.product(*ranges), key=lambda point: [point[axis] for axis in order])

    def accumulators(self, cursor: Cursor) -> list[tuple[Stage, Point]]:
        """The reduction and the point that each of a tile's accumulators belongs to.

        If the vector axis is reduced, a result has one for each vector of a whole tile.
        """
        reduced, tile = self.head.reduced, self.nest.tile
        extents = [tile[axis] if axis in reduced else n for axis, n in enumerate(cursor.extents)]
        points = self.points(extents, set(reduced) - {self.head.vector})
        return [(stage, point) for stage in self.reductions for point in points]

    def prefetch(self, cursor: Cursor) -> None:
        """Prefetch what a product's tile touches after its sum, to arrive while the sum runs."""
        f, head = self.f, self.head
        if not head.is_product or depth_of(head.shape, head.reduced) < _PREFETCH_DEPTH:
            return
        for x in {x.location: x for x in self.accesses.values()}.values():
            if x.buffer.size > _CACHED and not any(x.strides[axis] for axis in head.reduced):
                offsets = [_offset(x, point) for point in self.points(cursor.extents, head.reduced)]
                by_line = {offset * x.dtype.itemsize // CACHE_LINE: offset for offset in offsets}
                for offset in by_line.values():
                    address = f.at(cursor.pointers[_pointer_key(x)], stored_type(x.dtype), offset)
                    f.call("void", "llvm.prefetch.p0", address, *_PREFETCH_HINTS)

    def accumulate(self, cursor: Cursor, totals: list[IRValue]) -> list[IRValue]:
        """Add one tile's terms to the accumulators, and return their new values."""
        head, body = self.head, TileBody(self, cursor, self.nest.lanes, self.head.vector)
        body.may_overread = head.is_product and head.vector not in head.reduced
        current = dict(zip(self.accumulators(cursor), totals))
        summed = set(head.reduced) - {head.vector}
        for point, stage in itertools.product(self.points(cursor.extents, ()), self.reductions):
            corner = tuple(0 if axis in summed else i for axis, i in enumerate(point))
            dtype, total = stage.expr.dtype, current[stage, corner]
            if stage.is_product:
                assert isinstance(stage.expr, Apply)
                factors = [body.value(x, point) for x in stage.expr.args]
                new = body.vectors.apply("fma", [*factors, total], dtype)
            else:
                term = body.value(stage.expr, point)
                new = body.vectors.apply(stage.reduce, [total, term], dtype)
            if head.vector in head.reduced and body.count(point) < self.nest.lanes:
                new = body.vectors.blend(new, total, body.count(point))
            current[stage, corner] = new
        return list(current.values())

    def finish(self, cursor: Cursor, totals: list[IRValue]) -> None:
        """Write the end of a tile: store the reductions' results, and run the other stages."""
        head, wide = self.head, Vectors(self.f, self.nest.lanes)
        lanes_reduced = head.vector in head.reduced
        lanes, vector = (1, None) if lanes_reduced else (self.nest.lanes, head.vector)
        body = TileBody(self, cursor, lanes, vector)
        results: dict[tuple[Stage, Point], IRValue] = {}
        for (stage, point), total in zip(self.accumulators(cursor), totals):
            key = stage, tuple(0 if axis in head.reduced else i for axis, i in enumerate(point))
            if key in results:
                total = wide.apply(stage.reduce, [results[key], total], stage.expr.dtype)
            results[key] = total
        # A stage runs at every point before the next does, so the core has short chains to overlap.
        points = self.points(cursor.extents, head.reduced)
        for stage, point in itertools.product(self.nest.stages, points):
            value = results[stage, point] if stage.reduce else body.value(stage.expr, point)
            if stage.reduce and lanes_reduced:
                value = wide.reduce_lanes(stage.reduce, value, stage.expr.dtype)
            value = body.vectors.convert(value, stage.expr.dtype, stage.target.dtype)
            body.write(stage, point, value)


def _offset(x: Access, point: Point) -> int:
    """How many elements a point's access lies from that of the tile's first point."""
    return sum(i * stride for i, stride in zip(point, x.strides))


def _narrowed(cursor: Cursor, axis: int, extent: int) -> Cursor:
    """The cursor with a shorter tile along one axis."""
    return cursor._replace(extents=(*cursor.extents[:axis], extent, *cursor.extents[axis + 1 :]))


def _identity(vectors: Vectors, stage: Stage) -> IRValue:
    """The value at which a reduction's accumulator starts."""
    dtype: DType = stage.expr.dtype
    ends: Any = (-math.inf, math.inf) if dtype.kind == "f" else (0, 1)
    if dtype.kind in "iu":
        ends = np.iinfo(dtype).min, np.iinfo(dtype).max
    return vectors.constant({"add": 0, "maximum": ends[0], "minimum": ends[1]}[stage.reduce], dtype)


class TileBody:
    """Writes the straight-line code for one tile, in vectors along `axis`.

    It caches the values, so that each vector is loaded or computed once.
    """

    def __init__(self, emitter: Emitter, cursor: Cursor, lanes: int, axis: int | None) -> None:
        self.f, self.unstored, self.cursor, self.axis = emitter.f, emitter.unstored, cursor, axis
        self.vectors = Vectors(self.f, lanes)
        self.may_overread = False  # whether to load whole vectors past a padded buffer's rows
        self.cache: dict[Any, IRValue] = {}

    def count(self, point: Point) -> int:
        """How many lanes of the vector at this point are inside the tile."""
        if self.axis is None:
            return 1
        return min(self.vectors.lanes, self.cursor.extents[self.axis] - point[self.axis])

    def locate(self, x: Access, point: Point) -> tuple[Callable[[int], IRValue], int | None, int]:
        """Where a vector lies in memory: the `address`, `stride` and `count` of `Vectors.load`."""
        f, kind, pointer = self.f, stored_type(x.dtype), self.cursor.pointers[_pointer_key(x)]
        start = _offset(x, point)
        stride = 1 if self.axis is None else x.strides[self.axis]
        shift = None if x.shift is None else self.value(x.shift, point)

        def address(lane: int) -> IRValue:
            base = pointer if shift is None else f.at(pointer, kind, self.vectors.lane(shift, lane))
            return f.at(base, kind, start + lane * stride)

        scattered = self.axis is not None and varies(x.shift, self.axis)
        return address, None if scattered else stride, self.count(point)

    def cache_key(self, expr: Expr, point: Point) -> Any:
        """A key that is equal wherever an expression is sure to give the same vector."""
        if isinstance(expr, Access) and expr.shift is None:
            varying = self.axis is not None and expr.strides[self.axis]
            return _pointer_key(expr), _offset(expr, point), self.count(point) if varying else 0
        return id(expr), point

    def value(self, expr: Expr, point: Point) -> IRValue:
        """The expression's vector at a point, from the cache if it is there."""
        key = self.cache_key(expr, point)
        if key not in self.cache:
            self.cache[key] = self.compute(expr, point)
        return self.cache[key]

    def compute(self, expr: Expr, point: Point) -> IRValue:
        if isinstance(expr, Constant):
            return self.vectors.constant(expr.value, expr.dtype)
        if isinstance(expr, Access):
            address, stride, count = self.locate(expr, point)
            if stride not in (0, 1, None) and self.load_square(expr, point):
                return self.value(expr, point)
            padded = expr.buffer.padded and expr.buffer.slot is None
            if self.may_overread and padded and stride == 1:
                count = self.vectors.lanes
            return self.vectors.load(expr.dtype, address, stride, count)
        assert isinstance(expr, Apply)
        args, dtype = [self.value(x, point) for x in expr.args], expr.args[-1].dtype
        if expr.op == "astype":
            return self.vectors.convert(args[0], dtype, expr.dtype)
        if expr.op == "view":
            return self.vectors.reinterpret(args[0], expr.dtype)
        return self.vectors.apply(expr.op, args, dtype)

    def load_square(self, x: Access, point: Point) -> bool:
        """Cache a tile's strided vectors by loading them along another axis, if one is as long."""
        lanes, extents = self.vectors.lanes, self.cursor.extents
        axes = [a for a, n in enumerate(extents) if n == lanes and x.strides[a] == 1]
        if not axes or x.shift is not None or self.count(point) < lanes:
            return False
        points = [(*point[: axes[0]], i, *point[axes[0] + 1 :]) for i in range(lanes)]
        address, _, _ = self.locate(x, points[0])
        rows = [self.vectors.load(x.dtype, lambda _: address(i), 1, lanes) for i in range(lanes)]  # noqa: B023
        for at, column in zip(points, self.vectors.transposed(rows)):
            self.cache.setdefault(self.cache_key(x, at), column)
        return True

    def write(self, stage: Stage, point: Point, value: IRValue) -> None:
        """Store a stage's vector at a point, or add it to what is there."""
        target = stage.target
        if stage.adds:
            value = self.vectors.apply("add", [self.compute(target, point), value], target.dtype)
        self.cache[self.cache_key(target, point)] = value  # later stages reuse the register
        if target.buffer not in self.unstored:
            self.vectors.store(value, target.dtype, *self.locate(target, point))
