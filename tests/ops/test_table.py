import functools
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_nn as tn
from tests.helpers import assert_close, assert_same, both_ways, leaf, numbers
from tests.ops.inputs import inputs
from tests.ops.table import ALL, CASES, NUMPY_CASES
from tinygrad_nn.autograd.modes import executed_by
from tinygrad_nn.autograd.primitive import Primitive
from tinygrad_nn.ops import (
    activations,
    costs,
    elementwise,
    formulas,
    indexing,
    products,
    reductions,
    shapes,
)
from tinygrad_nn.tape import entries
from tinygrad_nn.tape.replay.compiled import _CallRecording
from tinygrad_nn.trace import Trace

few = settings(max_examples=settings().max_examples // 4)


def gradients(lib, case, xs, upstream, create_graph=False):
    y = case.function(lib, *xs)
    if not y.requires_grad:
        return [x * 0 for x in xs]
    found = lib.autograd.grad(y, xs, upstream, create_graph=create_graph, allow_unused=True)
    return [x * 0 if g is None else g for x, g in zip(xs, found)]


def assert_slope(function, arrays, random):
    """The gradients of a scalar function predict how it changes along a random direction."""
    xs = [leaf(array, tn.float64) for array in arrays]
    found = tn.autograd.grad(function(xs) + 0 * xs[0].sum(), xs, allow_unused=True)
    for i, g in enumerate(found):
        direction = random.normal(size=arrays[i].shape) * 1e-6
        above, below = (
            function([*xs[:i], leaf(arrays[i] + step, tn.float64), *xs[i + 1 :]]).item()
            for step in (direction, -direction)
        )
        predicted = 0 if g is None else (g.numpy() * direction).sum()
        assert_close(predicted / 1e-6, (above - below) / 2e-6, 1e-5)


@pytest.mark.parametrize("name", ALL)
@few
@given(data=st.data())
def test_first_and_second_derivatives_match_differences(name, data):
    case = ALL[name]
    arrays, random = data.draw(inputs(case))
    upstream = random.normal(size=case.function(tn, *map(tn.tensor, arrays)).shape)
    mixes = [random.normal(size=array.shape) for array in arrays]

    def first_derivative(args):  # as a function of the upstream gradient too
        found = gradients(tn, case, args[:-1], args[-1], create_graph=True)
        return sum((g * mix).sum() for g, mix in zip(found, mixes))

    assert_slope(lambda xs: (case.function(tn, *xs) * upstream).sum(), arrays, random)
    assert_slope(first_derivative, [*arrays, upstream], random)


@pytest.mark.parametrize("name", ALL)
@few
@given(data=st.data())
def test_float32_stays_inputs_are_unchanged_and_gradients_share_no_memory(name, data):
    arrays, random = data.draw(inputs(ALL[name]))
    xs = [leaf(array) for array in arrays]
    y = ALL[name].function(tn, *xs)
    upstream = tn.tensor(random.normal(size=y.shape), dtype=tn.float32)
    before = upstream.numpy().copy()
    y.backward(upstream)
    assert y.dtype == tn.float32
    assert_same(upstream, before)
    for x, array in zip(xs, arrays):
        assert_same(x, array.astype(np.float32))
        assert x.grad is None or (x.grad.dtype, x.grad.shape) == (tn.float32, x.shape)
    grads = [upstream, *(x.grad for x in xs if x.grad is not None)]
    assert not any(
        np.shares_memory(a.numpy(), b.numpy()) for a, b in itertools.combinations(grads, 2)
    )


@pytest.mark.parametrize("name", CASES)
@few
@given(data=st.data())
def test_values_and_gradients_match_pytorch(torch, name, data):
    case = CASES[name]
    arrays, random = data.draw(inputs(case))
    ours, theirs = ([lib.tensor(a, requires_grad=True) for a in arrays] for lib in (tn, torch))
    y, expected = case.function(tn, *ours), case.function(torch, *theirs)
    assert numbers(y).dtype == numbers(expected).dtype
    assert_close(y, expected, 1e-10)
    upstream = np.asarray(random.normal(size=y.shape))
    found = gradients(tn, case, ours, tn.tensor(upstream))
    for g, right in zip(found, gradients(torch, case, theirs, torch.tensor(upstream))):
        assert_close(g, right, 1e-10)


@pytest.mark.parametrize("name", NUMPY_CASES)
@few
@given(data=st.data())
def test_numpy_functions_mean_what_they_mean_in_numpy(name, data):
    case = NUMPY_CASES[name]
    arrays, _ = data.draw(inputs(case))
    assert_close(case.function(*map(tn.tensor, arrays)), case.function(*arrays), 1e-10)


@pytest.mark.parametrize("name", ALL)
@settings(max_examples=2)
@given(data=st.data())
def test_rules_agree_on_arrays_tensors_and_traced_arrays(name, data):
    case = ALL[name]
    arrays, random = data.draw(inputs(case))
    upstream = tn.tensor(
        np.asarray(random.normal(size=case.function(tn, *map(tn.tensor, arrays)).shape))
    )
    xs, trace = [leaf(array, tn.float64) for array in arrays], Trace()
    on_arrays = gradients(tn, case, xs, upstream)
    for g, expected in zip(gradients(tn, case, xs, upstream, create_graph=True), on_arrays):
        assert_close(g, expected, 1e-12)
    recording = _CallRecording()
    with executed_by(recording):
        slots = [recording.slot_of(g._value) for g in gradients(tn, case, xs, upstream)]
    if recording.obstacle:  # a mask sets the shape
        assert "mask" in recording.obstacle
        return
    traced = entries.Schedule(recording.entries, slots)(*map(trace.input, recording.inputs))
    found = list(map(trace.lift, traced))
    for g, expected in zip(trace.compute(found), on_arrays):
        assert_close(g, expected, 1e-12)


# These cases do integer arithmetic of their own before the function that they are about.
INTEGER_STEPS = {"numbers", "in place", "inverse", "np.ufuncs"}
INTEGER_STEPS |= {"pow -1", "np.clip"}  # and these raise: the integers cannot hold their −1
REAL_VALUED = "norm", "loss", "entropy", "cdist", "mean", "var", "std", "avg", "soft", "leaky"


@both_ways
@pytest.mark.parametrize("dtype", [np.uint8, np.int64])
@pytest.mark.parametrize("name", [name for name in ALL if name not in INTEGER_STEPS])
@settings(max_examples=2)
@given(data=st.data())
@np.errstate(all="ignore")
def test_integers_give_what_floats_give(prepare, dtype, name, data):
    """Only a result that is itself an integer may have wrapped round."""
    arrays, random = data.draw(inputs(ALL[name]))
    integers = [random.integers(1, 256, array.shape).astype(dtype) for array in arrays]
    function = functools.partial(ALL[name].function, tn)
    y = prepare(function)(*map(tn.tensor, integers))
    if y.dtype.kind == "f" or any(word in name for word in REAL_VALUED):
        assert y.dtype == tn.float32
        assert_close(y, function(*(tn.tensor(x, dtype=tn.float32) for x in integers)), 1e-4)


def test_the_table_reaches_every_primitive(monkeypatch, execution):
    execution("numpy")  # on the tape, a composite applies its primitives only at its first use
    families = activations, costs, elementwise, formulas, indexing, products, reductions, shapes
    declared = {
        op for family in families for op in vars(family).values() if isinstance(op, Primitive)
    }
    used, call = set(), Primitive.apply
    monkeypatch.setattr(Primitive, "apply", lambda op, *a, **k: used.add(op) or call(op, *a, **k))

    @settings(max_examples=1)
    @given(st.data())
    def run_all(data):
        for case in ALL.values():
            xs = [leaf(array) for array in data.draw(inputs(case))[0]]
            gradients(tn, case, xs, case.function(tn, *xs), create_graph=True)

    run_all()
    rules = {op.rule for op in used}  # which an alias shares
    assert sorted(op.name for op in declared if op.rule not in rules) == []


BINARY = [tn.add, tn.sub, tn.mul, lambda a, b: a @ b.T, lambda a, b: a[[1, 1, 0]] * b.sum(0)]


@given(
    st.lists(
        st.tuples(st.sampled_from(BINARY), st.integers(0, 99), st.integers(0, 99)), max_size=10
    )
)
def test_random_graphs_with_shared_nodes(steps):
    def function(xs):
        nodes = list(xs)
        for operation, i, j in steps:
            nodes.append(operation(nodes[i % len(nodes)], nodes[j % len(nodes)]).tanh())
        return sum((node * (k + 1)).sum() for k, node in enumerate(nodes))

    random = np.random.default_rng(len(steps))
    assert_slope(function, list(random.normal(size=(2, 3, 3))), random)
