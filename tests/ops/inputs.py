import math

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes


@st.composite
def inputs(draw, case, largest=3):
    """Arrays for a case, and a generator for upstream gradients.

    The values come from a drawn seed, which keeps them off the kinks that differences straddle.
    """
    terms = case.shapes.split(",")
    least = 0 if case.empty and draw(st.integers(0, 5)) == 5 else 1
    size = {c: draw(st.integers(least, largest)) for c in sorted(set(case.shapes)) if c.isalpha()}
    leading = mutually_broadcastable_shapes(
        num_shapes=len(terms), max_dims=2, min_side=least, max_side=largest
    )
    shapes = [
        [n for c in term for n in (stars if c == "*" else [size[c] if c in size else int(c)])]
        for term, stars in zip(terms, draw(leading).input_shapes)
    ]
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    low = 0.3 if case.positive else -2
    return [random.uniform(low, 2, math.prod(shape)).reshape(shape) for shape in shapes], random
