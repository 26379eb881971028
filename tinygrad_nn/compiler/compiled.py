"""The compiled function: replays a recorded call when it may, and records a new one otherwise."""

import collections
import functools
import math
import os
import threading
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..autograd.modes import mode
from . import backend
from .capture.recording import Recording
from .capture.snapshot import MISS, Checks, Snapshot
from .capture.walk import Walk
from .graph import Graph

MOST_REPLAYS = MOST_PROGRAMS = 16
_PATIENCE = 8  # misses in a row, or compilations, before either is tried less eagerly
_LARGEST_SHARED = 4 << 20  # bytes of scratch memory
_shared: collections.OrderedDict[Any, Any] = collections.OrderedDict()


class _Turn:
    """Compiled calls take turns: tracing swaps the arrays of tensors that they may share."""

    lock = threading.RLock()
    tracing = False


def _after_fork() -> None:
    _Turn.lock, _Turn.tracing = threading.RLock(), False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@dataclass
class Stats:
    traces: int = 0  # how often the body has run
    compilations: int = 0  # how often native code has been made
    reason: str = ""  # why the body last had to run


@dataclass(slots=True)
class _Replay:
    call: Callable[..., Any]
    checks: Checks
    repeats: bool  # whether native code may repeat it: it leaves Python's numbers alone


