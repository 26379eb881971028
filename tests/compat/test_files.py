import io
import pickle
import pickletools
import random
import zipfile

import pytest

import tinygrad_nn as tn

FORMATS = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "legacy"])


def written(torch, state, zipped=True):
    torch.save(state, file := io.BytesIO(), _use_new_zipfile_serialization=zipped)
    return file.getvalue()


def load(data):
    return tn.load(io.BytesIO(data), map_location="cpu", weights_only=False)


def with_pickle(data, change):
    """The archive, with another pickle in it and right checksums."""
    with (
        zipfile.ZipFile(io.BytesIO(data)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith(".pkl") else old.read(name))
    return file.getvalue()


@FORMATS
def test_every_dtype_and_layout_is_read(torch, zipped):
    x = torch.randn(4, 6) * 50
    kinds = "bool uint8 int8 int16 int32 int64 float16 float32 float64"
    state = {name: x.to(getattr(torch, name)) for name in kinds.split()}
    state |= {
        "t": x.t(),
        "part": x[1:, ::2],
        "one": x[2, 3],
        "none": x[:0],
        "wide": x[0].expand(9, 6),
    }
    loaded = load(written(torch, state, zipped))
    assert list(loaded) == list(state)
    for name, theirs in state.items():
        assert (loaded[name].dtype, loaded[name].shape) == (theirs.numpy().dtype, theirs.shape)
        assert loaded[name].tolist() == theirs.tolist()
    loaded["t"].mul_(2)
    assert (loaded["t"].tolist(), loaded["float32"].tolist()) == ((2 * x.t()).tolist(), x.tolist())
    assert load(written(torch, x.bfloat16(), zipped)).tolist() == x.bfloat16().tolist()


@FORMATS
def test_training_goes_on_from_a_checkpoint_of_pytorchs(torch, zipped):
    def build(lib):
        model = lib.nn.Sequential(lib.nn.Linear(2, 3), lib.nn.LayerNorm(3))
        return model, lib.optim.Adam(model.parameters(), 0.1)

    def step(lib, model, optimizer):
        optimizer.zero_grad()
        (loss := model(lib.eye(2))[:, 0].exp().sum()).backward()
        optimizer.step()
        return loss.item()

    theirs, ours = build(torch), build(tn)
    step(torch, *theirs)
    state = {"parts": [x.state_dict() for x in theirs], "epoch": (1, None), "w": theirs[0][0].bias}
    loaded = load(written(torch, state, zipped))
    assert loaded["epoch"] == (1, None)
    assert isinstance(loaded["w"], tn.nn.Parameter) and loaded["w"].requires_grad
    for part, saved in zip(ours, loaded["parts"]):
        part.load_state_dict(saved)
    for _ in range(2):
        assert step(tn, *ours) == pytest.approx(step(torch, *theirs), rel=1e-4)


@FORMATS
def test_a_file_cannot_call_a_function(torch, zipped, tmp_path):
    class Opens:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    for state in Opens(), torch.nn.Linear(1, 1):
        with pytest.raises(ValueError, match=r"only tensors and plain containers.*state_dict"):
            load(written(torch, state, zipped))
    assert not (tmp_path / "made").exists()


def test_sparse_and_complex_tensors_are_named(torch):
    for x, word in (torch.eye(2).to_sparse(), "sparse"), (torch.ones(1) * 1j, "complex"):
        with pytest.raises(ValueError, match=f"{word} .* left out"):
            load(written(torch, x))


@pytest.mark.parametrize("number", range(4), ids=["storage", "offset", "size", "stride"])
@pytest.mark.parametrize("wrong", [-1, 6, 2**40])
def test_every_number_is_checked_against_the_file(torch, number, wrong):
    def change(data):
        at = [at for op, _, at in pickletools.genops(data) if op.name == "BININT1"][number]
        return data[:at] + pickle.dumps(wrong, 2)[2:-1] + data[at + 2 :]

    with pytest.raises(ValueError, match="damaged"):
        load(with_pickle(written(torch, torch.ones(5)), change))


def test_a_small_file_cannot_claim_a_huge_tensor(torch):
    with pytest.raises(ValueError, match="does not lie within"):
        load(written(torch, torch.ones(1).expand(2**40)))


@FORMATS
def test_a_damaged_file_raises_one_kind_of_error(torch, zipped):
    data = written(torch, torch.nn.Linear(2, 2).state_dict(), zipped)
    for end in range(0, len(data), 23):
        with pytest.raises(ValueError, match="damaged"):
            load(data[:end])
    draws, refused = random.Random(0), 0
    for _ in range(300):
        at = draws.randrange(len(data))
        try:
            load(data[:at] + draws.randbytes(1) + data[at + 1 :])
        except ValueError:
            refused += 1
    assert refused > 50


@pytest.mark.parametrize("nesting", [b"\x85" * 10**6, b"2\x86" * 60], ids=["deep", "doubling"])
def test_a_key_of_nested_tuples_neither_crashes_nor_hangs(tmp_path, nesting):
    data, folder = b"\x80\x02})" + nesting + b"K\x01s.", tmp_path / "cifar-10-batches-py"
    with zipfile.ZipFile(tmp_path / "a.pt", "w") as archive:
        archive.writestr("a/data.pkl", data)
    folder.mkdir()
    (folder / "test_batch").write_bytes(data)
    with pytest.raises(ValueError, match="unsound"):
        tn.load(tmp_path / "a.pt")
    with pytest.raises(ValueError, match="unsound"):
        tn.vision.datasets.CIFAR10(tmp_path, train=False)


def test_file_objects_and_paths_are_taken_by_pytorchs_keywords(tmp_path):
    tn.save(obj={"x": tn.ones(1)}, f=(file := io.BytesIO()))
    assert load(file.getvalue())["x"].tolist() == [1]
    tn.save(obj=[1], f=tmp_path / "a.pt")
    assert tn.load(f=tmp_path / "a.pt") == [1]
