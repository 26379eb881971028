import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, leaf
from tinygrad_nn import func
from tinygrad_nn.tree import leaves


def layer(w, x):
    return (w @ x).tanh()


def cost(w, x):
    return (layer(w, x) ** 3).sum()


@pytest.mark.parametrize(
    "use",
    [
        lambda f, w, x: f.grad(cost)(w, x),
        lambda f, w, x: f.grad_and_value(cost, (1, 0))(w, x),
        lambda f, w, x: f.grad(lambda p: (cost(**p), p["x"] * 2), has_aux=True)({"w": w, "x": x}),
        lambda f, w, x: f.vjp(layer, w, x)[1](x[:2]),
        lambda f, w, x: f.jvp(layer, (w, x), (w * w, x + 1)),
        lambda f, w, x: f.jacrev(layer, (0, 1))(w, x),
        lambda f, w, x: f.hessian(cost, 1)(w, x),
        lambda f, w, x: f.hessian(cost, (0, 1))(w, x),
        lambda f, w, x: f.grad(lambda a: (a * f.grad(lambda b: cost(w, a * b))(a)).sum())(x),
        lambda f, w, x: f.grad(lambda a: f.jvp(lambda b: cost(w, b), (a,), (a,))[1])(x),
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_transforms_match_pytorch(torch, use):
    random = np.random.default_rng(0)
    arrays = random.normal(size=(2, 3)), random.normal(size=3)
    ours, theirs = (leaves(use(lib.func, *map(lib.tensor, arrays))) for lib in (tn, torch))
    for result, expected in zip(ours, theirs, strict=True):
        assert_close(result, expected, 1e-12)
        assert not result.requires_grad


def test_a_gradient_can_be_differentiated_by_backward():
    x = leaf(2.0)
    func.grad(lambda x: x**3)(x).backward()
    assert x.grad.item() == 12


def test_grad_works_under_no_grad_and_needs_a_scalar():
    with tn.no_grad():
        assert func.grad(lambda x: x * x)(3.0).item() == 6
    with pytest.raises(ValueError, match="jacrev"):
        func.grad(tn.exp)(tn.ones(2))
