"""A primitive: a NumPy function with one derivative rule for each argument."""

from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any

import numpy as np

from ..arrays import Array
from . import dtypes
from .graph import Node
from .modes import mode, users_line
from .tensor import Tensor, array_from, as_tensor, wrap

Rule = Callable[..., Array]


class _Rules(dict[int, Rule]):
    def __init__(self, name: str, rules: Sequence[Rule | None]) -> None:
        super().__init__((position, rule) for position, rule in enumerate(rules) if rule)
        self.name = name

    def __missing__(self, position: int) -> Rule:
        raise RuntimeError(f"{self.name} has no derivative for argument {position}: detach() it")


class Primitive:
    """Every operation on Tensors passes through `apply`, which computes and records it."""

    def __init__(
        self,
        forward: Callable[..., Array],
        rules: Sequence[Rule | None] | Callable[[int], Rule],
        name: str,
        floating: bool = False,
    ) -> None:
        self.forward, self.rules, self.name, self.floating = forward, rules, name, floating
        self.rule: Callable[[int], Rule] = (
            rules if callable(rules) else _Rules(name, rules).__getitem__
        )
        self.as_given = [] if callable(rules) else [i for i, rule in enumerate(rules) if not rule]
        self.arity = getattr(forward, "nin", None if callable(rules) else len(rules) or None)
        self.__name__, self.__doc__ = name, forward.__doc__

    def __call__(self, *args: Any, **options: Any) -> Tensor:
        if self.arity not in (None, len(args)) or (options and type(self.forward) is np.ufunc):
            given = ", ".join([f"{len(args)} positional", *options])  # NumPy would write to a third
            raise TypeError(f"{self.name} takes {self.arity} tensor(s) by position, not: {given}")
        return self.apply(args, options)

    def __get__(self, tensor: Tensor | None, owner: type | None = None) -> Any:
        """Bind like a function, so that a primitive can be a method of Tensor."""
        return MethodType(self, tensor) if isinstance(tensor, Tensor) else self

    def apply(self, args: Sequence[Any], options: dict[str, Any]) -> Tensor:
        arrays, dtype = [], None
        parents: list[Node | None] = []
        for x in args:  # the common case: floats of one width, perhaps followed by numbers
            if isinstance(x, Tensor):
                array = x._array
                if array.dtype is dtype or len(parents) in self.as_given:
                    arrays.append(array)
                elif dtype is None and array.dtype.kind == "f":
                    arrays.append(array)
                    dtype = array.dtype
                parents.append(x._node)
            else:
                if dtype is not None and type(x) in (float, int):
                    arrays.append(np.asarray(x, dtype))
                parents.append(None)
        if len(arrays) < len(args):
            operands = self._promoted(args)
            arrays, parents = [x._array for x in operands], [x._node for x in operands]
        try:
            out = self.forward(*arrays, **options)
        except ValueError as error:
            shapes = " and ".join(str(x.shape) for x in arrays)
            raise ValueError(f"{self.name} cannot take shapes {shapes}: {error}") from None
        result = wrap(out)
        out = result._array
        if any(parents) and mode.recording and out.dtype.kind == "f":
            result._node = Node(self, parents, (out, *arrays), options)
        if mode.hunting_nans:
            self._check(result, arrays)
        return result

    def _promoted(self, args: Sequence[Any]) -> list[Tensor]:
        """The arguments as Tensors, of one dtype where they have a derivative."""
        values = [x if isinstance(x, int | float) else _array_of(x, args) for x in args]
        mixed = [i for i in range(len(args)) if i not in self.as_given]
        dtype = dtypes.promote(
            [values[i] for i in mixed if isinstance(args[i], Tensor)],
            [values[i] for i in mixed if not isinstance(args[i], Tensor)],
        )
        if self.floating and dtype.kind != "f":
            dtype = dtypes.float32
        return [
            as_tensor(x if isinstance(x, Tensor) else value, dtype if i in mixed else None)
            for i, (x, value) in enumerate(zip(args, values))
        ]

    def _check(self, result: Tensor, arrays: Sequence[Array]) -> None:
        if has_nan(result._array) and not any(map(has_nan, arrays)):
            raise RuntimeError(f"{self.name} made a NaN in the forward pass.\n  {users_line()}")
        if result._node:
            result._node.origin = users_line()

    def __repr__(self) -> str:
        return f"<primitive {self.name}>"


def _array_of(x: Any, args: Sequence[Any]) -> Array:
    """Beside a Tensor, a list keeps its precision until it has adopted that one's dtype."""
    beside = isinstance(x, list | tuple) and any(getattr(y, "dtype", 0) == np.float64 for y in args)
    return array_from(np.array(x) if beside else x)


def has_nan(x: Array) -> bool:
    return bool(np.isnan(x).any())


def primitive(
    *rules: Rule | None, name: str | None = None, floating: bool = False
) -> Callable[[Callable[..., Array]], Primitive]:
    """Turn a NumPy function into a differentiable operation on Tensors.

        @primitive(lambda g, out, x: g * 3 * x**2)
        def cube(x):
            return x**3

    Arrays are positional and options are keywords. Each argument has a rule
    `(g, out, *arguments, **options)` that turns `g`, the gradient of the output, into that
    argument's; the engine undoes broadcasting. The rule is None for an argument such as a mask,
    which has no derivative and keeps its dtype. `floating` turns integer inputs into float32.

    Written with operators and `np.*` functions that change nothing in place, the same rules
    also give higher derivatives, compile, and appear in `explain`.
    """
    return lambda forward: Primitive(forward, rules, name or forward.__name__, floating)
