"""A general model as a mean and a small covariance matrix for each irreducible block."""

from functools import cache
from math import prod
from typing import NamedTuple

import numpy as np

from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from graphinv.graphs import Spaces
from wick.model.families import GENERAL, Family, blocks_of
from wick.model.layout import Layout

EPSILON = float(np.finfo(float).eps)
ROUNDING = 2.0**-40
"""The relative error allowed to a second moment that was summed in float64."""

_upper_triangle = cache(np.triu_indices)


class Blocks(NamedTuple):
    """The mean (..., rows of X0) and the covariance (..., rows, rows) of each block."""

    mean: np.ndarray
    covariances: dict[str, np.ndarray]

    @classmethod
    def from_vector(cls, vector: np.ndarray, spaces: Spaces, family: Family = GENERAL) -> "Blocks":
        """From the parameters in their order, on the last axis."""
        sides = {name: len(block.rows) for name, block in blocks_of(family, spaces).items()}
        start = vector.shape[-1] - sum(side * (side + 1) // 2 for side in sides.values())
        found = cls(vector[..., :start], {})
        for name, side in sides.items():
            above, below = _upper_triangle(side)
            found.covariances[name] = matrix = np.zeros((*vector.shape[:-1], side, side))
            triangle = vector[..., start : start + len(above)]
            matrix[..., above, below] = matrix[..., below, above] = triangle
            start += len(above)
        return found

    def vector(self) -> np.ndarray:
        """The parameters, on the last axis."""
        triangles = [b[..., *_upper_triangle(b.shape[-1])] for b in self.covariances.values()]
        return np.concatenate([self.mean, *triangles], axis=-1)

    def variances(self) -> dict[str, np.ndarray]:
        """The diagonal of each block."""
        return {name: abs(np.linalg.diagonal(block)) for name, block in self.covariances.items()}


def squared_norms(blocks: Blocks, layout: Layout) -> np.ndarray:
    """<sum_ij M_ij^2> for each array."""
    return layout.by_array(blocks.variances()) + layout.by_array({"X0": blocks.mean**2})


def is_positive(matrices: np.ndarray) -> bool:
    """By Cholesky's method, to which the scales of the rows do not matter."""
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return False
    return True


class Spectrum:
    """covariance = S U diag(values) U^T S, for the diagonal matrix S of the deviations.

    Rows may differ in scale by any factor. An eigenvalue that is only rounding is 0. A row
    without variance has the eigenvalue 1, which keeps it apart from those.

    Attributes:
        root: L with L L^T = covariance.
        whitening: W, which undoes L on its range, so that W L is an orthogonal projector.
        off_support: A projector whose kernel is that range. It keeps each row to its own scale.
    """

    def __init__(self, covariance: np.ndarray) -> None:
        self._deviations = np.sqrt(np.linalg.diagonal(covariance).clip(0))[..., None]
        self._units, identity = _or_infinity(self._deviations), np.eye(covariance.shape[-1])
        values, U = np.linalg.eigh(np.where(identity, 1, covariance / self._units / self._units.mT))
        self._values, self._vectors = values * (values > ROUNDING), U
        roots = np.sqrt(self._values[..., None, :])
        self.rank = int(np.count_nonzero(roots) - np.sum(self._deviations == 0))
        self.root = self._deviations * (U * roots @ U.mT)
        self.whitening = U / _or_infinity(roots) @ U.mT / self._units.mT
        self.off_support = identity - self.root @ self.whitening

    def inverse(self) -> np.ndarray:
        """Moore and Penrose's."""
        null = np.linalg.qr(self._null_space())[0]
        factor = self.whitening - self.whitening @ null @ null.T
        return factor.T @ factor

    def log_determinant(self) -> float:
        """The sum of the logarithms of the covariance's eigenvalues that are not 0."""
        factors = [self._values, self._deviations**2, np.linalg.svdvals(self._null_space()) ** 2]
        return sum(np.log(factor[factor > 0]).sum() for factor in factors)

    def _null_space(self) -> np.ndarray:
        """Columns that span it, among the rows that have a variance."""
        return self._vectors[:, self._values == 0] / self._units


def _or_infinity(divisors: np.ndarray) -> np.ndarray:
    return np.where(divisors > 0, divisors, np.inf)


def rounding(blocks: Blocks, layout: Layout, stacks: Stacks) -> Blocks:
    """For each row of each block, the variance that rounding of the stacks alone could give it."""
    variances, norms, epsilon = blocks.variances(), squared_norms(blocks, layout), stacks.epsilon
    entries, largest = np.array([prod(shape) for shape in layout.shapes]), np.zeros(len(norms))
    for name, owners in layout.owners.items():
        np.maximum.at(largest, owners, variances[name])
    standard = [name for name, block in layout.blocks.items() if block.kind == "XH"]
    margins = layout.by_array({name: variances[name] for name in standard}) / entries
    # Digits add resolution^2 / 12, or twice that to symmetric matrices, and a few matrices may show
    # ten times more. Digits as coarse as the data's spread, as in 0 and 0.5, are part of the data.
    spread = layout.by_array(variances) / entries
    digits = np.minimum(2 * np.square(stacks.resolutions), 1e-3 * spread)
    floors = {}
    for name, block in layout.blocks.items():
        # Entries are rounded one by one, or a row at a time when rows were normalised. The second
        # bound is loose for a large mean, so it only counts far below the data's own variance.
        aligned = 16 * norms / prod(layout.sizes[space] for space in block.spaces)
        by_rows = np.minimum(epsilon**2 * aligned, min(epsilon, 1e-4) * largest)
        stored = epsilon**2 * norms / entries + by_rows + digits
        # A large block is what remains when the row and column sums are taken away.
        summed = EPSILON**2 * aligned + ROUNDING * margins * (len(block.spaces) == 2)
        floors[name] = np.diag(ROUNDING * variances[name] + (stored + summed)[layout.owners[name]])
    return Blocks(0 * blocks.mean, floors)


def without_rounding(blocks: Blocks, floors: Blocks) -> Blocks:
    """The model with its eigenvalues at the level of the floors set to 0."""
    covariances = {}
    for name, floor in floors.variances().items():
        block = blocks.covariances[name]
        real = np.ix_(*[block.diagonal() > floor] * 2)
        covariances[name] = cleaned = np.zeros_like(block)
        units = np.sqrt(floor[real[1]])
        values, vectors = np.linalg.eigh(block[real] / units / units.T)
        noise = vectors[:, values < 1] * units.T
        cleaned[real] = block[real] - (noise * values[values < 1]) @ noise.T
    return Blocks(blocks.mean, covariances)


def require_distribution(blocks: Blocks, floors: Blocks | None = None) -> None:
    """Refuse a block that is further from positive semidefinite than rounding explains."""
    largest = max(abs(block).max() for block in blocks.covariances.values())
    for name, block in blocks.covariances.items():
        slack = ROUNDING * abs(block.diagonal()) + 16 * EPSILON * largest
        slack += floors.variances()[name] if floors else 0
        if np.linalg.eigvalsh(block + np.diag(slack))[0] < 0:
            fault = "is negative" if len(block) == 1 else "is not positive semidefinite"
            raise InputError(
                f"these parameters are no distribution: the block {name} {fault} "
                f"(its least eigenvalue is {np.linalg.eigvalsh(block)[0]:.3g})"
            )
