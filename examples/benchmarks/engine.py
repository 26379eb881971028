"""Time the engine in NumPy: its cost an operation, its scaling, and its cost on large arrays."""

import time
import tracemalloc
from typing import Any

import autograd
import autograd.numpy as anp
import numpy as np
import torch
from timing import Task, race, shown, table

import tinygrad_nn as tn


def chain(x: Any, tanh: Any, length: int = 1000) -> Any:
    for _ in range(length // 4):
        x = tanh(x * 0.9 + 0.1) - x
    return x.sum()


def chain_task(lib: Any, length: int = 1000) -> Task:
    return lambda: chain(lib.ones(10, requires_grad=True), lib.tanh, length).backward()


def rows_task(count: int) -> Task:
    def task() -> None:
        x = tn.ones(count, 100, requires_grad=True)
        sum(x[i].sum() for i in range(count)).backward()

    return task


def cost(task: Task, memory: bool = False) -> float:
    """Seconds for one call, or its peak bytes."""
    if memory:
        tracemalloc.start()
    start = time.perf_counter()
    task()
    result = tracemalloc.get_traced_memory()[1] if memory else time.perf_counter() - start
    tracemalloc.stop()
    return result


RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(2, 1000, 1000)).astype(np.float32)
ROWS = RANDOM.integers(1000, size=1000)


def sigmoid_by_hand(g: Any) -> Any:
    out = 1 / (1 + np.exp(-X))
    return g * out * (1 - out)


def softmax_by_hand(g: Any) -> Any:
    powers = np.exp(X - X.max(1, keepdims=True))
    out = powers / powers.sum(1, keepdims=True)
    return out * (g - (g * out).sum(1, keepdims=True))


def max_by_hand(g: Any) -> Any:
    winners = X.max(1, keepdims=True) == X
    return winners * (g / winners.sum(1, dtype=np.float32))[:, None]


def maximum_by_hand(g: Any) -> Any:
    half = (X == Y) * np.float32(0.5)
    return np.maximum(X, Y), g * ((X > Y) + half), g * ((X < Y) + half)


def variance_by_hand(g: Any) -> Any:
    centred = X - X.mean(0)
    return (centred**2).sum(0) / 999, centred * (2 * g / 999)


def rows_by_hand(g: Any) -> Any:
    gradient = np.zeros_like(X)
    np.add.at(gradient, ROWS, g)
    return X[ROWS], gradient


# For each family, an operation, and its value and gradients in plain NumPy.
FAMILIES = {
    "arithmetic": (lambda x, y: x * y, lambda g: (X * Y, g * Y, g * X)),
    "broadcasting": (
        lambda x, y: x + y.sum(0),
        lambda g: (X + Y.sum(0), g.copy(), np.tile(g.sum(0), (1000, 1))),
    ),
    "power": (lambda x, y: x**2, lambda g: (X**2, 2 * g * X)),
    "exp": (lambda x, y: x.exp(), lambda g: g * np.exp(X)),
    "sigmoid": (lambda x, y: x.sigmoid(), sigmoid_by_hand),
    "relu": (lambda x, y: x.relu(), lambda g: (np.maximum(X, 0), g * (X > 0))),
    "maximum": (tn.maximum, maximum_by_hand),
    "softmax": (lambda x, y: x.softmax(1), softmax_by_hand),
    "mean": (lambda x, y: x.mean(0), lambda g: (X.mean(0), np.tile(g / 1000, (1000, 1)))),
    "amax": (lambda x, y: x.amax(1), max_by_hand),
    "var": (lambda x, y: x.var(0), variance_by_hand),
    "cumsum": (lambda x, y: x.cumsum(1), lambda g: (X.cumsum(1), g[:, ::-1].cumsum(1)[:, ::-1])),
    "matmul": (tn.matmul, lambda g: (X @ Y, g @ Y.T, X.T @ g)),
    "indexing": (lambda x, y: x[ROWS], rows_by_hand),
    "joining": (
        lambda x, y: tn.cat([x, y]),
        lambda g: (np.concatenate([X, Y]), g[:1000].copy(), g[1000:].copy()),
    ),
}


def family_ratio(operation: Any, by_hand: Any) -> float:
    x, y = (tn.tensor(array, requires_grad=True) for array in (X, Y))
    g = tn.ones_like(operation(x, y))
    tasks = {
        "ours": lambda: tn.autograd.grad(operation(x, y), [x, y], g, allow_unused=True),
        "NumPy": lambda: by_hand(g.numpy()),
    }
    times = race(tasks, rounds=3, seconds=0.06)
    return times["ours"] / times["NumPy"]


def main() -> None:
    tn.set_execution("numpy")
    hips = autograd.grad(lambda x: chain(x, anp.tanh))
    times = race(
        {
            "tinygrad_nn": chain_task(tn),
            "PyTorch": chain_task(torch),
            "HIPS autograd": lambda: hips(np.ones(10, np.float32)),
        }
    )
    table(
        ["1,000 small operations", *times], [["forward and backward", *map(shown, times.values())]]
    )
    rows = [
        [f"chain of {n:,}", shown(cost(task) / n), f"{cost(task, memory=True) / n:.0f} bytes"]
        for n in (10**5, 10**6)
        for task in [chain_task(tn, n)]
    ]
    rows += [[f"{n:,} rows read singly", shown(cost(rows_task(n)) / n), ""] for n in (2000, 20000)]
    table(["scaling", "time for each", "memory for each"], rows)
    ratios = [f"{family_ratio(*pair):.2f}" for pair in FAMILIES.values()]
    table(["a million elements", *FAMILIES], [["our time over NumPy's", *ratios]])


if __name__ == "__main__":
    main()
