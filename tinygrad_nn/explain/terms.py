"""A small algebra of array expressions. Its constructors simplify as they build."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from ..arrays import Array, Shape
from .quantities import Name

_MOST_MULTIPLIED_OUT = 24  # symbols in a term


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

    @functools.cached_property
    def shape(self) -> Shape:
        return np.broadcast_shapes(*{term.shape for term, _ in self.factors})


@dataclass(frozen=True)
class Sum:
    """A sum of terms, element by element."""

    terms: tuple["Term", ...]

    @functools.cached_property
    def shape(self) -> Shape:
        return np.broadcast_shapes(*{term.shape for term in self.terms})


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
    if math.isfinite(coefficient) and math.isclose(coefficient, round(coefficient), rel_tol=1e-15):
        coefficient = float(round(coefficient))  # 49 times 1/49 falls just short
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


def parts_of(term: Term) -> Sequence[Term]:
    if isinstance(term, Product):
        return [x for x, _ in term.factors]
    return term.terms if isinstance(term, Sum) else term.args if isinstance(term, Call) else ()


def with_parts(term: Term, parts: Iterable[Term]) -> Term:
    """The same sum, product or call, of other parts."""
    if isinstance(term, Product):
        return product((Product(term.coefficient), 1), *zip(parts, [p for _, p in term.factors]))
    if isinstance(term, Call):
        return dataclasses.replace(term, args=tuple(parts))
    return Sum(tuple(parts)) if isinstance(term, Sum) else term


def symbols_in(term: Term) -> Iterator[Name]:
    """The names that a term uses, each as often as it does."""
    if isinstance(term, Symbol):
        yield term.name
    for part in parts_of(term):
        yield from symbols_in(part)


def _size(term: Term) -> int:
    return sum(1 for _ in symbols_in(term))


def simplest(term: Term) -> Term:
    """The shortest of the term, the term multiplied out, and the term with factors taken out."""
    small = _size(term) <= _MOST_MULTIPLIED_OUT
    return min(term, _multiplied_out(term), _factored(term), key=_size) if small else term


def _factored(term: Term) -> Term:
    if isinstance(term, Product):
        return with_parts(term, map(_factored, parts_of(term)))
    if not isinstance(term, Sum):
        return term
    first, *others = map(as_product, term.terms)
    common = product(*(x for x in first.factors if all(x in y.factors for y in others)))
    return times(common, plus(*(product((x, 1), (common, -1)) for x in term.terms)))


def _multiplied_out(term: Term) -> Term:
    if isinstance(term, Sum):
        return plus(*map(_multiplied_out, term.terms))
    sums = [x for x, power in as_product(term).factors if isinstance(x, Sum) and power == 1]
    if not sums:
        return term
    # Fractions go first, while the factors that they cancel are still whole.
    first = max(sums, key=lambda x: any(p < 0 for y in x.terms for _, p in as_product(y).factors))
    rest = product((term, 1), (first, -1))
    return plus(*(_multiplied_out(times(rest, part)) for part in first.terms))
