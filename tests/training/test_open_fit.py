"""`fit` with loaders, several inputs, held-out data, metrics, early stopping and a callback."""

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, step_of
from tests.training.test_fit import data, fit, parts, with_sgd  # noqa: F401
from tinygrad_nn import nn, optim
from tinygrad_nn.utils.data import DataLoader, IterableDataset, TensorDataset

# ruff: noqa: F811


def test_a_loader_gives_what_its_tensors_give(data):
    expected = fit(parts(), data, validation=data)
    loaders = [DataLoader(TensorDataset(*data), 8, shuffle) for shuffle in (True, False)]
    history = fit(parts(), loaders[0], validation=loaders[1], batch_size=None)
    for name in ("loss", "validation_loss", "validation_accuracy"):
        assert_close(getattr(history, name), getattr(expected, name), 1e-5)


def test_a_stream_of_batches_whose_shapes_differ():
    batches = [(tn.rand(n, n + 1, 2), tn.rand(n, n + 1, 1)) for n in (3, 1, 2)]

    class Stream(IterableDataset):
        def __iter__(self):
            return iter(batches)

    loader, trained = DataLoader(Stream(), None), with_sgd(nn.MSELoss(), nn.Linear(2, 1))
    history = fit(trained, loader, validation=loader, batch_size=None)
    losses = [trained[1](trained[0](x), y).item() * len(y) / 6 for x, y in batches]
    assert_close(history.validation_loss[-1], sum(losses))


class Paired(nn.Module):
    def __init__(self):
        self.words, self.numbers = nn.Embedding(3, 2), nn.Linear(4, 2)

    def forward(self, numbers, words):
        return self.numbers(numbers) + self.words(words)


@pytest.mark.parametrize(
    "pack",
    [
        lambda a, b, y: (a, b, y),
        lambda a, b, y: ((a.numpy(), b.numpy()), y),
        lambda a, b, y: ({"words": b, "numbers": a}, y),
        lambda a, b, y: TensorDataset(a, b, y),
        lambda a, b, y: DataLoader(TensorDataset(a, b, y), 50),
        lambda a, b, y: DataLoader([((p, q), r) for p, q, r in zip(a, b, y)], 50),
        lambda a, b, y: DataLoader(
            [({"words": q, "numbers": p}, r) for p, q, r in zip(a, b, y)], 50
        ),
    ],
)
def test_several_inputs(data, pack):
    (x, y), words, outcomes = data, tn.arange(50) % 3, []
    for fitting in (False, True):
        tn.manual_seed(0)
        model = Paired()
        trained = model, nn.CrossEntropyLoss(), optim.SGD(model.parameters(), 0.5)
        if fitting:
            given = pack(x, words, y)
            fit(
                trained,
                given,
                validation=given,
                batch_size=None if isinstance(given, DataLoader) else 50,
            )
        else:
            for _ in range(3):
                step_of(lambda pair, model=model: model(*pair), *trained[1:])((x, words), y)
        outcomes.append(model(x, words))
    assert_close(*outcomes, 1e-5)


def test_a_fraction_is_held_out_of_training():
    seen = {True: set(), False: set()}

    class Noting(nn.Module):
        def forward(self, x):
            seen[self.training] |= set(x.flatten().tolist())
            return x

    x, held = tn.arange(50.0)[:, None] / 64, []
    trained = with_sgd(nn.MSELoss(), Noting(), nn.Linear(1, 1))
    fit(trained, (x, x), validation=0.2, metrics=[lambda _, y: held.append(y.flatten()) or 0])
    assert held[0].tolist() == held[-1].tolist() != x[-10:, 0].tolist()
    assert len(seen[True]) == 40
    assert seen[True] | set(held[0].tolist()) == set(x.flatten().tolist())


@pytest.mark.parametrize("validates", [True, False])
def test_metrics_see_all_the_outputs_at_once(validates, tmp_path, capsys):
    def median_error(outputs, targets):
        return np.median(np.abs(outputs.numpy() - targets.numpy()))

    x, trained = tn.randn(450, 2), with_sgd(nn.MSELoss(), nn.Dropout(), nn.Linear(2, 2))
    options = {"validation": (x, x)} if validates else {}
    history = fit(trained, (x, x), metrics=[median_error], progress=True, **options)
    assert_close(history.metrics["median_error"][2], median_error(trained[0].eval()(x).detach(), x))
    assert len(history.validation_loss) == 3 * validates
    assert "median_error" in capsys.readouterr().out
    assert len(history.plot(tmp_path / "curves.png").axes) == 2


def test_early_stopping_restores_the_best_weights(data):
    x, y = data
    noisy, trained = (x[:25], tn.randint(2, (25,))), parts(nn.BatchNorm1d(8))
    history = fit(trained, noisy, validation=(x[25:], y[25:]), epochs=200, early_stopping=4)
    assert len(history.loss) == history.best_epoch + 4 < 200
    best = trained[1](trained[0].eval()(x[25:]), y[25:])
    assert_close(best, min(history.validation_loss), 1e-5)


