import math
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import tinygrad_nn as tn
from tests.helpers import assert_same
from tinygrad_nn import checkpoint, nn


@pytest.fixture
def path(tmp_path):
    return tmp_path / "checkpoint.safetensors"


def test_nesting_keys_and_plain_values_survive(path):
    plain = {0: None, "0": (1, 2.0, True), "a/b": [math.inf, "é", 2**70, {}], "__metadata__": -0.5}
    tn.save({"plain": plain, 1: tn.ones(1), "1": tn.zeros(1)}, path)
    loaded = tn.load(path)
    assert repr(loaded["plain"]) == repr(plain)
    assert (loaded[1].item(), loaded["1"].item()) == (1, 0)


def test_every_layout_keeps_its_values(path):
    x = tn.arange(24.0).reshape(2, 3, 4)
    state = {"t": x.permute(2, 0, 1), "strided": x[:, ::2, ::-1], "0-d": x.sum(), "empty": x[:0]}
    state |= {"bool": x > 3, "expanded": x[0, 0].expand(2, 4), "numpy": np.eye(2, 3).T}
    tn.save(state, path)
    assert list(tn.load(path)) == list(state)
    for name, loaded in tn.load(path).items():
        assert_same(loaded, state[name])


def test_the_first_format_still_opens():
    loaded = tn.load(Path(__file__).with_name("checkpoint-format-1.safetensors"))
    assert loaded["model"]["weight"].tolist() == [[1, 2], [3, 4]]
    assert loaded["run"] == {0: (0.9, None), "names": ["a"]}


def test_a_process_killed_while_saving_leaves_the_earlier_checkpoint(path):
    tn.save({"x": tn.ones(1)}, path)
    script = "import os, sys, tinygrad_nn as tn; os.fsync = os._exit; tn.save({}, sys.argv[1])"
    assert subprocess.run([sys.executable, "-c", script, path]).returncode > 2
    assert tn.load(path)["x"].item() == 1


def test_saving_keeps_a_link_and_the_permissions(path):
    tn.save({}, path)
    path.chmod(0o640)
    path.with_name("link").symlink_to(path)
    tn.save({"new": 1}, path.with_name("link"))
    assert (tn.load(path), path.stat().st_mode & 0o777) == ({"new": 1}, 0o640)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-5],
        lambda data: data[:-1] + b"\x01",
        lambda data: data.replace(b"12345", b"12346"),
        lambda data: pickle.dumps({"x": 1}),
    ],
)
def test_a_damaged_or_foreign_file_is_named(path, damage):
    tn.save({"x": tn.ones(8), "epoch": 12345}, path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=f"{path.name} is damaged"):
        tn.load(path)


def test_a_newer_file_asks_for_a_newer_version(path):
    safetensors.numpy.save_file(
        {}, path, {"tinygrad_nn.version": str(checkpoint.FORMAT_VERSION + 1)}
    )
    with pytest.raises(ValueError, match="newer"):
        tn.load(path)


def test_an_object_is_refused_and_nothing_is_written(path):
    with pytest.raises(TypeError, match=r"Linear at model.*state_dict"):
        tn.save({"model": nn.Linear(1, 1)}, path)
    assert not list(path.parent.iterdir())
