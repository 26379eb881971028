import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, assert_same
from tinygrad_nn import nn, optim


def tied():
    model = nn.Sequential(nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False))
    model[1].weight = model[0].weight
    return model


def test_layers_in_plain_containers_are_found():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.stack = [
                nn.Linear(1, 1, False),
                {"inner": (nn.Dropout(), nn.Parameter(tn.ones(1)))},
            ]
            self.register_buffer("scratch", tn.ones(1), persistent=False)

    net = Net().eval()
    assert list(net.state_dict()) == ["stack.1.inner.1", "stack.0.weight"]
    assert not net.stack[1]["inner"][0].training


def test_a_tied_weight_is_updated_once_and_stays_tied_after_loading(tmp_path):
    model = tied()
    model(tn.ones(2)).sum().backward()
    expected = model[0].weight - 0.1 * model[0].weight.grad
    optim.SGD(model.parameters(), lr=0.1).step()
    tn.save(model.state_dict(), tmp_path / "model")
    again = tied()
    again.load_state_dict(tn.load(tmp_path / "model"))
    assert again[0].weight is again[1].weight
    assert_close(again[1].weight, expected)


@pytest.mark.parametrize("name", ["0.weight", "1.weight"])
def test_a_tied_weight_needs_one_of_its_names(name):
    model = tied()
    assert model.load_state_dict({name: tn.eye(2)}) == ([], [])
    assert_same(model[1].weight, tn.eye(2))
    with pytest.raises(RuntimeError, match=r"0\.weight is missing; 1\.weight is missing"):
        model.load_state_dict({})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("bias"), "bias is missing"),
        (lambda state: state.update(extra=tn.ones(1)), "extra is not in the model"),
        (lambda state: state.update(bias=tn.ones(5)), r"bias has shape \(5,\).*\(3,\)"),
    ],
)
def test_a_failed_load_names_the_key_and_changes_nothing(change, message):
    model, state = nn.Linear(2, 3), nn.Linear(2, 3).state_dict()
    before = model.weight.numpy()
    change(state)
    with pytest.raises(RuntimeError, match=message):
        model.load_state_dict(state)
    assert_same(model.weight, before)


def test_a_state_dict_keeps_its_values_but_writes_the_model():
    model = nn.Linear(2, 1)
    state, before = model.state_dict(), model.weight.tolist()
    model.weight.data.zero_()
    state["bias"].fill_(9)
    assert state["weight"].tolist() == before
    assert model.bias.item() == 9


def test_hooks_apply_and_repr():
    model = nn.Sequential(nn.Linear(2, 1), nn.ReLU()).apply(
        lambda m: isinstance(m, nn.Linear) and [nn.init.ones_(p) for p in m.parameters()]
    )
    handle = model[0].register_forward_hook(lambda module, args, output: output * 10)
    assert model(tn.ones(2)).item() == 30
    handle.remove()
    assert model(tn.ones(2)).item() == 3
    assert repr(model).splitlines()[1] == "  (0): Linear(in_features=2, out_features=1, bias=True)"


def test_pre_hooks_registration_and_resetting():
    layer = nn.Linear(2, 1)
    layer.register_parameter("bias", None)
    nn.init.zeros_(layer.weight)
    layer.reset_parameters()
    layer.register_forward_pre_hook(lambda module, args: 2 * args[0])
    assert layer.weight.all()
    assert_close(layer(tn.ones(2)), 2 * layer.weight.sum(1))


def test_a_parameter_cannot_be_replaced_by_a_plain_tensor():
    layer = nn.Linear(1, 1)
    with pytest.raises(TypeError, match="would not be trained"):
        layer.weight = layer.weight * 2


def test_dropout_drops_and_rescales_only_in_training():
    layer, x = nn.Dropout(0.25), tn.ones(100_000)
    values, counts = np.unique(layer(x).numpy(), return_counts=True)
    assert_close(values, [0, 4 / 3])
    assert counts[0] == pytest.approx(25_000, rel=0.02)
    assert_same(layer.eval()(x), x)


def test_a_large_batch_is_convolved_in_parts_with_the_same_result():
    layer, x = nn.Conv2d(2, 3, 5), tn.rand(150, 2, 28, 28)
    with tn.no_grad():
        in_parts = layer(x)
    assert_close(in_parts, layer(x))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: nn.Linear(784, 3)(tn.ones(5, 28, 28)), r"784.*\(5, 28, 28\).*Flatten"),
        (lambda: nn.Conv2d(1, 3, 3)(tn.ones(5, 28, 28)), "unsqueeze"),
        (lambda: nn.Conv2d(1, 3, 5)(tn.ones(1, 1, 4, 4)), "does not fit"),
        (lambda: nn.BatchNorm1d(3)(tn.ones(1, 3)), "more than one value"),
        (lambda: nn.BCELoss()(tn.tensor([2.0]), tn.ones(1)), "sigmoid"),
        (
            lambda: nn.CrossEntropyLoss()(tn.ones(2, 3), tn.ones(2, 1).long()),
            r"\(2,\), not \(2, 1\)",
        ),
        (lambda: nn.Dropout(1.5), "1.5"),
        (lambda: nn.BCELoss(tn.ones(3))(tn.ones(3, 1), tn.ones(3, 1)), "stretch"),
    ],
)
def test_bad_input_is_explained(action, message):
    with pytest.raises(ValueError, match=message):
        action()
