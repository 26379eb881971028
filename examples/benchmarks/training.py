"""Time a training step of each workload, beside PyTorch, JAX and hand-written NumPy."""

import argparse
from typing import Any

import peers
from timing import race, shown, table
from workloads import WORKLOADS, Workload, fed, step_of

import tinygrad_nn as tn

FITTED = ("book", "mlp")
EPOCHS = 10  # for each call of fit, whose time includes checking the data and tracing


def step_times(workload: Workload, digits: Any) -> dict[str, float]:
    tasks = {
        "eager": fed(step_of(*workload.parts(tn)), workload.batches(digits, tn.tensor)),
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


def chart(results: dict[str, dict[str, float]], path: str) -> None:
    from matplotlib import pyplot

    figure, row = pyplot.subplots(1, len(results), figsize=(10, 2.1), squeeze=False, layout="tight")
    for axes, (name, times) in zip(row[0], results.items()):
        names = ["compiled", "eager", "PyTorch", "JAX"]
        labels = ["tinygrad_nn, compiled", "tinygrad_nn, eager", "PyTorch", "JAX jit"]
        bars = axes.barh(
            labels, [times[x] for x in names], color=["#1565c0", "#90caf9", "#aaa", "#aaa"]
        )
        axes.bar_label(bars, [shown(times[x]) for x in names], padding=3, fontsize=8)
        axes.set(
            title=name, xticks=[], xlim=(0, 1.6 * max(times[x] for x in names)), ylim=(3.6, -0.6)
        )
        axes.tick_params(left=False, labelleft=axes is row[0][0])
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.supxlabel("time for one training step (shorter is better)", fontsize=9)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--data", metavar="DIR", help="MNIST's folder (default: the sample)")
    parser.add_argument("--chart", metavar="FILE")
    args = parser.parse_args()
    digits, _ = tn.datasets.mnist(args.data) if args.data else tn.datasets.mnist_sample()

    results, ratios = {}, []
    for name in args.workloads:
        times = results[name] = step_times(WORKLOADS[name], digits)
        fastest = min(times.get(peer, 1e9) for peer in ("PyTorch", "JAX", "NumPy"))
        row = [times["PyTorch"] / times["eager"], fastest / times["compiled"]]
        if name in FITTED:
            times |= epoch_times(WORKLOADS[name], digits)
            row.append(min(fastest, times["JAX scan"]) / times["fit"])
        ratios.append([name, *(f"{ratio:.2f}x" for ratio in row), ""][:4])
    columns = ["eager", "compiled", "fit", "PyTorch", "JAX", "JAX scan", "NumPy"]
    rows = [
        [name, *(shown(t[c]) if c in t else "" for c in columns)] for name, t in results.items()
    ]
    table(["one step", *columns], rows)
    table(
        [
            "speed-up",
            "eager, on PyTorch",
            "compiled, on the fastest peer",
            "fit, on the fastest peer",
        ],
        ratios,
    )
    if args.chart:
        chart(results, args.chart)


if __name__ == "__main__":
    main()
