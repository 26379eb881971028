import functools

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, assert_same, both_ways, leaf
from tinygrad_nn import optim
from tinygrad_nn.tree import leaves

OPTIMIZERS = [
    ("SGD", {}),
    ("SGD", {"lr": 0.05, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("SGD", {"lr": 0.05, "momentum": 0.9, "nesterov": True}),
    ("Adagrad", {}),
    ("Adagrad", {"lr_decay": 0.1, "weight_decay": 0.1, "initial_accumulator_value": 0.5}),
    ("RMSprop", {}),
    ("RMSprop", {"lr": 0.002, "momentum": 0.5, "centered": True, "weight_decay": 0.1}),
    ("Adadelta", {}),
    ("Adadelta", {"lr": 0.5, "rho": 0.8, "weight_decay": 0.1}),
    ("Adam", {}),
    ("Adam", {"lr": 0.02, "betas": (0.8, 0.9), "eps": 1e-3, "weight_decay": 0.1}),
    ("AdamW", {"lr": 0.02}),
    ("Adam", {"betas": (0.8, 0.5), "amsgrad": True, "foreach": False, "differentiable": False}),
    ("AdamW", {"amsgrad": True, "maximize": True, "fused": False}),
    ("SGD", {"momentum": 0.5, "weight_decay": 0.1, "maximize": True}),
]
every_optimizer = pytest.mark.parametrize(("name", "options"), OPTIMIZERS)


def descent(lib, name, options, size=5, dtype=np.float64):
    params = [lib.tensor(np.linspace(1, 3, n, dtype=dtype), requires_grad=True) for n in (size, 2)]
    groups = [{"params": params[:1]}, {"params": params[1:], "lr": 0.003}]
    optimizer = getattr(lib.optim, name)(groups, **options)

    def step():
        optimizer.zero_grad()
        sum((p.sin() + 0.1 * (p + 3) ** 2).sum() for p in params).backward()
        optimizer.step()

    return params, optimizer, step


@both_ways
@every_optimizer
def test_a_hundred_steps_follow_pytorch(torch, prepare, name, options):
    (ours, _, step), (theirs, _, their_step) = (descent(lib, name, options) for lib in (tn, torch))
    step = prepare(step)
    for _ in range(100):
        step(), their_step()
        assert_close(tn.cat(ours), torch.cat(theirs), 1e-9)


@every_optimizer
def test_a_large_parameter_follows_pytorch(torch, name, options):
    (ours, _, step), (theirs, _, their_step) = (
        descent(lib, name, options, 70_001) for lib in (tn, torch)
    )
    for _ in range(3):
        step(), their_step()
    assert_close(ours[0], theirs[0], 1e-9)


@every_optimizer
def test_float32_stays_float32(name, options):
    params, optimizer, step = descent(tn, name, options, dtype=np.float32)
    optimizer.param_groups[0]["lr"] = np.float64(0.01)
    step()
    assert {x.dtype for x in (*params, *leaves(optimizer.state_dict()["state"]))} == {tn.float32}


@every_optimizer
def test_copied_state_is_not_shared(name, options):
    (_, a, step), (_, b, _) = descent(tn, name, options), descent(tn, name, options)
    step()
    snapshot = a.state_dict()
    b.load_state_dict(snapshot)
    before = [x.numpy().copy() for x in leaves(snapshot["state"])]
    step = tn.compile(step)
    step(), step()
    for state in (snapshot, b.state_dict()):
        for x, expected in zip(leaves(state["state"]), before, strict=True):
            assert_same(x, expected)


@both_ways
@pytest.mark.parametrize("make", [lambda p: optim.SGD(p, momentum=0.9), optim.Adam])
def test_decaying_state_never_becomes_subnormal(prepare, make):
    p = leaf(np.ones(3))
    optimizer = make([p])
    p.grad, step = tn.ones(3), prepare(optimizer.step)
    for _ in range(2001):
        step()
        p.grad = tn.zeros(3)
        for x in optimizer.state[p].values():
            assert not ((x != 0) & (x.abs() < np.finfo(np.float32).tiny)).any()


def test_a_users_update_sees_the_whole_parameter():
    class Normalised(optim.SGD):
        def update(self, p, g, state, group):
            return p - g / np.sqrt(np.sum(g * g))

    p = leaf(np.zeros(90_000))
    p.grad = tn.ones(90_000)
    Normalised([p]).step()
    assert_close(p, np.full(90_000, -1 / 300))


@both_ways
@pytest.mark.parametrize(("base", "settings"), [("Optimizer", [{"floor": -1.0}]), ("Adam", [])])
def test_a_subclass_may_have_its_own_step_and_state(torch, prepare, base, settings):
    def run(lib, prepare):
        class Own(getattr(lib.optim, base)):
            @lib.no_grad()
            def step(self):
                for p in self.param_groups[0]["params"]:
                    state = self.state[p]
                    if len(state) == 0:
                        state.update(step=0, mean=lib.zeros_like(p))
                    state["step"] += 1
                    state["mean"].lerp_(p.grad, 0.3)
                    p.data.add_(state["mean"], alpha=-0.1 / state["step"])

        p = lib.ones(3, requires_grad=True)
        optimizer = Own([p], *settings)
        step = prepare(lambda: (optimizer.zero_grad(), p.sin().sum().backward(), optimizer.step()))
        for _ in range(5):
            step()
            optimizer.load_state_dict(optimizer.state_dict())
        return p

    assert_close(run(tn, prepare), run(torch, lambda f: f))


def test_a_state_saved_without_the_switches_loads():
    optimizer = optim.Adam([leaf([1.0])], maximize=True)
    state = optimizer.state_dict()
    del state["param_groups"][0]["maximize"], state["param_groups"][0]["amsgrad"]
    optimizer.load_state_dict(state)
    assert optimizer.param_groups[0]["maximize"] is False


def test_a_parameter_without_a_gradient_is_left_alone():
    p = leaf([1.0])
    optim.AdamW([p], weight_decay=0.5).step()
    assert p.item() == 1


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda p: optim.SGD([p], lr=-1), ValueError, "lr"),
        (lambda p: optim.Adam([p], betas=(0.9, 1.0)), ValueError, "betas"),
        (lambda p: optim.SGD([p], amsgrad=True), TypeError, "amsgrad"),
        (lambda p: optim.Adam([p], differentiable=True), NotImplementedError, "differentiable"),
        (lambda p: optim.LBFGS([p]).step(), TypeError, "closure"),
        (lambda p: optim.LBFGS([p], line_search_fn="armijo"), ValueError, "armijo"),
        (lambda p: optim.SGD([]), ValueError, "no parameters"),
        (lambda p: optim.SGD([p * 2]), ValueError, "leaf"),
        (lambda p: optim.SGD([p]).load_state_dict(optim.Adam([p]).state_dict()), ValueError, "SGD"),
        (
            lambda p: optim.Adam([p]).load_state_dict(optim.Adam([leaf([1, 2])]).state_dict()),
            ValueError,
            "shape",
        ),
    ],
)
def test_bad_settings_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make(leaf([1.0]))


def test_update_may_be_wrapped_on_the_instance():
    p, shapes = leaf(np.zeros((2, 3))), []
    optimizer, p.grad = optim.Adam([p]), tn.ones(2, 3)
    update = optimizer.update
    optimizer.update = functools.wraps(update)(lambda *a: shapes.append(a[0].shape) or update(*a))
    optimizer.step()
    assert shapes == [(2, 3)]
    assert_close(p, np.full((2, 3), -0.001))
