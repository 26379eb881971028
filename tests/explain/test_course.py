"""The networks of a course give the equations of its textbook."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tinygrad_nn as tn
from tests.explain.test_equations import assert_derives_the_gradients, lines
from tinygrad_nn import nn
from tinygrad_nn.nn import functional as F
from tinygrad_nn.nn.utils.rnn import pack_padded_sequence


def classified(*layers, shape=(5, 4)):
    return F.cross_entropy(nn.Sequential(*layers)(tn.rand(shape)), tn.arange(5) % 3)


def logistic(loss=F.binary_cross_entropy):
    return loss(nn.Linear(4, 1)(tn.rand(5, 4)).sigmoid(), tn.rand(5, 1))


def convolutional():
    first = nn.Conv2d(1, 2, 3), nn.ReLU(), nn.MaxPool2d(2)
    second = nn.Conv2d(2, 2, 3), nn.Tanh(), nn.Flatten(), nn.Linear(8, 3)
    return classified(*first, *second, shape=(5, 1, 10, 10))


def recurrent(kind, steps=7, width=6):
    outputs, _ = kind(4, width, batch_first=True)(tn.rand(5, steps, 4))
    return F.cross_entropy(nn.Linear(width, 3)(outputs[:, -1]), tn.arange(5) % 3)


def cell_in_a_loop():
    words, cell, head, h, loss = nn.Embedding(9, 4), nn.RNNCell(4, 6), nn.Linear(6, 3), None, 0
    for _ in range(8):
        h = cell(words(tn.randint(9, (5,))), h)
        loss = loss + F.cross_entropy(head(h), tn.randint(3, (5,)))
    return loss


def recurrent_by_hand():
    w, u, h = tn.randn(4, 6, requires_grad=True), tn.randn(6, 6, requires_grad=True), tn.zeros(5, 6)
    for x in tn.rand(8, 5, 4):
        h = (x @ w + h @ u).tanh()
    return h.sum()


def attention():
    x = tn.rand(5, 7, 8)
    return F.mse_loss(nn.MultiheadAttention(8, 2, batch_first=True)(x, x, x)[0], x)


def attention_by_hand():
    x = tn.rand(5, 7, 8)
    q, k, v = (nn.Linear(8, 4, bias=False)(x) for _ in range(3))
    return ((q @ k.mT / 2).softmax(-1) @ v).sin().sum()


COURSE = {
    logistic: ["δ¹ = (a¹ − y)/n"],
    lambda: logistic(lambda a, y: -(y * a.log() + (1 - y) * (1 - a).log()).mean()): [
        "δ¹ = (a¹ − y)/n"
    ],
    lambda: logistic(lambda a, y: F.binary_cross_entropy(a[:, 0], y[:, 0])): [
        "δ¹ = (a¹ − reshape(y))/n"
    ],
    lambda: F.binary_cross_entropy_with_logits(nn.Linear(4, 1)(tn.rand(5, 4)), tn.rand(5, 1)): [
        "δ¹ = (σ(z¹) − y)/n"
    ],
    lambda: F.binary_cross_entropy(
        1 / (1 + (-nn.Linear(4, 1)(tn.rand(5, 4))).exp()), tn.rand(5, 1)
    ): ["δ¹ = (a¹ − y)/n"],
    lambda: nn.TransformerEncoderLayer(4, 2, 8, 0.0)(tn.rand(5, 3, 4)).sin().sum(): [
        "z² = x + a¹ W²ᵀ + b²"
    ],
    convolutional: [
        "z¹ = x ⋆ W¹ + b¹",
        "p¹ = maxpool(a¹)",
        "δ¹ = unpool(pad(δ²) ⋆ flip(W²), a¹) ⊙ [a¹ > 0]",
        "∂C/∂W¹ = x ⋆ δ¹",
    ],
    lambda: recurrent(nn.RNN): [
        "zₜ = xₜ W¹ᵀ + b¹ + hₜ₋₁ U¹ᵀ + b′¹",
        "hₜ = tanh(zₜ)",
        "z² = h_T W²ᵀ + b²",
        "δ_T = (δ² W²) ⊙ (1 − h_T²)",
        "δₜ = (δₜ₊₁ U¹) ⊙ (1 − hₜ²)   (t < T)",
        "∂C/∂U¹ = Σₜ δₜᵀ hₜ₋₁",
    ],
    cell_in_a_loop: ["eₜ = E[xₜ]", "δ¹ₜ = (δ¹ₜ₊₁ U¹ + δ²ₜ W²) ⊙ (1 − hₜ²)   (t < T)"],
    recurrent_by_hand: ["zₜ = xₜ W¹ + hₜ₋₁ U¹", "∂C/∂W¹ = Σₜ xₜᵀ δₜ"],
    lambda: recurrent(nn.LSTM): [
        "fₜ = σ(zₜ[f])",
        "cₜ = fₜ ⊙ cₜ₋₁ + iₜ ⊙ gₜ",
        "hₜ = oₜ ⊙ tanh(cₜ)",
        "δₜ[f] = ∂C/∂cₜ ⊙ cₜ₋₁ ⊙ fₜ ⊙ (1 − fₜ)",
        "δₜ = join(δₜ[i], δₜ[f], δₜ[g], δₜ[o])",
    ],
    lambda: recurrent(nn.GRU): ["rₜ = σ(zₜ[r] + sₜ[r])", "hₜ = gₜ + uₜ ⊙ (hₜ₋₁ − gₜ)"],
    lambda: classified(nn.Linear(4, 3), nn.BatchNorm1d(3)): [
        "μ = Σ z¹/n",
        "σ² = Σ (z¹ − μ)²/n",
        "x̂ = (z¹ − μ)/√(σ² + ε)",
        "z̃ = γ ⊙ x̂ + β",
        "∂C/∂γ = Σ (∂C/∂z̃ ⊙ x̂)",
    ],
    lambda: classified(nn.Linear(4, 3), nn.LayerNorm(3)): ["μ = Σ₁ z¹/d"],
    attention: ["Q = heads(z¹[Q])", "S = Q Kᵀ/√dₖ", "A = softmax(S)", "∂C/∂V = Aᵀ (∂C/∂O)"],
    attention_by_hand: ["Q = x W¹ᵀ", "K = x W²ᵀ", "V = x W³ᵀ", "O = A V"],
}


@pytest.mark.parametrize("way", ["numpy", "auto", "after backward"])
@pytest.mark.parametrize(("make", "expected"), COURSE.items())
def test_it_prints_the_textbooks_form(execution, way, make, expected):
    execution("numpy" if way == "numpy" else "auto")
    loss = make()
    if way == "after backward":
        loss.backward()
    assert set(expected) <= set(lines(tn.explain(loss)))


@pytest.mark.parametrize("kind", [nn.RNN, nn.LSTM, nn.GRU])
def test_the_equations_do_not_grow_with_the_length_or_change_with_the_width(kind):
    short, long = (tn.explain(recurrent(kind, *size)) for size in [(3, 2), (40, 200)])
    assert (
        lines(short)[lines(short).index("forward") :] == lines(long)[lines(long).index("forward") :]
    )


def test_a_long_line_gives_way_to_named_parts():
    xs = [tn.randn((), dtype=tn.float64, requires_grad=True) for _ in range(3)]
    loss = sum((xs[0] * k + xs[1]).tanh() * (xs[2] + k).sin() for k in range(1, 9))
    shown = lines(tn.explain(loss))
    assert all(" = " in line for line in shown[3:] if line not in ("backward", "gradients"))
    assert_derives_the_gradients(loss, xs)


class Outputs(nn.Module):
    """A recurrent layer's outputs, mixed with its last states."""

    def __init__(self, kind, packed=False, **options):
        self.layer, self.packed = kind(4, 2 if "bidirectional" in options else 4, **options), packed

    def forward(self, x):
        lengths = [len(x) - i % len(x) for i in range(x.shape[1])]
        y, last = self.layer(
            pack_padded_sequence(x, lengths, enforce_sorted=False) if self.packed else x
        )
        return (x if self.packed else y) + last[-1].sum()


