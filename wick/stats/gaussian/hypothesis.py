"""The model under test, and the ensembles and moments that it would give."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from wick.model.blocks import ROUNDING, Blocks, Spectrum
from wick.model.families import Family
from wick.model.irreducibles import shifted, transform
from wick.model.kernels import fill_normal
from wick.model.layout import Layout
from wick.model.moments import moments
from wick.model.parametrisation import parametrisation


@dataclass(frozen=True)
class Hypothesis:
    """A model, in the units of its `Coordinates`.

    Attributes:
        rounding: The variances that are no more than rounding.
        fitted: Whether it was fitted to the matrices that test it.
        earlier: The number of other matrices that it was fitted to, or None.
    """

    layout: Layout
    family: Family
    blocks: Blocks
    rounding: Blocks
    fitted: bool = True
    earlier: int | None = None

    def refit(self, moments: Blocks) -> Blocks:
        """The family's models for data with these moments."""
        own = parametrisation(self.family, self.layout)
        return own.blocks(own.fitted(moments))

    def smaller(self, entries: int) -> Self:
        """The model with its largest spaces cut down to about this many entries in all."""
        layout, cap = self.layout, min(max(self.layout.sizes.values()), entries)
        while layout.entries > entries and cap >= 6:
            layout = Layout(layout.spaces, {s: min(D, cap) for s, D in layout.sizes.items()})
            cap -= 1 + cap // 32
        own = parametrisation(self.family, self.layout)
        blocks = parametrisation(self.family, layout).blocks(own.fitted(self.blocks))
        return replace(self, layout=layout, blocks=blocks)

    def draw(self, count: int, n: int, generator: np.random.Generator) -> list[np.ndarray]:
        """Ensembles (count, n, *shape), less the mean. If `fitted`, each has exactly this fit.

        The fit is a sufficient statistic. Given that, the data is white noise that was whitened by
        its own fit and then coloured by ours, whatever the true parameters are.
        """
        layout, (ranges, roots) = self.layout, self._ranges_and_roots
        white = [np.empty((count, n, *shape)) for shape in layout.shapes]
        for array in white:
            fill_normal(generator, array.ravel())
        noise = transform(layout, white, ranges if self.fitted else roots)
        if not self.fitted:
            return noise
        mean, covariances = self.refit(moments(layout, noise))
        maps = {}
        for block, covariance in covariances.items():
            values, vectors = np.linalg.eigh(covariance)
            deviations = np.sqrt(np.where(values > 1e-10, values, np.inf))
            maps[block] = roots[block] @ (vectors / deviations[..., None, :] @ vectors.mT)
        return transform(layout, shifted(layout, noise, -mean), maps)

    def draw_moments(self, count: int, n: int, generator: np.random.Generator) -> Blocks:
        """Those of `count` ensembles of n matrices, by Bartlett's factor of a Wishart matrix."""
        (mean, covariances), drawn = self.blocks, {}
        for block, covariance in covariances.items():
            rows = np.arange(len(covariance))
            left = (freedom(self.layout, block, n) - rows).clip(0)
            lower = np.tril(generator.standard_normal((count, *covariance.shape)), -1)
            lower[:, rows, rows] = np.sqrt(generator.gamma(left / 2, 2, (count, len(rows))))
            factor = Spectrum(covariance).root @ (lower * (left > 0))
            drawn[block] = factor @ factor.mT / max(n * self.layout.dimensions[block], 1)
        noise = generator.standard_normal((count, len(mean))) @ Spectrum(covariances["X0"]).root.T
        return Blocks(mean + noise / np.sqrt(n), drawn)

    def distance(self, moments: Blocks, model: Blocks, weighted: bool = True) -> np.ndarray:
        """|L (m - mu)|^2 + the sum over blocks of dimension * |L (S - C) L|^2 / 2, for L C L = 1.

        It is the score statistic of one matrix. Without `weighted`, each dimension counts as 1.
        """
        total = np.zeros(())
        for block, size in self.layout.dimensions.items():
            covariance = model.covariances[block]
            least = (ROUNDING * covariance + 1e-60) * np.eye(covariance.shape[-1])
            metric = covariance + 100 * self.rounding.covariances[block] + least
            excess = np.linalg.solve(metric, moments.covariances[block] - covariance)
            weight = size if weighted else size > 0
            total = total + weight * abs((excess * excess.mT).sum(axis=(-2, -1))) / 2
            if block == "X0":
                shift = (moments.mean - model.mean)[..., None]
                total = total + abs((shift * np.linalg.solve(metric, shift)).sum(axis=(-2, -1)))
        return total

    @cached_property
    def _ranges_and_roots(self) -> list[dict[str, np.ndarray]]:
        return [{b: power(c, k) for b, c in self.blocks.covariances.items()} for k in (0, 0.5)]


def freedom(layout: Layout, block: str, n: int) -> int:
    """The degrees of freedom of a block's covariance, fitted to n matrices."""
    return n * layout.dimensions[block] - (block == "X0")


def power(covariance: np.ndarray, exponent: float) -> np.ndarray:
    """The symmetric power on the range, which keeps a symmetric matrix so. 0 gives a projector."""
    spectrum = Spectrum(covariance)
    vectors, deviations, _ = np.linalg.svd(spectrum.root)
    kept = vectors[:, : spectrum.rank]
    return kept * deviations[: spectrum.rank] ** (2 * exponent) @ kept.T
