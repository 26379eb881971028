"""Merges stages into kernels, and lets outputs overwrite inputs in place.

A kernel is a list of stages that run in the loop nest of the first, its head. They pass values to
each other in registers, and so save passes over memory.
"""

import collections
import graphlib
import heapq
import math
from collections.abc import Iterable, Sequence
from typing import TypeVar

from ...arrays import Shape
from .ir import Access, Buffer, NumpyCall, Stage
from .tile import LONG_CHAIN

AnyStage = Stage | NumpyCall
Kernel = list[AnyStage]  # a NumpyCall is always alone in its kernel
T = TypeVar("T")
Edges = dict[T, dict[T, None]]  # a graph. The inner dicts are sets that keep their order.
_MOST_STAGES = 12  # in a kernel, since each needs registers for its addresses
# A stage that loses its vector axis by joining a kernel may join only if that costs little:
_TERMS_TO_HIDE = 128  # a dot product with this many terms for each of its operations hides it
_FEW_OPERATIONS, _FEW_POINTS = 4, 16  # or it has at most so many operations, at so many points


def fused(stages: Sequence[AnyStage], overwrites: Iterable[tuple[Buffer, Buffer]]) -> list[Kernel]:
    """Merge the stages into kernels, and return those in running order.

    For each (output, input) pair of `overwrites`, the output ends up in the input's memory. It is
    written there directly if all the input's readers can run first, and otherwise copied at the
    end. No input is overwritten until every check has passed.
    """
    depends_on = _dependencies(stages)
    readers, writers = collections.defaultdict(list), collections.defaultdict(list)
    for stage in stages:
        writers[stage.target.buffer].append(stage)
        for buffer in dict.fromkeys(x.buffer for x in stage.reads):
            readers[buffer].append(stage)
    dependents = _reversed(depends_on)
    checks = [stage for stage in stages if stage.check]
    copies: list[Kernel] = []
    for output, old in overwrites:
        if not writers[output]:
            continue
        first = writers[output][0]
        earlier = [stage for stage in (*readers[old], *checks) if stage is not first]
        if _safe_in_place(first, old) and _reachable(first, dependents).isdisjoint(earlier):
            output.slot = old.slot
            for stage in earlier:
                depends_on[first][stage] = dependents[stage][first] = None
        else:
            copies.append([Stage((old.size,), Access(old, (1,)), Access(output, (1,)), 0)])
    return [*_merged(_topological_order(depends_on), depends_on), *copies]


def _dependencies(stages: Sequence[AnyStage]) -> Edges[AnyStage]:
    """For each stage, those that must run before it: the last writers of what it touches."""
    last_writer: dict[Buffer, AnyStage] = {}
    depends_on = {}
    for stage in stages:
        touched = [x.buffer for x in (*stage.reads, stage.target)]
        depends_on[stage] = dict.fromkeys(last_writer[b] for b in touched if b in last_writer)
        last_writer[stage.target.buffer] = stage
    return depends_on


def _reversed(depends_on: Edges[T]) -> Edges[T]:
    dependents: Edges[T] = {item: {} for item in depends_on}
    for item, earlier in depends_on.items():
        for other in earlier:
            dependents[other][item] = None
    return dependents


def _reachable(start: T, edges: Edges[T]) -> set[T]:
    found, stack = set(), [start]
    while stack:
        fresh = [item for item in edges[stack.pop()] if item not in found]
        found.update(fresh)
        stack += fresh
    return found


def _topological_order(depends_on: Edges[T]) -> list[T]:
    """An order that puts each item after its dependencies, and stays close to the given one."""
    items, sorter = list(depends_on), graphlib.TopologicalSorter(depends_on)
    rank, ready, order = {item: i for i, item in enumerate(items)}, list[int](), []
    sorter.prepare()
    while sorter.is_active():
        for item in sorter.get_ready():
            heapq.heappush(ready, rank[item])
        order.append(items[heapq.heappop(ready)])
        sorter.done(order[-1])
    return order


def _safe_in_place(stage: AnyStage, old: Buffer) -> bool:
    """Whether the stage may overwrite `old`: it reads each element just where it will write."""
    return all(x.location[1:] == stage.target.location[1:] for x in stage.reads if x.buffer is old)


