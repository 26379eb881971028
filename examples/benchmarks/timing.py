"""Timing several contenders in one run."""

import statistics
import time
from collections.abc import Callable

Task = Callable[[], object]


def race(
    tasks: dict[str, Task], rounds: int = 5, seconds: float = 0.15, warm_ups: int = 3
) -> dict[str, float]:
    """The median seconds a call for each task. They take turns, so that drift touches all alike."""
    times: dict[str, list[float]] = {name: [] for name in tasks}
    for task in tasks.values():
        for _ in range(warm_ups):
            task()
    for _ in range(rounds):
        for name, task in tasks.items():
            time.sleep(0.12)  # until the last contender's threads stop spinning
            calls, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < seconds:
                task()
                calls += 1
            times[name].append(elapsed / calls)
    return {name: statistics.median(values) for name, values in times.items()}


def warmed(task: Task, seconds: float) -> Task:
    """The task, once it has run for so long: a plain loop has then gone native."""
    start = time.perf_counter()
    while time.perf_counter() - start < seconds:
        task()
    return task


def shown(seconds: float) -> str:
    return f"{seconds * 1e6:,.1f} µs" if seconds < 1e-3 else f"{seconds * 1e3:,.2f} ms"


def table(header: list[str], rows: list[list[str]]) -> None:
    """Print a Markdown table."""
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)
