"""Turns traced arrays into simplified terms. It knows NumPy's functions, and no derivatives."""

import collections
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import arrays
from ..arrays import Array, Shape
from ..arrays.contraction import letters
from ..trace import Trace, Traced, call, needed
from . import terms
from .quantities import UNSHOWN, Name
from .rewriting import Shorthand
from .terms import ONE, ZERO, Call, Product, Symbol, Term, negative, plus, product, times

_CONVOLUTIONS = arrays.convolve, arrays.convolve_back, arrays.correlate
_ARITHMETIC: dict[object, Callable[..., Term]] = {
    np.add: plus,
    np.subtract: lambda a, b: plus(a, negative(b)),
    np.multiply: times,
    np.divide: lambda a, b: product((a, 1), (b, -1)),
    np.negative: negative,
    np.square: lambda a: product((a, 2)),
    np.sqrt: lambda a: product((a, 0.5)),
}


class Translator:
    """Finds the term for each traced array, and makes traced arrays that stand for terms."""

    def __init__(self) -> None:
        self.trace = Trace(for_reading=True)
        self.terms: dict[int, Term] = {}
        self.constants: dict[Name, Array] = {}  # the data, whose numbers may simplify a term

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
                whole = step is node or step.function not in (None, np.add)
                if step.number not in self.terms and whole:
                    self.terms[step.number] = self._translated(step)
        return self.terms[node.number]

    def full(self, x: Array) -> Term:
        return terms.stretched(self.term(x), x.shape)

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
        function, inputs = getattr(node.function, "function", node.function), node.inputs
        if function is None:
            return self.constant(self.trace.values[node.number])
        keeps_values = function is np.astype and (
            node.dtype.kind == "f" or (inputs[0].dtype.kind != "f" and node.dtype.kind != "b")
        )
        if function in (np.broadcast_to, arrays.stabilised) or keeps_values:
            return self.term(inputs[0])
        if function is np.power and not self.term(node.args[1]).shape:
            exponent = self.term(node.args[1])
            if isinstance(exponent, Product) and not exponent.factors:
                return product((self.term(inputs[0]), exponent.coefficient))
        if function in _ARITHMETIC and node.dtype.kind != "b":
            operands = self._summands(node) if function is np.add else inputs
            return _ARITHMETIC[function](*map(self.term, operands))
        elementwise = np.where, arrays.logistic, arrays.erf
        if isinstance(node.function, np.ufunc) or node.function in elementwise:
            return self._elementwise(node)
        if function is arrays.contract:
            return self._contraction(node)
        if function in _CONVOLUTIONS:
            scales, operands = zip(*(terms.split_scale(self.full(x)) for x in inputs))
            return times(
                _call(node, *map(terms.stretched, operands, [x.shape for x in inputs])), *scales
            )
        if function is arrays.scatter_add and len(node.args) > 1:
            return self._joined(node) or plus(*map(self.term, _one_by_one(node)))
        if function is np.concatenate and (stacked := self._stacked(node)):
            return stacked
        linear = arrays.total, np.reshape, np.transpose, arrays.fold, arrays.unfold, arrays.gather
        if node.function in linear or getattr(node.function, "linear", False):
            return self._linear(node)
        return _call(node, *map(self.argument, inputs))

    def _summands(self, node: Traced) -> list[Traced]:
        """All the terms of a chain of additions, so that a long one is added up only once."""
        found, stack = [], [*reversed(node.inputs)]
        while stack:
            x = stack.pop()
            if x.function is np.add and x.dtype.kind != "b" and x.number not in self.terms:
                stack += x.inputs[::-1]
            else:
                found.append(x)
        return found

    def _stacked(self, node: Traced) -> Term | None:
        """`np.stack`, which the trace has as pieces that each get an axis, and are then joined."""
        pieces, axis = node.args
        shape = node.shape[:axis] + node.shape[axis + 1 :]
        if any(x.function is not np.reshape or x.inputs[0].shape != shape for x in pieces):
            return None
        return _assembled("stack", [self.full(x.inputs[0]) for x in pieces], axis, node.shape)

    def _joined(self, node: Traced) -> Term | None:
        """Pieces that are scattered side by side along one axis, as their stack or their join."""
        places, axes = collections.defaultdict(list), set[Any]()
        for x, index in zip(node.inputs, node.options["indices"]):
            *before, part = index or (None,)
            if any(type(y) is not slice or y != slice(None) for y in before) or part is None:
                return None
            if type(part) not in (int, slice):
                return None
            taken = range(node.shape[len(before)])[part]
            places[taken].append(self.full(x))
            axes.add((len(before), type(part), *x.shape[: len(before)]))
        if len(axes) > 1 or len(places) < 2:
            return None
        axis, kind, *_ = axes.pop()
        whole, sums = range(node.shape[axis]), {at: plus(*found) for at, found in places.items()}
        if kind is int:
            shape = node.inputs[0].shape
            pieces = [terms.stretched(sums.get(i, ZERO), shape) for i in whole]
            return (
                _assembled("stack", pieces, axis, node.shape)
                if 2 * len(sums) > len(whole)
                else None
            )
        order = sorted(sums, key=lambda taken: taken.start)
        if [i for taken in order for i in taken] != list(whole):
            return None
        shapes = [(*node.shape[:axis], len(taken), *node.shape[axis + 1 :]) for taken in order]
        pieces = [terms.stretched(sums[taken], shape) for taken, shape in zip(order, shapes)]
        return _assembled("concatenate", pieces, axis, node.shape, shapes)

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
        if function is np.greater and args[1] == ZERO and _is_relu(args[0]):
            args[0] = terms.parts_of(args[0])[0]
        if function is arrays.logistic and terms.as_product(args[0]).coefficient == -1:
            flipped = Call("logistic", (negative(args[0]),), args[0].shape, arrays.logistic)
            return plus(ONE, negative(flipped))  # σ(−z) = 1 − σ(z)
        shape = np.broadcast_shapes(*(x.shape for x in args))
        kinds = [_widened(x.dtype) for x in node.inputs]

        def apply(*values: Array) -> Array:
            return function(*map(arrays.cast, values, kinds), *node.args[len(values) :])

        if not any(any(terms.symbols_in(x)) for x in args) and not shape:
            return Product(float(apply(*(terms.evaluate(x, {}) for x in args))))
        return Call(function.__name__, tuple(args), shape, apply)

    def _linear(self, node: Traced) -> Term:
        """The term for a linear function, with its argument's scalars moved in front."""
        x, *others = node.inputs
        moves = node.function in (np.reshape, np.transpose, arrays.gather) or _word(node) == UNSHOWN
        if moves and not self.term(x).shape:
            return self.term(x)
        scale, inner = terms.split_scale(self.full(x))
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
        result: Term = _call(node, terms.stretched(inner, x.shape), *map(self.argument, others))
        if node.function is np.reshape and _undoes_reshapes(inner, node.shape):
            result = _reshaped(inner, node)
        if node.function is arrays.total and all(
            x in self.constants for x in terms.symbols_in(result)
        ):
            value = np.asarray(terms.evaluate(result, self.constants))  # one-hot rows sum to 1
            if not any(terms.symbols_in(result)):
                result = self.constant(value)
            elif value.ndim and any(np.allclose(value, one, 1e-12, 0) for one in (1, -1)):
                result = self.constant(value.round())
        return times(result, scale)

    def _contraction(self, node: Traced) -> Term:
        *names, out = letters(node.options["spec"])
        scales, operands = zip(*(terms.split_scale(self.full(x)) for x in node.inputs))
        if ZERO in scales:
            return ZERO
        if sorted(names) == ["", out]:  # a number times an array
            return times(*operands, *scales)
        args = [terms.stretched(term, x.shape) for term, x in zip(operands, node.inputs)]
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


