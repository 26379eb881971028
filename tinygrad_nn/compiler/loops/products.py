"""Plans a product: its vector axis, its register tile, and which operands to pack.

A tile is the block of results that stays in registers while the sum runs. With the vector axis
among the result's axes, it is an outer product of some rows' numbers and a few vectors, as in BLAS.
With it among the summed axes, it is a grid of dot products. To pack an operand is to copy it into
panels, each one tile wide, in the order in which they are read.

Every plan gets an estimate of its cycles, and the cheapest wins.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...arrays import Axes, Shape
from .ir import Access, Buffer, Machine, Stage, are_contiguous, coalesced, depth_of, restrided
from .layout import PAGE, lane_usage, varies
from .tile import PARALLEL_CYCLES

Packs = dict[int, int]  # which operand to pack -> the axis along which it is cut into panels
_NO_AXIS = -1  # stands for a side of the tile where an operand has no axis of its own

# The plans to try
_MOST_ROWS = 12  # of an outer product: each row needs an address in a general register
_ROW_VECTORS = (1, 2, 3, 4, 8)  # its widths; the widest keeps a core busy with only a row or two
_MOST_DOTS = 6  # along a side of a grid of dot products: 32 registers hold about 6 by 4
_SHORTEST_SUM = 1024  # terms; a shorter partial sum would not repay storing it and adding it up
_SHORTEST_BLOCK, _FEWEST_BLOCKS = 96, 4  # rows in a block of two tall matrices, and blocks in all
_PARTS_SHARE = 1.5  # their operands are at least so many times as large as all their partial sums

# The core
_ISSUE_WIDTH = 2  # it starts this many multiply-adds, and this many loads, in a cycle
_IN_FLIGHT = 10  # independent multiply-adds that it needs, to hide their latency
_L1_DEPTH = 2048  # terms; a longer sum pushes a tile's operands out of the L1 cache
_L2_ELEMENTS = 1 << 17  # about a whole L2 cache; an operand with more does not stay there

# Costs, in cycles
_LOAD_CYCLES = 1 / 8  # for each load, even beside arithmetic, so that squarer tiles win
_FETCH_CYCLES = 1.2  # for each vector that comes from beyond the L1 cache
_COPY_CYCLES, _TRANSPOSE_CYCLES = 1 / 4, 1.2  # to pack an element: as it lies, or transposed
_GATHER_CYCLES = 1 / 4  # for each term, when vectors are loaded lane by lane
_LANE_SUM_CYCLES = 5  # for each dot product, to add up its lanes
_DISORDER_CYCLES = 0.3  # for each result not stored in C order, as masks and targets are
_RELAYOUT_CYCLES = 2  # for each result that its reader would like in another layout

# Costs, as factors
_DEEP_SLOWDOWN = 1.3  # of outer products that are deeper than _L1_DEPTH
_STRADDLE_SLOWDOWN = 1.1  # of long, unpacked sums whose odd number of vectors splits a cache line
_DOT_SLOWDOWN = 1.05  # of dot products, so that outer products win a near tie
_UNCACHED_SLOWDOWN = 1.25  # of dot products, instead, if neither operand stays in the L2 cache
_STREAM_SLOWDOWN = 1.02  # of a grid, for each row more that it streams from L2 than it holds in L1

# When to pack
_MOST_PACKED = 1 << 20  # elements that a copy may add to its source, as overlapping windows do
_SMALL_OPERAND = 4096  # elements; so few stay in the L1 cache however they lie
_LEAST_REUSE = 64  # uses of each element that repay copying it
_SHORT_AXIS = 32  # steps; fewer touch too few cache lines for their stride to matter
_LONG_SUM = 72  # terms; more, if far apart, touch more lines and pages than stay cached
_CACHED_SUM = 200  # terms; a line for each of fewer stays in the L1 cache, so packing gains less
_WIDE_STEP = 256  # bytes; a long sum with wider steps outruns the prefetcher
_ALIASING_STEP = 1024  # bytes; multiples of it crowd into a few cache sets, even in a short sum
_PAGE_STEP = 48  # elements; steps this wide reach a new page every twenty terms or so


class ProductPlan(NamedTuple):
    """One way to compute a product, and its estimated time."""

    cycles: float
    vector: int  # the axis that runs across the vector lanes
    tile: dict[int, int]  # axis -> the tile's extent along it
    packs: Packs


def best_plan(product: Stage, preferred: int | None, machine: Machine) -> ProductPlan:
    """The fastest plan. `preferred` is the axis that the result's readers would like innermost."""
    (merged,) = coalesced([product], among=product.reduced)  # as they will be in the kernel
    planner = _Planner(merged, machine)
    plan = min(planner.plans(preferred), key=lambda plan: plan.cycles * planner.imbalance(plan))
    return plan._replace(tile={axis: n for axis, n in plan.tile.items() if axis != _NO_AXIS})


