"""Writes terms as Unicode text, as ASCII or as LaTeX."""

import math
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

from ..arrays.contraction import letters
from .quantities import Name
from .terms import Call, Product, Sum, Symbol, Term, negative

# How tightly a piece of notation holds together.
SUM, PRODUCT, MATRIX, RAISED, ATOM = range(5)
Written = tuple[str, int]

_ABOVE = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_BELOW = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_FUNCTIONS = {"logistic": "σ", "maximum": "max", "minimum": "min", "absolute": "abs"}
_FUNCTIONS |= {"log_softmax": "log softmax", "concatenate": "join"}
_REDUCTIONS = "total", "max", "min"
_RELATIONS = {"equal": "=", "not_equal": "≠", "less": "<", "less_equal": "≤", "greater": ">"}
_RELATIONS |= {"greater_equal": "≥", "bitwise_and": "∧", "bitwise_or": "∨"}


class Text:
    """Writes terms as Unicode text. Other styles override the small methods at the top."""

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
        return base + (script.translate(_BELOW) if script.isdigit() else f"_{script}")

    def indexed(self, base: str, index: str) -> str:
        return f"{base}[{index}]"

    def bracketed(self, text: str, brackets: str = "()") -> str:
        return brackets[0] + text + brackets[1]

    def fraction(self, top: Written, bottom: Written) -> Written:
        return f"{self.held(top, MATRIX)}/{self.held(bottom, RAISED)}", PRODUCT

    def held(self, written: Written, least: int) -> str:
        return written[0] if written[1] >= least else self.bracketed(written[0])

    def name(self, name: Name) -> str:
        text = self.word(name.text if name.text.isidentifier() else f'"{name.text}"')
        if name.of:
            parts = [(self.sign("∂") + part, ATOM) for part in (text, self.name(name.of))]
            return self.fraction(*parts)[0]
        text = self.below(text, str(name.number)) if name.number else text
        return self.above(text, str(name.layer)) if name.layer else text

    def number(self, value: float, digits: int = 6) -> str:
        return f"{value:.{digits}g}".replace("inf", self.sign("∞"))

    def write(self, term: Term) -> Written:
        if isinstance(term, Symbol):
            return self.name(
                term.name
            ), PRODUCT if term.name.of else RAISED if term.name.layer else ATOM
        if isinstance(term, Sum):
            text = self.write(term.terms[0])[0]
            for part in term.terms[1:]:
                minus = isinstance(part, Product) and part.coefficient < 0
                shown = self.held(self.write(negative(part) if minus else part), PRODUCT)
                text += f" {self.sign('−' if minus else '+')} {shown}"
            return text, SUM
        return self.product(term) if isinstance(term, Product) else self.call(term)

    def power(self, term: Term, exponent: float) -> Written:
        if exponent == 1:
            return self.write(term)
        return self.above(self.held(self.write(term), ATOM), f"{exponent:g}"), RAISED

    def product(self, term: Product) -> Written:
        """Write a product, with its scalars around the first array, as in 2(a − y)/n ⊙ a."""
        top, bottom = _as_fraction(abs(term.coefficient), any(p < 0 for _, p in term.factors))
        scalars, divisors, arrays, dividing = (
            [self.power(x, abs(p)) for x, p in term.factors if (bool(x.shape), p < 0) == kind]
            for kind in ((False, False), (False, True), (True, False), (True, True))
        )
        first = self.side_by_side(top, scalars + arrays[:1])
        if bottom != 1 or divisors:
            first = self.fraction(first, self.side_by_side(bottom, divisors))
        text, hold = self.hadamard([first, *arrays[1:]])
        if dividing:
            text, hold = self.fraction(
                (text, PRODUCT if hold == MATRIX else hold), self.hadamard(dividing)
            )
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
        name, args = term.name, [self.write(x) for x in term.args]
        if name == "ones":
            return self.sign("𝟙"), ATOM
        if name == "contract":
            return self.contraction(args, *letters(term.detail))
        if name in _RELATIONS:
            return self.bracketed(
                f"{args[0][0]} {self.sign(_RELATIONS[name])} {args[1][0]}", "[]"
            ), ATOM
        if name == "transpose" and len(term.shape) == 2:
            return self.transposed(args[0])
        if name == "reshape" and _goes_without_saying(term):
            return args[0]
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
        return self.below(base, listed if len(axes) == 1 else f"({listed})")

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

    def contraction(self, args: Sequence[Written], left: str, right: str, out: str) -> Written:
        """Write a contraction in matrix notation if there is one, and otherwise with indices."""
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
        if term.name == "gather":
            return self.held(args[0], RAISED) + places[0], RAISED
        kept, values = args[: count - len(places)], args[count - len(places) :]
        writes = [(f"{x[0]} {self.sign('→')} {place}", SUM) for x, place in zip(values, places)]
        return self.applied("replace" if kept else "scatter", [*kept, *writes])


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


