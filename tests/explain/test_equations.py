import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_nn as tn
from tests.helpers import assert_close, leaf
from tests.nn.cases import LAYERS, LOSSES, applied, layer_input
from tests.ops.inputs import inputs
from tests.ops.table import ALL
from tinygrad_nn import nn
from tinygrad_nn.nn import functional as F


def lines(explanation):
    return [line.strip() for line in str(explanation).splitlines()]


def assert_derives_the_gradients(loss, leaves):
    explanation = tn.explain(loss, numbers=True)
    assert_close(explanation.evaluate()[str(explanation.forward[-1]).split(" = ")[0]], loss, 1e-9)
    assert (
        max(len(line) for x in (explanation, tn.explain(loss)) for line in str(x).splitlines())
        <= 100
    )
    latex = explanation.latex()
    assert (latex.count("{"), latex.count(r"\left")) == (latex.count("}"), latex.count(r"\right"))
    loss.backward()
    for x in leaves:
        if x.grad is not None:
            assert_close(explanation.gradient(x), x.grad, 1e-9)


@pytest.mark.parametrize("after_backward", [False, True])
def test_a_sigmoid_net_gives_bp1_to_bp4(after_backward):
    model = nn.Sequential(
        nn.Flatten(), nn.Linear(784, 30), nn.Sigmoid(), nn.Linear(30, 10), nn.Sigmoid()
    )
    loss = nn.QuadraticCost()(model(tn.rand(10, 28, 28)), tn.rand(10, 10))
    if after_backward:
        loss.backward()
    assert lines(tn.explain(loss))[2:] == [
        "forward",
        "z¹ = x W¹ᵀ + b¹",
        "a¹ = σ(z¹)",
        "z² = a¹ W²ᵀ + b²",
        "a² = σ(z²)",
        "C = ΣΣ (a² − y)²/(2n)",
        "backward",
        "δ² = (a² − y)/n ⊙ a² ⊙ (1 − a²)",
        "δ¹ = (δ² W²) ⊙ a¹ ⊙ (1 − a¹)",
        "gradients",
        "∂C/∂W² = δ²ᵀ a¹",
        "∂C/∂b² = Σ δ²",
        "∂C/∂W¹ = δ¹ᵀ x",
        "∂C/∂b¹ = Σ δ¹",
    ]


def test_tanh_relu_and_softmax():
    model = nn.Sequential(nn.Linear(4, 3), nn.Tanh(), nn.Linear(3, 3), nn.ReLU(), nn.Linear(3, 2))
    loss = F.cross_entropy(model(tn.rand(5, 4)), tn.arange(5) % 2)
    assert [str(equation) for equation in tn.explain(loss).deltas] == [
        "δ³ = (softmax(z³) − y)/n",
        "δ² = (δ³ W³) ⊙ [a² > 0]",
        "δ¹ = (δ² W²) ⊙ (1 − (a¹)²)",
    ]


def test_a_skip_connection_and_tied_weights():
    w, x = tn.randn(4, 4, requires_grad=True), tn.rand(5, 4)
    hidden = (x @ w.T).tanh()
    shown = lines(tn.explain(F.mse_loss(hidden @ w + hidden, x)))
    assert "∂C/∂a¹ = δ² + δ² W¹ᵀ" in shown
    assert "∂C/∂W¹ = a¹ᵀ δ² + δ¹ᵀ x" in shown


def test_a_plain_expression_keeps_the_callers_names():
    p, q = leaf(2.0), leaf(3.0)
    assert "∂C/∂q = p − sin(p)/q²" in lines(tn.explain(p * q + p.sin() / q))


@pytest.mark.parametrize(
    ("function", "written"),
    [
        (lambda A, u: A.softmax(0).sum() * A.softmax(1).amax(), "(ΣΣ softmax₀(A)) max(softmax(A))"),
        (lambda A, u: (A.sum(0) ** 2).sum() + A.amax(1).sum(), "Σ (Σ A)² + Σ max₁(A)"),
        (lambda A, u: (A * u.unsqueeze(1)).sum(), "ΣΣ (A ⊙ reshape(u))"),
        (lambda A, u: u.norm(), "√(Σ u²)"),
    ],
)
def test_different_mathematics_reads_differently(function, written):
    A, u = leaf([[1.0, 2], [3, 4]]), leaf([1.0, 2])
    assert written in str(tn.explain(function(A, u)))


def test_a_single_neuron():
    shown = lines(tn.explain(((leaf([1.0, 2]) @ tn.ones(2)).sigmoid() - 1) ** 2))
    assert {"z¹ = W¹ · x", "∂C/∂W¹ = δ¹ x"} <= set(shown)


def test_cross_entropy_simplifies_after_backward_too():
    loss = F.cross_entropy(nn.Linear(4, 10)(tn.rand(64, 4)), tn.arange(64) % 10)
    loss.backward()
    assert "δ¹ = (softmax(z¹) − y)/n" in lines(tn.explain(loss))


