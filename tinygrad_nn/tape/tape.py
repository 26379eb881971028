"""The executor that notes each operation, and puts off those that native code is ready for.

Each operation takes a step down the trie. Where no plan lies ahead NumPy computes it at once, so
its errors and warnings come from its own line, and the trie learns the shapes of its results.
"""

import collections
import itertools
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arrays import Array, Shape
from ..arrays.dtypes import DType
from ..autograd import modes
from ..autograd.executor import NUMPY, Executor, Value
from ..autograd.modes import mode
from ..autograd.tensor import wrap
from ..compiler import backend
from .backward import run_backward
from .entries import Entry, Schedule, ShapedByNumbers, has_index, index_as_inputs, listed
from .macro import run_macro
from .scan import run_scan
from .trie import MOST_AT_ONCE, MOST_PLANS, Step, Trie

_EXECUTIONS = "auto", "numpy", "native"
_CHEAPER_TO_RECOMPUTE = 1 << 19  # elements of an activation, such as a convolution's windows
_LATEST_STEPS = 4  # of the optimiser; a sequence that led to none of them counts as irregular
_MOST_RUNS = 4  # whose tries are kept
_run_numbers = itertools.count(1)
execution = "auto"


def set_execution(way: str) -> None:
    """Choose how operations run, in every thread.

    "auto" compiles the sequences of operations that repeat often enough, "native" compiles each at
    first sight, and "numpy" compiles nothing. The variable TINYGRAD_NN_EXECUTION gives the default.
    """
    global execution
    if way not in _EXECUTIONS:
        raise ValueError(f"the execution must be one of {_EXECUTIONS}, not {way!r}")
    mode.executor.seeded(new_run=True)
    execution = way


def is_off() -> bool:
    return execution == "numpy" or backend.is_missing


class Pending:
    """A result on a tape. It has its `array` once that is computed, and then leaves the tape."""

    __slots__ = ("__weakref__", "array", "dtype", "shape", "size", "slot", "tape")
    shape: Shape
    dtype: DType
    size: int
    array: Array
    slot: int
    tape: "Tape | None"

    def read(self) -> Array:
        if tape := self.tape:
            tape.deliver(self)
        return self.array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.read(), dtype, copy=copy)


class _OnAnotherTape(Exception):
    """Another thread has put off a value. It is read with this tape unlocked."""


def _gone() -> None:
    """Stands for a weak reference to nothing."""


def _on_tensors(arrays: Any, nodes: Any, *, function: Callable[..., Any], **options: Any) -> Any:
    return function(*map(wrap, arrays, nodes), **options)


