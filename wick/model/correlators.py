"""A model's moments, cumulants and series as numbers, exact until one rounding at the end."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from graphinv._support.messages import listing
from graphinv.errors import InputError
from graphinv.graphs import ObservablesLike, Polynomial, PolynomialLike, Quantity, Usage, graphs_of
from graphinv.graphs.distinct import in_unrestricted_sums
from wick.engine import calculations
from wick.engine.builder import Theory
from wick.engine.calculations import Calculation, closed, one
from wick.model.couplings import Couplings, rational, rounded
from wick.model.layout import Layout
from wick.model.normal_ordering import normal_ordering
from wick.model.parametrisation import Parametrisation


class Correlators:
    """The methods of `GaussianModel` that apply Wick's theorem."""

    layout: Layout
    parametrisation: Parametrisation
    values: np.ndarray

    def expect(self, observables: ObservablesLike, *, distinct: bool = False) -> np.ndarray:
        """<O> for each observable, shaped like one row of `graphinv.evaluate`.

        With `distinct`, the sums run over indices that all differ.
        """
        listed, single = self._read(observables, distinct)
        values = self._numbers(calculations.moments(listed, self._theory))
        return values[0] if single else values

    def covariance(self, observables: ObservablesLike) -> np.ndarray:
        """<A B> - <A><B> for each pair, as (k, k). One observable gives its variance."""
        listed, single = self._read(observables)
        if not listed:
            return np.zeros((0, 0))
        self._theory.check_overlaps(graph.degree for graph in graphs_of(listed))
        ordering = normal_ordering(listed, self.layout.spaces)
        covariance = ordering.covariance(self._exact)
        return covariance[0, 0] if single else covariance

    def cumulant(self, observables: ObservablesLike, *, distinct: bool = False) -> float:
        """The connected correlator <A; B; ...>_c of a list of observables."""
        listed, _ = self._read(observables, distinct)
        return float(self._numbers(calculations.cumulant(listed, self._theory))[0])

    def series(
        self,
        observables: ObservablesLike,
        interaction: PolynomialLike,
        order: int = 1,
        *,
        distinct: bool = False,
    ) -> np.ndarray:
        """The coefficients of 1, g, ..., g^order in <O> under the action S + g V."""
        (listed, single), V = self._read(observables, distinct), self._read_one(interaction)
        values = self._numbers(calculations.series(listed, V, order, self._theory))
        return values if single else values.reshape(len(listed), order + 1)

    def normal_ordered(self, observables: ObservablesLike) -> Polynomial | list[Polynomial]:
        """:O:, which is O less its means and its contractions with itself."""
        listed, single = self._read(observables)
        polynomials = calculations.normal_ordered(listed, self._theory, self._numbers)
        return polynomials[0] if single else polynomials

    def schwinger_dyson(
        self, observables: ObservablesLike, interaction: PolynomialLike | None = None
    ) -> list[Polynomial]:
        """Polynomials whose expectations vanish under S + V; see `wick.schwinger_dyson`."""
        (listed, _), V = self._read(observables), self._read_one(interaction or Polynomial())
        return calculations.schwinger_dyson(listed, V, self._theory, self._numbers)

    def require_names(self, names: Iterable[str]) -> None:
        """Refuse observables of arrays that the model does not describe."""
        if unknown := sorted(set(names) - set(self.layout.names)):
            known = listing(self.layout.names)
            raise InputError(f"the model is of {known}, but the observables use {listing(unknown)}")

    def _read(
        self, observables: ObservablesLike, distinct: bool = False
    ) -> tuple[tuple[Quantity, ...], bool]:
        (listed, single), spaces = closed(observables), self.layout.spaces
        usage = Usage.of(listed)
        self.require_names(usage.ranks)
        spaces.check(usage)
        if distinct:
            listed = tuple(in_unrestricted_sums(quantity, spaces=spaces) for quantity in listed)
        return listed, single

    def _read_one(self, observable: PolynomialLike) -> Quantity:
        return one(self._read(observable)[0])

    @cached_property
    def _exact(self) -> Couplings:
        return self.parametrisation.exact_couplings(self.values)

    @property
    def _theory(self) -> Theory:
        return Theory(self.layout.spaces, frozenset(self._exact.values))

    def _numbers(self, calculation: Calculation) -> np.ndarray:
        outputs = self._exact.run(calculation.recursion)
        return rounded(calculation.results(outputs.tolist(), rational))
