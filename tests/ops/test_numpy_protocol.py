"""NumPy's functions that have no derivative here."""

import collections
import io

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, assert_same, both_ways, leaf

VALUES = np.array([[3.0, 1, 2], [1, 5, 4]])
CALLS = {
    "unique": np.unique,
    "percentile": lambda x: np.percentile(x, [10, 50], method="hazen"),
    "histogram": lambda x: np.histogram(x, 3, weights=x)[0],
    "linalg.cond": np.linalg.cond,
    "cbrt": np.cbrt,
    "add.reduce": np.add.reduce,
    "multiply": lambda x: np.multiply(x, 2, dtype=np.float32),
    "block": lambda x: np.block([[x, x], [x, VALUES]]),
    "sum": lambda x: np.sum(x, where=VALUES > 1),
    "pad": lambda x: np.pad(x, 1, "mean"),
}


@both_ways
@pytest.mark.parametrize("name", CALLS)
def test_without_a_gradient_the_answer_is_numpys(prepare, name):
    call = prepare(CALLS[name])
    for values in (VALUES, VALUES, VALUES**2 % 5):
        assert_close(call(tn.tensor(values)), CALLS[name](values))


@both_ways
@pytest.mark.parametrize("name", CALLS)
def test_a_gradient_is_never_dropped(prepare, name):
    x = leaf(VALUES, tn.float64)
    with pytest.raises(TypeError, match=f"^np.{name} would drop the gradient") as caught:
        prepare(CALLS[name])(x)
    assert "<" not in str(caught.value)
    with tn.no_grad():
        assert_same(CALLS[name](x), CALLS[name](VALUES))


@pytest.mark.parametrize("function", [np.argsort, np.argwhere, np.count_nonzero])
def test_positions_and_counts_have_no_gradient_to_drop(function):
    assert_same(function(leaf(VALUES)), function(VALUES))


def test_tensors_are_found_in_any_sequence_and_can_be_saved_or_added_to_an_array():
    x, file, total = tn.tensor(VALUES), io.StringIO(), np.ones((2, 3))
    assert_same(np.dstack(collections.deque([x, x])), np.dstack([VALUES, VALUES]))
    np.savetxt(file, x, "%d")
    assert file.getvalue() == "3 1 2\n1 5 4\n"
    total += x
    assert_same(total, VALUES + 1)


@both_ways
@pytest.mark.parametrize(
    "write",
    [
        lambda x: np.copyto(x, 0),
        lambda x: np.copyto(dst=x, src=0),
        lambda x: np.fill_diagonal(x, 0),
        lambda x: np.put(x, 0, 0),
        lambda x: np.putmask(x, VALUES > 0, 0),
        lambda x: np.place(x, VALUES > 0, 0),
        lambda x: np.add.at(x, 0, 1),
        lambda x: np.exp(VALUES, x),
        lambda x: np.clip(x, 0, 1, out=x),
        lambda x: np.cumsum(x, 0, None, x),
        lambda x: np.median(x, overwrite_input=True),
        lambda x: np.flipud(x).fill(0),
    ],
)
def test_numpy_cannot_write_into_a_tensor(prepare, write):
    x = tn.tensor(VALUES)
    with pytest.raises((TypeError, ValueError, RuntimeError), match=r"write|read-only|tn\.compile"):
        prepare(write)(x)
    assert_same(x, VALUES)
