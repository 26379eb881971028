"""The backward pass: the chain rule, from the youngest node to the oldest."""

import functools
import heapq
from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

from ..arrays import Array, Axes, Shape, cast, is_concrete, scatter_add, total
from .graph import Node, Patch, ancestry
from .modes import mode, recording
from .primitive import has_nan, primitive
from .tensor import Tensor, as_tensor, method, wrap

Tensors = Tensor | Sequence[Tensor]


@np.errstate(all="ignore")  # a rule may divide by zero in a branch that it then discards
def backpropagate(
    seeds: Sequence[tuple[Node, Array]],
    values_of: Callable[[Node], Sequence[Array]],
    arrive: Callable[[Node, Array], Array],
    within: Container[Node] | None = None,
) -> None:
    """Send gradients back through the graph, or through the nodes `within`.

    The rules run on `values_of(node)`, which may be any kind of array. The whole gradient of
    each of those nodes (by default, of each that has hooks or keeps it) passes through `arrive`.
    """
    sums: dict[Node, Array] = {}
    patches: dict[Node, tuple[Array, list[Patch]]] = {}
    queue: list[tuple[int, Node]] = []
    hunting_nans = mode.hunting_nans

    def send(node: Node, g: Array, value: Array) -> None:
        if node not in sums:
            heapq.heappush(queue, (node.age, node))
        earlier = sums.setdefault(node)
        if type(g) is Patch:
            patches.setdefault(node, (value, []))[1].append(g)
            return
        if getattr(g, "shape", None) != value.shape or g.dtype is not value.dtype:
            g = _fitted(g, value)
        sums[node] = g if earlier is None else earlier + g

    for node, g in seeds:
        send(node, g, g)
    while queue:  # all that used a node are younger, so its sum is complete when its turn comes
        node = heapq.heappop(queue)[1]
        if node in patches:
            value, found = patches.pop(node)
            pieces, indices = zip(*found)
            send(node, scatter_add(*pieces, indices=indices, shape=value.shape), value)
        g = sums.pop(node)
        if node.keeper or node.hooks or within is not None:
            g = arrive(node, g)
        values = None
        for position, parent in enumerate(node.parents):
            if parent is not None and (within is None or parent in within):
                values = values or values_of(node)
                result = node.op.rule(position)(g, *values, **node.options)
                if hunting_nans:
                    _check(node, g, result)
                send(parent, result, values[position + 1])


def _check(node: Node, g: Array, result: Array) -> None:
    if type(result) is not Patch and has_nan(result) and not has_nan(g):
        name = node.op.name
        raise RuntimeError(f"the derivative of {name} made a NaN in backward.\n  {node.origin}")


def _fitted(g: Array, value: Array) -> Array:
    """Give a gradient the shape and dtype of its value, by summing over what was broadcast."""
    shape = value.shape
    if not hasattr(g, "shape"):
        g = np.full(shape, g, value.dtype)
    if g.shape != shape:
        g = total(g, axis=_broadcast_axes(shape, g.shape))
        g = g if g.shape == shape else g.reshape(shape)
    return g if g.dtype == value.dtype else cast(g, value.dtype)


@functools.lru_cache(1024)
def _broadcast_axes(shape: Shape, full: Shape) -> Axes:
    extra = len(full) - len(shape)
    if extra < 0 or any(n not in (1, m) for n, m in zip(shape, full[extra:])):
        raise ValueError(f"a rule gave a gradient of shape {full} for a value of {shape}")
    return (*range(extra), *(extra + i for i, n in enumerate(shape) if n != full[extra + i]))


def _gradients(
    outputs: Tensors, upstream: Any, inputs: set[Node] | None, retain: bool | None, create: bool
) -> dict[Node, Tensor]:
    """The gradients of `inputs`, or by default of every node that keeps one."""
    outputs = _listed(outputs)
    upstream = [None] * len(outputs) if upstream is None else _listed(upstream)
    seeds = [_seed(out, g, create) for out, g in zip(outputs, upstream, strict=True)]
    found: dict[Node, Array] = {}

    def values_of(node: Node) -> Sequence[Array]:
        if node.spent:
            raise RuntimeError(node.spent)
        values = node.values
        if not (create if retain is None else retain):
            node.release()
        return list(map(wrap, values, (node, *node.parents))) if create else values

    def arrive(node: Node, g: Array) -> Array:
        for hook in node.hooks:
            g = _hooked(hook, g, create)
        if node.keeper if inputs is None else node in inputs:
            found[node] = g
        return g

    within = None if inputs is None else _descendants(inputs, [node for node, _ in seeds])
    recording(create)(backpropagate)(seeds, values_of, arrive, within)
    if create:
        with recording(True):
            return {node: as_tensor(g).clone() for node, g in found.items()}
    taken = {id(_memory(g)) for _, g in seeds}
    return {node: wrap(_unshared(g, taken)) for node, g in found.items()}


