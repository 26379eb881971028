"""Shows what the autograd does: the equations that it derives, and the graph that it builds."""

from .derivation import explain
from .drawing import draw
from .explanation import Equation, Explanation

__all__ = ["Equation", "Explanation", "draw", "explain"]
