"""A cell, applied at every time of a sequence, as one operation.

Its backward pass is a second loop, whose step comes from the rules of the cell's own operations.
Small weights stay in the cache, so all their products are part of the steps. Of larger ones, the
input's projection and the gradients are single products outside the loops.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, contract, total
from ..autograd.backward import backpropagate, grad
from ..autograd.executor import NUMPY
from ..autograd.graph import Node, ancestry
from ..autograd.modes import executed_by, grad_mode, mode
from ..autograd.primitive import Primitive, compute, select_gradient
from ..autograd.tensor import Tensor, tensor_from, wrap
from ..ops.creation import zeros
from ..ops.elementwise import where
from ..ops.scan import Scan
from ..ops.shapes import stack
from .functional import linear

Cell = Callable[..., list[Tensor]]  # (x Wᵢᵀ + bᵢ, h Wₕᵀ + bₕ, *states) -> the next states
_SMALL_WEIGHTS = 1 << 15  # elements; they and their gradients fit a core's own cache
_FEWEST_ROWS = 16  # of a batch; with fewer, a step would only be reading and writing those


class Form(NamedTuple):
    """The settings of one recurrence, which also fix the order of its arguments.

    These are the states, x, a mask if `masked`, Wₕ, bₕ and, if `projects`, Wᵢ and bᵢ.
    """

    cell: Cell
    states: int
    masked: bool
    projects: bool  # whether x Wᵢᵀ is part of each step
    x_tracked: bool
    biased: bool  # or else the biases are zeros
    direction: int  # −1 goes from the last time to the first

    def parts(self, given: Sequence[Any]) -> tuple[Any, Any, Any, Any]:
        """The states, x, the masks and the weights. What follows those is left out."""
        x, weights = self.states, self.states + 1 + self.masked
        return given[:x], given[x], given[x + 1 : weights], given[weights : self.arity]

    @property
    def arity(self) -> int:
        return self.states + self.masked + (5 if self.projects else 3)

    def products(self, x: Tensor, h: Tensor, weights: Sequence[Tensor]) -> list[Tensor]:
        of_h, of_x = weights[: 1 + self.biased], weights[2 : 3 + self.biased]
        return [linear(x, *of_x) if self.projects else x, linear(h, *of_h)]

    def next_states(self, products: Any, states: Any, masks: Any) -> list[Tensor]:
        new = self.cell(*products, *states)
        return [where(masks[0] != 0, *pair) for pair in zip(new, states)] if masks else new


def over_time(
    cell: Cell, x: Tensor, weights: Sequence[Any], running: Any, states: Any, direction: int
) -> list[Tensor]:
    """h at every time, which is the first axis, and then the last states.

    The weights are Wᵢ, Wₕ, bᵢ and bₕ. Where the mask `running` (time, batch, 1) is False, a
    sequence keeps its states.
    """
    if x.ndim == 2:  # there is no batch
        results = over_time(
            cell, x[:, None], weights, running, [s[None] for s in states], direction
        )
        return [y[..., 0, :] for y in results]
    dtype = np.result_type(*[v.dtype for v in (x, weights[0], *states)])
    w_i, w_h, b_i, b_h = (zeros(len(weights[0]), dtype=dtype) if w is None else w for w in weights)
    small = w_i.numel() + w_h.numel() <= _SMALL_WEIGHTS and x.shape[1] >= _FEWEST_ROWS
    projects = small and x.shape[2] == w_i.shape[1]  # or `linear` will say what is wrong
    x = x if projects else linear(x, w_i, weights[2])
    given = [*states, x, w_h, b_h, *[w_i, b_i] * projects]
    given = [tensor_from(v, dtype) for v in given]
    given[len(states) + 1 : len(states) + 1] = [] if running is None else [running.astype(dtype)]
    flags = x.requires_grad, any(b is not None for b in weights[2:]), direction
    form = Form(cell, len(states), running is not None, projects, *flags)
    tracked = mode.grad_enabled and any(v.requires_grad for v in given)
    if (times := len(x)) == 1:  # as when text is generated token by token
        joined = unrolled(*given, form=form)
    else:
        saved = compute(_forward, *given, heavy=True, form=form, saving=tracked)
        joined = recurrence.apply([*given, *saved], {"form": form})
    last = times - 1 if direction > 0 else 0
    return [joined[:times], joined[last], *(joined[i] for i in range(times, len(joined)))]


def unrolled(*given: Tensor, form: Form) -> Tensor:
    """What `recurrence` gives, by a plain loop, which puts every step in the graph."""
    (states, xs, masks, weights), outputs = form.parts(given), []
    for t in range(len(xs))[:: form.direction]:
        products = form.products(xs[t], states[0], weights)
        states = form.next_states(products, states, [mask[t] for mask in masks])
        outputs.append(states[0])
    return stack([*outputs[:: form.direction], *states[1:]])


def _forward(*given: Array, form: Form, saving: bool) -> list[Array]:
    """Each state's history and, if `saving` for a backward pass, the products that it has made."""
    return Scan(_forward_step(form, saving), form.states, 1 + form.masked, 0, form.direction)(
        *given
    )


