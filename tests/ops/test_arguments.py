"""Dtypes, factories, random numbers and bad input."""

import itertools
import operator
import re

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_same, both_ways, leaf, numbers


@pytest.mark.parametrize("operation", [operator.add, operator.mul, operator.truediv, operator.lt])
def test_promotion_follows_pytorch(torch, operation):
    dtypes = "bool", "uint8", "int32", "int64", "float32", "float64"
    arrays = [np.ones(shape, dtype) for dtype in dtypes for shape in ((), (2,))]
    for a, b in itertools.product(arrays, [*arrays, True, 2, 2.5]):
        ours, theirs = (
            [lib.tensor(x) if hasattr(x, "shape") else x for x in (a, b)] for lib in (tn, torch)
        )
        assert_same(operation(*ours), operation(*theirs))


@pytest.mark.parametrize(
    "make",
    [
        lambda lib: lib.tensor([[1, 2.5]]),
        lambda lib: lib.tensor([True]),
        lambda lib: lib.tensor(np.arange(3.0)),
        lambda lib: lib.tensor([lib.tensor(1.0), lib.tensor(2.0)]),
        lambda lib: lib.tensor([]),
        lambda lib: lib.Tensor([1, 2]),
        lambda lib: lib.LongTensor([1, 2]),
        lambda lib: lib.FloatTensor([1, 2]),
        lambda lib: lib.FloatTensor((1, 2)),
        lambda lib: lib.FloatTensor(),
        lambda lib: lib.ones(2, 3, dtype=lib.bool).all(()),
        lambda lib: lib.ones(2, 3).mean([], keepdim=True),
        lambda lib: lib.ones(2, 3).var(dim=()) + lib.ones(2, 3).std(dim=[]),
        lambda lib: lib.zeros(2, 3),
        lambda lib: lib.ones((2,), dtype=lib.long),
        lambda lib: lib.full((2,), 7),
        lambda lib: lib.full_like(lib.zeros(2), 7),
        lambda lib: lib.eye(2, 3),
        lambda lib: lib.arange(5),
        lambda lib: lib.arange(0, 1, 0.25),
        lambda lib: lib.linspace(0, 1, 5),
        lambda lib: lib.bincount(lib.tensor([1, 1, 3]), minlength=5),
        lambda lib: lib.arange(4).sum(),
        lambda lib: (lib.arange(4) > 1).sum(),
        lambda lib: lib.arange(4).sqrt()[:2],
        lambda lib: lib.arange(4) ** 2 // 2 % 3,
        lambda lib: lib.arange(4).clamp(0.5, 2),
        lambda lib: lib.arange(6).view(2, 3).tril(),
        lambda lib: lib.ones(2).new_zeros(3),
        lambda lib: lib.where(lib.arange(2) > 0, 1.0, 0.0),
        lambda lib: lib.cat([lib.tensor([]), lib.ones(1, 2)]),
    ],
)
def test_results_and_dtypes_follow_pytorch(torch, make):
    assert_same(make(tn), make(torch))


@pytest.mark.parametrize("other", [np.float64(2), np.full((2, 2), 2.0), np.full((2, 2), 2)])
def test_numpy_operands_adopt_the_tensors_dtype_and_stay_in_the_graph(other):
    x = leaf(np.eye(2))
    for y in (other * x, x - other, *([other @ x, x @ other] if other.ndim else [])):
        assert isinstance(y, tn.Tensor)
        assert y.dtype == tn.float32
        assert y.requires_grad


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda x: x + tn.ones(4), ValueError, r"\(2, 3\) and \(4,\)"),
        (lambda x: x @ x, ValueError, r"\(2, 3\) and \(2, 3\)"),
        (lambda x: x.reshape(4), ValueError, r"\(2, 3\).*\(4,\)"),
        (lambda x: x.sum(2), IndexError, "dim 2"),
        (lambda x: x[5], IndexError, "5"),
        (lambda x: x[tn.tensor([0.5])], IndexError, "long"),
        (lambda x: x.backward(), RuntimeError, r"scalar.*\(2, 3\)"),
        (lambda x: x.item(), ValueError, r"\(2, 3\)"),
        (lambda x: x.sum(out=x), TypeError, "out"),
        (lambda x: x.long().requires_grad_(), TypeError, "int64"),
        (lambda x: x.to("cuda"), ValueError, "cpu"),
        (lambda x: tn.einsum("ij,jk", x, x), ValueError, "sizes 3 and 2"),
        (lambda x: tn.tensor(["a"]), TypeError, "floats"),
        (lambda x: x.mul(2, x), TypeError, "2 tensor"),
        (lambda x: tn.exp(x, out=x), RuntimeError, "out"),
        (lambda x: tn.cdist(x, x.T), ValueError, r"\(2, 3\) and \(3, 2\)"),
        (lambda x: tn.cdist(x, x, -1), ValueError, "-1"),
        (lambda x: tn.normal(0, -1.0, (2,)), ValueError, "deviation.*-1"),
        (lambda x: x.detach().normal_(0, -1), ValueError, "deviation.*-1"),
        (lambda x: x.detach().uniform_(1, 0), ValueError, "a <= b"),
        (np.linalg.cond, TypeError, "np.linalg.cond"),
        (lambda x: x[tn.ones(2, dtype=tn.uint8)], IndexError, "mask"),
        (np.ptp, TypeError, "np.ptp"),
        (np.cbrt, TypeError, "np.cbrt"),
        (np.add.reduce, TypeError, "np.add.reduce"),
        (lambda x: np.sum(x, where=True), TypeError, "np.sum.*where"),
        (np.asarray, TypeError, "drop the gradient"),
        (lambda x: operator.iadd(np.ones((2, 3)), x), TypeError, "out"),
    ],
)
def test_bad_input_is_named(action, error, message):
    with pytest.raises(error, match=message):
        action(leaf(np.ones((2, 3))))


