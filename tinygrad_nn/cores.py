"""How many threads compiled code uses."""

import contextlib
import functools
import math
import operator
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

chosen: int | None = None
_ROOT = Path("/")
# For each controller, the files that hold the CPU time allowed in a period, and then the period.
# Version 2 of cgroups has one hierarchy, whose controller has no name.
_QUOTA_FILES = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}


def set_num_threads(count: int) -> None:
    """Use this many threads in compiled code. The results do not depend on it."""
    global chosen
    if operator.index(count) < 1:
        raise ValueError(f"the number of threads must be at least 1, not {count}")
    chosen = operator.index(count)


def get_num_threads() -> int:
    """The number that was set, or else the number of cores that this process may use.

    A container's CPU quota and `OMP_NUM_THREADS` both lower the second.
    """
    return chosen or _default()


@functools.cache  # compiled calls ask whenever they wake their threads
def _default() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # The variable may list a number for each level of nesting, the outermost first.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    limits = [int(asked) if asked.isdecimal() else 0, *_quotas()]
    return min([cores or 1, *(limit for limit in limits if limit > 0)])


if hasattr(os, "register_at_fork"):  # a worker often sets its own limits as it starts
    os.register_at_fork(after_in_child=_default.cache_clear)


def _quotas() -> Iterator[int]:
    """The CPU quotas, in cores, of this process's cgroups and of those that contain them."""
    try:
        memberships = (_ROOT / "proc/self/cgroup").read_text("utf-8", "surrogateescape")
    except OSError:  # not Linux
        return
    for line in memberships.splitlines():
        _, controllers, path = line.split(":", 2)
        group = PurePosixPath(path.lstrip("/"))
        for controller in _QUOTA_FILES.keys() & controllers.split(","):
            for part in (group, *group.parents):
                folder = _ROOT / "sys/fs/cgroup" / controller / part
                # A container sees only some of the folders. Without a quota, it is "max" or -1.
                with contextlib.suppress(OSError, ValueError):
                    texts = [(folder / name).read_text() for name in _QUOTA_FILES[controller]]
                    quota, period = map(int, " ".join(texts).split())
                    yield math.ceil(quota / period)
