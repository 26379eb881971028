"""The part of a trace that has to run: what the compiler is given."""

from collections.abc import Sequence

import numpy as np

from ..trace import Traced, needed

_DTYPES = "?fd" + np.typecodes["AllInteger"]
Nodes = Sequence[Traced]
Outputs = Sequence[tuple[Traced, Traced | None]]


class Computation:
    """Each output is a node, and the input (if any) whose memory it may take over.

    In the step of a loop, the inputs that are `invariant` stay the same from step to step.
    """

    def __init__(self, outputs: Outputs, checks: Nodes, invariant: Nodes = ()) -> None:
        self.invariant = {node.number for node in invariant}
        self.outputs = [node for node, _ in outputs]
        replaced = [old for _, old in outputs if old is not None]
        recorded = needed([*self.outputs, *replaced, *checks])
        # Inputs are listed as they are first used, so the order of finding them does not matter.
        steps = [node for node in recorded if node.function is not None]
        used = [*(x for node in steps for x in node.inputs), *self.outputs, *replaced]
        self.inputs = list({x.number: x for x in used if x.function is None}.values())
        self.nodes = self.inputs + steps
        place = {node.number: i for i, node in enumerate(self.nodes)}
        self.overwritten = [None if old is None else place[old.number] for _, old in outputs]
        calls = [(node.signature, *[place[x.number] for x in node.inputs]) for node in self.nodes]
        ends = zip([place[node.number] for node in self.outputs], self.overwritten)
        self.structure = tuple(calls), tuple(ends)  # equal for computations with the same code

    @property
    def compilable(self) -> bool:
        """Whether native code has all its dtypes."""
        return all(node.dtype.isnative and node.dtype.char in _DTYPES for node in self.nodes)
