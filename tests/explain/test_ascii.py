import contextlib
import io

import pytest

import tinygrad_nn as tn
from tests.helpers import leaf
from tinygrad_nn import nn


def printed(encoding, *values):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    with contextlib.redirect_stdout(stream):
        print(*values, sep="\n")
    stream.seek(0)
    return stream.read()


def classifier(*layers, shape=(5, 4), **options):
    loss = nn.CrossEntropyLoss()(nn.Sequential(*layers)(tn.rand(shape)), tn.arange(5) % 3)
    return tn.explain(loss, **options)


@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "cp932", "gbk", "ascii"])
def test_an_output_that_lacks_the_symbols_gets_ascii(encoding):
    explained = classifier(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 3))
    lines = printed(encoding, *explained.deltas, *explained.gradients[:2]).splitlines()
    assert lines == [
        "delta^2 = (softmax(z^2) - y)/n",
        "delta^1 = (delta^2 W^2) * [a^1 > 0]",
        "dC/dW^2 = (delta^2)^T a^1",
        "dC/db^2 = sum delta^2",
    ]
    assert all(line in printed(encoding, explained) for line in lines)
    assert lines[0] in printed(encoding, explained.deltas)
    assert printed("utf-8", explained.deltas[0]) == "δ² = (softmax(z²) − y)/n\n"


@pytest.mark.parametrize("numbers", [False, True])
def test_every_symbol_has_a_spelling(numbers):
    layers = nn.Conv2d(1, 2, 2), nn.BatchNorm2d(2), nn.MaxPool2d(2), nn.Sigmoid(), nn.Flatten()
    explained = classifier(*layers, nn.Linear(8, 3), shape=(5, 1, 5, 5), numbers=numbers)
    text = printed("ascii", explained)
    assert "sigma(" in text
    assert "\\" not in text


def test_a_users_names_are_spelled_or_escaped():
    a, b = leaf(1.0), leaf(2.0)
    assert r"C = Omega \u91cd" in printed("cp1252", tn.explain(a * b, {"Ω": a, "重": b}))
