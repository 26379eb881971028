"""A graph as machine code, with its scratch memory, ready to be given arrays and run."""

import collections
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array
from ...trace import call
from ..graph import Graph
from ..loops.fuse import Kernel, fused
from ..loops.ir import Buffer, NumpyCall, Stage
from ..loops.lower import FAILED, Lowering
from ..loops.tile import nest_of
from . import llvm, memory
from .builder import IRFunction
from .emit import Emitter
from .runtime import runtime

# A table holds the failure byte, then the inputs, the outputs and the scratch.
FIRST_INPUT = FAILED + 1


class Program:
    """Kernels find their arrays in a table of `id`s, which leaves the reference counts alone.

    A program `beside_numpy` leaves the other cores to BLAS, and keeps subnormal numbers.
    """

    def __init__(self, graph: Graph, beside_numpy: bool = False) -> None:
        self.graph, self.machine, self.beside_numpy = graph, llvm.host(), beside_numpy
        lowering = Lowering(graph.nodes, graph.outputs, self.machine)
        pairs = list(zip(lowering.outputs, graph.overwritten))
        given = lowering.inputs + [buffer for buffer, old in pairs if old is None]
        for slot, buffer in enumerate(given, FIRST_INPUT):
            buffer.slot = slot
        self.output_slots: list[Any] = [b.slot if i is None else given[i].slot for b, i in pairs]
        self.state = {buffer for buffer, old in pairs if old is not None}
        kernels = fused(lowering.stages, [(b, given[i]) for b, i in pairs if i is not None])

        uses = [_scratch_of(kernel) for kernel in kernels]
        counts = collections.Counter(itertools.chain(*uses))
        self.unstored = {b for kernel in kernels for b in _passed_on(kernel) if counts[b] == 1}
        self.scratch = memory.scratch(
            [[b for b in used if b not in self.unstored] for used in uses]
        )
        self.scratch_bytes = sum(array.nbytes for array in self.scratch.values())
        self.arrays = [np.zeros(1, bool), *[None] * len(given), *self.scratch.values()]
        self.places = {b: slot for slot, b in enumerate(self.scratch, FIRST_INPUT + len(given))}

        functions: dict[str, tuple[str, IRFunction]] = {}  # by their text: equal kernels share code
        # The jobs are kept, because the segments hold only the addresses of their arguments.
        self.jobs = [
            k[0] if isinstance(k[0], NumpyCall) else self._job(k, functions) for k in kernels
        ]
        self.code = llvm.Code(dict(functions.values()), self.machine)
        self.threaded = any(isinstance(job, _Job) and job.chunks > 1 for job in self.jobs)
        self.segments: list[Any] = []  # arrays of native jobs, and the calls to NumPy between them
        for native, group in itertools.groupby(self.jobs, lambda job: isinstance(job, _Job)):
            jobs: list[Any] = list(group)
            self.segments += [np.array([job.words(self.code) for job in jobs])] if native else jobs

    def _job(self, kernel: Kernel, functions: dict[str, tuple[str, IRFunction]]) -> "_Job":
        nest = nest_of([stage for stage in kernel if isinstance(stage, Stage)], self.machine)
        updates = any(x.target.buffer in self.state and x.target.dtype.kind == "f" for x in kernel)
        emitter = Emitter(nest, self.unstored, updates and not self.beside_numpy)
        name, _ = functions.setdefault(emitter.f.text(""), (f"k{len(functions)}", emitter.f))
        places = [
            (self.places.get(b, b.slot), at * b.dtype.itemsize) for b, at in emitter.arguments
        ]
        return _Job(
            name, np.array(places, np.int64), nest.tasks, 1 if self.beside_numpy else nest.chunks
        )

    def bound(self) -> tuple[Any, Callable[[int], Any]]:
        """A table for the ids of inputs and outputs, and `run(repeats)`, true on failure."""
        table, native = np.array([id(array) for array in self.arrays], np.uint64), runtime()

        def runner(jobs: Array) -> Callable[[int], Any]:
            addresses = jobs.ctypes.data, table.ctypes.data, native.board.ctypes.data
            order = np.array([*addresses, len(jobs), 1], np.int64)
            words, address, enter = order.data, order.ctypes.data, native.run

            def run(repeats: int) -> Any:
                if self.threaded:
                    native.wake_helpers()
                words[4] = repeats
                return enter(address)

            return run

        steps = [
            functools.partial(self._call_numpy, segment)
            if isinstance(segment, NumpyCall)
            else runner(segment)
            for segment in self.segments
        ]
        if len(steps) == 1:
            return table.data, steps[0]
        return table.data, lambda repeats: any(step(1) for _ in range(repeats) for step in steps)

    def _call_numpy(self, step: NumpyCall, repeats: int) -> None:
        arrays = {
            x.number: self.scratch[read.buffer].reshape(x.shape)
            for x, read in zip(step.node.inputs, step.reads)
        }
        result = call(step.node, lambda x: arrays[x.number])
        if result is not None:
            self.scratch[step.target.buffer].reshape(step.node.shape)[...] = result

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        """The outputs, as new arrays."""
        table, run = self.bound()
        arrays = {FIRST_INPUT + i: np.asarray(x, order="C") for i, x in enumerate(inputs)}
        for node, slot in zip(self.graph.outputs, self.output_slots):
            old, arrays[slot] = arrays.get(slot), memory.aligned(node.shape, node.dtype)
            if old is not None:
                arrays[slot][...] = old
        for slot, array in arrays.items():
            table[slot] = id(array)
        if run(1):
            self.graph(inputs)  # a check failed: NumPy now raises the error itself
            raise RuntimeError("a check failed in compiled code, on a value very near its limit")
        return [arrays[slot] for slot in self.output_slots]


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


class _Job(NamedTuple):
    kernel: str
    arguments: Array
    tasks: int
    chunks: int

    def words(self, code: llvm.Code) -> tuple[int, ...]:
        return code.address(self.kernel), self.arguments.ctypes.data, self.tasks, self.chunks
