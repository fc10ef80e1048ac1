"""A general model as a mean and a small covariance matrix for each irreducible block."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import prod
from typing import NamedTuple

import numpy as np

from graphinv.errors import InputError
from graphinv.graphs import Spaces
from wick.model.families import GENERAL, Family, blocks_of
from wick.model.layout import Layout
from wick.model.parameters import projection

EPSILON = float(np.finfo(float).eps)
ROUNDING = 2.0**-40
"""The relative error allowed to a second moment that was summed in float64."""


_upper_triangle = cache(np.triu_indices)


class Blocks(NamedTuple):
    """The mean (..., rows of X0) and the covariance (..., rows, rows) of each block."""

    mean: np.ndarray
    covariances: dict[str, np.ndarray]

    @classmethod
    def from_vector(cls, vector: np.ndarray, spaces: Spaces, family: Family = GENERAL) -> Blocks:
        """From the parameters in their order, on the last axis."""
        blocks, covariances = blocks_of(family, spaces), {}
        start = means = vector.shape[-1] - sum(
            len(b.rows) * (len(b.rows) + 1) // 2 for b in blocks.values()
        )
        for name, block in blocks.items():
            above, below = _upper_triangle(len(block.rows))
            covariances[name] = matrix = np.zeros(vector.shape[:-1] + (len(block.rows),) * 2)
            triangle = vector[..., start : start + len(above)]
            matrix[..., above, below] = matrix[..., below, above] = triangle
            start += len(above)
        return cls(vector[..., :means], covariances)

    def vector(self) -> np.ndarray:
        """The parameters, on the last axis."""
        triangles = [b[..., *_upper_triangle(b.shape[-1])] for b in self.covariances.values()]
        return np.concatenate([self.mean, *triangles], axis=-1)

    def variances(self) -> dict[str, np.ndarray]:
        """The diagonal of each block of one model."""
        return {name: abs(block.diagonal()) for name, block in self.covariances.items()}


def total_variances(blocks: Blocks, layout: Layout) -> np.ndarray:
    """sum_ij Var M_ij for each array."""
    return layout.by_array({b: v * layout.dimensions[b] for b, v in blocks.variances().items()})


def squared_norms(blocks: Blocks, layout: Layout) -> np.ndarray:
    """<sum_ij M_ij^2> for each array."""
    return total_variances(blocks, layout) + layout.by_array({"X0": blocks.mean**2})


def family_values(blocks: Blocks, family: Family, layout: Layout) -> np.ndarray:
    """The family's parameters for data with these moments, on the last axis."""
    onto, back = projection(family, GENERAL, layout), projection(GENERAL, family, layout)
    if not family.saturated:
        # Variances are about the family's mean, which need not be the data's.
        means = blocks.mean.shape[-1]
        offset = blocks.mean - blocks.mean @ (back[:means] @ onto[:, :means]).T
        about_mean = blocks.covariances["X0"] + offset[..., None] * offset[..., None, :]
        blocks = Blocks(blocks.mean, blocks.covariances | {"X0": about_mean})
    return blocks.vector() @ onto.T


class Spectrum(NamedTuple):
    """covariance = S U diag(values) U^T S, for the diagonal matrix S of `deviations`.

    Rows may differ in scale by any factor. An eigenvalue that is only rounding is 0. A row
    without variance has the eigenvalue 1, which keeps it apart from those.
    """

    deviations: np.ndarray
    values: np.ndarray
    vectors: np.ndarray

    @classmethod
    def of(cls, covariance: np.ndarray) -> Spectrum:
        deviations = np.sqrt(np.einsum("...ii->...i", covariance).clip(0))
        units = _or_infinity(deviations)
        correlation = covariance / units[..., None, :] / units[..., None]
        values, vectors = np.linalg.eigh(np.where(np.eye(units.shape[-1]), 1.0, correlation))
        return cls(deviations, values * (values > ROUNDING), vectors)

    def with_values(self, values: np.ndarray) -> np.ndarray:
        """U diag(values) U^T."""
        return self.vectors * values[..., None, :] @ self.vectors.swapaxes(-1, -2)

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.values) - np.sum(self.deviations == 0))

    @property
    def null_space(self) -> np.ndarray:
        """Columns that span it, among the rows that have a variance."""
        return self.vectors[:, self.values == 0] / _or_infinity(self.deviations)[:, None]

    @property
    def log_determinant(self) -> float:
        """The sum of the logarithms of the covariance's eigenvalues that are not 0."""
        factors = [self.values, self.deviations**2, np.linalg.svdvals(self.null_space) ** 2]
        return sum(np.log(factor[factor > 0]).sum() for factor in factors)


