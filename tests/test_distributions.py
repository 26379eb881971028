import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, both_ways

WEIGHTS = np.array([[1.0, 3.0], [2.0, 2.0]])


@pytest.mark.parametrize("given", ["probs", "logits"])
def test_categorical_follows_pytorch(torch, given):
    ours, theirs = (
        lib.distributions.Categorical(**{given: lib.tensor(WEIGHTS)}) for lib in (tn, torch)
    )
    assert_close(ours.entropy(), theirs.entropy(), 1e-9)
    assert_close(ours.log_prob(tn.tensor([1, 0])), theirs.log_prob(torch.tensor([1, 0])), 1e-9)
    assert_close(ours.sample([5000]).double().mean(0), theirs.probs[:, 1], 0.02)


@pytest.mark.parametrize("method", ["log_prob", "entropy"])
def test_categorical_bounds_tiny_probabilities_as_pytorch_does(torch, method):
    def results(lib):
        probs = lib.tensor([0, 1e-12, 0.25, 0.75], requires_grad=True)
        arguments = [lib.arange(4)] if method == "log_prob" else []
        found = getattr(lib.distributions.Categorical(probs), method)(*arguments)
        return found, *lib.autograd.grad(found.sum(), probs)

    for ours, theirs in zip(results(tn), results(torch)):
        assert_close(ours, theirs, 1e-5)


def test_the_mode_of_a_coin_is_its_likelier_side():
    assert_close(tn.distributions.Bernoulli(tn.tensor([0.2, 0.5, 0.9])).mode, [0, np.nan, 1])


def gaussian(kinds, a, b):
    return kinds.MultivariateNormal(a, b @ b.mT + b[0].exp().diag())


KINDS = {
    "Normal": lambda kinds, a, b: kinds.Normal(a, b.exp()),
    "Normal of a number": lambda kinds, a, b: kinds.Normal(a * b, 2),
    "Bernoulli": lambda kinds, a, b: kinds.Bernoulli((a * b).sigmoid()),
    "Bernoulli of logits": lambda kinds, a, b: kinds.Bernoulli(logits=a * b),
    "Uniform": lambda kinds, a, b: kinds.Uniform(-a.abs(), b.abs()),
    "Categorical": lambda kinds, a, b: kinds.Categorical(logits=a * b),
    "Independent": lambda kinds, a, b: kinds.Independent(kinds.Normal(a, b.exp()), 1),
    "MultivariateNormal": gaussian,
}
PARAMETERS = np.array([0.3, -0.8]), np.array([[0.5, -0.2], [0.1, 0.9]])


@both_ways
@pytest.mark.parametrize("name", KINDS)
def test_values_and_gradients_follow_pytorch(torch, prepare, name):
    draws = KINDS[name](tn.distributions, *map(tn.tensor, PARAMETERS)).sample((3,)).numpy()

    def results(lib, a, b, value):
        kinds = lib.distributions
        p, q = KINDS[name](kinds, a, b), KINDS[name](kinds, 2 * a, 1.5 * b)
        found = [p.log_prob(value), p.entropy(), kinds.kl_divergence(p, q)]
        return *found, *lib.autograd.grad(sum(x.sin().sum() for x in found), (a, b))

    ours, theirs = (
        run(lambda *xs, lib=lib: results(lib, *xs))(
            *(lib.tensor(x, requires_grad=True) for x in PARAMETERS), lib.tensor(draws)
        )
        for lib, run in ((tn, prepare), (torch, lambda f: f))
    )
    for x, expected in zip(ours, theirs):
        assert_close(x, expected, 1e-9)


@pytest.mark.parametrize("name", sorted(KINDS.keys() - {"Categorical"}))
def test_draws_have_pytorchs_mean_and_deviation(torch, name):
    ours, theirs = (
        KINDS[name](lib.distributions, *(lib.tensor(x, requires_grad=True) for x in PARAMETERS))
        for lib in (tn, torch)
    )
    draws = ours.sample((20_000,))
    assert not draws.requires_grad
    assert ours.has_rsample == theirs.has_rsample
    assert not ours.has_rsample or ours.rsample().requires_grad
    for found, expected in ((draws.mean(0), "mean"), (draws.std(0), "stddev")):
        assert_close(getattr(ours, expected), getattr(theirs, expected))
        assert_close(found, getattr(theirs, expected), 0.04)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda kinds: kinds.Normal(0, -1), "scale above 0, but got -1"),
        (lambda kinds: kinds.Bernoulli(1.5), "from 0 to 1"),
        (lambda kinds: kinds.Uniform(0, 1).log_prob(2.0), "from low to high"),
        (lambda kinds: kinds.Categorical([0.5, 0.5]).log_prob(2), "classes from 0 to 1"),
        (lambda kinds: kinds.MultivariateNormal(tn.zeros(2), -tn.eye(2)), "positive definite"),
    ],
)
def test_bad_parameters_and_values_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make(tn.distributions)
