import json
import math
import os
import pickle
import struct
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


def test_saving_keeps_the_permissions(path):
    tn.save({}, path)
    path.chmod(0o640)
    before = path.stat().st_mode  # Windows keeps only whether it may be written
    tn.save({"new": tn.ones(1)}, path)
    assert (list(tn.load(path)), path.stat().st_mode) == (["new"], before)


@pytest.mark.skipif(os.name == "nt", reason="making a link needs a privilege on Windows")
def test_saving_keeps_a_link(path):
    tn.save({}, path)
    path.with_name("link").symlink_to(path)
    tn.save({"new": tn.ones(1)}, path.with_name("link"))
    assert list(tn.load(path)) == ["new"]


def refuse_replacing(monkeypatch, times):
    refusals, replace = [PermissionError(13, "Access is denied")] * times, Path.replace

    def held_open(new, old):
        if refusals:
            raise refusals.pop()
        return replace(new, old)

    monkeypatch.setattr(Path, "replace", held_open)


def test_saving_waits_for_a_file_that_is_briefly_in_use(path, monkeypatch):
    refuse_replacing(monkeypatch, 2)
    tn.save({"new": tn.ones(1)}, path)
    assert (list(tn.load(path)), list(path.parent.iterdir())) == (["new"], [path])


def test_if_the_file_stays_in_use_both_checkpoints_are_kept(path, monkeypatch):
    tn.save({"old": tn.ones(1)}, path)
    monkeypatch.setattr(checkpoint, "_PAUSES", [0, 0])
    refuse_replacing(monkeypatch, 99)
    with pytest.raises(PermissionError, match="another program") as caught:
        tn.save({"new": tn.ones(1)}, path)
    assert list(tn.load(path)) == ["old"]
    assert list(tn.load(str(caught.value).partition("kept as ")[2])) == ["new"]


def write_raw(path, dtype, shape, data):
    header = {
        "step": {"dtype": "I64", "shape": [], "data_offsets": [0, 8]},
        "w": {"dtype": dtype, "shape": shape, "data_offsets": [8, 8 + len(data)]},
    }
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + struct.pack("<q", 7) + data)


@pytest.mark.parametrize(("shape", "values"), [([1, 2], [[1, -2.5]]), ([], 1), ([0, 3], [])])
def test_bfloat16_loads_as_float32(path, shape, values):
    write_raw(path, "BF16", shape, b"\x80\x3f\x20\xc0"[: 2 * math.prod(shape)])
    loaded = tn.load(path)
    assert_same(loaded["w"], np.array(values, np.float32).reshape(shape))
    assert_same(loaded["step"], np.array(7, np.int64))


@pytest.mark.parametrize(
    ("dtype", "name"),
    [
        ("BF16", "bfloat16"),
        ("F8_E4M3", "float8_e4m3fn"),
        ("F8_E5M2", "float8_e5m2"),
        ("F8_E4M3FNUZ", "float8_e4m3fnuz"),
        ("F8_E5M2FNUZ", "float8_e5m2fnuz"),
        ("F8_E8M0", "float8_e8m0fnu"),
    ],
)
def test_every_value_of_a_narrow_float_is_kept(path, dtype, name):
    narrow = getattr(pytest.importorskip("ml_dtypes"), name, None) or pytest.skip(f"needs {name}")
    size = np.dtype(narrow).itemsize
    values = np.arange(256**size, dtype=f"<u{size}").view(narrow)
    write_raw(path, dtype, [len(values)], values.tobytes())
    try:
        safetensors.deserialize(path.read_bytes())
    except safetensors.SafetensorError:
        pytest.skip(f"this safetensors lacks {dtype}")
    np.testing.assert_array_equal(tn.load(path)["w"].numpy(), values.astype("f4"), strict=True)


def test_complex_numbers_are_refused(path):
    write_raw(path, "C64", [1], bytes(8))
    with pytest.raises(ValueError, match=r"C64|not a safetensors"):  # as older readers see it
        tn.load(path)


def test_tied_bfloat16_weights_from_pytorch_load(path):
    torch = pytest.importorskip("torch")
    from safetensors.torch import save_model

    theirs, ours = (n.Sequential(n.Embedding(5, 3), n.Linear(3, 5)) for n in (torch.nn, nn))
    for model in (theirs, ours):
        model[1].weight = model[0].weight
    save_model(theirs.bfloat16(), str(path))
    ours.load_state_dict(tn.load(path))
    assert_same(ours[1].weight, theirs[1].weight.detach().float().numpy())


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