@functools.cache
def _forward_step(form: Form, saving: bool) -> Callable[..., list[Array]]:
    @executed_by(NUMPY)
    def step(*arrays: Array) -> list[Array]:
        states, x, masks, weights = form.parts(list(map(wrap, arrays)))
        products = form.products(x, states[0], weights)
        saved = products[not form.projects :] if saving else []
        return [y._value for y in (*form.next_states(products, states, masks), *saved)]

    return step


def _gradients(g: Array, out: Array, *values: Array, form: Form) -> list[Any]:
    given, n = values[: form.arity], form.states
    if isinstance(g, Tensor):  # for a higher derivative, the steps must be in the graph
        return _unrolled_gradients(g, given, form)
    _, xs, masks, weights = form.parts(given)
    before = slice(len(xs)) if form.direction > 0 else slice(-len(xs), None)
    saved = [x[before] for x in values[form.arity :]]  # the earlier states, and the products
    sequences = g[: len(xs)], *saved[:n], xs, *masks, *saved[n:]
    sums = len(weights) * form.projects
    scan = Scan(_backward_step(form), n, len(sequences), sums, -form.direction)
    last = np.zeros_like(given[0]), *(g[i] for i in range(1 - n, 0))
    found = scan(*last, *sequences, *weights[::2])
    of_weights = found[-len(weights) :] if form.projects else _linear_gradients(found[-1], saved[0])
    return [
        *(history[min(form.direction, 0)] for history in found[:n]),
        found[n],
        *masks,
        *of_weights,
    ]


@functools.cache
def _backward_step(form: Form) -> Callable[..., list[Array]]:
    """From the gradients of the next states to those of the states and of x.

    Then come those of the weights if the form `projects`, and otherwise that of h Wₕᵀ + bₕ, unless
    it is x's, as it is where a cell adds the two.
    """

    @executed_by(NUMPY)
    @grad_mode(True)
    def step(*arrays: Array) -> list[Array]:
        n, later = form.states, list(arrays[: form.states])
        later[0] = later[0] + arrays[n]
        states, x, masks, _ = form.parts(arrays[n + 1 :])
        rest = arrays[2 * n + 2 + form.masked :]
        *products, w_h, w_i = rest if form.projects else (x, *rest, None)
        leaves = [wrap(v, Node()) for v in (*products, *states)]
        new = form.next_states(leaves[:2], leaves[2:], list(map(wrap, masks)))
        g_input, g_state, g_h, *others = _pulled_back(new, later, leaves)
        through = contract(g_state, w_h, spec="bo,oi->bi")
        g_states = [through if g_h is None else through + g_h, *others]
        if not form.projects:
            return [*g_states, g_input, *[g_state] * (g_state is not g_input)]
        of_weights = *_linear_gradients(g_state, states[0]), *_linear_gradients(g_input, x)
        of_x = [contract(g_input, w_i, spec="bo,oi->bi")] if form.x_tracked else []
        return [*g_states, *of_x, *of_weights]

    return step


def _pulled_back(outputs: Any, gradients: Sequence[Array], leaves: Sequence[Tensor]) -> list[Any]:
    """The leaves' gradients, in any kind of array."""
    seeds, found = [(y._node, g) for y, g in zip(outputs, gradients)], dict[Any, Array]()
    graph = set(ancestry(node for node, _ in seeds))
    backpropagate(seeds, operator.attrgetter("values"), found.setdefault, graph)
    return [found.get(x._node) for x in leaves]


def _linear_gradients(g: Array, x: Array) -> list[Array]:
    """Those of W and b, from that of x Wᵀ + b."""
    rows = "tb"[-(g.ndim - 1) :]
    return [contract(g, x, spec=f"{rows}o,{rows}i->oi"), total(g, axis=tuple(range(len(rows))))]


def _unrolled_gradients(g: Tensor, given: Sequence[Tensor], form: Form) -> list[Any]:
    copies = [x.clone() for x in given]  # so that each gradient is a partial derivative
    tracked = [x for x in copies if x.requires_grad]
    found = iter(grad(unrolled(*copies, form=form), tracked, g, create_graph=True))
    return [next(found) if x.requires_grad else None for x in copies]


def _joined(*values: Array, form: Form) -> Array:
    """h at every time, and then the last value of any other state."""
    h, *others = values[form.arity :][: form.states]
    after, last = (slice(1, None), slice(-1, None)) if form.direction > 0 else (slice(-1), slice(1))
    return np.concatenate([h[after], *(x[last] for x in others)])


# Its arguments are a form's, and then the results of `_forward`.
recurrence = Primitive(_joined, select_gradient, "recurrence")
recurrence.all_gradients = _gradients
