"""Without native code everything runs in NumPy, after one warning."""

import importlib.abc
import sys
import warnings

import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, step_of
from tinygrad_nn import nn, optim
from tinygrad_nn.compiler import backend
from tinygrad_nn.compiler.native import llvm, runtime
from tinygrad_nn.tape import plan


def fail_to_import(monkeypatch, error):
    class Failing(importlib.abc.MetaPathFinder):
        def find_spec(self, name, path, target=None):
            if name == "llvmlite":
                raise error

    ours = "llvmlite", "tinygrad_nn.compiler.native"
    for name in [name for name in sys.modules if name.startswith(ours)]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.delattr(tn.compiler, "native")
    monkeypatch.setattr(sys, "meta_path", [Failing(), *sys.meta_path])


def raising(error):
    def function(*args):
        raise error

    return function


def fail_to_compile(monkeypatch, error):
    runtime.runtime()
    monkeypatch.setattr(llvm.llvm, "parse_assembly", raising(error))


def fail_to_start(monkeypatch, error):
    monkeypatch.setattr(runtime, "runtime", raising(error))


FAULTS = {
    "missing": (fail_to_import, ModuleNotFoundError("No module named 'llvmlite'")),
    "cannot load": (fail_to_import, OSError("Could not find/load shared object file")),
    "cannot compile": (fail_to_compile, RuntimeError("LLVM IR parsing error")),
    "no runtime": (fail_to_start, RuntimeError("No available targets")),
}


@pytest.fixture(autouse=True)
def nothing_compiled_yet(monkeypatch):
    monkeypatch.setattr(backend, "_warned", False)
    monkeypatch.setattr(backend, "is_missing", False)
    monkeypatch.setattr(plan, "_shared", type(plan._shared)())


def loop(prepare):
    model = nn.Linear(4, 3)
    step = prepare(step_of(model, nn.MSELoss(), optim.Adam(model.parameters())))
    return tn.stack([step(tn.rand(8, 4), tn.rand(8, 3)).detach() for _ in range(5)])


def fitted():
    model = nn.Linear(4, 3)
    optimizer, data = optim.Adam(model.parameters()), (tn.rand(32, 4), tn.rand(32, 3))
    tn.fit(model, nn.MSELoss(), optimizer, data, epochs=2, batch_size=8, progress=False)
    return model.weight


WAYS = {"tape": lambda: loop(lambda f: f), "compile": lambda: loop(tn.compile), "fit": fitted}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("fault", FAULTS)
def test_training_goes_on_after_one_warning_that_names_the_cause(
    monkeypatch, execution, fault, way
):
    execution("native")
    (fail, error), train = FAULTS[fault], WAYS[way]
    with monkeypatch.context() as patch, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fail(patch, error)
        result = train()
        for other in WAYS.values():
            other()
    (warning,) = caught
    assert "runs in NumPy" in str(warning.message) and str(error) in str(warning.message)
    tn.manual_seed(0)
    assert_close(result, train(), 1e-5)


def test_a_function_that_failed_to_compile_is_not_tried_again(monkeypatch):
    attempts = []
    negative = tn.compile(tn.neg)
    monkeypatch.setattr(backend, "build", attempts.append)
    assert [negative(tn.tensor(i)).item() for i in range(3)] == [0, -1, -2]
    assert len(attempts) == 1
    assert (negative.stats.traces, negative.stats.reason) == (3, "there is no native code for it")


def test_native_code_runs_beside_numba():
    numba = pytest.importorskip("numba")
    for i in range(2):  # each compiles both before and after the other
        assert numba.njit(lambda x: x.sum())(tn.arange(4).numpy()) == 6
        double = tn.compile(lambda x: 2 * x)
        assert double(tn.tensor(i)).item() == 2 * i and double.stats.compilations == 1
