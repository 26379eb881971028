"""The autograd against backpropagation as it is derived by hand."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import tinygrad_nn as tn
from tests.helpers import assert_close, both_ways, step_of
from tinygrad_nn import nn, optim


def sigma(z):
    return 1 / (1 + np.exp(-z))


def by_hand(weights, biases, x, y):
    """For one example as a column: each layer's delta, dC/dw and dC/db."""
    activations, zs = [x], []
    for w, b in zip(weights, biases):
        zs.append(w @ activations[-1] + b)
        activations.append(sigma(zs[-1]))
    slopes = [sigma(z) * (1 - sigma(z)) for z in zs]
    deltas = [(activations[-1] - y) * slopes[-1]]  # BP1
    for w, slope in zip(weights[:0:-1], slopes[-2::-1]):
        deltas.insert(0, (w.T @ deltas[0]) * slope)  # BP2
    by_bias = deltas  # BP3
    by_weight = [np.outer(delta, a) for delta, a in zip(deltas, activations)]  # BP4
    return deltas, by_weight, by_bias


def batch_by_hand(weights, biases, xs, ys):
    """The cost is a mean over the examples, so each one's share is divided by their number."""
    deltas, by_weight, by_bias = zip(*(by_hand(weights, biases, x, y) for x, y in zip(xs, ys)))
    return (
        [np.stack(layer) / len(xs) for layer in zip(*deltas)],
        [np.mean(layer, axis=0) for layer in zip(*by_weight)],
        [np.mean(layer, axis=0) for layer in zip(*by_bias)],
    )


@st.composite
def problems(draw):
    def values(*shape, bound=3):
        return draw(arrays(np.float64, shape, elements=st.floats(-bound, bound)))

    widths = draw(st.lists(st.integers(1, 11), min_size=2, max_size=5))
    batch = draw(st.integers(1, 9))
    weights = [values(outputs, inputs) for inputs, outputs in itertools.pairwise(widths)]
    biases = [values(width) for width in widths[1:]]
    return weights, biases, values(batch, widths[0]), values(batch, widths[-1], bound=1)


def network(weights, biases):
    layers = [nn.Linear(*w.shape[::-1]).double() for w in weights]
    for layer, w, b in zip(layers, weights, biases):
        layer.load_state_dict({"weight": np.array(w), "bias": np.array(b)})
    return layers, nn.Sequential(*(m for layer in layers for m in (layer, nn.Sigmoid())))


@given(problems())
def test_deltas_and_gradients_are_those_of_bp1_to_bp4(problem):
    weights, biases, x, y = problem
    layers, _ = network(weights, biases)
    a, zs = tn.tensor(x), []
    for layer in layers:
        zs.append(layer(a))
        zs[-1].retain_grad()
        a = zs[-1].sigmoid()
    nn.QuadraticCost()(a, tn.tensor(y)).backward()
    for layer, z, delta, by_weight, by_bias in zip(layers, zs, *batch_by_hand(*problem)):
        assert_close(z.grad, delta, 1e-10)
        assert_close(layer.weight.grad, by_weight, 1e-10)
        assert_close(layer.bias.grad, by_bias, 1e-10)


@both_ways
@given(problem=problems(), rate=st.floats(0.01, 5))
def test_mini_batch_updates_are_those_derived_by_hand(prepare, problem, rate):
    weights, biases, x, y = problem
    layers, model = network(weights, biases)
    step = prepare(step_of(model, nn.QuadraticCost(), optim.SGD(model.parameters(), lr=rate)))
    for _ in range(3):  # the third is a replay
        step(tn.tensor(x), tn.tensor(y))
        _, by_weight, by_bias = batch_by_hand(weights, biases, x, y)
        weights = [w - rate * g for w, g in zip(weights, by_weight)]
        biases = [b - rate * g for b, g in zip(biases, by_bias)]
        for layer, w, b in zip(layers, weights, biases):
            assert_close(layer.weight, w, 1e-10)
            assert_close(layer.bias, b, 1e-10)


@both_ways
def test_mazurs_worked_example(prepare):
    weights = np.array([[[0.15, 0.20], [0.25, 0.30]], [[0.40, 0.45], [0.50, 0.55]]])
    (first, second), model = network(weights, [[0.35] * 2, [0.60] * 2])
    x, y = np.array([[0.05, 0.10]]), np.array([[0.01, 0.99]])
    step = prepare(
        step_of(model, nn.QuadraticCost(), optim.SGD([first.weight, second.weight], 0.5))
    )
    assert_close(model(x), [[0.75136507, 0.772928465]], 1e-8)
    assert_close(step(x, y), 0.298371109, 1e-8)
    assert_close(first.weight, [[0.149780716, 0.19956143], [0.24975114, 0.29950229]], 1e-8)
    assert_close(second.weight, [[0.35891648, 0.408666186], [0.511301270, 0.561370121]], 1e-8)
    for _ in range(9_999):
        cost = step(x, y)
    assert cost.item() == pytest.approx(3.51e-5, abs=5e-8)
