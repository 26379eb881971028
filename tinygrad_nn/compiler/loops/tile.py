"""Arranges a kernel's loops: their order, their tiles, and which of them threads share out."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...arrays import Shape
from .ir import Access, Machine, Stage, accesses, depth_of, moved

_L1_BLOCK, _L2_BLOCK = 16 << 10, 256 << 10  # bytes of an operand to keep at hand
_SHARED_CYCLES, _CHUNK_CYCLES = 20_000, 30_000  # the least work that threads share, and a share
_BAND = 32  # tiles of rows that pass a block before the next block is taken
_MOST_CHUNKS = 32
_MOST_UNROLLED = 5


class Loop(NamedTuple):
    """Runs over the tiles of an axis, `step` at a time. An axis may have two loops."""

    axis: int
    turns: int
    step: int = 1


@dataclass
class Nest:
    stages: list[Stage]
    lanes: int
    tile: list[int]  # the extent, along each axis, of the innermost body
    shared: list[Loop]  # flattened into the tasks that threads share out
    outer: list[Loop]
    sums: list[Loop]
    chunks: int  # into how many runs the tasks are cut

    @property
    def tasks(self) -> int:
        return math.prod(loop.turns for loop in self.shared)


def nest_of(stages: list[Stage], machine: Machine) -> Nest:
    if not stages[0].tile:
        stages = _coalesced(stages)
    head = stages[0]
    shape, vector = head.shape, head.vector
    touched = [x for stage in stages for x in (stage.target, *stage.reads)]
    widest = max(touched, key=lambda x: (x.dtype.kind == "f", x.span(shape), x.dtype.itemsize))
    lanes = 1 if vector is None else machine.lanes(widest.dtype)
    tile = [head.tile.get(axis, 1) for axis in range(len(shape))]
    if vector is not None and not head.tile:
        light = head.reduce and head.expr.cost < 8 and len(stages) < 3
        tile[vector] = lanes * (2 if light and shape[vector] >= 2 * lanes else 1)

    def pace(axis: int) -> float:
        """How far memory moves along an axis, mostly in the largest arrays."""
        return sum(
            math.log1p(abs(x.strides[axis])) * min(x.span(shape), x.buffer.size) for x in touched
        )

    axes = sorted(
        (axis for axis, n in enumerate(shape) if n > 1), key=lambda a: (a == vector, -pace(a))
    )
    if head.tile and not head.reduce and vector in axes:  # packing
        if len(axes) > 1 and math.prod(shape) > 1 << 17:
            tile[axes[-2]] = 8  # write several lines to a panel before going on to the next
        if tile[vector] < lanes:
            axes.sort(key=lambda axis: axis != vector)  # fill one narrow panel at a time
    summed = [axis for axis in axes if axis in head.reduced]
    if summed and summed[-1] != vector and shape[summed[-1]] <= _MOST_UNROLLED:
        tile[summed[-1]] = shape[summed[-1]]
    loops = {axis: Loop(axis, math.ceil(shape[axis] / tile[axis])) for axis in axes}
    outer = [loops[axis] for axis in axes if axis not in head.reduced]
    if head.is_product:
        # Where the result dwarfs the operands, it is best written from one end to the other.
        if head.target.span(shape) <= 8 * sum(x.buffer.size for x in head.reads):
            outer = _product_order(stages, outer, tile)
    elif vector is not None and head.target.strides[vector] > 1:
        outer.sort(key=lambda loop: head.target.strides[loop.axis] == 1)  # a line to one thread
    if head.colliding:
        outer.sort(key=lambda loop: loop.axis in head.colliding)

    each = 0.5 if head.is_product else len(touched) + sum(stage.expr.cost for stage in stages) / 2
    cycles = math.prod(shape) / lanes * each
    cycles += sum(x.span(shape) for x in touched if vector is not None and x.strides[vector] > 1)
    far = any(x.shift is not None and x.buffer.size > 1 << 20 for x in touched)  # from main memory
    cycles += far * math.prod(shape)
    chunks = min(2 ** int(math.log2(max(cycles / _CHUNK_CYCLES, 1))), _MOST_CHUNKS)
    chunks = max(chunks, 2) if cycles > _SHARED_CYCLES else 1
    shared, outer = _shared_out(outer, head, chunks) if chunks > 1 else ([], outer)
    nest = Nest(stages, lanes, tile, shared, outer, [loops[axis] for axis in summed], 1)
    return replace(nest, chunks=max(1, min(chunks, nest.tasks)))


def _coalesced(stages: list[Stage]) -> list[Stage]:
    """Merge pairs of axes that every access runs through as if they were one."""
    head = stages[0]
    touched = list(accesses(*(x for stage in stages for x in (stage.target, stage.expr))))
    shape = list(head.shape)
    for a, b in [*itertools.permutations(range(len(shape)), 2)] * 2:
        alike = (a in head.reduced) == (b in head.reduced) and not {a, b} & set(head.colliding)
        nested = all(x.strides[a] == x.strides[b] * shape[b] for x in touched)
        if alike and nested and shape[a] > 1 and shape[b] > 1 and a != head.vector:
            shape[a], shape[b] = 1, shape[a] * shape[b]

    def move(strides: Shape) -> tuple[Shape, int]:
        return tuple(stride * (n > 1) for n, stride in zip(shape, strides)), 0

    return [
        replace(s, shape=tuple(shape), target=moved(s.target, move), expr=moved(s.expr, move))
        for s in stages
    ]


def _product_order(stages: Sequence[Stage], loops: list[Loop], tile: list[int]) -> list[Loop]:
    """Hold a block of one operand in the cache while the other streams past it."""
    head = stages[0]
    vector, operands = head.vector, head.reads
    assert vector is not None

    def holding(x: Access) -> tuple[bool, int]:
        return x.strides[vector] != 0, min(x.span(head.shape), x.buffer.size)

    held, streamed = max(operands, key=holding), min(reversed(operands), key=holding)
    outside = [loop for loop in loops if held.strides[loop.axis]]
    inside = [loop for loop in loops if not held.strides[loop.axis]]
    outside.sort(key=lambda loop: not streamed.strides[loop.axis])
    panels = next((loop for loop in outside if loop.axis == vector), None)
    if panels is None or not inside or head.colliding:
        return outside + inside
    # An update of weights runs along their rows for as long as it can, and a thread keeps to the
    # same rows as in the forward pass.
    updating = sum(len(stage.reads) for stage in stages) > 4
    depth = depth_of(head.shape, head.reduced)
    fitting = (_L2_BLOCK if updating else _L1_BLOCK) // (depth * tile[vector] * held.dtype.itemsize)
    blocks, within = _split(panels, fitting)
    outside = [loop for loop in outside if loop is not panels]
    bands, rows = _split(inside[0], _BAND) if updating and blocks else ([], inside[:1])
    return [*outside, *bands, *blocks, *rows, *inside[1:], *within]


def _split(loop: Loop, most: int) -> tuple[list[Loop], list[Loop]]:
    """A loop over even blocks of at most so many turns, and a loop within one. One may vanish."""
    step = math.ceil(loop.turns / math.ceil(loop.turns / max(most, 1)))
    if step in (1, loop.turns):
        return ([loop], []) if step == 1 else ([], [loop])
    return [Loop(loop.axis, math.ceil(loop.turns / step), step)], [Loop(loop.axis, step)]


def _shared_out(loops: list[Loop], head: Stage, chunks: int) -> tuple[list[Loop], list[Loop]]:
    """Split off the outermost loops, until they make enough tasks to balance."""
    shared: list[Loop] = []
    while loops and (missing := math.ceil(2 * chunks / math.prod(x.turns for x in shared))) > 1:
        (axis, turns, _), rest = loops[0], loops[1:]
        if axis in head.colliding or any(loop.axis == axis for loop in shared):
            break
        if not rest and turns > 4 * missing:  # leave an inner loop, to spare decoding each task
            blocks, within = _split(loops[0], turns // (2 * missing))
            return shared + blocks, within
        shared, loops = [*shared, loops[0]], rest
    return shared, loops
