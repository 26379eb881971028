"""Awkward points and extreme values, in each way of running."""

import math

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import WAYS, assert_close, both_ways, leaf
from tinygrad_nn.nn import functional as F

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=WAYS)
def run(request):
    """The value of a function at some numbers, and the gradient of its sum."""

    def value_and_gradient(function, values):
        def both(x):
            y = function(x)
            return y, *tn.autograd.grad(y.sum(), x)

        return WAYS[request.param](both)(leaf(values))

    return value_and_gradient


@pytest.mark.parametrize(
    ("function", "at", "gradient"),
    [
        (lambda x: x * tn.ones(1, 2), [[1], [1], [1]], [[2], [2], [2]]),
        (lambda x: tn.ones(3, 1) * x, [[1, 1]], [[3, 3]]),
        (lambda x: x[[1, 1, 2]], [1, 2, 3], [0, 2, 1]),
        (tn.amax, [5, 1, 5], [0.5, 0, 0.5]),
        (lambda x: x.max(0).values, [5, 1, 5], [1, 0, 0]),
        (tn.relu, [-1, 0, 1], [0, 0, 1]),
        (tn.abs, [-1, 0, 1], [-1, 0, 1]),
        (lambda x: x.clamp(0, 1), [-1, 0, 1, 2], [0, 1, 1, 0]),
        (lambda x: tn.maximum(x, tn.zeros(3)), [-1, 0, 1], [0, 0.5, 1]),
        (lambda x: F.max_pool2d(x, 2), [[[1, 3], [3, 3]]], [[[0, 1], [0, 0]]]),
        (lambda x: tn.stack([x[0] ** 0, x[1] ** 1, x[2] ** 2]), [0, 0, 0], [0, 1, 0]),
        (lambda x: x ** tn.tensor([0.0, 1, 2]), [0, 0, 0], [0, 1, 0]),
        (lambda y: tn.tensor([0.0, 3]) ** y, [2, 2], [0, 9 * math.log(3)]),
        (lambda x: x ** tn.tensor(0.0), [math.inf, -math.inf, math.nan], [0, 0, 0]),
        (tn.prod, [2, 0, 3], [0, 6, 0]),
        (lambda x: (u := 2 * x) * u + u, 3, 26),
        (tn.norm, [0, 0], [0, 0]),
        (tn.std, [2, 2], [0, 0]),
        (lambda x: x.relu().sqrt(), [-1, 4], [0, 0.25]),
    ],
)
def test_gradient(run, function, at, gradient):
    assert_close(run(function, at)[1], gradient)


def test_sigmoid_saturates_quietly_and_keeps_small_values_precise(run):
    y, g = run(tn.sigmoid, [-1000, 0, 1000])
    assert y.tolist() == [0, 0.5, 1]
    assert g.tolist() == [0, 0.25, 0]
    assert run(tn.sigmoid, -30)[0].item() == pytest.approx(9.357623e-14, rel=1e-6, abs=0)


@np.errstate(divide="ignore")
def test_gradient_of_a_power_of_zero(run):
    assert run(lambda y: 0**y, [-1, 0, 1])[1].tolist() == [-math.inf, 0, 0]


# Each activation, and the lines (slope, intercept) that it follows far to the left and right.
FLAT, RISING = (0, 0), (1, 0)
TAILS = {
    "sigmoid": (tn.sigmoid, FLAT, (0, 1)),
    "tanh": (tn.tanh, (0, -1), (0, 1)),
    "erf": (tn.erf, (0, -1), (0, 1)),
    "elu": (F.elu, (0, -1), RISING),
    "leaky_relu": (lambda x: F.leaky_relu(x, 0.25), (0.25, 0), RISING),
    "leaky_relu 0": (lambda x: F.leaky_relu(x, 0), FLAT, RISING),
    "gelu tanh": (lambda x: F.gelu(x, "tanh"), FLAT, RISING),
    **{f.__name__: (f, FLAT, RISING) for f in (F.relu, F.gelu, F.silu, F.softplus)},
}


@both_ways
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", TAILS)
def test_activations_follow_their_asymptotes(prepare, name, dtype):
    function, *lines = TAILS[name]

    @prepare
    def both(x):
        y = function(x)
        return y, *tn.autograd.grad(y, x, tn.ones_like(x))

    far = np.array([1e3, 1e8, 1e20, np.finfo(dtype).max, np.inf], dtype)
    for x, (slope, intercept) in zip((-far, far), lines):
        y, g = both(leaf(x, dtype))
        np.testing.assert_array_equal(y.numpy(), slope * x if slope else intercept)
        np.testing.assert_array_equal(g.numpy(), slope)
    assert both(leaf([math.nan] * 5, dtype))[0].isnan().all()


