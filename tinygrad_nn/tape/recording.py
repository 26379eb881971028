"""The tape of one call: every operation is an entry, and NumPy computes each at once."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..autograd.executor import NUMPY, Executor, Value
from ..caller import users_line
from .entries import MOST_ENTRIES, Entry, ShapedByNumbers, has_index, index_as_inputs, listed

_WATCHED = 1 << 16  # elements; a larger array that a body names keeps it from being replayed anyway


class Recording(Executor):
    """Knows arrays by their ids, and keeps them all, so that none is changed or mistaken."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.inputs: list[Array] = []
        self.results: list[Array] = []
        self.slots: dict[int, int] = {}
        self.copies: list[tuple[Array, Array]] = []  # of arrays that NumPy code may change
        self.obstacle = ""  # why the entries are not all that the call did

    def stop(self, obstacle: str) -> None:
        self.obstacle = self.obstacle or obstacle
        self.inputs, self.results, self.copies = [], [], []

    def close(self) -> None:
        """A replay reads a borrowed array once, so the call must have seen it in one state."""
        if any(array.tobytes() != copy.tobytes() for array, copy in self.copies):
            self.stop("it changes a NumPy array that a tensor shares")

    def slot_of(self, array: Array) -> int:
        """The slot of a result or of an input. An array that is not yet known becomes an input."""
        if id(array) not in self.slots:
            self.inputs.append(array)
            self.slots[id(array)] = -len(self.inputs)
        return self.slots[id(array)]

    def run(
        self, function: Any, values: Any, options: Any, heavy: bool = False, tracked: bool = False
    ) -> Any:
        try:
            if has_index(options):
                function, values, options = index_as_inputs(function, values, options)
        except ShapedByNumbers:
            self.stop("it indexes by a mask, so a shape depends on the numbers")
        if len(self.entries) == MOST_ENTRIES:
            self.stop(f"it has more than {MOST_ENTRIES:,} operations")
        arrays = list(map(self.numbers, values))
        try:
            result = NUMPY.run(function, arrays, options)
        except Exception:
            self.stop("it catches an error")
            raise
        results = listed(result)
        if not self.obstacle:
            kinds = [(x.shape, x.dtype, x.size) for x in results]
            self.entries.append(Entry(function, tuple(map(self.slot_of, arrays)), options, kinds))
            inputs = [x for x in arrays if self.slots[id(x)] < 0]
            watched = inputs if function is np.copy else [x for x in inputs if x.size <= _WATCHED]
            self.copies += [(x, x.copy()) for x in watched]
            for x in results:
                self.slots.setdefault(id(x), len(self.results))
                self.results.append(x)
        return results if type(result) is list else result

    run_now = run

    def read(self, value: Value) -> Array:
        if not self.obstacle:
            self.stop(f"it reads a tensor's numbers\n  {users_line()}")
        return self.numbers(value)

    def seeded(self, new_run: bool) -> None:
        self.stop("it seeds or makes a random generator")
