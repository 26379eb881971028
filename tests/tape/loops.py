"""Runs a plain loop in NumPy and by default, and compares all that it yields."""

import tinygrad_nn as tn
from tests.helpers import assert_close, numbers
from tinygrad_nn import nn, optim
from tinygrad_nn.nn import functional as F
from tinygrad_nn.tree import leaves


class Loop:
    """A small classifier, with the parts of a training step."""

    def __init__(self):
        self.model = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 3))
        self.optimizer = optim.SGD(self.model.parameters(), 0.05, momentum=0.9)

    def batch(self, size=8):
        return tn.randn(size, 4), tn.randint(3, (size,))

    def loss(self, size=8):
        x, y = self.batch(size)
        return F.cross_entropy(self.model(x), y)

    def learn(self, loss):
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.detach()


def compare_with_numpy(round_of, counts, rounds=12, warm=4):
    """`round_of(loop, i)` agrees with NumPy, and its last `warm` rounds run native code."""
    outcomes = []
    for way in ("numpy", "auto"):
        tn.set_execution(way)
        tn.manual_seed(0)
        loop, results = Loop(), []
        for i in range(rounds):
            if i == rounds - warm:
                programs, runs = counts.programs, counts.runs
            results.append(leaves(round_of(loop, i)))
        outcomes.append([numbers(x) for x in leaves([results, loop.model.state_dict()])])
    for expected, actual in zip(*outcomes, strict=True):
        assert actual.dtype == expected.dtype
        assert_close(actual, expected, 2e-5)
    assert counts.runs > runs
    assert counts.programs == programs
