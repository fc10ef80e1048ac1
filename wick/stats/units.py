"""Units in which each array has a norm near 1, so that high powers stay within float64."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from graphinv.errors import InputError
from graphinv.graphs import Observable, Polynomial, Quantity, array_name
from wick.model.blocks import Blocks, squared_norms
from wick.model.couplings import fraction
from wick.model.families import Family
from wick.model.layout import Layout
from wick.model.parameters import parameters


class Units(NamedTuple):
    """The unit of each array is 2**exponent, so changing to it rounds nothing."""

    layout: Layout
    exponents: np.ndarray

    @classmethod
    def of(cls, blocks: Blocks, layout: Layout) -> "Units":
        return cls(layout, np.frexp(squared_norms(blocks, layout))[1] // 2)

    def of_parameters(self, family: Family) -> np.ndarray:
        arrays = tuple(parameter.arrays for parameter in parameters(family, self.layout.spaces))
        return _degrees(arrays, self.layout.names) @ self.exponents

    def of_graphs(self, graphs: Iterable[Observable]) -> np.ndarray:
        return _degrees(tuple(graphs), self.layout.names) @ self.exponents

    def convert(self, quantities: Sequence[Quantity]) -> tuple[tuple[Quantity, ...], np.ndarray]:
        """The same quantities as functions of the rescaled arrays, and the exponent of each."""
        converted = list(quantities)
        exponents = self.of_graphs(next(iter(quantity.terms)) for quantity in quantities)
        for row, quantity in enumerate(quantities):
            if isinstance(quantity, Polynomial):
                own = self.of_graphs(quantity.terms)
                exponents[row] = own.max()
                factors = (Fraction(2) ** int(exponent) for exponent in own - own.max())
                terms = zip(quantity.terms.items(), factors, strict=True)
                converted[row] = Polynomial({g: fraction(c) * f for (g, c), f in terms})
        return tuple(converted), exponents


@lru_cache(maxsize=16)
def _degrees(
    products: tuple[Observable | tuple[str, ...], ...], names: tuple[str, ...]
) -> np.ndarray:
    """How many factors of each array there are in each graph, or in each list of names."""
    factors = (
        [array_name(edge[2]) for edge in p.edges] if isinstance(p, Observable) else p
        for p in products
    )
    return np.array([[listed.count(name) for name in names] for listed in factors], int)


def restored(values: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    """Values in the arrays' own units."""
    with np.errstate(over="ignore"):
        values = np.ldexp(values, exponents)
    if np.isinf(values).any():
        raise InputError("a value overflows float64; rescale the matrices")
    return values
