"""Random programs give the same results in every way of running."""

import os
import random

import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, numbers
from tinygrad_nn.nn import functional as F

# `a` and `b` are square matrices from earlier lines, and `w` and `v` are parameters.
EXPRESSIONS = """
    a + b; a * b.sigmoid(); a - 0.5 * b; (a @ b).tanh(); F.linear(a, w, v); a.t(); a.relu(); a
    a.softmax(1); a.flip(0); a[order]; a[:, order]; tn.where(a > b + 0.01, a, b); a.detach()
    a - a.mean(0); a / (1 + b.abs().amax(1, True)); F.dropout(a, 0.3); a + tn.randn_like(a)
    tn.cat([a[:1], b[1:]]); a.reshape(2, 8).t().reshape(4, 4); F.layer_norm(a + x, (4,)); a * v
    a.cumsum(1) / 4; a + state; a + b[0, 1]; a.tril(); w.t(); a + v.expand(4, 4); a.clone()
""".replace("\n", ";").split(";")
STATEMENTS = [
    "new = a.clone(); new[1] = b[2]",
    "new = a * 1; new[:, :2].mul_(0.5); new += b",
    "new = a + 0; new[order[:2]] = 1",
    "state.mul_(0.5).add_(a.detach().tanh())",
    "state[0] = a.detach()[1].sin()",
    "kept.append(a.detach() * 1)",
    "kept.append(state.clone())",
    "(a.sin() * w).sum().backward(retain_graph=True)",
    "new = tn.autograd.grad((a * w).sin().sum(), w, create_graph=True)[0].tanh()",
]
READS = ["kept.append(a.sum().item())", "new = a if b.sum() > 0.01 else -a"]
ENDINGS = [
    "optimizer.step(); optimizer.zero_grad()",
    "tn.nn.utils.clip_grad_norm_([w, v], 0.1); optimizer.step(); optimizer.zero_grad(False)",
    "w.data -= 0.1 * w.grad; w.grad = v.grad = None",
]


def source_of(seed):
    choose = random.Random(seed)
    choices = [f"new = {x.strip()}" for x in EXPRESSIONS if x.strip()] + 2 * STATEMENTS
    lines = ["kept, pool = [], [x, w, F.linear(x, w, v)]"]
    for _ in range(8):
        line = choose.choice(choices + 3 * READS * (seed % 2))
        lines += f"a, b = pool[-1], pool[{choose.randrange(99)} % len(pool)]", line
        lines += ["pool.append(new)"] * line.startswith("new")
    lines += "loss = (pool[-1] + pool[2]).square().mean()", "loss.backward()"
    lines += choose.choice(ENDINGS), "return loss, kept"
    return "\n    ".join(["def step(x, order):", *lines])


def results_of(source, way):
    tn.set_execution("auto" if way == "compile" else way)
    tn.manual_seed(0)
    w, v, state = (tn.randn(shape, dtype=tn.float64) for shape in ((4, 4), (4,), (4, 4)))
    optimizer = tn.optim.SGD([w.requires_grad_(), v.requires_grad_()], 0.05, 0.5)
    scope = {"tn": tn, "F": F, "w": w, "v": v, "state": state, "optimizer": optimizer}
    exec(source, scope)
    step = tn.compile(scope["step"]) if way == "compile" else scope["step"]
    results = [step(tn.randn(4, 4, dtype=tn.float64), tn.randperm(4)) for _ in range(6)]
    return [numbers(x) for x in tn.tree.leaves([results, w, v, state])]


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_PROGRAMS", 6))))
def test_a_random_program_gives_numpys_results(impatient, seed):
    source = source_of(seed)
    expected = results_of(source, "numpy")
    for way in ("native", "auto", "compile"):
        runs = impatient.runs
        for actual, right in zip(results_of(source, way), expected, strict=True):
            assert_close(actual, right, 1e-8)
        assert impatient.runs > runs, way
