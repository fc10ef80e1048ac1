"""Observables as sums of normal-ordered graphs in the centred arrays, O = sum_H v_H :H:.

Graphs of different degrees are uncorrelated, and <:G: :H:> has only contractions between G and H.
So covariances come without subtracting one large number from another.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

import graphinv as gi
from graphinv.graphs import ONE, Quantity, Spaces, graphs_of
from wick import theorem
from wick.engine.builder import Theory, expansions, expectations, overlaps
from wick.engine.recursion import Recursion
from wick.model.couplings import Couplings, rational, rounded
from wick.model.families import GENERAL
from wick.model.parameters import parameters

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class NormalOrdering:
    """The expansion of some observables, whose entry e is graph ``columns[e]`` in ``rows[e]``.

    Graph 0 is the empty one. `graphs` lists the others, and starts with all the linear and
    quadratic ones, so that these have the numbers 1 to `low`. Without `ordered` only the far
    cheaper expansion about the mean is available. Exact couplings give fractions. Floats
    add a last axis for their models, and residues one for their primes.
    """

    def __init__(self, quantities: Sequence[Quantity], spaces: Spaces, ordered: bool) -> None:
        self.spaces, self.ordered, self._theory = spaces, ordered, Theory(spaces)
        sources = {graph: n for n, graph in enumerate(dict.fromkeys([ONE, *graphs_of(quantities)]))}
        means = (key for p in parameters(GENERAL, spaces) if p.degree == 1 for key in p.couplings)
        theory = self._theory if ordered else Theory(spaces, frozenset(means))
        found = expansions(theorem.normal_ordering, [(g.edges, ()) for g in sources], theory)

        numbers = {g: n for n, g in enumerate([ONE, *gi.observables(max_degree=2, spaces=spaces)])}
        self.low = len(numbers) - 1
        columns = np.array([numbers.setdefault(graph, len(numbers)) for graph in found.graphs])
        self.graphs, self.width = list(numbers)[1:], len(numbers)
        self.graph_degrees = np.array([graph.degree for graph in numbers])
        self.degrees = np.array([quantity.degree for quantity in quantities], int)

        terms = [
            (row, sources[graph], rational(coefficient))
            for row, quantity in enumerate(quantities)
            for graph, coefficient in (quantity.terms or {ONE: 0}).items()
        ]
        rows, owners, weights = map(np.array, zip(*terms, strict=True))
        term, output = _matches(owners, found.owners)
        keys = rows[term] * self.width + columns[found.places[output]]
        order = np.argsort(keys)
        entries, self._starts = np.unique(keys[order], return_index=True)
        self._expansion, self._outputs = found.recursion, output[order]
        self._terms, self.weights = term[order], weights
        self.rows, self.columns = np.divmod(entries, self.width)
        self._row_starts = np.unique(self.rows, return_index=True)[1]

    def coefficients(self, couplings: Couplings) -> np.ndarray:
        """v, by entry. Given only the mean's couplings, they are those of O = sum_H c_H H."""
        values = couplings.run(self._expansion)[self._outputs]
        values = couplings.reduced(values * couplings.numbers(self.weights)[self._terms])
        return couplings.reduced(np.add.reduceat(values, self._starts))

    def graph_means(self, couplings: Couplings) -> np.ndarray:
        """<H> for each of `graphs`."""
        return couplings.run(self._graph_expectations)

    def by_row(self, entries: np.ndarray) -> np.ndarray:
        """The sum of each observable's entries."""
        return np.add.reduceat(entries, self._row_starts)

    def matrix(self, entries: np.ndarray) -> csr_array:
        """Float entries as a sparse (observables, width) matrix."""
        from scipy.sparse import csr_array

        return csr_array((entries, (self.rows, self.columns)), (len(self.degrees), self.width))

    def overlaps(self, couplings: Couplings) -> np.ndarray:
        """<:G: :H:> for the pairs that `variances` needs."""
        return couplings.run(self._pairs[2])

    def variances(
        self,
        couplings: Couplings,
        v: np.ndarray,
        overlaps: np.ndarray,
        residual: np.ndarray | None = None,
    ) -> np.ndarray:
        """Var O, with each linear or quadratic graph G replaced by sum_H residual[G, H] H."""
        from wick.engine.floats import add_products

        terms, (above, below), _ = self._pairs
        if residual is not None:
            count = np.searchsorted(below, self.low, "right")
            low, overlaps = overlaps[:count], overlaps.copy()
            overlaps[:count] = 0
            if residual.any():
                first, second = above[:count] - 1, below[:count] - 1
                gram = np.zeros((v.shape[1], self.low, self.low))
                gram[:, first, second] = gram[:, second, first] = low.T
                left = np.moveaxis(couplings.numbers(residual), -1, 0)
                for _ in range(2):  # Once on each side.
                    gram = couplings.reduced((left @ gram).T).transpose(2, 0, 1)
                overlaps[:count] = gram[:, first, second].T
        variances = np.zeros((len(self.degrees), v.shape[1]))
        add_products(variances, np.ascontiguousarray(v), overlaps, terms, couplings.moduli)
        return variances

    def covariance(self, exact: Couplings) -> np.ndarray:
        """Cov(O, O') for every pair of the observables."""
        above, below = self._equal_degrees(np.setdiff1d(self.columns, 0))
        values = exact.run(self._overlaps_of(above, below))
        gram = np.zeros((self.width, self.width))
        gram[above, below] = gram[below, above] = rounded(values)
        v = self.matrix(rounded(self.coefficients(exact)))
        covariance = v @ (v @ gram).T
        return (covariance + covariance.T) / 2

    @cached_property
    def plan(self) -> gi.Plan:
        """Evaluates `graphs`."""
        return gi.Plan(self.graphs)

    @cached_property
    def _graph_expectations(self) -> Recursion:
        return expectations([graph.edges for graph in self.graphs], self._theory)

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray], Recursion]:
        """The terms of the variances, the pairs of graphs that they need, and their overlaps.

        A term is a row, a count, two entries and the number of a pair. Low pairs come first.
        """
        kinds = self.rows * (self.degrees.max() + 1) + self.graph_degrees[self.columns]
        first, second = _matches(kinds, kinds)
        kept = (first <= second) & (self.columns[first] > 0)
        first, second = first[kept], second[kept]
        low = self._equal_degrees(np.arange(1, self.low + 1))
        above, below = np.hstack([[self.columns[first], self.columns[second]], low])
        keys, numbers = np.unique(below * self.width + above, return_inverse=True)
        below, above = np.divmod(keys, self.width)
        terms = [self.rows[first], 1 + (first < second), first, second, numbers[: len(first)]]
        return np.column_stack(terms), (above, below), self._overlaps_of(above, below)

    def _equal_degrees(self, columns: np.ndarray) -> np.ndarray:
        """The pairs of these graphs that have an overlap, each pair once."""
        degrees = self.graph_degrees[columns]
        self._theory.check_overlaps(degrees.tolist())
        first, second = _matches(degrees, degrees)
        return columns[np.stack([first, second])[:, first <= second]]

    def _overlaps_of(self, above: np.ndarray, below: np.ndarray) -> Recursion:
        edges = [(), *(graph.edges for graph in self.graphs)]
        pairs = zip(above.tolist(), below.tolist(), strict=True)
        return overlaps([(edges[first], edges[second]) for first, second in pairs], self._theory)


def _matches(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every a and b for which left[a] equals right[b]."""
    order = np.argsort(right, kind="stable")
    starts, ends = (np.searchsorted(right[order], left, side) for side in ("left", "right"))
    a = np.repeat(np.arange(len(left)), ends - starts)
    return a, order[np.arange(len(a)) + (ends - np.cumsum(ends - starts))[a]]


@lru_cache(maxsize=4)
def normal_ordering(
    quantities: tuple[Quantity, ...], spaces: Spaces, ordered: bool = True
) -> NormalOrdering:
    """The expansion, which is kept for the next call."""
    return NormalOrdering(quantities, spaces, ordered)
