"""Observables as sums of Wick-ordered graphs in the centred matrices, O = sum_H v_H :H:.

Graphs of different degrees are uncorrelated, and <:G: :H:> has only contractions between G and H.
So covariances come without subtracting one large number from another.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement, groupby
from typing import Any

import numpy as np

import graphinv as gi
from graphinv.graphs import Observable
from wick.engine.recursion import Coupling, Recursion, expansions, expectations, overlaps
from wick.model.couplings import ExactCouplings
from wick.model.families import Names

Couplings = dict[Coupling, Any]


class Chaos:
    """The expansion of some observables, whose entry e is graph ``columns[e]`` in ``rows[e]``.

    Graph 0 is the empty one. `graphs` lists the others, and starts with all the linear and
    quadratic ones, so that these have the numbers 1 to `low`. Without `ordered` only the far
    cheaper expansion about the mean is available.
    """

    def __init__(self, observables: Sequence[Observable], names: Names, ordered: bool) -> None:
        self.names, self.ordered = names, ordered
        recursion, remains = expansions([observable.edges for observable in observables], ordered)
        numbers = {g: n for n, g in enumerate(gi.observables(max_degree=2, names=names), 1)}
        self.low = len(numbers)
        spelt = {
            edges: numbers.setdefault(Observable.from_edges(edges), len(numbers) + 1)
            if edges
            else 0
            for edges in dict.fromkeys(edges for _, edges in remains)
        }
        self.graphs = list(numbers)
        self.graph_degrees = np.array([0] + [graph.degree for graph in self.graphs])
        self.degrees = np.array([observable.degree for observable in observables], int)
        keys = np.array([row * self.width + spelt[edges] for row, edges in remains], int)
        order = np.argsort(keys)
        entries, self._starts = np.unique(keys[order], return_index=True)
        self._expansion = replace(recursion, outputs=recursion.outputs[order])
        self.rows, self.columns = np.divmod(entries, self.width)

    @property
    def width(self) -> int:
        return len(self.graphs) + 1

    @property
    def entry_degrees(self) -> np.ndarray:
        """The degree of each coefficient in the matrix entries."""
        return self.degrees[self.rows] - self.graph_degrees[self.columns]

    def coefficients(self, couplings: Couplings, D: int) -> np.ndarray:
        """v, by entry. Given only the mean's couplings, they are those of O = sum_H c_H H."""
        return np.add.reduceat(self._expansion.run(couplings, D), self._starts)

    def graph_means(self, couplings: Couplings, D: int) -> np.ndarray:
        """<H> for each of `graphs`."""
        return self._graph_expectations.run(couplings, D)

    def by_row(self, entries: np.ndarray) -> np.ndarray:
        """The sum of each observable's entries."""
        return np.add.reduceat(entries, np.unique(self.rows, return_index=True)[1])

    def matrix(self, entries: np.ndarray) -> Any:
        """Float entries as a sparse (observables, width) matrix."""
        from scipy.sparse import csr_array

        return csr_array((entries, (self.rows, self.columns)), (len(self.degrees), self.width))

    def overlaps(self, couplings: Couplings, D: int) -> np.ndarray:
        """<:G: :H:> for the pairs that `variances` needs, the linear and quadratic ones first."""
        return self._pairs[1].run(couplings, D)

    def variances(
        self, coefficients: np.ndarray, overlaps: np.ndarray, residual: np.ndarray | None = None
    ) -> np.ndarray:
        """Var O, with each linear or quadratic graph G replaced by sum_H residual[G, H] H."""
        (first, second, pair, starts), _ = self._pairs
        if residual is not None:
            overlaps, batch = overlaps.copy(), overlaps.shape[1:]
            low = np.zeros((self.low, self.low, *batch), overlaps.dtype)
            above, below = self._low_pairs
            low[above, below] = low[below, above] = overlaps[: len(above)]
            for _ in range(2):
                low = np.tensordot(residual, low, (1, 1))
            overlaps[: len(above)] = low[above, below]
        terms = coefficients[first] * coefficients[second] * overlaps[pair]
        terms[first != second] *= 2
        return np.add.reduceat(terms, starts)

    def covariance(self, exact: ExactCouplings, D: int) -> np.ndarray:
        """Cov(O, O') for every pair of the observables."""
        pairs = self._equal_degrees(np.unique(self.columns[self.columns > 0]).tolist())
        above, below = np.array(pairs).T
        values = self._overlaps_of(pairs).run(exact.values, D)
        gram = np.zeros((self.width, self.width))
        gram[above, below] = gram[below, above] = exact.floats(
            values, 2 * self.graph_degrees[above]
        )
        v = self.matrix(exact.floats(self.coefficients(exact.values, D), self.entry_degrees))
        covariance = v @ (v @ gram).T
        return (covariance + covariance.T) / 2

    @cached_property
    def plan(self) -> gi.Plan:
        """Evaluates `graphs`."""
        return gi.Plan(self.graphs)

    @cached_property
    def _graph_expectations(self) -> Recursion:
        return expectations([graph.edges for graph in self.graphs])

    @cached_property
    def _low_pairs(self) -> np.ndarray:
        return np.array(self._equal_degrees(range(1, self.low + 1))).T - 1

    @cached_property
    def _pairs(self) -> tuple[list[np.ndarray], Recursion]:
        """The terms of each variance, as two entries and the number of their graphs' overlap."""
        numbers = {pair: n for n, pair in enumerate(self._equal_degrees(range(1, self.low + 1)))}
        terms: list[tuple[int, int, int]] = []
        starts = []
        entries = zip(self.rows.tolist(), self.columns.tolist(), range(len(self.rows)), strict=True)
        for _, row in groupby(entries, key=lambda entry: entry[0]):
            starts.append(len(terms))
            place = {column: entry for _, column, entry in row if column}
            for pair in self._equal_degrees(list(place)):
                terms.append(
                    (place[pair[0]], place[pair[1]], numbers.setdefault(pair, len(numbers)))
                )
        return [*np.array(terms).T, np.array(starts)], self._overlaps_of(list(numbers))

    def _equal_degrees(self, columns: Sequence[int]) -> list[tuple[int, int]]:
        by_degree: dict[int, list[int]] = {}
        for column in columns:
            by_degree.setdefault(self.graph_degrees[column], []).append(column)
        return [p for same in by_degree.values() for p in combinations_with_replacement(same, 2)]

    def _overlaps_of(self, pairs: list[tuple[int, int]]) -> Recursion:
        edges = [(), *(graph.edges for graph in self.graphs)]
        return overlaps([(edges[first], edges[second]) for first, second in pairs])


@lru_cache(maxsize=4)
def chaos_of(observables: tuple[Observable, ...], names: Names, ordered: bool = True) -> Chaos:
    return Chaos(observables, names, ordered)
