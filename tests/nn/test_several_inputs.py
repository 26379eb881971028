"""Layers that take masks, lengths or several tensors, against PyTorch."""

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, both_ways, numbers

PADDING = np.array([[False, False, True], [False, False, False]])
SIGNS = np.array([1.0, -1, -1, 1])


def packed(lib, layer, x, h, c):
    rnn = lib.nn.utils.rnn
    y, states = layer(rnn.pack_padded_sequence(x, [2, 3, 1], True, False), (h, c))
    return y.data, y.batch_sizes, *rnn.pad_packed_sequence(y, True, 7.0, 4), *states


def translated(lib, layer, src, tgt):
    later, padding = layer.generate_square_subsequent_mask(2, dtype=tgt.dtype), lib.tensor(PADDING)
    masks = {"src_key_padding_mask": padding, "memory_key_padding_mask": padding}
    return [layer(src, tgt, tgt_mask=later, **masks)]


def attention(mask=None, **options):
    def call(lib, layer, *qkv):
        given = None if mask is None else lib.tensor(mask)
        return [lib.nn.functional.scaled_dot_product_attention(*qkv, given, **options)]

    return call


def plain(lib, layer, *inputs):
    return [layer(*inputs)]


def signed(lib, layer, *inputs):
    return [layer(*inputs, lib.tensor(SIGNS))]


# name: (the layer, how it is called, the shapes of the inputs)
CASES = {
    "packed LSTM": (
        lambda nn: nn.LSTM(2, 3, bidirectional=True),
        packed,
        [(3, 4, 2), (2, 3, 3), (2, 3, 3)],
    ),
    "packed list": (
        lambda nn: nn.GRU(2, 3),
        lambda lib, layer, *xs: [layer(lib.nn.utils.rnn.pack_sequence(xs))[1]],
        [(3, 2), (1, 2)],
    ),
    "causal attention": (
        lambda nn: nn.Identity(),
        attention(is_causal=True),
        [(2, 2, 4), (2, 3, 4), (2, 3, 5)],
    ),
    "a query that sees nothing": (
        lambda nn: nn.Identity(),
        attention(PADDING, scale=0.3),
        [(2, 4), (3, 4), (3, 5)],
    ),
    "grouped queries": (
        lambda nn: nn.Identity(),
        attention(enable_gqa=True),
        [(1, 4, 2, 3), (1, 2, 3, 3), (1, 2, 3, 3)],
    ),
    "heads with padding": (
        lambda nn: nn.MultiheadAttention(4, 2, kdim=3, vdim=5),
        lambda lib, layer, *qkv: layer(*qkv, lib.tensor(PADDING), attn_mask=lib.eye(4, 3).bool()),
        [(4, 2, 4), (3, 2, 3), (3, 2, 5)],
    ),
    "a mask for each head": (
        lambda nn: nn.MultiheadAttention(4, 2, bias=False, batch_first=True),
        lambda lib, layer, x, mask: layer(x, x, x, attn_mask=mask, average_attn_weights=False),
        [(2, 3, 4), (4, 3, 3)],
    ),
    "heads without a batch": (
        lambda nn: nn.MultiheadAttention(4, 2),
        lambda lib, layer, x, memory: layer(x, memory, memory),
        [(2, 4), (3, 4)],
    ),
    "Transformer": (
        lambda nn: nn.Transformer(4, 2, 2, 1, 6, 0.0, batch_first=True),
        translated,
        [(2, 3, 4), (2, 2, 4)],
    ),
    "norm first": (
        lambda nn: nn.TransformerDecoderLayer(4, 2, 6, 0.0, "gelu", norm_first=True, bias=False),
        plain,
        [(2, 2, 4), (3, 2, 4)],
    ),
    "bags": (
        lambda nn: nn.EmbeddingBag(5, 3, mode="sum"),
        lambda lib, layer, w: [layer(lib.tensor([1, 4, 4, 0]), lib.tensor([0, 3, 3]), w)],
        [(4,)],
    ),
    "output_size": (
        lambda nn: nn.ConvTranspose2d(2, 1, 3, 2, 1),
        lambda lib, layer, x: [layer(x, output_size=(1, 1, 6, 5))],
        [(1, 2, 3, 3)],
    ),
    "divergence from zeros": (
        lambda nn: nn.KLDivLoss(reduction="batchmean"),
        lambda lib, layer, x: [layer(x, lib.tensor(PADDING * 0.5))],
        [(2, 3)],
    ),
    "cosine": (lambda nn: nn.CosineSimilarity(), plain, [(4, 1, 3), (2, 3)]),
    "distance": (lambda nn: nn.PairwiseDistance(1, keepdim=True), plain, [(4, 3), (3,)]),
    "ranking": (lambda nn: nn.MarginRankingLoss(0.5), signed, [(4,), (4,)]),
    "cosine embedding": (lambda nn: nn.CosineEmbeddingLoss(-0.5), signed, [(4, 3), (4, 3)]),
    "triplets": (lambda nn: nn.TripletMarginLoss(swap=True), plain, [(4, 3)] * 3),
}


@both_ways
@pytest.mark.parametrize(("make", "call", "shapes"), CASES.values(), ids=CASES)
def test_values_gradients_and_keys_are_pytorchs(torch, prepare, make, call, shapes):
    random = np.random.default_rng(0)
    ours, theirs = (make(lib.nn).double() for lib in (tn, torch))
    for p in theirs.parameters():
        p.data += torch.tensor(random.normal(size=p.shape)) * 0.3
    assert list(ours.state_dict()) == list(theirs.state_dict())
    ours.load_state_dict({key: numbers(x) for key, x in theirs.state_dict().items()})
    arrays = [random.normal(size=shape) for shape in shapes]

    def results(lib, layer, prepare):
        def run(*inputs):
            outputs = call(lib, layer, *inputs)
            sum((y * 1.0).sin().sum() for y in outputs).backward()
            return outputs

        inputs = [lib.tensor(array, requires_grad=True) for array in arrays]
        return [*prepare(run)(*inputs), *(x.grad for x in (*inputs, *layer.parameters()))]

    for a, b in zip(results(tn, ours, prepare), results(torch, theirs, lambda f: f), strict=True):
        assert_close(a, b, 1e-9)
