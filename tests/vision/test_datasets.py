import functools
import hashlib
import http.server
import os
import pickle
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest
from PIL import Image

import tinygrad_nn as tn
from tests.datasets.files import ARCHIVES, ARRAYS
from tinygrad_nn import vision
from tinygrad_nn.arrays.dtypes import default
from tinygrad_nn.utils.data import DataLoader, default_collate
from tinygrad_nn.vision import datasets
from tinygrad_nn.vision import transforms as T
from tinygrad_nn.vision.transforms import v2

PLANES = np.random.default_rng(0).integers(256, size=(6, 3072), dtype="u1")
BATCHES = [*(f"data_batch_{i}" for i in range(1, 6)), "test_batch"]


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


def write_cifar(root, version):
    """Six batches of one image each, whose label is the batch's number."""
    if version == "bin":
        files = {f"{name}.bin": bytes([i, *PLANES[i]]) for i, name in enumerate(BATCHES)}
    else:
        batches = ({b"data": PLANES[[i]], b"labels": [i]} for i in range(6))
        files = {name: pickle.dumps(batch, 3) for name, batch in zip(BATCHES, batches)}
    return write(root / f"cifar-10-batches-{version}", files)


def pack(folder, name):
    shutil.make_archive(folder.parent / name, "gztar", folder.parent, folder.name)
    shutil.rmtree(folder)
    return folder.parent / f"{name}.tar.gz"


