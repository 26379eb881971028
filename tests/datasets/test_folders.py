import gzip
import struct
import tracemalloc

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.datasets.files import ARCHIVES, ARRAYS, POINTER, assert_is_the_dataset, idx
from tinygrad_nn.datasets import mnist, mnist_sample, read_digits, read_idx, read_picture


@pytest.mark.parametrize(
    ("rename", "unpack"),
    [
        (lambda name: name, False),
        (lambda name: name, True),
        (lambda name: name[:-3], True),
        (lambda name: name[:-3].replace("-idx", ".idx"), True),
        (lambda name: f"{name[:-3]}/{name[:-3]}", True),
        (lambda name: f"MNIST/raw/{name}", False),
    ],
)
def test_every_spelling_gives_the_same_arrays(tmp_path, rename, unpack):
    for name, data in ARCHIVES.items():
        path = tmp_path / rename(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.decompress(data) if unpack else data)
    before = sorted(tmp_path.rglob("*"))
    assert_is_the_dataset(mnist(tmp_path))
    assert sorted(tmp_path.rglob("*")) == before


def test_the_file_of_keras_gives_the_same_arrays(tmp_path):
    np.savez(
        tmp_path / "mnist.npz", **dict(zip(("x_train", "y_train", "x_test", "y_test"), ARRAYS))
    )
    assert_is_the_dataset(mnist(tmp_path))


def test_a_missing_file_is_named(tmp_path):
    for name in list(ARCHIVES)[:3]:
        (tmp_path / name).write_bytes(ARCHIVES[name])
    with pytest.raises(FileNotFoundError, match="lacks t10k-labels-idx1-ubyte "):
        mnist(tmp_path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (struct.pack(">2xBB3I", 8, 3, 10**6, 28, 28) + bytes(99), "cut short"),
        (struct.pack(">2xBB3I", 8, 3, 2**32 - 1, 28, 28), "8 GiB"),
        (idx(ARRAYS[0]) + b"more", "holds more"),
        (idx(ARRAYS[0])[:6], "inside its header"),
        (b"<html>", "not an IDX file"),
    ],
)
def test_a_bad_idx_file_is_named_before_memory_is_taken(tmp_path, pack, data, message):
    (tmp_path / "bad").write_bytes(pack(data))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"bad .*{message}"):
            read_idx(tmp_path / "bad")
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("read", [read_idx, read_digits, read_picture, mnist, tn.load])
def test_a_git_lfs_pointer_is_named(tmp_path, read):
    (tmp_path / "mnist.npz").write_bytes(POINTER)
    with pytest.raises(ValueError, match=r"npz is a Git LFS pointer.*git lfs pull"):
        read(tmp_path / "mnist.npz")


def test_a_cut_archive_is_named(tmp_path):
    (tmp_path / "cut.gz").write_bytes(next(iter(ARCHIVES.values()))[:-20])
    with pytest.raises(ValueError, match=r"cut\.gz is damaged"):
        read_idx(tmp_path / "cut.gz")


def test_the_sample_has_its_stated_form():
    train, test = mnist_sample()
    assert (train.images.shape, test.images.shape) == ((10_000, 28, 28), (2_000, 28, 28))
    assert (train.images.dtype, train.labels.dtype, train.images.max()) == (tn.float32, tn.int64, 1)


def test_the_sample_is_drawn_from_mnist_as_its_licence_file_says(mnist_dir):
    random = np.random.RandomState(0)
    for whole, sample in zip(mnist(mnist_dir), mnist_sample()):
        rows = random.permutation(len(whole))[: len(sample)]
        assert all(map(tn.equal, whole[rows], sample.tensors))
