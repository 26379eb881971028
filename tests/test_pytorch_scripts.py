"""Scripts that were written for PyTorch, run with no edit."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import NATIVE

SCRIPTS = sorted(Path(__file__).with_name("scripts").glob("*.py"))


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.stem)
def test_the_script_runs_and_learns(path):
    assert "\nassert " in path.read_text("utf-8")  # each ends by checking what it has learned
    strict = "-Werror:native code could not be built"
    command = [sys.executable, *[strict] * NATIVE, "-m", "tinygrad_nn", str(path)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=path.parents[2])
    assert done.returncode == 0, done.stderr
