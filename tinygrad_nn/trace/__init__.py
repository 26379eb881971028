"""Arrays that record the NumPy calls made on them, for the compiler and for `explain`."""

from . import functions
from .graph import Trace, Traced, TraceError, call, evaluate, needed
from .number import NUMBERS, Formulas, Number

__all__ = [
    "NUMBERS",
    "Formulas",
    "Number",
    "Trace",
    "TraceError",
    "Traced",
    "call",
    "evaluate",
    "needed",
]
