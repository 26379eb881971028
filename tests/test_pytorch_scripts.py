"""Scripts that were written for PyTorch, run with only their imports changed."""

import re
from pathlib import Path

import pytest

SCRIPTS = sorted(Path(__file__).with_name("scripts").glob("*.py"))


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.stem)
def test_the_script_runs_and_learns(path):
    source = re.sub(r"(?m)^import torch$", "import tinygrad_nn as torch", path.read_text("utf-8"))
    source = re.sub(r"(?m)^(import|from) torch\b", r"\1 tinygrad_nn", source)
    assert "\nassert " in source  # each script ends by checking what it has learned
    exec(compile(source, str(path), "exec"), {"__name__": "__main__"})