class Attending(nn.Module):
    def __init__(self):
        self.layer = nn.MultiheadAttention(4, 2, 0.2)

    def forward(self, x):
        return self.layer(x, x.sin(), x, attn_mask=tn.ones(len(x), len(x)).triu(1) > 0)[0]


def on_images(*layers):
    return nn.Sequential(nn.Unflatten(2, (2, 2)), *layers, nn.Flatten(2))


# Each keeps the shape (n, 3, 4).
BLOCKS = [
    lambda: nn.Sequential(nn.Linear(4, 4), nn.Sigmoid()),
    lambda: nn.Sequential(nn.Linear(4, 4), nn.GELU(), nn.Dropout()),
    lambda: nn.Sequential(nn.Conv1d(3, 3, 3, 2, 1), nn.LeakyReLU(), nn.Upsample(4)),
    lambda: on_images(nn.Conv2d(3, 3, 2, padding=2), nn.MaxPool2d(3, 2, 1), nn.AvgPool2d(2, 1)),
    lambda: on_images(nn.ConvTranspose2d(3, 3, 2, 2), nn.BatchNorm2d(3), nn.AdaptiveMaxPool2d(2)),
    lambda: nn.BatchNorm1d(3),
    lambda: nn.BatchNorm1d(3).eval(),
    lambda: nn.LayerNorm(4),
    lambda: nn.GroupNorm(1, 3),
    lambda: Outputs(nn.RNN, num_layers=2, dropout=0.3),
    lambda: Outputs(nn.LSTM, batch_first=True),
    lambda: Outputs(nn.GRU, bidirectional=True, bias=False),
    lambda: Outputs(nn.LSTM, packed=True),
    Attending,
    lambda: nn.TransformerEncoderLayer(4, 2, 6),
]
LOSSES = [
    lambda z: F.binary_cross_entropy(z.sigmoid(), tn.rand_like(z)),
    lambda z: F.binary_cross_entropy_with_logits(z, tn.rand_like(z)),
    lambda z: F.cross_entropy(z[:, -1], tn.arange(len(z)) % 4),
    lambda z: F.mse_loss(z, tn.rand_like(z)),
]


