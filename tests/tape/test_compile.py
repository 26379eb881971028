"""`compile` gives what eager code gives, whatever happens to the model between the calls."""

import copy
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, leaf, needs_native, step_of
from tests.tape.scenarios import Run, changing, scenario
from tinygrad_nn import nn, optim
from tinygrad_nn.nn import functional as F
from tinygrad_nn.tape.replay import compiled
from tinygrad_nn.tree import leaves


@scenario
def test_hyper_parameters(run):
    for name, value in [
        ("lr", 0.1),
        ("lr", 0.02),
        ("momentum", 0.5),
        ("weight_decay", 0),
        ("lr", 1),
    ]:
        run.optimizer.param_groups[0][name] = value
        yield run.steps(2)
    for p in (0.5, 0.7, 0.0, 0.1):
        run.model[2].p = p
        yield run.steps(2)


@scenario
def test_an_error_of_the_bodys_own_keeps_what_came_before(run):
    scheduler = optim.lr_scheduler.OneCycleLR(run.optimizer, 0.1, 4)
    step = run.prepare(lambda x, y: (run.step(x, y), scheduler.step())[0])
    yield [step(*run.batch()) for _ in range(4)]
    with pytest.raises(ValueError, match="is over"):
        step(*run.batch())


@scenario
def test_a_bad_label_that_is_found_late_leaves_the_schedule(run):
    scheduler = optim.lr_scheduler.ExponentialLR(run.optimizer, 0.5)

    def step(x, y):
        z = run.model(x)
        F.cross_entropy(z, tn.where(z.amax(1) > 9e8, z.argmax(1), y)).backward()
        scheduler.step()

    run.model.eval()
    with pytest.raises(IndexError):
        run.prepare(step)(tn.ones(1, 4), tn.tensor([7]))
    yield scheduler.last_epoch, scheduler.get_last_lr()


@pytest.mark.parametrize(
    "make",
    [
        lambda o: optim.lr_scheduler.StepLR(o, 7, 0.5),
        lambda o: optim.lr_scheduler.MultiStepLR(o, [9, 30]),
        lambda o: optim.lr_scheduler.LambdaLR(o, lambda step: 1 / (1 + step)),
        lambda o: optim.lr_scheduler.CosineAnnealingLR(o, 25),
        lambda o: optim.lr_scheduler.OneCycleLR(o, 0.01, 40),
    ],
)
def test_a_scheduler_inside_the_step(make):
    def steps(run):
        run.model = nn.Linear(4, 3)
        optimizer = optim.Adam(run.model.parameters())
        scheduler, inner = make(optimizer), step_of(run.model, nn.CrossEntropyLoss(), optimizer)
        step = run.prepare(lambda x, y: (inner(x, y), scheduler.step())[0])
        for _ in range(40):
            group = optimizer.param_groups[0]
            yield step(*run.batch()), 1e4 * group["lr"], group["betas"], scheduler.last_epoch
            assert type(group["lr"]) is float

    scenario(steps)()


@scenario
def test_a_float_that_the_body_stores(run):
    def step(x, y, lr):
        run.optimizer.param_groups[0]["lr"] = lr
        return run.step(x, y)

    step = run.prepare(step)
    for lr in (0.1, 0.1, 0.1, 0.2, 0.3, 0.3, 0.3, 0.1):
        yield step(*run.batch(), lr), run.optimizer.param_groups[0]["lr"]
        assert type(run.optimizer.param_groups[0]["lr"]) is float


@scenario
def test_our_own_random_stream(run):
    def function(x):
        picks = tn.multinomial(x + 1, 2), tn.randperm(5), tn.randint(9, (2,))
        return tn.randn(2, 3) + tn.rand(3, dtype=tn.float64), picks

    yield from changing(run.prepare(function), lambda: tn.manual_seed(4))


@scenario
def test_modes_frozen_parameters_and_dtypes(run):
    model = run.model
    for change in (
        model.eval,
        model.train,
        lambda: model[0].requires_grad_(False),
        model.requires_grad_,
        model.double,
    ):
        change()
        yield run.steps()


@scenario
def test_loaded_checkpoints(run):
    run.steps()
    saved = run.model.state_dict(), run.optimizer.state_dict()
    yield run.steps()
    run.model.load_state_dict(saved[0])
    run.optimizer.load_state_dict(saved[1])
    yield run.steps(), saved[0]


@scenario
def test_a_short_last_batch(run):
    yield [run.steps(2, size) for size in (8, 3, 8, 3)]


