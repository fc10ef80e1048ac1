"""A family's parameters at given sizes, and the linear maps from them and to them.

Within a family the tensors are orthogonal. So substituting into the general model, fitting by
moments and reading an action are all projections, which are worked out in integers.
"""

from collections import defaultdict
from functools import cached_property, lru_cache

import numpy as np
from flint import fmpq

from wick.engine.deltas import Coupling, coupling_of, graph_of
from wick.model.blocks import Blocks
from wick.model.couplings import Couplings
from wick.model.families import GENERAL, Family
from wick.model.layout import Layout
from wick.model.parameters import inner, parameters
from wick.model.tensors import value_at


class Parametrisation:
    """One unit of parameter p adds scales[p] * tensors[p] to the mean or to the covariance.

    Attributes:
        present: Whether the sizes have each parameter. The scale of an absent one is 0.
    """

    def __init__(self, family: Family, layout: Layout) -> None:
        self.family, self.layout = family, layout
        listed, sizes = parameters(family, layout.spaces), layout.sizes
        self.names = [p.name for p in listed]
        self.degrees = np.array([p.degree for p in listed])
        self.tensors = [{k: value_at(c, sizes) for k, c in p.couplings.items()} for p in listed]
        squares = np.array([inner(t, t, layout.spaces, sizes) for t in self.tensors], object)
        self.scales = np.array([p.scale(sizes) for p in listed]) * (squares != 0)
        self.present = self.scales != 0
        self._squares = np.where(self.present, squares, 1)[:, None]

    def blocks(self, values: np.ndarray) -> Blocks:
        """The general model's blocks, for the family's parameters on the last axis."""
        return Blocks.from_vector(self.general(values), self.layout.spaces)

    def general(self, values: np.ndarray) -> np.ndarray:
        """The general parameters of the same models."""
        return values @ self.to_general.T

    def fitted(self, moments: Blocks) -> np.ndarray:
        """The family's parameters for data with these moments."""
        values = moments.vector() @ self.from_general.T
        if self.family.saturated:
            return values
        # Variances are about the family's mean, which need not be the data's.
        return values + self.squared(moments.mean - self.blocks(values).mean)

    def squared(self, mean: np.ndarray) -> np.ndarray:
        """The parameters nearest to the covariance mean mean^T, for a general model's mean."""
        nothing = self.blocks(np.zeros((*mean.shape[:-1], len(self.names))))
        nothing.covariances["X0"] = mean[..., None] * mean[..., None, :]
        return nothing.vector() @ self.from_general.T

    def couplings(self, values: np.ndarray) -> Couplings:
        """Those of many models, whose parameters are the rows."""
        return Couplings(self._combined((values * self.scales).T), self.layout.sizes)

    def exact_couplings(self, values: np.ndarray) -> Couplings:
        """Those of one model, without any that are 0."""
        ratios = [weight.as_integer_ratio() for weight in (values * self.scales).tolist()]
        tops, bottoms = np.array(ratios, object).T
        bits = max(-(-b.bit_length() // d) for b, d in zip(bottoms, self.degrees, strict=True))
        whole = self._combined((tops << (bits * self.degrees).astype(object)) // bottoms)
        return Couplings({key: c for key, c in whole.items() if c}, self.layout.sizes, int(bits))

    @cached_property
    def terms(self) -> np.ndarray:
        """The tensors as polynomials, with a column for each of the layout's `low` graphs."""
        columns = {graph: column for column, graph in enumerate(self.layout.low)}
        terms = np.zeros((len(self.names), len(columns)), object)
        for row in np.flatnonzero(self.present):
            for key, count in self.tensors[row].items():
                terms[row, columns[graph_of(key)]] += count
        return terms

    @cached_property
    def sums(self) -> np.ndarray:
        """What the tensors add to the expectations of those graphs, in the same shape."""
        layout, alike = self.layout, defaultdict(list)
        for column, key in enumerate(map(coupling_of, layout.low)):
            alike[key[0]].append((column, {key: 1}))
        sums = np.zeros((len(self.names), len(layout.low)), object)
        for row in np.flatnonzero(self.present):
            for key, count in self.tensors[row].items():
                for column, deltas in alike[key[0]]:
                    sums[row, column] += inner(deltas, {key: count}, layout.spaces, layout.sizes)
        return sums

    @cached_property
    def estimators(self) -> np.ndarray:
        """From the low graphs' averages over centred arrays, the parameters that fit them."""
        return self._projected(self.terms)

    @cached_property
    def from_deltas(self) -> np.ndarray:
        """From a coefficient for each low graph's deltas, the nearest parameters."""
        return self._projected(self.sums)

    @cached_property
    def from_general(self) -> np.ndarray:
        return self._projection(parametrisation(GENERAL, self.layout))

    @cached_property
    def to_general(self) -> np.ndarray:
        return parametrisation(GENERAL, self.layout)._projection(self)

    @cached_property
    def residual(self) -> np.ndarray:
        """What the fit leaves of each low graph, itself less its fitted mean, in fractions."""
        identity = np.eye(len(self.layout.low), dtype=object)
        if self.family.saturated:
            return 0 * identity
        return identity - self.sums.T @ (self.terms * fmpq(1) / self._squares)

    def _projection(self, source: "Parametrisation") -> np.ndarray:
        """The matrix that takes parameters of `source` to those of the nearest model here."""
        if source.family is self.family:
            return np.diag(self.present.astype(float))
        products = [source.sums[:, row != 0] @ row[row != 0] for row in self.terms]
        return self._projected(np.array(products)) * source.scales

    def _projected(self, products: np.ndarray) -> np.ndarray:
        """Parameters, from columns of inner products with the tensors."""
        units = np.where(self.present, self.scales, 1)[:, None]
        return (products / self._squares).astype(float) / units

    def _combined(self, weights: np.ndarray) -> dict[Coupling, int | np.ndarray]:
        couplings: dict[Coupling, int | np.ndarray] = defaultdict(int)
        for tensor, weight in zip(self.tensors, weights, strict=True):
            for key, count in tensor.items():
                couplings[key] += count * weight
        return dict(couplings)


parametrisation = lru_cache(maxsize=64)(Parametrisation)
