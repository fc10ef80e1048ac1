"""Samples, densities and distances of general models, block by block.

A singular model has its density on its support, for the Euclidean measure there.
"""

from collections.abc import Sequence
from functools import partial
from math import log, pi
from operator import add

import numpy as np
from array_api_compat import array_namespace

from graphinv._support.progress import track
from graphinv._support.threads import ordered_map, resolve_workers
from graphinv.ensemble.devices import DeviceArray as Array
from graphinv.ensemble.devices import to_host
from graphinv.ensemble.stacks import Stacks
from wick.model.blocks import (
    ROUNDING,
    Blocks,
    Spectrum,
    root,
    rounding_floors,
    squared_norms,
    total_variances,
    whitening,
)
from wick.model.families import Family
from wick.model.irreducibles import draw, shifted, transform
from wick.model.layout import Layout
from wick.model.passes import hollow

_CHUNK_ENTRIES = 1 << 17


def sample(
    blocks: Blocks,
    layout: Layout,
    family: Family,
    n: int,
    seed: int | np.random.Generator | None,
    workers: int | None,
) -> list[np.ndarray]:
    """n arrays for each name. Each chunk has its own stream, so threads change nothing."""
    stacks = [np.empty((n, *shape)) for shape in layout.shapes]
    roots = {name: root(block) for name, block in blocks.covariances.items()}
    entropy = np.random.default_rng(seed).integers(2**63, size=2).tolist()
    step = max(_CHUNK_ENTRIES // layout.entries, 1)

    def fill(start: int) -> int:
        generator = np.random.Generator(np.random.SFC64([*entropy, start]))
        count = min(step, n - start)
        for stack, drawn in zip(
            stacks, draw(layout, roots, count, generator, blocks.mean), strict=True
        ):
            # What the family promises holds exactly, and not only up to rounding.
            exact = (drawn + drawn.mT) / 2 if family.symmetric else drawn
            stack[start : start + count] = hollow(exact) if family.zero_diagonal else exact
        return count

    threads = resolve_workers(workers)
    with track("Drawing matrices", n) as advance:
        for count in ordered_map(fill, range(0, n, step), threads if n > step else 1):
            advance(count)
    return stacks


def log_densities(
    blocks: Blocks, layout: Layout, family: Family, stacks: Stacks, workers: int | None
) -> np.ndarray:
    """log p for each row of the stacks, or minus infinity off the support."""
    floors = rounding_floors(blocks, layout, stacks.epsilon, stacks.resolutions)
    slack = 16 * layout.by_array({name: floors[name] * d for name, d in layout.dimensions.items()})
    singular = _rank(blocks, layout) < layout.entries
    measure = partial(_squared_distances, blocks, layout, family, slack if singular else None)
    size = (
        None
        if stacks.distributed or stacks.accelerated
        else max(_CHUNK_ENTRIES // layout.entries, 1)
    )
    parts = stacks.reduce(measure, add, "Densities", size, workers=workers, on_device=True)
    return (_rank(blocks, layout) - np.concatenate(parts)) / 2 - entropy(blocks, layout)


def _squared_distances(
    blocks: Blocks, layout: Layout, family: Family, slack: np.ndarray | None, chunk: Stacks
) -> list[np.ndarray]:
    """Mahalanobis' distances from the mean. Each array may miss the support by its `slack`."""

    def squares(arrays: Sequence[Array]) -> np.ndarray:
        flat, xp = [array.reshape(chunk.n, -1) for array in arrays], array_namespace(*arrays)
        return to_host(xp.stack([xp.sum(rows * rows, axis=-1) for rows in flat], axis=-1))

    covariances = blocks.covariances.items()
    arrays = [hollow(source) if family.zero_diagonal else source for source in chunk.sources]
    with np.errstate(over="ignore", invalid="ignore"):
        centred = shifted(layout, arrays, -blocks.mean)
        white = transform(layout, centred, {name: whitening(c) for name, c in covariances})
        distances = squares(white).sum(axis=1)
        if not (finite := np.isfinite(distances)).all():
            chunk.require_finite(0, arrays)
            distances[~finite] = np.inf
        if slack is not None:
            missed = transform(layout, centred, {name: _off_support(c) for name, c in covariances})
            distances[(squares(missed) > slack).any(axis=1)] = np.inf
    return [distances]


def entropy(blocks: Blocks, layout: Layout) -> float:
    """The sum over blocks of dimension * log det(2 pi e block) / 2."""
    spectra = ((Spectrum.of(blocks.covariances[b]), d) for b, d in layout.dimensions.items())
    return float(sum(d * (s.rank * (log(2 * pi) + 1) + s.log_determinant) for s, d in spectra) / 2)


def divergence(ours: Blocks, theirs: Blocks, layout: Layout) -> float:
    """KL(ours || theirs), which is infinite unless the two have one support.

    Each singular value s of a block's root, whitened by the other, gives (s^2 - 1 - log s^2) / 2.
    """
    slack = ROUNDING * (total_variances(theirs, layout) + ROUNDING * squared_norms(theirs, layout))
    step, total = ours.mean - theirs.mean, 0.0
    for name, dimension in layout.dimensions.items():
        first, second = ours.covariances[name], theirs.covariances[name]
        factor, rank = root(first), Spectrum.of(first).rank
        reached = np.column_stack([factor, step]) if name == "X0" else factor
        missed = np.sum((_off_support(second) @ reached) ** 2, axis=1)
        if rank != Spectrum.of(second).rank or (missed > slack[layout.owners[name]]).any():
            return np.inf
        squares = np.linalg.svdvals(whitening(second) @ factor)[:rank] ** 2
        total += dimension * np.sum(squares - 1 - np.log(squares))
    return float(total + np.sum((whitening(theirs.covariances["X0"]) @ step) ** 2)) / 2


def wasserstein(ours: Blocks, theirs: Blocks, layout: Layout) -> float:
    """W^2 = |mu - mu'|^2 + the sum over blocks of dimension * min_U |L - L' U|^2.

    U is orthogonal, and L L^T is the block.
    """
    squared = np.sum((ours.mean - theirs.mean) ** 2)
    for block, dimension in layout.dimensions.items():
        first, second = root(ours.covariances[block]), root(theirs.covariances[block])
        left, _, right = np.linalg.svd(second.T @ first)
        if not np.array_equal(first, second):
            squared += dimension * np.sum((first - second @ left @ right) ** 2)
    return float(np.sqrt(squared))


def _rank(blocks: Blocks, layout: Layout) -> int:
    return sum(d * Spectrum.of(blocks.covariances[b]).rank for b, d in layout.dimensions.items())


def _off_support(covariance: np.ndarray) -> np.ndarray:
    """A projector whose kernel is the block's range. It keeps each row to its own scale."""
    return np.eye(len(covariance)) - root(covariance) @ whitening(covariance)
