"""From a traced computation to native code.

loops/     lower the traced calls to loop nests, fuse them and tile them
native/    emit the loop nests as LLVM IR, and run them on threads
"""

from . import backend, memory
from .computation import Computation

__all__ = ["Computation", "backend", "memory"]
