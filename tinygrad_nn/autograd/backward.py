"""The backward pass: the chain rule, from the youngest node to the oldest."""

import functools
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

import numpy as np

from ..arrays import Array, Axes, Shape, cast, is_concrete, scatter_add, total
from .graph import Node, Patch, ancestry
from .modes import grad_mode, mode
from .primitive import has_nan, primitive
from .tensor import Tensor, tensor_from, wrap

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
    detects_anomalies = mode.detects_anomalies

    def send(node: Node, g: Array, value: Array) -> None:
        earlier = sums.setdefault(node)
        if type(g) is Patch:
            patches.setdefault(node, (value, []))[1].append(g)
            return
        if getattr(g, "shape", None) != value.shape or g.dtype is not value.dtype:
            g = _fitted(g, value)
        sums[node] = g if earlier is None else earlier + g

    for node, g in seeds:
        send(node, g, g)
    # All that used a node are younger, so its sum is complete when its turn comes.
    for node in filter(sums.__contains__, reversed(ancestry(sums))):
        if node in patches:
            value, found = patches.pop(node)
            pieces, indices = zip(*found)
            send(node, scatter_add(*pieces, indices=indices, shape=value.shape), value)
        g = sums.pop(node)
        if node.owner or node.hooks or within is not None:
            g = arrive(node, g)
        values = None
        for position, parent in enumerate(node.parents):
            if parent is not None and (within is None or parent in within):
                if values is None:
                    op, values = node.op, values_of(node)
                    given = op.all_gradients(g, *values, **node.options) if op.all_gradients else g
                result = op.rule(position)(given, *values, **node.options)
                if detects_anomalies:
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
    """The gradients of `inputs`, or by default of every node whose tensor keeps one."""
    outputs, retain = _listed(outputs), create if retain is None else retain
    upstream = [None] * len(outputs) if upstream is None else _listed(upstream)
    seeds = [_seed(out, g, create) for out, g in zip(outputs, upstream, strict=True)]
    found = mode.executor.backward(seeds, inputs, retain, create)
    return _by_rules(seeds, inputs, retain, create) if found is None else found


def _by_rules(
    seeds: Any, inputs: set[Node] | None, retain: bool, create: bool
) -> dict[Node, Tensor]:
    """The backward pass, one rule at a time: on arrays or, to `create` a graph, on Tensors."""
    found: dict[Node, Array] = {}
    read = mode.executor.read

    def values_of(node: Node) -> Sequence[Array]:
        if node.freed:
            raise RuntimeError(node.freed)
        values = node.values
        if not retain:
            node.release()
        return list(map(wrap, values, (node, *node.parents)) if create else map(read, values))

    def arrive(node: Node, g: Array) -> Array:
        for hook in node.hooks:
            g = _hooked(hook, g, create)
        if node.owner if inputs is None else node in inputs:
            found[node] = g
        return g

    seeds = seeds if create else [(node, read(g)) for node, g in seeds]
    within = None if inputs is None else descendants(inputs, ancestry(node for node, _ in seeds))
    grad_mode(create)(backpropagate)(seeds, values_of, arrive, within)
    if create:
        return {node: grad_mode(True)(tensor_from(g).clone)() for node, g in found.items()}
    return dict(zip(found, map(wrap, unshared(found.values(), [g for _, g in seeds]))))


def _listed(tensors: Any) -> list[Any]:
    return [tensors] if isinstance(tensors, Tensor) or hasattr(tensors, "shape") else list(tensors)


_one = functools.lru_cache(16)(np.ones)


def _seed(output: Tensor, g: Any, create: bool) -> tuple[Node, Array]:
    node = output._node_for("backward()")
    if g is None:
        value = output._storage.contents
        if value.size != 1:
            raise RuntimeError(
                f"backward() needs a scalar, but this tensor has shape {output.shape}. Reduce it "
                "with .sum() or .mean(), or pass a gradient of that shape."
            )
        one = _one(value.shape, value.dtype)
        return node, wrap(one) if create else one
    g = tensor_from(g, output.dtype)
    if g.shape != output.shape:
        raise ValueError(f"the gradient has shape {g.shape}, but the output has {output.shape}")
    return node, g if create else g._value


def _hooked(hook: Callable[[Tensor], Any], g: Array, create: bool) -> Array:
    given = tensor_from(g).clone() if create else wrap(np.asarray(g))
    result = hook(given)
    result = given if result is None else tensor_from(result, g.dtype)
    if result.shape != g.shape:
        raise ValueError(f"a hook turned a gradient of shape {g.shape} into {result.shape}")
    return result if create else result._array


def descendants(inputs: Container[Node], graph: Sequence[Node]) -> dict[Node, None]:
    """The inputs, and the nodes of a graph that were computed from them. Both are oldest first."""
    found: dict[Any, None] = {}
    for node in graph:
        unknown = node.op and not node.parents  # a compiled result may depend on anything
        if unknown or node in inputs or any(map(found.__contains__, node.parents)):
            found[node] = None
    return found


def unshared(grads: Iterable[Array], seeds: Iterable[Array]) -> list[Array]:
    """The gradients, each in memory of its own."""

    def memory(g: Array) -> int:
        return id(g.base if type(g) is np.ndarray and g.base is not None else g)

    taken, result = set(map(memory, seeds)), []
    for g in grads:
        shared = is_concrete(g) and (memory(g) in taken or not g.flags.writeable)
        result.append(np.array(g) if shared else g)
        taken.add(memory(result[-1]))
    return result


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
        tensor = node.owner and node.owner()
        if tensor is None or tensor._node is None:
            continue
        if tensor._grad is None:
            ours, theirs = tensor._storage.contents, g._storage.contents
            if ours.dtype is theirs.dtype and ours.shape == theirs.shape:
                tensor._grad = g
            else:  # the tensor has been given other data since the forward pass
                tensor.grad = g.astype(ours.dtype)
        elif create_graph:
            tensor._grad = tensor._grad + g
        else:
            _accumulate(tensor._grad, g)


@grad_mode(False)
def _accumulate(total: Tensor, g: Tensor) -> None:
    total.add_(g)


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
    nodes = [x._node_for("grad()") for x in inputs]
    found = _gradients(outputs, grad_outputs, set(nodes), retain_graph, create_graph)
    for position, node in enumerate(nodes):
        if node not in found and not allow_unused:
            raise RuntimeError(
                f"the outputs do not depend on input {position}. "
                "Pass allow_unused=True to get None for it."
            )
    grads = [found.get(node) for node in nodes]
    return tuple(map(_tie, grads, inputs) if create_graph else grads)


@grad_mode(True)
def _tie(g: Tensor | None, x: Tensor) -> Tensor | None:
    """A gradient that does not depend on its leaf has a derivative too: zero."""
    return _tied(g, x) if g is not None and x.is_leaf else g


@primitive(lambda g, out, value, x: g, lambda g, out, value, x: np.zeros_like(x), name="clone")
def _tied(value: Array, x: Array) -> Array:
    return value
