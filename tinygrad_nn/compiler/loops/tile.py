"""Arranges a kernel's loops: their order, their tiles, and which of them run in parallel.

A tile is the block of points that the innermost body handles at once. A task is one iteration of
the parallel loops, and a chunk is a run of tasks that a thread claims.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from .ir import Access, Machine, Stage, coalesced, depth_of

# Tiles
_MOST_UNROLLED = 5  # terms; a sum as short as a convolution's window costs less without a loop
_LIGHT_CHAIN, _LIGHT_STAGES = 8, 3  # with fewer of both, a reduction gains by two accumulators
LONG_CHAIN = 12  # operations; a core waits on a longer one, unless it has others to work on
_INTERLEAVED = 4  # so this many vectors go through it side by side
_LARGE_PACK = 1 << 17  # elements; a larger copy does not stay in the cache while it is written
_STREAMS = 8  # so it reads this many rows side by side, as does a gather from main memory

# The order of a product's loops
_L1_BLOCK, _L2_BLOCK = 16 << 10, 256 << 10  # bytes of an operand to hold, leaving the rest room
_BAND = 32  # tiles of rows that pass one block before the next, so that they stay cached too
_SHARES = 4  # bands into which a large operand that streams is cut, for threads to divide
_LARGE_RESULT = 8  # times its operands; so large a result is best written from end to end
_PLAIN_READS = 4  # two operands, their product and a bias; more suggest an update of weights

# Threads
PARALLEL_CYCLES = 12_000  # less work than this does not repay handing some to another thread
_CHUNK_CYCLES = 60_000  # work that makes the cost of claiming a chunk negligible
_MOST_CHUNKS = 32  # enough to balance the threads, and each more costs a claim
_CHUNK_TASKS = 2  # the fewest tasks to aim for in a chunk, so that chunks come out about even
_OP_CYCLES = 0.5  # for an operation on a vector, since a core starts two in a cycle
_UNCACHED = 1 << 20  # elements; to index a larger buffer waits for main memory


class Loop(NamedTuple):
    """A loop over the tiles of an axis.

    A blocked axis has two: one over blocks of `step` tiles, and one within a block.
    """

    axis: int
    trips: int
    step: int = 1


@dataclass
class Nest:
    """A kernel with its loops arranged. From the outside in: `parallel`, `outer` and `sums`."""

    stages: list[Stage]
    lanes: int
    tile: list[int]  # the extent, along each axis, of the innermost body
    parallel: list[Loop]  # flattened into one range of tasks
    outer: list[Loop]  # over the result's other axes
    sums: list[Loop]  # over the reduced axes
    chunks: int  # into how many runs the tasks are cut

    @property
    def tasks(self) -> int:
        return math.prod(loop.trips for loop in self.parallel)


def nest_of(stages: list[Stage], machine: Machine) -> Nest:
    """Choose the tile and the loops for the stages of one kernel."""
    if stages[0].reduce or not stages[0].tile:
        stages = coalesced(stages)
    head = stages[0]
    shape, vector = head.shape, head.vector
    touched = [x for stage in stages for x in (stage.target, *stage.reads)]
    widest = max(touched, key=lambda x: (x.dtype.kind == "f", x.span(shape), x.dtype.itemsize))
    lanes = 1 if vector is None else machine.lanes(widest.dtype)
    if vector is not None and not head.tile and max(s.expr.cost for s in stages) > LONG_CHAIN:
        while lanes < _INTERLEAVED * machine.lanes(widest.dtype) and 2 * lanes <= shape[vector]:
            lanes *= 2  # LLVM splits a wide vector operation by operation
    tile = [head.tile.get(axis, 1) for axis in range(len(shape))]
    if vector is not None and not head.tile:
        light = head.reduce and head.expr.cost < _LIGHT_CHAIN and len(stages) < _LIGHT_STAGES
        tile[vector] = lanes * (2 if light and shape[vector] >= 2 * lanes else 1)

    def distance(axis: int) -> float:
        """How far a step along an axis moves in memory. The largest arrays count most."""
        return sum(
            math.log1p(abs(x.strides[axis])) * min(x.span(shape), x.buffer.size) for x in touched
        )

    axes = sorted(
        (axis for axis, n in enumerate(shape) if n > 1), key=lambda a: (a == vector, -distance(a))
    )
    packs = head.tile and not head.reduce and vector in axes
    large_copy = math.prod(shape) > _LARGE_PACK if packs else _indexes_far(head.reads)
    if large_copy and len(axes) > 1 and _is_light(stages):
        tile[axes[-2]] = _STREAMS
    if packs and (tile[axes[-1]] < lanes or head.reads[0].strides[axes[-1]] > 1):
        axes.sort(key=lambda axis: axis != vector)  # fill one narrow or transposed panel at a time
    if vector is not None and tile[vector] >= lanes and _is_light(stages):
        for x in (x for stage in stages for x in stage.reads if x.strides[vector] > 1):
            for axis in axes:  # a square tile is loaded in rows, and transposed in registers
                tile[axis] = lanes if x.strides[axis] == 1 and shape[axis] >= lanes else tile[axis]
    summed = [axis for axis in axes if axis in head.reduced]
    if summed and summed[-1] != vector and shape[summed[-1]] <= _MOST_UNROLLED:
        tile[summed[-1]] = shape[summed[-1]]
    loops = {axis: Loop(axis, math.ceil(shape[axis] / tile[axis])) for axis in axes}
    outer = [loops[axis] for axis in axes if axis not in head.reduced]
    if head.is_product:
        if head.target.span(shape) <= _LARGE_RESULT * sum(x.buffer.size for x in head.reads):
            outer = _product_order(stages, outer, tile)
    elif vector is not None and head.target.strides[vector] > 1:
        # The target's adjacent elements go innermost, so that one thread writes each cache line.
        outer.sort(key=lambda loop: head.target.strides[loop.axis] == 1)
    if head.colliding:  # these axes cannot run in parallel, so they go inside
        outer.sort(key=lambda loop: loop.axis in head.colliding)

    chunks = _chunks(stages, touched, min(lanes, machine.lanes(widest.dtype)))
    parallel, outer = _parallelised(outer, head, chunks) if chunks > 1 else ([], outer)
    nest = Nest(stages, lanes, tile, parallel, outer, [loops[axis] for axis in summed], 1)
    return replace(nest, chunks=max(1, min(chunks, nest.tasks)))


def _is_light(stages: list[Stage]) -> bool:
    """Whether a kernel is a map with so little arithmetic that its time goes into loads."""
    return not stages[0].reduce and sum(stage.expr.cost + 1 for stage in stages) <= _LIGHT_CHAIN


def _indexes_far(touched: list[Access]) -> bool:
    return any(x.shift is not None and x.buffer.size > _UNCACHED for x in touched)


def _chunks(stages: list[Stage], touched: list[Access], lanes: int) -> int:
    """Into how many chunks to cut a kernel's work: a power of two, from its estimated cycles."""
    head, points = stages[0], math.prod(stages[0].shape)
    arithmetic = _OP_CYCLES * sum(stage.expr.cost for stage in stages)
    cycles = points / lanes * (_OP_CYCLES if head.is_product else len(touched) + arithmetic)
    if head.vector is not None:  # strided vectors are loaded lane by lane
        cycles += sum(x.span(head.shape) for x in touched if x.strides[head.vector] > 1)
    if _indexes_far(touched):
        cycles += points
    chunks = 1 << int(math.log2(max(cycles / _CHUNK_CYCLES, 2)))
    return min(chunks, _MOST_CHUNKS) if cycles > PARALLEL_CYCLES else 1


