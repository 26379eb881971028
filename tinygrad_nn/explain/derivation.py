"""`explain`: the backward pass, run on symbols in place of numbers."""

import contextlib
import functools
import math
from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..autograd.backward import backpropagate
from ..autograd.executor import NUMPY
from ..autograd.graph import Node, ancestry
from ..autograd.modes import executed_by, no_grad
from ..autograd.tensor import Tensor
from ..trace import Traced, TraceError
from .explanation import Equation, Explanation
from .naming import COSTS, Names, callers_variables, name_all
from .quantities import Quantity, quantities, root_of_graph
from .terms import ONE, Call, Product, Symbol, Term, negative, plus, times
from .translate import BATCH, Translator, taking

_SPELLED_OUT = 3  # NumPy calls; a primitive that takes more is shown by its name


def explain(loss: Tensor, names: Names = None, *, numbers: bool = False) -> Explanation:
    """The equations of the forward pass, and those that backpropagation derives from them.

    `names` is a dict from your names to tensors, or a module whose parameter names to use. With
    `numbers`, each equation also shows its value. The graph stays as it is.
    """
    root = root_of_graph(loss, "explain()")
    if loss.numel() != 1:
        raise ValueError(f"explain needs a scalar, not shape {loss.shape}: sum it, or apply a loss")
    graph = quantities(loss, ancestry([root]))
    name_all(graph, names, callers_variables())
    with no_grad(), executed_by(NUMPY):
        return _Derivation(graph).explanation(numbers)


class _Derivation:
    def __init__(self, graph: Sequence[Quantity]) -> None:
        self.graph, self.translator = graph, Translator()
        self.by_node = {x.node: x for x in graph if x.node}
        self.arrays: dict[Quantity, Array] = {}
        self.forward: list[Equation] = []
        self.deltas: list[Equation] = []
        self.gradients: dict[Node, Equation] = {}
        self.batch = self.find_batch()

    def explanation(self, numbers: bool) -> Explanation:
        for x in self.graph:
            self.define(x)
        loss = self.graph[-1]
        assert loss.node
        seed = self.translator.array(ONE, loss.shape, loss.dtype)
        try:
            backpropagate([(loss.node, seed)], self.values_of, self.arrive, self.by_node)
        except TraceError as error:
            place = str(error).splitlines()[1]
            raise TraceError(
                f"a derivative rule needs real numbers, so it has no equation.\n{place}\n"
                "Write it with operators and np.* functions that change nothing in place."
            ) from None
        given = {x.name: (x.shape, x.value) for x in self.graph if x.name and not x.op}
        given |= {name: (value.shape, value) for name, value in self.translator.constants.items()}
        if self.batch:
            given[BATCH.name] = (), np.array(self.batch)
        return Explanation(given, self.forward, self.deltas, self.gradients, numbers)

    def find_batch(self) -> int:
        """The number of examples, if the loss divides a sum over them by a multiple of it."""
        data = [x for x in self.graph if x.name and x.name.text in ("x", "windows")]
        n = data[0].shape[0] if data and len(data[0].shape) > 1 else 0
        for summed, divisor in filter(None, map(_average, self.graph)):
            if n and summed.shape[:1] == (n,) and divisor % n == 0:
                self.translator.divisors[divisor] = times(Product(divisor / n), BATCH)
        return n if self.translator.divisors else 0

    def define(self, x: Quantity) -> None:
        """Give x a traced array: its symbol if it has a name, and otherwise its whole term."""
        term = self.computed(x) if x.op else None if x.name else self.unnamed_constant(x)
        if x.name:
            if term is not None:
                self.forward.append(Equation(x.name, term, x.shape))
            elif not x.node and x.value is not None:
                self.translator.constants[x.name] = x.value
            term = Symbol(x.name, x.shape)
        assert term is not None
        self.arrays[x] = self.translator.array(term, x.shape, x.dtype)

    def unnamed_constant(self, x: Quantity) -> Term:
        if x.complement and x.complement.name:
            return plus(ONE, negative(Symbol(x.complement.name, x.shape)))
        return self.translator.constant(x.value)

    def computed(self, x: Quantity) -> Term:
        assert x.node
        forward, options = x.node.op.forward, x.node.options
        inputs, nodes = [self.arrays[i] for i in x.inputs], self.translator.trace.nodes
        before = len(nodes)
        with contextlib.suppress(TraceError, TypeError):  # a user's own may need real numbers
            result = forward(*inputs, **options)
            calls = [node for node in nodes[before:] if node.function and node.dtype.kind == "f"]
            if type(result) is Traced and (len(calls) <= _SPELLED_OUT or x.op in COSTS):
                return self.translator.term(result)
        args = tuple(map(self.translator.full, inputs))
        function = taking(inputs, functools.partial(forward, **options))
        return Call(x.op, args, x.shape, function, options.get("axis"), id(x))

    def values_of(self, node: Node) -> Sequence[Array]:
        x = self.by_node[node]
        return [self.arrays[i] for i in (x, *x.inputs)]

    def arrive(self, node: Node, g: Array) -> Array:
        """Where a gradient deserves an equation, write it, and pass its name on."""
        x, loss = self.by_node[node], self.graph[-1]
        assert loss.name
        layered = x.name and x.name.layer and x.op
        if (
            not x.name
            or (x is loss and x.op)
            or (layered and x.name.text != "z" and len(x.users) == 1)
        ):
            return g
        name = (
            x.name._replace(text="δ")
            if layered and x.name.text == "z"
            else loss.name._replace(of=x.name)
        )
        equation = Equation(name, self.translator.term(g), x.shape)
        if x.is_leaf:
            self.gradients[node] = equation
        else:
            self.deltas.append(equation)
        return self.translator.array(Symbol(name, x.shape), x.shape, x.dtype)


def _average(x: Quantity) -> tuple[Quantity, float] | None:
    """If x is the sum of a whole array over a constant: that array, and the constant."""
    if x.op == "mean" and not x.shape:
        return x.inputs[0], math.prod(x.inputs[0].shape)
    if x.op == "squared_error" and x.node and x.node.options["divisor"] != 1:
        return x.inputs[0], x.node.options["divisor"]
    if x.op == "negative_log_likelihood" and not x.inputs[2].node and x.inputs[2].value != 1:
        return x.inputs[0], float(x.inputs[2].value)
    if x.op == "divide" and not x.shape and x.inputs[0].op == "sum" and not x.inputs[1].node:
        return x.inputs[0].inputs[0], float(x.inputs[1].value)
    return None
