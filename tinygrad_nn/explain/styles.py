"""The notation in plain ASCII, and in LaTeX."""

import sys
import unicodedata
from collections.abc import Callable

from .notation import ATOM, RAISED, Text, Written

_ASCII = {
    "−": "-", "⊙": "*", "⊗": "outer", "·": "dot", "Σ": "sum", "ΣΣ": "sum sum", "∂": "d", "∞": "inf",
    "≠": "!=", "≤": "<=", "≥": ">=", "∧": "and", "∨": "or", "→": "->", "𝟙": "ones", "×": "x",
    "…": "...", "′": "'", "⋆": "star", "σ²": "var", "σ⁻¹": "1/sigma", "x̂": "xhat", "z̃": "ztilde",
    "√dₖ": "sqrt(d_k)", "b′": "b'",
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
        return f"{base}_{script}" if script.isalnum() else f"{base}_({script})"

    def root(self, radicand: Written) -> Written:
        return self.applied("sqrt", [radicand])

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
    "⋆": r"\star", "…": r"\ldots", "   ": r"\qquad", "σ²": r"\sigma^2", "σ⁻¹": r"\sigma^{-1}",
    "x̂": r"\hat{x}", "z̃": r"\tilde{z}", "√dₖ": r"\sqrt{d_k}", "b′": "b'",
}  # fmt: skip
_LETTERS = {"σ": r"\sigma", "δ": r"\delta", "θ": r"\theta", "…": r"\ldots", "′": "'"}
_LETTERS |= {"μ": r"\mu", "γ": r"\gamma", "β": r"\beta", "ε": r"\varepsilon"}
_LETTERS |= {"\\": r"\backslash", "^": r"\wedge", "~": r"\sim", " ": "\\ ", "`": "'"}
_LETTERS |= {c: "\\" + c for c in "#$%&_{}"} | {"<": "<", ">": ">"}


class Latex(Text):
    """Writes terms as LaTeX."""

    FRACTION = RAISED

    def sign(self, symbol: str) -> str:
        return _LATEX.get(symbol, symbol)

    def word(self, text: str) -> str:
        """Text in which no character has a meaning of its own."""
        safe = "".join(f"{{{_LETTERS[c]}}}" if c in _LETTERS else c for c in super().word(text))
        return safe if len(text) == 1 else rf"\mathrm{{{safe}}}"

    def above(self, base: str, script: str) -> str:
        base = self.bracketed(base) if base.startswith(r"\frac") else base
        return f"{{{base}}}^{{\\top}}" if script == "T" else f"{{{base}}}^{{{script}}}"

    def below(self, base: str, script: str) -> str:
        return f"{base}_{{{script}}}" if base == r"\sum" else f"{{{base}}}_{{{script}}}"

    def scripted(self, base: str, above: str, below: str) -> str:
        both = f"{{{base}}}^{{{above}}}_{{{below}}}"
        return both if above and below else super().scripted(base, above, below)

    def indexed(self, base: str, index: str) -> str:
        return self.below(base, index)

    def root(self, radicand: Written) -> Written:
        return rf"\sqrt{{{radicand[0]}}}", RAISED

    def bracketed(self, text: str, brackets: str = "()") -> str:
        return rf"\left{brackets[0]}{text}\right{brackets[1]}"

    def fraction(self, top: Written, bottom: Written) -> Written:
        return rf"\frac{{{top[0]}}}{{{bottom[0]}}}", RAISED

    def number(self, value: float, digits: int = 6) -> str:
        text, _, exponent = super().number(value, digits).partition("e")
        factor = "" if text == "1" else rf"{text} \cdot "
        return f"{factor}10^{{{int(exponent)}}}" if exponent else text
