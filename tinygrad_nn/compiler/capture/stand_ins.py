"""Puts stand-ins where a function will find its numbers and arrays, and takes them out again."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...trace import NUMBERS, Formulas, Number, Traced
from .referrers import replace_everywhere
from .snapshot import Place, Snapshot, same


class Change(NamedTuple):
    place: Place
    old: Any
    new: Any


class StandIns:
    """`put_in` and `take_out` say why the call cannot be replayed, or give ""."""

    def __init__(self, snapshot: Snapshot, formulas: Formulas) -> None:
        self.snapshot, self.formulas, self.trace = snapshot, formulas, formulas.trace
        self.numbers = [(place, place.get()) for place in snapshot.numbers if not place.passed]
        self.swapped: list[Change] = []  # by us, for stand-ins
        self.writes: list[Change] = []  # by the body, of one number for another

    def put_in(self) -> str:
        snapshot, reason = self.snapshot, ""
        varying = [place for place in snapshot.numbers if place.identity in snapshot.varying]
        for place in (*snapshot.arrays, *varying):
            value = place.get()
            if place.put is None or type(value) in (Number, Traced):
                reason = f"it reaches {place.label} in two ways"
                continue
            if type(value) in NUMBERS:
                stand_in = self.formulas.number(place.source, value)
            else:
                stand_in = self.trace.input(value.copy(), readable=True)
            self.swapped.append(Change(place, value, stand_in))
            place.put(stand_in)
        return reason

    def take_out(self) -> str:
        """A number that the body has set is noted, for a replay to set."""
        reason, swapped = "", {change.place.identity for change in self.swapped}
        for place, value, stand_in in self.swapped:
            now = _now_at(place)
            if now is stand_in and place.put:
                place.put(value)
            elif place.passed or type(now) not in (Number, *NUMBERS):
                reason = f"it changes {place.label}"
            else:
                self.writes.append(Change(place, value, now))
        for place, old in self.numbers:
            now = None if place.identity in swapped else _now_at(place)
            if type(now) in (Number, *NUMBERS) and not same(now, old):
                self.writes.append(Change(place, old, now))
        self.write()
        return reason

    def write(self, undo: bool = False) -> None:
        for place, old, new in self.writes:
            assert place.put
            place.put(old if undo else new.value if type(new) is Number else new)

    def replace_arrays(self, places: Sequence[Place]) -> None:
        """Where the body has stored a traced array, put the real thing."""
        given = {id(stand_in): value for _, value, stand_in in self.swapped}
        for place in places:
            left = place.get()
            if place.put and type(left) is Traced and left.trace is self.trace:
                place.put(given[id(left)] if id(left) in given else self.trace.compute([left])[0])

    def replace_numbers(self) -> None:
        """The same for Numbers. Any that outlives our own references has been stored somewhere."""
        self.swapped, self.writes = [], []
        left = [number for made in self.formulas.made if (number := made()) is not None]
        replace_everywhere(left, [number.value for number in left])


def _now_at(place: Place) -> Any:
    """What a place holds, or None if it has gone."""
    with contextlib.suppress(LookupError, AttributeError, TypeError, ValueError):
        return place.get()
