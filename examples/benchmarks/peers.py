"""The same training steps in PyTorch, JAX and hand-written NumPy."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import torch
from timing import Task
from workloads import Workload, fed, step_of

import tinygrad_nn as tn

CORES = tn.get_num_threads()


def torch_tasks(make: Callable[[], Task]) -> dict[str, Task]:
    """PyTorch on one thread and on all, since either may be the faster."""

    def on(threads: int, task: Task) -> Task:
        def run() -> object:
            if torch.get_num_threads() != threads:
                torch.set_num_threads(threads)
            return task()

        return run

    return {f"PyTorch {threads}": on(threads, make()) for threads in {1, CORES}}


def best_torch(times: dict[str, float]) -> float:
    return min((x for name, x in times.items() if name.startswith("PyTorch")), default=0)


def torch_steps(workload: Workload, digits: Any) -> dict[str, Task]:
    return torch_tasks(
        lambda: fed(step_of(*workload.parts(torch)), workload.batches(digits, torch.tensor))
    )


def _weights(workload: Workload) -> list[tuple[Any, Any]]:
    layers = [layer for layer in workload.model(tn) if hasattr(layer, "weight")]
    return [(layer.weight.numpy().T.copy(), layer.bias.numpy().copy()) for layer in layers]


def _jax_parts(workload: Workload) -> tuple[Any, Any]:
    """The first state, and a pure function from a state and a batch to the next and the loss."""
    sigmoid = workload.optimizer == "sgd"
    optimizer = {
        "sgd": optax.sgd(15.0),
        "momentum": optax.sgd(0.01, momentum=0.9),
        "adam": optax.adam(1e-3),
    }[workload.optimizer]

    def loss(layers: Any, x: Any, y: Any) -> Any:
        x = x.reshape(len(x), 28, 28, 1)
        for i, (w, b) in enumerate(layers):
            if w.ndim == 4:
                layout = "NHWC", "HWIO", "NHWC"
                x = jax.lax.conv_general_dilated(x, w, (1, 1), "VALID", dimension_numbers=layout)
                window = 1, 2, 2, 1
                x = jax.lax.reduce_window(
                    jax.nn.relu(x + b), -jnp.inf, jax.lax.max, window, window, "VALID"
                )
            else:
                x = x.reshape(len(x), -1) @ w + b
                x = jax.nn.sigmoid(x) if sigmoid else jax.nn.relu(x) if i + 1 < len(layers) else x
        if sigmoid:
            return jnp.mean((x - y) ** 2)
        return optax.softmax_cross_entropy_with_integer_labels(x, y).mean()

    def step(state: Any, x: Any, y: Any) -> Any:
        layers, moments = state
        value, grads = jax.value_and_grad(loss)(layers, x, y)
        updates, moments = optimizer.update(grads, moments)
        return (optax.apply_updates(layers, updates), moments), value

    layers = jax.tree.map(jnp.asarray, _weights(workload))
    return (layers, optimizer.init(layers)), step


def _carrying(state: Any, function: Any) -> Any:
    """Jit a function of (state, ...), donate the state, and wait for each result."""
    jitted = jax.jit(function, donate_argnums=0)

    def run(*args: Any) -> None:
        nonlocal state
        state, value = jitted(state, *args)
        value.block_until_ready()

    return run


def jax_step(workload: Workload, digits: Any) -> Task:
    return fed(_carrying(*_jax_parts(workload)), workload.batches(digits, jnp.asarray))


def jax_epoch(workload: Workload, digits: Any) -> Task:
    """One shuffled epoch as a single `lax.scan`."""
    state, step = _jax_parts(workload)
    x, y = map(jnp.asarray, workload.data(digits))

    def epoch(state: Any, x: Any, y: Any, order: Any) -> Any:
        return jax.lax.scan(lambda state, rows: step(state, x[rows], y[rows]), state, order)

    run, random = _carrying(state, epoch), np.random.default_rng(0)
    return lambda: run(x, y, random.permutation(len(x)).reshape(-1, workload.batch))


def numpy_step(workload: Workload, digits: Any) -> Task:
    """Backpropagation by hand, for a sigmoid net with one hidden layer."""
    (w1, b1), (w2, b2) = _weights(workload)

    def step(x: Any, y: Any) -> Any:
        nonlocal w1, b1, w2, b2
        x = x.reshape(len(x), -1)
        hidden = 1 / (1 + np.exp(-(x @ w1 + b1)))
        output = 1 / (1 + np.exp(-(hidden @ w2 + b2)))
        error = output - y
        delta2 = error * output * (1 - output) * (15.0 * 2 / y.size)  # with the rate folded in
        delta1 = delta2 @ w2.T * hidden * (1 - hidden)
        w2 -= hidden.T @ delta2
        b2 -= delta2.sum(0)
        w1 -= x.T @ delta1
        b1 -= delta1.sum(0)
        return np.vdot(error, error) / y.size

    return fed(step, workload.batches(digits, np.array))