@pytest.fixture
def root(tmp_path):
    write(tmp_path / "MNIST" / "raw", ARCHIVES)
    write_cifar(tmp_path, "bin")
    return tmp_path


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """The address of a server of the folder `served`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_mnist_gives_pictures_and_integers(root):
    test = datasets.MNIST(root, train=False, target_transform=lambda y: y + 10)
    picture, label = test[2]
    assert (picture.mode, label, len(test)) == ("L", 12, 3)
    np.testing.assert_array_equal(picture, ARRAYS[2][2])
    assert (test.data.dtype, test.targets.dtype) == (tn.uint8, tn.int64)
    assert test.class_to_idx["7 - seven"] == 7
    assert repr(datasets.MNIST(root)) == (
        f"Dataset MNIST\n    Number of datapoints: 5\n    Root location: {root}\n    Split: Train"
    )


@pytest.mark.parametrize("kind", [datasets.MNIST, datasets.FashionMNIST, datasets.CIFAR10])
def test_nothing_is_downloaded_unasked(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(kind, "mirrors", [])
    with pytest.raises(RuntimeError, match="download=True"):
        kind(tmp_path)


@pytest.mark.parametrize("kind", [datasets.MNIST, datasets.FashionMNIST])
def test_mnist_is_downloaded_once_into_torchvisions_folder(kind, mirror, tmp_path, monkeypatch):
    served = write(tmp_path / "served", ARCHIVES)
    checksums = [hashlib.sha256(data).hexdigest() for data in ARCHIVES.values()]
    monkeypatch.setattr(kind, "_source", kind._source._replace(checksums=checksums))
    monkeypatch.setattr(kind, "mirrors", [mirror])
    kind(tmp_path, download=True)
    shutil.rmtree(served)
    assert kind(tmp_path, download=True).targets.tolist() == [0, 1, 2, 3, 4]
    assert set(os.listdir(tmp_path / kind.__name__ / "raw")) == set(ARCHIVES)


def test_cifar_is_downloaded(mirror, tmp_path, monkeypatch):
    archive = pack(write_cifar(tmp_path / "served", "bin"), "cifar-10-binary")
    checksum = hashlib.sha256(archive.read_bytes()).hexdigest()
    monkeypatch.setattr(datasets.cifar, "_CHECKSUM", checksum)
    monkeypatch.setattr(datasets.CIFAR10, "mirrors", [mirror])
    assert datasets.CIFAR10(tmp_path / "data", download=True).targets == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(("version", "archive"), [("bin", "binary"), ("py", "python")])
def test_cifar_is_read_from_each_version(version, archive, packed, tmp_path):
    folder = write_cifar(tmp_path, version)
    if packed:
        pack(folder, f"cifar-10-{archive}")
    assert datasets.CIFAR10(tmp_path).data.shape == (5, 32, 32, 3)
    picture, label = datasets.CIFAR10(tmp_path, train=False)[0]
    assert (picture.getpixel((2, 1)), label) == (tuple(PLANES[5, 34::1024]), 5)


def test_a_cifar_pickle_runs_no_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    write(tmp_path / "cifar-10-batches-py", {"test_batch": pickle.dumps(MakesFolder())})
    with pytest.raises(ValueError, match="mkdir, which is not data"):
        datasets.CIFAR10(tmp_path, train=False)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("name", ["cifar-10-batches-bin/test_batch.bin", "cifar-10-binary.tar.gz"])
def test_a_damaged_cifar_file_is_named(name, tmp_path):
    path = tmp_path / name
    write(path.parent, {path.name: b"cut short"})
    with pytest.raises(ValueError, match=f"{path.name} is damaged"):
        datasets.CIFAR10(tmp_path, train=False)


def test_image_folder_sorts_classes_and_files(tmp_path):
    names = ["cat/1.PNG", "cat/2.png", "cat/more/0.png", "dog/0.bmp"]
    for name in reversed(names):
        write((tmp_path / name).parent, {"notes.txt": b""})
        Image.new("L", (3, 2), 7).save(tmp_path / name)
    pets = datasets.ImageFolder(tmp_path)
    assert pets.imgs == [(str(tmp_path / name), int("dog" in name)) for name in names]
    assert (pets.classes, pets.targets) == (["cat", "dog"], [0, 0, 0, 1])
    assert pets[3][0].getpixel((0, 0)) == (7, 7, 7)
    (tmp_path / "eel").mkdir()
    with pytest.raises(FileNotFoundError, match="'eel'"):
        datasets.ImageFolder(tmp_path)


def test_a_subclass_can_apply_both_transforms_at_once():
    dataset = datasets.VisionDataset(transform=abs, target_transform=str)
    assert dataset.transforms(-1, 2) == (1, "2")


def test_fake_data_repeats_and_leaves_the_seed_alone():
    fake, state = datasets.FakeData(3, (3, 4, 5), transform=T.ToTensor()), tn.get_rng_state()
    images = [image for image, _ in fake]
    assert [tn.equal(image, fake[1][0]) for image in images] == [False, True, False]
    assert images[0].shape == (3, 4, 5) and tn.equal(tn.get_rng_state(), state)


PIPELINES = [
    [T.ToTensor()],
    [T.Compose([T.ToTensor()]), T.Normalize((0.1307,), (0.3081,))],
    [v2.ToImage(), v2.ToDtype(tn.float32, scale=True)],
    [T.RandomCrop(30, 4, fill=9), T.RandomHorizontalFlip(), T.RandomVerticalFlip(), T.ToTensor()],
    [T.Pad(2, padding_mode="reflect"), T.CenterCrop(41), T.RandomCrop((50, 9), None, True),
     T.PILToTensor()],
    [T.Resize(16), T.RandomRotation(30), T.ToTensor(), T.Normalize(0.5, 0.5)],
    [T.ToTensor(), T.Normalize(0.5, 0.5), T.RandomErasing(), T.Lambda(tn.flatten)],
]  # fmt: skip


def assert_batches_are_as_one_at_a_time(dataset):
    epochs = []
    for collate in (None, default_collate):
        tn.manual_seed(3)
        loader = DataLoader(dataset, 3, shuffle=True, collate_fn=collate)
        epochs.append([*(x for batch in loader for x in batch), tn.rand(1)])
    for together, alone in zip(*epochs, strict=True):
        np.testing.assert_array_equal(together.numpy(), alone.numpy(), strict=True)


@pytest.mark.parametrize("kind", [datasets.MNIST, datasets.CIFAR10])
@pytest.mark.parametrize("steps", PIPELINES)
def test_a_whole_batch_has_the_bits_of_one_image_at_a_time(kind, steps, root):
    dataset = kind(root, transform=T.Compose(steps))
    assert dataset.load_batch(np.arange(2)) is not None
    assert_batches_are_as_one_at_a_time(dataset)


@pytest.mark.parametrize(
    "change",
    [
        lambda d: vars(d).update(data=d.data[1:], targets=d.targets[1:]),
        lambda d: vars(d).update(data=255 - d.data.numpy(), targets=[4.0, 3.0, 2.0, 1.0, 0.0]),
        lambda d: vars(d).update(data=d.data.float(), target_transform=float),
        lambda d: vars(d).update(transform=lambda picture: np.array(picture)),
        lambda d: (d.data[0].zero_(), d.targets.fill_(7)),
        lambda d: d.transform.transforms.append(T.Normalize(1, 2)),
        lambda d: d.transform.transforms.insert(0, T.RandomVerticalFlip()),
    ],
)
def test_batches_follow_later_changes(change, root):
    dataset = datasets.MNIST(root, transform=T.Compose([T.ToTensor()]))
    list(DataLoader(dataset, 3))
    change(dataset)
    assert_batches_are_as_one_at_a_time(dataset)


def test_images_have_the_default_dtype(root, monkeypatch):
    monkeypatch.setattr(default, "float", tn.float64)
    dataset = datasets.MNIST(root, transform=T.ToTensor())
    assert dataset[0][0].dtype == tn.float64
    assert_batches_are_as_one_at_a_time(dataset)


def test_batches_follow_subclasses(root):
    class Indexed(datasets.MNIST):
        def __getitem__(self, index):
            return *super().__getitem__(index), index

    class Centred(T.Normalize):
        def forward(self, x):
            return x - x.mean()

    assert_batches_are_as_one_at_a_time(Indexed(root, transform=T.ToTensor()))
    centred = T.Compose([T.ToTensor(), Centred(0, 1)])
    assert_batches_are_as_one_at_a_time(datasets.MNIST(root, transform=centred))


def test_writing_to_a_batch_leaves_the_dataset_alone(root):
    dataset = datasets.MNIST(root, transform=T.PILToTensor())
    next(iter(DataLoader(dataset, 5)))[0].zero_()
    np.testing.assert_array_equal(dataset.data, ARRAYS[0])


def test_models_are_said_to_be_out():
    with pytest.raises(AttributeError, match=r"models.* are out"):
        vision.models.resnet18()


def test_pillow_is_imported_only_with_vision():
    code = "import sys, tinygrad_nn as tn; assert 'PIL' not in sys.modules; tn.vision.datasets"
    subprocess.run([sys.executable, "-c", code], check=True)
