"""The model under test, and the means and covariances that ensembles drawn from it would have."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from graphinv.graphs import Observable, Polynomial, Quantity, array_name
from wick.model.blocks import (
    ROUNDING,
    Blocks,
    family_values,
    floor_vector,
    root,
    rounding_floors,
    squared_norms,
)
from wick.model.couplings import fraction
from wick.model.families import GENERAL, Family, family_named
from wick.model.gaussian import GaussianModel
from wick.model.layout import Layout
from wick.model.parameters import evaluated, parameters, projection
from wick.stats.fitting import Fit


class Units(NamedTuple):
    """Units in which each array has a norm near 1, so that high powers stay within float64.

    Each is 2**exponent, so changing to it rounds nothing.
    """

    layout: Layout
    exponents: np.ndarray

    @classmethod
    def of(cls, blocks: Blocks, layout: Layout) -> Units:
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


class Hypothesis(NamedTuple):
    """A model in its own `Units`.

    Attributes:
        values: The parameters of `family`.
        rounding: For each general parameter, the variance that is no more than rounding.
        fitted: Whether it was fitted to the matrices that test it.
        earlier: The number of other matrices that it was fitted to, or None.
    """

    layout: Layout
    family: Family
    values: np.ndarray
    rounding: np.ndarray
    fitted: bool = True
    earlier: int | None = None

    @classmethod
    def of(cls, fit: Fit, given: GaussianModel | None, stacks: Stacks) -> tuple[Hypothesis, Units]:
        """The `given` model, or without one the fitted one."""
        model, rounding = given or fit.model, fit.rounding
        layout, family = model.layout, family_named(model.family)
        if given:
            if layout != fit.model.layout:
                raise InputError(
                    f"the model is of {layout}, but the matrices are {fit.model.layout}"
                )
            floors = rounding_floors(model.blocks, layout, stacks.epsilon, stacks.resolutions)
            rounding = floor_vector(floors)
        units = Units.of(model.blocks, layout)
        values = np.ldexp(list(model.parameters.values()), -units.of_parameters(family))
        rounding = np.ldexp(rounding, -units.of_parameters(GENERAL))
        return cls(layout, family, values, rounding, not given, given.n if given else None), units

    @property
    def vector(self) -> np.ndarray:
        """The general parameters."""
        return projection(GENERAL, self.family, self.layout) @ self.values

    @property
    def blocks(self) -> Blocks:
        return Blocks.from_vector(self.vector, self.layout.spaces)

    def borrowed(self, n: float) -> float:
        """The variance of an earlier fit, over that of a fit to n matrices."""
        return n / self.earlier if self.earlier else 0.0

    def refit(self, moments: Blocks) -> np.ndarray:
        """The general parameters of the family's models that have these moments."""
        values = family_values(moments, self.family, self.layout)
        return values @ projection(GENERAL, self.family, self.layout).T

    def draw_factors(self, n: int, count: int, generator: np.random.Generator) -> Blocks:
        """For `count` ensembles of n matrices, the mean and each block's F, with covariance F F^T.

        F is from Bartlett's factor of a Wishart matrix, so columns without `freedom` are 0.
        """
        (mean, covariances), factors = self.blocks, {}
        for block, covariance in covariances.items():
            rows, left = np.arange(len(covariance)), freedom(self.layout, block, n)
            lower = np.tril(generator.standard_normal((count, *covariance.shape)), -1)
            lower[:, rows, rows] = np.sqrt(generator.gamma(left / 2, 2, (count, len(rows))))
            size = max(n * self.layout.dimensions[block], 1)
            factors[block] = root(covariance) @ (lower * (left > 0)) / np.sqrt(size)
        noise = generator.standard_normal((count, len(mean))) @ root(covariances["X0"]).T
        return Blocks(mean + noise / np.sqrt(n), factors)

    def distance(self, moments: Blocks, model: Blocks, weighted: bool = True) -> np.ndarray:
        """|L (m - mu)|^2 + the sum over blocks of dimension * |L (S - C) L|^2 / 2, for L C L = 1.

        It is the score statistic of one matrix. Without `weighted`, each dimension counts as 1.
        """
        floors = Blocks.from_vector(100 * self.rounding, self.layout.spaces).covariances
        total = np.zeros(())
        for block, size in self.layout.dimensions.items():
            covariance = model.covariances[block]
            least = (ROUNDING * covariance + 1e-60) * np.eye(covariance.shape[-1])
            metric = covariance + floors[block] + least
            excess = np.linalg.solve(metric, moments.covariances[block] - covariance)
            weight = size if weighted else size > 0
            total = total + weight * abs((excess * excess.mT).sum(axis=(-2, -1))) / 2
            if block == "X0":
                shift = (moments.mean - model.mean)[..., None]
                total = total + abs((shift * np.linalg.solve(metric, shift)).sum(axis=(-2, -1)))
        return total

    def smaller(self, entries: int) -> Layout:
        """The layout with its largest spaces cut down to about this many entries in all."""
        layout, cap = self.layout, min(max(self.layout.sizes.values()), entries)
        while layout.entries > entries and cap >= 6:
            layout = Layout(layout.spaces, {s: min(D, cap) for s, D in layout.sizes.items()})
            cap -= 1 + cap // 32
        return layout


@lru_cache(maxsize=256)
def freedom(layout: Layout, block: str, n: int) -> np.ndarray:
    """The degrees of freedom that n matrices leave each row of a block, after the earlier rows."""
    scales = Blocks.from_vector(evaluated(GENERAL, layout)[1], layout.spaces)
    present = scales.covariances[block].diagonal() != 0
    total = n * layout.dimensions[block] - (block == "X0")
    return (total + 1 - np.cumsum(present)).clip(0) * present


def squared(factors: Blocks) -> Blocks:
    """The moments that have these factors."""
    return Blocks(factors.mean, {block: F @ F.mT for block, F in factors.covariances.items()})
