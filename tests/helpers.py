import numpy as np
import pytest

import tinygrad_nn as tn

both_ways = pytest.mark.parametrize("prepare", [lambda f: f, tn.compile], ids=["eager", "compiled"])


def numbers(x):
    """The values of one of our tensors, of PyTorch's, or of anything that NumPy takes."""
    return x.detach().numpy() if hasattr(x, "detach") else np.asarray(x)


def assert_close(actual, expected, tolerance=1e-6):
    actual, expected = numbers(actual), numbers(expected)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def assert_same(actual, expected):
    np.testing.assert_array_equal(numbers(actual), numbers(expected), strict=True)


def leaf(values, dtype=tn.float32):
    return tn.tensor(values, dtype=dtype, requires_grad=True)


def step_of(model, criterion, optimizer):
    def step(x, y):
        optimizer.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return step