def test_early_stopping_on_a_metric_counts_only_real_gains(data):
    values, weights, trained = iter([1, 2, 2.05, np.nan, 1, 9]), [], parts()
    history = fit(
        trained,
        data,
        epochs=6,
        metrics={"score": lambda *_: next(values)},
        early_stopping=tn.EarlyStopping(3, "score", min_delta=0.1, maximize=True),
        after_epoch=lambda _: weights.append(trained[0][0].weight.clone()),
    )
    assert (len(history.loss), history.best_epoch) == (5, 3)
    assert tn.equal(trained[0][0].weight, weights[2])


def test_a_function_after_each_epoch_can_save_and_stop(data, tmp_path):
    trained = parts()

    def after_epoch(history):
        tn.save(trained[0].state_dict(), tmp_path / str(len(history.loss)))
        return len(history.loss) == 2

    assert len(fit(trained, data, epochs=9, after_epoch=after_epoch).loss) == 2
    assert tn.equal(tn.load(tmp_path / "2")["0.weight"], trained[0][0].weight)
    assert not tn.equal(tn.load(tmp_path / "1")["0.weight"], trained[0][0].weight)


def test_lbfgs_gets_its_closure(data):
    model, x = nn.Linear(4, 4), data[0]
    optimizer = optim.LBFGS(model.parameters(), line_search_fn="strong_wolfe")
    assert fit((model, nn.MSELoss(), optimizer), (x, 2 * x), batch_size=50).loss[-1] < 1e-6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda loader: {"data": loader}, "leave batch_size out"),
        (lambda loader: {"batch_size": None}, "batch_size"),
        (lambda loader: {"data": loader, "batch_size": None, "validation": 0.1}, "random_split"),
        (lambda loader: {"data": DataLoader([], 4), "batch_size": None}, "no batch"),
        (lambda loader: {"validation": DataLoader([1.0, 2.0], 2)}, "targets"),
        (lambda loader: {"validation": 1.0}, "fraction"),
        (lambda loader: {"validation": 0}, "fraction"),
        (lambda loader: {"early_stopping": True}, "patience"),
        (lambda loader: {"early_stopping": tn.EarlyStopping(2, "accuracy")}, "validation"),
        (
            lambda loader: {"early_stopping": tn.EarlyStopping(2, "max"), "metrics": [max]},
            "maximize",
        ),
        (lambda loader: {"metrics": ["accuracy"]}, "function"),
        (lambda loader: {"metrics": [lambda a, b: 0, lambda a, b: 1]}, "one name"),
        (lambda loader: {"after_epoch": "save"}, "after_epoch"),
    ],
)
def test_bad_input_is_refused_before_training_starts(data, change, message):
    untouched = parts()
    with pytest.raises((ValueError, TypeError), match=message):
        fit(untouched, **{"data": data, **change(DataLoader(TensorDataset(*data), 8))})
    assert tn.equal(untouched[0][0].weight, parts()[0][0].weight)


def test_validation_columns_in_another_order_are_refused(data):
    frame = pytest.importorskip("pandas").DataFrame(data[0].numpy(), columns=list("abcd"))
    with pytest.raises(ValueError, match="columns"):
        fit(parts(), (frame, data[1]), validation=(frame[list("badc")], data[1]))


def test_a_plateau_in_max_mode_follows_the_accuracy(data):
    trained = parts()
    scheduler = optim.lr_scheduler.ReduceLROnPlateau(trained[2], "max")
    history = fit(trained, data, validation=data, scheduler=scheduler)
    assert scheduler.best == max(history.validation_accuracy)


def fit_square(inputs=None, **options):
    model = nn.Linear(4, 1)
    data = np.eye(4, dtype="f4") if inputs is None else inputs, np.ones((4, 1), "f4")
    optimizer = tn.optim.SGD(model.parameters(), lr=0.01)
    return tn.fit(model, nn.MSELoss(), optimizer, data, epochs=3, batch_size=2, **options)


@pytest.mark.parametrize(
    ("answer", "epochs"), [(17, 3), ("saved", 3), (True, 1), (np.True_, 1), (tn.tensor(True), 1)]
)
def test_only_a_boolean_from_the_callback_stops_training(answer, epochs):
    assert len(fit_square(after_epoch=lambda _: answer).loss) == epochs


def test_a_list_of_as_many_rows_as_features_is_one_input():
    assert len(fit_square(list(np.eye(4, dtype="f4"))).loss) == 3


def test_metrics_may_come_from_a_generator():
    assert len(fit_square(metrics=(f for f in [nn.functional.l1_loss])).curve("l1_loss")) == 3
