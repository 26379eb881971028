"""A search on a Dask cluster of worker processes, on loopback."""

import functools
import os

import joblib
import pytest
from dask.distributed import Client, LocalCluster
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV

import tinygrad_nn as tn
from tests.helpers import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def scores(scoring=None):
    network = tn.estimators.Classifier(max_iter=4, random_state=0)
    grid = {"hidden_layer_sizes": [(8,), (40,)], "learning_rate_init": [1e-3, 1e-2]}
    search = GridSearchCV(network, grid, cv=3, scoring=scoring, refit=False, error_score="raise")
    return search.fit(*load_digits(return_X_y=True)).cv_results_["mean_test_score"]


@pytest.fixture
def client(monkeypatch, tmp_path):
    monkeypatch.setenv("TINYGRAD_NN_CACHE", str(tmp_path / "code"))  # the workers race to fill it
    before = dict(os.environ)
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client
    for name in os.environ.keys() - before.keys():  # Dask sets its workers' limits here
        del os.environ[name]


@pytest.mark.parametrize("kills", [False, True])
def test_it_gives_the_serial_scores_even_if_a_worker_is_killed(client, tmp_path, kills):
    def scoring(victim, network, x, y):
        if victim and network.hidden_layer_sizes == (40,) and not victim.exists():
            victim.write_text(str(os.getpid()))
            os.kill(os.getpid(), 9)
        return network.predict_proba(x)[range(len(y)), y].mean()

    expected, victim = scores(functools.partial(scoring, None)), kills and tmp_path / "victim"
    assert set(client.run(tn.get_num_threads).values()) == {1}
    with tn.estimators.on_cluster(client) if kills else joblib.parallel_config("dask", n_jobs=-1):
        assert_same(scores(functools.partial(scoring, victim)), expected)
    assert not kills or int(victim.read_text()) != os.getpid()
