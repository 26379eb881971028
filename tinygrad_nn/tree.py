"""Nested lists, tuples and dicts."""

import copy
from collections.abc import Callable
from typing import Any


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same nesting, with `function` applied to everything that is not such a container."""
    if isinstance(tree, dict):
        mapped = copy.copy(tree)
        mapped.update({key: map_leaves(function, item) for key, item in tree.items()})
        return mapped
    if isinstance(tree, list | tuple):
        items = [map_leaves(function, item) for item in tree]
        return getattr(tree, "_make", type(tree))(items)
    return function(tree)


def leaves(tree: Any) -> list[Any]:
    """What the containers hold, in order."""
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def refill(tree: Any, values: Any) -> Any:
    """The same nesting around other leaves."""
    remaining = iter(values)
    return map_leaves(lambda _: next(remaining), tree)
