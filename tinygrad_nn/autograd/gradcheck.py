"""Checks derivative rules against finite differences."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .backward import grad
from .modes import enable_grad
from .tensor import Tensor


class GradcheckError(RuntimeError):
    """A derivative disagrees with finite differences."""


def _flat_outputs(result: Any) -> list[Tensor]:
    outputs = result if isinstance(result, tuple | list) else [result]
    return [out.reshape(-1) for out in outputs if out is not None and out.dtype.kind == "f"]


def _tracked(inputs: Sequence[Any]) -> list[int]:
    return [i for i, x in enumerate(inputs) if isinstance(x, Tensor) and x.requires_grad]


@enable_grad()
def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-7,
    rtol: float = 1e-5,
    raise_exception: bool = True,
) -> bool:
    """Compare the Jacobian of `func(*inputs)` from the rules with that from central differences.

    The inputs that require a gradient are checked, and must be float64.
    """
    inputs = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    if not _tracked(inputs) or any(inputs[i].dtype != np.float64 for i in _tracked(inputs)):
        raise ValueError("gradcheck needs inputs with dtype=tn.float64 and requires_grad=True")
    for position in _tracked(inputs):
        derived = _derived_jacobian(func, inputs, position)
        measured, noise = _measured_jacobian(func, inputs, position, eps, derived.shape)
        wrong = np.argwhere(~np.isclose(derived, measured, rtol, atol + noise))
        if len(wrong) and raise_exception:
            row, column = wrong[0]
            raise GradcheckError(
                f"the derivative of output element {row} by element {column} of input {position} "
                f"is {derived[row, column]} by the rules, but measures {measured[row, column]}"
            )
        if len(wrong):
            return False
    return True


def _derived_jacobian(func: Callable[..., Any], inputs: list[Any], position: int) -> Any:
    x = inputs[position]
    outputs = _flat_outputs(func(*inputs))
    elements = [element for out in outputs for element in out]
    jacobian = np.zeros((len(elements), x.numel()))
    for row, element in zip(jacobian, elements):
        if element.requires_grad:
            (g,) = grad(element, x, retain_graph=True, allow_unused=True)
            row[:] = 0 if g is None else g.numpy().ravel()
    return jacobian


def _measured_jacobian(
    func: Callable[..., Any], inputs: list[Any], position: int, eps: float, shape: tuple[int, int]
) -> tuple[Any, Any]:
    """The Jacobian by central differences, and how far rounding alone can move each entry."""
    x = inputs[position]
    original = x._array

    def outputs_after(element: int, step: float) -> Any:
        moved = original.copy()
        moved.flat[element] += step
        x._storage.write(moved)  # in place, so that `func` may also reach x through a model
        try:
            return np.concatenate([[], *(out.numpy() for out in _flat_outputs(func(*inputs)))])
        finally:
            x._storage.write(original)

    jacobian, noise = np.zeros(shape), np.zeros(shape)
    for element in range(original.size):
        above, below = outputs_after(element, eps), outputs_after(element, -eps)
        jacobian[:, element] = (above - below) / (2 * eps)
        noise[:, element] = np.nan_to_num(np.spacing(np.abs(above))) / eps
    return jacobian, noise


@enable_grad()
@functools.wraps(gradcheck, assigned=(), updated=())  # it has the same signature
def gradgradcheck(func: Callable[..., Any], inputs: Any, **tolerances: Any) -> bool:
    """`gradcheck` for second derivatives: checks the backward pass as a function of its own."""
    inputs = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    random = np.random.default_rng(0)
    upstream = [
        Tensor(random.normal(size=out.shape), requires_grad=True)
        for out in _flat_outputs(func(*inputs))
    ]

    def gradients(*args: Any) -> Any:
        pairs = zip(_flat_outputs(func(*args[: len(inputs)])), args[len(inputs) :])
        used = [(out, g) for out, g in pairs if out.requires_grad]
        outputs, seeds = [out for out, _ in used], [g for _, g in used]
        wanted = [args[i] for i in _tracked(inputs)]
        return grad(outputs, wanted, seeds, create_graph=True, allow_unused=True)

    return bool(gradcheck(gradients, inputs + upstream, **tolerances))
