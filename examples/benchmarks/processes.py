"""Time whole processes, with an empty cache of machine code, beside PyTorch's (Linux only).

Each model takes as many steps as PyTorch's process takes in ten seconds, importing included.
"""

import argparse
import importlib
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from models import MODELS
from seeded import SEEDED
from timing import table

SECONDS = 10


def train(name: str, library: str, seed: str, steps: str, deadline: str) -> None:
    """Take so many steps, or stop at the deadline, and print how many were taken."""
    lib = importlib.import_module(library)
    lib.manual_seed(0)
    draw = random.Random(f"{name} {seed}")
    step, batches = MODELS[name](lib) if name in MODELS else SEEDED[name](lib, draw)
    done = 0
    while done < float(steps) and time.time() < float(deadline):
        step(*next(batches)).item()
        done += 1
    print(done)


def measured(*command: object) -> tuple[float, float, str]:
    """A process's seconds, its peak memory in MB, and the last word that it printed."""
    with tempfile.TemporaryDirectory() as cache:
        start, env = time.time(), os.environ | {"TINYGRAD_NN_CACHE": cache}
        process = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, text=True, env=env
        )
        output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{command} failed")
        return time.time() - start, usage.ru_maxrss / 1024, output.split()[-1]


def row(name: str, theirs: tuple[float, float, str], ours: tuple[float, float, str]) -> list[str]:
    times = f"{theirs[0]:.1f} s", f"{ours[0]:.1f} s", f"{theirs[0] / ours[0]:.2f}x"
    return [name, *times, f"{theirs[1]:.0f} MB", f"{ours[1]:.0f} MB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*MODELS, *SEEDED])
    parser.add_argument("--seed", type=int, default=0, help="draws the sizes of the seeded models")
    parser.add_argument("--data", metavar="DIR", help="torchvision's folder, for pytorch_cnn.py")
    parser.add_argument("--python", default=sys.executable, help="one that has torchvision")
    args, rows = parser.parse_args(), []
    if args.data:
        script = Path(__file__).parents[1] / "pytorch_cnn.py", args.data
        ours = measured(sys.executable, "-m", "tinygrad_nn", *script)
        rows.append(row("pytorch_cnn.py", measured(args.python, *script), ours))
    for name in args.names:
        one = sys.executable, __file__, "--one", name
        theirs = measured(*one, "torch", args.seed, "inf", time.time() + SECONDS)
        ours = measured(*one, "tinygrad_nn", args.seed, theirs[2], "inf")
        rows.append(row(f"{name}, {int(theirs[2]):,} steps", theirs, ours))
    table(["process", "PyTorch", "ours", "speed-up", "PyTorch's peak", "ours"], rows)


if __name__ == "__main__":
    train(*sys.argv[2:]) if "--one" in sys.argv else main()
