"""What `explain` returns: equations that print, render in a notebook, and can be evaluated."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Shape
from ..autograd.graph import SMALL, Node
from ..autograd.tensor import Tensor
from .notation import Latex, Text, printable
from .quantities import Name
from .terms import Term, evaluate


class Equation(NamedTuple):
    """One line of an explanation: a name, and the term that it stands for."""

    name: Name
    term: Term
    shape: Shape

    def __repr__(self) -> str:
        return printable(lambda style: f"{style.name(self.name)} = {style.write(self.term)[0]}")


class Explanation:
    """The equations of one forward and backward pass. In them, rows are examples.

    `forward`, `deltas` and `gradients` are lists of equations.
    """

    def __init__(
        self,
        given: Mapping[Name, tuple[Shape, Array]],
        forward: Sequence[Equation],
        deltas: Sequence[Equation],
        gradients: Mapping[Node, Equation],
        numbers: bool,
    ) -> None:
        self.given, self.forward, self.deltas = given, forward, deltas
        # From the last layer to the first, and in each the weights before the biases.
        self.gradients = sorted(
            gradients.values(), key=lambda e: (-(e.name.of or e.name).layer, -len(e.shape))
        )
        self._by_leaf = gradients
        self._numbers = self._evaluated() if numbers else {}

    def _evaluated(self) -> dict[Name, Array]:
        values = {name: value for name, (_, value) in self.given.items()}
        if any(value is None for value in values.values()):
            raise RuntimeError(
                "backward() has freed the large values of this graph. For numbers, explain the "
                "loss before backward(), or pass retain_graph=True."
            )
        with np.errstate(all="ignore"):
            for name, term, shape in (*self.forward, *self.deltas, *self.gradients):
                values[name] = np.broadcast_to(evaluate(term, values), shape)
        return values

    def evaluate(self) -> dict[str, Array]:
        """The value of every name, computed from the equations as they are shown."""
        return {Text().name(name): value for name, value in self._evaluated().items()}

    def gradient(self, leaf: Tensor) -> Array:
        """The gradient of a leaf, computed from the equations."""
        if leaf._node is None or leaf._node not in self._by_leaf:
            raise ValueError("the loss does not depend on this tensor, or it is not a leaf")
        return self._evaluated()[self._by_leaf[leaf._node].name]

    def _sections(self, style: Text) -> Iterator[tuple[str, list[tuple[Name, str, str]]]]:
        """Titles, and under each (name, relation, right-hand side)."""
        given = []
        for name, (shape, value) in self.given.items():
            if self._numbers or (not shape and value is not None and name.text == "n"):
                given.append((name, "=", _matrix(value, style)))
            else:
                given.append(
                    (
                        name,
                        ":",
                        f" {style.sign('×')} ".join(map(str, shape)) or style.word("scalar"),
                    )
                )
        yield "given", given
        titled = {"forward": self.forward, "backward": self.deltas, "gradients": self.gradients}
        for title, equations in titled.items():
            rows = [(name, "=", style.write(term)[0]) for name, term, _ in equations]
            if self._numbers:
                rows = [
                    (n, r, f"{text} = {_matrix(self._numbers[n], style)}") for n, r, text in rows
                ]
            if rows:
                yield title, rows

    def __repr__(self) -> str:
        return printable(self._text)

    def _text(self, style: Text) -> str:
        lines = []
        for title, rows in self._sections(style):
            texts = [
                f"{style.name(name)}{' =' if sign == '=' else sign} {text}"
                for name, sign, text in rows
            ]
            if title == "given" and not self._numbers:
                texts = textwrap.wrap(", ".join(x.replace(" ", "\0") for x in texts), 96)
            lines += [title, *("    " + text.replace("\0", " ") for text in texts)]
        return "\n".join(lines)

    def latex(self) -> str:
        """The equations as an `aligned` environment."""
        style, lines = Latex(), []
        for title, rows in self._sections(style):
            lines.append(rf"&\textbf{{{title}}}")
            if title == "given" and not self._numbers:
                texts = [f"{style.name(name)} {sign} {text}" for name, sign, text in rows]
                lines += ["&" + r", \quad ".join(texts[i : i + 4]) for i in range(0, len(texts), 4)]
            else:
                lines += [f"{style.name(name)} &{sign} {text}" for name, sign, text in rows]
        return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"

    def _repr_latex_(self) -> str:
        return f"$$\n{self.latex()}\n$$"


def _matrix(value: Any, style: Text) -> str:
    """The numbers, to nine digits (seven for float32), or for a large array its shape and mean."""
    value = np.asarray(value)
    digits = 9 if value.dtype != np.float32 else 7
    if value.size > SMALL:
        return style.word(f"({' x '.join(map(str, value.shape))} numbers, mean {value.mean():.4g})")
    if not value.ndim:
        return style.number(float(value), digits)
    if isinstance(style, Latex) and value.ndim <= 2:
        rows = (" & ".join(_matrix(x, style) for x in row) for row in np.atleast_2d(value))
        return r"\begin{bmatrix}" + r" \\ ".join(rows) + r"\end{bmatrix}"
    return style.bracketed(", ".join(_matrix(part, style) for part in value), "[]")