@scenario
def test_a_second_model_and_a_replaced_layer(run):
    predict, x = run.prepare(lambda model, x: model(x)), tn.ones(2, 4)
    models = [
        run.model,
        copy.deepcopy(run.model).apply(lambda m: [nn.init.ones_(p) for p in m.parameters()]),
    ]
    yield [predict(model, x) for model in models * 3]
    run.model[2] = nn.Tanh()
    yield predict(run.model, x)
    run.model[3].register_forward_hook(lambda module, args, output: -output)
    yield predict(run.model, x)


@scenario
def test_what_is_kept_from_earlier_calls(run):
    weight = run.model[0].weight
    for _ in range(5):
        yield run.steps(1), weight.numpy(), weight.clone(), weight.grad, weight.detach()[0]
    for _ in range(3):
        yield run.steps(1), weight.grad.numpy()


@scenario
def test_a_graph_from_before_the_step(run):
    run.steps()
    weight = run.model[0].weight
    penalty = (weight**2).sum()
    run.steps()
    yield tn.autograd.grad(penalty, weight)


@scenario
def test_gradient_accumulation(run):
    accumulate = run.prepare(lambda x, y: F.cross_entropy(run.model(x), y).backward())
    update = run.prepare(run.optimizer.step)
    for set_to_none in (True, True, False, False):
        run.optimizer.zero_grad(set_to_none)
        for _ in range(3):
            accumulate(*run.batch())
        nn.utils.clip_grad_norm_(run.model.parameters(), 0.5)
        update()
        yield [p.grad.clone() for p in run.model.parameters()]


@scenario
def test_gradients_of_gradients_inside_a_step(run):
    def step(x):
        run.optimizer.zero_grad()
        (slope,) = tn.autograd.grad(run.model(x).tanh().sum(), x, create_graph=True)
        slope.square().mean().backward()
        nn.utils.clip_grad_norm_(run.model.parameters(), 0.01)
        run.optimizer.step()

    step = run.prepare(step)
    for _ in range(4):
        step(x := tn.randn(5, 4, requires_grad=True))
        yield x.grad


@scenario
def test_arguments_that_are_written_or_are_the_same(run):
    total = tn.ones(3)

    def function(a, b):
        a += 1
        total.mul_(2)
        return a * b

    function, x, y = run.prepare(function), tn.ones(3), tn.ones(2, 3)
    for a, b in [(x, y[0])] * 3 + [
        (x, x),
        (x, x[:]),
        (y[0], y[0]),
        (y[1], x),
        (x, total),
        (total, x),
        (x, total[:]),
    ] * 2:
        yield function(a, b), x.clone(), y.clone(), total.clone()


@scenario
def test_detached_tensors_around_a_call(run):
    def bump(y, other):
        with tn.no_grad():
            y.add_(1)
        return other * y.detach()

    bump, predict = run.prepare(bump), run.prepare(lambda y: y.detach().argmax(1))
    kept = []
    for i in range(6):
        y = run.model(run.batch()[0])
        y.sum().backward()
        kept.append(y.detach())
        yield predict(y), bump(y, kept[-1] if i % 3 == 2 else tn.ones(8, 3))
    kept.append((y * 2).detach())
    y = y * 3
    kept.append(y.detach())
    run.prepare(lambda a: a.add_(1).sum())(kept[-1])
    del y
    yield kept


@scenario
def test_an_optimiser_that_runs_on_plain_numbers_inside(run):
    def descend(x, lr):
        p = nn.Parameter(tn.ones(70_000))
        optimizer, p.grad = optim.SGD([p], lr, 0.9), tn.ones(70_000)
        for _ in range(5):
            optimizer.step()
        return p.detach()[:3] * x

    descend = run.prepare(descend)
    yield [descend(tn.ones(3), lr) for lr in (0.1, 0.2, 0.3)]


@scenario
def test_numpy_arguments(run):
    def function(x):
        assert isinstance(x, np.ndarray)
        return run.model((x - x.mean()) / np.linalg.norm(x)), np.sort(x)[:, 0]

    function = run.prepare(function)
    for _ in range(4):
        yield function(np.random.rand(4, 5).T), run.step(np.random.rand(5, 4), np.arange(5) % 3)


@scenario
def test_state_carried_in_a_container_or_through_results(run):
    cell, state, h = nn.RNNCell(3, 3), {"h": tn.zeros(3)}, None
    through_dict = run.prepare(lambda x, state: state.update(h=cell(x, state["h"]).detach()))
    through_result = run.prepare(cell)
    for x in tn.randn(5, 3):
        through_dict(x, state)
        yield state["h"], (h := through_result(x, h))


@scenario
def test_results_keep_their_nature(run):
    def descend(p):
        (p**2).sum().backward()
        y = p * 2
        return (p - 0.1 * p.grad).detach().requires_grad_(), y, y

    descend, row, p = (
        run.prepare(descend),
        run.prepare(lambda: run.model[0].bias.data[:2]),
        leaf([1.0]),
    )
    for _ in range(4):
        p, a, b = descend(p)
        row().add_(1)
        yield p, a is b, p.is_leaf


