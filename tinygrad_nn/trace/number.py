"""A stand-in for a Python number that changes from call to call, such as a learning rate."""

import operator
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from .graph import Trace, Traced

NUMBERS = float, int, np.float64


class Formulas:
    """What was done with the Numbers of one trace, as Python that can do it again."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.names: dict[str, str] = {}  # expression -> the variable that holds it
        self.conditions: dict[str, None] = {}  # what the function's control flow relied on
        self.inputs: dict[int, str] = {}  # number of a node -> the variable that fills it
        self.made: list[Callable[[], Number | None]] = []
        self.scalars: dict[tuple[str, Any], Any] = {}  # (variable, dtype) -> the array to fill

    def number(self, expression: str, value: float) -> Any:
        """A stand-in for the value of an expression; or, once the trace has ended, the value."""
        if self.trace.thread is None:
            return value
        number = Number(self, self.names.setdefault(expression, f"n{len(self.names)}"), value)
        self.made.append(weakref.ref(number))
        return number

    def array_for(self, node: Traced) -> Any:
        """The array for an input that is a constant, or is filled from a variable at each call."""
        value, name = self.trace.values[node.number], self.inputs.get(node.number)
        return self.scalars.setdefault((name, value.dtype), value) if name else value


class Number:
    """Acts as its value does. It is no subclass of float, which `math` would read unnoticed."""

    __slots__ = ("__weakref__", "formulas", "name", "value")
    __array_priority__ = 25

    def __init__(self, formulas: Formulas, name: str, value: float) -> None:
        self.formulas, self.name, self.value = formulas, name, value

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # for isinstance
        return type(self.value)

    def pinned(self) -> float:
        """The value itself. The trace then holds for this value alone."""
        self.formulas.conditions[f"repr({self.name}) == {repr(self.value)!r}"] = None
        return self.value

    def lifted(self, dtype: Any) -> Traced:
        node = self.formulas.trace.input(np.asarray(self.value, dtype))
        self.formulas.inputs[node.number] = self.name
        return node

    def astype(self, dtype: Any, copy: bool = True) -> Traced:
        return self.lifted(dtype)

    def __neg__(self) -> Any:
        return self.formulas.number(f"-{self.name}", -self.value)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __bool__(self) -> bool:
        return bool(operator.ne(self, 0))

    def __getattr__(self, name: str) -> Any:
        if name == "item" and type(self.value) is np.float64:
            return lambda: self.formulas.number(f"{self.name}.item()", float(self.value))
        reads = hasattr(self.value, name) and name not in ("dtype", "ndim", "shape")
        return getattr(self.pinned() if reads else self.value, name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.pinned(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if any(getattr(x, "__array_priority__", 0) > 25 for x in args):
            return NotImplemented
        name, simple = ufunc.__name__, method == "__call__" and len(args) == 1 and not options
        if (
            simple
            and getattr(np, name, None) is ufunc
            and type(value := ufunc(self.value)) in NUMBERS
        ):
            return self.formulas.number(f"np.{name}({self.name})", value)
        return getattr(ufunc, method)(*map(plain, args), **options)


def plain(value: Any) -> Any:
    return value.pinned() if type(value) is Number else value


def _binary(name: str, symbol: str, reflected: bool = False) -> Callable[[Number, Any], Any]:
    def method(self: Number, other: Any, *modulus: Any) -> Any:
        if modulus:
            return pow(self.pinned(), plain(other), *map(plain, modulus))
        if type(other) not in (Number, float, int, bool):
            if hasattr(other, "__array_ufunc__"):
                return NotImplemented
            pair = (other, self.pinned()) if reflected else (self.pinned(), other)
            return getattr(operator, name)(*pair)
        pair = (other, self) if reflected else (self, other)
        try:
            result = getattr(operator, name)(*(x.value if type(x) is Number else x for x in pair))
        except ArithmeticError:  # which the function may catch, so the trace holds for these alone
            result = getattr(operator, name)(*map(plain, pair))
        terms = (x.name if type(x) is Number else f"({x!r})" for x in pair)
        expression = f" {symbol} ".join(terms)
        if name == "pow":  # whose type depends on the signs
            self.formulas.conditions[
                f"type({expression}).__name__ == {type(result).__name__!r}"
            ] = None
        if type(result) in NUMBERS:
            return self.formulas.number(expression, result)
        self.formulas.conditions[f"({expression}) == {result}"] = None
        return result

    return method


def _on_the_value(name: str) -> Callable[..., Any]:
    def method(self: Number, *args: Any) -> Any:
        if not hasattr(self.value, name):
            raise TypeError(f"a {type(self.value).__name__} has no {name}")
        return getattr(self.pinned(), name)(*map(plain, args))

    return method


for _name, _symbol in {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
}.items():
    setattr(Number, f"__{_name}__", _binary(_name, _symbol))
    setattr(Number, f"__r{_name}__", _binary(_name, _symbol, reflected=True))
for _name, _symbol in {
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
}.items():
    setattr(Number, f"__{_name}__", _binary(_name, _symbol))
for _name in (
    "abs", "and", "ceil", "float", "floor", "format", "hash", "index", "int", "invert",
    "lshift", "or", "pos", "rand", "reduce_ex", "repr", "rlshift", "ror", "round",
    "rrshift", "rshift", "rxor", "str", "trunc", "xor",
):  # fmt: skip
    setattr(Number, f"__{_name}__", _on_the_value(f"__{_name}__"))
