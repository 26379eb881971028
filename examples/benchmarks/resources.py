"""Measure the first compiled call, peak memory, and threads on a busy machine (Linux only).

Each figure comes from a process of its own.
"""

import importlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import race, shown, table
from workloads import WORKLOADS, fed, step_of

import tinygrad_nn as tn


def task_for(name: str, library: str = "tinygrad_nn"):
    lib, workload = importlib.import_module(library), WORKLOADS[name]
    step = step_of(*workload.parts(lib))
    batches = workload.batches(tn.datasets.mnist_sample()[0], lib.tensor)
    return fed(tn.compile(step) if lib is tn else step, batches)


def first_call(name: str) -> str:
    task, start = task_for(name), time.perf_counter()
    task()
    return f"{(time.perf_counter() - start) * 1e3:.0f} ms"


def peak_memory(name: str, library: str) -> str:
    """After one second of training, and after four."""
    task, start, peaks = task_for(name, library), time.perf_counter(), []
    for seconds in (1, 4):
        while time.perf_counter() - start < seconds:
            task()
        kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        peaks.append(f"{int(kilobytes) / 1024:.0f}")
    return f"{' → '.join(peaks)} MB"


def crowded(name: str, crowd: str) -> str:
    """The time on two threads over the time on one."""
    if crowd == "one core":
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    spin = "import time\nend = time.time() + 30\nwhile time.time() < end: pass"
    count = len(os.sched_getaffinity(0)) if crowd == "busy cores" else 0
    others = [subprocess.Popen([sys.executable, "-c", spin]) for _ in range(count)]
    task = task_for(name)
    times = race({str(n): lambda n=n: (tn.set_num_threads(n), task()) for n in (1, 2)}, seconds=0.3)
    for other in others:
        other.kill()
    return f"{times['2'] / times['1']:.2f} of {shown(times['1'])}"


def apart(cache: str, *words: str) -> str:
    command, env = [sys.executable, __file__, *words], os.environ | {"TINYGRAD_NN_CACHE": cache}
    return subprocess.check_output(command, env=env, text=True).strip()


if __name__ == "__main__" and sys.argv[1:]:
    print(globals()[sys.argv[1]](*sys.argv[2:]))
elif __name__ == "__main__":
    measures = {
        "first compiled call": ["first_call"],
        "with a warm cache": ["first_call"],
        "peak memory": ["peak_memory", "tinygrad_nn"],
        "PyTorch's": ["peak_memory", "torch"],
        "two threads, one core": ["crowded", "one core"],
        "two threads, busy cores": ["crowded", "busy cores"],
    }
    rows = []
    for name in WORKLOADS:
        with tempfile.TemporaryDirectory() as cache:
            rows.append(
                [name, *(apart(cache, how, name, *more) for how, *more in measures.values())]
            )
    table(["workload", *measures], rows)
