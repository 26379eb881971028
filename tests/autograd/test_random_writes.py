"""Random sequences of views, writes and backward passes give what PyTorch gives."""

import random

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import numbers

# `a` and `b` are tensors of the pool, and `k` is a small number.
NEW = """
    a[k % len(a)]; a[1:]; a[:1]; a[::2]; a[..., :2]; a[..., k % a.shape[-1]]; a[None]; a[...]
    a.transpose(0, -1); a.transpose(0, -1); a.reshape(-1); a.reshape(2, -1); a.flatten()
    a.unsqueeze(-1); a.squeeze(); a.contiguous(); a.chunk(2)[-1]; a.movedim(0, -1)
    a.detach(); a.data; a.clone(); a + k; -a; a + b; a + b.sum() / 64
    a[[0, -1]].contiguous()
""".replace("\n", ";").split(";")
WRITES = """
    a.add_(k); a.mul_(2); a.zero_(); a.copy_(b + 1); a.add_(b.sum() / 64); a.add_(b + 0)
    a[0] = k; a[-1] += k; a[..., 0] = b.sum() / 64; a[0] = a[-1] + 0; a[[0]] = k; a[a > k] = 1
    a[(0,) * a.ndim] += 1; a.data.mul_(-1); a.detach()[0] = k; a[:1].sub_(k)
    with lib.no_grad(): a.add_(k)
    with lib.no_grad(): a[-1] = k
""".replace("\n", ";").split(";")
OTHERS = [
    "buffer += k",
    "buffer[0] = k",
    "(a * k).sum().backward(retain_graph=True)",
    "(a * k).sum().backward(retain_graph=True)",
    "if not (a.requires_grad or b.requires_grad): new = a.detach(); new.data = b.data",
    "if not a.requires_grad: new = a.detach(); part = new[...]; new.data = a + 1; new += 1",
]
LINES = [f"new = {x.strip()}" for x in NEW if x.strip()] + [x.strip() for x in WRITES if x.strip()]


class Pool:
    def __init__(self, lib, shape):
        values = np.random.default_rng(0).integers(-4, 5, (4, *shape)).astype(float)
        self.lib, self.buffer = lib, values[0].copy()
        self.leaf = lib.tensor(values[1], requires_grad=True)
        borrowed = lib.from_numpy(self.buffer), lib.from_numpy(self.buffer.T)
        self.tensors = [self.leaf * 1, self.leaf + 1, lib.tensor(values[2]), *borrowed]

    def run(self, line, i, j, k):
        scope = {"lib": self.lib, "buffer": self.buffer, "k": k}
        exec(line, scope := scope | {"a": self.tensors[i], "b": self.tensors[j]})
        self.tensors += [scope["new"]] if "new" in scope else []

    def state(self):
        grad = self.leaf.grad
        return [*self.tensors, self.buffer, 0.0 if grad is None else grad]


def compare(torch, seed, shape, steps=40):
    choose, ours, theirs, done = random.Random(seed), Pool(tn, shape), Pool(torch, shape), []
    for _ in range(steps):
        count = len(ours.tensors)
        i, j = (choose.choice([choose.randrange(count), count - 1]) for _ in range(2))
        step = choose.choice(LINES + 2 * OTHERS), i, j, choose.randint(1, 3)
        try:
            theirs.run(*step)
        except (RuntimeError, IndexError, TypeError, ZeroDivisionError):
            # Start again without the step, since PyTorch may have done part of it.
            theirs = Pool(torch, shape)
            for earlier in done:
                theirs.run(*earlier)
            continue
        done.append(step)
        try:
            ours.run(*step)
            if choose.random() < 0.2 or len(done) == steps // 2:  # a read ends the tape's sequence
                check(ours, theirs)
        except Exception as error:
            raise AssertionError("\n".join(map(str, done))) from error
    check(ours, theirs)


def check(ours, theirs):
    for x, right in zip(ours.state(), theirs.state(), strict=True):
        np.testing.assert_allclose(numbers(x), numbers(right), rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize(
    ("way", "shape", "seeds"),
    [
        ("numpy", (4, 6), 100),
        ("auto", (2, 3, 4), 100),
        ("auto", (70, 80), 50),
        ("native", (4, 6), 4),
        ("native", (70, 80), 2),
    ],
)
def test_random_views_and_writes_match_pytorch(torch, execution, way, shape, seeds):
    execution(way)
    for seed in range(seeds):
        compare(torch, seed, shape)
