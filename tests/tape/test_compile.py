"""`compile` gives what eager gives, whatever changes between the calls."""

import collections
import copy
import dataclasses
import enum
import functools
import math
import random
import types

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, assert_same, leaf, numbers, step_of
from tinygrad_nn import nn, optim
from tinygrad_nn.nn import functional as F
from tinygrad_nn.tape.replay import compiled
from tinygrad_nn.tree import leaves

SCALE = 1.0
Pair = collections.namedtuple("Pair", "first second")


class Run:
    """A small training set-up, made twice so that compiled can be compared with eager."""

    def __init__(self, prepare):
        self.prepare = prepare
        self.model = nn.Sequential(
            nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Dropout(0.2), nn.Linear(6, 3)
        )
        self.optimizer = optim.SGD(self.model.parameters(), 0.05, momentum=0.9, weight_decay=0.01)
        self.step = prepare(step_of(self.model, nn.CrossEntropyLoss(), self.optimizer))

    def batch(self, size=8):
        return tn.randn(size, 4), tn.randint(3, (size,))

    def steps(self, count=3, size=8):
        return [self.step(*self.batch(size)) for _ in range(count)]


def scenario(generator):
    """A test from a generator of results, which runs once eagerly and once compiled."""

    def test():
        outcomes = []
        for prepare in (lambda f: f, tn.compile):
            tn.manual_seed(0), np.random.seed(0), random.seed(0)
            run = Run(prepare)
            outcomes.append(leaves([list(generator(run)), run.model.state_dict(), tn.rand(1)]))
        for eager, native in zip(*outcomes, strict=True):
            assert numbers(native).dtype == numbers(eager).dtype
            assert_close(native, eager, 2e-5)

    return test


def changing(function, *changes, replayed=True):
    """Results of `function` before and after each change."""
    x, stats = tn.arange(3.0), getattr(function, "stats", None)
    for change in (lambda: None, *changes):
        change()
        yield [function(x) for _ in range(2)]
        traces = stats and stats.traces
        yield function(x)
        assert not stats or (stats.traces == traces) == replayed, stats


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
def test_scalar_arguments(run):
    def function(x, scale, *, power=1):
        assert isinstance(scale, float | int)
        return (
            x**power * scale
            if scale > 1
            else x + math.sqrt(scale) + np.exp(scale) + round(scale, 1)
        )

    function = run.prepare(function)
    for scale in (2.0, 3.0, 4.0, 0.25, 0.36, 0.49, 5.0, 2, True):
        yield function(tn.arange(3), scale), function(tn.arange(3.0), scale, power=scale)


@scenario
def test_closure_and_global_variables(run):
    offset = 1

    def change():
        nonlocal offset
        offset += 1

    rescale = [functools.partial(globals().update, SCALE=value) for value in (2.0, 3.0, 1.0)]
    yield from changing(run.prepare(lambda x: x * SCALE + offset), change, *rescale, change)


@scenario
def test_entries_and_attributes(run):
    @dataclasses.dataclass(slots=True)
    class Config:
        gain: float = 1.0

        @property
        def double(self):
            return self.gain * self.nested()

        def nested(self):
            return table["inner"][-1]

    class Defaults:
        shift = 0.5

    table, config, space, defaults = (
        {"inner": [2]},
        Config(),
        types.SimpleNamespace(a=1),
        Defaults(),
    )
    yield from changing(
        run.prepare(lambda x: x * config.double + getattr(space, "b", space.a) + defaults.shift),
        lambda: table["inner"].append(3),
        lambda: table.update(inner=(4,)),
        lambda: setattr(config, "gain", 2.0),
        lambda: setattr(config, "gain", 3.0),
        lambda: setattr(space, "b", 5),
        lambda: setattr(Defaults, "shift", 7),
        lambda: setattr(defaults, "shift", 8),
        lambda: setattr(Config, "nested", lambda self: 9),
    )


@scenario
def test_counters_and_logs(run):
    state, log, calls = {"count": 0}, collections.deque(maxlen=2), tn.zeros(())

    def function(x, weight):
        state["count"] += 1
        calls.add_(1)
        log.append((x * state["count"], weight))
        return x + calls

    function = run.prepare(function)
    for i in range(20):
        yield function(tn.ones(2), i / 2), list(log)
        assert type(log[-1][1]) is float


def replayed(function, most):
    assert not hasattr(function, "stats") or function.stats.traces <= most, function.stats


@scenario
def test_numbers_that_the_body_sets(run):
    state, count = types.SimpleNamespace(heat=1.0, pair=[0.5, 2.0], phase=0, last=-1), 0

    def function(x):
        nonlocal count
        state.last, count = count, count + 1
        state.heat *= 0.9
        state.pair.reverse()
        state.phase = 0 if state.phase == 2 else state.phase + 1
        try:
            x = x * (1 / state.phase)
        except ZeroDivisionError:
            x = -x
        return x * np.exp(state.heat) + state.pair[0] * min(1, count / 20), count

    function = run.prepare(function)
    for i in range(60):
        count += 5 * (i == 40)
        yield function(tn.arange(3.0)), count, state.last, state.heat, [*state.pair], state.phase
        assert [*map(type, (count, state.heat, *state.pair))] == [int, float, float, float]
    replayed(function, 8)


