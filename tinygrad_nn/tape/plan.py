"""Native code for a sequence of entries, and how the tape's arrays are handed to it."""

import collections
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import Array
from ..caller import noted_if_slow
from ..compiler import Computation, backend, memory
from ..trace import Trace, TraceError
from .entries import Entries, Schedule, Slots

_MOST_SHARED = 16  # programs that are kept for other threads, functions and runs to use again
_shared: collections.OrderedDict[Any, Any] = collections.OrderedDict()


class Plan:
    """Computes the slots `wanted`. Those in `overwrites` take the memory of the input named there.

    `program` is None if there is no native code for the entries.
    """

    @noted_if_slow("compiling to native code, which takes a while for so large a model")
    def __init__(self, entries: Entries, inputs: Any, wanted: Slots, overwrites: Any) -> None:
        self.program: Any = None
        trace = Trace()
        try:
            given = [trace.input(x) for x in inputs]
            outputs = [trace.lift(x) for x in Schedule(entries, wanted)(*given)]
            replaced = [None if i is None else given[i] for i in overwrites]
            computation = Computation(list(zip(outputs, replaced)), trace.checks)
            # The program's inputs, as places among the tape's inputs and then the constants.
            made = [x.number for x in computation.inputs if x.number >= len(inputs)]
            self.constants = [np.ascontiguousarray(trace.values[number]) for number in made]
            places = {number: len(inputs) + i for i, number in enumerate(made)}
            self.sources = [places.get(x.number, x.number) for x in computation.inputs]
            self.overwritten = [i for i in overwrites if i is not None]
            self.fresh = [(x.shape, x.dtype) for x, old in zip(outputs, replaced) if old is None]
            self.program = _program_for(computation)
        except TraceError:
            pass
        finally:
            trace.close()

    def bind(self, inputs: list[Array]) -> tuple[list[Array], list[Array]]:
        """The arrays to run the program on, and those of them that will hold the results."""
        shared = [i for i in self.overwritten if not memory.may_overwrite(inputs[i])]
        pool = inputs + self.constants
        for i in shared:
            pool[i] = memory.copy(pool[i])
        arrays = [np.asarray(pool[i], order="C") for i in self.sources]
        arrays += itertools.starmap(np.empty, self.fresh)
        return arrays, [arrays[i] for i in self.program.outputs]


def _program_for(computation: Computation) -> Any:
    if (program := _shared.pop(computation.structure, False)) is False:
        program = backend.build(computation) if computation.compilable else None
    _shared[computation.structure] = program
    if len(_shared) > _MOST_SHARED:
        _shared.popitem(last=False)
    return program


def natural_overwrites(entries: Entries, inputs: list[Array], wanted: Slots) -> list[int | None]:
    """For each wanted slot, the input that it is most likely the next value of, if there is one.

    An entry's nth result follows from its nth argument, as in `p - step` and in an optimiser.
    """
    origins: dict[int, int] = {-1 - i: i for i in range(len(inputs))}
    slot = 0
    for entry in entries:
        for k, (argument, (shape, dtype, _)) in enumerate(zip(entry.arguments, entry.results)):
            i = origins.get(argument)
            if i is not None and (inputs[i].shape, inputs[i].dtype) == (shape, dtype):
                origins[slot + k] = i
        slot += len(entry.results)
    latest: Mapping[int | None, int] = {origins.get(slot): slot for slot in wanted}
    return [origins.get(slot) if latest[origins.get(slot)] == slot else None for slot in wanted]
