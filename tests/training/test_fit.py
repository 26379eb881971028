import subprocess
import sys

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, step_of
from tinygrad_nn import nn, optim
from tinygrad_nn.optim import lr_scheduler
from tinygrad_nn.utils.data import DataLoader, Dataset, Subset, TensorDataset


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


@pytest.mark.filterwarnings("error")
def test_a_model_may_read_its_values(data):
    steps = []

    class Peeking(nn.Module):
        def forward(self, x):
            steps.extend([len(x)] * self.training)
            return x if x.abs().max() < 2 and tn.equal(x, x) else -x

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
        (lambda x, y: {"validation": (x[:, :3], y)}, r"validation inputs \(50, 3\)"),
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


def with_sgd(criterion, *layers):
    model = nn.Sequential(*layers)
    return model, criterion, optim.SGD(model.parameters(), 0.1)


@pytest.mark.parametrize(
    ("criterion", "last", "targets"),
    [
        (nn.CrossEntropyLoss(), nn.Identity(), lambda y: y),
        (nn.CrossEntropyLoss(), nn.Identity(), lambda y: y * 0),
        (nn.CrossEntropyLoss(), nn.Identity(), lambda y: y.float()[:, None]),
        (nn.CrossEntropyLoss(), nn.Flatten(0), lambda y: y.float()),
        (nn.NLLLoss(), nn.LogSoftmax(1), lambda y: y * 0),
        (nn.functional.cross_entropy, nn.Identity(), lambda y: y.float()[:, None]),
        (lambda *pair: nn.functional.cross_entropy(*pair), nn.Identity(), lambda y: y * 0),
    ],
)
def test_a_loss_over_classes_refuses_one_output(data, criterion, last, targets):
    with pytest.raises(ValueError, match=r"one output.*\(50,.*BCEWithLogitsLoss"):
        fit(with_sgd(criterion, nn.Linear(4, 1), last), (data[0], targets(data[1])))


def test_a_model_of_one_output_that_is_already_right_is_accepted(data):
    exact = with_sgd(nn.L1Loss(), nn.Linear(4, 1, bias=False))
    nn.init.zeros_(exact[0][0].weight)
    assert fit(exact, (data[0], tn.zeros(50, 1))).loss == [0, 0, 0]


@pytest.mark.parametrize(
    ("criterion", "width", "shape", "message"),
    [
        (nn.MSELoss(), 1, (50,), r"\(50, 1\).*\(50,\).*Reshape the targets to \(50, 1\)"),
        (nn.BCEWithLogitsLoss(), 1, (50,), r"\(50, 1\).*\(50,\).*Reshape"),
        (nn.MSELoss(), 3, (50,), r"\(50, 3\).*\(50,\).*an output for each target"),
        (nn.CrossEntropyLoss(), 3, (50, 1), r"\(50, 3\).*\(50, 1\).*shape \(50,\)"),
    ],
)
def test_targets_of_the_wrong_shape_are_shown_as_given(data, criterion, width, shape, message):
    with pytest.raises(ValueError, match=message):
        fit(with_sgd(criterion, nn.Linear(4, width)), (data[0], data[1].reshape(shape)))


