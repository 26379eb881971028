import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, both_ways, numbers
from tests.nn.cases import LAYERS, LOSSES, applied, layer_input
from tinygrad_nn import nn


@both_ways
@pytest.mark.parametrize(("name", "args", "options", "shape"), LAYERS)
def test_layer(torch, prepare, name, args, options, shape):
    random = np.random.default_rng(0)
    ours, theirs = (getattr(lib.nn, name)(*args, **options).double() for lib in (tn, torch))
    for p in theirs.parameters():
        p.data += torch.tensor(random.normal(size=p.shape))
    ours.load_state_dict({key: numbers(x) for key, x in theirs.state_dict().items()})

    def run(layer, x):
        layer.zero_grad()
        y = applied(layer, x)
        (y.sin() * y.flatten().cumsum(0).reshape(y.shape).detach()).sum().backward()
        return y

    for training in (True, True, False):
        array = layer_input(name, shape, random)
        x, twin = (lib.tensor(array, requires_grad=array.dtype == float) for lib in (tn, torch))
        assert_close(prepare(run)(ours.train(training), x), run(theirs.train(training), twin), 1e-9)
        for a, b in zip([x, *ours.parameters()], [twin, *theirs.parameters()], strict=True):
            assert (a.grad is None) == (b.grad is None)
            if a.grad is not None:
                assert_close(a.grad, b.grad, 1e-9)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    for a, b in zip(ours.state_dict().values(), theirs.state_dict().values()):
        assert_close(a, b, 1e-9)


@pytest.mark.parametrize(("name", "args", "options", "shape"), LAYERS)
def test_layer_keeps_float32_and_takes_numpy_input(name, args, options, shape):
    layer = getattr(nn, name)(*args, **options)
    array = layer_input(name, shape, np.random.default_rng(0))
    y = applied(layer, tn.tensor(array, dtype=tn.float32 if array.dtype == float else None))
    assert y.dtype == tn.float32
    from_array = applied(layer, array)
    assert_close(from_array, y, 1e-5)
    assert from_array.dtype == tn.float32 or not list(layer.parameters())


@both_ways
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(("name", "options", "output", "target"), LOSSES)
def test_loss(torch, prepare, reduction, name, options, output, target):
    def run(lib, prepare):
        given = {k: lib.tensor(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}
        criterion = getattr(lib.nn, name)(**given, reduction=reduction)

        def both(x, y):
            loss = criterion(x, y)
            return loss, *lib.autograd.grad((loss * loss).sum(), x)

        return prepare(both)(lib.tensor(output, requires_grad=True), lib.tensor(target))

    for ours, theirs in zip(run(tn, prepare), run(torch, lambda f: f)):
        assert_close(ours, theirs, 1e-9)


@pytest.mark.parametrize(
    "make",
    [
        lambda nn, w: nn.Linear(300, 200).weight,
        lambda nn, w: nn.Linear(3, 20000).bias,
        lambda nn, w: nn.Conv2d(40, 80, 5, groups=2).weight,
        lambda nn, w: nn.Embedding(300, 200).weight,
        lambda nn, w: nn.LSTMCell(300, 50).weight_ih,
        lambda nn, w: nn.init.xavier_uniform_(w, nn.init.calculate_gain("tanh")),
        lambda nn, w: nn.init.xavier_normal_(w),
        lambda nn, w: nn.init.kaiming_uniform_(w, a=0.5),
        lambda nn, w: nn.init.kaiming_normal_(w, mode="fan_out", nonlinearity="relu"),
    ],
)
def test_initialisation_has_the_same_spread(torch, make):
    torch.manual_seed(0)
    ours, theirs = (numbers(make(lib.nn, lib.zeros(100, 50, 3, 3))) for lib in (tn, torch))
    np.testing.assert_allclose(
        *(np.quantile(x, [0.01, 0.2, 0.8, 0.99]) for x in (ours, theirs)), 0.05
    )


@pytest.mark.parametrize("limit", [0.5, 100])
def test_clip_grad_norm(torch, limit):
    results = []
    for lib in (tn, torch):
        ps = [lib.tensor(np.arange(n + 0.0), requires_grad=True) for n in (2, 3)]
        sum((p**2).sum() for p in ps).backward()
        results.append([lib.nn.utils.clip_grad_norm_(ps, limit), *(p.grad for p in ps)])
    for ours, theirs in zip(*results):
        assert_close(ours, theirs, 1e-9)


def test_a_state_dict_goes_to_pytorch_and_back(torch, tmp_path):
    from safetensors.torch import load_file, save_file

    def model(nn):
        layers = nn.Conv2d(1, 3, 3), nn.BatchNorm2d(3), nn.ReLU(), nn.Flatten(), nn.Linear(48, 2)
        return nn.Sequential(*layers)

    ours, theirs, again, x = (
        model(nn),
        model(torch.nn).eval(),
        model(nn).eval(),
        tn.rand(5, 1, 6, 6),
    )
    ours(x)
    tn.save(ours.eval().state_dict(), tmp_path / "there")
    theirs.load_state_dict(load_file(tmp_path / "there"))
    assert_close(theirs(torch.tensor(x.numpy())), ours(x))
    save_file(theirs.state_dict(), tmp_path / "back")
    again.load_state_dict(tn.load(tmp_path / "back"))
    assert tn.equal(again(x), ours(x))
