"""Lays equations out for reading: short lines, and the general step of a loop only once."""

import itertools
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..arrays import Shape
from .notation import Text, runs, time_of
from .quantities import Name
from .styles import printable
from .terms import Call, Product, Sum, Symbol, Term, parts_of, product, symbols_in, with_parts

WIDTH = 100  # characters in a line
INDENT = "    "
_ROOM = 74  # for a right-hand side, beside its name and the steps for which it holds
_BRIEF = 16  # characters; a shorter part gains nothing by a name


class Equation(NamedTuple):
    """One line of an explanation: a name, and the term that it stands for.

    If it has `times`, it holds for each of those steps of a loop, whose last step is `last`.
    """

    name: Name
    term: Term
    shape: Shape
    times: Sequence[int] = ()
    last: int = 0

    def sides(self, style: Text) -> tuple[str, str]:
        style = style.at(self.name.step, bool(self.times), self.last)
        steps = style.steps(self.times) if self.times else ""
        note = style.sign("   ") + style.bracketed(steps) if steps else ""
        return style.name(self.name), style.write(self.term)[0] + note

    def __repr__(self) -> str:
        return printable(lambda style: wrapped(" = ".join(self.sides(style))))


def wrapped(line: str, indent: str = "") -> str:
    """What no name can shorten, such as a list of numbers, goes on in the next line."""
    lines = textwrap.wrap(line, WIDTH, initial_indent=indent, subsequent_indent=indent + INDENT)
    return "\n".join(lines)


def folded(equations: Iterable[Equation]) -> list[Equation]:
    """One equation for all the neighbouring steps whose lines read the same in terms of t."""
    families: dict[Name, list[Equation]] = {}
    for equation in equations:
        families.setdefault(equation.name.family, []).append(equation)

    def template(x: Equation) -> str:
        return Text().at(x.name.step, True, x.last).write(x.term)[0]

    shown = []
    for family in families.values():
        for run, times in runs(family, lambda x: x.name.step, template):
            shown.append(run[0]._replace(times=times if len(run) > 1 else ()))
    parts: dict[Name, list[Equation]] = {}  # each goes just before the first line that uses it
    for x in shown:
        if x.name.text == "u" and x.name.number and x.name.time is not None:
            parts.setdefault(x.name.family, []).append(x)

    def after_its_parts(x: Equation) -> Iterator[Equation]:
        for name in symbols_in(x.term):
            for part in parts.pop(name.family, ()):
                yield from after_its_parts(part)
        yield x

    others = [x for x in shown if x.name.family not in parts]
    ordered = [y for x in others for y in after_its_parts(x)]
    return ordered + [x for unused in parts.values() for x in unused]


class Shortener:
    """Gives the parts of long equations names of their own, the same in each step of a loop."""

    def __init__(self, taken: Iterable[Name], last: int) -> None:
        numbers = [name.number for name in taken if name.text == "u"]
        self.numbers, self.last = itertools.count(max(numbers, default=0) + 1), last
        self.families: dict[str, int] = {}
        self.defined: dict[Name, Term] = {}

    def shortened(self, equations: Iterable[Equation]) -> list[Equation]:
        self.lines: list[Equation] = []
        for x in equations:
            term = self._fitted(x.term, x.name.step, _ROOM)
            self.lines.append(x._replace(term=term, last=self.last))
        return self.lines

    def _text(self, term: Term, now: int | None) -> str:
        return Text().at(now, True, self.last).write(term)[0]

    def _fitted(self, term: Term, now: int | None, room: int) -> Term:
        if len(self._text(term, now)) <= room:
            return term
        many = now is None and len(parts_of(term)) > 2  # then each may be a step of a loop
        parts = [self._fitted(x, time_of(x) if many else now, _ROOM) for x in parts_of(term)]
        term = with_parts(term, parts)
        while (width := len(self._text(term, now))) > room:
            shorter = self._with_names(term, now, many)
            if len(self._text(shorter, now)) >= width:
                break
            term = shorter
        return term

    def _with_names(self, term: Term, now: int | None, many: bool) -> Term:
        """The term with its widest part named or, if it has many, each line's worth of them."""
        parts = parts_of(term)
        times = [time_of(x) if many else now for x in parts]
        widths = [len(self._text(x, time)) for x, time in zip(parts, times)]
        if isinstance(term, Call) or max(widths, default=0) > _ROOM // 2:
            wide = max([_BRIEF, *widths])
            named = [self._named(x, t) if n == wide else x for x, t, n in zip(parts, times, widths)]
            return with_parts(term, named)
        count = max(_ROOM // (max(widths, default=0) + 3), 2)
        starts = range(0, len(parts), count)
        if isinstance(term, Sum):
            return Sum(tuple(self._named(Sum(term.terms[i : i + count]), now) for i in starts))
        if isinstance(term, Product):
            groups = [self._named(product(*term.factors[i : i + count]), now) for i in starts]
            return product((Product(term.coefficient), 1), *((x, 1) for x in groups))
        return term

    def _named(self, term: Term, now: int | None) -> Term:
        term = term.terms[0] if isinstance(term, Sum) and len(term.terms) == 1 else term
        if len(text := self._text(term, now)) < _BRIEF:
            return term
        if text not in self.families:
            self.families[text] = next(self.numbers)
        name = Name("u", 0, self.families[text], now)
        if self.defined.get(name, term) != term:  # it only reads the same
            name = name._replace(number=next(self.numbers))
        if name not in self.defined:
            self.defined[name] = term
            self.lines.append(Equation(name, term, term.shape, (), self.last))
        return Symbol(name, term.shape)
