"""Lets a layer say what its quantities are called, and which nodes are its own.

Only `explain` and `draw` read labels. They change no value and no gradient.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

from ..autograd.graph import Node
from ..autograd.modes import mode
from ..autograd.tensor import Tensor

F = TypeVar("F", bound=Callable[..., Any])


class Member(NamedTuple):
    """A node's part in one call of a function."""

    words: tuple[str, ...]
    is_last: bool  # whether the call makes no other node from it


class Label(NamedTuple):
    name: str = ""
    inputs: tuple[str, ...] = ()  # names for the node's arguments
    terms: str = ""  # for a mean, the name of its number of terms
    layer: Member | None = None
    abbreviation: Member | None = None


def _relabel(node: Node, **fields: Any) -> None:
    node.label = (node.label or Label())._replace(**fields)


def named(x: Tensor, name: str, *inputs: str, terms: str = "") -> Tensor:
    """Name a new result and its arguments. A name of "" is left to `explain`."""
    if x._history:
        _relabel(x._history, name=name, inputs=inputs, terms=terms)
    return x


def blocks(x: Tensor, names: Sequence[str], dim: int) -> list[Tensor]:
    """x in equal parts, which equations show as `x[name]`."""
    return [named(part, f"[{name}]") for part, name in zip(x.chunk(len(names), dim), names)]


def _marking(field: str, *words: str) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        @functools.wraps(function)
        def call(*args: Any, **options: Any) -> Any:
            if not mode.grad_enabled:
                return function(*args, **options)
            start, result = Node().age, function(*args, **options)
            stack = [x._history for x in (result if type(result) is list else [result])]
            made, used = set[Node](), set[Node | None]()
            while stack:
                if (node := stack.pop()) and node.age < start and node not in made:
                    made.add(node)
                    used.update(node.parents)
                    stack += node.parents
            for node in made:
                _relabel(node, **{field: Member(words, node not in used)})
            return result

        return cast(F, call)

    return decorate


def layer(title: str) -> Callable[[F], F]:
    """Mark a function whose nodes `draw` shows as one box."""
    return _marking("layer", title)


def abbreviated(forward: str, backward: str) -> Callable[[F], F]:
    """Mark a function of one tensor that equations show as a word, and its rules as another."""
    return _marking("abbreviation", forward, backward)
