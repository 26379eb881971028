"""Runs a scenario eagerly and compiled, and compares all that it yields."""

import random
from unittest import mock

import numpy as np

import tinygrad_nn as tn
from tests.helpers import NATIVE, assert_close, numbers, step_of
from tinygrad_nn import nn, optim
from tinygrad_nn.tape.replay import compiled
from tinygrad_nn.tree import leaves


class Run:
    """A small training set-up, made twice so that compiled can be compared with eager."""

    def __init__(self, prepare):
        self.prepare = prepare
        self.model = nn.Sequential(
            nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Dropout(0.2), nn.Linear(6, 3)
        )
        self.optimizer = optim.SGD(self.model.parameters(), 0.05, momentum=0.9, weight_decay=0.01)
        self.step = prepare(step_of(self.model, nn.CrossEntropyLoss(), self.optimizer))

    def batch(self, size=8):
        return tn.randn(size, 4), tn.randint(3, (size,))

    def steps(self, count=3, size=8):
        return [self.step(*self.batch(size)) for _ in range(count)]


def scenario(generator):
    """A test from a generator of results, which runs once eagerly and once compiled."""

    @mock.patch.object(compiled, "_FREE_RECORDINGS", 1000)  # so that each change meets a replay
    def test():
        outcomes = []
        for prepare in (lambda f: f, tn.compile):
            tn.manual_seed(0), np.random.seed(0), random.seed(0)
            run = Run(prepare)
            outcomes.append(leaves([list(generator(run)), run.model.state_dict(), tn.rand(1)]))
        for eager, native in zip(*outcomes, strict=True):
            assert numbers(native).dtype == numbers(eager).dtype
            assert_close(native, eager, 2e-5)

    return test


def changing(function, *changes, replayed=True):
    """Results of `function` before and after each change."""
    x, stats = tn.arange(3.0), getattr(function, "stats", None)
    for change in (lambda: None, *changes):
        change()
        yield [function(x) for _ in range(2)]
        traces = stats and stats.traces
        yield function(x)
        assert not (stats and NATIVE) or (stats.traces == traces) == replayed, stats
