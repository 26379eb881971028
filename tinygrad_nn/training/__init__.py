"""The training loop, ready made."""

from .history import History
from .loop import fit

__all__ = ["History", "fit"]