def _listed(tensors: Any) -> list[Any]:
    return list(tensors) if not hasattr(tensors, "shape") else [tensors]


def _seed(output: Tensor, g: Any, create: bool) -> tuple[Node, Array]:
    node = output._recorded("backward()")
    if g is None:
        if output._array.size != 1:
            raise RuntimeError(
                f"backward() needs a scalar, but this tensor has shape {output.shape}. Reduce it "
                "with .sum() or .mean(), or pass a gradient of that shape."
            )
        value = output._array
        one = (
            np.array(1, value.dtype, ndmin=value.ndim)
            if is_concrete(value)
            else np.ones_like(value)
        )
        return node, wrap(one) if create else one
    g = as_tensor(g, output.dtype)
    if g.shape != output.shape:
        raise ValueError(f"the gradient has shape {g.shape}, but the output has {output.shape}")
    return node, g if create else g._array


def _hooked(hook: Callable[[Tensor], Any], g: Array, create: bool) -> Array:
    given = as_tensor(g).clone() if create else wrap(g)
    result = hook(given)
    result = given if result is None else as_tensor(result, g.dtype)
    if result.shape != g.shape:
        raise ValueError(f"a hook turned a gradient of shape {g.shape} into {result.shape}")
    return result if create else result._array


def _descendants(inputs: set[Node], roots: Sequence[Node]) -> set[Node]:
    found = set(inputs)
    for node in ancestry(roots):
        unknown = node.op and not node.parents  # a compiled result may depend on anything
        if unknown or not found.isdisjoint(node.parents):
            found.add(node)
    return found


def _memory(g: Array) -> object:
    return g.base if type(g) is np.ndarray and g.base is not None else g


def _unshared(g: Array, taken: set[int]) -> Array:
    if type(g) is np.ndarray and (id(_memory(g)) in taken or not g.flags.writeable):
        return g.copy()
    taken.add(id(_memory(g)))
    return g


@method
def backward(
    tensors: Tensors,
    gradient: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
) -> None:
    """Add the gradient of a scalar to `.grad` of every leaf that it was computed from.

    A tensor that is not a scalar needs its own `gradient`. The graph is freed unless
    `retain_graph`; with `create_graph` the gradients can be differentiated in turn.
    """
    if isinstance(tensors, Tensor) and gradient is not None:
        gradient = [gradient]
    for node, g in _gradients(tensors, gradient, None, retain_graph, create_graph).items():
        tensor = node.keeper and node.keeper()
        if tensor is None or tensor._node is None:
            continue
        if tensor._grad is None:
            ours, theirs = tensor._array, g._array
            if ours.dtype is theirs.dtype and ours.shape == theirs.shape:
                tensor._grad = g
            else:  # the tensor has been given other data since the forward pass
                tensor.grad = g.astype(ours.dtype)
        elif create_graph:
            tensor._grad = tensor._grad + g
        else:
            recording(False)(tensor._grad.add_)(g)


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    allow_unused: bool = False,
) -> tuple[Any, ...]:
    """The gradient of `outputs` for each of `inputs`, leaving every `.grad` as it is."""
    inputs = _listed(inputs)
    nodes = [x._recorded("grad()") for x in inputs]
    found = _gradients(outputs, grad_outputs, set(nodes), retain_graph, create_graph)
    for position, node in enumerate(nodes):
        if node not in found and not allow_unused:
            raise RuntimeError(
                f"the outputs do not depend on input {position}. "
                "Pass allow_unused=True to get None for it."
            )
    grads = [found.get(node) for node in nodes]
    if create_graph:  # a gradient that does not depend on its leaf has a derivative too: zero
        with recording(True):
            grads = [
                _tied(g, x) if g is not None and x.is_leaf else g for g, x in zip(grads, inputs)
            ]
    return tuple(grads)


@primitive(lambda g, out, value, x: g, lambda g, out, value, x: np.zeros_like(x), name="clone")
def _tied(value: Array, x: Array) -> Array:
    return value
