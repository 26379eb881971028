"""Finds the steps of loops. Weights that are used again in the same way start a new step.

Each quantity in a loop gets its `time`, and a `role` that its counterparts in other steps share.
"""

import collections
from collections.abc import Sequence
from typing import Any

from .quantities import PRODUCTS, Quantity

_FEWEST_STEPS = 3  # a model that is called twice is no loop


def find_steps(graph: Sequence[Quantity]) -> None:
    roles: dict[Any, int] = {}
    seen = collections.Counter[Any]()

    def place(x: Quantity, time: int | None, *description: Any) -> None:
        seen[description, time] += 1
        x.role, x.time = (
            roles.setdefault((description, seen[description, time]), len(roles) + 1),
            time,
        )

    for key, products in _uses_of_weights(graph).items():
        loop = products[0].loop
        for time, x in enumerate(products[:: loop.options["form"].direction if loop else 1], 1):
            place(x, time, key)
    _keep_repeated(graph)
    order = {x: i for i, x in enumerate(graph)}
    for x in graph[:-1]:  # what is made in a step belongs to it
        if x.time is None and (timed := [y for y in x.inputs if y.time is not None]):
            y = max(timed, key=order.__getitem__)
            place(x, y.time, x.op, repr(x.options), y.role, x.inputs.index(y))
    _keep_repeated(graph)
    for x in reversed(graph):  # and so does what only that step uses
        if x.time is None and len(times := {y.time for y in x.users}) == 1 and None not in times:
            place(x, x.users[0].time, x.users[0].role, x.users[0].inputs.index(x))
    _keep_repeated(graph)
    _find_first_states(graph)


def _uses_of_weights(graph: Sequence[Quantity]) -> dict[Any, list[Quantity]]:
    uses = collections.defaultdict(list)
    for x in graph:
        if x.op in PRODUCTS and x.inputs:
            weights = x.operands()[1]
            *path, source = weights.origins()
            way = [(y.op, repr(y.options)) for y in (x, *path)]
            if source.is_leaf or x.loop:
                uses[source, x.loop, x.inputs.index(weights), *way].append(x)
    return {key: xs for key, xs in uses.items() if xs[0].loop or len(xs) >= _FEWEST_STEPS}


def _keep_repeated(graph: Sequence[Quantity]) -> None:
    counts = collections.Counter(x.role for x in graph)
    for x in graph:
        if counts[x.role] == 1:
            x.role = x.time = None


def _find_first_states(graph: Sequence[Quantity]) -> None:
    """What a first step is given, where the others take an earlier step's result, is h₀."""
    steps = {(x.role, x.time): x for x in graph if x.time is not None}
    for (role, time), x in list(steps.items()):
        if twin := steps.get((role, time + 1)) or steps.get((role, time - 1)):
            for own, other in zip(x.inputs, twin.inputs):
                carried = other.time is not None and other.time != twin.time
                if carried and own.time is None and own.op in ("", "index"):
                    key = other.role, time + other.time - twin.time  # type: ignore[operator]
                    if steps.setdefault(key, own) is own:
                        own.role, own.time = key
