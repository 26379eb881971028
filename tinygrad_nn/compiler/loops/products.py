"""Plans a contraction: its vector axis, its register tile, and which operands to repack.

With the vector axis among the outputs, a tile is rows of broadcast numbers times a few vectors,
as in BLAS. With it among the summed axes, a tile is a grid of dot products.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from ...arrays import Axes, Shape
from .ir import Access, Buffer, Machine, Stage, depth_of
from .layout import filled, varies

_MOST_PACKED = 1 << 20  # elements by which packing may exceed its source, as windows do


class Plan(NamedTuple):
    cycles: float
    vector: int
    tile: dict[int, int]
    packs: dict[int, int]  # which operand -> the axis along which it is cut into panels


def _pieces(size: int, extent: int) -> list[tuple[int, int]]:
    """(how many, how long) for the whole tiles and the last."""
    return [(size // extent, extent), (size % extent > 0, size % extent)]


def _tile_cycles(shape: Shape, first: tuple[int, int, int], second: tuple[int, int, int]) -> float:
    """Cycles for one step of the sum, over a plane of (axis, extent, elements a register) pairs.

    A core does two multiply-adds and two loads a cycle, and needs about ten in flight.
    """
    total = 0.0
    pieces = [
        _pieces(shape[axis] if axis >= 0 else 1, extent) for axis, extent, _ in (first, second)
    ]
    for (i, rows), (j, columns) in itertools.product(*pieces):
        rows, columns = math.ceil(rows / first[2]), math.ceil(columns / second[2])
        total += i * j * (max(rows * columns, rows + columns, 10) / 2 + (rows + columns) / 8)
    return total


def _plans(
    shape: Shape, reduced: Axes, operands: list[Access], wanted: int | None, machine: Machine
) -> Iterator[Plan]:
    lanes, points = machine.lanes(operands[0].dtype), math.prod(shape)
    depth = depth_of(shape, reduced)
    own = [
        [a for a in range(len(shape)) if a not in reduced and x.strides[a] and not y.strides[a]]
        or [-1]
        for x, y in (operands, operands[::-1])
    ]

    def size(axis: int) -> int:
        return shape[axis] if axis >= 0 else 1

    def reading(x: Access, axis: int, reuse: int) -> tuple[float, bool]:
        """The extra cycles to read x along an axis, and whether to pack it first."""
        span = x.span(shape)
        if x.strides[axis] in (0, 1):
            steps = [abs(x.strides[a]) * x.dtype.itemsize for a in reduced if shape[a] >= 32]
            apart = any(step > 256 and (depth > 128 or step % 1024 == 0) for step in steps)
            worth = apart and reuse >= 64 and 4096 < span <= x.buffer.size and axis not in reduced
            return (span / 4, True) if worth else (0, False)
        return (span * 1.2, True) if span <= x.buffer.size + _MOST_PACKED else (points / 4, False)

    for vector in (axis for axis, n in enumerate(shape) if n > 1):
        extra = [reading(x, vector, points // x.span(shape)) for x in operands]
        packs = {i: vector for i, (_, packed) in enumerate(extra) if packed}
        cycles = sum(cycles for cycles, _ in extra)
        if vector in reduced:
            for tile, work in _dot_tiles(shape, reduced, operands, own, vector, machine):
                yield Plan(cycles + work + points / depth * 5, vector, tile, packs)
            continue
        cycles += 0 if wanted in (None, vector) else points / depth * 3
        scalars = [i for i, x in enumerate(operands) if not x.strides[vector]]
        for row, vectors in itertools.product(
            own[scalars[0]] if scalars else [-1], (1, 2, 3, 4, 8)
        ):
            for rows in range(1, min(size(row), 12, (machine.registers - 1) // vectors - 1) + 1):
                plane = _tile_cycles(shape, (row, rows, 1), (vector, vectors * lanes, lanes))
                work = plane * points / size(row) / shape[vector] * (1.3 if depth > 2048 else 1)
                more = {
                    i: row
                    for i in scalars
                    if row >= 0 and _strays(operands[i], shape, reduced, vector)
                }
                yield Plan(
                    cycles + work, vector, {row: rows, vector: vectors * lanes}, packs | more
                )


def _dot_tiles(
    shape: Shape,
    reduced: Axes,
    operands: list[Access],
    own: list[list[int]],
    vector: int,
    machine: Machine,
) -> Iterator[tuple[dict[int, int], float]]:
    """Grids of dot products along `vector`, each with the cycles that it takes."""
    lanes = machine.lanes(operands[0].dtype)
    steps = math.prod(shape) / lanes / filled(shape[vector], lanes)
    long = depth_of(shape, reduced) > 2048  # so that no row stays in the L1 cache
    far = len(reduced) == 1 and min(x.span(shape) for x in operands) > 1 << 16
    for axes, counts in itertools.product(
        itertools.product(*own), itertools.product(range(1, 7), repeat=2)
    ):
        if math.prod(counts) + min(counts) >= machine.registers:
            continue
        sizes = [shape[axis] if axis >= 0 else 1 for axis in axes]
        cycles = _tile_cycles(shape, (axes[0], counts[0], 1), (axes[1], counts[1], 1))
        # Neighbouring windows overlap, so together they fetch only one row.
        fetched = sum(
            1 if x.strides[axis] in [x.strides[other] for other in reduced] else count
            for x, axis, count in zip(operands, axes, counts)
        )
        fetching = (
            1.2 * fetched * math.prod(math.ceil(n / count) for n, count in zip(sizes, counts))
        )
        cycles = max(cycles, fetching * long) * (1.25 if far else 1.05)
        yield {**dict(zip(axes, counts)), vector: lanes}, cycles * steps / math.prod(sizes)


def _strays(x: Access, shape: Shape, reduced: Axes, vector: int) -> bool:
    """Whether a long sum, done again for many panels, would touch a new page every few steps."""
    steps = [abs(x.strides[axis]) for axis in reduced if shape[axis] >= 128]
    return (
        bool(steps) and min(steps) >= 128 and shape[vector] >= 64 and x.span(shape) <= x.buffer.size
    )


def best_plan(
    shape: Shape, reduced: Axes, operands: list[Access], wanted: int | None, machine: Machine
) -> Plan:
    """The plan with the fewest estimated cycles."""
    plan = min(_plans(shape, reduced, operands, wanted, machine), key=lambda plan: plan.cycles)
    return plan._replace(tile={axis: n for axis, n in plan.tile.items() if axis >= 0})


def packed(x: Access, shape: Shape, reduced: Axes, axis: int, extent: int) -> tuple[Access, Stage]:
    """x in the order in which a product's tiles read it, and the stage that copies it so."""
    used = [a for a in range(len(shape)) if varies(x, a)]
    strides, size = [0] * len(shape), 1
    if axis in reduced:  # for dot products, it is enough that the vector axis comes last
        order = [*(a for a in used if a != axis), axis]
    else:
        order = [*(a for a in used if a != axis and a not in reduced), axis]
        order += [a for a in used if a in reduced]
        strides[axis], size = 1, extent
    jump: tuple[tuple[int, int], ...] = ()
    for a in reversed(order):
        if a == axis and axis not in reduced:
            jump, size = ((axis, size),), size * math.ceil(shape[a] / extent)
        else:
            strides[a], size = size, size * shape[a]
    copy = Access(Buffer(size, x.dtype), tuple(strides), jumps=jump)
    space = tuple(n if a in used else 1 for a, n in enumerate(shape))
    return copy, Stage(space, copy, x, axis, tile={axis: extent})
