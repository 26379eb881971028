"""A computation's kernels as machine code, and orders that tell the native loop to run some."""

import collections
import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ..computation import Computation
from ..loops.fuse import Kernel, fused
from ..loops.ir import Buffer, NumpyCall, Stage
from ..loops.lower import FAILED, Lowering
from ..loops.tile import nest_of
from . import llvm
from .builder import IRFunction
from .emit import Emitter
from .runtime import Order, runtime


class Job(NamedTuple):
    """One kernel: the name of its function, the (buffer, offset)s that it takes, and its size."""

    name: str
    arguments: list[tuple[Buffer, int]]
    tasks: int
    chunks: int
    once: bool  # whether it packs what stays the same throughout a loop


class Kernels:
    """`jobs` are in running order, and `uses` has the scratch buffers that each needs in memory.

    The other buffers are `given`: the inputs, and then the outputs that overwrite none. They lie in
    a table, which is a tuple that starts with the array `failed`.
    """

    def __init__(self, computation: Computation) -> None:
        self.machine, self.runtime, self.failed = llvm.host(), runtime(), np.zeros(1, bool)
        lowering = Lowering(computation, self.machine)
        pairs = list(zip(lowering.outputs, computation.overwritten))
        self.given = lowering.inputs + [buffer for buffer, old in pairs if old is None]
        for slot, buffer in enumerate(self.given, FAILED + 1):
            buffer.slot = slot
        fresh = itertools.count(len(lowering.inputs))
        self.outputs = [next(fresh) if i is None else i for _, i in pairs]  # among the given
        kernels = fused(lowering.stages, [(b, self.given[i]) for b, i in pairs if i is not None])
        uses = [_scratch_of(kernel) for kernel in kernels]
        counts = collections.Counter(itertools.chain(*uses))
        self.unstored = {b for kernel in kernels for b in _passed_on(kernel) if counts[b] == 1}
        self.uses = [[b for b in used if b not in self.unstored] for used in uses]
        functions: dict[str, tuple[str, IRFunction]] = {}  # by their text: equal kernels share code
        self.jobs = [self._job(kernel, functions) for kernel in kernels]
        self.code = llvm.Code(dict(functions.values()), self.machine)
        self.threaded = any(isinstance(job, Job) and job.chunks > 1 for job in self.jobs)

    def _job(self, kernel: Kernel, functions: dict[str, tuple[str, IRFunction]]) -> Job | NumpyCall:
        if isinstance(head := kernel[0], NumpyCall):
            return head
        nest = nest_of([stage for stage in kernel if isinstance(stage, Stage)], self.machine)
        emitter = Emitter(nest, self.unstored)
        name, _ = functions.setdefault(emitter.f.text(""), (f"k{len(functions)}", emitter.f))
        once = bool(head.tile) and not head.reduce and head.reads[0].buffer.invariant
        return Job(name, emitter.arguments, nest.tasks, nest.chunks, once)

    def order(
        self, jobs: Sequence[Job], scratch: Mapping[Buffer, Array], steps: Sequence[int] = ()
    ) -> Order:
        """After each pass, the given arrays move on by `steps` bytes, if there are any."""
        moves = dict(enumerate(steps, FAILED + 1))
        arguments = [(b, at * b.dtype.itemsize) for job in jobs for b, at in job.arguments]
        addresses = [at + scratch[b].ctypes.data if b.slot is None else 0 for b, at in arguments]
        given = [(i, b.slot, at) for i, (b, at) in enumerate(arguments) if b.slot is not None]
        calls = [(self.code.address(x.name), len(x.arguments), x.tasks, x.chunks) for x in jobs]
        return Order(calls, addresses, [(i, slot, at, moves.get(slot, 0)) for i, slot, at in given])


def _scratch_of(kernel: Kernel) -> list[Buffer]:
    touched = (x.buffer for step in kernel for x in (*step.reads, step.target))
    return list(dict.fromkeys(buffer for buffer in touched if buffer.slot is None))


def _passed_on(kernel: Kernel) -> list[Buffer]:
    """What a kernel writes whole, and so can hand from stage to stage in registers."""
    whole = (x for x in kernel if isinstance(x, Stage) and not (x.adds or x.target.buffer.zeroed))
    return [x.target.buffer for x in whole]