class _Planner:
    """Lists the plans for one product, and estimates their cycles."""

    def __init__(self, product: Stage, machine: Machine) -> None:
        shape, reduced, operands = product.shape, product.reduced, product.reads
        self.shape = (*shape, 1)  # the 1 is the size of _NO_AXIS
        self.reduced, self.operands, self.registers = reduced, operands, machine.registers
        self.lanes = machine.lanes(operands[0].dtype)
        self.points, self.depth = math.prod(shape), depth_of(shape, reduced)
        kept = [axis for axis in range(len(shape)) if axis not in reduced]
        # For each operand, the result's axes that only it has. A tile takes a side from these.
        self.own_axes = [
            [axis for axis in kept if x.strides[axis] and not other.strides[axis]] or [_NO_AXIS]
            for x, other in (operands, operands[::-1])
        ]

    def plans(self, preferred: int | None) -> Iterator[ProductPlan]:
        """Every plan: each axis as the vector axis, with each tile that fits the registers."""
        results, last = self.points / self.depth, self.reduced[0] - 1
        for vector in (axis for axis, n in enumerate(self.shape) if n > 1):
            loads = [self.loading(x, vector) for x in self.operands]
            packs = {i: vector for i, (_, pack) in enumerate(loads) if pack}
            cycles = sum(cycles for cycles, _ in loads)
            if vector in self.reduced:
                cycles += results * _LANE_SUM_CYCLES
                for tile, work in self.dot_tiles(vector):
                    yield ProductPlan(cycles + work, vector, tile, packs)
            else:
                if preferred not in (None, vector):
                    cycles += results * _RELAYOUT_CYCLES
                elif preferred is None and vector != last and not self.shape[last] % self.lanes:
                    cycles += results * _DISORDER_CYCLES
                yield from self.outer_products(vector, cycles, packs)

    def imbalance(self, plan: ProductPlan) -> float:
        """A factor for an odd number of tiles, since two threads then share the middle one.

        They divide the rows of the largest matrix, which are axis 1 if that is the second operand.
        """
        axis = 1 if self.shape[0] < self.shape[1] < self.depth else 0
        tiles = math.ceil(self.shape[axis] / plan.tile.get(axis, 1))
        shared = self.reduced == (2,) and tiles > 1 and plan.cycles > PARALLEL_CYCLES
        return 1 + 0.5 / tiles if shared and tiles % 2 else 1

    def loading(self, x: Access, vector: int) -> tuple[float, bool]:
        """The extra cycles to load x in vectors along an axis, and whether to pack it first."""
        span = x.span(self.shape)
        if x.buffer.invariant and x.strides[vector] and vector not in self.reduced:
            return 0, True  # once, for all the steps of a loop
        if x.strides[vector] not in (0, 1):
            pack = span <= x.buffer.size + _MOST_PACKED
            return span * _TRANSPOSE_CYCLES if pack else self.points * _GATHER_CYCLES, pack
        # Its vectors load whole. A copy pays only if the sum's steps would miss the cache.
        axes = [axis for axis in self.reduced if self.shape[axis] >= _SHORT_AXIS]
        steps = [abs(x.strides[axis]) * x.dtype.itemsize for axis in axes]
        long = self.depth > _LONG_SUM
        misses = any(step > _WIDE_STEP and (long or step % _ALIASING_STEP == 0) for step in steps)
        least = max(_LEAST_REUSE, self.depth if self.depth <= _CACHED_SUM else 0)
        repays = self.points // span >= least and _SMALL_OPERAND < span <= x.buffer.size
        pack = misses and repays and vector not in self.reduced and x.strides[vector] == 1
        return span * _COPY_CYCLES if pack else 0, pack

    def outer_products(self, vector: int, cycles: float, packs: Packs) -> Iterator[ProductPlan]:
        """The plans whose vector axis is one of the result's. Each adds to `cycles` and `packs`."""
        shape, lanes = self.shape, self.lanes
        scalars = [i for i, x in enumerate(self.operands) if not x.strides[vector]]
        paged = [i for i in scalars if self.crosses_pages(self.operands[i], vector)]
        slowdown = _DEEP_SLOWDOWN if self.depth > _L1_DEPTH else 1.0
        if any(are_contiguous(self.operands, a, vector, shape) for a in range(self.reduced[0])):
            slowdown *= lane_usage(shape[vector], lanes)  # the next row fills the idle lanes
        row_axes = self.own_axes[scalars[0]] if scalars else [_NO_AXIS]
        for row, vectors in itertools.product(row_axes, _ROW_VECTORS):
            all_packs = packs | {i: row for i in paged if row != _NO_AXIS}
            # Beside the results, the registers hold one row of vectors and one broadcast number.
            fitting = (self.registers - 1) // vectors - 1
            straddles = vectors % 2 and self.depth > _LONG_SUM and not packs
            factor = slowdown * _STRADDLE_SLOWDOWN if straddles else slowdown
            for rows in range(1, min(shape[row], _MOST_ROWS, fitting) + 1):
                step = _step_cycles(shape[row], rows, math.ceil(shape[vector] / lanes), vectors)
                work = step * self.points / shape[row] / shape[vector] * factor
                tile = {row: rows, vector: vectors * lanes}
                yield ProductPlan(cycles + work, vector, tile, all_packs)

    def crosses_pages(self, x: Access, vector: int) -> bool:
        """Whether x, read a number at a time, changes page so often that it is best packed."""
        steps = [abs(x.strides[axis]) for axis in self.reduced if self.shape[axis] >= _CACHED_SUM]
        repays = self.shape[vector] >= _SHORT_AXIS and x.span(self.shape) <= x.buffer.size
        nearest = min((abs(x.strides[a]) for a in self.reduced if self.shape[a] > 1), default=0)
        page_per_term = self.depth >= _LONG_SUM and nearest * x.dtype.itemsize >= PAGE
        return repays and (page_per_term or min(steps, default=0) >= _PAGE_STEP)

    def dot_tiles(self, vector: int) -> Iterator[tuple[dict[int, int], float]]:
        """The grids of dot products along a summed axis, each with the cycles that it takes."""
        shape, reduced = self.shape, self.reduced
        steps = self.points / self.lanes / lane_usage(shape[vector], self.lanes)
        spans = [x.span(shape) for x in self.operands]
        uncached = len(reduced) == 1 and min(spans) > _L2_ELEMENTS
        slowdown = _UNCACHED_SLOWDOWN if uncached else _DOT_SLOWDOWN
        sides = range(1, _MOST_DOTS + 1)
        for a, b, rows, columns in itertools.product(*self.own_axes, sides, sides):
            if rows * columns + min(rows, columns) >= self.registers:
                continue
            cycles = _step_cycles(shape[a], rows, shape[b], columns)
            if self.depth > _L1_DEPTH:
                # Neighbouring windows overlap, so together they fetch only one row.
                fetched = sum(
                    1 if x.strides[axis] in [x.strides[other] for other in reduced] else count
                    for x, axis, count in zip(self.operands, (a, b), (rows, columns))
                )
                tiles = math.ceil(shape[a] / rows) * math.ceil(shape[b] / columns)
                cycles = max(cycles, _FETCH_CYCLES * fetched * tiles)
            elif 2 * self.depth <= _L1_DEPTH and min(spans) > _SMALL_OPERAND:
                streamed, held = (rows, columns) if spans[0] < spans[1] else (columns, rows)
                cycles *= _STREAM_SLOWDOWN ** (streamed - held)
            work = cycles * slowdown * steps / (shape[a] * shape[b])
            yield {a: rows, b: columns, vector: self.lanes}, work