_ASCII = {
    "−": "-", "⊙": "*", "⊗": "outer", "·": "dot", "Σ": "sum", "ΣΣ": "sum sum", "∂": "d", "∞": "inf",
    "≠": "!=", "≤": "<=", "≥": ">=", "∧": "and", "∨": "or", "→": "->", "𝟙": "ones", "×": "x",
    "…": "...", "′": "'",
}  # fmt: skip


class Ascii(Text):
    """Writes terms in plain ASCII."""

    def sign(self, symbol: str) -> str:
        return _ASCII.get(symbol, symbol)

    def word(self, text: str) -> str:
        """Greek letters are spelled out, and other characters of a user's name are escaped."""
        spelled = "".join(_spelled(self.sign(c)) for c in super().word(text))
        return spelled.encode("ascii", "backslashreplace").decode()

    def above(self, base: str, script: str) -> str:
        return f"{base}^{script}"

    def below(self, base: str, script: str) -> str:
        return f"{base}_{script}"

    def transposed(self, matrix: Written) -> Written:
        return self.above(self.held(matrix, ATOM), "T"), RAISED


def _spelled(text: str) -> str:
    match unicodedata.name(text[0], "").split():
        case ["GREEK", case, "LETTER", letter]:
            return letter.lower() if case == "SMALL" else letter.title()
    return text


def printable(write: Callable[[Text], str]) -> str:
    """What `write` gives in Unicode, or in ASCII if the standard output cannot encode that."""
    text = write(Text())
    try:
        (text + "".join(_ASCII)).encode(getattr(sys.stdout, "encoding", None) or "utf-8")
    except UnicodeEncodeError:
        return write(Ascii())
    return text


_LATEX = {
    "−": "-", "⊙": r"\odot", "⊗": r"\otimes", "Σ": r"\sum", "∂": r"\partial ", "∞": r"\infty",
    "≠": r"\neq", "≤": r"\leq", "≥": r"\geq", "∧": r"\wedge", "∨": r"\vee", "→": r"\to",
    "𝟙": r"\mathbf{1}", " ": r"\,", "×": r"\times", "·": r"\cdot", "ΣΣ": r"\sum\sum",
}  # fmt: skip
_LETTERS = {"σ": r"\sigma", "δ": r"\delta", "θ": r"\theta", "…": r"\ldots", "′": "'"}
_LETTERS |= {"\\": r"\backslash", "^": r"\wedge", "~": r"\sim", " ": "\\ ", "`": "'"}
_LETTERS |= {c: "\\" + c for c in "#$%&_{}"} | {"<": "<", ">": ">"}


class Latex(Text):
    """Writes terms as LaTeX."""

    def sign(self, symbol: str) -> str:
        return _LATEX.get(symbol, symbol)

    def word(self, text: str) -> str:
        """Text in which no character has a meaning of its own."""
        safe = "".join(f"{{{_LETTERS[c]}}}" if c in _LETTERS else c for c in super().word(text))
        return safe if len(text) == 1 else rf"\mathrm{{{safe}}}"

    def above(self, base: str, script: str) -> str:
        return f"{{{base}}}^{{\\top}}" if script == "T" else f"{{{base}}}^{{{script}}}"

    def below(self, base: str, script: str) -> str:
        return f"{{{base}}}_{{{script}}}"

    def indexed(self, base: str, index: str) -> str:
        return self.below(base, index)

    def bracketed(self, text: str, brackets: str = "()") -> str:
        return rf"\left{brackets[0]}{text}\right{brackets[1]}"

    def fraction(self, top: Written, bottom: Written) -> Written:
        return rf"\frac{{{top[0]}}}{{{bottom[0]}}}", RAISED

    def number(self, value: float, digits: int = 6) -> str:
        text, _, exponent = super().number(value, digits).partition("e")
        return rf"{text} \cdot 10^{{{int(exponent)}}}" if exponent else text
