"""Search a network's hyper-parameters on MNIST, on this machine or on a Dask cluster.

It needs the extra `sklearn`, and dask[distributed], here and on every worker. Give each worker one
thread: `dask worker ADDRESS --nworkers auto --nthreads 1`.
"""

import argparse
import warnings
from typing import Any

from dask.distributed import Client
from scipy.stats import loguniform
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import RandomizedSearchCV

import tinygrad_nn as tn

CHOICES = {
    "hidden_layer_sizes": [(64,), (256,), (128, 64)],
    "activation": ["relu", "tanh"],
    "learning_rate_init": loguniform(3e-4, 1e-2),
    "alpha": loguniform(1e-5, 1e-1),
}


def table(digits: Any) -> tuple[Any, Any]:
    return digits.images.flatten(1).numpy(), digits.labels.numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="default: workers on this machine")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--data", metavar="DIR", help="MNIST's folder (default: download)")
    source.add_argument("--sample", action="store_true", help="use the digits in the package")
    parser.add_argument("--trials", type=int, default=8)
    parser.add_argument("--epochs", type=int, default=10)
    args = parser.parse_args()
    try:
        train, test = tn.datasets.mnist_sample() if args.sample else tn.datasets.mnist(args.data)
    except (OSError, ValueError) as error:
        parser.error(f"{error}\n--sample needs no download")

    warnings.simplefilter("ignore", ConvergenceWarning)  # the epochs are few on purpose
    network = tn.estimators.Classifier(max_iter=args.epochs, random_state=0)
    search = RandomizedSearchCV(network, CHOICES, n_iter=args.trials, cv=3, random_state=0)
    local = {"n_workers": tn.get_num_threads(), "threads_per_worker": 1, "dashboard_address": None}
    client = Client(args.scheduler) if args.scheduler else Client(**local)
    with client, tn.estimators.on_cluster(client):
        search.fit(*table(train))
    for score, settings in zip(search.cv_results_["mean_test_score"], search.cv_results_["params"]):
        shown = {k: f"{v:.2g}" if isinstance(v, float) else v for k, v in settings.items()}
        print(f"{score:.2%}", *(f"{name}={value}" for name, value in shown.items()))
    print(f"test accuracy: {search.score(*table(test)):.2%} for the best of these")


if __name__ == "__main__":  # worker processes import this file
    main()
