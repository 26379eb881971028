"""Time ordinary training loops, which read the loss at every step, beside PyTorch's."""

import argparse
import random
import statistics
from typing import Any

import torch
from models import MODELS, Training
from seeded import SEEDED
from timing import Task, race, shown, table, warmed
from workloads import WORKLOADS, step_of

import tinygrad_nn as tn

GROUPS = {"the nine": [*MODELS], "the seeded": [*SEEDED], "": ["book", "conv", "wide"]}
NAMES = [name for names in GROUPS.values() for name in names]
OURS = ["plain loop", "compiled"]


def training(name: str, lib: Any, seed: int = 0) -> Training:
    """A new model's step, and its batches."""
    lib.manual_seed(0)
    if name in MODELS:
        return MODELS[name](lib)
    if name in SEEDED:
        return SEEDED[name](lib, random.Random(f"{name} {seed}"))
    workload, (digits, _) = WORKLOADS[name], tn.datasets.mnist_sample()
    return step_of(*workload.parts(lib)), workload.batches(digits, lib.tensor)


def loop_body(step: Any, batches: Any) -> Task:
    return lambda: step(*next(batches)).item()


def torch_loop_body(name: str, seed: int, threads: int) -> Task:
    body = loop_body(*training(name, torch, seed))

    def task() -> object:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        return body()

    return task


def step_times(name: str, seed: int, warm_up: float) -> dict[str, float]:
    """Seconds a step. PyTorch runs on one thread and on all, and its better time counts."""
    plain = warmed(loop_body(*training(name, tn, seed)), warm_up)
    step, batches = training(name, tn, seed)
    compiled = warmed(loop_body(tn.compile(step), batches), warm_up / 4)
    theirs = {f"PyTorch {n}": torch_loop_body(name, seed, n) for n in {1, tn.get_num_threads()}}
    times = race({"plain loop": plain, "compiled": compiled} | theirs, seconds=0.4)
    return {"PyTorch": min(times[way] for way in theirs)} | {way: times[way] for way in OURS}


def chart(speed_ups: dict[str, list[float]], path: str) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(12, 2.8), layout="tight")
    plain = [row[0] for row in speed_ups.values()]
    bars = axes.bar(list(speed_ups), plain, color=["#1565c0" if x > 1 else "#aaa" for x in plain])
    axes.bar_label(bars, fmt="%.1f×", padding=2)
    axes.axhline(1, color="#e65100", linewidth=1)
    axes.set(title="An unchanged training loop, once warm: times as fast as PyTorch")
    axes.set_yticks([1], ["PyTorch"])
    axes.margins(x=0.01, y=0.15)
    axes.tick_params("x", labelsize=9)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})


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
    parser.add_argument("--seed", type=int, default=0, help="draws the sizes of the seeded models")
    parser.add_argument("--chart", metavar="FILE")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in NAMES]:
        parser.error(f"no model is called {unknown[0]}. Choose from {', '.join(NAMES)}")

    rows, speed_ups = [], {}
    for name in args.names:
        times = step_times(name, args.seed, args.warm_up)
        speed_ups[name] = [times["PyTorch"] / times[way] for way in OURS]
        rows.append([name, *map(shown, times.values()), *(f"{x:.2f}x" for x in speed_ups[name])])
    for group, names in GROUPS.items():
        if group and set(names) <= speed_ups.keys():
            means = map(statistics.geometric_mean, zip(*map(speed_ups.get, names)))
            rows.append([f"geometric mean of {group}", "", "", "", *(f"{x:.2f}x" for x in means)])
    print(f"Each plain loop was warmed up for {args.warm_up:g} s.\n")
    table(["one step", "PyTorch", *OURS, *(f"speed-up, {way}" for way in OURS)], rows)
    if args.chart:
        chart(speed_ups, args.chart)


if __name__ == "__main__":
    main()
