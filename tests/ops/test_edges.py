"""Ties, zeros, NaNs and singular matrices, which the table's random inputs never meet."""

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, both_ways, leaf, numbers
from tinygrad_nn.tree import leaves

TIES = np.array([[2.0, 0, 2, 5], [0, 0, 1, 2], [2, 0, 2, 5]])
CALLS = {
    "unique": lambda lib, x: x.unique(return_inverse=True, return_counts=True),
    "unique rows": lambda lib, x: lib.unique(x, dim=0, return_inverse=True),
    "histogram": lambda lib, x: tuple(lib.histogram(x, 4, density=True)),
    "histogram by edges": lambda lib, x: tuple(x.histogram(x[1, 1:], weight=x + 1)),
    "histc": lambda lib, x: (x.histc(3), x.histc(2, 1, 3), (x * 0).histc(3)),
    "histc on its edges": lambda lib, x: (lib.arange(101) / 100).histc(100, 0, 1),
    "cumprod of large numbers after a zero": lambda lib, x: (
        (x * 1e200).T.roll(-1, 0)[:, ::2].cumprod(0)
    ),
    "quantiles beside infinity": lambda lib, x: [
        x.masked_fill(x > 1, np.inf).quantile(0.4, 1, interpolation=way)
        for way in ("lower", "higher", "nearest")
    ],
    "pseudoinverses": lambda lib, x: (x[:2].pinverse(), lib.linalg.pinv(x, 0.5)),
    "a unit diagonal": lambda lib, x: lib.linalg.solve_triangular(
        x[:, :3], x, upper=True, unitriangular=True
    ),
    "positions": lambda lib, x: (x.nonzero(as_tuple=True), lib.where(x > 1), x.argwhere()),
    "counts": lambda lib, x: (x.count_nonzero(0), lib.linalg.matrix_rank(x)),
    "buckets": lambda lib, x: [lib.bucketize(x, x[1], right=right) for right in (False, True)],
    "NaNs": lambda lib, x: [
        (y.median(), y.median(0).values, y.quantile(0.3, 0), y.nanmean(1), y.nan_to_num())
        for y in [x.masked_fill(x == 1, np.nan)]
    ],
    "integer division": lambda lib, x: (x.long() - 3).div(2, rounding_mode="trunc"),
    "an index of no axes": lambda lib, x: (
        x[0].scatter(0, lib.tensor(1), value=7),
        x[0].gather(0, lib.tensor(3)),
    ),
    "keywords": lambda lib, x: (
        lib.split(x, split_size_or_sections=2),
        x.scatter(1, x[:, :1].long(), value=7),
        x.float().softmax(1, dtype=lib.float64),
    ),
    "full matrices": lambda lib, x: [
        (u @ u.mT, vh @ vh.mT, q @ r)
        for u, _, vh in [lib.linalg.svd(x)]
        for q, r in [lib.linalg.qr(x.T, "complete")]
    ],
}
SLOPES = {
    "median": lambda lib, x: x.median(),
    "cumprod": lambda lib, x: x.cumprod(1),
    "atan2": lambda lib, x: x.atan2(x[1]),
    "equal eigenvalues": lambda lib, x: lib.linalg.eigh(x[0, ::2].diag()).eigenvalues ** 2,
    "equal singular values": lambda lib, x: lib.linalg.svd(x[0, ::2].diag()).S,
}


@both_ways
@pytest.mark.parametrize("name", CALLS)
def test_values_match_pytorch(torch, prepare, name):
    ours = prepare(lambda x: CALLS[name](tn, x))(tn.tensor(TIES))
    for x, y in zip(leaves(ours), leaves(CALLS[name](torch, torch.tensor(TIES))), strict=True):
        assert numbers(x).dtype == numbers(y).dtype
        assert_close(x, y)


@pytest.mark.parametrize("name", SLOPES)
def test_gradients_match_pytorch(torch, name):
    ours, theirs = (lib.tensor(TIES, requires_grad=True) for lib in (tn, torch))
    SLOPES[name](tn, ours).sum().backward()
    SLOPES[name](torch, theirs).sum().backward()
    assert_close(ours.grad, theirs.grad)


def test_a_singular_matrix_has_its_cofactors_for_a_gradient():
    x = leaf([[1.0, 2], [2, 4]])
    x.det().backward()
    assert_close(x.grad, [[4, -2], [-2, 1]], 1e-5)


@both_ways
def test_a_result_without_a_derivative_says_so(prepare):
    x = leaf(TIES[:2])
    prepare(lambda: tn.linalg.svd(x).Vh[:2].sum().backward())()
    with pytest.raises(RuntimeError, match="complete a basis"):
        prepare(lambda: tn.linalg.svd(x).Vh.sum().backward())()
    with pytest.raises(RuntimeError, match="unique"):
        prepare(lambda: x.unique().sum().backward())()


def test_random_fills_have_the_right_means():
    x = tn.empty(20_000)
    assert_close(x.bernoulli_(0.2).mean(), 0.2, 0.02)
    assert_close(x.exponential_(4).mean(), 0.25, 0.02)
    assert x.random_(3).unique().tolist() == [0, 1, 2]
    assert x.random_(3, 5).unique().tolist() == [3, 4]
