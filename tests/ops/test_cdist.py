import math
import tracemalloc

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, both_ways, leaf
from tinygrad_nn.arrays import pairwise


def with_gradients(lib, a, b, upstream, p=2, **options):
    distances = lib.cdist(a, b, p, **options)
    return distances, *lib.autograd.grad(distances, [a, b], upstream)


@both_ways
@pytest.mark.parametrize("p", [0, 0.5, 1, 2, 3, math.inf])
def test_many_tiles_with_ties_and_equal_points_match_pytorch(torch, monkeypatch, prepare, p):
    monkeypatch.setattr(pairwise, "_PRODUCTS", 20)
    monkeypatch.setattr(pairwise, "_DIFFERENCES", 20)
    random = np.random.default_rng(0)
    a, b, upstream = (random.integers(3, size=s) * 1.0 for s in ((2, 9, 3), (11, 3), (2, 9, 11)))
    ours, theirs = (
        [lib.tensor(x, requires_grad=True) for x in (a, b, upstream)] for lib in (tn, torch)
    )
    found = prepare(lambda *xs: with_gradients(tn, *xs, p))(*ours)
    for x, right in zip(found, with_gradients(torch, *theirs, p)):
        assert_close(x, right, 1e-12)


@both_ways
@pytest.mark.parametrize(("dtype", "far", "error"), [("f4", 1e6, 1e-6), ("f8", 1e12, 1e-12)])
def test_near_points_far_from_the_origin_are_exact(prepare, dtype, far, error):
    random = np.random.default_rng(0)
    a = (random.normal(size=(40, 8)) * far).astype(dtype)
    b = (a + random.normal(size=a.shape)).astype(dtype)
    gaps = a[:, None].astype(float) - b
    right = np.linalg.norm(gaps, axis=-1)
    run = prepare(lambda a, b: with_gradients(tn, a, b, tn.eye(40)))
    distances, of_a, of_b = run(leaf(a, dtype), leaf(b, dtype))
    np.testing.assert_allclose(distances.numpy(), right, rtol=error)
    directions = (gaps / right[..., None]).diagonal().T
    assert_close(of_a, directions, error)
    assert_close(of_b, -directions, error)


def test_a_point_that_is_not_finite_spoils_only_its_own_distances():
    points = tn.tensor([[math.nan, 0], [math.inf, 0], [3, 4]])
    assert_close(tn.cdist(tn.zeros(1, 2), points), [[math.nan, math.inf, 5]])


@both_ways
@pytest.mark.parametrize("p", [1, 2])
def test_the_differences_are_never_all_held(prepare, p):
    a, b = (tn.rand(n, 784, requires_grad=True) for n in (100, 500))
    run = prepare(lambda a, b: with_gradients(tn, a, b, tn.ones(100, 500), p))
    run(a, b)  # compiling is not counted
    tracemalloc.start()
    run(a, b)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100 * 500 * 784 * 4 / 5
