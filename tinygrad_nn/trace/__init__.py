"""Arrays that record the NumPy calls made on them, for the compiler and for `explain`."""

from . import functions
from .traced import Trace, Traced, TraceError, call, constant, needed

__all__ = ["Trace", "TraceError", "Traced", "call", "constant", "needed"]
