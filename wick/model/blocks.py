"""The model in its irreducible blocks, and matrices in the coordinates of those blocks.

Arrays of matrices are (..., m, D, D), with an axis for the m matrix names.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from wick.model.families import GENERAL, Names, parameters

EPSILON = float(np.finfo(float).eps)
ROUNDING = 2.0**-40
"""The relative error allowed to a second moment that was summed in float64."""

ROWS = {"X0": 2, "XH": 3, "X2": 1, "X3": 1}
"""The rows of each block for one matrix."""


def dimensions(D: int) -> dict[str, int]:
    """The dimension of each block's representation."""
    return {"X0": 1, "XH": D - 1, "X2": max(D * (D - 3) // 2, 0), "X3": (D - 1) * (D - 2) // 2}


class Blocks(NamedTuple):
    """The mean (..., 2m) and the covariance blocks (..., rows * m, rows * m) of general models."""

    mean: np.ndarray
    covariances: dict[str, np.ndarray]

    @classmethod
    def from_vector(cls, vector: np.ndarray, names: Names) -> "Blocks":
        """From one model's parameters, in the order of the general family."""
        m = len(names)
        covariances = {block: np.zeros((rows * m, rows * m)) for block, rows in ROWS.items()}
        for parameter, value in zip(parameters(GENERAL, names), vector, strict=True):
            if parameter.degree == 2:
                block = covariances[parameter.block]
                block[parameter.position] = block[parameter.position[::-1]] = value
        return cls(vector[: 2 * m], covariances)

    def vector(self) -> np.ndarray:
        """The general parameters, on the last axis."""
        triangles = [b[..., *np.triu_indices(b.shape[-1])] for b in self.covariances.values()]
        return np.concatenate([self.mean, *triangles], axis=-1)


def squared_norms(blocks: Blocks, D: int) -> np.ndarray:
    """<sum_ij M_ij^2> for each of the m matrices."""
    m = len(blocks.mean) // 2
    parts = [size * abs(blocks.covariances[b].diagonal()) for b, size in dimensions(D).items()]
    return np.hstack([part.reshape(m, -1) for part in [blocks.mean**2, *parts]]).sum(axis=1)


def root(covariance: np.ndarray) -> np.ndarray:
    """L with L L^T = covariance, with an eigenvalue that is only rounding taken as 0."""
    deviations = np.sqrt(covariance.diagonal().clip(0))
    units = np.where(deviations > 0, deviations, np.inf)
    values, vectors = np.linalg.eigh(covariance / units / units[:, None])
    return deviations[:, None] * (vectors * np.sqrt(values * (values > ROUNDING))) @ vectors.T


def diagonal(matrices: np.ndarray) -> np.ndarray:
    """A view of the diagonals that can be written to."""
    return np.einsum("...ii->...i", matrices)


def V0_coordinates(matrices: np.ndarray) -> np.ndarray:
    """sum_ij Ea_ij M_ij, as (..., m, 2)."""
    D = matrices.shape[-1]
    first = matrices.sum(axis=(-2, -1)) / D
    return np.stack([first, (diagonal(matrices).sum(axis=-1) - first) / sqrt(D - 1)], axis=-1)


def VH_coordinates(matrices: np.ndarray) -> np.ndarray:
    """sum_ijq F_pq Ta_ij,q M_ij, as (..., m, 3, D)."""
    D = matrices.shape[-1]
    columns, rows = np.einsum("...ij->...j", matrices), np.einsum("...ij->...i", matrices)
    third = (diagonal(matrices) - (rows + columns) / D) * _T3_norm(D)
    vectors = np.stack([columns / sqrt(D), rows / sqrt(D), third], axis=-2)
    return vectors - vectors.mean(axis=-1, keepdims=True)


def add_V0(matrices: np.ndarray, coordinates: np.ndarray) -> None:
    """Add a I + b J, given by its coordinates, in place."""
    D = matrices.shape[-1]
    a = coordinates[..., 1] / sqrt(D - 1)
    matrices += ((coordinates[..., 0] - a) / D)[..., None, None]
    diagonal(matrices)[...] += a[..., None]


def add_VH(matrices: np.ndarray, coordinates: np.ndarray) -> None:
    """Add the matrices of VH that have these coordinates, in place."""
    D = matrices.shape[-1]
    third = coordinates[..., 2, :] * _T3_norm(D)
    matrices += (coordinates[..., 0, :] / sqrt(D) - third / D)[..., None, :]
    matrices += (coordinates[..., 1, :] / sqrt(D) - third / D)[..., :, None]
    diagonal(matrices)[...] += third


def _T3_norm(D: int) -> float:
    return sqrt(D / (D - 2)) if D > 2 else 0.0
