"""The one way to native code. Where there is none to be had, the caller goes on in NumPy."""

import warnings
from typing import TYPE_CHECKING, Any

from .graph import Graph

if TYPE_CHECKING:
    from .native.program import Program

_warned = False


def build(graph: Graph, **options: Any) -> "Program | None":
    """The graph as machine code, or None if llvmlite is missing, cannot load or cannot compile.

    The first failure in a process gives a warning. The options are those of `Program`.
    """
    global _warned
    try:
        from .native.program import Program  # only now: LLVM is slow to load, and may be absent
        from .native.runtime import runtime

        runtime()  # it is compiled too, and must not fail later, when the program runs
        return Program(graph, **options)
    except Exception as error:
        if not _warned:
            warnings.warn(
                "native code could not be built, so tinygrad_nn runs in NumPy, which is slower. "
                f"It needs a working llvmlite 0.44 or later. {type(error).__name__}: {error}",
                stacklevel=2,
            )
            _warned = True
        return None