class Drifting(Dataset):
    """Its targets are the number of times that each example has been read."""

    def __init__(self):
        self.reads = [0] * 40

    def __len__(self):
        return len(self.reads)

    def __getitem__(self, i):
        self.reads[i] += 1
        return tn.zeros(1), tn.full((1,), float(self.reads[i]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize("view", [lambda data: data, lambda data: Subset(data, range(30))])
def test_a_dataset_is_read_once_for_every_epoch(view, compile):
    zero = with_sgd(nn.L1Loss(), nn.Linear(1, 1, bias=False))
    history = fit(zero, view(Drifting()), validation=view(Drifting()), compile=compile)
    assert history.loss == history.validation_loss == [1, 2, 3]


def test_stored_tensors_are_not_read_row_by_row(data, monkeypatch):
    expected = fit(parts(), (data[0][:30], data[1][:30])).loss
    monkeypatch.setattr(TensorDataset, "__getitem__", lambda *_: pytest.fail("read a row"))
    assert fit(parts(), Subset(Subset(TensorDataset(*data), range(40)), range(30))).loss == expected


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize("tracks", [True, False])
def test_a_last_row_that_batch_norm_refuses_joins_the_batch_before(data, compile, tracks):
    x, y = data[0][:9], data[1][:9]
    by_hand = parts(nn.BatchNorm1d(8, track_running_stats=tracks))
    for rows in (slice(4), slice(4, 9)):
        step_of(*by_hand)(x[rows], y[rows])
    fitted = parts(nn.BatchNorm1d(8, track_running_stats=tracks))
    validation = np.ones((201, 4)), np.ones(201, int)
    options = {"epochs": 1, "batch_size": 4, "shuffle": False, "compile": compile}
    fit(fitted, (x, y), validation=validation, **options)
    assert_close(fitted[0].eval()(x), by_hand[0].eval()(x), 1e-3)


def test_a_last_row_that_the_model_takes_is_a_batch_of_its_own(data):
    def images():
        return parts(nn.Unflatten(1, (2, 4)), nn.BatchNorm1d(2), nn.Flatten())

    x, y = data[0][:9], data[1][:9]
    by_hand = images()
    for rows in (slice(4), slice(4, 8), slice(8, 9)):
        step_of(*by_hand)(x[rows], y[rows])
    fitted = images()
    fit(fitted, (x, y), epochs=1, batch_size=4, shuffle=False, compile=False)
    for name, expected in by_hand[0].state_dict().items():
        assert_close(fitted[0].state_dict()[name], expected)


def test_batch_norm_with_batches_of_one_is_refused_first(data):
    with pytest.raises(ValueError, match="batch_size of 2"):
        fit(parts(nn.BatchNorm1d(8)), data, batch_size=1)


@pytest.mark.parametrize("nullable", [False, True])
def test_data_frames_with_dummy_columns_train_as_their_numbers_do(data, nullable):
    pd = pytest.importorskip("pandas")
    colours = np.where(data[1].numpy(), "red", "blue")
    frame = pd.get_dummies(pd.DataFrame({"a": data[0].numpy()[:, 0], "n": 3, "colour": colours}))
    expected = fit(parts(), (frame.to_numpy(float), data[1])).loss
    frame = frame.convert_dtypes() if nullable else frame
    for targets in (pd.Series(data[1].numpy()), pd.get_dummies(colours)):
        assert_close(fit(parts(), (frame, targets)).loss, expected, 1e-5)


@pytest.mark.parametrize("value", ["red", None])
def test_a_cell_that_is_no_number_is_named(value):
    with pytest.raises(TypeError, match=f"row 1 of the training inputs holds {value!r}"):
        fit(parts(), ([[1, 2, 3, 4], [1, 2, 3, value]], [0, 1]))


def test_the_bar_suits_a_notebook(data, monkeypatch):
    from tqdm import auto

    totals, bar = [], auto.tqdm
    monkeypatch.setattr(auto, "tqdm", lambda **given: totals.append(given["total"]) or bar(**given))
    fit(parts(), data)
    assert totals == [21]


NOTEBOOK = """
import sys
from IPython.core.interactiveshell import InteractiveShell
from matplotlib.figure import Figure

InteractiveShell.enable_gui = lambda *ignored: None
shell = InteractiveShell.instance()
shell.run_cell("%matplotlib inline")
shell.run_cell("from tinygrad_nn.training import History; history = History([2, 1])")
shell.run_cell("history.plot();")  # the first figure sets up the formatters
shown = []
shell.display_formatter.formatters["image/png"].for_type(Figure, shown.append)
for cell in sys.argv[1:]:
    shell.run_cell(cell)
    print(len(shown), file=sys.stderr)
"""


def test_a_notebook_shows_the_plot_once(monkeypatch, tmp_path):
    pytest.importorskip("IPython")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    cells = "history.plot()", "figure = history.plot()", "figure"
    done = subprocess.run([sys.executable, "-c", NOTEBOOK, *cells], capture_output=True, text=True)
    assert done.stderr.split()[-3:] == ["1", "2", "3"]
