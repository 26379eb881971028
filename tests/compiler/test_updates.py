"""Eager optimisers move to native code unnoticed."""

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_same, leaf
from tests.optim.test_optimizers import every_optimizer
from tinygrad_nn import optim
from tinygrad_nn.compiler import updates
from tinygrad_nn.optim import stepping
from tinygrad_nn.tree import leaves


@pytest.fixture
def native(monkeypatch):
    """Compile at once, and note which updates ran natively."""
    ran = []
    monkeypatch.setattr(updates, "_WORTH_COMPILING", 0)
    monkeypatch.setattr(
        stepping, "shortcuts", [lambda *args: ran.append(updates._natively(*args)) or ran[-1]]
    )
    updates._case.cache_clear()
    yield ran
    updates._case.cache_clear()


def history(make, dtype=np.float32, change=lambda group, step: None):
    """Everything that an optimiser holds after each step, with gradients of every size."""
    random = np.random.default_rng(0)
    p = tn.tensor(random.normal(size=(7, 3_571)).astype(dtype), requires_grad=True)
    optimizer, seen = make([p]), []
    scale = np.exp(random.uniform(np.log(np.finfo(dtype).tiny) - 5, 3, p.shape))
    for step in range(10):
        p.grad = tn.tensor(np.asfortranarray(random.normal(size=p.shape) * scale, dtype))
        change(optimizer.param_groups[0], step)
        optimizer.step()
        held = p, *leaves(optimizer.state[p])
        seen += [x.numpy() if step % 2 else x.numpy().copy() for x in held]  # shared, or not
    return seen


def assert_like_numpy(*args, **options):
    ours = history(*args, **options)
    stepping.shortcuts.clear()
    for x, expected in zip(ours, history(*args, **options), strict=True):
        assert_same(x, expected)


@every_optimizer
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_native_updates_give_the_same_bits(native, name, options, dtype):
    def schedule(group, step):
        group["lr"] *= 0.9

    assert_like_numpy(lambda p: getattr(optim, name)(p, **options), dtype, schedule)
    assert all(native[1:])


@pytest.mark.parametrize(
    "changed",
    [{"weight_decay": 0.1}, {"betas": [0.5, 0.6]}, {"lr": 1}, {"lr": np.float32(0.1)}],
    ids=str,
)
def test_a_changed_setting_is_seen(native, changed):
    assert_like_numpy(optim.Adam, change=lambda group, step: step == 5 and group.update(changed))
    assert native[4] and native[-1]


def test_a_subclass_stays_in_numpy(native):
    class Mine(optim.Adam):
        pass

    history(Mine)
    assert native and not any(native)


def test_a_gradient_of_another_size_never_reaches_native_code(native):
    p = leaf(np.ones(50))
    optimizer, p.grad = optim.Adam([p]), tn.ones(50)
    optimizer.step(), optimizer.step()
    p.data = tn.ones(20)
    with pytest.raises(ValueError, match="shapes"):
        optimizer.step()
