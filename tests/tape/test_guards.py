"""A replay is never stale, whatever Python state the body reads or changes."""

import collections
import dataclasses
import enum
import functools
import math
import random
import types

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import needs_native
from tests.tape.scenarios import changing, scenario
from tinygrad_nn import nn
from tinygrad_nn.tape.replay import guards

SCALE = 1.0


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
def test_methods_and_results_of_any_type(run):
    class Scaler(nn.Module):
        def __init__(self, scale):
            self.scale = scale

        @run.prepare
        def forward(self, x):
            return types.SimpleNamespace(y=x * self.scale)

    yield [Scaler(scale)(tn.ones(2)).y for scale in (1, 2, 3)]
    yield from changing(run.prepare(lambda x: {"best": x.max(0), "same": [x, 1.5]}))


def test_a_file_is_read_and_written_at_every_call(tmp_path):
    source, log = tmp_path / "gain", tmp_path / "log"

    def write(x):
        with log.open("a") as file:
            file.write("line\n")
        return x + 1

    read, write = tn.compile(lambda x: x * float(source.read_text())), tn.compile(write)
    for i in range(5):
        source.write_text(str(i))
        assert (read(tn.ones(1)).item(), write(tn.ones(1)).item()) == (i, 2)
    assert log.read_text() == "line\n" * 5


@pytest.mark.parametrize(
    "draw",
    [
        lambda: np.random.default_rng().random(3),
        lambda: random.Random().random(),
        lambda: tn.rand(3, generator=tn.Generator()),
    ],
)
def test_an_unseeded_generator_draws_anew(draw):
    function = tn.compile(lambda x: x + draw())
    assert len({str(function(tn.zeros(3)).tolist()) for _ in range(5)}) == 5


@scenario
def test_only_the_shape_or_dtype_of_a_captured_tensor_is_read(run):
    t = tn.ones(2)
    changes = [
        lambda: setattr(t, "data", tn.ones(5)),
        lambda: t.unsqueeze_(0),
        lambda: setattr(t, "data", t.double()),
    ]
    function = run.prepare(lambda x: (x * len(t) + t.shape[-1]).to(t.dtype))
    yield from changing(function, *changes)


@scenario
def test_a_layer_that_was_none(run):
    net = nn.Module()
    net.body, net.head, net.tail = nn.Linear(2, 2), None, 0
    yield from changing(
        run.prepare(lambda x: x + sum(p.detach().sum() for p in net.parameters())),
        lambda: setattr(net, "head", nn.Linear(2, 1)),
        lambda: setattr(net, "tail", nn.Linear(2, 1)),
    )


@scenario
def test_which_tensor_was_passed(run):
    p, q, other = tn.ones(1), tn.ones(1), nn.Parameter(tn.ones(1), requires_grad=False)
    rates, chosen = {p: 2.0, q: 3.0}, {q}
    for function in (
        lambda x: x * (2 if x is q else 3),
        lambda x: x * rates.get(x, 5.0),
        lambda x: x * (x in chosen),
        lambda x: x * isinstance(x, nn.Parameter),
    ):
        function = run.prepare(function)
        yield [function(x) for x in (p, q, other, tn.ones(1), q, p) for _ in range(3)]


@scenario
def test_a_key_is_replaced_by_an_equal_one(run):
    for old, new in [(tn.ones(1), tn.ones(1)), (1, 1.0)]:
        table, x = {old: None}, tn.tensor([3])
        function = run.prepare(lambda table=table, x=x: x * next(iter(table)))
        yield [function() for _ in range(3)]
        table.clear()
        table[new] = None
        yield function()
        new *= 2
        yield function()


@scenario
def test_new_data_leaves_a_detached_tensor_behind(run):
    w = tn.ones(3)
    start = w.detach()

    def double(w):
        w.data = w.data * 2
        return w - start

    captured, passed = run.prepare(lambda: double(w)), run.prepare(double)
    yield [captured() for _ in range(4)], start
    v = tn.ones(3)
    yield [passed(v) for _ in range(4)], v


