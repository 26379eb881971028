"""The tape: makes plain loops native, by noticing which sequences of operations repeat.

tape.py      the executor: records operations, and computes them when numbers are needed
trie.py      the sequences seen so far, and which of them are worth compiling
entries.py   operations as pure functions
backward.py  a whole backward pass as one entry
macro.py     a layer as one entry
recording.py notes every operation of one call
plan.py      native code for one sequence
replay/      `compile`, which also skips the Python where that is safe
"""

from .replay.compiled import Compiled, compile
from .tape import set_execution

__all__ = ["Compiled", "compile", "set_execution"]
