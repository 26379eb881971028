"""What editors, type checkers, `help` and `inspect` see is true."""

import inspect
import pydoc
import re
from pathlib import Path

import pytest

import tinygrad_nn as tn
from tinygrad_nn.autograd.primitive import Primitive
from tinygrad_nn.compat.tensors import TensorExtras
from tinygrad_nn.ops.methods import Methods

ROOT = Path(tn.__file__).parent.parent
OWNERS = tn, tn.Tensor, tn.autograd, tn.func, tn.linalg, tn.nn, tn.nn.functional, tn.nn.init


def public_names(owner):
    return [name for name in getattr(owner, "__all__", dir(owner)) if not name.startswith("_")]


PUBLIC = {
    f"{owner.__name__}.{name}": member
    for owner in OWNERS
    for name in public_names(owner)
    if callable(member := getattr(owner, name))
    and str(getattr(member, "__module__", "")).startswith(tn.__name__)
}
FUNCTIONS = {name: member for name, member in PUBLIC.items() if not inspect.isclass(member)}


def test_everything_public_has_a_docstring_of_its_own():
    def is_ours(member):
        foreign = isinstance(member, Primitive) and "Parameters\n" in (member.__doc__ or "")
        generated = (member.__doc__ or "").startswith(f"{member.__name__}(")
        return member.__doc__ not in (None, "", Primitive.__doc__) and not (foreign or generated)

    assert [name for name, member in PUBLIC.items() if not is_ours(member)] == []


def test_no_signature_hides_its_keywords():
    def hides(member):
        parameters = inspect.signature(member).parameters.values()
        return any(p.kind is p.VAR_KEYWORD for p in parameters)

    layers = {name: x for name, x in PUBLIC.items() if name.startswith("tinygrad_nn.nn.")}
    checked = FUNCTIONS | {name: x for name, x in layers.items() if "__init__" in vars(x)}
    assert [name for name, member in checked.items() if hides(member)] == []


def test_every_function_goes_by_its_public_name():
    names = {name: f.__name__ for name, f in FUNCTIONS.items() if "_rng_state" not in name}
    assert [name for name, own in names.items() if not name.endswith(f".{own}")] == []


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        (tn.exp, "x"),
        (tn.mul, "x y"),
        (tn.round, "x decimals"),
        (tn.std, "x dim unbiased keepdim correction"),
        (tn.zeros, "shape size dtype device requires_grad"),
        (tn.ones(1).exp, ""),
        (tn.ones(1).add_, "other alpha"),
        (tn.ones(1).clip, "min max"),
        (tn.nn.Linear, "in_features out_features bias device dtype"),
    ],
)
def test_a_signature_lists_the_real_parameters(function, parameters):
    assert list(inspect.signature(function).parameters) == parameters.split()


@pytest.mark.parametrize(
    ("function", "call", "words"),
    [
        (tn.exp, "exp(x, /)", "e to the power x"),
        (tn.sum, "sum(x:", "The sum along"),
        (tn.zeros, "zeros(*shape", "A tensor of zeros"),
    ],
)
def test_help_shows_the_call_and_our_words(function, call, words):
    text = pydoc.render_doc(function, renderer=pydoc.plaintext)
    assert call in re.sub(r"\(\s+", "(", text)
    assert words in text
    assert "ufunc" not in text


def test_tensor_has_just_the_methods_that_tools_are_told_of():
    members = {**vars(TensorExtras), **vars(Methods)}
    told = {name: member for name, member in members.items() if not name.startswith("__")}
    assert [name for name, member in told.items() if vars(tn.Tensor)[name] is not member] == []
    body = inspect.getsource(tn.Tensor)
    assert [x for x in public_names(tn.Tensor) if x not in told and f"def {x}(" not in body] == []


@pytest.mark.parametrize("tensor", ["tn.ones(2)", "tn.ones(2).sum()", "tn.ones(2).exp()"])
def test_an_editor_completes_every_public_name(tensor):
    jedi = pytest.importorskip("jedi")
    script = jedi.Script(f"import tinygrad_nn as tn\n{tensor}.", project=jedi.Project(ROOT))
    assert set(public_names(tn.Tensor)) <= {completion.name for completion in script.complete()}


TYPED = """
from typing import assert_type
import tinygrad_nn as tn

x = tn.ones(2, 2, requires_grad=True)
assert_type(x.T @ x, tn.Tensor)
assert_type(2 * x - x[0] / 3, tn.Tensor)
assert_type(x.numel(), int)
number: float = x.exp().sum(1).item()
loss = x.relu().mean()
loss.backward()
x.data = x.data.add_(1, alpha=2)
x.bakward()  # rejected
x.sum(dims=1)  # rejected
tn.zeros(2, require_grad=True)  # rejected
"""


def test_mypy_accepts_right_code_and_rejects_wrong(tmp_path, monkeypatch):
    api = pytest.importorskip("mypy.api")
    (tmp_path / "script.py").write_text(TYPED)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MYPYPATH", str(ROOT))
    report, _, _ = api.run(["script.py", "--follow-imports=silent", "--no-site-packages"])
    lines = TYPED.split("\n")
    expected = {number for number, line in enumerate(lines, 1) if line.endswith("# rejected")}
    assert set(map(int, re.findall(r"script.py:(\d+): error", report))) == expected, report
