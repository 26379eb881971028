"""`explain`: the backward pass, run on symbols in place of numbers."""

import contextlib
import functools
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..arrays import Array
from ..autograd.backward import backpropagate
from ..autograd.executor import NUMPY
from ..autograd.graph import Node, ancestry
from ..autograd.modes import executed_by, no_grad
from ..autograd.tensor import Tensor
from ..trace import Traced, TraceError
from .explanation import Explanation
from .lines import Equation
from .naming import Names, callers_variables, name_all
from .quantities import COSTS, PRODUCTS, Name, Quantity, quantities, root_of_graph
from .rewriting import rewritten
from .terms import ONE, Call, Symbol, Term, negative, plus, simplest
from .translate import Translator, taking

_SPELLED_OUT = 3  # NumPy calls; a primitive that takes more is shown by its name


def explain(loss: Tensor, names: Names = None, *, numbers: bool = False) -> Explanation:
    """The equations of the forward pass, and those that backpropagation derives from them.

    `names` is a dict from your names to tensors, or a module whose parameter names to use. With
    `numbers`, each equation also shows its value. The graph stays as it is.
    """
    root = root_of_graph(loss, "explain()")
    if loss.numel() != 1:
        raise ValueError(f"explain needs a scalar, not shape {loss.shape}: sum it, or apply a loss")
    whole = quantities(loss, ancestry([root]))
    graph = rewritten(whole)
    name_all(graph, names, callers_variables())
    with no_grad(), executed_by(NUMPY):
        found = _Derivation(graph)
    given = {x.name: (x.shape, x.value) for x in graph if x.name and not x.op}
    given |= {name: (value.shape, value) for name, value in found.translator.constants.items()}
    given |= {name: ((), np.array(n)) for name, n in filter(None, (x.count for x in graph))}
    gradients = {x.node: found.gradients.get(x) for x in whole if x.is_leaf}
    sequences = {x.name for x in graph if x.is_constant and x.is_sequence}
    return Explanation(given, sequences, found.forward, found.deltas, gradients, numbers)


