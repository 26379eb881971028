"""Turns traced arrays into simplified terms. It knows NumPy's functions, and no derivatives."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import arrays
from ..arrays import Array, Shape
from ..arrays.contraction import letters
from ..trace import Trace, Traced, call, needed
from .quantities import Name
from .terms import (
    ONE,
    ZERO,
    Call,
    Product,
    Symbol,
    Term,
    evaluate,
    negative,
    plus,
    product,
    split_scale,
    stretched,
    symbols_in,
    times,
)

BATCH = Symbol(Name("n"), ())
_ARITHMETIC: dict[object, Callable[..., Term]] = {
    np.add: plus,
    np.subtract: lambda a, b: plus(a, negative(b)),
    np.multiply: times,
    np.divide: lambda a, b: product((a, 1), (b, -1)),
    np.negative: negative,
    np.square: lambda a: product((a, 2)),
}


class Translator:
    """Finds the term for each traced array, and makes traced arrays that stand for terms."""

    def __init__(self) -> None:
        self.trace = Trace(for_reading=True)
        self.terms: dict[int, Term] = {}
        self.constants: dict[Name, Array] = {}  # the data, whose numbers may simplify a term
        self.divisors: dict[float, Term] = {}  # the numbers by which a loss averages, in terms of n

    def array(self, term: Term, shape: Shape, dtype: Any) -> Traced:
        """A traced array that stands for a term. Its numbers only serve to try out functions."""
        node = self.trace.input(
            np.broadcast_to(
                np.eye(*shape[-2:], dtype=dtype) if len(shape) > 1 else np.ones((), dtype), shape
            )
        )
        self.terms[node.number] = term
        return node

    def term(self, x: Array) -> Term:
        """The term for an array. Its shape may be smaller, and broadcast to the array's."""
        node = self.trace.lift(x)
        if node.number not in self.terms:
            for step in needed([node]):  # in order, so that a long chain needs no deep recursion
                if step.number not in self.terms and (step.function or step is node):
                    self.terms[step.number] = self._translated(step)
        return self.terms[node.number]

    def full(self, x: Array) -> Term:
        return stretched(self.term(x), x.shape)

    def constant(self, value: Array) -> Term:
        if value.size and (value == value.flat[0]).all():
            return Product(float(str(value.flat[0] * 1)))  # a float32 0.1 reads as 0.1
        return self.named(value)

    def named(self, value: Array) -> Term:
        for name, known in self.constants.items():
            if name.text == "i" and np.array_equal(known, value):
                return Symbol(name, value.shape)
        name = Name("i", 0, 1 + sum(name.text == "i" for name in self.constants))
        self.constants[name] = value
        return Symbol(name, value.shape)

    def _translated(self, node: Traced) -> Term:
        function, inputs = node.function, node.inputs
        if function is None:
            return self.constant(self.trace.values[node.number])
        if function is np.broadcast_to or (function is np.astype and node.dtype.kind == "f"):
            return self.term(inputs[0])
        if function is np.astype and inputs[0].dtype.kind != "f" and node.dtype.kind != "b":
            return self.term(inputs[0])
        if function is np.power and not self.term(node.args[1]).shape:
            exponent = self.term(node.args[1])
            if isinstance(exponent, Product) and not exponent.factors:
                return product((self.term(inputs[0]), exponent.coefficient))
        if function in _ARITHMETIC and node.dtype.kind != "b":
            terms = [self.term(x) for x in inputs]
            if (
                function is np.divide
                and not node.shape
                and isinstance(terms[1], Product)
                and not terms[1].factors
            ):
                terms[1] = self.divisors.get(terms[1].coefficient, terms[1])
            return _ARITHMETIC[function](*terms)
        if isinstance(function, np.ufunc) or function in (np.where, arrays.logistic, arrays.erf):
            return self._elementwise(node)
        if function is arrays.contract:
            return self._contraction(node)
        if function in (arrays.total, np.reshape, np.transpose, arrays.fold, arrays.unfold):
            return self._linear(node)
        return _call(node, *map(self.argument, inputs))

    def argument(self, x: Traced) -> Term:
        """Like `full`, but a constant array of positions keeps a name even if all are equal."""
        if x.function is None and x.dtype.kind in "iu" and x.number not in self.terms:
            return self.named(self.trace.values[x.number])
        return self.full(x)

    def _elementwise(self, node: Traced) -> Term:
        function, args = node.function, [self.term(x) for x in node.inputs]
        if function is np.where and args[0] in (ZERO, ONE):
            return args[1 if args[0] == ONE else 2]
        if function is np.bitwise_or and ONE in args and node.dtype == bool:
            return ONE
        if function is np.where and args[2] == ZERO:
            return times(args[1], args[0])
        if function is np.where and args[1] == ZERO:
            return times(args[2], plus(ONE, negative(args[0])))
        if function is np.invert and node.dtype == bool:
            return plus(ONE, negative(args[0]))
        if function is np.not_equal and args[0] == args[1]:  # a test for NaN
            return ZERO
        if function is np.bitwise_or and args[1] == ZERO:
            return args[0]
        if (
            function is np.exp
            and isinstance(inner := args[0], Call)
            and inner.name == "log_softmax"
        ):
            return dataclasses.replace(
                inner, name="softmax", function=lambda *x: np.exp(inner.function(*x))
            )
        shape = np.broadcast_shapes(*(x.shape for x in args))
        kinds = [_widened(x.dtype) for x in node.inputs]

        def apply(*values: Array) -> Array:
            return function(*map(arrays.cast, values, kinds), *node.args[len(values) :])

        if not any(map(symbols_in, args)) and not shape:
            return Product(float(apply(*(evaluate(x, {}) for x in args))))
        return Call(function.__name__, tuple(args), shape, apply)

    def _linear(self, node: Traced) -> Term:
        """The term for a linear function, with its argument's scalars moved in front."""
        (x,) = node.inputs
        if node.function in (np.reshape, np.transpose) and not self.term(x).shape:
            return self.term(x)
        scale, inner = split_scale(self.full(x))
        if node.function is np.transpose and isinstance(inner, Call):
            axes = node.args[1]
            if inner.name == "contract":
                left, right, out = letters(inner.detail)
                spec = f"{left},{right}->{''.join(out[i] for i in axes)}"
                return times(_contracted(inner.args, spec, node.shape), scale)
            if inner.name == "transpose" and tuple(np.argsort(inner.detail)) == axes:
                return times(inner.args[0], scale)
        whole_sum = node.function is arrays.total and not node.shape and inner.shape == x.shape
        if whole_sum and isinstance(inner, Call) and inner.name == "total":
            axes = tuple(range(len(inner.args[0].shape)))
            return times(Call("total", inner.args, (), np.sum, axes), scale)
        result: Term = _call(node, stretched(inner, x.shape))
        if node.function is arrays.total and symbols_in(result) <= self.constants.keys():
            value = np.asarray(evaluate(result, self.constants))  # one-hot rows sum to 1
            if not symbols_in(result) or (value.ndim and (value == 1).all()):
                result = self.constant(value)
        return times(result, scale)

    def _contraction(self, node: Traced) -> Term:
        *names, out = letters(node.options["spec"])
        scales, operands = zip(*(split_scale(self.full(x)) for x in node.inputs))
        if ZERO in scales:
            return ZERO
        if sorted(names) == ["", out]:  # a number times an array
            return times(*operands, *scales)
        args = [stretched(term, x.shape) for term, x in zip(operands, node.inputs)]
        for i, term in enumerate(args):
            if isinstance(term, Call) and term.name == "transpose":
                args[i], names[i] = (
                    term.args[0],
                    "".join(names[i][j] for j in np.argsort(term.detail)),
                )
        return times(_contracted(tuple(args), f"{names[0]},{names[1]}->{out}", node.shape), *scales)