def _is_relu(term: Term) -> bool:
    return isinstance(term, Call) and term.name == "maximum" and term.args[1] == ZERO


def _widened(dtype: Any) -> Any:
    return np.float64 if dtype.kind == "f" else dtype


def _contracted(args: tuple[Term, ...], spec: str, shape: Shape) -> Call:
    return Call("contract", args, shape, lambda a, b: np.einsum(spec, 1.0 * a, b), spec)


def _one_by_one(scatter: Traced) -> list[Traced]:
    """The scatter of each piece by itself."""
    pairs, shape = zip(scatter.args, scatter.options["indices"]), scatter.shape
    return [arrays.scatter_add(x, indices=(index,), shape=shape) for x, index in pairs]


def _assembled(name: str, pieces: list[Term], axis: int, shape: Shape, shapes: Any = None) -> Term:
    """The stack of some terms or, given their shapes, their concatenation."""
    shapes = shapes or [shape[:axis] + shape[axis + 1 :]] * len(pieces)

    def apply(*values: Array) -> Array:
        return getattr(np, name)([*map(np.broadcast_to, values, shapes)], axis)

    return Call(name, tuple(pieces), shape, apply, None, axis)


def _undoes_reshapes(term: Term, shape: Shape) -> bool:
    """Whether a term is made, element by element, of an array that was reshaped from `shape`."""
    if isinstance(term, Call | Symbol):
        return isinstance(term, Call) and term.name == "reshape" and term.args[0].shape == shape
    return any(_undoes_reshapes(part, shape) for part in terms.parts_of(term))


def _reshaped(term: Term, reshape: Traced) -> Term:
    """The reshape of a term, taken inside its sums and products."""
    if not term.shape:
        return term
    if term.shape != reshape.inputs[0].shape or not _undoes_reshapes(term, reshape.shape):
        scale, rest = terms.split_scale(term)
        return times(_call(reshape, terms.stretched(rest, reshape.inputs[0].shape)), scale)
    if isinstance(term, Call):
        return term.args[0]
    return terms.with_parts(term, [_reshaped(part, reshape) for part in terms.parts_of(term)])


def _word(node: Traced) -> str:
    if isinstance(node.function, Shorthand):
        return node.function.word
    return str(getattr(getattr(node.function, "function", node.function), "__name__", "f"))


def _call(node: Traced, *args: Term) -> Call:
    """The node's own call, on terms."""

    def apply(*values: Array) -> Array:
        given = dict(zip([x.number for x in node.inputs], values))
        return call(node, lambda x: given[x.number])

    function, options = node.function, node.options
    detail = (
        node.args[1] if function is np.transpose else options.get("axis", options.get("sliding"))
    )
    if function in (arrays.gather, arrays.assign, arrays.scatter_add):
        indices = node.options.get("indices") or [node.options["index"]]
        detail = tuple(tuple(map(_index_part, index)) for index in indices)
    return Call(_word(node), args, node.shape, taking(node.inputs, apply), detail, node.signature)


def _index_part(part: Any) -> str | None:
    """The text of one part of an index, or None for an array."""
    if isinstance(part, slice):
        ends = ["" if end is None else str(end) for end in (part.start, part.stop, part.step)]
        return ":".join(ends if ends[2] not in ("", "1") else ends[:2])
    if type(part) is Traced:
        return None
    return "…" if part is ... else "new" if part is None else str(part)
