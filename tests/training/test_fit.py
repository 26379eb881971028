import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, step_of
from tinygrad_nn import nn, optim
from tinygrad_nn.optim import lr_scheduler
from tinygrad_nn.utils.data import DataLoader, TensorDataset


@pytest.fixture
def data():
    x = tn.randn(50, 4)
    return x, (x[:, 0] > 0).long()


def parts(*layers):
    tn.manual_seed(1)
    model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Dropout(0.1), *layers, nn.Linear(8, 2))
    return model, nn.CrossEntropyLoss(), optim.Adam(model.parameters(), lr=0.05)


def fit(parts, data, **options):
    return tn.fit(*parts, data, **{"epochs": 3, "batch_size": 8, "progress": False, **options})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("every", ["epoch", "batch"])
@pytest.mark.parametrize("compile", [True, False])
def test_it_is_the_ordinary_loop(data, every, compile):
    by_hand, losses = parts(), []
    step, scheduler = step_of(*by_hand), lr_scheduler.ExponentialLR(by_hand[2], 0.9)
    for _ in range(3):
        losses.append(0)
        for x, y in DataLoader(TensorDataset(*data), 8, shuffle=True):
            losses[-1] += step(x, y).item() * len(x) / 50
            if every == "batch":
                scheduler.step()
        if every == "epoch":
            scheduler.step()
    fitted = parts()
    scheduler = lr_scheduler.ExponentialLR(fitted[2], 0.9)
    history = fit(
        fitted, data, validation=data, scheduler=scheduler, schedule_every=every, compile=compile
    )
    assert_close(history.loss, losses, 1e-5)
    assert fitted[0].training
    outputs = by_hand[0].eval()(data[0])
    assert_close(fitted[0].eval()(data[0]), outputs, 1e-4)
    assert_close(history.validation_loss[-1], by_hand[1](outputs, data[1]), 1e-5)
    assert_close(history.validation_accuracy[-1], (outputs.argmax(1) == data[1]).float().mean())


def test_a_regression_has_no_accuracy_and_shows_progress(data, capsys, tmp_path):
    model = nn.Linear(4, 1)
    pair = data[0].numpy().astype(float), data[0].numpy()[:, :1]
    history = fit(
        (model, nn.MSELoss(), optim.SGD(model.parameters(), 0.1)),
        pair,
        validation=pair,
        progress=True,
    )
    assert history.validation_accuracy == []
    assert history.validation_loss[-1] < 0.01
    assert "epoch 3/3" in capsys.readouterr().out
    assert len(history.plot(tmp_path / "curves.png").axes) == 1


def test_a_model_that_reads_its_values_runs_eagerly_with_a_warning(data):
    steps = []

    class Peeking(nn.Module):
        def forward(self, x):
            steps.extend([len(x)] * self.training)
            return x if x.abs().max() < 2 and tn.equal(x, x) else -x

    with pytest.warns(UserWarning, match=r"(?s)eagerly.*x\.abs"):
        history = fit(parts(Peeking()), data)
    assert_close(history.loss, fit(parts(), data).loss, 1e-5)
    assert sum(steps) == len(history.loss) * len(data[0])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("compile", [True, False])
def test_it_stops_when_the_loss_diverges(data, compile):
    model = nn.Linear(4, 4)
    with pytest.raises(RuntimeError, match=r"NaN.*learning rate"):
        fit(
            (model, nn.MSELoss(), optim.SGD(model.parameters(), 1e4)),
            (data[0], data[0]),
            compile=compile,
        )
    assert model.weight.isfinite().all()


@pytest.mark.parametrize("calls", [2, 3, 4])
def test_ctrl_c_leaves_a_usable_model(data, calls):
    left = [calls]

    class Interrupting(nn.Module):
        def forward(self, x):
            left[0] -= 1
            if not left[0]:
                raise KeyboardInterrupt
            return x

    interrupted = parts(Interrupting())
    with pytest.raises(KeyboardInterrupt):
        fit(interrupted, data)
    assert interrupted[0](data[0]).isfinite().all()
    assert fit(interrupted, data).loss[-1] < 0.4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y: {"epochs": 0}, "epochs"),
        (lambda x, y: {"batch_size": 2.5}, "batch_size"),
        (lambda x, y: {"data": (x, y[:-1])}, r"\(50, 4\).*\(49,\)"),
        (lambda x, y: {"data": (tn.cat([x[1:], x[:1] * tn.nan]), y)}, "row 49"),
        (lambda x, y: {"data": (x, tn.cat([y[1:], y[:1] + 7]))}, "label"),
        (lambda x, y: {"validation": (x[:, :3], y)}, r"\(2, 3\)"),
        (lambda x, y: {"schedule_every": "week"}, "week"),
    ],
)
def test_bad_input_is_refused_before_training_starts(data, change, message):
    untouched = parts()
    with pytest.raises((ValueError, IndexError), match=message):
        fit(untouched, **{"data": data, **change(*data)})
    assert tn.equal(untouched[0][0].weight, parts()[0][0].weight)


def test_a_model_may_count_its_steps(data):
    class Counting(nn.Module):
        def __init__(self):
            self.steps = 0

        def forward(self, x):
            self.steps += self.training
            return x * (1 - 1 / (1 + self.steps))

    layers = Counting(), Counting()
    losses = [fit(parts(x), data, compile=x is layers[0]).loss for x in layers]
    assert layers[0].steps == layers[1].steps > 0
    assert_close(*losses, 1e-5)
