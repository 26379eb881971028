"""Native code against NumPy, for the host's vectors and for narrower and wider ones."""

import functools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_nn as tn
from tests.helpers import assert_close, numbers, step_of
from tests.ops.inputs import inputs
from tests.ops.table import ALL
from tinygrad_nn import nn, optim
from tinygrad_nn.compiler import memory
from tinygrad_nn.compiler.loops.ir import NumpyCall
from tinygrad_nn.compiler.native import llvm
from tinygrad_nn.nn import functional as F
from tinygrad_nn.tape import plan, tape
from tinygrad_nn.trace.functions import FIXED_POWERS

HOST = llvm.host()
MACHINES = {"host": HOST, "64-byte vectors": HOST._replace(vector_bytes=64, registers=32)}
if "+avx2" in HOST.features:
    MACHINES["AVX2"] = HOST._replace(
        cpu="haswell", features="+avx2,+fma", vector_bytes=32, registers=16
    )
    MACHINES["SSE2"] = HOST._replace(cpu="x86-64", features="", vector_bytes=16, registers=16)
GUARD = 256


@pytest.fixture(params=MACHINES)
def machine(request, monkeypatch):
    monkeypatch.setattr(plan, "_shared", type(plan._shared)())
    monkeypatch.setattr(llvm, "host", lambda: MACHINES[request.param])


@pytest.fixture
def guard_zones(monkeypatch):
    """Give every buffer its own memory, between two zones that no kernel may touch."""
    rooms = []

    def guarded(shape, dtype):
        rooms.append(np.full(math.prod(shape) * dtype.itemsize + 2 * GUARD, 0xFF, np.uint8))
        return np.ndarray(shape, dtype, rooms[-1], GUARD)

    def scratch(uses, private=False):
        arrays = {b: guarded((b.size,), b.dtype) for buffers in uses for b in buffers}
        for buffer in (b for b in arrays if b.zeroed):
            arrays[buffer].fill(0)
        return arrays

    monkeypatch.setattr(memory, "aligned", guarded)
    monkeypatch.setattr(memory, "scratch", scratch)
    yield
    assert rooms
    assert all((room[:GUARD] == 0xFF).all() and (room[-GUARD:] == 0xFF).all() for room in rooms)


def natively(function, *args):
    """The results by way of a replay or, where a function reads its numbers, of the tape."""
    before = tape.execution
    tn.set_execution("native")
    try:
        compiled = tn.compile(function)
        results = compiled(*args)
        return results if compiled.stats.compilations else function(*args)
    finally:
        tn.set_execution(before)


def assert_compiles_right(function, arrays, tolerance):
    def both(*xs):
        y = function(*xs)
        if not y.requires_grad:
            return [y]
        upstream = tn.arange(y.numel(), dtype=y.dtype).cos().reshape(y.shape)
        return [
            y,
            *(g for g in tn.autograd.grad(y, xs, upstream, allow_unused=True) if g is not None),
        ]

    xs = [tn.tensor(array, requires_grad=True) for array in arrays]
    with np.errstate(all="ignore"):
        expected = both(*xs)
        results = natively(both, *xs)
    for result, right in zip(results, expected, strict=True):
        assert result.dtype == right.dtype
        assert_close(result, right, tolerance)


