import importlib.util
from unittest import mock

import numpy as np
import pytest

import tinygrad_nn as tn
from tinygrad_nn.arrays import gather
from tinygrad_nn.autograd.modes import executed_by
from tinygrad_nn.ops.shapes import broadcast, reshaped, transposed
from tinygrad_nn.tape import tape

NATIVE = importlib.util.find_spec("llvmlite") is not None
needs_native = pytest.mark.skipif(not NATIVE, reason="llvmlite is not installed")


class _GreedyTape(tape.Tape):
    """Takes all arithmetic, where the ordinary tape waits for a layer or a node."""

    on_borrowed_arrays = np.copy, gather, reshaped.forward, transposed.forward, broadcast.forward

    def run(self, function, values, options, heavy=False, tracked=False):
        heavy = heavy or (bool(values) and function not in self.on_borrowed_arrays)
        return super().run(function, values, options, heavy, tracked)

    def _note_layer(self, function, values):
        """An operation that is not really a layer starts no round of a loop."""


def taped(function):
    """The function on a tape of its own, whose sequences are compiled at first sight."""
    own = _GreedyTape()

    def call(*args, **kwargs):
        with mock.patch.object(tape, "execution", "native"), executed_by(own):
            result = function(*args, **kwargs)
            own.finish()  # native code computes only what is still pending, and still alive
        return result

    return call


WAYS = {"eager": lambda f: f, "taped": taped, "compiled": tn.compile}
both_ways = pytest.mark.parametrize("prepare", WAYS.values(), ids=WAYS)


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