@scenario
def test_a_bad_label_stops_the_body_where_eager_code_stops(run):
    scheduler, log = optim.lr_scheduler.ExponentialLR(run.optimizer, 0.5), []

    def step(x, y):
        log.append(x * 2)
        run.step(x, y)
        scheduler.step()

    step, (x, y) = run.prepare(step), run.batch()
    run.model.eval()
    for _ in range(12):
        step(x, y)
        with pytest.raises(IndexError):
            step(x, y + 5)
    yield log, scheduler.get_last_lr()


@scenario
def test_numpy_arguments_may_be_read_and_kept(run):
    kept = []
    function = run.prepare(lambda y: kept.append(y * 2) or tn.tensor(np.eye(3)[y]) * int(y[0]))
    for _ in range(3):
        yield function(np.random.randint(3, size=4)), list(kept)


@scenario
def test_shapes_that_depend_on_the_numbers(run):
    function = run.prepare(lambda x, y: (x[x > 0].mean(), tn.bincount(y), (y == 1).nonzero()))
    yield [function(*run.batch()) for _ in range(12)]
    weighted = run.prepare(lambda labels, weights: np.bincount(labels, weights=weights))
    yield [weighted(np.array([0, i, 2]), np.arange(3.0)) for i in range(4)]


def test_underflow_is_as_in_eager_code():
    assert_close(tn.compile(lambda x: x.softmax(0).log())(tn.tensor([0.0, 95.0])), [-95, 0], 1e-3)


def test_an_empty_batch():
    assert tn.compile(nn.Conv2d(3, 2, 3))(tn.zeros(0, 3, 8, 8)).shape == (0, 2, 6, 6)


def test_a_compiled_layer_is_part_of_its_model():
    class Net(nn.Module):
        def __init__(self):
            self.inner = tn.compile(nn.Linear(2, 1))

    net = Net()
    net.inner.bias = None
    assert list(net.state_dict()) == ["inner.weight"]


@pytest.mark.parametrize("bad", [3, -4, 2**62])
def test_a_bad_index_raises(bad):
    pick = tn.compile(lambda x, i: x[i])
    assert pick(tn.arange(3), tn.tensor([-3, 2])).tolist() == [0, 2]
    with pytest.raises(IndexError, match=str(bad)):
        pick(tn.arange(3), tn.tensor([0, bad]))


@needs_native
def test_a_rate_that_is_changed_from_outside_still_replays():
    run = Run(lambda f: f)
    step = tn.compile(lambda x, y: run.step(x.type(tn.float32), y))
    scheduler = optim.lr_scheduler.OneCycleLR(run.optimizer, 0.1, 30)
    for _ in range(30):
        step(*run.batch())
        scheduler.step()
    assert (step.stats.traces, step.stats.compilations) == (2, 1)


@needs_native
def test_a_changing_number_compiles_nothing_new():
    scaled = tn.compile(lambda w, scale: (w.sum() * scale).backward())
    for scale in (1.0, 0.5, 0.25, 0.125):
        scaled(w := leaf([1.0]), scale)
        assert w.grad.item() == scale
    assert scaled.stats.compilations == 1


@scenario
def test_the_body_may_read_values(run):
    def step(x, y):
        loss = run.step(x, y)
        return loss.item(), loss * 2 if loss > 1.1 else -loss, len(f"{loss:.0f}")

    step = run.prepare(step)
    yield [step(*run.batch()) for _ in range(12)]


@needs_native
def test_stats_name_the_line_that_reads_a_value():
    function = tn.compile(lambda x: x * x.sum().item())
    assert function(tn.ones(2)).tolist() == [2, 2]
    assert "test_compile.py" in function.stats.reason and ".item()" in function.stats.reason


@scenario
def test_backward_goes_through_a_compiled_module(run):
    model = run.prepare(run.model)
    step = step_of(model, nn.CrossEntropyLoss(), run.optimizer)
    yield [step(*run.batch()) for _ in range(12)]
    weight = run.model[0].weight
    yield tn.autograd.grad(model(run.batch()[0]).square().sum() + weight.sum(), weight)


@pytest.mark.parametrize("earlier_steps", [0, 3])
def test_a_bad_label_raises_where_eager_code_raises(earlier_steps):
    def steps(run):
        def learnt():
            state = [*run.model.parameters()], run.optimizer.state_dict()["state"]
            return [x.tolist() for x in leaves(state)]

        run.steps(earlier_steps)
        before, (x, y) = learnt(), run.batch()
        y[-1] = 77
        with pytest.raises(IndexError, match="77"):
            run.step(x, y)
        assert learnt() == before
        yield run.model.state_dict(), run.steps(1)

    scenario(steps)()