def _product_order(stages: Sequence[Stage], loops: list[Loop], tile: list[int]) -> list[Loop]:
    """Order a product's loops, to hold a block of one operand in cache while the other streams."""
    head = stages[0]
    vector, operands = head.vector, head.reads
    assert vector is not None

    def priority(x: Access) -> tuple[bool, int]:
        return x.strides[vector] != 0, min(x.span(head.shape), x.buffer.size)

    held, streamed = max(operands, key=priority), min(reversed(operands), key=priority)
    outside = [loop for loop in loops if held.strides[loop.axis]]
    inside = [loop for loop in loops if not held.strides[loop.axis]]
    outside.sort(key=lambda loop: not streamed.strides[loop.axis])
    panels = next((loop for loop in outside if loop.axis == vector), None)
    if panels is None or not inside or head.colliding:
        return outside + inside
    # An update of weights runs along their rows for as long as it can, and a thread keeps to the
    # same rows as in the forward pass. But each then reads all of `held`, which must be smaller.
    updates_weights = sum(len(stage.reads) for stage in stages) > _PLAIN_READS
    by_rows = updates_weights and held.span(head.shape) <= head.target.span(head.shape)
    held_bytes, streamed_bytes = (x.span(head.shape) * x.dtype.itemsize for x in (held, streamed))
    room = _L2_BLOCK if by_rows or held_bytes <= _L2_BLOCK else _L1_BLOCK
    panel_bytes = depth_of(head.shape, head.reduced) * tile[vector] * held.dtype.itemsize
    blocks, within = _split(panels, room // panel_bytes)
    outside = [loop for loop in outside if loop is not panels]
    # Where the weights stream, a thread takes those of their rows that it is going to update.
    divided = len(head.reduced) == 1 and streamed_bytes > max(held_bytes, _L2_BLOCK)
    band = _BAND if by_rows else math.ceil(inside[0].trips / _SHARES)
    bands, rows = _split(inside[0], band) if blocks and (by_rows or divided) else ([], inside[:1])
    return [*outside, *bands, *blocks, *rows, *inside[1:], *within]


def _split(loop: Loop, most: int) -> tuple[list[Loop], list[Loop]]:
    """Block a loop: one loop over even blocks of at most `most` trips, and one within a block.

    Each comes in a list, which is empty if that loop would run only once.
    """
    step = math.ceil(loop.trips / math.ceil(loop.trips / max(most, 1)))
    if step in (1, loop.trips):
        return ([loop], []) if step == 1 else ([], [loop])
    return [Loop(loop.axis, math.ceil(loop.trips / step), step)], [Loop(loop.axis, step)]


def _parallelised(loops: list[Loop], head: Stage, chunks: int) -> tuple[list[Loop], list[Loop]]:
    """Divide the loops into parallel and serial: outer ones go until there are enough tasks."""
    parallel: list[Loop] = []
    tasks = _CHUNK_TASKS * chunks
    while loops and (missing := math.ceil(tasks / math.prod(x.trips for x in parallel))) > 1:
        (axis, trips, _), rest = loops[0], loops[1:]
        if axis in head.colliding or any(loop.axis == axis for loop in parallel):
            break
        blocks_wanted = _CHUNK_TASKS * missing
        if not rest and trips > 2 * blocks_wanted:  # an inner loop spares decoding every task
            blocks, within = _split(loops[0], trips // blocks_wanted)
            return parallel + blocks, within
        parallel, loops = [*parallel, loops[0]], rest
    return parallel, loops
