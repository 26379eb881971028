"""Replaces objects in whatever refers to them, by searching all of memory."""

import collections
import contextlib
import functools
import gc
import types
from typing import Any

_OURS = object()  # marks the tuple of the search's own arguments, which it finds too


def replace_everywhere(olds: list[Any], news: list[Any]) -> None:
    while olds:
        given = dict(zip(map(id, olds), news))
        found = gc.get_referrers(_OURS, *olds)
        holders = [x for x in found if not (type(x) is tuple and x[0] is _OURS) and x is not olds]
        for holder in holders:
            _replace_in(holder, given)
        olds = [holder for holder in holders if isinstance(holder, tuple | frozenset)]
        news = [_rebuilt(holder, given) for holder in olds]  # these must be replaced in turn
        del found, holders


def _items(items: Any, given: dict[int, Any]) -> list[Any]:
    return [given.get(id(item), item) for item in items]


def _rebuilt(holder: Any, given: dict[int, Any]) -> Any:
    base: Any = tuple if isinstance(holder, tuple) else frozenset
    return base.__new__(type(holder), _items(holder, given))


def _replace_in(holder: Any, given: dict[int, Any]) -> None:
    match holder:
        case list() | collections.deque():
            for i, item in enumerate(_items(holder, given)):
                holder[i] = item
        case set():
            members = _items(holder, given)
            holder.clear()
            holder.update(members)
        case dict():
            _replace_in_dict(holder, given)
        case types.CellType():
            holder.cell_contents = given[id(holder.cell_contents)]
        case functools.partial():
            holder.__setstate__(tuple(_items(holder.__reduce__()[2], given)))  # type: ignore[attr-defined]
        case BaseException():
            holder.args = given.get(id(holder.args), holder.args)
        case types.FunctionType():
            holder.__defaults__ = given.get(id(holder.__defaults__), holder.__defaults__)
    for base in type(holder).__mro__:
        for slot in vars(base).values():
            with contextlib.suppress(AttributeError):  # it may be empty, or read-only
                if (
                    isinstance(slot, types.MemberDescriptorType)
                    and id(slot.__get__(holder)) in given
                ):
                    slot.__set__(holder, given[id(slot.__get__(holder))])
    if type(holder).__dictoffset__ and not isinstance(holder, type):
        _replace_in_dict(vars(holder), given)


def _replace_in_dict(holder: dict[Any, Any], given: dict[int, Any]) -> None:
    owners = gc.get_referrers(holder) if "__module__" in holder else []
    kind = next((owner for owner in owners if isinstance(owner, type)), None)
    for key, value in list(holder.items()):
        if id(value) in given and kind:  # a class caches its attributes, so it has to be told
            type.__setattr__(kind, key, given[id(value)])
        elif id(value) in given:
            dict.__setitem__(holder, key, given[id(value)])
    if not given.keys().isdisjoint(map(id, holder)):
        entries = dict(zip(_items(holder, given), holder.values()))
        holder.clear()
        holder.update(entries)
