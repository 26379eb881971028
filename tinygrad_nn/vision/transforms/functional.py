"""The transforms as functions, which draw no random numbers."""

from .colour import *  # noqa: F403
from .formats import *  # noqa: F403
from .geometry import *  # noqa: F403
