"""Writes terms as Unicode text."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, Self

from ..arrays import Sliding
from ..arrays.contraction import letters
from .quantities import UNSHOWN, Name
from .terms import Call, Product, Sum, Symbol, Term, negative, symbols_in

# How tightly a piece of notation holds together.
SUM, PRODUCT, MATRIX, RAISED, ATOM = range(5)
Written = tuple[str, int]

_ABOVE = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_BELOW = str.maketrans("0123456789t+-", "₀₁₂₃₄₅₆₇₈₉ₜ₊₋")
_OWN_NAMES = {"σ²", "σ⁻¹", "x̂", "z̃", "√dₖ", "b′"}  # which are more than a letter
_FUNCTIONS = {"logistic": "σ", "maximum": "max", "minimum": "min", "absolute": "abs"}
_FUNCTIONS |= {"log_softmax": "log softmax", "concatenate": "join"}
_REDUCTIONS = "total", "max", "min"
_RELATIONS = {"equal": "=", "not_equal": "≠", "less": "<", "less_equal": "≤", "greater": ">"}
_RELATIONS |= {"greater_equal": "≥", "bitwise_and": "∧", "bitwise_or": "∨"}


def time_of(term: Term) -> int | None:
    """The step of a loop that a term belongs to: that of its first gradient, if it has one."""
    names = [name for name in symbols_in(term) if name.step is not None]
    return max(names, key=lambda name: bool(name.of or name.text == "δ")).step if names else None


def runs(
    items: Iterable[Any], time: Callable[[Any], int | None], template: Callable[[Any], str]
) -> list[tuple[list[Any], list[int]]]:
    """Gather the items of neighbouring steps that read alike. Each run comes with its steps."""
    found: list[tuple[list[Any], list[int]]] = []
    latest: dict[str, tuple[list[Any], list[int]]] = {}
    for item in items:
        if (step := time(item)) is None:
            found.append(([item], []))
            continue
        members, steps = latest.get(key := template(item), ([], []))
        if not steps or abs(step - steps[-1]) != 1 or step in steps[-2:]:
            found.append(([], []))
            members, steps = latest[key] = found[-1]
        members.append(item)
        steps.append(step)
    return [(members, sorted(steps)) for members, steps in found]


class Text:
    """Writes terms as Unicode text. Other styles override the small methods at the top."""

    FRACTION = PRODUCT  # how tightly one holds together
    now: int | None = None  # the step of a loop that is being written
    general = False  # whether that is called t
    last = 0  # the step that is called T

    def sign(self, symbol: str) -> str:
        return symbol

    def word(self, text: str) -> str:
        return "".join(c if c.isprintable() else " " for c in text)

    def above(self, base: str, script: str) -> str:
        whole = script.lstrip("-").isdigit()
        return base + (
            "ᵀ" if script == "T" else script.translate(_ABOVE) if whole else f"^{script}"
        )

    def below(self, base: str, script: str) -> str:
        if set(script) <= set("0123456789t+-,") and (script.isdigit() or "t" in script):
            return base + script.translate(_BELOW)
        return f"{base}_{script}" if script.isalnum() else f"{base}_({script})"

    def scripted(self, base: str, above: str, below: str) -> str:
        base = self.above(base, above) if above else base
        return self.below(base, below) if below else base

    def root(self, radicand: Written) -> Written:
        return "√" + self.held(radicand, ATOM), RAISED

    def indexed(self, base: str, index: str) -> str:
        return f"{base}[{index}]"

    def bracketed(self, text: str, brackets: str = "()") -> str:
        return brackets[0] + text + brackets[1]

    def fraction(self, top: Written, bottom: Written) -> Written:
        return f"{self.held(top, MATRIX)}/{self.held(bottom, RAISED)}", PRODUCT

    def held(self, written: Written, least: int) -> str:
        return written[0] if written[1] >= least else self.bracketed(written[0])

    def at(self, now: int | None, general: bool, last: int) -> Self:
        """This style, for writing a step of a loop."""
        style = copy.copy(self)
        style.now, style.general, style.last = now, general, last
        return style

    def time(self, step: int) -> str:
        if self.general and self.now is not None and abs(step - self.now) <= 1:
            return ("t-1", "t", "t+1")[step - self.now + 1]
        return {0: "T", 1: "T+1"}.get(step - self.last, str(step)) if self.last else str(step)

    def steps(self, times: Sequence[int]) -> str:
        """Which steps these are; or nothing, if they are all."""
        ends, last = (times[0], times[-1]), self.last
        usual = {(1, last): "", (1, last - 1): "t < T", (2, last): "t > 1"}
        return usual.get(ends, f"t = {ends[0]} {self.sign('…')} {ends[1]}")

    def name(self, name: Name) -> str:
        text = name.text
        quoted = text if text.isidentifier() else f'"{text}"'
        text = self.sign(text) if text in _OWN_NAMES else self.word(quoted)
        if name.of:
            parts = [(self.sign("∂") + part, ATOM) for part in (text, self.name(name.of))]
            return self.fraction(*parts)[0]
        time = "" if name.time is None else self.time(name.time)
        number = str(name.number or "")
        text = self.scripted(text, str(name.layer or ""), ",".join(filter(None, [number, time])))
        return text + self.bracketed(self.word(name.block), "[]") if name.block else text

    def number(self, value: float, digits: int = 6) -> str:
        return f"{value:.{digits}g}".replace("inf", self.sign("∞"))

    def write(self, term: Term) -> Written:
        if isinstance(term, Symbol):
            raised = term.name.layer or term.name.text in ("σ²", "σ⁻¹", "√dₖ")
            return self.name(
                term.name
            ), self.FRACTION if term.name.of else RAISED if raised else ATOM
        if isinstance(term, Sum):
            return self.sum(term)
        return self.product(term) if isinstance(term, Product) else self.call(term)

    def by_steps(self, terms: Sequence[Term]) -> list[tuple[list[Term], list[int]]]:
        """Outside a loop, the runs among some terms that each come from one of its steps."""
        return runs(
            terms,
            time_of if self.now is None else lambda term: None,
            lambda term: self.at(time_of(term), True, self.last).write(term)[0],
        )

    def sum(self, term: Sum) -> Written:
        text, found = "", self.by_steps(term.terms)
        for (part, *others), times in found:
            minus = bool(text or others) and isinstance(part, Product) and part.coefficient < 0
            style = self.at(time_of(part), bool(others), self.last) if times else self
            written = style.write(negative(part) if minus else part)
            if others:
                sigma = self.below(self.sign("Σ"), self.steps(times) or "t")
                written = f"{sigma} {self.held(written, MATRIX)}", MATRIX
            sign = f" {self.sign('−' if minus else '+')} "
            text += (
                sign + self.held(written, PRODUCT) if text else self.sign("−") * minus + written[0]
            )
        return text, SUM if len(found) > 1 else PRODUCT

    def listed(self, terms: Sequence[Term]) -> str:
        """Arguments, with dots for the middle of a loop's steps."""
        texts = []
        for run, times in self.by_steps(terms):
            ends = run if len(run) < 3 else [run[0], None, run[-1]]
            for x in ends:
                style = self.at(time_of(x), False, self.last) if x and times else self
                texts.append(style.write(x)[0] if x else self.sign("…"))
        return ", ".join(texts)

    def power(self, term: Term, exponent: float) -> Written:
        written = self.write(term)
        if exponent in (1, 0.5):
            return written if exponent == 1 else self.root(written)
        return self.above(self.held(written, ATOM), f"{exponent:g}"), RAISED

    def product(self, term: Product) -> Written:
        """Write a product, with its scalars around the first array, as in 2(a − y)/n ⊙ a."""
        top, bottom = _as_fraction(abs(term.coefficient), any(p < 0 for _, p in term.factors))
        scalars, divisors, arrays, dividing = (
            [self.power(x, abs(p)) for x, p in term.factors if (bool(x.shape), p < 0) == kind]
            for kind in ((False, False), (False, True), (True, False), (True, True))
        )
        first = self.side_by_side(top, scalars + arrays[:1])
        if (bottom != 1 or divisors) and not dividing:
            first = self.fraction(first, self.side_by_side(bottom, divisors))
        text, hold = self.hadamard([first, *arrays[1:]])
        if dividing:
            below = self.hadamard(
                [self.side_by_side(bottom, divisors + dividing[:1]), *dividing[1:]]
            )
            text, hold = self.fraction((text, PRODUCT if hold == MATRIX else hold), below)
        if term.coefficient < 0:
            return self.sign("−") + self.held((text, hold), PRODUCT), min(
                max(hold, PRODUCT), MATRIX
            )
        return text, hold

    def side_by_side(self, number: float, parts: Sequence[Written]) -> Written:
        if not parts or (number == 1 and len(parts) == 1):
            return parts[0] if parts else (self.number(number), ATOM)
        text = self.sign(" ").join(self.held(part, MATRIX) for part in self.closed(parts))
        gap = "" if len(parts[0][0]) == 1 or parts[0][1] < MATRIX else self.sign(" ")
        return (text if number == 1 else self.number(number) + gap + text), MATRIX

    def hadamard(self, parts: Sequence[Written]) -> Written:
        if len(parts) == 1:
            return parts[0]
        texts = [
            self.bracketed(x) if hold in (SUM, MATRIX) else x for x, hold in self.closed(parts)
        ]
        return f" {self.sign('⊙')} ".join(texts), PRODUCT

    def call(self, term: Call) -> Written:
        name = term.name
        if name == "stack":
            return self.word(name) + self.bracketed(self.listed(term.args)), ATOM
        args = [self.write(x) for x in term.args]
        if isinstance(term.detail, Sliding):
            return self.convolution(name, args, term.detail)
        if name == "ones":
            return self.sign("𝟙"), ATOM
        if name == "contract":
            return self.contraction(args, *letters(term.detail))
        if name in _RELATIONS:
            return self.bracketed(
                f"{args[0][0]} {self.sign(_RELATIONS[name])} {args[1][0]}", "[]"
            ), ATOM
        rank = len(term.shape)
        if name == "transpose" and term.detail == (*range(rank - 2), rank - 1, rank - 2):
            return self.transposed(args[0])
        if name == UNSHOWN or (name == "reshape" and _goes_without_saying(term)):
            return args[0]
        if name == "reshape" and rank == 2 < len(term.args[0].shape):
            return self.applied("flatten", args)
        if name == "total":
            axes = term.detail
            both = axes == (0, 1) and len(term.args[0].shape) == 2
            sigma = self.sign("ΣΣ" if both else "Σ")
            sigma = sigma if both or axes == (0,) else self.along(sigma, axes)
            return f"{sigma} {self.held(args[0], RAISED)}", MATRIX
        if name in ("gather", "assign", "scatter_add"):
            return self.indexing(term, args)
        if name == "first_max":
            return self.applied(name, args[:1])
        if name == "power":
            return self.above(self.held(args[0], ATOM), self.held(args[1], ATOM)), RAISED
        word = self.word(_FUNCTIONS.get(name, name))
        if isinstance(term.detail, tuple | int) and term.args:
            rank = len(term.args[0].shape)
            usual = (rank - 1,) if "softmax" in name else tuple(range(rank))
            axes = term.detail if isinstance(term.detail, tuple) else (term.detail,)
            word = word if axes == usual and name != "transpose" else self.along(word, axes)
        return word + self.bracketed(", ".join(text for text, _ in args)), ATOM

    def along(self, base: str, axes: Sequence[int]) -> str:
        listed = ",".join(map(str, axes))
        return self.below(base, listed)

    def closed(self, parts: Sequence[Written]) -> list[Written]:
        """Bracket each Σ that another factor follows, to show where it ends."""
        sigma = self.sign("Σ")
        ends = [
            (self.bracketed(x), ATOM) if sigma in x and hold < RAISED else (x, hold)
            for x, hold in parts[:-1]
        ]
        return [*ends, *parts[-1:]]

    def applied(self, name: str, args: Sequence[Written]) -> Written:
        return self.word(name) + self.bracketed(", ".join(text for text, _ in args)), ATOM

    def transposed(self, matrix: Written) -> Written:
        return self.above(self.held(matrix, RAISED), "T"), RAISED

    def convolution(self, name: str, args: Sequence[Written], sliding: Sliding) -> Written:
        """The three functions of arrays/convolution.py, each as a convolution."""
        (size, stride, dilation), (left, right) = sliding.window, args
        if name == "correlate":
            stride, dilation = dilation, stride
        right = self.applied("spread", [right]) if max(dilation) > 1 else right
        if name == "convolve_back":
            left = self.applied("spread", [left]) if max(stride) > 1 else left
            right, stride = self.applied("flip", [right]), (1, 1)
        if name == "convolve_back" or any(map(any, sliding.margins)):
            left = self.applied("pad", [left])
        star, steps = self.sign("⋆"), stride[1:] if size[0] == stride[0] == 1 else stride
        star = self.along(star, list(dict.fromkeys(steps))) if max(steps) > 1 else star
        return f"{self.held(left, RAISED)} {star} {self.held(right, RAISED)}", MATRIX

    def contraction(self, args: Sequence[Written], *spec: str) -> Written:
        """Write a contraction in matrix notation if there is one, and otherwise with indices."""
        left, right, out = _as_matrices(*spec)
        summed = "".join(c for c in left if c not in out)
        for (a, p), (b, q) in (
            ((args[0], left), (args[1], right)),
            ((args[1], right), (args[0], left)),
        ):
            if len(p) <= 2 and len(q) <= 2 and (p + q).replace(summed or "?", "") == out:
                if not summed and len(p) == len(q) == 1:
                    return f"{self.held(a, RAISED)} {self.sign('⊗')} {self.held(b, RAISED)}", MATRIX
                if len(p) == len(q) == 1:
                    return f"{self.held(a, RAISED)} {self.sign('·')} {self.held(b, RAISED)}", MATRIX
                if len(summed) == 1:
                    a, b = (
                        a if p[-1] == summed else self.transposed(a),
                        b if q[0] == summed else self.transposed(b),
                    )
                    return self.held(a, RAISED) + self.sign(" ") + self.held(b, RAISED), MATRIX
        left, right, out = spec
        summed = "".join(c for c in left if c not in out)
        parts = [self.indexed(self.held(x, RAISED), index) for x, index in zip(args, (left, right))]
        sigma = [self.below(self.sign("Σ"), summed)] if summed else []
        text = self.sign(" ").join(sigma + parts)
        return (self.indexed(self.bracketed(text), out), ATOM) if out else (text, MATRIX)

    def indexing(self, term: Call, args: Sequence[Written]) -> Written:
        count = len(args) - sum(part is None for index in term.detail for part in index)
        positions: Iterator[Written] = iter(args[count:])
        places = [
            self.bracketed(
                ", ".join(next(positions)[0] if x is None else self.word(x) for x in index), "[]"
            )
            for index in term.detail
        ]
        if self.now is not None and _picks(term, self.now):
            numbered = any(name.number for name in symbols_in(term))
            whole = self.bracketed(args[0][0]) if numbered else self.held(args[0], RAISED)
            return self.below(whole, self.time(self.now)), RAISED
        if term.name == "gather":
            return self.held(args[0], RAISED) + places[0], RAISED
        kept, values = args[: count - len(places)], args[count - len(places) :]
        writes = [(f"{x[0]} {self.sign('→')} {place}", SUM) for x, place in zip(values, places)]
        return self.applied("replace" if kept else "scatter", [*kept, *writes])


