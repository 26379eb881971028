import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tinygrad_nn.compiler import memory
from tinygrad_nn.compiler.loops.ir import Buffer

BYTE = np.dtype(np.uint8)


def scratch_for(lives):
    """An array for each (size, first step, number of steps)."""
    buffers = {Buffer(size, BYTE): range(first, first + n) for size, first, n in lives}
    steps = range(max(life.stop for life in buffers.values()))
    uses = [[b for b, life in buffers.items() if i in (life[0], life[-1])] for i in steps]
    arrays = memory.scratch(uses, private=True)
    return [(arrays[buffer], life) for buffer, life in buffers.items()]


SIZES = st.integers(0, 700) | st.integers(1 << 20, 1 << 23)


@given(st.lists(st.tuples(SIZES, st.integers(0, 8), st.integers(1, 4)), min_size=1))
def test_buffers_that_live_together_share_no_memory(lives):
    for (a, one), (b, other) in itertools.combinations(scratch_for(lives), 2):
        assert not ({*one} & {*other} and np.shares_memory(a, b))


def test_a_chain_of_growing_buffers_takes_a_few_times_the_largest():
    largest, _ = scratch_for([(1000 * i, i, 2) for i in range(1, 501)])[-1]
    assert largest.base.size < 12 * largest.size


def test_large_buffers_that_shrink_take_the_blocks_of_the_first_two():
    first, _ = scratch_for([((3 << 20) * (12 - i), i, 2) for i in range(12)])[0]
    assert first.base.size < 3 * first.size
