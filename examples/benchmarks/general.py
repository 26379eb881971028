"""Time cases that nothing was tuned for, beside eager PyTorch at its better thread count."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import peers
import torch
from timing import Task, race, shown, table, warmed
from workloads import WORKLOADS, Workload, fed, step_of

import tinygrad_nn as tn

# Given a library and a way to prepare a function (compile it, or not), a case makes its task.
Case = Callable[[Any, Callable[[Any], Any]], Task]
DIGITS, _ = tn.datasets.mnist_sample()


def training(workload: Workload) -> Case:
    return lambda lib, prepare: fed(
        prepare(step_of(*workload.parts(lib))), workload.batches(DIGITS, lib.tensor)
    )


def drawn(seed: int) -> Iterator[tuple[str, Case]]:
    draw = random.Random(seed)
    for kind in ["dense"] * 4 + ["conv"] * 4:
        batch = round(2 ** draw.uniform(0, 8 if kind == "dense" else 7))
        widths = tuple(round(2 ** draw.uniform(3, 9.5)) for _ in range(draw.randint(1, 3)))
        channels = tuple(draw.randint(3, 48) for _ in range(draw.randint(1, 2)) if kind == "conv")
        optimizer, kernel = draw.choice(["momentum", "adam"]), draw.choice([3, 4, 5])
        filters = f"{kernel}x{kernel} {channels}, then " if channels else ""
        name = f"{kind} {filters}{widths}, {optimizer}, batch {batch}".replace(",)", ")")
        yield name, training(Workload(batch, widths, optimizer, channels, kernel))


def recurrent(lib: Any, prepare: Any) -> Task:
    cell, head = lib.nn.LSTMCell(28, 64), lib.nn.Linear(64, 10)

    def model(x: Any) -> Any:
        state = None
        for row in range(4, 24):
            state = cell(x[:, 0, row], state)
        return head(state[0])

    optimizer = lib.optim.Adam([*cell.parameters(), *head.parameters()])
    step = prepare(step_of(model, lib.nn.CrossEntropyLoss(), optimizer))
    return fed(step, Workload(32, (), "adam").batches(DIGITS, lib.tensor))


def inference(name: str, batch: int) -> Case:
    def case(lib: Any, prepare: Any) -> Task:
        model = prepare(WORKLOADS[name].model(lib).eval())
        x = lib.tensor(np.array(DIGITS.images[:batch, None]))
        return lib.no_grad()(lambda: model(x).numpy())  # a result that nobody reads is not computed

    return case


def scheduled(lib: Any, prepare: Any) -> Task:
    parts = WORKLOADS["book"].parts(lib)
    step = fed(prepare(step_of(*parts)), WORKLOADS["book"].batches(DIGITS, lib.tensor))
    scheduler = lib.optim.lr_scheduler.CosineAnnealingLR(parts[2], 10**6)
    return lambda: (step(), scheduler.step())


def with_effect(effect: Callable[[Any, Any], Callable[[], object]]) -> Case:
    """The mlp step, with something inside it that changes Python state."""

    def case(lib: Any, prepare: Any) -> Task:
        parts = WORKLOADS["mlp"].parts(lib)
        step, after = step_of(*parts), effect(lib, parts[2])
        both = prepare(lambda x, y: (step(x, y), after()))
        return fed(both, WORKLOADS["mlp"].batches(DIGITS, lib.tensor))

    return case


def loading(lib: Any) -> Task:
    data = lib.utils.data.TensorDataset(*(lib.tensor(np.array(x)) for x in DIGITS.tensors))
    return lambda: sum(1 for _ in lib.utils.data.DataLoader(data, 64, shuffle=True))


def plumbing(folder: str, mnist: str | None) -> Iterator[tuple[str, dict[str, Task]]]:
    yield "DataLoader, 10,000 digits", {"plain": loading(tn), "PyTorch": loading(torch)}
    ours, theirs = (WORKLOADS["wide"].model(lib).state_dict() for lib in (tn, torch))
    a, b = os.path.join(folder, "a"), os.path.join(folder, "b")
    yield "save wide", {"plain": lambda: tn.save(ours, a), "PyTorch": lambda: torch.save(theirs, b)}
    yield "load wide", {"plain": lambda: tn.load(a), "PyTorch": lambda: torch.load(b)}
    imports = {"plain": "import tinygrad_nn", "PyTorch": "import torch"}
    yield (
        "import",
        {k: lambda v=v: subprocess.run([sys.executable, "-c", v]) for k, v in imports.items()},
    )
    if mnist:
        yield "load MNIST", {"plain": lambda: tn.datasets.mnist(mnist)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="draws the sizes of the networks")
    parser.add_argument("--data", metavar="DIR", help="MNIST's folder, to time loading it")
    args = parser.parse_args()
    cases = {
        **dict(drawn(args.seed)),
        "batch-norm conv net, batch 64": training(Workload(64, (64,), "adam", (16, 32), 3, True)),
        "LSTM cell, 20 steps, batch 32": recurrent,
        **{
            f"inference, {m}, batch {n}": inference(m, n)
            for m in ("mlp", "conv")
            for n in (1, 1000)
        },
        "book, a new rate at every step": scheduled,
        "mlp, stepping its scheduler inside": with_effect(
            lambda lib, optimizer: lib.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, 10**6).step
        ),
        "mlp, drawing from np.random inside": with_effect(lambda lib, optimizer: np.random.rand),
    }
    rows = []

    def measure(name: str, tasks: dict[str, Task], **effort: Any) -> None:
        times = race(tasks, rounds=3, seconds=0.15, **effort)
        ours, peer = (times["plain"], times.get("compiled")), peers.best_torch(times)
        cells = [shown(x) if x else "" for x in (peer, *ours)]
        rows.append([name, *cells, *(f"{peer / x:.2f}x" if peer and x else "" for x in ours)])

    for name, case in cases.items():
        tasks = {"plain": warmed(case(tn, lambda f: f), 2), "compiled": case(tn, tn.compile)}
        measure(name, tasks | peers.torch_tasks(lambda case=case: case(torch, lambda f: f)))
    with tempfile.TemporaryDirectory() as folder:
        for name, tasks in plumbing(folder, args.data):
            measure(name, tasks, warm_ups=1)
    table(["case", "PyTorch", "plain", "compiled", "speed-up, plain", "speed-up, compiled"], rows)


if __name__ == "__main__":
    main()
