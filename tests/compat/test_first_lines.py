"""What scripts write before they train: devices, dtypes, keywords and printing."""

import pickle

import numpy as np
import pytest

import tinygrad_nn as tn
from tinygrad_nn import nn


@pytest.fixture
def restored():
    yield
    tn.set_default_dtype(tn.float32)
    tn.set_printoptions(profile="default")


def test_a_script_finds_only_the_cpu():
    places = tn.cuda, tn.mps, tn.accelerator, tn.backends.mps, tn.backends.cudnn, tn.distributed
    assert not any(place.is_available() for place in places)
    x, layer = tn.ones(2), nn.Linear(2, 2)
    assert x.to(tn.device("cpu"), non_blocking=True).pin_memory().tolist() == [1, 1]
    assert layer.to(x.device, non_blocking=True) is layer and not x.is_cuda
    gpu = tn.device("cuda", 1)
    assert (gpu.type, gpu.index, tn.device("cuda").index) == ("cuda", 1, None)
    uses = lambda: x.to(gpu), lambda: layer.to(gpu), lambda: tn.ones(1, device=gpu)
    for move in x.cuda, layer.cuda, lambda: x.to("cuda"), lambda: x.to(0), *uses:
        with pytest.raises((RuntimeError, ValueError), match=r"CPU|cpu"):
            move()


def test_the_default_dtype_reaches_floats_factories_layers_and_replays(restored):
    def made():
        floats = tn.tensor(0.1), tn.Tensor([1]), tn.arange(2) / 2, tn.arange(2).exp()
        return [*floats, tn.arange(2) * 0.5, tn.zeros(1), tn.eye(1), tn.randn(1), tn.arange(1.0)]

    compiled = tn.compile(made)
    for dtype in tn.float32, tn.float64, tn.float32:
        tn.set_default_dtype(dtype)
        assert tn.get_default_dtype() == nn.Linear(1, 1).weight.dtype == dtype
        assert {x.dtype for _ in range(4) for x in (*made(), *compiled())} == {dtype}


def test_typed_classes_make_convert_and_recognise():
    x = tn.DoubleTensor([1, 2])
    assert isinstance(x, tn.DoubleTensor) and not isinstance(x, tn.FloatTensor)
    assert x.type() == "torch.DoubleTensor" and x.new(2, 3).shape == (2, 3)
    assert x.type(tn.ByteTensor).dtype == x.type("torch.ByteTensor").dtype == tn.uint8


def test_functions_take_pytorchs_keywords():
    x, out = tn.tensor([1.0, 2.0]), tn.zeros(2)
    head = out[:1]
    assert tn.mul(input=x, other=x, out=out) is out
    assert (out.tolist(), head.tolist()) == ([1, 4], [1])
    assert tn.ones(3, out=tn.LongTensor()).tolist() == [1, 1, 1]
    assert tn.max(input=x, dim=0, out=(tn.zeros(()), tn.LongTensor())).indices.item() == 1
    assert pickle.loads(pickle.dumps(tn.exp)) is tn.exp
    with pytest.raises(ValueError, match="out= must be empty or of shape"):
        tn.exp(x, out=tn.zeros(3))
    with pytest.raises(TypeError, match="does not fit"):
        tn.exp(x, out=tn.LongTensor(2))


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (lambda: tn.sparse_coo_tensor, "sparse tensors are left out"),
        (lambda: tn.ones(1).to_sparse(), "sparse tensors are left out"),
        (lambda: tn.cfloat, "complex numbers are left out"),
        (lambda: tn.onnx, "ONNX is left out"),
        (lambda: tn.ones(1, dtype=tn.bfloat16), "half-precision"),
        (lambda: nn.Linear(1, 1).half(), "half-precision"),
        (lambda: tn.autocast("cpu").__enter__(), "half-precision"),
        (lambda: nn.Linear(1, 1).share_memory(), "several processes is left out"),
        (lambda: tn.ones(1).share_memory_(), "several processes is left out"),
        (lambda: tn.distributed.init_process_group, "several processes is left out"),
        (lambda: tn.serialization, "builds no objects"),
        (lambda: nn.Linaer, "nn.Linaer is not available"),
        (lambda: tn.optim.Adamw, "optim.Adamw is not available"),
    ],
)
def test_what_is_missing_says_so(use, words):
    with pytest.raises((TypeError, AttributeError, NotImplementedError), match=words):
        use()


