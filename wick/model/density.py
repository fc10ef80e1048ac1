"""Samples, densities and distances of general models, block by block.

A singular model has its density on its support, for the Euclidean measure there.
"""

from collections.abc import Sequence
from math import log, pi
from operator import add

import numpy as np
from array_api_compat import array_namespace

from graphinv._support.progress import track
from graphinv._support.threads import blas_threads, ordered_map, resolve_workers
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
from wick.model.irreducibles import shifted, transform
from wick.model.layout import Layout
from wick.model.passes import fill_normal, hollow

_CHUNK_ENTRIES = 1 << 18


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
        parts = [stack[start : start + step] for stack in stacks]
        for place, part in enumerate(parts):
            fill_normal(np.random.Generator(np.random.SFC64([*entropy, start, place])), part)
        for part, drawn in zip(parts, transform(layout, parts, roots, blocks.mean), strict=True):
            # What the family promises holds exactly, and not only up to rounding.
            exact = (drawn + drawn.mT) / 2 if family.symmetric else drawn
            part[...] = hollow(exact) if family.zero_diagonal else exact
        return len(parts[0])

    threads = resolve_workers(workers)
    with track("Drawing matrices", n) as advance, blas_threads(1):
        for count in ordered_map(fill, range(0, n, step), threads if n > step else 1):
            advance(count)
    return stacks


def log_densities(
    blocks: Blocks, layout: Layout, zero_diagonal: bool, stacks: Stacks, workers: int | None
) -> np.ndarray:
    """log p for each row of the stacks, or -inf off the support. It may skip the diagonal."""
    floors = rounding_floors(blocks, layout, stacks.epsilon, stacks.resolutions)
    slack = 16 * layout.by_array({name: floors[name] * d for name, d in layout.dimensions.items()})
    rank = sum(d * Spectrum.of(blocks.covariances[b]).rank for b, d in layout.dimensions.items())
    whiten, project = (
        {b: f(c) for b, c in blocks.covariances.items()} for f in (whitening, _off_support)
    )

    def squares(centred: Sequence[Array], maps: dict[str, np.ndarray]) -> np.ndarray:
        xp = array_namespace(*centred)
        with np.errstate(over="ignore", invalid="ignore"):
            flat = [array.reshape(len(array), -1) for array in transform(layout, centred, maps)]
            return to_host(xp.stack([xp.vecdot(rows, rows) for rows in flat], axis=-1))

    def distances_in(chunk: Stacks) -> list[np.ndarray]:
        """Mahalanobis' squared distances from the mean."""
        arrays = [hollow(source) if zero_diagonal else source for source in chunk.sources]
        centred = shifted(layout, arrays, -blocks.mean)
        distances = squares(centred, whiten).sum(axis=1)
        if (impossible := ~np.isfinite(distances)).any():
            chunk.require_finite(0, arrays)
        if rank < layout.entries:
            impossible |= (squares(centred, project) > slack).any(axis=1)
        return [np.where(impossible, np.inf, distances)]

    size = None if stacks.accelerated else max(2 * _CHUNK_ENTRIES // layout.entries, 1)
    with blas_threads(1):
        parts = stacks.reduce(distances_in, add, "Densities", size, workers=workers, on_device=True)
    return (rank - np.concatenate(parts)) / 2 - entropy(blocks, layout)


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


def _off_support(covariance: np.ndarray) -> np.ndarray:
    """A projector whose kernel is the block's range. It keeps each row to its own scale."""
    return np.eye(len(covariance)) - root(covariance) @ whitening(covariance)