@pytest.mark.parametrize(("make", "dtype"), [(tn.FloatTensor, "f4"), (tn.LongTensor, "i8")])
def test_typed_constructors_take_integers_and_shapes_as_sizes(make, dtype):
    assert_same(make(3), np.zeros(3, dtype))
    for x in (make(3, 4), make(tn.ones(3, 4).size()), make(tn.ones(3, 4).shape)):
        assert_same(x, np.zeros((3, 4), dtype))


@both_ways
@pytest.mark.parametrize(
    ("function", "good", "bad", "error", "message"),
    [
        (tn.bernoulli, [0.0, 1.0], [0.0, 1.5], ValueError, "1.5"),
        (tn.bernoulli, [0.0, 1.0], [np.nan, 1.0], ValueError, "nan"),
        (lambda std: tn.normal(0.0, std), [0.0, 1.0], [1.0, -2.0], ValueError, "-2"),
        *(
            (divide, [1, 2], [1, 0], ZeroDivisionError, "by zero")
            for divide in (
                lambda y: 7 // y,
                lambda y: 7 % y,
                lambda y: tn.floor_divide(y, y),
                lambda y: operator.imod(y + 1, y),
            )
        ),
    ],
)
def test_bad_values_raise_even_after_good_ones(prepare, function, good, bad, error, message):
    function = prepare(function)
    for _ in range(3):
        function(tn.tensor(good))
    with pytest.raises(error, match=message):
        function(tn.tensor(bad))


@pytest.mark.parametrize(
    "owner",
    [tn, tn.nn, tn.nn.functional, tn.linalg, tn.ones(2, 2)],
    ids=["tn", "nn", "functional", "linalg", "methods"],
)
def test_an_error_about_arguments_names_what_was_called(owner):
    x, messages = tn.ones(2, 2), []
    names = {name for name in dir(owner) if name[0] != "_" and callable(getattr(owner, name))}
    for name in names - {"Size", "dtype", "finfo", "iinfo", "get_rng_state", "set_rng_state"}:
        for args in [(), (2,), (2, 2), (2, 2, 2), (x,), (x, x), ((2,), 2), (2, (2,))]:
            with pytest.raises(Exception) as caught:
                getattr(owner, name)(*args, unknown=1)
            if caught.type is TypeError and re.search("argument|position", str(caught.value)):
                messages.append((name, str(caught.value)))
    assert messages
    assert [pair for pair in messages if not re.match(rf"(\w+\.)?{pair[0]}\b", pair[1])] == []


def test_a_seed_or_a_state_repeats_the_stream():
    tn.manual_seed(5)
    state, first, second = tn.get_rng_state(), tn.rand(4), tn.rand(4)
    assert not tn.equal(first, second)
    tn.set_rng_state(state)
    assert_same(tn.rand(4), first)
    assert_same(tn.rand(4, generator=tn.Generator().manual_seed(5)), first)


def test_random_numbers_are_even_and_independent():
    n = 200_000
    a, b, normal = tn.rand(n).numpy(), tn.rand(n).numpy(), tn.randn(n, dtype=tn.float64).numpy()
    assert 0 <= a.min() <= a.max() < 1
    for x, y in ((a, b), (a[::2], a[1::2]), (a[256:], a[:-256])):
        counts, _, _ = np.histogram2d(x, y, 10)
        assert ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 160  # χ² with 99 degrees
    np.testing.assert_allclose(
        [normal.mean(), normal.std(), (normal**4).mean() / 3], [0, 1, 1], atol=0.02
    )
    assert sorted(tn.randperm(50).tolist()) == list(range(50))
    assert set(tn.randint(-1, 2, (100,)).tolist()) == {-1, 0, 1}


@pytest.mark.parametrize("replacement", [False, True])
def test_multinomial_follows_the_weights(replacement):
    draws = tn.multinomial(tn.tensor([1.0, 0, 3]).expand(4000, 3), 1, replacement)
    np.testing.assert_allclose(np.bincount(numbers(draws)[:, 0]) / 4000, [0.25, 0, 0.75], atol=0.03)


def test_a_bias_may_enlarge_the_result_of_linear():
    x, weight, bias = (tn.ones(shape, requires_grad=True) for shape in (3, (2, 3), (4, 2)))
    tn.nn.functional.linear(x, weight, bias).sum().backward()
    assert (x.grad.tolist(), weight.grad[0].tolist()) == ([8, 8, 8], [4, 4, 4])
