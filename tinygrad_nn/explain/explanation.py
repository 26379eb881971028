"""What `explain` returns: equations that print, render in a notebook, and can be evaluated."""

import itertools
import textwrap
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays import Array, Shape
from ..autograd.graph import SMALL, Node
from ..autograd.tensor import Tensor
from .lines import INDENT, WIDTH, Equation, Shortener, folded, wrapped
from .notation import Text
from .quantities import FREED, Name
from .styles import Latex, printable
from .terms import evaluate


class Explanation:
    """The equations of one forward and backward pass. In them, rows are examples.

    `forward`, `deltas` and `gradients` are lists of equations.
    """

    def __init__(
        self,
        given: Mapping[Name, tuple[Shape, Array]],
        sequences: Container[Name | None],
        forward: Sequence[Equation],
        deltas: Sequence[Equation],
        by_leaf: Mapping[Node | None, Equation | None],
        numbers: bool,
    ) -> None:
        self.given, self._sequences, self._by_leaf = given, sequences, by_leaf
        # From the last layer to the first, and in each the weights before the biases.
        gradients = sorted(
            filter(None, by_leaf.values()),
            key=lambda x: (-(x.name.of or x.name).layer, -len(x.shape)),
        )
        self._last = _last_step(forward)
        shortener = Shortener([*given, *(x.name for x in forward)], self._last)
        sections = [shortener.shortened(section) for section in (forward, deltas, gradients)]
        self._equations = list(itertools.chain(*sections))  # those of every step
        sections[0] = [x for x in sections[0] if not x.name.block]  # the notation defines these
        self.forward, self.deltas, self.gradients = sections if numbers else map(folded, sections)
        self._numbers = self._evaluated() if numbers else {}

    def _evaluated(self) -> dict[Name, Array]:
        values = {name: value for name, (_, value) in self.given.items()}
        if any(value is None for value in values.values()):
            raise RuntimeError(FREED)
        with np.errstate(all="ignore"):
            for x in self._equations:
                values[x.name] = np.broadcast_to(evaluate(x.term, values), x.shape)
        return values

    def evaluate(self) -> dict[str, Array]:
        """The value of every name, computed from the equations. A loop's steps count from 1."""
        return {Text().name(name): value for name, value in self._evaluated().items()}

    def gradient(self, leaf: Tensor) -> Array:
        """The gradient of a leaf, computed from the equations."""
        if leaf._node is None or leaf._node not in self._by_leaf:
            raise ValueError("the loss does not depend on this tensor, or it is not a leaf")
        equation = self._by_leaf[leaf._node]
        return self._evaluated()[equation.name] if equation else np.zeros(leaf.shape)

    def _given_rows(self, style: Text) -> Iterator[tuple[str, str, str]]:
        """A name, a relation and a right-hand side for each. One row serves all of a loop's."""
        groups: dict[Any, list[Name]] = {}
        for name, (shape, _) in self.given.items():
            groups.setdefault(name if self._numbers else (name.family, shape), []).append(name)
        for name, *others in groups.values():
            shape, value = self.given[name]
            left = style.at(name.time, bool(others), self._last).name(name)
            if name in self._sequences and not self._numbers:
                left, shape = style.at(1, True, 0).name(name._replace(time=1)), shape[1:]
            is_number = not shape and value is not None and name not in self._leaves()
            if self._numbers or (is_number and not others):
                yield left, "=", _matrix(value, style)
            else:
                yield (
                    left,
                    ":",
                    f" {style.sign('×')} ".join(map(str, shape)) or style.word("scalar"),
                )
        if self._last:
            yield "T", "=", str(self._last)

    def _leaves(self) -> set[Name | None]:
        return {x.name.of for x in self._by_leaf.values() if x}

    def _sections(self, style: Text) -> Iterator[tuple[str, list[tuple[str, str, str]]]]:
        """Titles, and under each the rows."""
        yield "given", list(self._given_rows(style))
        titled = {"forward": self.forward, "backward": self.deltas, "gradients": self.gradients}
        for title, equations in titled.items():
            rows = []
            for x in equations:
                left, right = x.sides(style)
                value = f" = {_matrix(self._numbers[x.name], style)}" if self._numbers else ""
                rows.append((left, "=", right + value))
            if rows:
                yield title, rows

    def __repr__(self) -> str:
        return printable(self._text)

    def _text(self, style: Text) -> str:
        lines = []
        for title, rows in self._sections(style):
            texts = [f"{left}{' =' if sign == '=' else sign} {right}" for left, sign, right in rows]
            if title == "given" and not self._numbers:
                joined = ", ".join(text.replace(" ", "\0") for text in texts)
                texts = [x.replace("\0", " ") for x in textwrap.wrap(joined, WIDTH - len(INDENT))]
            lines += [title, *(wrapped(text, INDENT) for text in texts)]
        return "\n".join(lines)

    def latex(self) -> str:
        """The equations as an `aligned` environment."""
        lines = []
        for title, rows in self._sections(Latex()):
            lines.append(rf"&\textbf{{{title}}}")
            if title == "given" and not self._numbers:
                texts = [" ".join(row) for row in rows]
                lines += ["&" + r", \quad ".join(texts[i : i + 4]) for i in range(0, len(texts), 4)]
            else:
                lines += [f"{left} &{sign} {right}" for left, sign, right in rows]
        return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"

    def _repr_latex_(self) -> str:
        return f"$$\n{self.latex()}\n$$"


def _last_step(equations: Sequence[Equation]) -> int:
    """T, if all the loops are equally long; or else 0."""
    ends: dict[Name, int] = {}
    for x in equations:
        if x.name.time is not None and x.name.text == "z":
            ends[x.name.family] = max(ends.get(x.name.family, 0), x.name.time)
    return max(ends.values()) if len(set(ends.values())) == 1 else 0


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
        begin = rf"\begin{{array}}{{{'c' * value.shape[-1]}}}"  # a bmatrix ends at ten columns
        return style.bracketed(begin + r" \\ ".join(rows) + r"\end{array}", "[]")
    return style.bracketed(", ".join(_matrix(part, style) for part in value), "[]")