class Tape(Executor):
    """One thread's present sequence of operations, and the trie of its earlier ones."""

    def __init__(self) -> None:
        self.lock, self.tries = threading.RLock(), dict[int, Trie]()
        self.at_once = 0  # how many of the next sequences to compile at first sight
        self.running: Any = None  # what `_settle` needs, while native code runs
        self._resume(next(_run_numbers))

    def _begin(self) -> None:
        self.inputs: list[Array] = []
        self.places: dict[int, int] = {}  # the slot of each input, by its id
        self.results: list[weakref.ref[Pending]] = []
        self.layers: set[Any] = set()  # each kind of layer, with the id of each of its inputs
        self.latest_node: Callable[[], object] = _gone  # its value, while it is alive
        self.graph_open = self.differentiated = False  # before and after a backward pass
        self.read_at: Step | None = None
        self.step = self.trie.root

    # Recording

    def run(
        self, function: Any, values: Any, options: Any, heavy: bool = False, tracked: bool = False
    ) -> Any:
        """A sequence starts at a layer or a node. Preparing data, which varies, stays off it."""
        if not (heavy or tracked) or execution == "numpy" or backend.is_missing:
            for x in values:
                if type(x) is Pending and x.tape is self:
                    break
            else:
                return NUMPY.run(function, values, options)
        if self.step.full or (tracked and self.differentiated):
            self.finish()
        inferring = self.graph_open if tracked else not self.differentiated
        if heavy and inferring and not self.latest_node():
            self._note_layer(function, values)
        try:
            if options and has_index(options):
                function, values, options = index_as_inputs(function, values, options)
            with self.lock:
                result = self._record(function, values, options)
        except ShapedByNumbers:
            return NUMPY.run(function, values, options)
        except _OnAnotherTape as error:
            error.args[0].read()
            return self.run(function, values, options, heavy, tracked)
        if tracked:
            self.graph_open, self.latest_node = True, self.results[-1] if self.results else _gone
        return result

    def _note_layer(self, function: Any, values: Sequence[Value]) -> None:
        """Outside a graph, a layer that meets its weights again starts the next round of a loop."""
        arrays = [x.array if type(x) is Pending and not x.tape else x for x in values]
        uses = {(function, id(x)) for x in arrays if type(x) is np.ndarray}
        uses |= {(function, x.slot) for x in arrays[1:] if type(x) is Pending}  # new weights
        if not uses.isdisjoint(self.layers):
            self.finish()
        self.layers |= uses

    def _record(self, function: Any, values: Sequence[Value], options: dict[str, Any]) -> Any:
        inputs, places, results, before = self.inputs, self.places, self.results, self.step
        if len(inputs) != before.inputs or len(results) != before.slots:
            self._rewind()
        key: list[Any] = [function]
        for x in values:
            if type(x) is Pending:
                if x.tape is self:
                    key.append(x.slot)
                    continue
                if x.array is None:
                    raise _OnAnotherTape(x)
                x = x.array
            if place := places.get(id(x)):
                key.append(place)
            else:
                inputs.append(x)
                places[id(x)] = -len(inputs)
                key.append((x.shape, x.dtype))
        if options:
            key += options.items()
        step, arrays = before.next.get(tuple(key)), None
        if step is None or not step.deferred:
            if step is None and not self.trie.learns():
                return self._unrecorded(function, values, options)
            step, arrays = self._run_at_once(tuple(key), step, function, values, options)
        made: list[Pending] = []
        for blank in step.blanks:
            made.append(x := Pending())
            x.shape, x.dtype, x.size, x.slot, x.array = blank
            x.tape = self
        for x, array in zip(made, arrays or ()):
            x.array = array
        results += map(weakref.ref, made)
        self.step = step
        return made[0] if step.single else made

    def _rewind(self) -> None:
        """Drop what an operation left behind when an error or Ctrl-C cut it short."""
        for x in self.inputs[self.step.inputs :]:
            self.places.pop(id(x), None)
        del self.inputs[self.step.inputs :], self.results[self.step.slots :]

    def _run_at_once(self, key: Any, step: Any, function: Any, values: Any, options: Any) -> Any:
        """The step, which is made if it is new, and the results by NumPy."""
        if self.step.deferred:  # the sequence has left the paths that lead to plans
            missing = [x for x in self._alive() if x.array is None]
            for x, array in zip(missing, self._by_numpy(missing)):
                x.array = array
        arrays = [x.array if type(x) is Pending else x for x in values]
        result = function(*arrays, **options)
        results = listed(result)
        if step is None:
            slots = [p if type(p) is int else self.places[id(x)] for p, x in zip(key[1:], arrays)]
            kinds = [(x.shape, x.dtype, x.size) for x in results]
            entry = Entry(function, tuple(slots), options, kinds)
            step = self.step.followed_by(entry, arrays, len(self.inputs))
            step.single, self.step.next[key] = type(result) is not list, step
            self.trie.operands += len(arrays)
        return step, results

    def _unrecorded(self, function: Any, values: Sequence[Value], options: dict[str, Any]) -> Any:
        """Run an operation that the trie will not learn."""
        self.finish()
        self.trie.pass_over()
        result = NUMPY.run(function, values, options)
        return listed(result) if type(result) is list else result

    def call(self, function: Callable[..., Any], tensors: Any, options: dict[str, Any]) -> Any:
        if is_off() or mode.detects_anomalies:
            return function(*tensors, **options)
        values = [x._storage.value for x in tensors]
        parents = [x._node for x in tensors] if mode.grad_enabled else [None] * len(values)
        return run_macro(self, _on_tensors, values, parents, {"function": function, **options})

    def backward(self, seeds: Any, inputs: Any, retain: bool, create: bool) -> Any:
        if is_off() or mode.detects_anomalies:
            return None
        gradients = run_backward(self, seeds, inputs, retain, create)
        if gradients is not None and not create:
            self.graph_open, self.differentiated, self.read_at = False, True, None
        return gradients

    def scan(self, scan: Any, arrays: Any, results: Any, at_once: bool) -> bool:
        key = scan, scan.kinds(arrays, len(arrays[0]))
        due = self.trie.scan_is_due(key, len(results[0]))
        wanted = due or at_once or execution == "native"
        possible = not is_off() and all(x.size for x in arrays)
        return wanted and possible and run_scan(scan, arrays, results)

    def seeded(self, new_run: bool) -> None:
        """Each run has a trie of its own, so that the same seed goes native at the same steps."""
        if new_run:
            self.finish()
            self._resume(next(_run_numbers))

    def before_step(self) -> None:
        """Where the sequences vary, as lengths do, the update that they share is one by itself."""
        step, eager = self.step, self.at_once or execution == "native"
        regular = not step.plans and (eager or step in self.latest)
        if not (regular or any(later.deferred for later in step.next.values())):
            self.finish()
        self.latest.append(step)

    def after_step(self, run_number: int) -> None:
        """A step ends a sequence. If a seed has come between, its optimiser's run goes on."""
        self.finish()
        if run_number != self.run_number and run_number in self.tries:
            self._resume(run_number)

    def _resume(self, run_number: int) -> None:
        with self.lock:
            known = run_number in self.tries
            self.trie = self.tries[run_number] = self.tries.pop(run_number) if known else Trie()
            self.run_number, self.at_once = run_number, 0
            self.latest = collections.deque[Step](maxlen=_LATEST_STEPS)
            if len(self.tries) > _MOST_RUNS:
                self.tries.pop(next(iter(self.tries))).clear()
            self._begin()

    # Computing

    def _alive(self) -> list[Pending]:
        references = self.results[: self.step.slots]
        return [x for reference in references if (x := reference()) is not None and x.tape]

    def _by_numpy(self, wanted: Sequence[Pending]) -> list[Array]:
        slots = [x.slot for x in wanted]
        return Schedule(self.step.entries(), slots)(*self.inputs) if wanted else []

    def deliver(self, value: Pending) -> None:
        """Compute a value that is being read, which usually ends the sequence.

        Before a backward pass, large activations are rather computed again than stored.
        """
        with self.lock:
            self._settle()
            if value.tape is not self:
                return
            if self.graph_open and not self.read_at and not self.step.reads_end:
                alive = self._alive()
                wanted = [x for x in alive if x is value or x.size < _CHEAPER_TO_RECOMPUTE]
                if len(wanted) < len(alive):
                    self.read_at = self.step
                    return self._compute(wanted, last=False)
            self.finish()

    def finish(self) -> None:
        """Compute every result that is still alive, and begin a new sequence."""
        with self.lock:
            if self.running:
                self._settle()
            if self.read_at:
                self.read_at.reads_end = True
            self._compute(self._alive(), last=True)
            if self.trie.plans > MOST_PLANS:
                self.trie.clear()
                self.trie.patience *= 2

    def _compute(self, wanted: list[Pending], last: bool) -> None:
        step, slots = self.step, tuple([x.slot for x in wanted])
        plan = step.plans.get((slots, last))
        if len(self.inputs) != step.inputs:
            self._rewind()
        if plan is None and wanted:
            at_once = execution == "native" or (self.at_once > 0 and step.operands <= MOST_AT_ONCE)
            plan = self.trie.plan_for(step, slots, last, self.inputs, at_once)
        if self.at_once and wanted:
            self.at_once -= 1
        passes: list[int] = []
        try:  # once inputs are overwritten, even Ctrl-C must not lose the results
            if plan and plan.program:
                arrays, results = plan.bind(self.inputs)
                self.running = passes, wanted, results, last
                plan.program.run(arrays, 1, passes)
            if passes != [1]:
                missing = any(x.array is None for x in wanted)
                results = self._by_numpy(wanted) if missing else [x.array for x in wanted]
                self.running = [1], wanted, results, last
            self._settle()
        except BaseException:
            self._settle()
            raise

    def _settle(self) -> None:
        """If a computation has ended, hand out its results. It is safe to do so twice."""
        if self.running and self.running[0] == [1]:
            _, wanted, results, last = self.running
            for x, array in zip(wanted, results):
                x.array, x.tape = array, None
            if last:
                self._begin()
            self.running = None


modes.default_executor = Tape
mode.executor = Tape()
set_execution(os.environ.get("TINYGRAD_NN_EXECUTION") or "auto")
