"""The matrices as the tests read them. Arrays are NumPy's or a device's, one for each name."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from math import ceil
from typing import Self, TypeAlias

import numpy as np

from graphinv.ensemble.devices import DeviceArray, to_host
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from graphinv.graphs import Observable, Polynomial, Quantity, array_name
from wick.model.admission import admitted
from wick.model.blocks import Blocks, squared_norms
from wick.model.families import GENERAL, Family
from wick.model.irreducibles import beside, shifted
from wick.model.layout import Layout
from wick.model.parameters import parameters

Arrays: TypeAlias = Sequence[DeviceArray]

GRID = 100


@dataclass(frozen=True)
class Coordinates:
    """Reads each array about a model's `mean`, in a unit that gives it a norm near 1.

    So a large mean costs no digits, and high powers stay within float64. Each unit is 2**exponent,
    which rounds nothing.
    """

    family: Family
    layout: Layout
    mean: np.ndarray
    exponents: dict[str, int]

    @classmethod
    def of(cls, blocks: Blocks, layout: Layout, family: Family) -> Self:
        exponents = np.frexp(squared_norms(blocks, layout))[1] // 2
        mean = np.ldexp(blocks.mean, -exponents[layout.owners["X0"]])
        return cls(family, layout, mean, dict(zip(layout.names, exponents.tolist(), strict=True)))

    def __call__(self, chunk: Stacks) -> Arrays:
        pairs = zip(admitted(self.family, chunk.sources), self.exponents.values(), strict=True)
        return shifted(self.layout, [a * 0.5**exponent for a, exponent in pairs], -self.mean)

    def of_parameters(self, family: Family) -> np.ndarray:
        """The exponent of each parameter's unit."""
        listed = parameters(family, self.layout.spaces)
        return np.array([sum(self.exponents[name] for name in p.arrays) for p in listed])

    def of_graph(self, graph: Observable) -> int:
        return sum(self.exponents[name] * count for name, count in _factors(graph))

    def moments(self, blocks: Blocks) -> Blocks:
        """In these units."""
        vector = np.ldexp(blocks.vector(), -self.of_parameters(GENERAL))
        return Blocks.from_vector(vector, self.layout.spaces)

    def convert(self, quantity: Quantity) -> tuple[Quantity, int]:
        """The same quantity as a function of the rescaled arrays, and the exponent of its unit."""
        if isinstance(quantity, Observable):
            return quantity, self.of_graph(quantity)
        top, terms = max(map(self.of_graph, quantity.terms)), quantity.terms.items()
        scaled = {g: c * Fraction(2) ** (self.of_graph(g) - top) for g, c in terms}
        return Polynomial(scaled), top


@lru_cache(maxsize=1 << 14)
def _factors(graph: Observable) -> list[tuple[str, int]]:
    """How often each array occurs. Every group asks again."""
    return list(Counter(array_name(colour) for _, _, colour in graph.edges).items())


def restored(values: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    """Values in the arrays' own units."""
    with np.errstate(over="ignore"):
        values = np.ldexp(values, exponents)
    if np.isinf(values).any():
        raise InputError("a value overflows float64; rescale the matrices")
    return values


def grid(size: int) -> slice:
    """Evenly spaced indices, few enough for their entries to be followed one by one."""
    return slice(None, None, ceil(size / GRID))


def on_grid(arrays: Arrays) -> list[np.ndarray]:
    """For each array (n, *shape), its entries on the `grid`, as (entries, n) on the host."""
    parts = (to_host(array[:, *map(grid, array.shape[1:])]) for array in arrays)
    return [part.reshape(len(part), -1).T for part in parts]


def mixed(weights: np.ndarray, layout: Layout, arrays: Arrays) -> Arrays:
    """sum_b weights[..., a, b] M_b, for arrays (..., b, *shape)."""
    matrix = beside(arrays[0], weights)
    pairs = list(zip(arrays, layout.shapes, strict=True))
    sums = [matrix @ array.reshape(*array.shape[: -len(shape)], -1) for array, shape in pairs]
    return [s.reshape(*s.shape[:-1], *shape) for s, (_, shape) in zip(sums, pairs, strict=True)]
