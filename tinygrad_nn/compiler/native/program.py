"""A graph as machine code, with its scratch memory, ready to be given arrays and run."""

import collections
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from ...arrays import Array
from ...trace import call
from ..graph import Graph
from ..loops.fuse import Kernel, fused
from ..loops.ir import Buffer, Call, Stage
from ..loops.lower import FAILED, Lowering
from ..loops.tile import nest_of
from . import llvm, memory
from .builder import Function
from .emit import Emitter
from .runtime import runtime

assert FAILED == 0
FIRST_INPUT = 1  # a table holds the failure byte, then the inputs, the outputs and the scratch


class Program:
    """Kernels find their arrays in a table of `id`s, which leaves the reference counts alone."""

    def __init__(self, graph: Graph) -> None:
        self.graph, machine = graph, llvm.host()
        lowering = Lowering(graph.nodes, graph.outputs, machine)
        slots = itertools.count(FIRST_INPUT)
        for buffer in lowering.inputs:
            buffer.slot = next(slots)
        self.output_slots: list[Any] = []
        overwrites = []
        for buffer, old in zip(lowering.outputs, graph.overwritten):
            if old is None:
                buffer.slot = next(slots)
            else:
                overwrites.append((buffer, lowering.inputs[old]))
            self.output_slots.append(buffer.slot if old is None else FIRST_INPUT + old)
        kernels = fused(lowering.stages, overwrites)

        uses = [_scratch_of(kernel) for kernel in kernels]
        counts = collections.Counter(buffer for buffers in uses for buffer in buffers)
        unstored = {
            b
            for k, buffers in zip(kernels, uses)
            for b in buffers
            if counts[b] == 1 and isinstance(k[0], Stage) and not b.zeroed and _passed_on(k, b)
        }
        self.scratch = memory.scratch(
            [[b for b in buffers if b not in unstored] for buffers in uses]
        )
        self.failed = np.zeros(1, bool)
        self.arrays: list[Array] = (
            [self.failed] + [None] * (next(slots) - 1) + [*self.scratch.values()]
        )
        places = {b: len(self.arrays) - len(self.scratch) + i for i, b in enumerate(self.scratch)}

        functions: dict[str, tuple[str, Function]] = {}
        jobs: list[Any] = []
        for kernel in kernels:
            if isinstance(kernel[0], Call):
                jobs.append(kernel[0])
                continue
            nest = nest_of([stage for stage in kernel if isinstance(stage, Stage)], machine)
            emitter = Emitter(nest, unstored)
            name, _ = functions.setdefault(emitter.f.text(""), (f"k{len(functions)}", emitter.f))
            arguments = [
                (places.get(b, b.slot), at * b.dtype.itemsize) for b, at in emitter.arguments
            ]
            jobs.append((name, np.array(arguments, np.int64), nest.tasks, nest.chunks))
        self.code = llvm.Code(dict(functions.values()), machine)
        self.jobs, self.kernels = jobs, kernels
        self.threaded = any(job[3] > 1 for job in jobs if not isinstance(job, Call))
        self.segments: list[Any] = []  # arrays of native jobs, and the calls to NumPy between them
        for native, group in itertools.groupby(jobs, lambda job: not isinstance(job, Call)):
            if native:
                rows = [
                    (self.code.address(name), args.ctypes.data, *rest)
                    for name, args, *rest in group
                ]
                self.segments.append(np.array(rows, np.int64))
            else:
                self.segments += group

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
            if isinstance(segment, Call)
            else runner(segment)
            for segment in self.segments
        ]
        if len(steps) == 1:
            return table.data, steps[0]
        return table.data, lambda repeats: any(step(1) for _ in range(repeats) for step in steps)

    def _call_numpy(self, step: Call, repeats: int) -> None:
        arrays = {
            x.number: self.scratch[read.buffer].reshape(x.shape)
            for x, read in zip(step.node.inputs, step.reads)
        }
        result = call(step.node, lambda x: arrays[x.number])
        if result is not None:
            self.scratch[step.target.buffer].reshape(step.node.shape)[...] = result

    def fail(self, inputs: Sequence[Array]) -> NoReturn:
        """A check failed before anything was overwritten. NumPy now raises the error itself."""
        self.graph(inputs)
        raise RuntimeError(
            "a check failed in compiled code, on a value within rounding of its limit"
        )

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
            self.fail(inputs)
        return [arrays[slot] for slot in self.output_slots]


def _scratch_of(kernel: Kernel) -> list[Buffer]:
    touched = (x.buffer for step in kernel for x in (*step.reads, step.target))
    return list(dict.fromkeys(buffer for buffer in touched if buffer.slot is None))


def _passed_on(kernel: Kernel, buffer: Buffer) -> bool:
    """Whether the kernel only hands this buffer from one of its stages to another."""
    return any(isinstance(s, Stage) and s.target.buffer is buffer and not s.adds for s in kernel)
