"""The compiled function: replays a recorded call when it may, and otherwise runs the body."""

import functools
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...autograd.modes import executed_by, mode
from ...compiler import backend
from ..backward import run_backward
from ..recording import Recording
from ..tape import Tape, is_off
from .guards import Refused
from .replay import Replay
from .walk import Walk

MOST_REPLAYS = 16
_FREE_RECORDINGS = 8  # after these, recordings that are not replayed come ever more rarely
_REFUSAL = 4  # a call that cannot be replayed counts as this many of them
_REPLAYS_PER_RECORDING = 100  # so many replays save about what a recording costs
_FIRST_WAIT = 64  # calls


@dataclass
class Stats:
    traces: int = 0  # how often the body has run
    compilations: int = 0  # how many native programs it has been given
    reason: str = ""  # why the body last had to run


class Compiled:
    """What `compile` returns. Other attributes are those of the function or module."""

    compiles = True

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._caller = _Caller(function)
        self.stats, self.function = self._caller.stats, function

    def __getattr__(self, name: str) -> Any:
        if name == "function":
            raise AttributeError(name)
        return getattr(self.function, name)

    def __setattr__(self, name: str, value: Any) -> None:
        """Attributes go to the function, where the guards will see them."""
        if "function" in vars(self):
            setattr(self.function, name, value)
        else:
            vars(self)[name] = value

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        """Where this has taken its function's name, it is pickled by that name."""
        name = vars(self).get("__qualname__", "")
        found: object = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (compile, (self.function,))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._caller.call(args, kwargs, 1)[1]

    def repeat(self, times: int, *args: Any) -> None:
        """Call the function so many times, in one native loop if it can be replayed."""
        while times:
            times -= self._caller.call(args, {}, times)[0]


class _CallRecording(Recording):
    """A recording in which a backward pass is an entry too."""

    def backward(self, *arguments: Any) -> Any:
        return None if self.obstacle else run_backward(self, *arguments)


class _Caller:
    """Chooses how to make each call: by a replay, by recording the body, or on the plain tape."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.stats = function, Stats()
        self.replays: list[Replay] = []  # the latest used first
        self.debt = 0.0  # recordings that replays have not paid for
        self.wait = 0  # calls until the next recording
        self.sequences: list[Any] = []  # the entries that have been compiled, then the last seen

    def call(self, args: Any, kwargs: Any, times: int) -> tuple[int, Any]:
        """Make at least one and at most `times` calls. Gives their number, and the last result."""
        tape = mode.executor
        if type(tape) is not Tape or mode.detects_anomalies or is_off():
            self.stats.traces += 1
            return 1, self.function(*args, **kwargs)
        for replay in self.replays:
            if outcome := replay.call(args, kwargs, times):
                if replay is not self.replays[0]:
                    self.replays = sorted(self.replays, key=lambda other: other is not replay)
                if self.debt > 0:
                    self.debt -= outcome[0] / _REPLAYS_PER_RECORDING
                return outcome  # type: ignore[no-any-return]
        self.stats.traces += 1
        self.wait -= 1
        run = self._on_tape if self.wait >= 0 else self._recorded
        return 1, run(tape, args, kwargs)

    def _on_tape(self, tape: Tape, args: Any, kwargs: Any) -> Any:
        """Run the body like any other code, except that its first sequence is compiled at once."""
        plans = tape.trie.plans
        if first := not self.stats.compilations:
            tape.finish()
            tape.at_once = self.stats.compilations = 1
        result = self.function(*args, **kwargs)
        if first and not tape.results:  # the next sequence is none of this function's
            tape.at_once = 0
        self.stats.compilations += max(tape.trie.plans - plans - first, 0)
        return result

    def _recorded(self, tape: Tape, args: Any, kwargs: Any) -> Any:
        changed = self.replays and self.replays[0].guards.first_change(args, kwargs)
        self.stats.reason = f"{changed} changed" if changed else "no recorded call was like it"
        self._charge(1)
        tape.finish()
        try:
            replay = Replay(Walk(self.function, args, kwargs))
        except Refused as refusal:
            self._refused(refusal)
            replay = None
        if replay is None:  # outside the handler, so that the body's errors show no Refused
            return self._on_tape(tape, args, kwargs)
        recording = _CallRecording()
        result = executed_by(recording)(self.function)(*args, **kwargs)
        recording.close()
        try:
            replay.follow(recording, result, args, kwargs)
            if self._is_worth_compiling(recording):
                replay.compile(recording)
                known = any(replay.program is other.program for other in self.replays)
                self.stats.compilations += not known
                self.replays = [replay, *self.replays][:MOST_REPLAYS]
        except Refused as refusal:
            self._refused(refusal)
        return result

    def _is_worth_compiling(self, recording: Recording) -> bool:
        """The first sequence is, and then one that is compiled already or comes twice in a row."""
        sequence = hash(repr(recording.entries))
        worth = not self.stats.compilations or sequence in self.sequences
        self.sequences[-1:] = [sequence] * (1 + worth)
        del self.sequences[:-MOST_REPLAYS]
        return worth

    def _refused(self, refusal: Refused) -> None:
        self.stats.reason = str(refusal)
        self._charge(_REFUSAL - 1)

    def _charge(self, recordings: int) -> None:
        """Once the free ones are used up, recordings come in pairs, ever further apart."""
        self.debt += recordings
        excess = round(self.debt) - _FREE_RECORDINGS
        pair_is_over = excess % 2 == 0 or recordings > 1
        self.wait = _FIRST_WAIT << excess // 2 if excess >= 0 and pair_is_over else 0


def compile(function: Callable[..., Any]) -> Any:
    """Run a function of tensors, or a module, as native code from its first calls on.

    A whole training step can be inside. The body is skipped where that cannot change any result,
    and `.stats` tells how often and why it ran.
    """
    if not callable(function):
        raise TypeError(f"compile takes a function or a module, not a {type(function).__name__}")
    if not is_off():
        backend.build(None)  # so that the first call does not wait for LLVM to load
    return Compiled(function)
