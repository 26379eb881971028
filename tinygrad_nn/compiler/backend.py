"""The one way to native code. Where there is none to be had, the caller goes on in NumPy."""

import warnings
from typing import Any

from .computation import Computation

is_missing = False  # whether llvmlite has turned out to be absent or unusable
_warned = False


def build(computation: Computation | None, *loop: int) -> Any:
    """A Program or, given a loop's parts and direction, a Loop. For None, LLVM is only loaded.

    It gives None if llvmlite is missing, cannot load or cannot compile. The first failure warns.
    """
    global is_missing, _warned
    loaded = False
    try:
        from .native.program import Loop, Program  # only now: LLVM is slow to load, or absent
        from .native.runtime import runtime

        loaded = bool(runtime())  # it is compiled too, and must not fail when the program runs
        return computation and (Loop if loop else Program)(computation, *loop)
    except Exception as error:
        is_missing = not loaded
        if not _warned:
            _warned = True
            warnings.warn(
                "native code could not be built, so tinygrad_nn runs in NumPy, which is slower. "
                f"It needs a working llvmlite 0.44 or later. {type(error).__name__}: {error}",
                stacklevel=2,
            )
        return None
