import re
import shutil
from xml.etree import ElementTree

import pytest

import tinygrad_nn as tn
from tests.explain.test_course import cell_in_a_loop, convolutional, recurrent
from tests.helpers import leaf
from tinygrad_nn import nn

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


@pytest.mark.parametrize("after_backward", [False, True])
def test_it_shows_names_shapes_values_and_gradients(tmp_path, after_backward):
    w = leaf([2.0, 3.0])
    loss = (w * w).sum()
    if after_backward:
        loss.backward()
    tn.draw(loss, tmp_path / "graph.dot")
    source = (tmp_path / "graph.dot").read_text("utf-8")
    assert r"w\nshape (2,)\nvalue [2 3]\ngrad [4 6]" in source
    assert r"C = sum\nvalue 13\ngrad 1" in source


@needs_dot
@pytest.mark.parametrize("name", ['"]; x [label="', "<b>&amp;</b>", "\\N\\l\\", "{a|b}"])
def test_a_users_name_stays_text(name):
    x = leaf([1.0])
    svg = tn.draw(x.exp().sum(), names={name: x})._repr_svg_()
    assert name in [element.text for element in ElementTree.fromstring(svg).iter()]


@needs_dot
def test_a_model_is_drawn_to_a_file(tmp_path):
    model = nn.Sequential(nn.Linear(784, 30), nn.Sigmoid())
    tn.draw(model(tn.rand(10, 784)), tmp_path / "graph.svg", model)
    assert "0.weight" in (tmp_path / "graph.svg").read_text("utf-8")


def test_a_huge_graph_is_cut_short_with_a_note():
    y = leaf(1.0)
    for _ in range(20_000):
        y = y.sin()
    source = tn.draw(y).source
    assert "cut short" in source
    assert source.count("->") <= 150


def test_without_dot_a_notebook_shows_text_and_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    w = leaf([2.0, 3.0])
    picture = tn.draw(w.sum())
    assert picture._repr_svg_() is None
    first, second, *_, advice = picture._repr_mimebundle_(include=None)["text/plain"].splitlines()
    assert first == "#1 w, shape (2,), value [2 3], grad [1 1]"
    assert second == "#2 C = sum, value 5, grad 1, from #1"
    assert "apt install graphviz" in advice
    with pytest.raises(RuntimeError, match="apt install graphviz"):
        tn.draw(w.sum(), tmp_path / "graph.svg")


@needs_dot
def test_with_dot_a_notebook_shows_the_picture():
    assert "<svg" in tn.draw(leaf([1.0]).sum())._repr_mimebundle_()["image/svg+xml"]


def titles(loss, **options):
    return [
        line.split(r"\n")[0]
        for line in re.findall(r'\d \[label="?([^"\]]*)', tn.draw(loss, **options).source)
        if "next step" not in line
    ]


def test_each_layer_is_one_box():
    assert titles(convolutional()) == [
        "x", "z¹ = convolution 1", "a¹ = relu", "p¹ = max pooling", "z² = convolution 2",
        "a² = tanh", "reshape", "z³ = linear", "y", "C = cross-entropy",
    ]  # fmt: skip


def test_a_box_opens_by_its_title():
    closed, opened = titles(recurrent(nn.LSTM)), titles(recurrent(nn.LSTM, 30), expand="LSTM")
    assert closed == ["x", "hₜ = LSTM", "z² = linear", "y", "C = cross-entropy"]
    assert {"fₜ = sigmoid", "cₜ = add", "z² = linear"} <= set(opened)
    assert len(opened) < 35
    assert "next step" in tn.draw(recurrent(nn.LSTM), expand=True).source
    with pytest.raises(ValueError, match=r"'GRU'.*LSTM, linear"):
        tn.draw(recurrent(nn.LSTM), expand=["GRU"])


def test_a_cell_in_a_loop_is_one_box():
    assert [title for title in titles(cell_in_a_loop()) if "RNN" in title] == ["hₜ = RNN cell"]
