"""Recognises the parts of a network in its graph, however the user has written them."""

import math
from collections.abc import Iterator, Sequence

from .quantities import COSTS, PRODUCTS, REARRANGING, UNSHOWN, Quantity

Wanted = Iterator[tuple[Quantity, str]]  # quantities, each with the text of its name
_NOT_ACTIVATIONS = {*REARRANGING, "log_softmax", "fixed_power", "negative", "softplus", "index"}
_SCALING = {"multiply", "divide", "add", "where"}  # what may lie between attention's products


def labelled(graph: Sequence[Quantity]) -> Wanted:
    """What layers have named themselves."""
    for x in graph:
        yield from ((y.source, text) for y, text in zip(x.inputs, x.label.inputs) if text)
        if x.label.name and not x.is_block:
            yield x, x.label.name


def weighted_input(product: Quantity) -> tuple[Quantity, list[Quantity]]:
    """The weighted input z that a product goes into, and the biases that are added on the way."""
    z, added = product, product.inputs[2:]
    while len(z.users) == 1 and _leads_to_a_sum(z.users[0]):
        z = z.users[0]
        added += z.inputs
    return z, [x.source for x in added if x.source.is_leaf]


def _leads_to_a_sum(x: Quantity) -> bool:
    added_next = [user.op for user in x.users] == ["add"]
    return x.op in ("add", UNSHOWN) or (x.op == "reshape" and added_next)


def input_of_activation(x: Quantity) -> Quantity | None:
    """If x is an activation, what it is the activation of."""
    if not x.layer:
        is_function = len(x.inputs) == 1 and x.op not in _NOT_ACTIVATIONS
        return x.inputs[0] if is_function and x.shape == x.inputs[0].shape else None
    inside, outside = [x], set()
    for y in inside if x.label.layer and x.label.layer.is_last else ():
        inside += [z for z in y.inputs if z.layer is x.layer and z not in inside]
        outside |= {z for z in y.inputs if z.layer is not x.layer and z.shape and z.op}
        if y.label.name or y.label.inputs or y.op in PRODUCTS | COSTS:
            return None
    return next(iter(outside)) if [y.shape for y in outside] == [x.shape] else None


def _scores_of(weights: Quantity) -> Quantity | None:
    """The product Q Kᵀ, if a softmax is that of one, scaled and masked."""
    x = weights.inputs[0]
    while x.op in _SCALING and (same := [y for y in x.inputs if y.op and y.shape == x.shape]):
        x = same[0]
    plain = x.op == "contract" and x.inputs and not any(y.source.is_parameter for y in x.inputs)
    return x if plain else None


def _after(x: Quantity) -> Quantity | None:
    """The first user of x that does more than scale or mask it."""
    while x.users and x.users[0].op in _SCALING:
        x = x.users[0]
    return x.users[0] if x.users else None


def _attention_at(weights: Quantity | None) -> tuple[Quantity, Quantity] | None:
    """The two products around a softmax, if they make it the weights of attention."""
    if not (weights and weights.op == "softmax" and weights.inputs):
        return None
    scores, output = _scores_of(weights), _after(weights)
    return (scores, output) if scores and output and output.op == "contract" else None


def attends(product: Quantity) -> bool:
    """Whether a product is one of the two of attention."""
    before = product.inputs[0]
    while before.op in _SCALING and (tracked := [y for y in before.inputs if y.tracked]):
        before = tracked[0]
    return any(product in (_attention_at(x) or ()) for x in (_after(product), before))


def attention(graph: Sequence[Quantity]) -> Wanted:
    """O = A V, where A = softmax(S) and the scores S come from Q Kᵀ."""
    for weights in graph:
        if found := _attention_at(weights):
            (query, key), output = found[0].inputs, found[1]
            key = key.inputs[0] if key.op == "transpose" and key.inputs else key
            yield from zip(
                [query, key, output.inputs[1], *weights.inputs, weights, output], "QKVSAO"
            )


def average(x: Quantity) -> tuple[Quantity, float] | None:
    """If x is the sum of a whole array over a constant: that array, and the constant."""
    if x.shape or not x.inputs:
        return None
    first, last = x.inputs[0], x.inputs[-1]
    if x.op == "mean":
        return first, math.prod(first.shape)
    if x.op == "squared_error" and x.options["divisor"] != 1:
        return first, x.options["divisor"]
    if x.op == "negative_log_likelihood" and last.is_constant and last.value != 1:
        return first, float(last.value)
    if x.op == "divide" and first.op == "sum" and first.inputs and last.is_constant:
        return first.inputs[0], float(last.value)
    return None


def complementary(a: Quantity, b: Quantity) -> bool:
    """Whether a is 1 − b."""
    known = a.value is not None and b.value is not None and a.shape == b.shape != ()
    return bool(known and (a.value == 1 - b.value).all())


def is_uniform_mask(x: Quantity) -> bool:
    return x.dtype.kind == "b" and x.value is not None and (x.value.all() or not x.value.any())


def is_target(x: Quantity) -> bool:
    """Whether a loss subtracts the constant x from an output, or weighs a logarithm by it."""
    user = x.users[0]
    if user.op in COSTS:
        return True
    others = [other for other in user.inputs if other.tracked]
    ops = {y.op for other in others for y in (other, *other.inputs)}
    weighs = user.op in ("where", "multiply") and ops & {"log", "log_softmax", "softplus"}
    if x.shape != user.shape or not (weighs or user.op == "subtract"):
        return False
    while user.users and user.op not in PRODUCTS:  # no layer comes after a target
        user = user.users[0]
    return user.op not in PRODUCTS
