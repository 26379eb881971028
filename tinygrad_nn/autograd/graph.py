"""The computation graph: one Node for each tensor that requires a gradient."""

import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ..arrays import Array, Index
from ..arrays.dtypes import bool_
from .executor import Value

SMALL = 64  # values of up to this many numbers outlive the backward pass, to be shown
_SMALL_MASK = SMALL**2  # such as a batch's labels, by which `explain` simplifies cross-entropy
_clock = itertools.count(-1, -1)
_AGE = operator.attrgetter("age")


class Patch(NamedTuple):
    """A gradient that is zero outside `index`. Returning one saves building the zeros."""

    values: Array
    where: Index


class Node:
    """How one value was made: `values[0] = op(*values[1:], **options)`. A leaf has no op.

    A node refers only to older nodes, and weakly to its tensor, so a graph has no cycles.
    """

    __slots__ = (
        "age", "freed", "hooks", "label", "op", "options", "origin", "owner", "parents", "values",
    )  # fmt: skip

    def __init__(
        self,
        op: Any = None,
        parents: Sequence["Node | None"] = (),
        values: Sequence[Value] = (),
        options: Any = None,
    ) -> None:
        self.op = op
        self.parents = parents  # one for each argument; None where no gradient is needed
        self.values = values
        self.options = options
        self.age: float = next(_clock)  # less for a younger node
        self.owner: Callable[[], Any] | None = None  # the tensor whose .grad is to be filled
        self.hooks: tuple[Callable[[Any], Any], ...] = ()
        self.freed = ""  # why a backward pass can no longer go through this node
        self.origin = ""  # the user's line, under detect_anomaly
        self.label: Any = None  # what a layer calls this value: see ops/labels.py

    def release(self) -> None:
        """Free the values that the rules needed. Of a large one, (shape, dtype, id) is left."""
        self.values = [
            v
            if v.size <= SMALL or (v.dtype is bool_ and v.size <= _SMALL_MASK)
            else (v.shape, v.dtype, id(v))
            for v in self.values
        ]
        self.freed = (
            "backward() has already been through this graph and freed it. Compute the result "
            "again, detach() what is carried between steps, or pass retain_graph=True at first."
        )

    def __repr__(self) -> str:
        return f"<{self.op.name if self.op else 'leaf'}>"


def ancestry(roots: Iterable[Node], inline: bool = True) -> list[Node]:
    """The roots and every node that they were computed from, oldest first.

    An executor may let one node stand for several. To `inline` is to bring those back.
    """
    found = set(roots)
    stack = list(found)
    while stack:
        for parent in stack.pop().parents:
            if parent is not None and parent not in found:
                found.add(parent)
                stack.append(parent)
    nodes = sorted(found, key=_AGE, reverse=True)
    if inline and (macros := [node for node in nodes if hasattr(node.op, "inline")]):
        uses: dict[int, Any] = {}
        for node in macros:
            node.op.inline(node, uses)
        return ancestry(nodes, inline=False)
    return nodes