@given(
    blocks=st.lists(st.sampled_from(BLOCKS), min_size=1, max_size=3),
    criterion=st.sampled_from(LOSSES),
    rows=st.sampled_from([2, 5, 16]),
    repeats=st.integers(1, 2),
)
def test_the_equations_of_any_network_of_these_layers_give_its_gradients(
    blocks, criterion, rows, repeats
):
    model = nn.Sequential(nn.Linear(4, 4), *[make() for make in blocks] * repeats).double()
    loss = criterion(model(tn.randn(rows, 3, 4, dtype=tn.float64)))
    assert "=" in tn.draw(loss, expand=True).source
    assert_derives_the_gradients(loss, list(model.parameters()))


@pytest.mark.parametrize("block", BLOCKS)
def test_the_equations_of_each_of_these_layers_give_its_gradients(block):
    model, x = block().double(), tn.randn(5, 3, 4, dtype=tn.float64, requires_grad=True)
    assert_derives_the_gradients(model(x).sin().sum(), [x, *model.parameters()])


def test_an_element_of_a_steps_result_is_not_taken_for_a_step():
    w, h, loss = tn.rand(3, 3, requires_grad=True), tn.ones(3), 0
    for t in range(3):
        h = (w @ h).tanh()
        loss = loss + h[t].log()
    assert "log(h₂[1])" in str(tn.explain(loss))


def test_a_sequence_is_listed_by_its_steps_and_n_counts_its_examples():
    loss = F.mse_loss(nn.RNN(4, 3)(tn.rand(7, 5, 4))[0], tn.rand(7, 5, 3))
    assert lines(tn.explain(loss))[1].startswith("xₜ: 5 × 4")
    assert tn.explain(loss).evaluate()["n"] == 5
