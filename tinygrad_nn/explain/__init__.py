"""Shows what the autograd does: the equations that it derives, and the graph that it builds.

quantities.py   the graph, as a list of values with their inputs and users
rewriting.py    the same graph as a reader wants it: loops unrolled, details abbreviated
repeats.py      finds the steps of loops
naming.py       gives quantities their letters, by the patterns of patterns.py
derivation.py   `explain`: runs the real rules on traced arrays
translate.py    turns those into the terms of terms.py
lines.py        keeps lines short, and shows a loop's general step once
notation.py     writes terms, in the styles of styles.py
explanation.py  what `explain` returns
drawing.py      `draw`, of the boxes that boxes.py finds
"""

from .derivation import explain
from .drawing import draw
from .explanation import Explanation
from .lines import Equation

__all__ = ["Equation", "Explanation", "draw", "explain"]