@pytest.mark.parametrize("name", TAILS)
def test_float32_activations_are_accurate_on_the_way_out(run, name):
    function, x = TAILS[name][0], leaf(np.arange(-1000, 1000) / 16, tn.float64)
    y, g = run(function, x.numpy())
    assert_close(y, function(x), 2e-6)
    assert_close(g, tn.autograd.grad(function(x).sum(), x)[0], 2e-6)


def test_erf_reaches_one(run):
    assert run(tn.erf, [-10, -5, 5, 10])[0].tolist() == [-1, -1, 1, 1]


@both_ways
@pytest.mark.parametrize(
    ("function", "right"),
    [
        (F.l1_loss, 10),
        (F.quadratic_cost, 200),
        (lambda x, y: tn.cdist(x[None], y[None])[0, 0], 20),
        (lambda x, y: tn.tensor([30, 40], dtype=tn.uint8).norm(), 50),
        (lambda x, y: F.step(x, 50, signed=True)[0], -1),
        (lambda x, y: F.binary_cross_entropy(x // 100, tn.tensor([0.5, 1.0])), 25),
        (lambda x, y: F.binary_cross_entropy_with_logits(x, tn.tensor([0.5, 0.5])), 27.500023),
        (lambda x, y: F.nll_loss(x.expand(300, 2), tn.zeros(300).long()), -10),
    ],
)
def test_bytes_do_not_wrap_round(prepare, function, right):
    x, y = tn.tensor([[10, 100], [30, 100]], dtype=tn.uint8)
    assert_close(prepare(lambda x: function(x, y))(x), right)


@pytest.mark.parametrize("logits", [[1e8, 1e8], [0, 0, -math.inf]])
@pytest.mark.parametrize("as_probabilities", [False, True])
def test_cross_entropy_of_extreme_logits(run, logits, as_probabilities):
    target = tn.eye(len(logits))[:1] if as_probabilities else tn.tensor([0])
    y, g = run(lambda x: F.cross_entropy(x, target), [logits])
    assert_close(y, math.log(2))
    assert_close(g, [[-0.5, 0.5, 0][: len(logits)]])


@pytest.mark.parametrize(("target", "loss"), [([0.0, 1.0], 0), ([1.0, 0.0], 100)])
def test_binary_cross_entropy_is_finite_at_0_and_1(run, target, loss):
    y, g = run(lambda x: F.binary_cross_entropy(x, tn.tensor(target)), [0, 1])
    assert y.item() == loss
    assert g.isfinite().all()


def test_binary_cross_entropy_with_logits_at_0(run):
    y, g = run(lambda x: F.binary_cross_entropy_with_logits(x, tn.zeros(1)), [0])
    assert_close(y, math.log(2))
    assert_close(g, [0.5])


@pytest.mark.parametrize("shape", [(10**6, 2), (2, 10**6), (1000, 2, 1000)])
def test_a_long_mean_keeps_six_digits(run, shape):
    axes = [axis for axis, n in enumerate(shape) if n > 2]
    y, _ = run(lambda x: x.mean(axes), np.full(shape, 0.1))
    np.testing.assert_allclose(y.numpy(), 0.1, rtol=5e-7)


def test_a_loss_refuses_to_broadcast(run):
    with pytest.raises(ValueError, match=r"\(3, 1\).*\(3,\)"):
        run(lambda x: F.mse_loss(x, tn.zeros(3)), [[1], [2], [3]])


@pytest.mark.parametrize("label", [3, -1])
def test_a_bad_label_is_named_unless_it_is_ignored(run, label):
    labels, logits = tn.tensor([0, label]), np.zeros((2, 3))
    with pytest.raises(IndexError, match=f"label or index {label} "):
        run(lambda x: F.cross_entropy(x, labels), logits)
    assert_close(
        run(lambda x: F.cross_entropy(x, labels, ignore_index=label), logits)[0], math.log(3)
    )


def test_uint8_labels_work(run):
    labels = tn.tensor([2], dtype=tn.uint8)
    assert_close(run(lambda x: F.cross_entropy(x, labels), np.zeros((1, 3)))[0], math.log(3))