def _merged(stages: Sequence[AnyStage], depends_on: Edges[AnyStage]) -> list[Kernel]:
    """Put each stage into an earlier kernel if it can join one, or else start a kernel with it.

    It tries the kernels that it depends on, and then those that read the same buffers. Joining one
    that it also depends on through another kernel would make a cycle.
    """
    kernels: list[Kernel] = []
    kernel_of: dict[AnyStage, int] = {}
    kernel_depends_on: Edges[int] = {}
    ancestors: list[int] = []  # for each kernel, a bit set of those that must run before it
    last_reader: dict[Buffer, int] = {}
    for stage in stages:
        direct = dict.fromkeys(kernel_of[earlier] for earlier in depends_on[stage])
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
            kernel_depends_on[k] = {}
        direct.pop(k, None)
        kernel_depends_on[k] |= direct
        # Pass the stage's ancestors on to its kernel, and to every kernel that comes after that.
        gained = (indirect | sum(1 << j for j in direct)) & ~ancestors[k]
        for j in range(len(kernels)) if gained and len(kernels[k]) > 1 else [k]:
            if j == k or ancestors[j] >> k & 1:
                ancestors[j] |= gained
        kernel_of[stage] = k
        last_reader |= {x.buffer: k for x in stage.reads if x.buffer.size > 1}
    return [kernels[k] for k in _topological_order(kernel_depends_on)]


def _joined(kernel: Kernel, stage: AnyStage) -> Stage | None:
    """The stage rewritten for the kernel's loop nest, or None if it cannot or should not join."""
    head = kernel[0]
    if isinstance(head, NumpyCall) or isinstance(stage, NumpyCall) or len(kernel) >= _MOST_STAGES:
        return None
    if any(s.adds or s.check or (s.tile and not s.reduce) for s in (head, stage)) or stage.tile:
        return None
    if stage.reduce:  # beside another reduction of the same axes
        same = (head.shape, head.reduced, head.vector) == (stage.shape, stage.reduced, stage.vector)
        dependent = any(x.buffer is s.target.buffer for x in stage.reads for s in kernel)
        if not same or head.tile or dependent:
            return None
        joined = stage
    else:
        steps = _axis_map(kernel, stage)
        if steps is None:
            return None
        vectorised = head.vector is not None and steps[head.vector] == (stage.vector, 1)
        cost = stage.expr.cost
        hidden = head.vector in head.reduced and head.shape[head.vector] >= _TERMS_TO_HIDE * cost
        small = math.prod(stage.shape) <= (_FEW_POINTS if cost <= _FEW_OPERATIONS else 1)
        slow = head.is_product and cost > LONG_CHAIN  # a tile leaves no registers to interleave it
        if slow or not (vectorised or hidden or small):
            return None

        def restride(strides: Shape) -> tuple[Shape, int]:
            return tuple(step and strides[axis] * step for axis, step in steps), 0

        joined = stage.restrided(head.shape, head.vector, restride)
    return joined if _independent([*kernel, joined]) else None


def _axis_map(kernel: Kernel, stage: Stage) -> list[tuple[int, int]] | None:
    """Match a stage's axes to a kernel's, or return None if they do not cover the same points.

    For each axis of the kernel, it gives the stage's axis that moves with it, and by what step.
    That follows from the strides with which the stage reads what the kernel writes. If the stage
    reads nothing of that, the axes are matched in order.
    """
    head = kernel[0]
    assert isinstance(head, Stage)
    kernel_axes = [axis for axis, n in enumerate(head.shape) if n > 1 and axis not in head.reduced]
    stage_axes = [axis for axis, n in enumerate(stage.shape) if n > 1]
    if math.prod(head.shape[axis] for axis in kernel_axes) != math.prod(stage.shape):
        return None
    steps = [(0, 0)] * len(head.shape)
    links = [(s.target, x) for s in kernel for x in stage.reads if x.buffer is s.target.buffer]
    for i, axis in enumerate(kernel_axes):
        if links:
            stride, strides = links[0][0].strides[axis], links[0][1].strides
            fits = [a for a in stage_axes if 0 < strides[a] <= stride and stride % strides[a] == 0]
            if not fits:
                return None
            other = max(fits, key=strides.__getitem__)
            steps[axis] = other, stride // strides[other]
        elif len(kernel_axes) == len(stage_axes):
            steps[axis] = stage_axes[i], 1
    reach = collections.Counter[int]()
    for n, (axis, step) in zip(head.shape, steps):
        reach[axis] += (n - 1) * step
    return steps if all(reach[axis] == stage.shape[axis] - 1 for axis in stage_axes) else None


def _independent(kernel: Kernel) -> bool:
    """Whether the points can run in any order: each touches only its own written elements."""
    written = {stage.target.buffer.memory: stage.target.location for stage in kernel}
    touched = [x for stage in kernel for x in stage.reads]
    if any(x.buffer.pieced and x.buffer.memory in written for x in touched):
        return False
    touched += [stage.target for stage in kernel if not stage.target.buffer.pieced]
    return all(written.get(x.buffer.memory, x.location) == x.location for x in touched)
