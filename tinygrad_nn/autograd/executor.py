"""The executor: the one seam between the core and whatever makes it faster.

All arithmetic on tensors is handed to the current thread's executor, as a pure function of arrays.
This one calls the function at once. Another may put it off, and return a *pending* value: an
object with a `shape`, `dtype` and `size`, whose `read()` gives the array.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..arrays import Array

Value: TypeAlias = Any  # an array, or a pending value


class Executor:
    """Computes everything at once, in NumPy."""

    run_number = 0  # changes with each seed

    def run(
        self,
        function: Callable[..., Any],
        values: Sequence[Value],
        options: dict[str, Any],
        heavy: bool = False,
        tracked: bool = False,
    ) -> Any:
        """`function(*values, **options)`: a value, or a list of them. It must be pure.

        The flags say that it is a layer's kind of work, or that it will be a node of the graph.
        """
        arrays = [x if type(x) is np.ndarray else self.numbers(x) for x in values]
        result = function(*arrays, **options)
        return np.asarray(result) if isinstance(result, np.generic) else result

    def run_now(
        self, function: Callable[..., Any], values: Sequence[Value], options: dict[str, Any]
    ) -> Any:
        """`run`, for a function that raises on some numbers, and so must not be put off."""
        return Executor.run(self, function, values, options)

    def numbers(self, value: Value) -> Array:
        """The array of a value, to be handed on to `run` as an index."""
        return value if type(value) is np.ndarray or not hasattr(value, "read") else value.read()

    def read(self, value: Value) -> Array:
        """The array of a value, for Python code that may do anything with it."""
        return self.numbers(value)

    def call(self, function: Callable[..., Any], tensors: Any, options: dict[str, Any]) -> Any:
        """A pure function that is composed of operations on Tensors."""
        return function(*tensors, **options)

    def backward(self, seeds: Any, inputs: Any, retain: bool, create: bool) -> Any:
        """A whole backward pass, as a dict of gradients; or None, to leave it to NumPy."""

    def scan(self, scan: Any, arrays: Any, results: Any, at_once: bool) -> bool:
        """Fill in the results of a loop over time (ops/scan.py), or leave that to NumPy."""
        return False

    def before_step(self) -> None:
        """An optimiser is about to take a step."""

    def after_step(self, run_number: int) -> None:
        """An optimiser, which was made in that run, has taken a step."""

    def seeded(self, new_run: bool) -> None:
        """A generator has been seeded. The default generator's seed starts a new run."""


NUMPY = Executor()