class _Derivation:
    """Runs each primitive, and then the backward pass, on traced arrays that stand for terms."""

    def __init__(self, graph: Sequence[Quantity]) -> None:
        self.loss, self.translator = graph[-1], Translator()
        self.arrays: dict[Quantity, Array] = {}
        self.forward: list[Equation] = []
        self.deltas: list[Equation] = []
        self.gradients: dict[Quantity, Equation] = {}
        self.written: set[Name] = set()  # the gradients so far
        self.blocks: dict[Term, Name] = {}  # those of blocks, which are often equal
        self.shown = _with_gradients_shown(graph)
        nodes: dict[Quantity, Node] = {}
        for x in graph:
            self.define(x)
            if x.tracked:
                values = [self.arrays[y] for y in (x, *x.inputs)]
                nodes[x] = Node(self.op(x), [*map(nodes.get, x.inputs)], values, x.options)
        self.by_node = {node: x for x, node in nodes.items()}
        seed = self.translator.array(ONE, self.loss.shape, self.loss.dtype)
        try:
            backpropagate([(nodes[self.loss], seed)], lambda x: x.values, self.arrive, self.by_node)
        except TraceError as error:
            place = str(error).splitlines()[1]
            raise TraceError(
                f"a derivative rule needs real numbers, so it has no equation.\n{place}\n"
                "Write it with operators and np.* functions that change nothing in place."
            ) from None

    def define(self, x: Quantity) -> None:
        """Give x a traced array: its symbol if it has a name, and otherwise its whole term."""
        if not x.name:
            self.arrays[x] = self.computed(x) if x.op else self.array(self.constant(x), x)
            return
        if x.op:
            self.forward.append(Equation(x.name, self.translator.term(self.computed(x)), x.shape))
        elif x.is_constant and x.value is not None:
            self.translator.constants[x.name] = x.value
        self.arrays[x] = self.array(Symbol(x.name, x.shape), x)

    def array(self, term: Term, x: Quantity) -> Array:
        return self.translator.array(term, x.shape, x.dtype)

    def constant(self, x: Quantity) -> Term:
        if x.complement and x.complement.name:
            return plus(ONE, negative(Symbol(x.complement.name, x.shape)))
        return self.translator.constant(x.value)

    def computed(self, x: Quantity) -> Array:
        forward = functools.partial(x.primitive.forward, **x.options)
        inputs, nodes = [self.arrays[y] for y in x.inputs], self.translator.trace.nodes
        before = len(nodes)
        with contextlib.suppress(TraceError, TypeError):  # a user's own may need real numbers
            result = forward(*inputs)
            calls = [node for node in nodes[before:] if node.function and node.dtype.kind == "f"]
            brief = len(calls) <= _SPELLED_OUT or x.op in COSTS or x.op == "stack"
            if type(result) is Traced and brief:
                return self.counted(result, x)
        args, axis = tuple(map(self.translator.full, inputs)), x.options.get("axis")
        return self.array(Call(x.op, args, x.shape, taking(inputs, forward), axis, id(x)), x)

    def counted(self, array: Array, x: Quantity) -> Array:
        """If x divides by a number that has a name, trade the number for the name."""
        if not x.count:
            return array
        name, number = x.count
        return array * number / self.translator.array(Symbol(name, ()), (), array.dtype)

    def op(self, x: Quantity) -> Any:
        """x's primitive, as far as the backward pass uses it."""

        def rule(position: int) -> Any:
            real = x.primitive.rule(position)
            return lambda *args, **options: self.counted(real(*args, **options), x)

        at_once = x.primitive and x.primitive.all_gradients
        return x.primitive and SimpleNamespace(name=x.op, all_gradients=at_once, rule=rule)

    def arrive(self, node: Node, g: Array) -> Array:
        """Where a gradient deserves an equation, write it, and pass its name on."""
        x = self.by_node[node]
        if not (x.name and self.loss.name and x in self.shown):
            return g
        is_z = x.op and x.name.text == "z" and (x.name.layer or x.name.time is not None)
        name = x.name._replace(text="δ") if is_z else self.loss.name._replace(of=x.name)
        if name in self.written:  # a block that is cut from the same weights again
            return g
        term = simplest(self.translator.term(g))
        if term == ONE and not x.is_leaf:  # as for a part of a sum of losses
            return g
        self.written.add(name)
        if x.is_block and (earlier := self.blocks.setdefault(term, name)) != name:
            term = Symbol(earlier, term.shape)
        if x.is_leaf:
            self.gradients[x] = Equation(name, term, x.shape)
        else:
            self.deltas.append(Equation(name, term, x.shape))
        return self.array(Symbol(name, x.shape), x)


def _with_gradients_shown(graph: Sequence[Quantity]) -> set[Quantity]:
    """The quantities whose gradients get equations. An activation's mostly goes straight into δ."""
    hidden: set[Quantity] = set()  # those that a layer comes after
    for x in reversed(graph):
        hidden.update(x.inputs if x in hidden or x.op in PRODUCTS else ())

    def gathers(x: Quantity) -> bool:
        """Whether its gradient comes from several places, or from the next step of a loop."""
        if x.time is None:
            return len(x.users) > 1 and x in hidden
        is_plain_state = len(x.inputs) < 2  # an RNN's δ then follows from the next step's
        return not is_plain_state and (len(x.users) > 1 or x.users[0].time != x.time)

    def is_activation(x: Quantity) -> bool:
        in_a_layer = x.name and (x.name.layer or x.name.time is not None) and x.name.text != "z"
        return bool(in_a_layer and x.op not in ("", "stack") and not x.is_block)

    gathering = {x.role or x for x in graph[:-1] if gathers(x)}
    shown = {x for x in graph[:-1] if not is_activation(x) or (x.role or x) in gathering}
    return shown | {x for x in graph if x.is_leaf}
