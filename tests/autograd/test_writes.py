"""In-place writes and views: PyTorch's results, and never a gradient at the wrong values."""

import tracemalloc

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, both_ways, leaf
from tinygrad_nn import optim


def test_the_gradient_is_at_the_values_that_forward_used():
    w, array, x, positions = leaf([2.0, 3.0]), np.ones(2, np.float32), tn.ones(2), np.array([0, 1])
    shared = tn.from_numpy(array)
    loss = (w[positions] ** 2 * array * x * shared).sum()
    w.grad = tn.ones(2)
    optim.SGD([w], lr=1).step()
    w.grad = None
    w.data.mul_(7)
    array[:], x[0], positions[:] = 5, 5, 0
    loss.backward()
    assert w.grad.tolist() == [4, 6]


def manual_descent(lib, w):
    (w * w).sum().backward()
    with lib.no_grad():
        w -= 0.1 * w.grad
    w.grad.data.zero_()
    return w * w


def through_data(lib, w):
    w.data.mul_(2)
    w.data[0][1] = 5
    w.data -= 1
    return w * w


def shortcut(lib, w):
    out = w * 2
    out += w.exp()
    return out


def masked(lib, w):
    y = w * w
    y[y > 3] = -1
    return y


def nested_index(lib, w):
    y = w * w
    y[0][1] = 5
    y[1, 0] += w[0, 0]
    return y


def view_follows_base(lib, w):
    y = w * 1
    flat, column = y.view(-1), y[:, 0]
    y *= 3
    flat[0] = 7
    return column * flat[2:]


def reshape_of_scattered_values_is_a_copy(lib, w):
    y = w * 1
    flat = y.T.reshape(-1)
    flat[0] = 9
    y += 1
    return y.sum() * flat


def detached_shares_values(lib, w):
    y = w + 1
    early, snapshot = y.detach(), y.clone()
    early[0] = 0
    y += 1
    return early * y + snapshot


def filled_row_by_row(lib, w):
    out = lib.zeros(3, 2, dtype=w.dtype)
    for i in range(3):
        out[i] = w[i % 2] * i
    return out


def part_written_onto_itself(lib, w):
    y, counts = w * w, lib.ones(2, 2, dtype=w.dtype)
    y[0] = y[0].detach()
    counts[0] += 1
    counts[1] = counts[0]
    return y * counts


def new_data_leaves_old_views(lib, w):
    old, row = w.data, w.data[0]
    w.data = w.data + 1
    row += 1
    y = w * w * old
    w.data = old
    return y.detach() * w


def contiguous_copies_only_what_is_not(lib, w):
    y = w * 1
    y[:, 1].contiguous().mul_(5)
    y[0].contiguous().mul_(3)
    y[1, 1].view(1).add_(10)
    return y


def other_in_place_methods(lib, w):
    y = (w * 1).addcmul_(w, w, value=2).addcdiv_(w, w + 1).unsqueeze_(0)
    constant = (w * 3).detach_().unsqueeze_(0).squeeze_()
    return y.sub_(constant, alpha=0.5).clamp_(max=20)


def view_outlives_its_source(lib, w):
    y = w * 2
    detached = y.detach()
    row = detached[0]
    del y
    row += 1
    return detached * w


def detached_tensors_stay_connected(lib, w):
    y = w * 2
    whole, again, row = y.detach(), y.detach(), y[0].detach()
    y += 1
    del y
    again *= 3
    return whole * w + row


def detached_keeps_old_data(lib, w):
    y = w * 2
    detached = y.detach()
    row = y[0]
    y.data = lib.zeros(2, 2, dtype=w.dtype)
    row.data.add_(1)
    return detached * w


def detached_twice(lib, w):
    y = (w * 2).detach()
    y += w
    again = y.detach()
    y.add_(1)
    del y
    return again * w


@both_ways
@pytest.mark.parametrize(
    "program",
    [
        manual_descent,
        through_data,
        shortcut,
        masked,
        nested_index,
        view_follows_base,
        reshape_of_scattered_values_is_a_copy,
        detached_shares_values,
        filled_row_by_row,
        part_written_onto_itself,
        other_in_place_methods,
        view_outlives_its_source,
        detached_tensors_stay_connected,
        detached_keeps_old_data,
        detached_twice,
        new_data_leaves_old_views,
        contiguous_copies_only_what_is_not,
    ],
)
def test_writes_match_pytorch(torch, prepare, program):
    def run(lib, w):
        w.grad = None
        y = program(lib, w)
        (y * y).sum().backward()
        return y

    ours, theirs = (
        lib.tensor(np.array([[1.0, 2], [3, 4]]), requires_grad=True) for lib in (tn, torch)
    )
    step = prepare(lambda: run(tn, ours))
    for _ in range(3):
        assert_close(step(), run(torch, theirs), 1e-12)
        assert_close(ours, theirs, 1e-12)
        assert_close(ours.grad, theirs.grad, 1e-12)


@pytest.mark.parametrize(
    "write", [lambda w: w.add_(1), lambda w: w[0].zero_(), lambda w: w.copy_(0)]
)
def test_a_recorded_leaf_cannot_be_written(write):
    w = leaf([[1.0]])
    with pytest.raises(RuntimeError, match="no_grad"):
        write(w)
    assert w.tolist() == [[1]]


def test_an_expanded_tensor_cannot_be_written():
    with pytest.raises(RuntimeError, match="clone"):
        tn.ones(1).expand(3).add_(1)


def test_a_repeated_position_gives_the_gradient_to_the_last_write():
    y, v = tn.zeros(2), leaf([1.0, 2.0])
    y[[0, 0]] = v
    y.sum().backward()
    assert (y.tolist(), v.grad.tolist()) == ([2, 0], [0, 1])


def test_filling_rows_one_by_one_keeps_no_copies():
    row, out = leaf(np.ones(100)), tn.zeros(300, 100)
    tracemalloc.start()
    try:
        for i in range(300):
            out[i] = row * i
        assert tracemalloc.get_traced_memory()[1] < 20 * out.numpy().nbytes
    finally:
        tracemalloc.stop()
    out.sum().backward()
    assert row.grad[0].item() == sum(range(300))


def test_numpy_is_a_read_only_snapshot():
    x = tn.zeros(2)
    snapshot = x.numpy()
    x[0] = 1
    assert snapshot.tolist() == [0, 0]
    assert not snapshot.flags.writeable


def test_a_long_chain_of_views_can_be_detached():
    view = leaf(np.arange(1502)) * 2
    for _ in range(1500):
        view = view[1:]
    assert view.detach().tolist() == [3000, 3002]
