"""A primitive: a NumPy function with one derivative rule for each argument."""

from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any

import numpy as np

from ..arrays import Array, dtypes
from ..arrays.layout import elementwise_layout
from ..caller import users_line
from .executor import NUMPY, Value
from .graph import Node
from .modes import mode
from .tensor import Tensor, tensor_from, value_from, wrap

Rule = Callable[..., Array]


class _Rules(dict[int, Rule]):
    def __init__(self, name: str, rules: Sequence[Rule | None]) -> None:
        super().__init__((position, rule) for position, rule in enumerate(rules) if rule)
        self.name = name

    def __missing__(self, position: int) -> Rule:
        raise RuntimeError(f"{self.name} has no derivative for argument {position}: detach() it")


class Primitive:
    """An operation on Tensors. Each use passes through `apply`, which computes it and adds a node.

    `floating` turns integers into floats first. `elementwise` results keep their operands' layout.
    `heavy` marks a layer's kind of work, and `checking` a function that raises on some numbers.
    """

    all_gradients: Callable[..., Any] | None = None  # if set, the rules get its list in place of g
    result = 0  # the place of the result among a node's values

    def __init__(
        self,
        forward: Callable[..., Array],
        rules: Sequence[Rule | None] | Callable[[int], Rule],
        name: str,
        floating: bool = False,
        elementwise: bool = False,
        heavy: bool = False,
        checking: bool = False,
    ) -> None:
        self.forward, self.rules, self.name = forward, rules, name
        self.floating, self.elementwise = floating, elementwise
        self.heavy, self.checking = heavy, checking
        self.rule: Callable[[int], Rule] = (
            rules if callable(rules) else _Rules(name, rules).__getitem__
        )
        self.as_given = [] if callable(rules) else [i for i, rule in enumerate(rules) if not rule]
        self.arity = getattr(forward, "nin", None if callable(rules) else len(rules) or None)
        self.takes_options = type(forward) is not np.ufunc
        self.__name__, self.__doc__ = name, forward.__doc__
        # A user's code may have effects, so it runs at once, on real arrays.
        self.pure = all(map(_is_ours, [forward, *([rules] if callable(rules) else rules)]))

    def __call__(self, *args: Any, **options: Any) -> Tensor:
        if self.arity not in (None, len(args)) or (options and not self.takes_options):
            given = ", ".join([f"{len(args)} positional", *options])  # NumPy would write to a third
            raise TypeError(
                f"{self.__name__} takes {self.arity} tensor(s) by position, not: {given}"
            )
        return self.apply(args, options)

    def __get__(self, tensor: Tensor | None, owner: type | None = None) -> Callable[..., Tensor]:
        """Bind like a function, so that a primitive can be a method of Tensor."""
        return MethodType(self, tensor) if isinstance(tensor, Tensor) else self

    def apply(self, args: Sequence[Any], options: dict[str, Any]) -> Tensor:
        values: list[Any] = []
        dtype, numbers, strided = None, False, False
        parents: list[Node | None] = []
        for x in args:  # the common case: floats of one width, and Python numbers
            if isinstance(x, Tensor):
                value = x._storage.value
                if value.dtype is dtype or len(parents) in self.as_given:
                    values.append(value)
                elif dtype is None and value.dtype.kind == "f":
                    values.append(value)
                    dtype = value.dtype
                parents.append(x._node if x._origin else x._history)
                if x._layout is not None:
                    strided = True
            else:
                if type(x) in (float, int):
                    values.append(x)
                    numbers = True
                parents.append(None)
        if numbers and dtype is not None:
            values = [np.asarray(x, dtype) if type(x) in (float, int) else x for x in values]
        if len(values) < len(args) or (numbers and dtype is None):
            args = self._promoted(args)
            values, parents = [x._value for x in args], [x._node for x in args]
        tracked = any(parents) and mode.grad_enabled and bool(self.rules)
        out = self.compute(values, options, self.heavy, tracked)
        result = wrap(out)
        if tracked and out.dtype.kind == "f":
            result._history = Node(self, parents, (out, *values), options)
        if strided and self.elementwise:
            operands = ((x.shape, x._layout) for x in args if isinstance(x, Tensor))
            result._layout = elementwise_layout(out.shape, operands)
        if mode.detects_anomalies:
            self._check(result, values)
        return result

    def compute(
        self, values: Sequence[Value], options: Any, heavy: bool = False, tracked: bool = False
    ) -> Value:
        """The value alone."""
        executor = mode.executor
        try:
            if not self.pure:
                return NUMPY.run(self.forward, list(map(executor.read, values)), options)
            if self.checking:
                return executor.run_now(self.forward, values, options)
            return executor.run(self.forward, values, options, heavy, tracked)
        except ValueError as error:
            shapes = " and ".join(str(x.shape) for x in values)
            raise ValueError(f"{self.name} cannot take shapes {shapes}: {error}") from None

    def _promoted(self, args: Sequence[Any]) -> list[Tensor]:
        """The arguments as Tensors, of one dtype where they have a derivative."""
        given = [x if isinstance(x, int | float | Tensor) else _array_of(x, args) for x in args]
        mixed = [x for i, x in enumerate(given) if i not in self.as_given]
        dtype = dtypes.promote(
            [x for x in mixed if isinstance(x, Tensor)],
            [x for x in mixed if not isinstance(x, Tensor)],
        )
        if self.floating and dtype.kind != "f":
            dtype = dtypes.default.float
        return [tensor_from(x, None if i in self.as_given else dtype) for i, x in enumerate(given)]

    def _check(self, result: Tensor, values: Sequence[Value]) -> None:
        if has_nan(result._array) and not any(has_nan(mode.executor.read(x)) for x in values):
            raise RuntimeError(f"{self.name} made a NaN in the forward pass.\n  {users_line()}")
        if result._node:
            result._node.origin = users_line()

    def __repr__(self) -> str:
        return f"<primitive {self.name}>"


