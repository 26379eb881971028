"""Time `Classifier.fit` beside scikit-learn's `MLPClassifier`, each in a process of its own."""

import argparse
import gc
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from timing import table

import tinygrad_nn as tn

# A data set, the type of its numbers, and the epochs. The other settings are the defaults.
CASES = [
    *(("MNIST", dtype, epochs) for dtype in ("float64", "float32") for epochs in (10, 30)),
    ("digits", "float64", 200),
]


def timed_fit(who: str, case: int, folder: str) -> None:
    name, dtype, epochs = CASES[case]
    if name == "MNIST":
        train, test = tn.datasets.mnist(folder)
        x, test_x = (part.images.flatten(1).numpy() for part in (train, test))
        y, test_y = train.labels.numpy(), test.labels.numpy()
    else:
        digits = load_digits()
        x, test_x, y, test_y = train_test_split(digits.data / 16, digits.target, random_state=0)
    kind = MLPClassifier if who == "theirs" else tn.estimators.Classifier
    network, x = kind(max_iter=epochs, n_iter_no_change=epochs, random_state=0), x.astype(dtype)
    warnings.simplefilter("ignore")
    gc.collect()  # the pass that the imports have made due
    start = time.perf_counter()
    network.fit(x, y)
    print(time.perf_counter() - start, network.score(test_x.astype(dtype), test_y))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", metavar="DIR", required=True, help="MNIST's folder")
    folder, rows = parser.parse_args().data, []
    for case, settings in enumerate(CASES):
        runs: dict[str, list[list[float]]] = {"theirs": [], "cold": [], "warm": []}
        for _ in range(3):
            with tempfile.TemporaryDirectory() as cache:
                for who, results in runs.items():
                    command = [sys.executable, __file__, "--one", who, str(case), folder]
                    output = subprocess.check_output(
                        command, env=os.environ | {"TINYGRAD_NN_CACHE": cache}
                    )
                    results.append(list(map(float, output.split())))
        theirs, *ours = (statistics.median(t for t, _ in results) for results in runs.values())
        times = [f"{theirs:.2f} s", *(f"{t:.2f} s, {theirs / t:.1f}x" for t in ours)]
        scores = [f"{runs[who][0][1]:.2%}" for who in ("theirs", "cold")]
        rows.append(["{}, {}, {} epochs".format(*settings), *times, *scores])
    header = "MLPClassifier", "ours, empty cache", "ours, warm cache", "its accuracy", "ours"
    table(["fit", *header], rows)


if __name__ == "__main__":
    timed_fit(sys.argv[2], int(sys.argv[3]), sys.argv[4]) if "--one" in sys.argv else main()
