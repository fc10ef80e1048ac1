"""Samples, densities and distances of general models, block by block.

A singular model has its density on its support, for the Euclidean measure there.
"""

from math import log, pi
from operator import add

import numpy as np

from graphinv._support.progress import track
from graphinv._support.threads import blas_threads, ordered_map, resolve_workers
from graphinv.ensemble.stacks import Stacks
from wick.model.admission import admitted, require_moderate, without_diagonals
from wick.model.blocks import ROUNDING, Blocks, Spectrum, root, rounding, squared_norms
from wick.model.irreducibles import moments, transform
from wick.model.layout import Layout
from wick.model.parametrisation import Parametrisation

_CHUNK_ENTRIES = 1 << 19


def sample(
    blocks: Blocks,
    own: Parametrisation,
    n: int,
    seed: int | np.random.Generator | None,
    workers: int | None,
) -> list[np.ndarray]:
    """n arrays for each name. Each chunk has its own stream, so threads change nothing."""
    from wick.model.normals import fill_normal

    layout = own.layout
    stacks = [np.empty((n, *shape)) for shape in layout.shapes]
    roots = {name: root(block) for name, block in blocks.covariances.items()}
    entropy = np.random.default_rng(seed).integers(2**63, size=2).tolist()
    step = max(_CHUNK_ENTRIES // layout.entries, 1)

    def fill(start: int) -> int:
        parts = [stack[start : start + step] for stack in stacks]
        for place, part in enumerate(parts):
            fill_normal(
                np.random.Generator(np.random.SFC64([*entropy, start, place])), part.ravel()
            )
        drawn = admitted(own.family, transform(layout, parts, roots, blocks.mean))
        for part, matrices in zip(parts, drawn, strict=True):
            part[...] = matrices
        return len(parts[0])

    threads = resolve_workers(workers)
    with track("Drawing matrices", n) as advance, blas_threads(1):
        for count in ordered_map(fill, range(0, n, step), threads if n > step else 1):
            advance(count)
    return stacks


def log_densities(
    blocks: Blocks, own: Parametrisation, stacks: Stacks, workers: int | None
) -> np.ndarray:
    """log p for each row of the stacks, or -inf off the support. It may skip the diagonal."""
    layout, family = own.layout, own.family
    spectra = {name: Spectrum(block) for name, block in blocks.covariances.items()}
    rank = sum(dimension * spectra[name].rank for name, dimension in layout.dimensions.items())
    slack = 16 * layout.by_array(rounding(blocks, layout, stacks).variances())

    def distances_in(chunk: Stacks) -> list[np.ndarray]:
        """Mahalanobis' squared distances, from each matrix's own moments about the mean."""
        arrays = without_diagonals(family, chunk.sources)
        require_moderate(chunk, arrays)
        mean, each = moments(layout, [array[:, None] for array in arrays])
        step = (mean - blocks.mean)[..., None]

        def squares(maps: dict[str, np.ndarray]) -> np.ndarray:
            """The squared norm of each array's image."""
            rows = {name: np.vecdot(L @ each[name], L) for name, L in maps.items()}
            return layout.by_array(rows | {"X0": (maps["X0"] @ step)[..., 0] ** 2})

        with np.errstate(over="ignore", invalid="ignore"):
            distances = squares({name: s.whitening for name, s in spectra.items()}).sum(axis=1)
            if rank < layout.entries:
                missed = squares({name: s.off_support for name, s in spectra.items()})
                allowed = slack + ROUNDING * layout.by_array(Blocks(mean, each).variances())
                distances[(missed > allowed).any(axis=1)] = np.inf
        return [np.where(np.isfinite(distances), distances, np.inf)]

    with blas_threads(1):
        parts = stacks.reduce(distances_in, add, "Densities", workers=workers, on_device=True)
    return (rank - np.concatenate(parts)) / 2 - entropy(blocks, layout)


def entropy(blocks: Blocks, layout: Layout) -> float:
    """The sum over blocks of dimension * log det(2 pi e block) / 2."""
    spectra = ((Spectrum(blocks.covariances[b]), d) for b, d in layout.dimensions.items())
    return float(
        sum(d * (s.rank * (log(2 * pi) + 1) + s.log_determinant()) for s, d in spectra) / 2
    )


def divergence(ours: Blocks, theirs: Blocks, layout: Layout) -> float:
    """KL(ours || theirs), which is infinite unless the two have one support.

    Each singular value s of a block's root, whitened by the other, gives (s^2 - 1 - log s^2) / 2.
    """
    slack = layout.by_array(theirs.variances()) + ROUNDING * squared_norms(theirs, layout)
    total = 0.0
    for name, dimension in layout.dimensions.items():
        first, second = Spectrum(ours.covariances[name]), Spectrum(theirs.covariances[name])
        step = ours.mean - theirs.mean if name == "X0" else np.zeros(len(first.root))
        missed = np.sum((second.off_support @ np.column_stack([first.root, step])) ** 2, axis=1)
        if first.rank != second.rank or (missed > ROUNDING * slack[layout.owners[name]]).any():
            return np.inf
        squares = np.linalg.svdvals(second.whitening @ first.root)[: first.rank] ** 2
        total += dimension * np.sum(squares - 1 - np.log(squares))
        total += np.sum((second.whitening @ step) ** 2)
    return float(total) / 2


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
