"""The sequences of entries seen so far, and the rule for which of them to compile.

A sequence is compiled once NumPy has spent about as long on it as compiling will take. Both times
are estimated from counts, never measured, so the same seed goes native at the same step.
"""

from collections.abc import Sequence
from typing import Any

from ..arrays import Array
from .entries import MOST_ENTRIES, Entry
from .plan import Plan, natural_overwrites

# Estimated nanoseconds.
_NUMPY_PER_OPERAND, _NUMPY_PER_ELEMENT = 5_000, 1
_NUMPY_PER_STEP = 300_000  # of a scan
_COMPILING_PER_PROGRAM, _COMPILING_PER_OPERAND = 40_000_000, 550_000
_FIRST_OPERANDS, _FIRST_WEIGHT = 250, 3  # these cost more, since later kernels mostly repeat theirs
MOST_AT_ONCE = 16_000  # operands, or about ten seconds, that `compile` spends before NumPy has

_MOST_HELD = 1 << 26  # elements of one sequence's inputs, which the tape keeps alive
_MOST_OPERANDS = 60_000  # in the whole trie, which then takes about 20 MB
_REST = 4 * _MOST_OPERANDS  # operations that it does not learn after it has filled up
MOST_PLANS = 256
_MOST_SCANS = 1024


class Step:
    """A place in the trie: an entry, after the entries that lead to it from the root."""

    __slots__ = (
        "before", "blanks", "deferred", "elements", "entry", "full", "held", "inputs", "length",
        "next", "operands", "plans", "reads_end", "single", "slots", "visits",
    )  # fmt: skip

    def __init__(self) -> None:
        self.before: Step | None = None
        self.entry: Any = None
        self.blanks: list[Any] = []  # the fields of its results, before they are computed
        self.single = True  # whether the entry's function returns a value, and not a list
        self.next: dict[Any, Step] = {}
        self.length = self.inputs = self.slots = self.operands = self.elements = 0  # up to here
        self.held = 0  # the elements of the inputs
        self.full = False  # whether a sequence must end here
        self.deferred = False  # whether a plan lies ahead, so that the entry is put off
        self.reads_end = False  # whether no backward pass follows a read here: see Tape.deliver
        self.visits: dict[Any, int] = {}  # how often NumPy has computed each set of slots here
        self.plans: dict[Any, Plan] = {}

    def followed_by(self, entry: Entry, arrays: Sequence[Array], inputs: int) -> "Step":
        step = Step()
        step.before, step.entry, step.inputs, step.length = self, entry, inputs, self.length + 1
        step.slots = self.slots + len(entry.results)
        step.blanks = [(*kind, slot, None) for slot, kind in enumerate(entry.results, self.slots)]
        step.operands = self.operands + len(arrays) + len(entry.results)
        touched = sum(x.size for x in arrays) + sum(size for _, _, size in entry.results)
        step.elements = self.elements + touched
        new = (x.size for x, slot in zip(arrays, entry.arguments) if slot < -self.inputs)
        step.held = self.held + sum(new)
        step.full = step.length >= MOST_ENTRIES or step.held > _MOST_HELD
        return step

    def path(self) -> list["Step"]:
        """The steps from the root, which is left out, to this one."""
        steps, step = [], self
        while step.before:
            steps.append(step)
            step = step.before
        return steps[::-1]

    def entries(self) -> list[Entry]:
        return [step.entry for step in self.path()]


class Trie:
    """`patience` scales how long NumPy must have spent on a sequence before it is compiled."""

    def __init__(self) -> None:
        self.root, self.patience = Step(), 1
        self.operands = self.plans = self.rest = 0
        self.scans: dict[Any, int] = {}  # what NumPy has spent on each kind

    def plan_for(
        self, step: Step, wanted: tuple[int, ...], last: bool, inputs: list[Array], at_once: bool
    ) -> Plan | None:
        """Count a visit, and compile if it is time. Only the `last` plan may overwrite inputs."""
        key = wanted, last
        visits = step.visits[key] = step.visits.get(key, 0) + 1
        spent = visits * (step.operands * _NUMPY_PER_OPERAND + step.elements * _NUMPY_PER_ELEMENT)
        operands = step.operands + _FIRST_WEIGHT * min(step.operands, _FIRST_OPERANDS)
        price = _COMPILING_PER_PROGRAM + operands * _COMPILING_PER_OPERAND
        if not at_once and (visits < 2 or spent < self.patience * price):
            self.operands += len(wanted) * (visits == 1)
            return None
        entries = step.entries()
        overwrites = natural_overwrites(entries, inputs, wanted) if last else [None] * len(wanted)
        plan = step.plans[key] = Plan(entries, inputs, wanted, overwrites)
        self.plans += 1
        for earlier in step.path() if plan.program else ():
            earlier.deferred = True
        return plan

    def scan_is_due(self, key: Any, steps: int) -> bool:
        """Count a scan of any length. It is compiled by itself, under the same rule."""
        if len(self.scans) > _MOST_SCANS:
            self.scans.clear()
        spent = self.scans[key] = self.scans.get(key, 0) + steps * _NUMPY_PER_STEP
        return bool(spent >= self.patience * _COMPILING_PER_PROGRAM * 3)

    def learns(self) -> bool:
        return not self.rest and self.operands <= _MOST_OPERANDS

    def pass_over(self) -> None:
        """Sequences that do not repeat have filled the trie: forget them, and rest for a while."""
        if not self.rest:
            self._forget(lambda step: not step.deferred)
            self.rest = _REST
        self.rest -= 1

    def clear(self) -> None:
        self._forget(lambda step: True)
        self.plans = 0

    def _forget(self, unwanted: Any) -> None:
        self.operands, stack = 0, [self.root]
        while stack:
            step = stack.pop()
            stack += step.next.values()
            step.next = {key: later for key, later in step.next.items() if not unwanted(later)}
            step.visits.clear()
