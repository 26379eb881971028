"""The manual's code runs and prints what it says, and its names and links exist."""

import operator
import re
from pathlib import Path

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import NATIVE
from tinygrad_nn.ops.numpy_functions import FUNCTIONS

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)


@pytest.mark.parametrize(
    "name", [name for name in PAGES if BLOCK.search(PAGES[name].read_text("utf-8"))]
)
def test_the_code_prints_what_the_page_shows(name, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    scope = {"__name__": "__main__"}
    for code, shown in BLOCK.findall(PAGES[name].read_text("utf-8")):
        exec(code, scope)
        printed = capsys.readouterr().out
        counts_native_code = ".stats" in code
        assert not shown or printed == shown or (counts_native_code and not NATIVE)


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    prose = re.sub(r"```.*?```|`[^`]*`", "", PAGES[name].read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\(([^)#]+)", prose)
    assert [target for target in targets if not (PAGES[name].parent / target).exists()] == []


def test_every_name_in_the_api_exists():
    tables = re.findall(
        r"names in `(\S+)` \|\n(.*?)\n\n", PAGES["api.md"].read_text("utf-8"), re.DOTALL
    )
    assert tables
    for owner, rows in tables:
        for name in " ".join(re.findall(r"`(.*)`", rows)).split():
            root, path = f"{owner}.{name}".split(".", 1)
            found = operator.attrgetter(path)({"tn": tn, "np": np}[root])
            assert root == "tn" or found in FUNCTIONS
