import os
import types
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

import tinygrad_nn as tn
from tests.helpers import NATIVE
from tinygrad_nn.tape import plan, tape, trie

os.environ["MPLBACKEND"] = "Agg"
quick = settings(
    max_examples=25,
    deadline=None,
    derandomize=True,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],
)
settings.register_profile("quick", quick)
settings.register_profile(
    "thorough", quick, max_examples=250, derandomize=False, phases=list(Phase)
)
settings.load_profile("quick")

collect_ignore = [] if NATIVE else ["compiler"]


def pytest_configure(config):
    """A fault of the compiler must fail its test, and not pass by falling back to NumPy."""
    action = "error" if NATIVE else "ignore"
    config.addinivalue_line("filterwarnings", f"{action}:native code could not be built")


@pytest.fixture(autouse=True, scope="session")
def code_cache(tmp_path_factory):
    """The user's own cache of machine code is neither read nor filled."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TINYGRAD_NN_CACHE", str(tmp_path_factory.mktemp("code")))
        yield


@pytest.fixture(autouse=True)
def seeded():
    tn.manual_seed(0)


@pytest.fixture
def execution():
    """`set_execution`, until the end of the test."""
    before = tape.execution
    yield tn.set_execution
    tn.set_execution(before)


@pytest.fixture
def native(monkeypatch, execution):
    """Counts the `programs` that are asked for and the `runs` of native code, under "auto"."""
    pytest.importorskip("llvmlite")
    from tinygrad_nn.compiler.native.program import Program

    counts = types.SimpleNamespace(programs=0, runs=0)

    def counted(function, name):
        def call(*args):
            vars(counts)[name] += 1
            return function(*args)

        return call

    execution("auto")
    monkeypatch.setattr(plan, "_program_for", counted(plan._program_for, "programs"))
    monkeypatch.setattr(Program, "run", counted(Program.run, "runs"))
    return counts


@pytest.fixture
def impatient(monkeypatch, native):
    """Under "auto", a sequence is compiled when it comes the second time."""
    monkeypatch.setattr(trie, "_COMPILING_PER_PROGRAM", 0)
    monkeypatch.setattr(trie, "_COMPILING_PER_OPERAND", 0)
    return native


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    module.set_num_threads(1)
    module.manual_seed(0)
    return module


@pytest.fixture(scope="session")
def mnist_dir():
    folder = os.environ.get("MNIST_DIR")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set MNIST_DIR to a folder that holds MNIST")
    return Path(folder).resolve()
