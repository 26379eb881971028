"""Time a training step of each workload, beside PyTorch, JAX and hand-written NumPy."""

import argparse
from typing import Any

import peers
from timing import race, shown, table, warmed
from workloads import WORKLOADS, Workload, fed, step_of

import tinygrad_nn as tn

FITTED = ("book", "mlp")
EPOCHS = 10  # for each call of fit, whose time includes checking the data and tracing


def step_times(workload: Workload, digits: Any) -> dict[str, float]:
    tasks = {
        "plain": warmed(fed(step_of(*workload.parts(tn)), workload.batches(digits, tn.tensor)), 4),
        "compiled": fed(
            tn.compile(step_of(*workload.parts(tn))), workload.batches(digits, tn.tensor)
        ),
        **peers.torch_steps(workload, digits),
        "JAX": peers.jax_step(workload, digits),
    }
    if workload.optimizer == "sgd":
        tasks["NumPy"] = peers.numpy_step(workload, digits)
    times = race(tasks)
    return {name: x for name, x in times.items() if " " not in name} | {
        "PyTorch": peers.best_torch(times)
    }


def epoch_times(workload: Workload, digits: Any) -> dict[str, float]:
    """Seconds a step, over whole shuffled epochs."""
    data, parts = tuple(map(tn.tensor, workload.data(digits))), workload.parts(tn)
    steps = len(data[0]) // workload.batch
    tasks = {
        "fit": lambda: tn.fit(
            *parts, data, epochs=EPOCHS, batch_size=workload.batch, progress=False
        ),
        "JAX scan": peers.jax_epoch(workload, digits),
    }
    times = race(tasks, rounds=3, warm_ups=1)
    return {"fit": times["fit"] / steps / EPOCHS, "JAX scan": times["JAX scan"] / steps}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--data", metavar="DIR", help="MNIST's folder (default: the sample)")
    args = parser.parse_args()
    digits, _ = tn.datasets.mnist(args.data) if args.data else tn.datasets.mnist_sample()

    results, ratios = {}, []
    for name in args.workloads:
        times = results[name] = step_times(WORKLOADS[name], digits)
        fastest = min(times.get(peer, 1e9) for peer in ("PyTorch", "JAX", "NumPy"))
        row = [fastest / times["plain"], fastest / times["compiled"]]
        if name in FITTED:
            times |= epoch_times(WORKLOADS[name], digits)
            row.append(min(fastest, times["JAX scan"]) / times["fit"])
        ratios.append([name, *(f"{ratio:.2f}x" for ratio in row), ""][:4])
    columns = ["plain", "compiled", "fit", "PyTorch", "JAX", "JAX scan", "NumPy"]
    rows = [
        [name, *(shown(t[c]) if c in t else "" for c in columns)] for name, t in results.items()
    ]
    table(["one step", *columns], rows)
    table(["speed-up on the fastest peer", *columns[:3]], ratios)


if __name__ == "__main__":
    main()