class Compiled:
    """What `compile` returns. Other attributes are those of the function or module."""

    compiles = True
    shares = False  # whether its small programs outlive it, for the next call of `fit`
    on_read: Any = None  # told, in place of an error, when the body reads a tensor's numbers

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self.stats = Stats()
        self._native = True  # until the backend fails
        self._replays: list[_Replay] = []  # the latest used first
        self._programs: collections.OrderedDict[Any, Any] = collections.OrderedDict()
        self._met_once: collections.deque[int] = collections.deque(maxlen=256)
        self._numbers: dict[Any, float] = {}  # those that the last trace saw, by place
        self._varying: set[Any] = set()  # places whose number has been seen to change
        self._captured: dict[int, Any] = {}
        self._misses, self._impure, self._light = 0, "", False
        self.function = function

    def __getattr__(self, name: str) -> Any:
        if name == "function":
            raise AttributeError(name)
        return getattr(self.function, name)

    def __setattr__(self, name: str, value: Any) -> None:
        ours = "function" not in vars(self) or name in vars(self) or name in vars(Compiled)
        if ours:
            vars(self)[name] = value
        else:  # where the guards will see it
            setattr(self.function, name, value)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return compile, (self.function,)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.repeat(1, args, kwargs)

    def repeat(self, times: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call the function `times` times, in one native loop if it can be replayed."""
        with _Turn.lock:
            while self._native and not (_Turn.tracing or mode.hunting_nans):
                for replay in self._replays:
                    done = times if replay.repeats else 1
                    if (result := replay.call(args, kwargs, done)) is not MISS:
                        if replay is not self._replays[0]:
                            self._replays.sort(key=lambda other: other is not replay)
                        self._misses = 0
                        break
                else:
                    try:
                        _Turn.tracing, done = True, 1
                        result = self._trace(list(args), dict(kwargs))
                    finally:
                        _Turn.tracing = False
                if not (times := times - done):
                    return result
            if not self._native:
                self.stats.traces += times
                self.stats.reason = "native code could not be built"
            return repeat_eagerly(self.function, times, args, kwargs)

    def _trace(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Run the body. After many misses in a row, guards are only tried at every power of 4."""
        self.stats.traces += 1
        self._misses += 1
        guarded = self._misses <= _PATIENCE or math.log2(self._misses) % 2 == 0
        if guarded:
            self.stats.reason = self._impure or self._why_missed(args, kwargs)
            return self._record(self._walk(args, kwargs), args, kwargs)
        if self._light:  # tracing it at every call would cost more than it saves
            return self.function(*args, **kwargs)
        snapshot = Snapshot(args, kwargs, ())
        snapshot.tensors |= self._captured
        snapshot.opaque = self._impure or self.stats.reason
        return self._record(snapshot, args, kwargs)

    def _record(self, snapshot: Snapshot, args: list[Any], kwargs: dict[str, Any]) -> Any:
        recording = Recording(snapshot)
        recording.trace.on_read = self.on_read or recording.trace.on_read
        try:
            graph = recording.record(self.function, args, kwargs)
            once = bool(recording.trace.spoiled)  # such a graph may never come again
            program, self._light = None if once else self._program_for(graph), once or graph.light
            inputs = [recording.trace.values[x.number] for x in graph.inputs]
            result = recording.finish((program or graph)(inputs))
        except BaseException:
            recording.roll_back()
            raise
        else:
            if recording.error:
                raise recording.error
            recording.check_effects(args, kwargs)
            if isinstance(snapshot, Walk):
                self._impure = recording.impure
                self.stats.reason = recording.impure or self.stats.reason
            if program and not recording.impure:
                from .capture.replay import replay_of  # it imports llvmlite

                call = replay_of(recording, graph, program)
                replay = _Replay(call, snapshot.checks, not recording.stand_ins.writes)
                self._replays = [replay, *self._replays][:MOST_REPLAYS]
            return result
        finally:
            if snapshot.arrays and recording.stand_ins.swapped:
                recording.stand_ins.replace_arrays(Walk(self.function, args, kwargs, ()).stand_ins)
            recording.close()

    def _why_missed(self, args: list[Any], kwargs: dict[str, Any]) -> str:
        if not self._replays:
            return "it was called for the first time"
        changed = self._replays[0].checks.first_change(args, kwargs)
        return f"{changed or 'a tensor or a number'} changed"

    def _walk(self, args: list[Any], kwargs: dict[str, Any]) -> Walk:
        """Guard what the call can reach. A number that has been seen to change is left free."""
        walk = Walk(self.function, args, kwargs, self._varying)
        numbers = {place.identity: place.get() for place in walk.numbers}
        changed = {key for key, value in numbers.items() if self._numbers.get(key, value) != value}
        # `type` would tell a stand-in from a number, and a body with effects might keep one.
        free = set() if self._impure or "type" in walk.names else self._varying | changed
        self._numbers = numbers
        if free != self._varying:
            self._varying = free & numbers.keys() if len(free) > 1024 else free
            walk = Walk(self.function, args, kwargs, self._varying)
        self._captured = {key: x for key, x in walk.tensors.items() if not x[1].passed}
        return walk

    def _program_for(self, graph: Graph) -> Any:
        """Native code for the graph, or None to run it in NumPy."""
        program = self._programs.get(graph.structure)
        if program is None and self.shares:
            program = _shared.get(graph.structure)
        if program is None:
            key = hash(graph.structure)
            # When graphs keep changing, only one that comes back is worth compiling.
            if not graph.compilable or (
                self.stats.compilations >= _PATIENCE and key not in self._met_once
            ):
                self._met_once.append(key)
                return None
            if (program := backend.build(graph)) is None:
                self._native = False
                return None
            self.stats.compilations += 1
        _keep(self._programs, graph.structure, program)
        if self.shares and program.scratch_bytes < _LARGEST_SHARED:
            _keep(_shared, graph.structure, program)
        return program


def repeat_eagerly(
    function: Callable[..., Any], times: int, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Call the function `times` times, and give the last result."""
    for _ in range(times - 1):
        function(*args, **kwargs)
    return function(*args, **kwargs)


def _keep(programs: collections.OrderedDict[Any, Any], structure: Any, program: Any) -> None:
    programs[structure] = program
    programs.move_to_end(structure)
    if len(programs) > MOST_PROGRAMS:
        programs.popitem(last=False)


def compile(function: Callable[..., Any]) -> Any:
    """Run a function of tensors, or a module, as native code, with the results of eager code.

    A whole training step can be inside, with `backward()` and the optimiser. The body may not read
    a tensor's numbers (`item()`, `if loss > 0`). `.stats` tells how often and why the body ran.
    """
    if not callable(function):
        raise TypeError(f"compile takes a function or a module, not a {type(function).__name__}")
    return Compiled(function)
