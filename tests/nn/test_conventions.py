"""Starting values, containers, older spellings and errors of the layers."""

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, assert_same, numbers
from tests.nn.cases import LAYERS, applied, layer_input
from tinygrad_nn import nn
from tinygrad_nn.nn import functional as F


@pytest.mark.parametrize(
    "case", [c for c in LAYERS if hasattr(getattr(nn, c[0]), "reset_parameters")]
)
def test_reset_parameters_gives_a_new_layer(case):
    name, args, options, shape = case
    fresh, used = (getattr(nn, name)(*args, **options) for _ in range(2))
    applied(used, layer_input(name, shape, np.random.default_rng(0)))
    for p in used.parameters():
        p.data += 1
    tn.manual_seed(0)
    used.reset_parameters()
    for a, b in zip(used.state_dict().values(), fresh.state_dict().values()):
        assert_same(a, b)


@pytest.mark.parametrize(
    "make",
    [
        lambda lib: lib.nn.init.eye_(lib.ones(2, 3)),
        lambda lib: lib.nn.init.dirac_(lib.ones(6, 2, 3, 2), 2),
        lambda lib: (lib.nn.init.sparse_(lib.ones(10, 3), 0.25) == 0).sum(0),
    ],
)
def test_structured_starts_are_pytorchs(torch, make):
    assert_same(make(tn), make(torch))


@pytest.mark.parametrize(
    "make",
    [
        lambda lib: lib.nn.init.trunc_normal_(lib.ones(20000), 1, 0.5, 0.5, 3),
        lambda lib: lib.nn.ConvTranspose2d(80, 30, 3).weight,
        lambda lib: lib.nn.MultiheadAttention(90, 2).in_proj_weight,
        lambda lib: (
            lib.nn.Transformer(64, 2, 1, 1, 400, batch_first=True).decoder.layers[0].linear2.weight
        ),
    ],
)
def test_random_starts_have_pytorchs_spread(torch, make):
    quantiles = (np.quantile(numbers(make(lib)), [0.01, 0.2, 0.8, 0.99]) for lib in (tn, torch))
    np.testing.assert_allclose(*quantiles, 0.05)


def test_containers_name_their_contents_as_pytorch_does(torch):
    def keys(lib):
        listed = lib.nn.ParameterList([lib.ones(2)]).append(lib.ones(1))
        named = lib.nn.ParameterDict({"b": listed[-1], "a": lib.ones(3)})
        model = lib.nn.ModuleList([listed, named])
        model.insert(1, lib.nn.PReLU())
        return list(model.state_dict()), len(listed), "a" in named, listed[0].requires_grad

    assert keys(tn) == keys(torch)


def test_parameters_go_to_a_vector_and_back_and_gradients_are_clipped():
    layer = nn.Linear(2, 1)
    nn.utils.vector_to_parameters(tn.tensor([1.0, -4, 3]), layer.parameters())
    (nn.utils.parameters_to_vector(layer.parameters()) ** 2).sum().backward()
    nn.utils.clip_grad_value_(layer.parameters(), 5)
    assert (layer.weight.grad.tolist(), layer.bias.grad.tolist()) == ([[2, -5]], [5])


def test_pretrained_embeddings_are_frozen():
    layer = nn.Embedding.from_pretrained(tn.eye(2), padding_idx=0)
    assert (layer(tn.tensor([0])).tolist(), layer.weight.requires_grad) == ([[1, 0]], False)


def test_hard_gumbel_softmax_draws_classes_by_their_probabilities():
    draws = F.gumbel_softmax(tn.tensor([0.2, 0.8]).log().expand(5000, 2), hard=True)
    assert set(draws.flatten().tolist()) == {0, 1}
    assert_close(draws.mean(0), [0.2, 0.8], 0.02)


def test_older_spellings_warn_and_work():
    x = tn.ones(2, 4)
    with pytest.warns(UserWarning, match="reduction='sum'"):
        assert nn.MSELoss(size_average=False)(x, x * 0).item() == 8
    with pytest.warns(UserWarning, match="reduction='none'"):
        assert_same(F.l1_loss(x, x * 0, reduce=False), x)
    with pytest.warns(UserWarning, match="dim=1"):
        assert_same(nn.Softmax()(input=x), x / 4)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: nn.Conv1d(2, 2, 1)(x), r"do not fit signals \(2, 3, 4\)"),
        (lambda x: nn.ConvTranspose1d(3, 2, 1, output_padding=1)(x), "output_padding"),
        (lambda x: F.interpolate(x, 5, mode="bilinear"), "4 axes"),
        (lambda x: F.interpolate(x), "size or scale_factor"),
        (lambda x: nn.GroupNorm(1, 2)(x), r"\(n, 2, ...\)"),
        (lambda x: nn.MultiheadAttention(4, 2)(x, x, x, x[0] > 0), "key_padding_mask"),
        (lambda x: nn.utils.rnn.pack_padded_sequence(x, [1, 2, 2]), "enforce_sorted"),
        (lambda x: nn.utils.rnn.pack_padded_sequence(x, [3, 2, 2]), "from 1 to 2"),
        (lambda x: nn.EmbeddingBag(2, 2, sparse=True), "sparse"),
    ],
)
def test_an_error_names_the_cause(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake(tn.ones(2, 3, 4))