def _picks(term: Call, step: int) -> bool:
    """Whether a term picks this step from a sequence, which is not itself of a step."""
    index = [part for part in term.detail[0] if part not in (":", "…")]
    return term.name == "gather" and index == [str(step - 1)] and time_of(term) is None


def _as_matrices(left: str, right: str, out: str) -> list[str]:
    """A spec without the leading axes that all terms have, and with the rows as one axis."""
    terms = [left, right, out]
    while min(map(len, terms)) > 2 and len({term[0] for term in terms}) == 1:
        terms = [term[1:] for term in terms]
    for term in (left, right):
        rows = term[:-1]
        if len(rows) > 1 and all(x.startswith(rows) or not set(rows) & set(x) for x in terms):
            return [x.replace(rows, rows[0]) for x in terms]
    return terms


def _goes_without_saying(reshape: Call) -> bool:
    """Whether a reshape need not be shown.

    That is so if it adds or drops only leading ones, or puts back the axes that a reduction took.
    """
    (inner,) = reshape.args
    shorter, longer = sorted([reshape.shape, inner.shape], key=len)
    reduced = isinstance(inner, Call) and inner.name in _REDUCTIONS and shorter == inner.shape
    spare = (1,) * (len(longer) - len(shorter))
    return longer == spare + shorter or (reduced and sorted(longer) == sorted(spare + shorter))


def _as_fraction(value: float, dividing: bool) -> tuple[float, int]:
    """(numerator, denominator), where that reads better than a decimal."""
    if not math.isfinite(value):
        return value, 1
    ratio = Fraction(value).limit_denominator(10_000)
    simple = ratio.numerator < 10 and (
        dividing or ratio.denominator == 2 or 10_000 % ratio.denominator
    )
    return (
        (ratio.numerator, ratio.denominator)
        if simple and math.isclose(ratio, value)
        else (value, 1)
    )
