"""Derivatives of functions, rather than of tensors. They nest, and take lists and dicts too."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import autograd
from .autograd.graph import Node, ancestry
from .autograd.modes import enable_grad, grad_mode, mode
from .autograd.tensor import Tensor, tensor_from, wrap
from .ops.creation import zeros_like
from .ops.shapes import stack
from .tree import leaves, map_leaves, refill

AnyCallable = Callable[..., Any]
Argnums = int | tuple[int, ...]


def _is_live_leaf(node: Node) -> bool:
    return not node.parents and (node.owner is None or node.owner() is not None)


def vjp(func: AnyCallable, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`func(*primals)`, and a function from its gradient to the gradients of the primals."""
    outer = mode.grad_enabled

    def variable(x: Any) -> Tensor:
        x = tensor_from(x)
        return x.clone() if outer and x.requires_grad else wrap(x._value).requires_grad_()

    with enable_grad():
        variables = map_leaves(variable, primals)
        result = func(*map_leaves(Tensor.clone, variables))
    result, aux = result if has_aux else (result, None)
    inputs, outputs = leaves(variables), [tensor_from(y) for y in leaves(result)]
    # The results stay in the graph only if something outside this call may differentiate them.
    ours = {x._node for x in inputs}
    graph = ancestry(y._node for y in outputs if y._node)
    nested = outer and any(_is_live_leaf(node) and node not in ours for node in graph)

    def pullback(cotangents: Any) -> Any:
        pairs = [
            (y, g) for y, g in zip(outputs, leaves(cotangents), strict=True) if y.requires_grad
        ]
        seeds = [tensor_from(g, y.dtype) for y, g in pairs]
        create = mode.grad_enabled and (nested or any(g.requires_grad for g in seeds))
        grads = autograd.grad([y for y, _ in pairs], inputs, seeds, True, create, allow_unused=True)
        return refill(primals, [zeros_like(x) if g is None else g for x, g in zip(inputs, grads)])

    def released(tree: Any) -> Any:
        return map_leaves(lambda y: y.detach() if isinstance(y, Tensor) and not nested else y, tree)

    return (released(refill(result, outputs)), pullback, *([released(aux)] if has_aux else []))


def jvp(func: AnyCallable, primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
    """`func(*primals)` and its derivative along `tangents`: the pullback of the linear pullback."""
    result, pullback = vjp(func, *primals)
    _, pushforward = vjp(pullback, map_leaves(zeros_like, result))
    nested = any(tensor_from(x).requires_grad for x in leaves([result, tangents]))
    with grad_mode(mode.grad_enabled and nested):
        return result, pushforward(tangents)[0]


def _vjp_of_chosen(
    func: AnyCallable, argnums: Argnums, has_aux: bool, args: Any, kwargs: Any
) -> tuple[Any, ...]:
    positions = [argnums] if isinstance(argnums, int) else argnums

    def of_chosen(chosen: Any) -> Any:
        merged = list(args)
        for position, value in zip(positions, [chosen] if isinstance(argnums, int) else chosen):
            merged[position] = value
        return func(*merged, **kwargs)

    return vjp(of_chosen, map_leaves(args.__getitem__, argnums), has_aux=has_aux)


def grad_and_value(func: AnyCallable, argnums: Argnums = 0, has_aux: bool = False) -> AnyCallable:
    """A function that returns (gradient, value) of a scalar function."""

    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        value, pullback, *aux = _vjp_of_chosen(func, argnums, has_aux, args, kwargs)
        if getattr(value, "shape", None) != ():
            shape = getattr(value, "shape", type(value).__name__)
            raise ValueError(f"grad needs a scalar result, not {shape}: sum it, or use jacrev")
        return pullback(1.0)[0], (value, *aux) if has_aux else value

    return both


def grad(func: AnyCallable, argnums: Argnums = 0, has_aux: bool = False) -> AnyCallable:
    """A function that returns the gradient of a scalar function."""

    def gradient(*args: Any, **kwargs: Any) -> Any:
        found, value = grad_and_value(func, argnums, has_aux)(*args, **kwargs)
        return (found, value[1]) if has_aux else found

    return gradient


def jacrev(func: AnyCallable, argnums: Argnums = 0) -> AnyCallable:
    """A function that returns the Jacobian, of shape (*output, *input), one row at a time."""

    def jacobian(*args: Any, **kwargs: Any) -> Any:
        result, pullback = _vjp_of_chosen(func, argnums, False, args, kwargs)
        zeros = [zeros_like(y) for y in leaves(result)]
        template = pullback(zeros)[0]

        def block(k: int, y: Tensor) -> Any:
            count = y.numel()
            units = (np.eye(1, count, i).reshape(y.shape) for i in range(count))
            rows = [leaves(pullback([*zeros[:k], unit, *zeros[k + 1 :]])) for unit in units]
            columns = [
                (stack([row[i] for row in rows]) if rows else x.new_zeros(0)).reshape(
                    y.shape + x.shape
                )
                for i, x in enumerate(leaves(template))
            ]
            return refill(template, columns)

        return refill(result, [block(k, y) for k, y in enumerate(zeros)])

    return jacobian


def hessian(func: AnyCallable, argnums: Argnums = 0) -> AnyCallable:
    """A function that returns the matrix of second derivatives."""
    return jacrev(jacrev(func, argnums), argnums)
