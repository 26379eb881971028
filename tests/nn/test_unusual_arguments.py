"""Arguments that are rare but allowed give the right value, and misshapen ones are refused."""

import numpy as np
import pytest

import tinygrad_nn as tn
from tinygrad_nn import nn
from tinygrad_nn.nn import functional as F


def test_batch_norm_of_integers_moves_its_statistics():
    norm = nn.BatchNorm1d(2)
    norm(tn.arange(8).reshape(4, 2))
    np.testing.assert_allclose(norm.running_mean.numpy(), [0.3, 0.4], rtol=1e-6)


@pytest.mark.parametrize("missing", ["bias_ih_l0", "bias_hh_l0"])
@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_a_recurrent_layer_may_lack_one_bias(kind, missing):
    layer, x = kind(3, 4), tn.randn(3, 16, 3)
    nn.init.zeros_(getattr(layer, missing))
    expected = layer(x)[0].detach().numpy()
    setattr(layer, missing, None)
    np.testing.assert_allclose(layer(x)[0].detach().numpy(), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["linear", "relu"])
def test_a_sequential_calls_a_function_that_has_been_replaced(monkeypatch, name):
    model, x = nn.Sequential(nn.Linear(3, 3), nn.ReLU()), tn.ones(1, 3)
    model(x)
    monkeypatch.setattr(F, name, lambda x, *_: x * 0 + 7)
    assert model(x).tolist() == [[7, 7, 7]]


@pytest.mark.parametrize(
    "call",
    [
        lambda: F.conv2d(tn.ones(1, 1, 4, 4), tn.ones(1, 1, 3, 3), tn.ones(3)),
        lambda: F.conv1d(tn.ones(1, 1, 4), tn.ones(2, 1, 3), tn.ones(1)),
        lambda: F.conv_transpose2d(tn.ones(1, 1, 4, 4), tn.ones(1, 1, 3, 3), tn.ones(3)),
        lambda: F.layer_norm(tn.ones(3, 4), (4,), tn.ones(3, 1)),
        lambda: F.layer_norm(tn.ones(3, 4), (4,), None, tn.ones(1)),
        lambda: F.rms_norm(tn.ones(3, 4), (4,), tn.ones(3, 1)),
    ],
)
def test_weights_of_the_wrong_shape_are_not_broadcast(call):
    with pytest.raises(ValueError, match=r"bias must be|weights of that shape"):
        call()


def test_multinomial_takes_weights_at_the_ends_of_the_range():
    tiny, huge = (tn.tensor(w, dtype=tn.float64) for w in ([0, 1e-320, 0], [1e308] * 3))
    assert tn.multinomial(tiny, 1).tolist() == [1]
    assert tn.multinomial(tiny, 3, True).tolist() == [1, 1, 1]
    assert set(tn.multinomial(huge, 200, True).tolist()) == {0, 1, 2}
    assert tn.multinomial(tn.ones(0, 3), 2, True).shape == (0, 2)
    with pytest.raises(ValueError, match="1 sample or more"):
        tn.multinomial(tn.ones(5), -1)
