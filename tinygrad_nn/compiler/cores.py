"""How many threads compiled code uses."""

import operator
import os

chosen: int | None = None


def set_num_threads(count: int) -> None:
    """Use this many threads in compiled code. The results do not depend on it."""
    global chosen
    if operator.index(count) < 1:
        raise ValueError(f"the number of threads must be at least 1, not {count}")
    chosen = operator.index(count)


def get_num_threads() -> int:
    """The number that was set, or else the number of cores that this process may use."""
    if chosen:
        return chosen
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
