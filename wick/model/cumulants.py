"""A model's moments, cumulants and series as numbers, exact until one rounding at the end."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from math import prod

import numpy as np

from graphinv._support.messages import listing
from graphinv.errors import InputError
from graphinv.graphs import ObservablesLike, Polynomial, PolynomialLike, Quantity, Spaces, Usage
from graphinv.graphs.distinct import in_unrestricted_sums
from wick.engine import calculations
from wick.engine.builder import Theory
from wick.engine.calculations import Calculation, Combination, closed, one
from wick.model.couplings import ExactCouplings, fraction, rounded
from wick.model.normal_ordering import normal_ordering

_moments = lru_cache(maxsize=8)(calculations.moments)


@dataclass(frozen=True)
class Correlators:
    """The numbers behind the methods of `GaussianModel` that have the same names."""

    exact: ExactCouplings
    spaces: Spaces
    sizes: Mapping[str, int]

    def require_names(self, names: Iterable[str]) -> None:
        """Refuse observables of arrays that the model does not describe."""
        if unknown := sorted(set(names) - set(self.spaces)):
            known = listing(self.spaces)
            raise InputError(f"the model is of {known}, but the observables use {listing(unknown)}")

    def read(self, observables: ObservablesLike) -> tuple[tuple[Quantity, ...], bool]:
        """Observables that the model describes, and whether it was one."""
        listed, single = closed(observables)
        usage = Usage.of(listed)
        self.require_names(usage.ranks)
        self.spaces.check(usage)
        return listed, single

    def expect(self, observables: ObservablesLike, distinct: bool = False) -> np.ndarray:
        listed, single = self.read(observables)
        sums = [in_unrestricted_sums(q, spaces=self.spaces) if distinct else q for q in listed]
        values = self._moments([calculations.moment(quantity) for quantity in sums])
        return values[0] if single else values

    def covariance(self, observables: ObservablesLike) -> np.ndarray:
        listed, single = self.read(observables)
        if not listed:
            return np.zeros((0, 0))
        covariance = normal_ordering(listed, self.spaces).covariance(self.exact, self.sizes)
        return covariance[0, 0] if single else covariance

    def cumulant(self, observables: ObservablesLike) -> float:
        listed, _ = self.read(observables)
        return float(self._moments([calculations.cumulant(listed)])[0])

    def series(
        self, observables: ObservablesLike, interaction: PolynomialLike, order: int
    ) -> np.ndarray:
        (listed, single), V = self.read(observables), self.read(one(interaction))[0][0]
        values = self._moments([c for q in listed for c in calculations.series(q, V, order)])
        return values if single else values.reshape(len(listed), order + 1)

    def normal_ordered(self, observables: ObservablesLike) -> Polynomial | list[Polynomial]:
        listed, single = self.read(observables)
        found = calculations.normal_ordered(listed, self._theory)
        polynomials = found.of(self._numbers(found.calculation).tolist())
        return polynomials[0] if single else polynomials

    def schwinger_dyson(
        self, observables: ObservablesLike, interaction: PolynomialLike | None = None
    ) -> list[Polynomial]:
        V = None if interaction is None else self.read(one(interaction))[0][0]
        found = calculations.schwinger_dyson(self.read(observables)[0], V, self._theory)
        return found.of(self._numbers(found.calculation).tolist())

    @property
    def _theory(self) -> Theory:
        return Theory(self.spaces, frozenset(self.exact.values))

    def _moments(self, combinations: list[Combination]) -> np.ndarray:
        return self._numbers(_moments(tuple(combinations), self._theory))

    def _numbers(self, calculation: Calculation) -> np.ndarray:
        couplings = {key: calculation.sign * value for key, value in self.exact.values.items()}
        values = zip(
            calculation.recursion.run(couplings, self.sizes), calculation.degrees, strict=True
        )
        outputs = [Fraction(value, 1 << self.exact.bits * degree) for value, degree in values]
        sums = [sum(fraction(c) * outputs[n] for n, c in s.items()) for s in calculation.sums]
        results = [sum(w * prod(sums[n] for n in ns) for w, ns in r) for r in calculation.results]
        return rounded(results, [1] * len(results))