@pytest.mark.parametrize(
    ("keep", "find"),
    [
        (lambda o, n: setattr(type(o), "kept", n), lambda o: type(o).kept),
        (lambda o, n: setattr(o, "".join(["a", "b"]), n), lambda o: vars(o)["ab"]),
        (lambda o, n: o.log.append(((0, Pair(n, 1)), "a")), lambda o: o.log[-1][0][1].first),
        (lambda o, n: o.log.append({("loss", n): 1}), lambda o: next(iter(o.log[-1]))[1]),
        (lambda o, n: o.log.append(frozenset([n])), lambda o: min(o.log[-1])),
        (lambda o, n: o.log.append(functools.partial(max, n)), lambda o: o.log[-1].args[0]),
        (lambda o, n: o.log.append(lambda: n), lambda o: o.log[-1]()),
        (lambda o, n: o.log.append(lambda n=n: n), lambda o: o.log[-1]()),
        (lambda o, n: o.log.append(StopIteration(n)), lambda o: o.log[-1].value),
        (lambda o, n: o.log.append(KeyError(n)), lambda o: o.log[-1].args[0]),
        (lambda o, n: setattr(o.tensor, "step", n), lambda o: o.tensor.step),
    ],
)
def test_a_changing_number_may_be_kept_anywhere(keep, find):
    owner = type("Owner", (), {})()
    owner.count, owner.log, owner.tensor = 0, [], tn.ones(1)

    @tn.compile
    def function(x):
        owner.count += 1
        if owner.count % 4 == 0:
            keep(owner, owner.count)
        return x * owner.count

    for count in range(1, 14):
        assert function(tn.ones(1)).item() == count
        if count % 4 == 0:
            assert (type(find(owner)), find(owner)) == (int, count)


@scenario
def test_counters_in_odd_places_and_formulas(run):
    state = {"n": 3}

    @run.prepare
    def function(x, other):
        function.calls += 1
        state["n"] -= 1
        extras = *divmod(function.calls, 2.5), pow(function.calls, 2, 5) * other["n"]
        return x * 2 ** state["n"], function.calls, extras

    function.calls = 0
    yield [function(tn.tensor([8]), state if i % 4 == 3 else {"n": i}) for i in range(9)]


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


@scenario
def test_numbers_in_containers_with_ways_of_their_own(run):
    class Summing(dict):
        def __setitem__(self, key, value):
            super().__setitem__(key, self[key] + value)

    sums, counts = Summing(a=1.0), collections.defaultdict(int)

    def add(x):
        sums["a"] = 2.0
        return x * sums["a"]

    def take(x):
        return x + counts.pop("a")

    add, take = run.prepare(add), run.prepare(take)
    for i in range(6):
        counts["a"] = i
        yield add(tn.ones(2)), take(tn.ones(2)), sums["a"], len(counts)


@scenario
def test_a_counter_that_is_now_and_then_kept(run):
    state, log, seen = {"count": 0}, {"first": 0}, set()

    def function(x):
        state["count"] += 1
        if state["count"] % 5 == 0:
            log[state["count"]] = state["count"] / 2, x + 1
            seen.add(state["count"])
        return x * state["count"]

    function = run.prepare(function)
    for _ in range(16):
        yield function(tn.ones(2)), [*log.values()]
        assert {type(x) for x in (*seen, *log)} <= {str, int}
    assert [*log] == ["first", 5, 10, 15]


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
        replayed(step, 8)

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
def test_captured_arrays_and_tensors(run):
    small, large, tensor = np.ones(3), np.ones(400_000), tn.ones(2, 3)
    row = tensor[1]
    yield from changing(
        run.prepare(lambda x: x * large[-3:]), lambda: large.fill(3), replayed=False
    )
    yield from changing(
        run.prepare(lambda x: x * small.sum() + small + row),
        lambda: small.fill(2),
        lambda: tensor.mul_(2),
        lambda: row.add_(1),
        lambda: setattr(row, "data", tn.zeros(3)),
    )


@scenario
def test_draws_from_other_generators(run):
    generator, stream = np.random.default_rng(0), iter(range(99))
    for draw in (np.random.rand, random.random, generator.random, lambda: next(stream)):
        yield from changing(run.prepare(lambda x, draw=draw: x + draw()), replayed=False)
    yield from changing(
        run.prepare(lambda x: x + np.random.rand(3) + random.random()), replayed=False
    )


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
def test_methods_and_results_of_any_type(run):
    class Scaler(nn.Module):
        def __init__(self, scale):
            self.scale = scale

        @run.prepare
        def forward(self, x):
            return types.SimpleNamespace(y=x * self.scale)

    yield [Scaler(scale)(tn.ones(2)).y for scale in (1, 2, 3)]
    yield from changing(run.prepare(lambda x: {"best": x.max(0), "same": [x, 1.5]}))