@scenario
def test_a_reassigned_class_an_enum_member_and_a_record(run):
    class Mode(enum.Enum):
        A = 1

    layer, record = nn.Tanh(), np.ones(1, [("gain", "f4")])[0]
    Mode.A.gain = 1.0
    yield from changing(
        run.prepare(lambda x: layer(x) * Mode.A.gain * Mode.A.value),
        lambda: setattr(layer, "__class__", nn.Sigmoid),
        lambda: setattr(Mode.A, "gain", 2.0),
    )
    yield from changing(
        run.prepare(lambda x: x * float(record["gain"])),
        lambda: record.__setitem__("gain", 2),
        replayed=False,
    )


@scenario
def test_code_that_python_calls_without_naming_it(run):
    config = {"gain": 1.0}

    class Static:
        __call__ = staticmethod(lambda x: x * config["gain"])

    class Wrapped:
        @run.prepare
        def __call__(self, x):
            return x * config["gain"]

    class Made:
        def __new__(cls, x):
            return x * config["gain"]

    class Copied:
        def __init__(self):
            self.gain = config["gain"]

        @classmethod
        def make(cls):
            return cls()

    static, wrapped, old = Static(), Wrapped(), Copied()
    for function in (
        lambda x: static(x),
        lambda x: wrapped(x),
        lambda x: Made(x),
        lambda x: x * type(old)().gain,
        lambda x: x * old.__class__().gain,
        lambda x: x * old.make().gain,
    ):
        yield from changing(run.prepare(function), lambda: config.update(gain=config["gain"] + 1))


@scenario
def test_an_attribute_whose_name_is_computed(run):
    config, get, name = types.SimpleNamespace(gain=1.0), getattr, "GAIN"
    yield from changing(
        run.prepare(lambda x: x * get(config, name.lower())), lambda: setattr(config, "gain", 2.0)
    )


@scenario
def test_an_attribute_takes_the_place_of_another(run):
    class Config:
        gain = 1.0

    config = Config()
    config.unused = 0

    def change():
        del config.unused
        config.gain = 2.0

    yield from changing(run.prepare(lambda x: x * config.gain), change)


@needs_native
@pytest.mark.parametrize("words", [3000, 15_000])
def test_a_large_vocabulary_is_not_compared_at_every_call(monkeypatch, words):
    vocabulary, added = {str(i): i for i in range(words)}, []
    monkeypatch.setattr(guards.Guards, "function", lambda self, body: added.append(self))
    function = tn.compile(lambda x: x * len(vocabulary))
    assert [function(tn.ones(1)).item() for _ in range(50)] == [words] * 50
    vocabulary["new"] = 0
    assert function(tn.ones(1)).item() == words + 1
    assert not added


@needs_native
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


@scenario
def test_an_attribute_that_a_captured_format_names(run):
    config, template = types.SimpleNamespace(gain=1), "{0.gain}"
    yield from changing(
        run.prepare(lambda x: x * int(template.format(config))), lambda: setattr(config, "gain", 2)
    )


def test_identities_of_arguments_and_equal_namespaces_are_guarded():
    p, one, other = tn.ones(2, requires_grad=True), *(types.SimpleNamespace(a=1) for _ in "ab")
    p.grad, items = tn.ones(2), [1]
    asks = tn.compile(lambda x, a, b: x * ((x is p.grad) + 2 * (a is b) + 4 * (one == other)))
    assert [asks(tn.ones(2), [1], [1])[0].item() for _ in range(3)] == [4] * 3
    assert asks(p.grad, [1], [1])[0].item() == 5
    assert asks(tn.ones(2), items, items)[0].item() == 6
    other.a = 2
    assert asks(tn.ones(2), [1], [1])[0].item() == 0


def test_a_borrowed_array_that_is_indexed_between_two_refills_is_read_anew():
    buffer = np.zeros(2, np.float32)
    shared = tn.from_numpy(buffer)

    @tn.compile
    def function(x):
        buffer[:] = 5
        picked = shared[[0, 1]]
        buffer[:] = 0
        return x + picked

    assert [function(tn.ones(2)).tolist() for _ in range(4)] == [[6, 6]] * 4
