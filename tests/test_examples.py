import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

import tinygrad_nn as tn
from tests.datasets.files import idx
from tinygrad_nn.datasets import sources

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    def run(script, *args):
        monkeypatch.setattr(sys, "argv", [script, *map(str, args)])
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    return run


def accuracy(output):
    return float(re.match(r"test accuracy: (\d\d\.\d\d)%", output.splitlines()[-1])[1])


def test_the_default_run_reaches_95_percent(run, mnist_dir):
    assert accuracy(run("mnist.py", "--data", mnist_dir)) >= 95


@pytest.mark.parametrize("options", [["--eager"], ["--model", "mlp"], ["--model", "best"]])
def test_one_epoch_on_the_sample(run, options):
    assert accuracy(run("mnist.py", "--sample", "--epochs", 1, *options)) > 85


def test_without_a_download_it_says_so_and_uses_the_sample(run, monkeypatch, tmp_path):
    monkeypatch.setenv("TINYGRAD_NN_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(sources, "MNIST", sources.MNIST._replace(mirrors=("http://127.0.0.1:1",)))
    output = run("mnist.py", "--epochs", 1)
    assert "could not download" in output
    assert "sample" in output.splitlines()[-1]


def test_a_saved_model_reads_pictures(run):
    run(
        "mnist.py",
        "--sample",
        "--model",
        "conv",
        "--epochs",
        2,
        "--save",
        "model",
        "--plot",
        "curves.png",
    )
    assert Image.open("curves.png").width > 500

    shade = np.linspace(170, 250, 1200) + np.random.default_rng(0).normal(0, 3, (900, 1200))
    photo = Image.fromarray(shade.clip(0, 255).astype(np.uint8)).convert("RGB")
    ImageDraw.Draw(photo).line([(800, 100), (1000, 110), (870, 420)], "navy", 5)
    ImageDraw.Draw(photo).ellipse([(50, 800), (54, 804)], "black")
    photo.save("seven.jpg")
    cut_out = Image.new("RGBA", (60, 90))
    ImageDraw.Draw(cut_out).ellipse([(4, 40), (34, 85)], outline="black", width=4)
    cut_out.save("zero.png")
    assert run("read_digit.py", "model", "seven.jpg", "zero.png") == "seven.jpg: 7\nzero.png: 0\n"

    images, labels = tn.datasets.mnist_sample()[1][:40]
    for i, image in enumerate(images):
        page = Image.new("L", (300, 200), 255)
        page.paste(
            Image.fromarray(np.uint8(255 - 255 * image.numpy())).resize((120, 120)), (170, 10)
        )
        page.save(f"{i}.png")
    read = run("read_digit.py", "model", *(f"{i}.png" for i in range(40))).splitlines()
    assert sum(line.endswith(f" {label}") for line, label in zip(read, labels)) >= 37


def test_perceptron(run):
    assert re.fullmatch(
        r"AND: learned.*\nOR: learned.*\nXOR: not.*\n.*\[0, 1, 1, 0\]\n", run("perceptron.py")
    )


def test_regression(run):
    assert float(re.search(r": (\S+)", run("regression.py"))[1]) < 0.12


def test_optimisers(run):
    losses = [float(line.split()[-1]) for line in run("optimisers.py", "--epochs", 2).splitlines()]
    assert len(losses) == 8
    assert max(losses[1:]) < 0.6 < losses[0]
    assert Path("optimisers.png").exists()


def test_nielsen(run):
    output = run("nielsen.py", "--sample", "--epochs", 2, "--runs", 1)
    assert [float(x) > 50 for x in re.findall(r": (\S+)%,", output)] == [True, True]


def test_search(tmp_path):
    command = [sys.executable, EXAMPLES / "search.py", "--sample", "--trials", "2", "--epochs", "2"]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert len(output.splitlines()) == 3
    assert accuracy(output) > 85


RUN_CELLS = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()
for cell in json.load(open(sys.argv[1], encoding="utf-8"))["cells"]:
    if cell["cell_type"] == "code":
        shell.run_cell("".join(cell["source"])).raise_error()
"""


def test_the_notebook_runs(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    command = [sys.executable, "-X", "utf8", "-c", RUN_CELLS, EXAMPLES / "course.ipynb"]
    output = subprocess.check_output(command, cwd=tmp_path, encoding="utf-8")
    assert "δ² = (a² − y)/n\n" in output
    assert "flip(W²)" in output
    assert "Traceback" not in output


def test_the_script_for_pytorch_runs_as_it_is(tmp_path):
    (raw := tmp_path / "MNIST" / "raw").mkdir(parents=True)
    for name, digits in zip(["train", "t10k"], tn.datasets.mnist_sample()):
        pixels, labels = (x[:1280].numpy() for x in (digits.images * 255, digits.labels))
        (raw / f"{name}-images-idx3-ubyte").write_bytes(idx(pixels.round().astype(np.uint8)))
        (raw / f"{name}-labels-idx1-ubyte").write_bytes(idx(labels.astype(np.uint8)))
    command = [sys.executable, "-m", "tinygrad_nn", EXAMPLES / "pytorch_cnn.py", tmp_path]
    assert accuracy(subprocess.check_output(command, cwd=tmp_path, text=True)) > 60
