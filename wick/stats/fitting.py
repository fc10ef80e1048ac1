"""The method of moments: project each matrix on the irreducible blocks, and average."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from wick.model.blocks import (
    EPSILON,
    ROUNDING,
    ROWS,
    Blocks,
    V0_coordinates,
    VH_coordinates,
    add_V0,
    dimensions,
    squared_norms,
)
from wick.model.families import GENERAL, Family, Names, family_named, parameters, projection
from wick.model.gaussian import GaussianModel
from wick.stats.grouping import Split, study_of
from wick.stats.reading import Reader

_CHUNK_ENTRIES = 1 << 18
_LEAST_SQUARE = 1e-260  # Below it, the variance of rounding is too small for float64.


def fit(matrices: Any, *, family: str | None = "general", by: Any = None) -> Any:
    """The model whose linear and quadratic moments are those of the matrices.

    Args:
        matrices: (n, D, D), one matrix, an ensemble, or a mapping from names to those.
        family: "general", "symmetric", "correlation", "five" or "iid".
        by: Leading axes or labels that split the matrices into groups; see `gaussianity`.

    Returns:
        A `GaussianModel`, or with `by` a dict of one for each group.

    Examples:
        >>> fit([[1, 2], [3, 6]], family="iid").parameters["mean"]
        3.0
    """
    study = study_of(matrices, Split(by))
    models = {group.key: fit_stacks(group.stacks, family).model for group in study.groups}
    if not study.columns:
        return models[()]
    return {key[0] if len(key) == 1 else key: model for key, model in models.items()}


class Fit(NamedTuple):
    """A model, and for each general parameter the variance that is no more than rounding."""

    model: GaussianModel
    rounding: np.ndarray


def fit_stacks(stacks: Stacks, family: str | None) -> Fit:
    if stacks.D < 2:
        raise InputError("1 x 1 matrices have no permutation invariant model; D must be at least 2")
    kind, D, names = family_named(family), stacks.D, stacks.names
    size = max(_CHUNK_ENTRIES // (len(names) * D**2), 1) if not stacks.distributed else None
    read = Reader.of(stacks, kind.name)
    blocks = stacks.reduce(partial(_measure, read), Moments.merge, "Fitting", size).blocks()
    tiny = squared_norms(blocks, D) < _LEAST_SQUARE
    if tiny.any() and stacks.reduce(lambda chunk: read(chunk)[:, tiny].any(), max):
        raise InputError("the squares of the entries underflow float64; rescale the matrices")
    floors = rounding_floors(blocks, D, stacks.epsilon)
    cleaned = {name: _without_rounding(b, floors[name]) for name, b in blocks.covariances.items()}
    values = family_values(Blocks(blocks.mean, cleaned), kind, names, D)
    # A family's variance is a sum of general ones, and is 0 if they cancel.
    summands = abs(projection(kind, GENERAL, names, D)) @ abs(
        Blocks(0 * blocks.mean, cleaned).vector()
    )
    values[abs(values) < ROUNDING * summands] = 0
    named = dict(zip((p.name for p in parameters(kind, names)), values.tolist(), strict=True))
    return Fit(GaussianModel(D, named, kind.name), floor_vector(floors))


def family_values(blocks: Blocks, family: Family, names: Names, D: int) -> np.ndarray:
    """The family's parameters for data with these moments, on the last axis."""
    onto, back = projection(family, GENERAL, names, D), projection(GENERAL, family, names, D)
    if not family.saturated:
        # Variances are about the family's mean, which need not be the data's.
        means = blocks.mean.shape[-1]
        offset = blocks.mean - blocks.mean @ (back @ onto)[:means, :means].T
        about_mean = blocks.covariances["X0"] + offset[..., None] * offset[..., None, :]
        blocks = Blocks(blocks.mean, blocks.covariances | {"X0": about_mean})
    return blocks.vector() @ onto.T


