"""A plain loop goes native by itself, with NumPy's results up to rounding."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, leaf, taped
from tests.tape.loops import Loop, compare_with_numpy
from tinygrad_nn import nn, optim
from tinygrad_nn.nn import functional as F

ROUNDS = []


def a_round(function):
    ROUNDS.append(function)
    return function


def once(loop, make):
    """Something that a script would make before its loop."""
    if not hasattr(loop, "extra"):
        loop.extra = make()
    return loop.extra


@a_round
def item_after_the_step(loop, i):
    return loop.learn(loop.loss()).item()


@a_round
def item_everywhere(loop, i):
    loss = loop.loss()
    first = loss.item()
    loop.optimizer.zero_grad()
    loss.backward()
    second = loop.model[0].weight.grad.norm().item()
    loop.optimizer.step()
    return first, second, loss.item()


@a_round
def item_now_and_then(loop, i):
    loss = loop.loss()
    return loss.item() if i % 2 else 0.0, loop.learn(loss)


@a_round
def a_branch_on_a_value(loop, i):
    loss = loop.loss()
    return loop.learn(loss * 2 if loss > 100 * (i % 2) else loss.sqrt())


@a_round
def clipping(loop, i):
    loop.optimizer.zero_grad()
    loop.loss().backward()
    norm = nn.utils.clip_grad_norm_(loop.model.parameters(), 0.1)
    loop.model[0].weight.grad.clamp_(-0.02, 0.02)
    loop.optimizer.step()
    return norm


@a_round
def a_scheduler(loop, i):
    scheduler = once(loop, lambda: optim.lr_scheduler.OneCycleLR(loop.optimizer, 0.5, 20))
    loss = loop.learn(loop.loss() * (1 + i / 7))
    scheduler.step()
    return loss


@a_round
def accumulation(loop, i):
    for _ in range(3):
        (loop.loss() / 3).backward()
    loop.optimizer.step()
    loop.optimizer.zero_grad(set_to_none=i % 2 == 0)
    return 0


@a_round
def two_optimisers(loop, i):
    critic, adam = once(loop, lambda: (net := nn.Linear(3, 1), optim.Adam(net.parameters())))
    fake = loop.model(loop.batch()[0])
    adam.zero_grad()
    critic(fake.detach()).square().mean().backward()
    adam.step()
    return loop.learn(-critic(fake).mean()), critic.weight.clone()


@a_round
def updates_through_data(loop, i):
    loop.loss().backward()
    for p in loop.model.parameters():
        p.data -= 0.1 / (1 + i) * p.grad
        p.grad.zero_()
    return 0


@a_round
def updates_under_no_grad(loop, i):
    loss = loop.loss()
    loss.backward()
    with tn.no_grad():
        for p in loop.model.parameters():
            p -= 0.1 * p.grad
            p.grad = None
    return loss.item()


@a_round
def second_derivatives(loop, i):
    x = loop.batch()[0].requires_grad_()
    (slope,) = tn.autograd.grad(loop.model(x).sum(), x, create_graph=True)
    return loop.learn(slope.square().mean()), x.grad


@a_round
def a_short_last_batch(loop, i):
    return [loop.learn(loop.loss(size)).item() for size in (8, 8, 3)]


@a_round
def inference_without_reads(loop, i):
    with tn.no_grad():
        return loop.model(loop.batch()[0]).softmax(1)


@a_round
def values_kept_from_earlier_steps(loop, i):
    weight = loop.model[0].weight
    kept = weight.numpy(), weight.clone(), weight.detach()[0].clone(), loop.model.state_dict()
    return kept, loop.learn(loop.loss()), weight.grad, weight.detach().t()


@a_round
def a_moving_average_and_a_running_total(loop, i):
    average, total = once(loop, lambda: (copy.deepcopy(loop.model), tn.zeros(())))
    total += loop.learn(loop.loss())
    for name, v in average.state_dict().items():
        v.mul_(0.9).add_(0.1 * loop.model.state_dict()[name])
    return average.state_dict(), total.item()


@a_round
def refilled_buffers(loop, i):
    x, y = once(loop, lambda: (np.zeros((8, 4), np.float32), np.zeros(8, int)))
    x[:], y[:] = (part.numpy() for part in loop.batch())
    logits = loop.model(tn.from_numpy(x))
    loss = F.cross_entropy(logits, tn.from_numpy(y)) + logits[np.arange(8), y].mean() / 8
    x[:], y[:] = 0, 0
    return loop.learn(loss)


@a_round
def norms_dropout_and_a_carried_state(loop, i):
    layers, state = once(loop, lambda: ((nn.BatchNorm1d(3), nn.GRUCell(3, 3)), [tn.zeros(8, 3)]))
    h = layers[1](F.dropout(layers[0](loop.model(loop.batch()[0])), 0.3), state[0])
    state[0] = h.detach()
    return loop.learn(h.square().mean()), layers[0].running_var.clone()


@a_round
def a_mask_and_writes(loop, i):
    out = loop.model(loop.batch()[0])
    out[0] = 0
    out[:, 1].mul_(2)
    return loop.learn(out[tn.arange(8) % 2 == 0].square().mean())


@a_round
def hooks(loop, i):
    events = []
    out = loop.model(loop.batch()[0])
    out.register_hook(lambda g: events.append(g.sum().item()) or g * i / 10)
    loss = out.square().mean()
    assert not events
    loop.optimizer.zero_grad()
    loss.backward()
    assert len(events) == 1
    loop.optimizer.step()
    return events


@a_round
def a_function(loop, i):
    events = []

    class Scaled(tn.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            events.append(1)
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(ctx, g):
            events.append(2)
            return g * ctx.saved_tensors[0] * i / 10

    loss = Scaled.apply(loop.loss())
    assert events == [1]
    return loop.learn(loss), events


@a_round
def a_users_primitive(loop, i):
    events = once(loop, list)
    op = vars(loop).setdefault(
        "op",
        tn.autograd.primitive(lambda g, out, x: events.append(2) or g / len(events))(
            lambda x: events.append(1) or x + len(events)
        ),
    )
    loss = op(loop.loss())
    assert len(events) == 2 * i + 1
    return loop.learn(loss), len(events)


@a_round
def a_users_optimiser(loop, i):
    class Counting(optim.SGD):
        calls = 0

        def update(self, p, g, state, group):
            self.calls += 1
            return p - g / (10 + self.calls)

    loop.optimizer = once(loop, lambda: Counting(loop.model.parameters()))
    loss = loop.learn(loop.loss())
    assert loop.optimizer.calls == 4 * (i + 1)
    return loss


@a_round
def a_retained_gradient_and_graph(loop, i):
    hidden = loop.model[0](loop.batch()[0])
    hidden.retain_grad()
    loss = hidden.tanh().square().mean()
    loss.backward(retain_graph=True)
    return loop.learn(loss), hidden.grad


@a_round
def copies_of_pending_values(loop, i):
    out = loop.model(loop.batch()[0])
    copies = copy.deepcopy(out.detach()), pickle.loads(pickle.dumps(out.detach() + 1))
    return copies, loop.learn(out.square().mean())


@a_round
def another_thread_reads(loop, i):
    loss = loop.loss()
    with ThreadPoolExecutor(1) as pool:
        doubled = pool.submit(lambda: (loss * 2).item()).result()
    return doubled, loop.learn(loss)


@pytest.mark.parametrize("round_of", ROUNDS)
def test_a_loop_goes_native_with_numpys_results(impatient, round_of):
    compare_with_numpy(round_of, impatient)


def test_with_default_settings_a_small_loop_is_native_within_a_thousand_steps(native):
    compare_with_numpy(item_after_the_step, native, rounds=1000)
    assert native.programs <= 2


def test_a_read_between_forward_and_backward_of_large_activations(impatient):
    def round_of(loop, i):
        if i == 0:
            convolutions = nn.Conv2d(4, 4, 5), nn.Tanh(), nn.AvgPool2d(7)
            loop.model = nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(64, 3))
            loop.optimizer = optim.SGD(loop.model.parameters(), 0.05)
        out = loop.model(tn.randn(8, 4, 32, 32))
        loss = F.cross_entropy(out, tn.randint(3, (8,)))
        return loss.item(), loop.learn(loss), out.argmax(1)

    compare_with_numpy(round_of, impatient, rounds=8, warm=2)


def test_threads_train_side_by_side(impatient):
    def trained(loop, x, y):
        return [loop.learn(F.cross_entropy(loop.model(x), y)).item() for _ in range(40)]

    jobs = [(loop := Loop(), *loop.batch()) for _ in range(3)]
    twins = copy.deepcopy(jobs)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(trained, *zip(*jobs)))
    assert impatient.runs > 60
    tn.set_execution("numpy")
    assert_close(results, [trained(*job) for job in twins], 2e-5)


def test_a_value_outlives_the_thread_that_put_it_off(impatient):
    w, results = leaf([1.0, 2.0]), []

    def work():
        for i in range(6):
            results.append((w * i).sum())
            if i < 5:
                results[-1].item()

    thread = threading.Thread(target=work)
    thread.start(), thread.join()
    results[-1].backward()
    assert (results[-1].item(), w.grad.tolist()) == (15, [5, 5])


@pytest.mark.parametrize("show", [lambda x: str(tn.explain(x)), repr])
def test_a_warm_loop_is_shown_like_any_other(impatient, show):
    shown = []
    for way in ("numpy", "auto"):
        tn.set_execution(way)
        tn.manual_seed(0)
        loop = Loop()
        for _ in range(5):
            loop.learn(loop.loss())
        shown.append(show(loss := loop.loss()))
        assert loop.learn(loss).isfinite()
    assert impatient.runs and shown[0] == shown[1]


def test_a_warm_loop_can_be_drawn(impatient):
    pytest.importorskip("graphviz")
    loop, drawn = Loop(), []
    for _ in range(6):
        drawn.append(len(tn.draw(loss := loop.loss()).source.splitlines()))
        loop.learn(loss)
    assert impatient.runs and len(set(drawn)) == 1


@pytest.mark.parametrize(
    ("function", "one", "other"),
    [
        (lambda x, n: (x > 0).long() * n, 2, 2.0),
        (lambda x, n: (x > 0).long() ** n, 2, 2.0),
        (lambda x, n: 1 / (x.abs() * n), 0.0, -0.0),
        (lambda x, n: x[n], 1, True),
        (lambda x, n: x[n:], 1, 2),
        (lambda x, n: (x > 0).long().clamp(n, None), 1, 1.0),
        (lambda x, n: F.pad((x > 0).long(), (1, 1), value=n), 1, 2),
        (lambda x, n: 1 / F.pad(x, (1, 1), value=n), 0.0, -0.0),
        (lambda x, n: F.leaky_relu(x, n), 0.1, 0.2),
        (lambda x, n: x.sum(0, keepdim=n), False, True),
    ],
)
@np.errstate(all="ignore")
def test_arguments_that_compare_equal_or_nearly_so_are_told_apart(impatient, function, one, other):
    def round_of(loop, i):
        with tn.no_grad():
            y = function(loop.model(loop.batch()[0]), one if i < 4 else other)
        return y.numpy()

    compare_with_numpy(round_of, impatient, rounds=9, warm=2)


def test_a_layers_result_shares_the_same_way_on_the_tape(execution):
    def written(way):
        execution(way)
        y = F.layer_norm(tn.arange(6.0).reshape(2, 3).t(), (2,))
        y.reshape(-1)[0] = 9
        return y

    assert_close(written("numpy"), written("auto"))


@pytest.mark.parametrize("function", [tn.exp, tn.argmax, lambda x: (x.long() + 1) // 2])
def test_the_forced_tape_of_these_tests_runs_native_code(native, function):
    x = tn.arange(3.0)
    assert_close(taped(lambda: function(x) * 2)(), function(x) * 2)
    assert native.runs


def test_binary_cross_entropy_of_a_sigmoid_keeps_a_step_in_one_program(impatient):
    layer, x = nn.Linear(3, 1), tn.rand(4, 3)
    optimizer = optim.SGD(layer.parameters())
    for _ in range(5):
        optimizer.zero_grad()
        F.binary_cross_entropy(layer(x).sigmoid().view(-1), tn.ones(4)).backward()
        optimizer.step()
    assert impatient.programs == 1
    changed = layer(x).sigmoid()
    changed.data += 1
    with pytest.raises(ValueError, match="between 0 and 1"):
        F.binary_cross_entropy(changed, tn.ones(4, 1))
