import numpy as np
import pytest

import tinygrad_nn as tn
from tests.helpers import assert_close, leaf
from tinygrad_nn.autograd import Function, GradcheckError, gradcheck, gradgradcheck, primitive


def cube(error=1.0):
    return primitive(lambda g, out, x: g * 3 * x**2 * error, name="cube")(lambda x: x**3)


class ScaledPair(Function):
    @staticmethod
    def forward(ctx, x, scale, y):
        grown = (x * scale).exp()
        ctx.save_for_backward(x, y, grown)
        ctx.scale = scale
        return grown, x * y

    @staticmethod
    def backward(ctx, by_grown, by_product):
        x, y, grown = ctx.saved_tensors
        return by_grown * grown * ctx.scale + by_product * y, None, by_product * x


@pytest.fixture
def x():
    return leaf([0.3, -0.7, 1.2], tn.float64)


def test_a_primitive_has_every_derivative_and_compiles(x):
    assert gradcheck(cube(), x)
    assert gradgradcheck(cube(), x)
    op = cube()
    assert_close(tn.compile(tn.func.grad(lambda x: op(x).sum()))(x), 3 * x**2)


def test_a_function_may_have_several_inputs_and_outputs(x):
    inputs = x, 0.5, leaf(2.0, tn.float64)
    assert gradcheck(ScaledPair.apply, inputs)
    assert gradgradcheck(ScaledPair.apply, inputs)


def test_gradcheck_rejects_a_rule_that_is_a_thousandth_wrong(x):
    assert not gradcheck(cube(1.001), x, raise_exception=False)
    with pytest.raises(GradcheckError, match="input 0"):
        gradcheck(cube(1.001), x)


def test_gradgradcheck_rejects_a_second_derivative_that_is_a_thousandth_wrong(x):
    square = primitive(lambda g, out, x: g * 2.002 * x)(np.square)
    op = primitive(lambda g, out, x: g * 3 * (square(x) if isinstance(x, tn.Tensor) else x**2))(
        lambda x: x**3
    )
    assert gradcheck(op, x)
    assert not gradgradcheck(op, x, raise_exception=False)


def test_gradcheck_refuses_float32():
    with pytest.raises(ValueError, match="float64"):
        gradcheck(tn.exp, leaf([1.0]))


def test_a_rule_of_the_wrong_shape_is_refused(x):
    with pytest.raises(ValueError, match=r"\(2,\).*\(3,\)"):
        primitive(lambda g, out, x: g[:2])(np.exp)(x).sum().backward()
