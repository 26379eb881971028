"""`compile`: from a Python function to native code.

capture/   run the function on traced arrays, and guard all else that it reads
loops/     lower the traced graph to loop nests, fuse them and tile them
native/    emit the loop nests as LLVM IR, and run them on threads
"""

from . import updates
from .compiled import Compiled, compile, repeat_eagerly
from .cores import get_num_threads, set_num_threads

__all__ = ["Compiled", "compile", "get_num_threads", "repeat_eagerly", "set_num_threads", "updates"]
