"""The compiled function: replays a recorded call when it may, and records a new one otherwise."""

import collections
import functools
import importlib.util
import os
import threading
import types
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..autograd.modes import mode
from ..trace import Number
from .capture.guards import Snapshot
from .capture.recording import Recording
from .graph import Graph

MOST_REPLAYS = MOST_PROGRAMS = 16
_PATIENCE = 8  # misses in a row, or compilations, before either is tried less eagerly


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


class Compiled:
    """What `compile` returns. Other attributes are those of the function or module."""

    compiles = True

    def __init__(self, function: Callable[..., Any]) -> None:
        from .capture.replay import MISS, replay_of
        from .native.program import Program

        functools.update_wrapper(self, function, updated=())
        self.function, self.stats = function, Stats()
        self._miss, self._replay_of, self._program = MISS, replay_of, Program
        self._replays: list[tuple[Callable[..., Any], Snapshot]] = []  # the latest used first
        self._programs: collections.OrderedDict[Any, Any] = collections.OrderedDict()
        self._met_once: collections.deque[int] = collections.deque(maxlen=256)
        self._floats: dict[Any, float] = {}  # the floats that the last trace saw, by place
        self._varying: set[Any] = set()  # places whose float has been seen to change
        self._captured: dict[int, Any] = {}
        self._misses, self._impure, self._light = 0, "", False

    def __getattr__(self, name: str) -> Any:
        if name == "function":
            raise AttributeError(name)
        return getattr(self.function, name)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return compile, (self.function,)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.repeat(1, args, kwargs)

    def repeat(self, times: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call the function `times` times, in one native loop if it can be replayed."""
        with _Turn.lock:
            while not (_Turn.tracing or mode.hunting_nans):
                for entry in self._replays:
                    result = entry[0](args, kwargs, times)
                    if result is not self._miss:
                        if entry is not self._replays[0]:
                            self._replays.sort(key=lambda other: other is not entry)
                        self._misses = 0
                        return result
                result = self._trace(list(args), dict(kwargs))
                if not (times := times - 1):
                    return result
            return [self.function(*args, **kwargs) for _ in range(times)][-1]

    def _trace(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        self.stats.traces += 1
        self._misses += 1
        guarded = self._misses <= _PATIENCE or self._misses.bit_count() == 1
        if self._light and not guarded:  # tracing it at every call would cost more than it saves
            return self.function(*args, **kwargs)
        if guarded:
            self.stats.reason = self._impure or self._why_missed(args, kwargs)
        snapshot = self._snapshot(args, kwargs) if guarded else self._quick_snapshot(args, kwargs)
        recording = Recording(snapshot, substitute=not self._impure)
        try:
            _Turn.tracing = True
            recording.record(self.function, args, kwargs)
            graph = recording.collect()
            program, self._light = self._program_for(graph), graph.light
            outputs = (program or graph)([recording.trace.values[x.number] for x in graph.inputs])
            result = recording.finish(outputs)
        except BaseException:
            recording.roll_back()
            raise
        else:
            recording.check_effects(args, kwargs)
            if guarded:
                self._remember(recording, graph, program, bool(self._impure))
            return result
        finally:
            _Turn.tracing = False
            if recording.swapped:
                self._clear_stand_ins(recording, args, kwargs)
            recording.trace.close()

    def _why_missed(self, args: list[Any], kwargs: dict[str, Any]) -> str:
        if not self._replays:
            return "it was called for the first time"
        return f"{self._replays[0][1].first_change(args, kwargs) or 'a tensor or a number'} changed"

    def _snapshot(self, args: list[Any], kwargs: dict[str, Any]) -> Snapshot:
        """Walk what the call can reach. A float that has changed since last time is left free."""
        for _ in range(2):
            snapshot = Snapshot(args, kwargs, set() if self._impure else set(self._varying))
            snapshot.walk(self.function)
            floats = {place.identity: place.get() for place in snapshot.floats}
            changed = {
                key for key, value in floats.items() if self._floats.get(key, value) != value
            }
            varying = (self._varying | changed) if "type" not in snapshot.names else set()
            self._floats, settled = floats, varying == self._varying
            self._varying = varying & floats.keys() if len(varying) > 1024 else varying
            if settled:
                break
        self._captured = {key: x for key, x in snapshot.tensors.items() if not x[1].passed}
        return snapshot

    def _quick_snapshot(self, args: list[Any], kwargs: dict[str, Any]) -> Snapshot:
        """For a body that keeps having to run: no guards, and the tensors found before."""
        snapshot = Snapshot(args, kwargs, ())
        snapshot.tensors |= self._captured
        snapshot.opaque = self.stats.reason
        return snapshot

    def _program_for(self, graph: Graph) -> Any:
        """Native code for the graph, or None to run it in NumPy."""
        program = self._programs.get(graph.structure)
        if program is None:
            key = hash(graph.structure)
            # When graphs keep changing, only one that comes back is worth compiling.
            if not graph.compilable or (
                self.stats.compilations >= _PATIENCE and key not in self._met_once
            ):
                self._met_once.append(key)
                return None
            program = self._programs[graph.structure] = self._program(graph)
            self.stats.compilations += 1
            if len(self._programs) > MOST_PROGRAMS:
                self._programs.popitem(last=False)
        self._programs.move_to_end(graph.structure)
        return program

    def _remember(self, recording: Recording, graph: Graph, program: Any, was_impure: bool) -> None:
        self._impure = recording.impure
        if recording.impure:
            self.stats.reason = recording.impure
        elif program and not (was_impure and recording.snapshot.arrays):
            entry = self._replay_of(recording, graph, program), recording.snapshot.checks_only()
            self._replays = [entry, *self._replays][:MOST_REPLAYS]

    def _clear_stand_ins(
        self, recording: Recording, args: list[Any], kwargs: dict[str, Any]
    ) -> None:
        """Where the body stored a stand-in for a float or an array, put the real thing."""
        snapshot = Snapshot(args, kwargs, ())
        snapshot.walk(self.function)
        for place in snapshot.stand_ins:
            left = place.get()
            real = (
                left.value
                if type(left) is Number
                else recording.trace.values.get(left.number, left)
            )
            if place.put:
                place.put(real)


def compile(function: Callable[..., Any]) -> Any:
    """Run a function of tensors, or a module, as native code, with the results of eager code.

    A whole training step can be inside, with `backward()` and the optimiser. The body may not read
    a tensor's numbers (`item()`, `if loss > 0`). `.stats` tells how often and why the body ran.
    """
    if not callable(function):
        raise TypeError(f"compile takes a function or a module, not a {type(function).__name__}")
    if importlib.util.find_spec("llvmlite") is None:
        return _Eager(function)
    return Compiled(function)


class _Eager(Compiled):
    """Stands in when llvmlite is not installed."""

    def __init__(self, function: Callable[..., Any]) -> None:
        _warn_of_missing_llvmlite()
        self.function, self.stats = function, Stats(reason="llvmlite is not installed")

    def repeat(self, times: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self.stats.traces += times
        return [self.function(*args, **kwargs) for _ in range(times)][-1]


@functools.cache
def _warn_of_missing_llvmlite() -> None:
    warnings.warn(
        "llvmlite is not installed, so tn.compile runs eagerly. For native speed, install the "
        "'jit' extra or `pip install llvmlite`.",
        stacklevel=4,
    )
