"""Tensors share their values where PyTorch's do, and a write costs the part written."""

import sys
import tracemalloc

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, both_ways, numbers


def view_of_a_copying_reshape(lib, n):
    x = lib.ones(2, n, requires_grad=True)
    y = (x * 1).t().reshape(-1)
    head = y[:2]
    y.mul_(10)
    head.sum().backward()
    return head, x.grad


def moving_average(lib, n):
    model, average = lib.nn.Linear(n, 2), lib.nn.Linear(n, 2)
    for net, value in ((model, 1.0), (average, 2.0)):
        for p in net.parameters():
            lib.nn.init.constant_(p, value)
    for _ in range(2):
        for name, v in average.state_dict().items():
            v.mul_(0.9).add_(0.1 * model.state_dict()[name])
    average.state_dict()["weight"][0, 1] = 7
    average.state_dict()["weight"][1].zero_()
    return average.weight, average.bias


def tied_by_data(lib, n):
    a, b = lib.nn.Parameter(lib.zeros(n)), lib.nn.Parameter(lib.ones(n))
    a.data = b.data
    (a * 2).sum().backward()
    lib.optim.SGD([a], 0.25).step()
    b.data[0] = 5
    return a, b


def parameter_shares(lib, n):
    x = lib.ones(n)
    p = lib.nn.Parameter(x)
    x[1] = 3
    p.data.mul_(2)
    return x, p


def refilled_buffer(lib, n):
    buffer = np.zeros((2, n), np.float32)
    x, results = lib.from_numpy(buffer), []
    row, flat = x[1], lib.as_tensor(buffer).view(-1)
    for value in (1, 2):
        buffer[:] = value
        results += x * 1, row.clone(), flat.sum()
    row.add_(1)
    x[0, 0] = 9
    return *results, lib.tensor(buffer)


def new_data_for_a_view(lib, n):
    x = lib.zeros(2, n)
    v = x[0]
    part = v[:2]
    v.data = lib.ones(n)
    v.add_(1)
    part.add_(5)
    return x, v, part


def result_keeps_its_operands_layout(lib, n):
    h = lib.zeros(2, n).t() + 1
    h.reshape(-1)[0] = 9
    h.t().reshape(-1)[1] = 8
    return (h,)


def overlapping_rows(lib, n):
    table = lib.arange(20.0 * n).reshape(20, n)
    before = table.clone()
    table[3] = table[2]
    table[5, 1] += 1
    table[[1, 2]] = table[[2, 1]]
    return table, before


@both_ways
@pytest.mark.parametrize("n", [3, 5000])
@pytest.mark.parametrize(
    "program",
    [
        view_of_a_copying_reshape,
        moving_average,
        tied_by_data,
        parameter_shares,
        refilled_buffer,
        new_data_for_a_view,
        result_keeps_its_operands_layout,
        overlapping_rows,
    ],
)
def test_sharing_is_pytorchs(torch, prepare, program, n):
    run = prepare(lambda: program(tn, n))
    for _ in range(3):
        for ours, theirs in zip(run(), program(torch, n), strict=True):
            assert_close(ours, theirs)


def test_a_state_dict_keeps_its_values_when_training_goes_on():
    model = tn.nn.Linear(5000, 2)
    best, before = model.state_dict(), numbers(model.weight).copy()
    model.weight.data[0, 0] = 5
    model(tn.ones(5000)).sum().backward()
    tn.optim.SGD(model.parameters(), 1).step()
    assert_close(best["weight"], before, 0)


@both_ways
def test_a_refill_changes_no_gradient(prepare):
    w, buffer = tn.ones(3, requires_grad=True), np.ones(3, np.float32)

    @prepare
    def gradient():
        buffer[:] = 2
        y = (w * tn.from_numpy(buffer)).sum()
        buffer[:] = 3
        return tn.autograd.grad(y, w)[0]

    assert [gradient().tolist() for _ in range(4)] == [[2, 2, 2]] * 4


def calls_made(function):
    events = []
    sys.setprofile(lambda *event: events.append(None))
    try:
        function()
    finally:
        sys.setprofile(None)
    return len(events)


def test_detaching_and_writing_in_turn_costs_the_same_each_time():
    s = tn.zeros(2)

    def turn():
        nonlocal s
        s = s.detach()
        s += 1

    costs = [calls_made(turn) for _ in range(500)]
    assert s.tolist() == [500, 500]
    assert costs[-1] <= costs[2]


def add_to_one(table, i):
    table[i, 2] += 1


def copy_a_row(table, i):
    table[i] = table[i - 1]


def add_to_a_row(table, i):
    table[i].add_(1)


def add_to_some_rows(table, i):
    table[[i, i + 50]] += 1


@pytest.mark.parametrize("write", [add_to_one, copy_a_row, add_to_a_row, add_to_some_rows])
@pytest.mark.parametrize("make", [tn.tensor, tn.from_numpy, lambda a: tn.tensor(a).view(-1, 8)])
def test_a_write_to_a_large_table_does_not_copy_it(make, write):
    expected = np.arange(800_000.0).reshape(-1, 8)
    table, row = make(expected.copy()), tn.from_numpy(expected)
    write(table, 1)
    tracemalloc.start()
    try:
        for i in range(2, 20):
            write(table, i)
        assert tracemalloc.get_traced_memory()[1] < expected.nbytes / 100
    finally:
        tracemalloc.stop()
    for i in range(1, 20):
        write(row, i)
    assert_close(table, expected, 0)
