"""Finds the line of the user's code that is running, so that messages can point to it."""

import contextlib
import inspect
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from types import FrameType

import numpy as np

_LIBRARIES = tuple(os.path.dirname(file) + os.sep for file in (__file__, np.__file__))
_PATIENCE = 3  # seconds


def _users_frame() -> tuple[FrameType, int]:
    """The innermost frame that is neither this package's nor NumPy's, and how far up it is."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_LIBRARIES):
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def users_line() -> str:
    """The line of the user's code that is running, as a traceback would show it."""
    where = inspect.getframeinfo(_users_frame()[0])
    source = "".join(where.code_context or []).strip()
    return f'File "{where.filename}", line {where.lineno}: {source}'


def warn(message: str) -> None:
    """Warn at the line of the user's code that is running."""
    warnings.warn(message, stacklevel=_users_frame()[1])


@contextlib.contextmanager
def noted_if_slow(activity: str) -> Iterator[None]:
    """Say in one line what the package is doing, if it keeps a terminal waiting."""
    timer = threading.Timer(_PATIENCE, print, [f"tinygrad_nn: {activity}"], {"file": sys.stderr})
    if sys.stderr and sys.stderr.isatty():
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
