"""A computation as machine code, with its scratch memory, ready to be given arrays and run."""

import collections
import functools
import itertools
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array
from ...trace import call
from .. import memory
from ..computation import Computation
from ..loops.fuse import Kernel, fused
from ..loops.ir import Buffer, NumpyCall, Stage
from ..loops.lower import FAILED, Lowering
from ..loops.tile import nest_of
from . import llvm
from .builder import IRFunction
from .emit import Emitter
from .runtime import REPEATS, runtime

# A table holds the failure byte, then the inputs, the outputs and the scratch.
FIRST_INPUT = FAILED + 1


class Program:
    """Kernels find their arrays in a table of `id`s, which leaves the reference counts alone."""

    def __init__(self, computation: Computation) -> None:
        self.machine, self.runtime = llvm.host(), runtime()
        lowering = Lowering(computation.nodes, computation.outputs, self.machine)
        pairs = list(zip(lowering.outputs, computation.overwritten))
        given = lowering.inputs + [buffer for buffer, old in pairs if old is None]
        for slot, buffer in enumerate(given, FIRST_INPUT):
            buffer.slot = slot
        # Where each output is among the arrays that `run` is given.
        self.outputs = [given.index(b) if i is None else i for b, i in pairs]
        kernels = fused(lowering.stages, [(b, given[i]) for b, i in pairs if i is not None])

        uses = [_scratch_of(kernel) for kernel in kernels]
        counts = collections.Counter(itertools.chain(*uses))
        self.unstored = {b for kernel in kernels for b in _passed_on(kernel) if counts[b] == 1}
        self.scratch = memory.scratch(
            [[b for b in used if b not in self.unstored] for used in uses]
        )
        self.arrays = [np.zeros(1, bool), *[None] * len(given), *self.scratch.values()]
        self.places = {b: slot for slot, b in enumerate(self.scratch, FIRST_INPUT + len(given))}

        functions: dict[str, tuple[str, IRFunction]] = {}  # by their text: equal kernels share code
        # The jobs are kept, because the segments hold only the addresses of their arguments.
        self.jobs = [
            k[0] if isinstance(k[0], NumpyCall) else self._job(k, functions) for k in kernels
        ]
        self.code = llvm.Code(dict(functions.values()), self.machine)
        self.threaded = any(isinstance(job, _Job) and job.chunks > 1 for job in self.jobs)
        self.table = np.array([id(array) for array in self.arrays], np.uint64)
        pack, start = struct.Struct(f"{len(given)}Q").pack_into, self.table.itemsize * FIRST_INPUT
        self._fill = functools.partial(pack, self.table.data.cast("B"), start)
        self.segments: list[Any] = []  # native runs, and the calls to NumPy between them
        for native, group in itertools.groupby(self.jobs, lambda job: isinstance(job, _Job)):
            jobs: list[Any] = list(group)
            self.segments += [self._order(jobs)] if native else jobs
        ends_natively = self.segments and isinstance(self.segments[-1], _Order)
        self.last = self.segments.pop() if ends_natively else self._order([])  # it alone overwrites

    def _job(self, kernel: Kernel, functions: dict[str, tuple[str, IRFunction]]) -> "_Job":
        nest = nest_of([stage for stage in kernel if isinstance(stage, Stage)], self.machine)
        emitter = Emitter(nest, self.unstored)
        name, _ = functions.setdefault(emitter.f.text(""), (f"k{len(functions)}", emitter.f))
        places = [
            (self.places.get(b, b.slot), at * b.dtype.itemsize) for b, at in emitter.arguments
        ]
        return _Job(name, np.array(places, np.int64), nest.tasks, nest.chunks)

    def _order(self, jobs: Sequence["_Job"]) -> "_Order":
        words = np.array([job.words(self.code) for job in jobs], np.int64)
        addresses = [x.ctypes.data for x in (words, self.table, self.runtime.board)]
        order = np.array([*addresses, len(jobs), 1], np.int64)
        return _Order(order.data, (order.ctypes.data,), words)

    def run(self, arrays: Sequence[Array], repeats: int, passes: list[int]) -> int:
        """Run on the inputs and then the new outputs, all in C order, up to `repeats` times.

        Gives the number of passes before a check failed. That is put in `passes` too, with no gap
        for Ctrl-C after inputs have been overwritten.
        """
        native = self.runtime
        with native.turn:
            self._fill(*map(id, arrays))
            if self.threaded:
                native.wake_helpers()
            for segment in self.segments:
                if isinstance(segment, NumpyCall):
                    self._call_numpy(segment)
                elif not native.run(*segment.address):
                    return 0
            self.last.words[REPEATS] = 1 if self.segments else repeats
            passes += map(native.run, self.last.address)
        return passes[0]

    def _call_numpy(self, step: NumpyCall) -> None:
        arrays = {
            x.number: self.scratch[read.buffer].reshape(x.shape)
            for x, read in zip(step.node.inputs, step.reads)
        }
        result = call(step.node, lambda x: arrays[x.number])
        if result is not None:
            self.scratch[step.target.buffer].reshape(step.node.shape)[...] = result


def _scratch_of(kernel: Kernel) -> list[Buffer]:
    touched = (x.buffer for step in kernel for x in (*step.reads, step.target))
    return list(dict.fromkeys(buffer for buffer in touched if buffer.slot is None))


def _passed_on(kernel: Kernel) -> list[Buffer]:
    """What a kernel writes whole, and so can hand from stage to stage in registers."""
    return [
        x.target.buffer
        for x in kernel
        if isinstance(x, Stage) and not (x.adds or x.target.buffer.zeroed)
    ]


class _Order(NamedTuple):
    """What the native loop is handed to run some jobs."""

    words: Any
    address: tuple[int]
    jobs: Array


class _Job(NamedTuple):
    kernel: str
    arguments: Array
    tasks: int
    chunks: int

    def words(self, code: llvm.Code) -> tuple[int, ...]:
        return code.address(self.kernel), self.arguments.ctypes.data, self.tasks, self.chunks
