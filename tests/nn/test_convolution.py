"""Convolution, of any geometry, has PyTorch's values and first and second derivatives."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_nn as tn
from tests.helpers import assert_close, both_ways


def pairs(low, high):
    return st.tuples(*[st.integers(low, high)] * 2)


@both_ways
@settings(max_examples=settings().max_examples // 3)
@given(
    name=st.sampled_from(["conv2d", "conv_transpose2d"]),
    batch=st.sampled_from([1, 6, 11]),
    size=pairs(1, 3),
    options=st.fixed_dictionaries(
        {
            "stride": st.just((1, 1)) | pairs(1, 3),
            "padding": pairs(0, 3),
            "dilation": pairs(1, 2),
            "groups": st.sampled_from([1, 2, 4]),
        }
    ),
)
def test_any_geometry(torch, prepare, name, batch, size, options):
    random = np.random.default_rng(0)
    arrays = [random.normal(size=s) for s in [(batch, 4, 7, 8), (4, 4 // options["groups"], *size)]]

    def run(lib, *inputs):
        y = getattr(lib.nn.functional, name)(*inputs, **options)
        first = lib.autograd.grad(y.sin().sum(), inputs, create_graph=True)
        second = lib.autograd.grad(sum(g.sin().sum() for g in first), inputs)
        return [x.detach() for x in (y, *first, *second)]

    ours, theirs = ([lib.tensor(x, requires_grad=True) for x in arrays] for lib in (tn, torch))
    for a, b in zip(prepare(lambda *xs: run(tn, *xs))(*ours), run(torch, *theirs)):
        assert_close(a, b, 1e-8)