def select_gradient(position: int) -> Rule:
    """The rules of a primitive that computes `all_gradients` at once: each selects its own."""
    return lambda gradients, *values, **options: gradients[position]


def _array_of(x: Any, args: Sequence[Any]) -> Array:
    """Beside a Tensor, a list keeps its precision until it has adopted that one's dtype."""
    beside = isinstance(x, list | tuple) and any(getattr(y, "dtype", 0) == np.float64 for y in args)
    return value_from(np.array(x) if beside else x)


def _is_ours(function: Any) -> bool:
    """Whether a function, if there is one, is this package's or NumPy's."""
    if isinstance(function, np.ufunc):
        return getattr(np, function.__name__, None) is function
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    return function is None or package in ("numpy", __name__.partition(".")[0])


def compute(function: Callable[..., Any], *args: Any, heavy: bool = False, **options: Any) -> Any:
    """A pure function of arrays, on Tensors and outside the graph: a Tensor, or a list of them."""
    result = mode.executor.run(function, [x._value for x in args], options, heavy)
    return list(map(wrap, result)) if type(result) is list else wrap(result)


def check(function: Callable[..., None], *args: Tensor, **options: Any) -> None:
    """Call a function that may `require` something of the numbers of some Tensors."""
    mode.executor.run_now(function, [x._storage.contents for x in args], options)


def has_nan(x: Array) -> bool:
    return bool(np.isnan(x).any())


def primitive(
    *rules: Rule | None,
    name: str | None = None,
    floating: bool = False,
    elementwise: bool = False,
    heavy: bool = False,
    checking: bool = False,
) -> Callable[[Callable[..., Array]], Primitive]:
    """Turn a NumPy function into a differentiable operation on Tensors.

        @primitive(lambda g, out, x: g * 3 * x**2)
        def cube(x):
            return x**3

    Arrays are positional and options are keywords. Each argument has a rule
    `(g, out, *arguments, **options)` that turns `g`, the gradient of the output, into that
    argument's; the engine undoes broadcasting. The rule is None for an argument such as a mask,
    which has no derivative and keeps its dtype. `floating` turns integer inputs into float32.
    The other flags serve the package's own operations: see `Primitive`.

    Written with operators and `np.*` functions that change nothing in place, the same rules
    also give higher derivatives, compile, and appear in `explain`.
    """
    traits = floating, elementwise, heavy, checking
    return lambda forward: Primitive(forward, rules, name or forward.__name__, *traits)