@needs_native
def test_the_replays_are_bounded(monkeypatch):
    monkeypatch.setattr(compiled, "MOST_REPLAYS", 3)
    function = tn.compile(lambda x: x.sum())
    for n in range(1, 14):
        assert [function(tn.ones(n)).item() for _ in range(3)] == [n] * 3
    assert len(function._caller.replays) == 3


@pytest.mark.parametrize("lengths", [30, 300])
def test_many_lengths_in_turn_are_not_compiled_over_and_over(native, monkeypatch, lengths):
    recordings, record = [], compiled.Recording
    monkeypatch.setattr(compiled, "Recording", lambda: recordings.append(None) or record())
    model = nn.Linear(4, 3)
    step = tn.compile(step_of(model, nn.MSELoss(), optim.SGD(model.parameters())))
    for i in range(900):
        step(tn.ones(1 + i % lengths, 4), tn.ones(1 + i % lengths, 3))
    assert native.programs <= 3 and len(recordings) <= 20


def test_a_call_that_leaves_the_tape_empty_has_nothing_else_compiled(native):
    assert tn.compile(lambda x: print(end="") or x + 1)(tn.ones(1)).item() == 2
    assert (leaf([1.0]) * 2).item() == 2
    assert native.programs == 0


def test_unrelated_fits_in_a_thread_pool():
    def fitted(seed):
        x = tn.tensor(np.random.default_rng(seed).normal(size=(64, 4)), dtype=tn.float32)
        model = nn.Linear(4, 1).apply(lambda m: [nn.init.zeros_(p) for p in m.parameters()])
        optimizer, data = optim.SGD(model.parameters(), 0.1), (x, x[:, :1] * seed)
        tn.fit(model, nn.MSELoss(), optimizer, data, epochs=30, batch_size=64, progress=False)
        return model.weight

    with ThreadPoolExecutor(4) as pool:
        for seed, weight in enumerate(list(pool.map(fitted, range(4)))):
            assert_close(weight, fitted(seed), 1e-5)


def test_eager_inference_beside_a_recording():
    model, x, seen = nn.Linear(2, 1), tn.ones(2), []
    before = model(x).item()

    def meanwhile(frame, event, argument):
        if event == "c_call" and argument is abs:
            thread = threading.Thread(target=lambda: seen.append(model(x).item()))
            thread.start(), thread.join()

    function = tn.compile(lambda: model(x).detach() * abs(-2))
    sys.setprofile(meanwhile)
    try:
        doubled = function()
    finally:
        sys.setprofile(None)
    assert_close(doubled, [2 * before])
    assert seen and set(seen) == {before}


@tn.compile
def doubled(x):
    return 2 * x


def test_compiled_functions_and_modules_can_be_pickled():
    assert pickle.loads(pickle.dumps(doubled))(tn.ones(1)).item() == 2
    model = tn.compile(nn.Linear(2, 1))
    expected = model(tn.ones(2))
    assert_close(pickle.loads(pickle.dumps(model))(tn.ones(2)), expected)


@scenario
def test_a_target_network_that_starts_as_a_copy(run):
    target = copy.deepcopy(run.model)
    target.load_state_dict(run.model.state_dict())
    follow = run.prepare(lambda: target.load_state_dict(run.model.state_dict()) and None)
    for _ in range(4):
        follow(), follow()
        yield target.state_dict(), run.steps(1)


@scenario
def test_a_result_that_is_keyed_by_tensors(run):
    function, weight = run.prepare(lambda x: {x: x * 2, weight: x + 1}), run.model[0].weight
    for _ in range(4):
        result = function(x := tn.rand(2))
        yield result[x], result[weight]


@scenario
def test_a_late_error_leaves_the_old_gradients(run):
    def step(x, y):
        out = run.model(x)
        weight_loss = sum(p.square().sum() for p in run.model.parameters()) * x.sum()
        loss = weight_loss + F.cross_entropy(out, tn.where(out.amax(1) > 9e8, 0, y))
        run.optimizer.zero_grad()
        loss.backward()

    step = run.prepare(step)
    run.model.eval()
    for _ in range(6):
        step(*run.batch())
    x, y = run.batch()
    with pytest.raises(IndexError):
        step(x, y + 5)
    yield [p.grad for p in run.model.parameters()]


@scenario
def test_a_kept_gradient_is_not_overwritten(run):
    weight = run.model[0].weight
    for keep in (lambda g: g, lambda g: g.detach(), lambda g: g[0], lambda g: g.numpy(), tn.clone):
        run.steps(4)
        yield keep(weight.grad)
    run.steps(2)
