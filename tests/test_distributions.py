import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close

WEIGHTS = np.array([[1.0, 3.0], [2.0, 2.0]])


@pytest.mark.parametrize("given", ["probs", "logits"])
def test_categorical_follows_pytorch(torch, given):
    ours, theirs = (
        lib.distributions.Categorical(**{given: lib.tensor(WEIGHTS)}) for lib in (tn, torch)
    )
    assert_close(ours.entropy(), theirs.entropy(), 1e-9)
    assert_close(ours.log_prob(tn.tensor([1, 0])), theirs.log_prob(torch.tensor([1, 0])), 1e-9)
    assert_close(ours.sample([5000]).double().mean(0), theirs.probs[:, 1], 0.02)
