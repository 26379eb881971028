import itertools
import math

import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, assert_same, leaf, step_of
from tinygrad_nn import nn, optim
from tinygrad_nn.optim import lr_scheduler
from tinygrad_nn.utils.data import DataLoader, TensorDataset

SCHEDULES = [
    ("StepLR", {"step_size": 7, "gamma": 0.5}),
    ("MultiStepLR", {"milestones": [0, 3, 3, 40]}),
    ("ExponentialLR", {"gamma": 0.97}),
    ("CosineAnnealingLR", {"T_max": 30, "eta_min": 0.01}),
    ("LambdaLR", {"lr_lambda": [lambda epoch: 1 / (epoch + 1), lambda epoch: 0.9**epoch]}),
    ("OneCycleLR", {"max_lr": [1.0, 2.0], "total_steps": 100}),
    (
        "OneCycleLR",
        {"max_lr": 1.0, "epochs": 10, "steps_per_epoch": 11, "anneal_strategy": "linear"},
    ),
    ("ReduceLROnPlateau", {"patience": 1, "cooldown": 1, "factor": 0.5, "min_lr": 0.01}),
    ("ReduceLROnPlateau", {"mode": "max", "threshold_mode": "abs", "patience": 3}),
    ("LinearLR", {"start_factor": 0.1, "total_iters": 8}),
    ("LinearLR", {"start_factor": 1.0, "end_factor": 0.0, "total_iters": 30}),
    ("ConstantLR", {"total_iters": 7}),
    ("PolynomialLR", {"total_iters": 40, "power": 2}),
    ("CosineAnnealingWarmRestarts", {"T_0": 7, "eta_min": 0.01}),
    ("CosineAnnealingWarmRestarts", {"T_0": 3, "T_mult": 2}),
    ("SequentialLR", {"milestones": [3, 7, 50]}),
]


def schedule(lib, name, optimizer, options):
    kinds = lib.optim.lr_scheduler
    if name == "SequentialLR":
        parts = [kinds.LinearLR(optimizer, 0.1), kinds.ConstantLR(optimizer, 0.5, 2)]
        parts += [kinds.CosineAnnealingLR(optimizer, 60), kinds.ExponentialLR(optimizer, 0.9)]
        options = {**options, "schedulers": parts}
    return getattr(kinds, name)(optimizer, **options)


def advance(scheduler, epoch):
    plateau = "Plateau" in type(scheduler).__name__
    scheduler.step(*[math.sin(epoch) + 2 + 1 / (epoch + 1)] * plateau)


@pytest.mark.parametrize("kind", ["SGD", "Adam"])
@pytest.mark.parametrize(("name", "options"), SCHEDULES)
def test_a_hundred_steps_follow_pytorch(torch, kind, name, options):
    def settings(lib):
        groups = [{"params": [lib.ones(1, requires_grad=True)], "lr": lr} for lr in (0.8, 0.3)]
        optimizer = getattr(lib.optim, kind)(groups)
        scheduler = schedule(lib, name, optimizer, options)
        for epoch in range(100):
            first = optimizer.param_groups[0]
            yield [*scheduler.get_last_lr(), first.get("momentum", 0), *first.get("betas", ())]
            optimizer.step()
            advance(scheduler, epoch)

    assert_close(list(settings(tn)), list(settings(torch)), 1e-9)


def test_warm_restarts_take_a_fraction_of_an_epoch():
    scheduler = lr_scheduler.CosineAnnealingWarmRestarts(optim.SGD([leaf(1.0)], lr=0.8), 1, 3)
    scheduler.step(2.5)  # half way through the second fall, from 1 to 4
    assert_close(scheduler.get_last_lr(), [0.4])


def test_the_first_epoch_uses_the_first_rate():
    scheduler, rates = lr_scheduler.ExponentialLR(optim.SGD([leaf(1.0)], lr=0.8), 0.5), []
    for _ in range(3):
        rates += scheduler.get_last_lr()
        scheduler.step()
    assert rates == [0.8, 0.4, 0.2]


@pytest.mark.parametrize(
    ("prepare", "order", "name", "options"),
    [
        (tn.compile, (0, 1, 2), *SCHEDULES[5]),
        *((lambda f: f, order, *SCHEDULES[5]) for order in itertools.permutations(range(3))),
        *((lambda f: f, (2, 1, 0), *schedule) for schedule in SCHEDULES),
    ],
)
def test_resuming_gives_the_same_run_in_any_order(tmp_path, prepare, order, name, options):
    loader = DataLoader(TensorDataset(tn.rand(9, 3), tn.rand(9, 1)), 4, shuffle=True)

    def build():
        model = nn.Sequential(nn.Linear(3, 8), nn.Dropout(), nn.Linear(8, 1))
        optimizer = optim.Adam([{"params": model[i].parameters()} for i in (0, 2)], lr=0.05)
        return model, optimizer, schedule(tn, name, optimizer, options)

    def train(parts, epochs):
        step = prepare(step_of(parts[0], nn.MSELoss(), parts[1]))
        for epoch in epochs:
            for x, y in loader:
                step(x, y)
            advance(parts[2], epoch)

    first = build()
    train(first, range(5))
    tn.save([*(part.state_dict() for part in first), tn.get_rng_state()], tmp_path / "run")
    train(first, range(5, 10))
    second, saved = build(), tn.load(tmp_path / "run")
    for i in order:
        second[i].load_state_dict(saved[i])
    tn.set_rng_state(saved[3])
    train(second, range(5, 10))
    for a, b in zip(first[0].parameters(), second[0].parameters()):
        assert_same(a, b)


def test_a_warm_up_of_no_epochs_is_passed_over():
    optimizer = optim.SGD([leaf([1.0])], lr=1.0)
    parts = [lr_scheduler.LinearLR(optimizer, 0.1), lr_scheduler.ExponentialLR(optimizer, 0.5)]
    scheduler = lr_scheduler.SequentialLR(optimizer, parts, [0])
    assert scheduler.get_last_lr() == [1.0]
    scheduler.step()
    assert scheduler.get_last_lr() == [0.5]


def test_a_warm_up_leads_to_the_start_of_one_cycle():
    optimizer = optim.SGD([leaf([1.0])], lr=1.0)
    parts = [lr_scheduler.ConstantLR(optimizer, 0.5), lr_scheduler.OneCycleLR(optimizer, 5.0, 10)]
    assert_close(lr_scheduler.SequentialLR(optimizer, parts, [5]).get_last_lr(), [0.1])