@dataclass(frozen=True)
class Moments:
    """Of n matrices: the mean, and for each block the sums of products about the mean."""

    n: int
    D: int
    mean: np.ndarray
    sums: dict[str, np.ndarray]

    @classmethod
    def of(cls, matrices: np.ndarray) -> Moments:
        """From (..., n, m, D, D), which loses each matrix's part in V0."""
        *batch, n, m, D, _ = matrices.shape

        def products(vectors: np.ndarray) -> np.ndarray:
            return (vectors @ vectors.swapaxes(-1, -2)).sum(axis=-3)

        scalars = V0_coordinates(matrices)
        add_V0(matrices, -scalars)
        scalars = scalars.reshape(*batch, n, 2 * m, 1)
        mean = scalars.mean(axis=-3, keepdims=True)
        vectors = VH_coordinates(matrices)
        first, second, third = np.moveaxis(vectors, -2, 0)
        sums = {
            "X0": products(scalars - mean),
            "XH": products(vectors.reshape(*batch, n, 3 * m, D)),
        }
        parts: dict[str, Callable[..., np.ndarray]] = {"X2": np.add, "X3": np.subtract}
        for block, combine in parts.items():
            doubled = combine(matrices, matrices.swapaxes(-1, -2)).reshape(*batch, n, m, D * D)
            sums[block] = products(doubled) / 4 - products(combine(first, second)) / 2
        sums["X2"] -= products(third)
        return cls(n, D, mean[..., 0, :, 0], sums)

    def merge(self, other: Moments) -> Moments:
        n, step = self.n + other.n, other.mean - self.mean
        sums = {block: self.sums[block] + other.sums[block] for block in self.sums}
        sums["X0"] += np.outer(step, step) * (self.n * other.n / n)
        return Moments(n, self.D, self.mean + step * (other.n / n), sums)

    def blocks(self) -> Blocks:
        sizes = {block: self.n * size or np.inf for block, size in dimensions(self.D).items()}
        return Blocks(self.mean, {block: self.sums[block] / sizes[block] for block in sizes})


def _measure(read: Reader, chunk: Stacks) -> Moments:
    return Moments.of(read(chunk))


def rounding_floors(blocks: Blocks, D: int, epsilon: float) -> dict[str, np.ndarray]:
    """For each row of each block, the variance that rounding alone could give it."""
    m = len(blocks.mean) // 2
    variances = {name: abs(b.diagonal()).reshape(m, -1) for name, b in blocks.covariances.items()}
    norm = squared_norms(blocks, D)[:, None]
    largest = np.hstack(list(variances.values())).max(axis=1, keepdims=True)
    floors = {}
    for name, shared_by in zip(ROWS, (1, D, D**2, D**2), strict=True):
        # X2 and X3 are what remains when VH is taken away.
        summed = variances[name] + (variances["XH"].sum(axis=1, keepdims=True) / D) * (
            ROWS[name] == 1
        )
        # Entries are rounded one by one, or a row at a time when rows were normalised. The second
        # bound is loose for a large mean, so it only counts far below the data's own variance.
        aligned = 16 * norm / shared_by
        stored = epsilon**2 * norm / D**2 + np.minimum(
            epsilon**2 * aligned, min(epsilon, 1e-4) * largest
        )
        floors[name] = (ROUNDING * summed + EPSILON**2 * aligned + stored).ravel()
    return floors


def floor_vector(floors: dict[str, np.ndarray]) -> np.ndarray:
    """The floors as a change of the general parameters."""
    return Blocks(0 * floors["X0"], {name: np.diag(f) for name, f in floors.items()}).vector()


def _without_rounding(block: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """The block with its eigenvalues at the level of rounding set to 0."""
    real = np.ix_(*[block.diagonal() > floors] * 2)
    cleaned = np.zeros_like(block)
    cleaned[real] = block[real]
    units = np.sqrt(floors[real[1]])
    values, vectors = np.linalg.eigh(cleaned[real] / units / units.T)
    noise = vectors[:, values < 1] * units.T
    cleaned[real] -= (noise * values[values < 1]) @ noise.T
    return cleaned
