"""Orders the stages, lets outputs overwrite inputs, and merges stages into kernels."""

import collections
import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from ...arrays import Shape
from .ir import Access, Buffer, Call, Stage, moved

Step = Stage | Call
Kernel = list[Step]  # stages that share the first one's loop nest; or a single Call
T = TypeVar("T")
_MOST_STAGES = 12


def fused(stages: Sequence[Step], overwrites: Iterable[tuple[Buffer, Buffer]]) -> list[Kernel]:
    """Kernels in running order. Each (output, input) pair ends up in the input's memory.

    No input is overwritten until every check has passed.
    """
    after = _dependencies(stages)
    readers, writers = collections.defaultdict(list), collections.defaultdict(list)
    for stage in stages:
        writers[stage.target.buffer].append(stage)
        for buffer in dict.fromkeys(x.buffer for x in stage.reads):
            readers[buffer].append(stage)
    followers = _reversed(after)
    checks = [stage for stage in stages if stage.check]
    copies: list[Kernel] = []
    for output, old in overwrites:
        if not writers[output]:
            continue
        first = writers[output][0]
        earlier = [stage for stage in (*readers[old], *checks) if stage is not first]
        if _reads_in_step(first, old) and _reachable(first, followers).isdisjoint(earlier):
            output.slot = old.slot
            for stage in earlier:
                after[first][stage] = followers[stage][first] = None
        else:
            copies.append([Stage((old.size,), Access(old, (1,)), Access(output, (1,)), 0)])
    return [*_merged(_ordered(after), after), *copies]


def _dependencies(stages: Sequence[Step]) -> dict[Step, dict[Step, None]]:
    """For each stage, those that must run before it. (A dict is a set that keeps its order.)"""
    last_writer: dict[Buffer, Step] = {}
    after = {}
    for stage in stages:
        touched = [x.buffer for x in (*stage.reads, stage.target)]
        after[stage] = dict.fromkeys(last_writer[b] for b in touched if b in last_writer)
        last_writer[stage.target.buffer] = stage
    return after


def _reversed(after: dict[T, dict[T, None]]) -> dict[T, dict[T, None]]:
    followers: dict[T, dict[T, None]] = {item: {} for item in after}
    for item, earlier in after.items():
        for other in earlier:
            followers[other][item] = None
    return followers


def _reachable(start: T, edges: dict[T, dict[T, None]]) -> set[T]:
    found, stack = set(), [start]
    while stack:
        fresh = [item for item in edges[stack.pop()] if item not in found]
        found.update(fresh)
        stack += fresh
    return found


def _ordered(after: dict[T, dict[T, None]]) -> list[T]:
    """An order that respects `after`, and otherwise stays close to the given one."""
    items, followers = list(after), _reversed(after)
    rank = {item: i for i, item in enumerate(items)}
    waiting = {item: len(after[item]) for item in items}
    ready, order = [rank[item] for item in items if not waiting[item]], []
    while ready:
        order.append(items[heapq.heappop(ready)])
        for follower in followers[order[-1]]:
            waiting[follower] -= 1
            if not waiting[follower]:
                heapq.heappush(ready, rank[follower])
    assert len(order) == len(items)
    return order


def _reads_in_step(stage: Step, old: Buffer) -> bool:
    """Whether the stage reads each element of `old` just where it is about to write."""
    return all(x.place[1:] == stage.target.place[1:] for x in stage.reads if x.buffer is old)


