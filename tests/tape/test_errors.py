"""On a warm loop an error comes from its own line, and Ctrl-C leaves a step whole or not taken."""

import contextlib
import itertools
import sys
import threading

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close
from tests.tape.loops import Loop
from tinygrad_nn import nn, optim
from tinygrad_nn.autograd.modes import mode
from tinygrad_nn.nn import functional as F
from tinygrad_nn.tape import macro


def ints(out, value):
    """Integers that are pending, since they are computed from the model's output."""
    return (out[:, 0] * 0).long() + value


# Each takes the model's output, and is wrong if `bad` is 1.
MISTAKES = {
    "label": (lambda out, bad: F.cross_entropy(out, tn.full((8,), 3 * bad)), IndexError),
    "pending label": (lambda out, bad: F.cross_entropy(out, ints(out, 3 * bad)), IndexError),
    "index": (lambda out, bad: out[tn.tensor([0, 8 * bad])], IndexError),
    "pending index": (lambda out, bad: out[ints(out, 8 * bad)], IndexError),
    "integer index": (lambda out, bad: out[8 * bad], IndexError),
    "gather": (lambda out, bad: out.gather(1, tn.full((8, 1), 3 * bad)), IndexError),
    "scatter": (lambda out, bad: out.scatter(1, tn.full((8, 1), 3 * bad), 1.0), IndexError),
    "index_select": (lambda out, bad: out.index_select(0, tn.tensor([8 * bad])), IndexError),
    "embedding": (lambda out, bad: F.embedding(tn.tensor([8 * bad]), out), IndexError),
    "one_hot": (lambda out, bad: F.one_hot(ints(out, 3 * bad), 3) * out, IndexError),
    "write": (lambda out, bad: out.__setitem__(tn.tensor([8 * bad]), 1) or out, IndexError),
    "untracked write": (
        lambda out, bad: (out.detach() * 2).__setitem__(tn.tensor([8 * bad]), 1) or out,
        IndexError,
    ),
    "shape": (lambda out, bad: out + tn.ones(3 + bad), ValueError),
    "product": (lambda out, bad: out @ tn.ones(3 + bad, 2), ValueError),
    "inverse": (
        lambda out, bad: tn.linalg.inv(out[:3] * 0 + tn.eye(3) * (1 - bad)),
        (ValueError, np.linalg.LinAlgError),
    ),
    "division": (lambda out, bad: out[:, 0] * (7 // ints(out, 1 - bad)), ZeroDivisionError),
    "remainder": (lambda out, bad: out[:, 0] * (7 % ints(out, 1 - bad)), ZeroDivisionError),
    "power": (lambda out, bad: out[:, 0] * 2 ** ints(out, -bad), ValueError),
    "probability": (
        lambda out, bad: F.binary_cross_entropy(out.sigmoid() + bad, tn.ones(8, 3)),
        ValueError,
    ),
    "bernoulli": (lambda out, bad: out * tn.bernoulli(out.sigmoid().detach() + bad), ValueError),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_an_error_comes_from_its_own_line_and_training_goes_on(impatient, name):
    (function, error), outcomes = MISTAKES[name], []
    for way in ("numpy", "auto"):
        tn.set_execution(way)
        tn.manual_seed(0)
        loop = Loop()
        for bad in (0, 0, 0, 0, 1, 0):
            out = loop.model(loop.batch()[0])
            with pytest.raises(error) if bad else contextlib.nullcontext():
                out = function(out, bad)
            loop.learn(out.mean())
        outcomes.append(loop.model[0].weight.numpy())
    assert impatient.runs
    assert_close(*outcomes, 1e-5)


def interrupted(function, moment):
    """Raise KeyboardInterrupt at the nth place where Python looks for signals; say if it came.

    Those places are the start of a Python function and the return of a C function, unless that is
    the `__enter__` of a lock.
    """
    moments = itertools.count()

    def profile(frame, event, argument):
        looks = event == "call" or (event == "c_return" and argument.__name__ != "__enter__")
        if looks and next(moments) == moment:
            raise KeyboardInterrupt

    try:
        sys.setprofile(profile)
        function()
        sys.setprofile(None)
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)  # after another error, too
    return next(moments) > moment  # one that comes inside a finaliser is swallowed


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("way", ["numpy", "tape", "replay"])
def test_ctrl_c_leaves_a_step_whole_or_not_taken(impatient, way):
    tn.set_execution("numpy" if way == "numpy" else "auto")
    model, x = nn.Linear(2, 2, dtype=tn.float64), tn.ones(1, 2, dtype=tn.float64)
    optimizer, executor = optim.Adam(model.parameters(), 1.0, eps=1e-300), mode.executor
    nn.init.zeros_(model.weight), nn.init.zeros_(model.bias)

    def step():  # every gradient is -1, so each step adds 1 to every parameter
        optimizer.zero_grad()
        (-model(x).sum()).backward()
        optimizer.step()

    step, taken = tn.compile(step) if way == "replay" else step, 6
    for _ in range(taken):
        step()
    for moment in itertools.count():
        came = interrupted(step, moment)
        assert tn.is_grad_enabled() and mode.executor is executor
        counts = [state["step"].item() for state in optimizer.state.values()]
        assert counts in ([taken] * 2, [taken + 1] * 2), moment
        assert_close(tn.cat([model.weight.flatten(), model.bias]), [counts[0]] * 6, 1e-4)
        step()
        taken = counts[0] + 1
        if not came:
            break
    assert moment > 5 and (way == "numpy" or impatient.runs > moment / 2)


class Doubled(tn.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 2)
    backward = staticmethod(lambda ctx, g: g * 2)


def clipped(x):
    x.sum().backward()
    nn.utils.clip_grad_norm_([x], 1.0)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    "call",
    [
        clipped,
        Doubled.apply,
        lambda x: F.batch_norm(x, tn.zeros(2), tn.ones(2), training=True),
        lambda x: tn.autograd.grad(x.sum(), x, create_graph=True),
    ],
)
def test_ctrl_c_inside_the_library_restores_the_modes(monkeypatch, call):
    monkeypatch.setattr(macro, "_macro", macro._macro.__wrapped__)  # as at a first use
    x, executor = tn.rand(2, 2, requires_grad=True), mode.executor
    for moment in itertools.count():
        came = interrupted(lambda: call(x), moment)
        left = mode.grad_enabled, mode.executor
        mode.grad_enabled, mode.executor = True, executor
        assert left == (True, executor), moment
        if not came:
            break


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_while_code_is_freed_does_not_block_other_threads():
    llvm = pytest.importorskip("tinygrad_nn.compiler.native.llvm")
    for moment in itertools.count():
        held = [llvm.Code({}, llvm.host())]
        if not interrupted(held.clear, moment):
            break
    thread = threading.Thread(target=llvm.Code, args=({}, llvm.host()), daemon=True)
    thread.start(), thread.join(20)
    assert not thread.is_alive()
