"""A layer is one entry on the tape, and still has its ordinary graph for whoever looks."""

import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, step_of
from tinygrad_nn import nn, optim
from tinygrad_nn.autograd.graph import ancestry
from tinygrad_nn.autograd.modes import mode


def dense():
    return nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4), nn.Sigmoid())


def attention():
    layer = nn.MultiheadAttention(4, 2, 0.5)
    return lambda x: layer(x, x, x, need_weights=False)


LAYERS = {
    "dense": dense,
    "attention": attention,
    "convolution": lambda: nn.Conv1d(3, 2, 3, padding=1),
    "pooling": lambda: nn.MaxPool1d(2),
    "batch norm": lambda: nn.BatchNorm1d(3),
    "layer norm": lambda: nn.LayerNorm(4),
    "dropout": lambda: nn.Dropout(),
    "recurrent": lambda: nn.LSTM(4, 3, 2, batch_first=True, dropout=0.5, bidirectional=True),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_one_entry_that_gives_numpys_graph(native, execution, name):
    outcomes = []
    for way in ("numpy", "auto"):
        execution(way)
        tn.manual_seed(0)
        layer, x = LAYERS[name](), tn.rand(5, 3, 4, requires_grad=True)
        mode.executor.finish()
        y = layer(x)
        assert mode.executor.step.length == (way == "auto")
        y = y[0] if isinstance(y, tuple) else y
        ops = sorted(node.op.name for node in ancestry([y._node]) if node.op)
        outcomes.append((ops, y, *tn.autograd.grad(y.sin().sum(), x), tn.rand(3)))
    assert outcomes[0][0] == outcomes[1][0]
    for a, b in zip(outcomes[0][1:], outcomes[1][1:]):
        assert_close(a, b)


class Doubling(nn.Tanh):
    def __call__(self, x):
        return 2 * super().__call__(x)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model[1].register_forward_hook(lambda module, args, y: 2 * y),
        lambda model: model[2].register_forward_pre_hook(lambda module, args: 2 * args[0]),
        lambda model: setattr(model[1], "forward", lambda x: 2 * x.tanh()),
        lambda model: model.__setitem__(1, Doubling()),
    ],
)
def test_a_chain_of_dense_layers_still_runs_the_users_code(change):
    model, x = dense(), tn.rand(3, 4)
    expected = model[3](model[2](2 * model[0](x).tanh()))
    model(x)
    change(model)
    assert_close(model(x), expected)


def test_a_sigmoid_needs_no_check_that_would_cut_the_step_in_two(impatient):
    model = dense()
    step = step_of(model, nn.BCELoss(), optim.SGD(model.parameters(), 0.1))
    for _ in range(5):
        step(tn.rand(3, 4), tn.rand(3, 4))
    assert impatient.programs == 1


def test_what_is_written_over_a_sigmoid_is_checked():
    x = tn.full((3, 4), 2.0)
    p = dense()(x)
    with tn.no_grad():
        p.copy_(x)
    with pytest.raises(ValueError, match="between 0 and 1"):
        nn.BCELoss()(p, tn.rand(3, 4))


def test_a_sweep_over_models_of_one_shape_builds_one_program(native, monkeypatch):
    from tinygrad_nn.compiler.native.program import Program

    built, build = [], Program.__init__
    monkeypatch.setattr(Program, "__init__", lambda *args: built.append(build(*args)))
    for seed in range(4):
        tn.manual_seed(seed)
        model = nn.Sequential(nn.Linear(7, 13), nn.Dropout(0.1 + seed / 10), nn.Linear(13, 1))
        optimizer = optim.SGD(model.parameters(), 0.1 / (seed + 1))
        data = tn.rand(12, 7), tn.rand(12, 1)
        tn.fit(model, nn.MSELoss(), optimizer, data, epochs=2, batch_size=4, progress=False)
    assert len(built) == 1
