import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, assert_same, both_ways, leaf

WOLFE = {"line_search_fn": "strong_wolfe"}


def rosenbrock(lib, options):
    x, y = (lib.tensor(np.array(v), requires_grad=True) for v in ([-1.2, 0.5], [1.0, -1.0]))
    optimizer = lib.optim.LBFGS([x, y], **options)

    def closure():
        optimizer.zero_grad()
        loss = ((1 - x) ** 2 + 10 * (y - x**2) ** 2).sum()
        loss.backward()
        return loss

    return x, optimizer, lambda: optimizer.step(closure)


@both_ways
@pytest.mark.parametrize(
    "options",
    [
        {"lr": 0.2, "max_iter": 4, "history_size": 3},
        WOLFE,
        {"lr": 30, "max_iter": 5, **WOLFE},
        {"lr": 0.001, "max_iter": 3, "max_eval": 20, **WOLFE},
        {"max_iter": 1, **WOLFE},
    ],
)
def test_steps_and_counts_follow_pytorch(torch, prepare, options):
    (x, ours, step), (y, theirs, their_step) = (rosenbrock(lib, options) for lib in (tn, torch))
    step = prepare(step)
    for _ in range(4):
        assert_close(step(), their_step())
        assert_close(x, y)
        for name in ("n_iter", "func_evals"):
            assert ours.state[x][name] == theirs.state[y][name]


def test_a_saved_run_goes_on_the_same(tmp_path):
    (x, first, step), (y, second, other_step) = (rosenbrock(tn, {"max_iter": 3}) for _ in "12")
    step()
    tn.save(first.state_dict(), tmp_path / "state")
    second.load_state_dict(tn.load(tmp_path / "state"))
    for p, source in zip(second.param_groups[0]["params"], first.param_groups[0]["params"]):
        p.data.copy_(source.data)
    step(), other_step()
    assert_same(x, y)


@np.errstate(all="ignore")
def test_the_search_backs_away_from_a_nan():
    x = leaf([3.0], tn.float64)
    optimizer = tn.optim.LBFGS([x], lr=50, max_eval=100, **WOLFE)

    def closure():
        optimizer.zero_grad()
        (loss := (x - x.log()).sum()).backward()
        return loss

    optimizer.step(closure)
    assert_close(x, [1.0], 1e-3)
