"""A small algebra of array expressions. Its constructors simplify as they build."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from ..arrays import Array, Shape
from .quantities import Name


@dataclass(frozen=True)
class Symbol:
    """An array that is known by its name."""

    name: Name
    shape: Shape


@dataclass(frozen=True)
class Product:
    """A number times powers of terms, element by element. With no factors it is just the number."""

    coefficient: float
    factors: tuple[tuple["Term", float], ...] = ()

    @property
    def shape(self) -> Shape:
        return np.broadcast_shapes(*(term.shape for term, _ in self.factors))


@dataclass(frozen=True)
class Sum:
    """A sum of terms, element by element."""

    terms: tuple["Term", ...]

    @property
    def shape(self) -> Shape:
        return np.broadcast_shapes(*(term.shape for term in self.terms))


@dataclass(frozen=True)
class Call:
    """A function of terms that is neither a sum nor a product, such as tanh."""

    name: str
    args: tuple["Term", ...]
    shape: Shape
    function: Callable[..., Array] = field(compare=False)
    detail: Any = None  # what is shown of its options: axes, an index or a spec
    signature: Any = None  # all of them, to tell two calls apart


Term: TypeAlias = Symbol | Product | Sum | Call
ZERO, ONE = Product(0), Product(1)


def as_product(term: Term) -> Product:
    """A term as a Product, of one factor if it is not one already."""
    return term if isinstance(term, Product) else Product(1, ((term, 1),))


def product(*powers: tuple[Term, float]) -> Term:
    """The product of terms, each to a power."""
    coefficient, exponents = 1.0, dict[Term, float]()
    for term, power in powers:
        part = as_product(term)
        if power != int(power) or (power < 0 and not part.coefficient):
            part = Product(1, ((term, 1),))  # (ab)ᵖ = aᵖbᵖ holds for whole p only
        coefficient *= part.coefficient**power
        for factor, exponent in part.factors:
            exponents[factor] = exponents.get(factor, 0) + exponent * power
    for ones in [term for term in exponents if isinstance(term, Call) and term.name == "ones"]:
        others = [x.shape for x, power in exponents.items() if power and x != ones]
        exponents[ones] = np.broadcast_shapes(ones.shape, *others) != np.broadcast_shapes(*others)
    factors = tuple((term, power) for term, power in exponents.items() if power and coefficient)
    if coefficient == 1 and len(factors) == 1 and factors[0][1] == 1:
        return factors[0][0]
    return Product(coefficient, factors)


def times(*terms: Term) -> Term:
    return product(*((term, 1) for term in terms))


def negative(term: Term) -> Term:
    return times(Product(-1), term)


def split_scale(term: Term) -> tuple[Term, Term]:
    """A term as (its scalar part, the rest)."""
    whole = as_product(term)
    scalars = [pair for pair in whole.factors if not pair[0].shape]
    arrays = [pair for pair in whole.factors if pair[0].shape]
    return product((Product(whole.coefficient), 1), *scalars), product(*arrays)


def plus(*terms: Term) -> Term:
    """The sum of terms, with like terms gathered and a common divisor taken out."""
    gathered: dict[frozenset[tuple[Term, float]], Product] = {}
    for part in map(as_product, _flattened(terms)):
        earlier = gathered.get(key := frozenset(part.factors), ZERO)
        gathered[key] = Product(earlier.coefficient + part.coefficient, part.factors)
    parts = [part for part in gathered.values() if part.coefficient]
    if len(parts) < 2:
        return times(*parts or [ZERO])
    if parts[0].coefficient < 0:
        parts.sort(key=lambda part: part.coefficient < 0)
    divisors = [
        (x, p) for x, p in parts[0].factors if p < 0 and all((x, p) in y.factors for y in parts)
    ]
    size = abs(parts[0].coefficient)
    shared = size if all(math.isclose(abs(part.coefficient), size) for part in parts) else 1
    common = product((Product(shared), 1), *divisors)
    return times(Sum(tuple(product((part, 1), (common, -1)) for part in parts)), common)


def _flattened(terms: Iterable[Term]) -> Iterable[Term]:
    for term in terms:
        whole = as_product(term)
        sums = [x for x, power in whole.factors if isinstance(x, Sum) and power == 1]
        if len(sums) == 1 and all(
            x is sums[0] or (p < 0 and not x.shape) for x, p in whole.factors
        ):
            scale = product((whole, 1), (sums[0], -1))
            yield from (times(part, scale) for part in sums[0].terms)
        else:
            yield term


def stretched(term: Term, shape: Shape) -> Term:
    """The term broadcast to `shape`, for operations that do not broadcast by themselves."""
    if term.shape == shape:
        return term
    return times(term, Call("ones", (), shape, lambda: np.ones(shape)))


def evaluate(term: Term, values: Mapping[Name, Array]) -> Array:
    """The array that a term stands for, given the values of its symbols."""
    if isinstance(term, Symbol):
        return values[term.name]
    if isinstance(term, Sum):
        return sum(1.0 * evaluate(part, values) for part in term.terms)
    if isinstance(term, Product):
        powers = ((1.0 * evaluate(x, values)) ** power for x, power in term.factors)
        return math.prod(powers, start=np.float64(term.coefficient))
    return term.function(*(evaluate(x, values) for x in term.args))


def symbols_in(term: Term) -> set[Name]:
    """The names that a term uses."""
    if isinstance(term, Symbol):
        return {term.name}
    if isinstance(term, Product):
        return set().union(*(symbols_in(x) for x, _ in term.factors))
    return set().union(*map(symbols_in, term.terms if isinstance(term, Sum) else term.args))
