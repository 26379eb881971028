"""Recurrent layers as one loop, which is compiled once for every length."""

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, both_ways, numbers, step_of
from tinygrad_nn import nn, optim
from tinygrad_nn.tape import scan

kinds = pytest.mark.parametrize("kind", ["RNN", "LSTM", "GRU"])


@kinds
@both_ways
@pytest.mark.parametrize("shape", [(1, 3, 4), (5, 3, 4), (3, 16, 4), (2, 128, 4)])
def test_every_form_of_the_loop_matches_pytorch(torch, prepare, kind, shape):
    ours, theirs = (getattr(lib.nn, kind)(4, 9, bidirectional=True).double() for lib in (tn, torch))
    ours.load_state_dict({key: numbers(x) for key, x in theirs.state_dict().items()})
    array = np.random.default_rng(0).normal(size=shape)

    def run(lib, layer, x):
        y, last = layer(x)
        loss = y.sin().sum() + last[-1].cos().sum()
        return y, *lib.autograd.grad(loss, [x, *layer.parameters()])

    expected = run(torch, theirs, torch.tensor(array, requires_grad=True))
    results = prepare(lambda x: run(tn, ours, x))(tn.tensor(array, requires_grad=True))
    for a, b in zip(results, expected, strict=True):
        assert_close(a, b, 1e-9)


@kinds
def test_it_has_second_derivatives(kind):
    layer, x = getattr(nn, kind)(2, 2).double(), tn.randn(3, 2, 2, dtype=tn.float64)
    inputs = x.requires_grad_(), layer.weight_hh_l0
    assert tn.autograd.gradgradcheck(lambda x, weight: layer(x)[0], inputs)


def test_one_loop_each_way_serves_every_length(native):
    lstm, head = nn.LSTM(3, 8), nn.Linear(8, 1)
    optimizer = optim.SGD([*lstm.parameters(), *head.parameters()], 0.1)
    step = step_of(lambda x: head(lstm(x)[0][-1]), nn.MSELoss(), optimizer)
    scan._loop.cache_clear()
    for length in range(40, 70):
        step(tn.rand(length, 4, 3), tn.rand(4, 1))
    assert scan._loop.cache_info().misses == 2
    assert scan._loop.cache_info().hits > 20
    assert native.programs <= 1  # the update, which all lengths share


def test_dropout_comes_between_layers_and_only_in_training():
    x, layer = tn.rand(4, 3, 2), nn.GRU(2, 50, 2, dropout=0.5)
    (y, h), (other_y, other_h) = layer(x), layer(x)
    assert tn.equal(h[0], other_h[0])
    assert (y != other_y).all()
    assert (y != 0).all()
    assert tn.equal(layer.eval()(x)[0], layer(x)[0])
