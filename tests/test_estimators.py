import concurrent.futures
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tinygrad_nn as tn
from tests.helpers import assert_close, assert_same
from tinygrad_nn import nn
from tinygrad_nn.estimators import Classifier, Regressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, Y = load_digits(return_X_y=True)
X = X / 16


def in_a_new_process(code, **variables):
    root, env = Path(__file__).parents[1], os.environ | variables
    return subprocess.check_output([sys.executable, "-c", code], cwd=root, env=env, text=True)


@pytest.mark.parametrize("name", ["Classifier", "Regressor"])
def test_every_check_of_scikit_learn_passes(name):
    code = f"""
import tinygrad_nn as tn
from sklearn.utils.estimator_checks import check_estimator
print(*[x["status"] for x in check_estimator(tn.estimators.{name}())])
"""
    statuses = in_a_new_process(code, SCIPY_ARRAY_API="1").split()  # or one check skips itself
    assert len(statuses) > 40
    assert set(statuses) == {"passed"}


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
@pytest.mark.parametrize("kinds", [(Classifier, MLPClassifier), (Regressor, MLPRegressor)])
def test_from_the_same_weights_it_learns_what_scikit_learn_does(solver, kinds):
    columns = 20 if solver == "lbfgs" else [20, 30]  # of several, its loss is not what it descends
    x, y = X[:200], Y[:200] if kinds[0] is Classifier else X[:200, columns]
    epochs = 400 if solver == "lbfgs" else 5
    settings = {"solver": solver, "alpha": 5.0, "batch_size": 50, "shuffle": False, "tol": 0}
    network = {"hidden_layer_sizes": (7,), "activation": "tanh", "random_state": 0}
    theirs = kinds[1](max_iter=1, warm_start=True, **network, **settings)
    theirs.fit(x, y)

    def build(inputs, outputs):
        model = nn.Sequential(nn.Linear(inputs, 7), nn.Tanh(), nn.Linear(7, outputs))
        for layer, w, b in zip(model[::2], theirs.coefs_, theirs.intercepts_):
            layer.load_state_dict({"weight": w.T, "bias": b})
        return model

    ours = kinds[0](build=build, max_iter=epochs, **settings).fit(x, y)
    theirs.set_params(max_iter=epochs).fit(x, y)
    method = "predict_proba" if kinds[0] is Classifier else "predict"
    if solver == "lbfgs":  # the two take different paths to the least loss
        assert ours.loss_ == pytest.approx(theirs.loss_, rel=0.02)
    else:
        assert_close(getattr(ours, method)(x), getattr(theirs, method)(x), 1e-3)


def test_a_data_frame_with_text_labels_in_a_search():
    frame = load_iris(as_frame=True).frame
    labels = frame.pop("target").map({0: "setosa", 1: "versicolor", 2: "virginica"})
    pipeline = make_pipeline(StandardScaler(), Classifier((10,), random_state=0, max_iter=60))
    grid = {"classifier__learning_rate_init": [1e-6, 0.03]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(frame, labels.astype("category"))
    assert search.best_params_ == {"classifier__learning_rate_init": 0.03}
    again = pickle.loads(pickle.dumps(search))
    assert (again.predict(frame) == labels).mean() > 0.95
    assert_close(again.predict_proba(frame).sum(1), np.ones(150))
    with pytest.raises(ValueError, match="feature names"):
        Classifier(max_iter=1).fit(frame, labels).predict(pd.DataFrame(frame.iloc[:, ::-1]))


def with_dropout(inputs, outputs):
    layers = nn.Linear(inputs, 300), nn.BatchNorm1d(300), nn.Dropout(), nn.Linear(300, outputs)
    return nn.Sequential(*layers)


SEEDED = Classifier(build=with_dropout, max_iter=3, early_stopping=True, random_state=1)


def fingerprint(network=SEEDED):
    weights = clone(network).fit(X, Y).model_.state_dict().values()
    return sum(int(x.numpy().view(np.uint64).sum()) for x in weights)


def fingerprints():
    return [
        fingerprint(),
        fingerprint(Classifier((200,), solver="lbfgs", max_iter=5, random_state=1)),
    ]


def test_a_random_state_gives_one_model_in_any_thread_or_process(native):
    state, numpys = tn.get_rng_state(), np.random.get_state()[1].copy()
    expected = fingerprints()
    assert_same(tn.get_rng_state(), state)
    assert_same(np.random.get_state()[1], numpys)
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: fingerprints(), range(3))) == [expected] * 3
    code = "from tests.test_estimators import fingerprints; print(fingerprints())"
    variables = {"OMP_NUM_THREADS": "1", "TINYGRAD_NN_EXECUTION": "auto"}
    assert in_a_new_process(code, **variables).strip() == str(expected)
    assert fingerprint(clone(SEEDED).set_params(random_state=2)) != expected[0]


def test_early_stopping_ends_soon_after_the_best_score():
    network = Classifier(early_stopping=True, n_iter_no_change=2, learning_rate_init=0.01)
    scores = network.set_params(random_state=0).fit(X, Y).validation_scores_
    assert network.n_iter_ == len(scores) == np.argmax(scores) + 4 < 100


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"activation": "sigmoid"}, "activation.*logistic"),
        ({"hidden_layer_sizes": (5, 0)}, "hidden_layer_sizes"),
        ({"batch_size": "all"}, "batch_size"),
        ({"alpha": -1}, "alpha"),
        ({"build": lambda inputs, outputs: None}, "Module"),
        ({"build": lambda inputs, outputs: nn.Linear(inputs, 11)}, "10 outputs"),
        ({"build": lambda *sizes: nn.Sequential(nn.Linear(*sizes), nn.Softmax(1))}, "softmax"),
        ({"build": nn.Linear(64, 10)}, "not a model"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Classifier(**settings).fit(X, Y)
