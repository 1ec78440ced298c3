"""Sizes that only a run knows, and the arithmetic that exporters do on them."""

from __future__ import annotations

import hashlib
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

_LONGEST_FORMULA = 60
_Term: TypeAlias = tuple[tuple[str, ...], int]  # Sorted factors, and their coefficient.


@dataclass(frozen=True)
class Size:
    """A polynomial that is not constant. A factor is an input's symbol, or the formula of what no polynomial gives."""

    terms: tuple[_Term, ...]

    @staticmethod
    def named(name: str) -> Size:
        if len(name) > _LONGEST_FORMULA and not name.isidentifier():  # Nested formulas could double with each layer.
            name = f"size#{hashlib.sha256(name.encode()).hexdigest()[:16]}"
        return Size((((name,), 1),))

    @property
    def symbol(self) -> str | None:
        """What a graph's shapes call it, if they can."""
        return str(self) if str(self).isidentifier() else None

    def __str__(self) -> str:
        products = (
            "*".join(factors if factors and times == 1 else (str(times), *factors)) for factors, times in self.terms
        )
        return "+".join(products).replace("+-", "-")

    def __add__(self, other: Dim) -> Dim:
        return _sum([*self.terms, *_terms(other)])

    def __mul__(self, other: Dim) -> Dim:
        return _sum((tuple(sorted(a + b)), m * n) for a, m in self.terms for b, n in _terms(other))

    def __sub__(self, other: Dim) -> Dim:
        return self + other * -1

    def __rsub__(self, other: Dim) -> Dim:
        return self * -1 + other

    def __floordiv__(self, other: Dim) -> Dim:
        exact = quotient(self, other)
        return Size.named(f"({self})/({other})") if exact is None else exact

    def __rfloordiv__(self, other: Dim) -> Dim:
        return Size.named(f"({other})/({self})")

    __radd__ = __add__
    __rmul__ = __mul__


Dim: TypeAlias = int | Size
Shape: TypeAlias = tuple[Dim, ...]


def _terms(size: Dim) -> tuple[_Term, ...]:
    return size.terms if isinstance(size, Size) else (((), int(size)),)


def _sum(terms: Iterable[_Term]) -> Dim:
    totals = Counter[tuple[str, ...]]()
    for factors, times in terms:
        totals[factors] += times
    kept = tuple(sorted((term for term in totals.items() if term[1] != 0), reverse=True))
    return Size(kept) if any(factors for factors, _ in kept) else totals[()]


def quotient(whole: Dim, part: Dim) -> Dim | None:
    """`whole / part`, if that is a polynomial."""
    divisors, by = max(_terms(part), key=_degree)
    result: Dim = 0
    while whole != 0:
        factors, times = max(_terms(whole), key=_degree)
        if by == 0 or times % by != 0 or Counter(divisors) - Counter(factors):
            return None
        term = _sum([(tuple(sorted((Counter(factors) - Counter(divisors)).elements())), times // by)])
        result, whole = result + term, whole - term * part
    return result


def _degree(term: _Term) -> tuple[int, tuple[str, ...]]:
    return len(term[0]), term[0]


def count(shape: Iterable[Dim]) -> Dim:
    return math.prod(shape)


def broadcast(*shapes: Shape) -> Shape:
    """Whether they fit together is left to the graph."""
    rank = max(map(len, shapes))
    result: list[Dim] = []
    for sizes in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        wide = {size for size in sizes if size != 1} or {1}
        known = [size for size in wide if isinstance(size, int)]
        # Either of two symbols might turn out to be 1.
        either = wide.pop() if len(wide) == 1 else Size.named(f"max({','.join(sorted(map(str, wide)))})")
        result.append(known[0] if known else either)
    return tuple(result)


def describe(shape: Iterable[Dim]) -> str:
    return f"[{', '.join(map(str, shape))}]"
