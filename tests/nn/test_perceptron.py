import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import tinygrad_nn as tn
from tinygrad_nn import nn


@given(st.integers(0, 2**32 - 1), st.integers(1, 5), st.integers(2, 30), st.booleans())
def test_it_converges_on_separable_data_within_novikoffs_bound(seed, features, count, signed):
    random = np.random.default_rng(seed)
    points = np.c_[random.uniform(-1, 1, (count, features)), np.ones(count)]
    plane = random.normal(size=features + 1)
    distances = points @ plane / np.linalg.norm(plane)
    points, distances = points[abs(distances) > 0.1], distances[abs(distances) > 0.1]
    assume(len(points))
    bound = (np.linalg.norm(points, axis=1).max() / abs(distances).min()) ** 2
    x, y = points[:, :-1], np.where(distances > 0, 1, -1 if signed else 0)
    perceptron, total = nn.Perceptron(features, signed=signed), 0
    while mistakes := perceptron.learn(x, y):
        total += mistakes
        assert total <= bound
    assert perceptron(x)[:, 0].tolist() == y.tolist()


def test_a_step_fires_from_its_threshold_up():
    x = tn.tensor([0.0, 0.5, 1.0])
    assert nn.Step(0.5)(x).tolist() == [0, 1, 1]
    assert nn.Step(0.5, signed=True)(x).tolist() == [-1, 1, 1]


def test_targets_must_be_possible_outputs():
    with pytest.raises(ValueError, match="-1"):
        nn.Perceptron(1).learn([[0.0]], [-1])
