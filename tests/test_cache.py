"""The disk cache of machine code."""

import io
import os
import subprocess
import sys
import time

import pytest

from tests.helpers import needs_native
from tinygrad_nn import cache, caller

PROGRAM = """
import tinygrad_nn as tn
tn.manual_seed(0)
print(tn.compile(lambda x: (x @ x).tanh().sum())(tn.rand(9, 9)).item().hex())
"""


@pytest.fixture
def folder(monkeypatch, tmp_path):
    monkeypatch.setenv("TINYGRAD_NN_CACHE", str(tmp_path / "code"))
    return tmp_path / "code"


def run():
    return subprocess.check_output([sys.executable, "-W", "error", "-c", PROGRAM], text=True)


@needs_native
def test_a_later_process_compiles_nothing_and_a_damaged_file_only_costs_time(folder):
    result = run()
    files = {path: (path.stat().st_ino, path.read_bytes()) for path in folder.iterdir()}
    assert files
    assert run() == result
    assert {path: (path.stat().st_ino, path.read_bytes()) for path in folder.iterdir()} == files
    for path, (_, data) in files.items():
        path.write_bytes(data[:-40] + bytes(20))
    assert run() == result
    assert all(path.read_bytes() == data for path, (_, data) in files.items())


def test_a_file_serves_only_its_own_source(folder):
    one, other = cache.Entry("one"), cache.Entry("other")
    one.write(b"code")
    other.path.write_bytes(one.path.read_bytes())
    assert (one.read(), other.read()) == (b"code", None)


@pytest.mark.skipif(not hasattr(os, "getuid"), reason="Windows has no such modes")
def test_a_file_that_others_can_write_is_not_run(folder):
    entry = cache.Entry("one")
    entry.write(b"code")
    entry.path.chmod(0o666)
    assert entry.read() is None


def test_a_folder_that_cannot_be_made_is_done_without(folder):
    folder.write_text("a file is in the way")
    entry = cache.Entry("one")
    entry.write(b"code")
    assert entry.read() is None


def test_it_stays_near_its_limit_and_spares_other_files(folder, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES", 10_000)
    folder.mkdir()
    (folder / "mine.o").write_bytes(bytes(20_000))
    for i in range(300):
        cache.Entry(str(i)).write(bytes(1000))
    assert len(list(folder.iterdir())) < 100
    assert (folder / "mine.o").exists()


@pytest.mark.parametrize("terminal", [True, False])
def test_only_a_terminal_is_told_of_a_long_wait(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    with caller.noted_if_slow("quick"):
        pass
    monkeypatch.setattr(caller, "_PATIENCE", 0)
    with caller.noted_if_slow("compiling"):
        for _ in range(500 if terminal else 5):
            time.sleep(0.01 * (not stream.getvalue().endswith("\n")))
    assert stream.getvalue() == "tinygrad_nn: compiling\n" * terminal