def _or_infinity(divisors: np.ndarray) -> np.ndarray:
    return np.where(divisors > 0, divisors, np.inf)


def root(covariance: np.ndarray) -> np.ndarray:
    """L with L L^T = covariance."""
    spectrum = Spectrum.of(covariance)
    return spectrum.deviations[..., None] * spectrum.with_values(np.sqrt(spectrum.values))


def whitening(covariance: np.ndarray) -> np.ndarray:
    """W such that W covariance W^T is an orthogonal projector. It undoes `root` on the range."""
    spectrum = Spectrum.of(covariance)
    inverse_root = spectrum.with_values(_or_infinity(spectrum.values) ** -0.5)
    return inverse_root / _or_infinity(spectrum.deviations)[..., None, :]


def support(covariance: np.ndarray) -> np.ndarray:
    """The orthogonal projector on the range."""
    spectrum = Spectrum.of(covariance)
    null = np.linalg.qr(spectrum.null_space)[0]
    return np.diag(spectrum.deviations > 0) - null @ null.T


def rounding_floors(
    blocks: Blocks, layout: Layout, epsilon: float, resolution: float | Sequence[float] = 0.0
) -> dict[str, np.ndarray]:
    """For each row of each block, the variance that rounding alone could give it.

    The entries have the relative precision `epsilon`, and digits that are `resolution` apart.
    """
    variances, norms = blocks.variances(), squared_norms(blocks, layout)
    entries, largest = np.array([prod(shape) for shape in layout.shapes]), np.zeros(len(norms))
    widths = {n: prod(layout.sizes[s] for s in block.spaces) for n, block in layout.blocks.items()}
    for name, owners in layout.owners.items():
        np.maximum.at(largest, owners, variances[name])
    standard = [name for name, block in layout.blocks.items() if block.kind == "XH"]
    margins = layout.by_array({name: variances[name] * widths[name] for name in standard}) / entries
    # Digits add resolution^2 / 12, or twice that to symmetric matrices, and a few matrices may show
    # ten times more. Digits as coarse as the data's spread, as in 0 and 0.5, are part of the data.
    digits = np.minimum(2 * np.square(resolution), 1e-3 * total_variances(blocks, layout) / entries)
    floors = {}
    for name, owners in layout.owners.items():
        # A large block is what remains when the row and column sums are taken away.
        summed = variances[name] + margins[owners] * (len(layout.blocks[name].spaces) == 2)
        # Entries are rounded one by one, or a row at a time when rows were normalised. The second
        # bound is loose for a large mean, so it only counts far below the data's own variance.
        aligned = 16 * norms / widths[name]
        by_rows = np.minimum(epsilon**2 * aligned, min(epsilon, 1e-4) * largest)
        stored = epsilon**2 * norms / entries + by_rows + digits
        floors[name] = ROUNDING * summed + (EPSILON**2 * aligned + stored)[owners]
    return floors


def floor_vector(floors: dict[str, np.ndarray]) -> np.ndarray:
    """The floors as a change of the general parameters."""
    return Blocks(0 * floors["X0"], {name: np.diag(f) for name, f in floors.items()}).vector()


def without_rounding(blocks: Blocks, floors: dict[str, np.ndarray]) -> Blocks:
    """The model with its eigenvalues at the level of the floors set to 0."""
    covariances = {}
    for name, block in blocks.covariances.items():
        real = np.ix_(*[block.diagonal() > floors[name]] * 2)
        covariances[name] = cleaned = np.zeros_like(block)
        units = np.sqrt(floors[name][real[1]])
        values, vectors = np.linalg.eigh(block[real] / units / units.T)
        noise = vectors[:, values < 1] * units.T
        cleaned[real] = block[real] - (noise * values[values < 1]) @ noise.T
    return Blocks(blocks.mean, covariances)


def require_distribution(blocks: Blocks, floors: dict[str, np.ndarray] | None = None) -> None:
    """Refuse a block that is further from positive semidefinite than rounding explains."""
    largest = max(abs(block).max() for block in blocks.covariances.values())
    for name, block in blocks.covariances.items():
        slack = ROUNDING * abs(block.diagonal()) + 16 * EPSILON * largest
        if np.linalg.eigvalsh(block + np.diag(slack + (floors[name] if floors else 0)))[0] < 0:
            fault = "is negative" if len(block) == 1 else "is not positive semidefinite"
            raise InputError(
                f"these parameters are no distribution: the block {name} {fault} "
                f"(its least eigenvalue is {np.linalg.eigvalsh(block)[0]:.3g})"
            )
