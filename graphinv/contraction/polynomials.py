"""From the values of graphs to those of polynomials in them, in any library's arrays.

Coefficients stay Python numbers, so nothing is sent to a device, and tracing sees through it.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Rational

import numpy as np

from graphinv.contraction.backend import overflow
from graphinv.ensemble.sources import Array, is_dask
from graphinv.errors import InputError
from graphinv.graphs import ONE, Observable, Quantity
from graphinv.graphs.notation import Coefficient

_EXACT_IN_FLOAT32 = 2**24

Sum = tuple[Quantity, Mapping[Observable, Coefficient], int]
"""A polynomial, the coefficients of its terms, and what their sum is to be divided by."""


@np.errstate(all="ignore")
def combined(sums: Sequence[Sum], graphs: Sequence[Observable], values: Array) -> Array:
    """The (n, sums, ...) values, from those of their graphs, which are (n, graphs, ...)."""
    from array_api_compat import array_namespace

    if isinstance(values, list):
        return [combined(sums, graphs, one[None])[0] for one in values]
    if is_dask(values):
        rows, _, *lengths = values.chunks
        chunks = rows, len(sums), *lengths
        job = partial(combined, sums, graphs)
        return values.map_blocks(job, chunks=chunks, meta=values._meta)
    xp, is_numpy = array_namespace(values), isinstance(values, np.ndarray)
    is_exact = is_numpy and values.dtype == object
    zero = xp.sum(values[:, :0], axis=1)
    columns = dict(zip(graphs, xp.unstack(values, axis=1), strict=True)) if graphs else {}
    columns[ONE] = zero + 1
    totals = []
    for quantity, terms, divisor in sums:
        total = sum((columns[graph] * c for graph, c in terms.items()), zero)
        totals.append(total if divisor == 1 else total / divisor)
        if is_numpy and not is_exact and not np.isfinite(total).all():
            raise overflow(quantity, "these matrices")
    return xp.stack(totals, axis=1)


def in_floats(quantity: Quantity) -> Sum:
    """Fractions go over one denominator, so that a count such as tr A^3 / 6 comes out whole."""
    terms = quantity.terms
    divisor = math.lcm(*[int(c.denominator) for c in terms.values() if isinstance(c, Rational)])
    divisor = divisor if divisor <= _EXACT_IN_FLOAT32 else 1
    try:
        return quantity, {graph: float(c * divisor) for graph, c in terms.items()}, divisor
    except (TypeError, OverflowError):
        raise InputError(
            f"{quantity!s:.60} has a coefficient that is no floating-point number; put numbers in "
            "place of its symbols, or give exact entries, such as a sympy.Matrix"
        ) from None
