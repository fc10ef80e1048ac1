"""From the values of graphs to those of polynomials in them, in any library's arrays."""

import math
from collections.abc import Sequence
from numbers import Rational

import numpy as np

from graphinv.contraction.limits import overflow
from graphinv.ensemble.sources import Array, is_dask
from graphinv.errors import InputError
from graphinv.graphs import ONE, Quantity, graphs_of
from graphinv.graphs.notation import Coefficient

_EXACT_IN_FLOAT32 = 2**24

Sum = tuple[list[Coefficient], float]
"""The coefficients of a polynomial's terms, and what their sum is to be divided by."""


class Polynomials:
    """Maps (n, graphs, ...) values to (n, quantities, ...).

    Coefficients stay Python numbers, so nothing is sent to a device, and tracing sees through it.
    """

    def __init__(self, quantities: Sequence[Quantity]) -> None:
        self._quantities = quantities
        self.graphs = tuple(graph for graph in graphs_of(quantities) if graph != ONE)
        places = {graph: place for place, graph in enumerate((*self.graphs, ONE))}
        self._places = [[places[term] for term in quantity.terms] for quantity in quantities]
        self._exact: list[Sum] = [(list(quantity.terms.values()), 1) for quantity in quantities]
        self._floats: list[Sum] = []

    def in_floats(self) -> list[Sum]:
        """The sums for floating-point values. Coefficients with symbols are refused."""
        self._floats = self._floats or [_in_floats(quantity) for quantity in self._quantities]
        return self._floats

    def __call__(self, values: Array | list[Array]) -> Array | list[Array]:
        if isinstance(values, list):
            return [self._combine(one[None])[0] for one in values]
        if is_dask(values):
            rows, _, *lengths = values.chunks
            chunks = rows, len(self._quantities), *lengths
            return values.map_blocks(self._combine, chunks=chunks, meta=values._meta)
        return self._combine(values)

    @np.errstate(all="ignore")
    def _combine(self, values: Array) -> Array:
        from array_api_compat import array_namespace

        xp, is_numpy = array_namespace(values), isinstance(values, np.ndarray)
        is_exact = is_numpy and values.dtype == object
        zero = xp.sum(values[:, :0], axis=1)
        columns = [*(xp.unstack(values, axis=1) if self.graphs else ()), zero + 1]
        sums = []
        for places, (coefficients, divisor) in zip(
            self._places, self._exact if is_exact else self.in_floats(), strict=True
        ):
            total = sum((columns[p] * c for p, c in zip(places, coefficients, strict=True)), zero)
            sums.append(total if divisor == 1 else total / divisor)
        combined = xp.stack(sums, axis=1)
        if is_numpy and not is_exact and not np.isfinite(combined).all():
            column = np.argwhere(~np.isfinite(combined))[0, 1]
            raise overflow(self._quantities[column], "these matrices")
        return combined


def _in_floats(quantity: Quantity) -> Sum:
    """Fractions go over one denominator, so that a count such as tr A^3 / 6 comes out whole."""
    coefficients = quantity.terms.values()
    divisor = math.lcm(*[int(c.denominator) for c in coefficients if isinstance(c, Rational)])
    divisor = divisor if divisor <= _EXACT_IN_FLOAT32 else 1
    try:
        return [float(c * divisor) for c in coefficients], divisor
    except (TypeError, OverflowError):
        raise InputError(
            f"{quantity!s:.60} has a coefficient that is no floating-point number; put numbers in "
            "place of its symbols, or give exact entries, such as a sympy.Matrix"
        ) from None
