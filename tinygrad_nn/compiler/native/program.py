"""Kernels with their scratch memory, ready to be given arrays: to run once, or once a time step."""

import itertools
from collections.abc import Sequence
from typing import Any

from ...arrays import Array
from ...ops.scan import scan_flat
from ...trace import call
from .. import memory
from ..computation import Computation
from ..loops.ir import Access, NumpyCall
from .kernels import Kernels
from .runtime import REPEATS


class Program(Kernels):
    """Runs a computation: its `segments` are native orders, and the calls to NumPy between them."""

    def __init__(self, computation: Computation) -> None:
        super().__init__(computation)
        self.scratch = memory.scratch(self.uses)
        self.segments: list[Any] = []
        for by_numpy, jobs in itertools.groupby(self.jobs, lambda job: type(job) is NumpyCall):
            run: list[Any] = list(jobs)
            self.segments += run if by_numpy else [self.order(run, self.scratch)]
        ends_natively = self.segments and type(self.segments[-1]) is not NumpyCall
        # Only the last segment overwrites inputs.
        self.last = self.segments.pop() if ends_natively else self.order([], {})

    def run(self, arrays: Sequence[Array], repeats: int, passes: list[int]) -> int:
        """Run on the inputs and then the new outputs, all in C order, up to `repeats` times.

        Gives the number of passes before a check failed. That is put in `passes` too, with no gap
        for Ctrl-C after inputs have been overwritten.
        """
        native, table = self.runtime, (self.failed, *arrays)
        with native.turn:
            if self.threaded:
                native.wake_helpers()
            for segment in self.segments:
                if type(segment) is NumpyCall:
                    self._call_numpy(segment, table)
                elif not native.run(segment.address, table):
                    return 0
            self.last.words[REPEATS] = 1 if self.segments else repeats
            passes += map(native.run, (self.last.address,), (table,))
        return passes[0]

    def _call_numpy(self, step: NumpyCall, table: Sequence[Array]) -> None:
        def array(x: Access, node: Any) -> Array:
            whole = self.scratch[x.buffer] if x.buffer.slot is None else table[x.buffer.slot]
            return whole.reshape(-1)[x.offset : x.offset + node.size].reshape(node.shape)

        node, out = step.node, array(step.target, step.node)
        arrays = {x.number: array(read, x) for x, read in zip(node.inputs, step.reads)}
        if node.function is scan_flat:  # its results are too large to copy
            scan_flat(*[arrays[x.number] for x in node.args], **node.options, out=out)
        elif (result := call(node, lambda x: arrays[x.number])) is not None:
            out[...] = result


class Loop(Kernels):
    """Runs one step of a scan again and again, on arrays that move on by a row each time.

    The batch is cut into parts, which threads take from start to end without meeting.
    """

    def __init__(self, computation: Computation, parts: int, direction: int) -> None:
        super().__init__(computation)
        jobs: list[Any] = self.jobs
        first, each = ([job for job in jobs if job.once is once] for once in (True, False))
        packed = {b for job in first for b, _ in job.arguments if b.slot is None}
        shared = memory.scratch([list(packed)], private=True)
        uses = [[b for b in used if b not in packed] for used in self.uses]
        self.scratch = [memory.scratch(uses, private=True) | shared for _ in range(parts)]
        still = [b.invariant or i in computation.overwritten for i, b in enumerate(self.given)]
        sizes = [b.size * b.dtype.itemsize * (not stays) for b, stays in zip(self.given, still)]
        steps = [direction * parts * size for size in sizes]
        each = [job._replace(chunks=1) for job in each] if parts > 1 else each
        self.first = self.order(first, shared)
        self.parts = [self.order(each, scratch, steps) for scratch in self.scratch]
        self.all = self.runtime.side_by_side(self.parts)

    def run(self, parts: Sequence[Sequence[Array]], steps: int) -> None:
        """Each part gives the inputs and outputs of its first step."""
        native, tables = self.runtime, [(self.failed, *arrays) for arrays in parts]
        with native.turn:
            if self.threaded or len(parts) > 1:
                native.wake_helpers()
            self.all.addresses[1::2] = list(map(id, tables))
            for order in self.parts:
                order.words[REPEATS] = steps
            native.run(self.first.address, tables[0])
            native.run(self.all.address, tables[0])