def _merged(stages: Sequence[Step], after: dict[Step, dict[Step, None]]) -> list[Kernel]:
    kernels: list[Kernel] = []
    home: dict[Step, int] = {}
    needs: dict[int, dict[int, None]] = {}
    ancestors: list[int] = []  # for each kernel, a bit for each that must run before it
    last_reader: dict[Buffer, int] = {}
    for stage in stages:
        direct = dict.fromkeys(home[earlier] for earlier in after[stage])
        indirect = 0
        for k in direct:
            indirect |= ancestors[k]
        siblings = [last_reader[x.buffer] for x in stage.reads if x.buffer in last_reader]
        for k in dict.fromkeys([*sorted(direct, reverse=True), *siblings]):
            if not indirect >> k & 1 and (joined := _joined(kernels[k], stage)):
                kernels[k].append(joined)
                break
        else:
            k = len(kernels)
            kernels.append([stage])
            ancestors.append(0)
            needs[k] = {}
        direct.pop(k, None)
        needs[k] |= direct
        gained = (indirect | sum(1 << j for j in direct)) & ~ancestors[k]
        for j in range(len(kernels)) if gained and len(kernels[k]) > 1 else [k]:
            if j == k or ancestors[j] >> k & 1:
                ancestors[j] |= gained
        home[stage] = k
        last_reader |= {x.buffer: k for x in stage.reads if x.buffer.size > 1}
    return [kernels[k] for k in _ordered(needs)]


def _joined(kernel: Kernel, stage: Step) -> Stage | None:
    """The stage rewritten for the kernel's loop nest, if it can run there."""
    head = kernel[0]
    if isinstance(head, Call) or isinstance(stage, Call) or len(kernel) >= _MOST_STAGES:
        return None
    if any(s.adds or s.check or (s.tile and not s.reduce) for s in (head, stage)) or stage.tile:
        return None
    if stage.reduce:  # beside another reduction of the same axes
        same = (head.shape, head.reduced, head.vector) == (stage.shape, stage.reduced, stage.vector)
        if (
            not same
            or head.tile
            or any(x.buffer is s.target.buffer for x in stage.reads for s in kernel)
        ):
            return None
        joined = stage
    else:
        steps = _axis_map(kernel, stage)
        if steps is None:
            return None
        across = head.vector is not None and steps[head.vector] == (stage.vector, 1)
        # After a long dot product, a little scalar work is hardly felt.
        hidden = head.vector in head.reduced and head.shape[head.vector] >= 128 * stage.expr.cost
        if not (across or hidden) and math.prod(stage.shape) > (1 if stage.expr.cost > 4 else 16):
            return None

        def move(strides: Shape) -> tuple[Shape, int]:
            return tuple(step and strides[axis] * step for axis, step in steps), 0

        target, expr = moved(stage.target, move), moved(stage.expr, move)
        joined = replace(stage, shape=head.shape, target=target, expr=expr, vector=head.vector)
    return joined if _independent([*kernel, joined]) else None


def _axis_map(kernel: Kernel, stage: Stage) -> list[tuple[int, int]] | None:
    """For each axis of the kernel, the stage's axis that it moves along, and by what step.

    It follows from the strides with which the stage reads what the kernel writes. If the stage
    reads nothing of that, its axes are matched in order.
    """
    head = kernel[0]
    assert isinstance(head, Stage)
    ours = [axis for axis, n in enumerate(head.shape) if n > 1 and axis not in head.reduced]
    theirs = [axis for axis, n in enumerate(stage.shape) if n > 1]
    if math.prod(head.shape[axis] for axis in ours) != math.prod(stage.shape):
        return None
    steps = [(0, 0)] * len(head.shape)
    links = [(s.target, x) for s in kernel for x in stage.reads if x.buffer is s.target.buffer]
    for i, axis in enumerate(ours):
        if links:
            stride, strides = links[0][0].strides[axis], links[0][1].strides
            fitting = [a for a in theirs if 0 < strides[a] <= stride and stride % strides[a] == 0]
            if not fitting:
                return None
            other = max(fitting, key=strides.__getitem__)
            steps[axis] = other, stride // strides[other]
        elif len(ours) == len(theirs):
            steps[axis] = theirs[i], 1
    reach = collections.Counter[int]()
    for n, (axis, step) in zip(head.shape, steps):
        reach[axis] += (n - 1) * step
    return steps if all(reach[axis] == stage.shape[axis] - 1 for axis in theirs) else None


def _independent(kernel: Kernel) -> bool:
    """Whether written memory is touched at one element a point, so that points do not interact."""
    places = {stage.target.buffer.memory: stage.target.place for stage in kernel}
    touched = (x for stage in kernel for x in (*stage.reads, stage.target))
    return all(places.get(x.buffer.memory, x.place) == x.place for x in touched)