def _step_cycles(height: int, rows: int, width: int, columns: int) -> float:
    """The cycles to add one term to `height` by `width` registers, in tiles of rows by columns."""
    return sum(
        i * j * (max(m * n, m + n, _IN_FLIGHT) / _ISSUE_WIDTH + (m + n) * _LOAD_CYCLES)
        for (i, m), (j, n) in itertools.product(_cuts(height, rows), _cuts(width, columns))
    )


def _cuts(size: int, extent: int) -> list[tuple[int, int]]:
    """Cut an axis into tiles: (how many, how long) for the whole ones, and for a short last one."""
    return [(size // extent, extent), (size % extent > 0, size % extent)]


def split_sum(shape: Shape, reduced: Axes, operands: list[Access]) -> tuple[Shape, Any, Axes]:
    """Cut the sum of two tall, narrow matrices into blocks of rows, which stay in the cache.

    Gives the new shape and operands, and the axis that counts the blocks, if there is one.
    """
    axis, depth = reduced[0], depth_of(shape, reduced)
    tall = all(abs(x.strides[a]) > 1 for x in operands for a in reduced)
    room = int(sum(x.span(shape) for x in operands) / (_PARTS_SHARE * math.prod(shape[:axis])))
    most = min(room, depth // _SHORTEST_BLOCK) if axis == 2 and tall else 1
    blocks = max(n for n in range(1, max(most, 1) + 1) if not shape[axis] % n)
    if blocks < _FEWEST_BLOCKS:
        return shape, operands, ()
    rows = shape[axis] // blocks

    def restride(old: Shape) -> tuple[Shape, int]:
        return (*old[:axis], old[axis] * rows, old[axis] * (rows > 1), *old[axis + 1 :]), 0

    shape = (*shape[:axis], blocks, rows, *shape[axis + 1 :])
    return shape, [restrided(x, restride) for x in operands], (axis,)


def split_axes(shape: Shape, reduced: Axes, vector: int) -> Axes:
    """The summed axes at which to split long dot products, so that each part fits the cache."""
    outer: list[int] = []
    depth = depth_of(shape, reduced)
    for axis in reduced:
        long = shape[axis] > 1 and depth >= _SHORTEST_SUM * shape[axis]
        if long and vector in reduced and axis != vector:
            outer.append(axis)
            depth //= shape[axis]
    return tuple(outer)


def packed(x: Access, shape: Shape, reduced: Axes, axis: int, extent: int) -> tuple[Access, Stage]:
    """Pack an operand: the access to its copy, and the stage that makes the copy.

    The copy has a panel for each `extent` indices of `axis`, which a tile reads from end to end.
    """
    axes = [a for a in range(len(shape)) if varies(x, a)]
    strides, size = [0] * len(shape), 1
    if axis in reduced:  # for dot products, it is enough that the vector axis comes last
        order = [*(a for a in axes if a != axis), axis]
    else:
        order = [*(a for a in axes if a != axis and a not in reduced), axis]
        order += [a for a in axes if a in reduced]
        strides[axis], size = 1, extent
    panels: tuple[tuple[int, int], ...] = ()
    for a in reversed(order):
        if a == axis and axis not in reduced:
            panels, size = ((axis, size),), size * math.ceil(shape[a] / extent)
        else:
            strides[a], size = size, size * shape[a]
    copy = Access(Buffer(size, x.dtype), tuple(strides), panel_strides=panels)
    copy_shape = tuple(n if a in axes else 1 for a, n in enumerate(shape))
    return copy, Stage(copy_shape, copy, x, axis, tile={axis: extent})
