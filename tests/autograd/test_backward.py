import copy
import gc
import pickle
import threading
import tracemalloc

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, both_ways, leaf, step_of
from tinygrad_nn import nn, optim


def test_a_second_backward_raises_and_adds_nothing():
    x = leaf(1.0)
    y = 4 * (x + 1)
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        (y + x).backward()
    assert x.grad.item() == 4


def test_a_retained_graph_accumulates():
    x = leaf(1.0)
    y = 4 * (x + 1)
    y.backward(retain_graph=True)
    y.backward()
    assert x.grad.item() == 8


def test_a_chain_of_a_million_additions_goes_backward_and_is_freed():
    x = y = leaf(0.0)
    for _ in range(1_000_000):
        y = y + 1
    y.backward()
    del y
    assert x.grad.item() == 1


@both_ways
def test_memory_is_flat_without_the_cycle_collector(prepare):
    model = nn.Sequential(nn.Linear(20, 20), nn.Tanh())
    step = prepare(step_of(model, nn.MSELoss(), optim.SGD(model.parameters(), momentum=0.9)))
    x, sizes = tn.rand(8, 20), []
    step(x, x), step(x, x)
    gc.disable()
    tracemalloc.start()
    try:
        for count in (3500, 1000):  # the first round goes native, and fills Python's free lists
            for _ in range(count):
                step(x, x)
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
        gc.enable()
    assert sizes[1] - sizes[0] < 20_000


def test_no_grad_affects_only_its_own_thread():
    x, seen = leaf(1.0), []
    with tn.no_grad():
        thread = threading.Thread(target=lambda: seen.append((x * 2).requires_grad))
        thread.start()
        thread.join()
        assert not (x * 2).requires_grad
    assert seen == [True]


def test_modes_work_as_blocks_decorators_and_switches():
    x = leaf(1.0)
    for switch in (tn.set_grad_enabled(False), tn.no_grad, tn.no_grad(), tn.inference_mode()):
        assert not switch(lambda: x * 2)().requires_grad
        assert tn.is_grad_enabled()
    tn.set_grad_enabled(False)
    assert not (x * 2).requires_grad
    tn.set_grad_enabled(True)


def test_hooks_see_and_replace_gradients_until_removed():
    x = leaf([1.0, 2.0])
    handle = x.register_hook(lambda g: g * 10)
    (x * x).sum().backward()
    handle.remove()
    x.sum().backward()
    assert x.grad.tolist() == [21, 41]


def test_grad_leaves_dot_grad_alone_and_names_an_unused_input():
    x, unused = leaf(3.0), leaf(1.0)
    assert tn.autograd.grad(x * x, x)[0].item() == 6
    assert x.grad is None
    with pytest.raises(RuntimeError, match="input 1"):
        tn.autograd.grad(x * x, [x, unused])


def test_derivatives_of_any_order():
    y = (x := leaf(0.5, tn.float64)).sin()
    for order in range(1, 7):
        (y,) = tn.autograd.grad(y, x, create_graph=True)
        assert_close(y, np.sin(0.5 + order * np.pi / 2), 1e-12)


def test_a_constant_gradient_has_a_derivative_of_zero():
    x = leaf([1.0, -1.0])
    (slope,) = tn.autograd.grad(x.relu().sum(), x, create_graph=True)
    assert tn.autograd.grad(slope.sum(), x)[0].tolist() == [0, 0]


def test_a_hook_survives_freezing():
    x = leaf(1.0)
    x.register_hook(lambda g: g * 2)
    x.requires_grad_(False).requires_grad_().backward()
    assert x.grad.item() == 2


def test_mixed_widths_give_each_gradient_its_own_dtype():
    a, b = leaf([1.0]), leaf([2.0], tn.float64)
    (a * b + a.double()).sum().backward()
    assert (a.grad.dtype, b.grad.dtype, a.grad.item()) == (tn.float32, tn.float64, 3)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_a_separate_leaf(duplicate):
    x = nn.Parameter(tn.ones(2))
    twin = duplicate(x)
    twin.sum().backward()
    twin.data += 1
    assert (type(twin), x.grad, x.tolist()) == (nn.Parameter, None, [1, 1])
    assert duplicate(tn.arange(3)[1:]).tolist() == [1, 2]


@pytest.mark.filterwarnings("ignore:invalid value")
def test_detect_anomaly_names_the_op_and_the_line():
    x = leaf([0.0])
    with tn.autograd.detect_anomaly():
        with pytest.raises(RuntimeError, match=r"(?s)log made a NaN in the forward.*\(x - 1\)"):
            (x - 1).log()
        root = x.sqrt()
        with pytest.raises(RuntimeError, match=r"(?s)sqrt made a NaN in backward.*root = x.sqrt"):
            (root * 0).sum().backward()