@pytest.mark.parametrize("name", ALL)
@settings(max_examples=settings().max_examples // 12)
@given(data=st.data())
def test_every_operation_and_its_gradient(name, data):
    arrays, _ = data.draw(inputs(ALL[name], largest=11))
    assert_compiles_right(functools.partial(ALL[name].function, tn), arrays, 1e-9)


STEPS = [
    lambda a, b: a + b,
    lambda a, b: a * b[:1],
    lambda a, b: a - b.mean(1, keepdim=True),
    lambda a, b: a / (b.abs() + 1),
    lambda a, b: tn.maximum(a, b.flip(1)),
    lambda a, b: tn.where(a > 0, a.tanh(), b),
    lambda a, b: a.relu() + b.amax(0),
    lambda a, b: a.softmax(0) * b.sigmoid(),
    lambda a, b: (a.T @ b / len(a)).sum(0) + a,
    lambda a, b: (a @ b.T).tanh() @ a / len(a),
    lambda a, b: a.T.reshape(a.shape) - b,
    lambda a, b: tn.cat([a[1::2], b[::2]]),
    lambda a, b: a[b.argmax(0), tn.arange(a.shape[1])] + b,
    lambda a, b: F.pad(a[:, 1:], (1, 0)) + b.clamp(-1, 1),
    lambda a, b: a.cumsum(1) / a.shape[1] + b.detach().sum() * 0,
]


@given(
    steps=st.lists(
        st.tuples(st.sampled_from(STEPS), st.integers(0, 9), st.integers(0, 9)),
        min_size=1,
        max_size=6,
    ),
    shape=st.tuples(st.integers(1, 37), st.integers(1, 37)),
    dtype=st.sampled_from([np.float32, np.float64]),
    special=st.sampled_from([0.0, 0.0, math.nan, math.inf, -math.inf]),
)
@settings(max_examples=settings().max_examples // 2)
def test_random_programs(machine, guard_zones, steps, shape, dtype, special):
    def program(a, b):
        values = [a, b[::2, ::-1].T]
        for step, i, j in steps:
            values.append(step(values[-1 - i % len(values)], values[j % len(values)]))
        return values[-1]

    random = np.random.default_rng(shape)
    a, b = random.normal(size=shape), random.normal(size=(2 * shape[1], shape[0]))
    a[-1, -1] = special
    assert_compiles_right(
        program, [a.astype(dtype), b.astype(dtype)], 2e-4 if dtype == np.float32 else 1e-9
    )


@given(
    sizes=st.tuples(*[st.sampled_from([1, 2, 7, 16, 33, 130, 257])] * 3),
    flips=st.tuples(*[st.booleans()] * 3),
)
@settings(max_examples=settings().max_examples // 4)
def test_products_of_any_size_and_layout(machine, guard_zones, sizes, flips):
    (m, k, n), random = sizes, np.random.default_rng(0)
    shapes = [shape[::-1] if flip else shape for shape, flip in zip([(m, k), (k, n)], flips)]

    def product(*pair):
        a, b = (x.T if flip else x for x, flip in zip(pair, flips))
        return (a @ b).T if flips[2] else a @ b

    assert_compiles_right(product, [random.normal(size=shape) for shape in shapes], 1e-10)


@pytest.mark.parametrize("picked", [1, 5, 8, 203])
@pytest.mark.parametrize("width", [3, 37])
def test_rows_picked_from_a_table_too_large_for_the_cache(machine, guard_zones, picked, width):
    random = np.random.default_rng(0)
    table = random.normal(size=((1 << 20) // width + 1, width))
    rows = tn.tensor(random.integers(-len(table), len(table), picked))
    rows[-1] = rows[0]  # the gradient adds to this row twice
    assert_compiles_right(lambda x: x[rows] * 2, [table], 1e-12)


@pytest.mark.parametrize(
    ("batch", "inputs", "hidden"),
    [(10, 784, 30), (200, 411, 100), (190, 130, 250), (768, 67, 128), (96, 790, 403)],
)
def test_weights_are_updated_by_rows_by_columns_and_in_parts(machine, batch, inputs, hidden):
    outcomes = []
    for prepare in (lambda f: f, tn.compile):
        tn.manual_seed(0)
        model = nn.Sequential(nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, 7)).double()
        step = prepare(step_of(model, nn.CrossEntropyLoss(), optim.Adam(model.parameters())))
        losses = [step(tn.randn(batch, inputs).double(), tn.randint(7, (batch,))) for _ in "abcd"]
        outcomes.append([*losses, *model.parameters(), *(p.grad for p in model.parameters())])
    assert step.stats.traces < 4
    for eager, native in zip(*outcomes, strict=True):
        assert_close(native, eager, 1e-9)


def image_model(channels, kernel, stride, padding, groups):
    return nn.Sequential(
        *(
            nn.Conv2d(2, channels * groups, 3, padding=1),
            nn.BatchNorm2d(channels * groups),
            nn.ReLU(),
        ),
        *(nn.Conv2d(channels * groups, 6, kernel, stride, padding, groups=groups), nn.GELU()),
        *(
            nn.MaxPool2d(2),
            nn.Dropout(0.1),
            nn.AdaptiveAvgPool2d(2),
            nn.Flatten(),
            nn.LayerNorm(24),
            nn.Linear(24, 3),
        ),
    )


@given(
    batch=st.sampled_from([1, 3, 8, 21, 64]),
    design=st.tuples(
        st.integers(1, 9),
        st.integers(1, 5),
        st.integers(1, 2),
        st.integers(0, 2),
        st.integers(1, 2),
    ),
)
@settings(max_examples=settings().max_examples // 12)
def test_image_models_train_natively(machine, guard_zones, batch, design):
    outcomes = []
    for prepare in (lambda f: f, tn.compile):
        tn.manual_seed(0)
        model = image_model(*design).double()
        step = prepare(
            step_of(model, nn.CrossEntropyLoss(), optim.SGD(model.parameters(), 0.1, 0.9))
        )
        losses = [
            step(tn.randn(batch, 2, 13, 12).double(), tn.randint(3, (batch,))) for _ in range(3)
        ]
        outcomes.append([*losses, *model.state_dict().values()])
    for eager, native in zip(*outcomes):
        assert_close(native, eager, 1e-9)
    (program,) = {replay.program for replay in step._caller.replays}
    assert not any(isinstance(segment, NumpyCall) for segment in program.segments)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "name", ["exp", "expm1", "log", "log1p", "tanh", "sigmoid", "erf", "sqrt", "sin"]
)
def test_functions_are_within_a_few_roundings(name, dtype):
    info = np.finfo(dtype)
    sizes = np.concatenate(
        [np.geomspace(info.tiny * 1e3, info.max / 2, 4000), np.linspace(0, 100, 4001)]
    )
    x = np.concatenate(
        [sizes, -sizes, [np.nan, np.inf, -np.inf, 88.72, 709.78, info.tiny / 8]]
    ).astype(dtype)
    with np.errstate(all="ignore"):
        exact = numbers(getattr(tn, name)(tn.tensor(x).double())).astype(dtype)
    result = tn.compile(getattr(tn, name))(tn.tensor(x))
    np.testing.assert_allclose(result.numpy(), exact, rtol=4 * info.eps, atol=info.tiny)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "int64", "float16"])
def test_other_dtypes(dtype):
    def function(x):
        return (
            x + x,
            x * 3,
            x.sum(0),
            x.amax(1),
            x.argmin(1),
            x.float().mean(),
            (x > 0).any(0),
            x.to(tn.uint8),
        )

    x = tn.tensor((np.arange(33).reshape(3, 11) * 37 % 200).astype(dtype))
    for result, expected in zip(tn.compile(function)(x), function(x)):
        assert result.dtype == expected.dtype
        assert_close(result, expected)


@pytest.mark.parametrize("exponent", FIXED_POWERS)
def test_powers_of_zeros_and_infinities_are_numpys(exponent):
    x = tn.tensor([-math.inf, -2, -0.0, 0.0, 2, math.inf, math.nan])
    with np.errstate(all="ignore"):
        assert_close(tn.compile(lambda x: x**exponent)(x), x**exponent, 1e-6)


@pytest.mark.parametrize("dtype", [tn.float32, tn.float64])
def test_unused_lanes_never_reach_a_reduction(machine, dtype):
    def reductions(pairs):
        return [(tn.sum(a / b), tn.amin(a / (a * b)), tn.amax(a.log() * b)) for a, b in pairs]

    pairs = [[tn.rand(n, dtype=dtype) + 0.5 for _ in "ab"] for n in (2, 3, 4, 6, 8, 12)]
    assert_close(tn.tensor(tn.compile(reductions)(pairs)), tn.tensor(reductions(pairs)), 1e-5)