def test_wrappers_that_are_off_leave_a_step_as_it_is():
    model = tn.compile(mode="max-autotune")(nn.DataParallel(tn.jit.script(nn.Linear(1, 1))))
    bias, scaler = model.module.bias, tn.cuda.amp.GradScaler()
    before = bias.item()
    with tn.autocast("cpu", enabled=False):
        scaler.scale(model(tn.autograd.Variable(tn.ones(1))).sum()).backward()
    scaler.step(tn.optim.SGD([bias], 0.5))
    assert bias.item() == pytest.approx(before - 0.5)


def test_keywords_that_pytorch_has_retired_are_accepted():
    x = tn.autograd.Variable(tn.tensor([3.0]), requires_grad=True, volatile=False)
    assert tn.autograd.grad(x**2, x, only_inputs=True)[0].item() == 6
    assert x.grad is None


@pytest.mark.parametrize("name", ["jacobian", "hessian"])
@pytest.mark.parametrize("create_graph", [False, True])
def test_functional_derivatives_match_pytorch(torch, name, create_graph):
    def found(lib):
        derivative = getattr(lib.autograd.functional, name)
        x, y = lib.tensor([1.0, 2.0], requires_grad=True), lib.tensor([3.0])
        alone = derivative(lambda x: (x**3).sum(), x, create_graph)
        both = derivative(lambda x, y: (x**3 * y**2).sum(), (x, y), create_graph)
        parts = both if name == "jacobian" else [*both[0], *both[1]]
        return alone.requires_grad, [part.tolist() for part in (alone, *parts)]

    assert found(tn) == found(torch)


def test_normal_has_a_deviation_of_one_by_default():
    assert tn.normal(tn.zeros(10_000)).std().item() == pytest.approx(1, abs=0.03)


def test_the_initial_seed_repeats_the_stream():
    seed, first = tn.seed(), tn.rand(3)
    assert tn.initial_seed() == seed
    tn.manual_seed(seed)
    assert tn.equal(tn.rand(3), first)


@pytest.mark.parametrize(
    "values",
    [2.5, 7, [1.0, 20.0], [0.5, -1.25], [1e-5, 1.0], [1.0, 5000.0], [np.nan, 0.0, 1.5], [], [[]]]
    + [[True, False], [[1, -20], [3, 4]], np.arange(2000).tolist(), (np.arange(40) / 7).tolist()]
    + [(np.arange(n).reshape(2, -1, 20) / 7 + 1).tolist() for n in (80, 2000)],
)
def test_a_tensor_prints_as_in_pytorch(torch, values):
    assert repr(tn.tensor(values)) == repr(torch.tensor(values))


def test_print_options_and_parameters(restored):
    tn.set_printoptions(precision=2, sci_mode=False)
    shown = repr(nn.Parameter(tn.tensor([1e-5, 1.0])))
    assert shown == "Parameter containing:\ntensor([0.00, 1.00], requires_grad=True)"


def test_next_functions_lead_back_through_the_graph():
    hidden = tn.ones(2, requires_grad=True).exp()
    assert (tn.ones(2) * hidden).grad_fn.next_functions == ((None, 0), (hidden.grad_fn, 0))
    ((leaf, _),) = hidden.grad_fn.next_functions
    assert leaf.next_functions == ()


def test_members_are_found_by_dotted_name():
    model = nn.Sequential(nn.Linear(1, 1), nn.BatchNorm1d(1))
    assert model.get_parameter("0.bias") is model.get_submodule("0").bias
    assert model.get_buffer("1.running_var") is model._modules["1"].running_var
    assert next(model.named_parameters(prefix="net"))[0] == "net.0.weight"
    with pytest.raises(AttributeError, match="no parameter called '2'"):
        model.get_parameter("2")


def test_a_backward_hook_sees_and_replaces_what_pytorchs_does(torch):
    def run(lib):
        seen, layer = [], lib.nn.Tanh()

        def hook(module, grad_input, grad_output):
            seen.extend(grad_input[0].tolist() + grad_output[0].tolist())
            return (grad_input[0] * 2,)

        handle = layer.register_full_backward_hook(hook)
        x = lib.tensor([0.5, -1.0], requires_grad=True)
        (layer(layer(x)) * 3 + x).sum().backward()
        handle.remove()
        layer(x).sum().backward()
        return seen + x.grad.tolist()

    assert run(tn) == pytest.approx(run(torch), rel=1e-5)