def test_a_loss_that_is_summed_in_a_long_loop():
    a = leaf(0.5, tn.float64)
    assert_derives_the_gradients(sum((a * (i / 500) - 1) ** 2 for i in range(500)), [a])


def test_the_equation_comes_from_the_users_own_rule():
    cube = tn.autograd.primitive(lambda g, out, x: g * 7 * x**2)(lambda x: x**3)  # wrong on purpose
    x = leaf([1.0, 2.0])
    assert lines(tn.explain(cube(x).sum()))[-3:] == ["C = Σ x³", "gradients", "∂C/∂x = 7 x²"]


def test_a_users_function():
    class Cube(tn.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, g):
            return g * 3 * ctx.saved_tensors[0] ** 2

    x = leaf([1.0, 2.0], tn.float64)
    assert_derives_the_gradients(Cube.apply(x.sin()).sum(), [x])


def test_the_numbers_are_mazurs():
    x, y = tn.tensor(np.array([0.05, 0.10])), tn.tensor(np.array([0.01, 0.99]))
    w1, w2 = (leaf(w, tn.float64) for w in ([[0.15, 0.2], [0.25, 0.3]], [[0.4, 0.45], [0.5, 0.55]]))
    loss = F.quadratic_cost((w2 @ (w1 @ x + 0.35).sigmoid() + 0.6).sigmoid(), y)
    text = str(tn.explain(loss, numbers=True))
    assert "a² = σ(z²) = [0.75136507, 0.772928465]" in text
    assert "∂C/∂W² = δ² ⊗ a¹ = [[0.0821670406, " in text


def test_a_users_names_stay_text():
    x = leaf([1.0])
    explanation = tn.explain((x * x).sum(), {r"\input{a}_$%": x})
    assert r'∂C/∂"\input{a}_$%" = 2 "\input{a}_$%"' in lines(explanation)
    assert r"{\backslash}input{\{}a{\}}{\_}{\$}{\%}" in explanation._repr_latex_()
    assert r"\input" not in explanation._repr_latex_()


@pytest.mark.parametrize("name", ALL)
@settings(max_examples=settings().max_examples // 8)
@given(data=st.data())
def test_the_equations_of_every_operation_give_its_gradients(name, data):
    arrays, random = data.draw(inputs(ALL[name]))
    leaves = [leaf(array, tn.float64) for array in arrays]
    y = ALL[name].function(tn, *leaves)
    plain = data.draw(st.booleans())
    assert_derives_the_gradients(
        (y if plain else y.sin() * random.normal(size=y.shape)).sum(), leaves
    )


@pytest.mark.parametrize(("name", "args", "options", "shape"), LAYERS)
def test_the_equations_of_every_layer_give_its_gradients(name, args, options, shape):
    layer, array = (
        getattr(nn, name)(*args, **options).double(),
        layer_input(name, shape, np.random.default_rng(0)),
    )
    x = tn.tensor(array, requires_grad=array.dtype == float)
    assert_derives_the_gradients(applied(layer, x).sin().mean(), [x, *layer.parameters()])


@pytest.mark.parametrize(("name", "options", "output", "target"), LOSSES)
def test_the_equations_of_every_loss_give_its_gradients(name, options, output, target):
    given = {k: tn.tensor(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}
    x = leaf(output, tn.float64)
    assert_derives_the_gradients(getattr(nn, name)(**given)(x, tn.tensor(target)), [x])


STEPS = [
    tn.add,
    tn.sub,
    tn.mul,
    lambda a, b: a / (2 + b**2),
    lambda a, b: a @ b.T / 3,
    lambda a, b: a - a + b.T,
    lambda a, b: (1 - a.sigmoid()) * b.sum(0),
    lambda a, b: -(a**2 + 1).sqrt() * b.mean(),
    lambda a, b: a.relu() + b[0],
]


@given(
    st.lists(
        st.tuples(st.sampled_from(STEPS), st.integers(0, 9), st.integers(0, 9)),
        min_size=1,
        max_size=7,
    )
)
def test_the_equations_of_random_graphs_give_their_gradients(steps):
    leaves = [tn.randn(3, 3, dtype=tn.float64, requires_grad=True) for _ in range(2)]
    values = list(leaves)
    for step, i, j in steps:
        values.append(step(values[-1 - i % len(values)], values[j % len(values)]))
    assert_derives_the_gradients(values[-1].mean(), leaves)


def replayed(x):
    pytest.importorskip("llvmlite")
    step = tn.compile(lambda x: ((loss := x.sum()).backward(), loss)[1])
    step(leaf(x.tolist()))
    return step(x)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: x * 2, "scalar"),
        (lambda x: x.detach().sum(), "requires a gradient"),
        (replayed, "compiled"),
    ],
)
def test_what_has_no_equations_is_explained(make, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        tn.explain(make(leaf([1.0, 2.0])))