def taking(arguments: Sequence[Traced], function: Callable[..., Array]) -> Callable[..., Array]:
    """The function, for values that simplifying has left smaller or wider than these arguments."""
    return lambda *values: function(
        *(
            np.broadcast_to(value, x.shape).astype(_widened(x.dtype))
            for x, value in zip(arguments, values)
        )
    )


def _widened(dtype: Any) -> Any:
    return np.float64 if dtype.kind == "f" else dtype


def _contracted(args: tuple[Term, ...], spec: str, shape: Shape) -> Call:
    return Call("contract", args, shape, lambda a, b: np.einsum(spec, 1.0 * a, b), spec)


def _call(node: Traced, *args: Term) -> Call:
    """The node's own call, on terms."""

    def apply(*values: Array) -> Array:
        given = dict(zip([x.number for x in node.inputs], values))
        return call(node, lambda x: given[x.number])

    function = getattr(node.function, "function", node.function)
    name = getattr(function, "__name__", "f")
    detail = node.args[1] if function is np.transpose else node.options.get("axis")
    if function in (arrays.gather, arrays.assign, arrays.scatter_add):
        indices = node.options.get("indices") or [node.options["index"]]
        detail = tuple(tuple(map(_index_part, index)) for index in indices)
    return Call(name, args, node.shape, taking(node.inputs, apply), detail, node.signature)


def _index_part(part: Any) -> str | None:
    """The text of one part of an index, or None for an array."""
    if isinstance(part, slice):
        ends = ["" if end is None else str(end) for end in (part.start, part.stop, part.step)]
        return ":".join(ends if ends[2] not in ("", "1") else ends[:2])
    return (
        None
        if type(part) is Traced
        else "…"
        if part is ...
        else "new"
        if part is None
        else str(part)
    )