@scenario
def test_objects_of_many_kinds(run):
    class Attributes(dict):
        __getattr__ = dict.__getitem__

    @dataclasses.dataclass(frozen=True)
    class Frozen:
        shift: float

    class Kind(enum.Enum):
        ONE = 1

        def scale(self):
            return table.gain

    table, wrapped, weight = Attributes(gain=1.0), collections.UserDict(a=1.0), tn.ones(3)
    kind, frozen = Kind.ONE, Frozen(0.5)
    yield from changing(
        run.prepare(
            lambda x: x * kind.scale() + wrapped["a"] + frozen.shift + hasattr(weight, "mask")
        ),
        lambda: table.update(gain=2.0),
        lambda: wrapped.update(a=3.0),
        lambda: setattr(weight, "mask", True),
    )


@scenario
def test_integers_and_numpy_floats_that_change(run):
    def function(x, t, rate):
        return x * min(1, t / 4) * rate + x[t % 2] + tn.ones([2] * (t % 3)).sum(), t + 1

    function = run.prepare(function)
    for t in range(12):
        yield function(tn.arange(3.0), t, np.cos(t))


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


def test_changed_numbers_compile_nothing_and_soon_trace_nothing():
    run = Run(tn.compile)
    scheduler = optim.lr_scheduler.OneCycleLR(run.optimizer, 0.1, 30)
    for _ in range(30):
        run.steps(1)
        scheduler.step()
    assert (run.step.stats.traces, run.step.stats.compilations) == (2, 1)
    scaled = tn.compile(lambda w, scale: (w.sum() * scale).backward())
    for scale in (1.0, 0.5, 0.25, 0.125):
        scaled(leaf([1.0]), scale)
    assert (scaled.stats.traces, scaled.stats.compilations) == (2, 1)


def test_stats_say_why_the_body_ran():
    config, calls = {"depth": 1}, []
    function = tn.compile(lambda x: x * config["depth"])
    function(tn.ones(1))
    config["depth"] = 2
    function(tn.ones(1))
    assert function.stats.reason == "config['depth'] changed"
    counting = tn.compile(lambda x: calls.append(1) or x + len(calls))
    assert [counting(tn.zeros(1)).item() for _ in range(20)] == list(range(1, 21))
    assert (counting.stats.traces, counting.stats.compilations) == (20, 1)
    assert "calls" in counting.stats.reason


@pytest.mark.parametrize("read", [lambda x: x.item(), lambda x: 1 if x > 0 else 2, print])
def test_reading_a_value_names_the_line_and_changes_nothing(read):
    run = Run(lambda f: f)
    before = run.model.state_dict()
    with pytest.raises(RuntimeError, match=r"(?s)test_promises\.py.*read.*outside"):
        tn.compile(lambda x, y: read(run.step(x, y)))(*run.batch())
    for name, x in run.model.state_dict().items():
        assert_same(x, before[name])
    assert run.model[0].weight.grad is None


def test_backward_through_a_result_raises():
    model = tn.compile(nn.Linear(2, 1))
    for _ in range(2):
        with pytest.raises(RuntimeError, match="compiled"):
            (model(tn.ones(2)).sum() + model.weight.sum()).backward()
        with pytest.raises(RuntimeError, match="compiled"):
            tn.autograd.grad(model(tn.ones(2)).sum() + model.weight.sum(), model.weight)


@pytest.mark.parametrize("earlier_steps", [0, 3])
def test_a_bad_label_raises_before_any_state_changes(earlier_steps):
    run = Run(tn.compile)
    run.steps(earlier_steps)

    def state():
        return [
            x.tolist()
            for x in leaves([run.model.state_dict(), run.optimizer.state_dict()["state"]])
        ]

    before, (x, y) = state(), run.batch()
    y[-1] = 77
    with pytest.raises(IndexError, match="77"):
        run.step(x, y)
    assert state() == before
    assert run.steps(1)[0].isfinite()


@pytest.mark.parametrize("bad", [3, -4, 2**62])
def test_a_bad_index_raises(bad):
    pick = tn.compile(lambda x, i: x[i])
    assert pick(tn.arange(3), tn.tensor([-3, 2])).tolist() == [0, 2]
    with pytest.raises(IndexError, match=str(bad)):
        pick(tn.arange(3), tn.tensor([0, bad]))


def test_the_caches_are_bounded(monkeypatch):
    monkeypatch.setattr(compiled, "MOST_PROGRAMS", 3)
    monkeypatch.setattr(compiled, "MOST_REPLAYS", 3)
    function = tn.compile(lambda x: x.sum())
    for n in range(1, 14):
        assert [function(tn.ones(n)).item() for _ in range(3)] == [n] * 3
    assert len(function._programs) == len(function._replays) == 3
