"""What beginners write by mistake is never silently wrong."""

import math

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_same, leaf
from tinygrad_nn import nn, optim

pytestmark = pytest.mark.filterwarnings("error")


def test_several_integers_or_a_shape_are_sizes_and_a_tuple_is_values():
    x = tn.Tensor(3, np.int64(4))
    for made in (x, tn.Tensor(x.shape), tn.Tensor(x.size()), tn.Tensor(*x.shape)):
        assert_same(made, np.zeros((3, 4), np.float32))
    assert tn.Tensor((3, 4)).tolist() == [3, 4]
    assert tn.Tensor(x.shape[1:]).shape == (4,)
    assert tn.Tensor().shape == (0,)


def test_a_lone_integer_is_refused_with_both_spellings():
    with pytest.raises(TypeError, match=r"tn.zeros\(16\) or tn.tensor\(16.0\)"):
        tn.Tensor(16)


@pytest.mark.parametrize(
    ("function", "fix"),
    [
        (lambda x: x[0] * math.exp(x[0]), "math"),
        (lambda x: tn.tensor([x[0] * 2, x[1] * 3]), "tn.stack"),
        (lambda x: tn.Tensor([[1.0, x[0]]]), "tn.stack"),
        (lambda x: x + [x[0], x[1]], "tn.stack"),  # noqa: RUF005
    ],
)
def test_dropping_a_gradient_warns_at_the_users_line(function, fix):
    x = leaf([1.0, 2.0])
    with pytest.warns(UserWarning, match=f"drops the gradient.*{fix}") as caught:
        function(x)
    assert caught[0].filename == __file__
    with tn.no_grad():
        function(x)


def test_a_loss_can_be_read_quietly_after_backward():
    loss = leaf(2.0) * 3
    loss.backward()
    assert float(loss) == 6


def test_the_gradient_of_a_computed_tensor_is_none_with_a_warning():
    w = tn.ones(2, requires_grad=True) * 0.01
    w.sum().backward()
    with pytest.warns(UserWarning, match="not a leaf"):
        assert w.grad is None


def test_clipping_a_used_up_iterator_warns():
    parameters = nn.Linear(1, 1).parameters()
    optim.SGD(parameters)
    with pytest.warns(UserWarning, match="nothing is clipped"):
        nn.utils.clip_grad_norm_(parameters, 1.0)


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_gradient_keeps_the_dtype_of_an_input_that_met_float64(create_graph):
    x = leaf([1.0])
    y = x * 2
    cost = (y * tn.ones(1, dtype=tn.float64) + x).sum()
    grads = tn.autograd.grad(cost, [x, y], create_graph=create_graph)
    assert [(g.dtype, g.item()) for g in grads] == [(tn.float32, 3), (tn.float32, 1)]
