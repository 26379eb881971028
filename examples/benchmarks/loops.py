"""Time ordinary training loops, which read the loss at every step, beside PyTorch's."""

import argparse
import statistics
import time
from typing import Any

import torch
from models import MODELS, Training
from timing import Task, race, shown, table
from workloads import WORKLOADS, step_of

import tinygrad_nn as tn

NAMES = ["book", "conv", "wide", *MODELS]
OURS = ["plain loop", "compiled"]


def training(name: str, lib: Any) -> Training:
    """A new model's step, and its batches."""
    lib.manual_seed(0)
    if name in MODELS:
        return MODELS[name](lib)
    workload, (digits, _) = WORKLOADS[name], tn.datasets.mnist_sample()
    return step_of(*workload.parts(lib)), workload.batches(digits, lib.tensor)


def loop_body(step: Any, batches: Any) -> Task:
    return lambda: step(*next(batches)).item()


def torch_loop_body(name: str, threads: int) -> Task:
    body = loop_body(*training(name, torch))

    def task() -> object:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        return body()

    return task


def step_times(name: str, warm_up: float) -> dict[str, float]:
    """Seconds a step. PyTorch runs on one thread and on all, and its better time counts."""
    plain = loop_body(*training(name, tn))
    start = time.perf_counter()
    while time.perf_counter() - start < warm_up:
        plain()
    step, batches = training(name, tn)
    theirs = {f"PyTorch {n}": torch_loop_body(name, n) for n in {1, tn.get_num_threads()}}
    times = race({"plain loop": plain, "compiled": loop_body(tn.compile(step), batches), **theirs})
    return {"PyTorch": min(times[way] for way in theirs)} | {way: times[way] for way in OURS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, help=", ".join(NAMES))
    parser.add_argument(
        "--warm-up",
        type=float,
        default=8,
        metavar="SECONDS",
        help="how long our plain loop runs before it is timed, so that it goes native (default: 8)",
    )
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in NAMES]:
        parser.error(f"no model is called {unknown[0]}. Choose from {', '.join(NAMES)}")

    rows, speed_ups = [], []
    for name in args.names:
        times = step_times(name, args.warm_up)
        speed_ups.append([times["PyTorch"] / times[way] for way in OURS])
        rows.append([name, *map(shown, times.values()), *(f"{x:.2f}x" for x in speed_ups[-1])])
    means = [f"{statistics.geometric_mean(column):.2f}x" for column in zip(*speed_ups)]
    print(f"Each plain loop was warmed up for {args.warm_up:g} s.\n")
    table(
        ["one step", "PyTorch", *OURS, *(f"speed-up, {way}" for way in OURS)],
        [*rows, ["geometric mean", "", "", "", *means]],
    )


if __name__ == "__main__":
    main()
