import os
import threading

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, assert_same, step_of
from tinygrad_nn import cores, nn, optim


@pytest.fixture(autouse=True)
def default_threads(monkeypatch):
    monkeypatch.setattr(cores, "chosen", None)


def trained(threads):
    tn.set_num_threads(threads)
    tn.manual_seed(0)
    model = nn.Sequential(nn.Linear(300, 200), nn.ReLU(), nn.Linear(200, 10))
    step = tn.compile(step_of(model, nn.CrossEntropyLoss(), optim.Adam(model.parameters())))
    for _ in range(30):
        step(tn.rand(64, 300), tn.randint(10, (64,)))
    assert step._caller.replays[0].program.threaded
    return model[0].weight


def test_the_result_does_not_depend_on_the_threads():
    alone = trained(1)
    for threads in (2, 5):
        assert_same(trained(threads), alone)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_goes_on_training():
    expected = trained(2)
    if not (child := os.fork()):
        os._exit(0 if tn.equal(trained(2), expected) else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_several_threads_can_call_one_function():
    model, x = nn.Linear(200, 200), tn.rand(4, 64, 200)
    expected, predict, results = model(x), tn.compile(model), {}
    threads = [
        threading.Thread(target=lambda i=i: results.update({i: [predict(x[i]) for _ in range(50)]}))
        for i in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for i in range(4):
        assert_close(tn.stack(results[i]), expected[i].expand(50, -1, -1), 1e-5)


def test_flushing_to_zero_ends_with_the_call():
    tn.compile(tn.exp)(tn.ones(1))
    assert np.float32(1e-37) * np.float32(1e-3) > 0
