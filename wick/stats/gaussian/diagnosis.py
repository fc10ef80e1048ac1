"""Why a model was rejected: indices that are not exchangeable, or data that is not Gaussian.

Both tests are exact. Each ranks the data among copies that would be as likely if its own hypothesis
held: relabelled copies, and copies that are rotated along the axis of the matrices.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil
from operator import add

import numpy as np

from graphinv._support.threads import memory_limit
from graphinv.contraction.plan import Plan
from graphinv.ensemble.devices import DeviceArray, to_host
from graphinv.ensemble.stacks import Stacks
from wick.model.admission import admitted
from wick.model.families import Family
from wick.model.irreducibles import beside, values_of
from wick.model.layout import Layout
from wick.stats.gaussian.coordinates import GRID, Arrays, grid, mixed, on_grid
from wick.stats.gaussian.probes import probes_of
from wick.stats.gaussian.rows import Combinations
from wick.stats.gaussian.whole_model import Whitener
from wick.stats.series import Series, merge_each

MIN_TO_RELABEL, MIN_TO_ROTATE, MIN_TO_EXPLAIN = 2, 8, 16
_RELABELLINGS = 199
_MIXTURES = 400
_BLOCK = 32
_MOST_COPIES = {1: 100, 2: 20}
"""By the number of blocks. A departure in one block alone gives a p of up to 1 / copies."""
_BATCH_ENTRIES = 1 << 20
_ROTATION_WORK = 10**10
"""In entries of a rotated copy, times the graphs that are evaluated on it."""


def exchangeable_p(sums: Arrays, layout: Layout, seed: int | None) -> float:
    """The rank of |sum W|^2 and |sum W^2|^2 among those with each fold relabelled in its own way.

    Each is taken of the sums at every node, and of the entries on the grid. `sums` has those over
    each fold, as (2, folds, *shape).
    """
    margins, matrices = [], []
    for array, spaces in zip(sums, layout.spaces.values(), strict=True):
        if len(spaces) == 1:
            margins.append((to_host(array), spaces[0]))
            continue
        matrices.append((array, spaces))
        for space, other in zip(spaces, (3, 2), strict=True):
            margins.append((to_host(array.sum(axis=other)) / np.sqrt(array.shape[other]), space))
    generator, count = np.random.default_rng(seed), sums[0].shape[1]
    folds = np.arange(count)[:, None]

    def statistics(orders: dict[str, np.ndarray]) -> np.ndarray:
        """For each copy, from the order (copies, folds, size) of each space."""
        at_nodes = sum(_squared_sums(m, folds * m.shape[-1] + orders[s]) for m, s in margins)
        at_entries = np.zeros_like(at_nodes)
        for matrix, spaces in matrices:
            i, j = (orders[space][..., grid(layout.sizes[space])] for space in spaces)
            R, C = matrix.shape[-2:]
            places = (folds * R + i)[..., None] * C + j[..., None, :]
            at_entries += _squared_sums(matrix, places)
        return np.vstack([at_nodes, at_entries]).T

    same = {space: np.tile(np.arange(D), (1, count, 1)) for space, D in layout.sizes.items()}
    found = [statistics(same)]
    entries = min(layout.entries, GRID**2 * len(sums)) + sum(layout.sizes.values())
    step = max(_BATCH_ENTRIES // (count * entries), 1)
    for copies in np.diff([*range(0, _RELABELLINGS, step), _RELABELLINGS]):
        orders = {s: generator.permuted(each.repeat(copies, 0), axis=2) for s, each in same.items()}
        found.append(statistics(orders))
    return _rank(_standardised(np.vstack(found), 1e-9 * found[0].max()))


def any_gaussian(
    stacks: Stacks, shares: Combinations, whitener: Whitener, seed: int | None, workers: int
) -> tuple[float | None, float | None]:
    """The p-value of a Gaussian with any mean and covariance, and the share that it explains.

    A block of matrices is rotated about its own mean, which keeps that and its covariance. Blocks
    are independent, so a few copies of each give many mixtures, of which the data is one.
    """
    layout = shares.coordinates.layout
    lengths = _chunk_lengths(stacks.n, layout)
    if stacks.n < MIN_TO_ROTATE or 64 * max(lengths) * layout.entries > memory_limit():
        return None, None
    affordable = _ROTATION_WORK // (stacks.n * layout.entries * max(shares.weights.shape[1], 100))
    least = max(ceil(25 ** (1 / len(lengths))), 4)  # For 25 mixtures, and so a p under 0.05.
    copies = min(max(affordable, least), _MOST_COPIES.get(len(lengths), 25))
    starts = np.cumsum([0, *lengths])
    entropy = int(np.random.default_rng(seed).integers(1 << 62))

    def measure(chunk: Stacks) -> np.ndarray:
        """The sums for each mixture, the data first, and last the mean of the rotated copies'."""
        number = int(np.searchsorted(starts, np.asarray(chunk.positions)[0]))
        generator = np.random.default_rng([entropy, number])
        size = chunk.n if chunk.n % _BLOCK else _BLOCK
        batches = min(copies * chunk.n * layout.entries // _BATCH_ENTRIES + 1, copies)
        rotations = np.array_split(_rotations(copies, size, generator)[:, None], batches)

        def totals(plan: Plan, arrays: Arrays) -> np.ndarray:
            blocks = [array.reshape(-1, size, *array.shape[1:]) for array in arrays]
            values = (values_of(plan, layout, mixed(r, layout, blocks), workers) for r in rotations)
            return np.concatenate([part.sum(axis=(1, 2)) for part in values])

        found = totals(shares.plan, shares.coordinates(chunk)) @ shares.weights.T
        found += chunk.n * shares.offsets
        # The probes see more in little data than the rows do. In much data the rows see enough.
        if affordable >= least:
            found = np.hstack([found, totals(probes_of(layout.spaces).plan, whitener(chunk))])
        if (every := copies ** min(len(lengths), 9)) <= _MIXTURES:
            chosen = np.arange(every) // copies**number % copies
        else:
            chosen = np.insert(generator.integers(copies, size=_MIXTURES - 1), 0, 0)
        return np.vstack([found[chosen], found[1:].mean(axis=0)])

    whole = replace(stacks, positions=None)
    sums = whole.reduce(measure, add, "Rotating the matrices", lengths=lengths, on_device=True)
    rows, probes = np.split(sums / stacks.n, [len(shares.offsets)], axis=1)
    scores = _standardised(rows[:-1], 1e-9)
    overall = _standardised(np.linalg.norm(scores, axis=1), 1e-9)
    if probes.size:
        scores = _standardised(probes[:-1], 1e-9 * (1 + abs(probes[0])))
    left = rows[0] - rows[-1]
    explained = float(np.clip(1 - left @ left / (rows[0] @ rows[0] or np.inf), 0, 1))
    p = _rank(np.column_stack([abs(scores), overall]))
    return p, explained if stacks.n >= MIN_TO_EXPLAIN else None


def pictures(stacks: Stacks, family: Family) -> Iterator[dict[str, object]]:
    """Each array's mean and standard deviation, for the entries on the grid."""

    def measure(chunk: Stacks) -> list[Series]:
        return list(map(Series.of, on_grid(admitted(family, chunk.sources))))

    with np.errstate(over="ignore"):
        found = stacks.reduce(measure, merge_each, on_device=True)
    for name, shape, series in zip(stacks.names, stacks.shapes, found, strict=True):
        seen, steps = [len(range(D)[grid(D)]) for D in shape], [grid(D).step for D in shape]
        mean, std = series.mean.reshape(seen), np.sqrt(series.squares / stacks.n).reshape(seen)
        values = {"mean": mean.tolist(), "std": std.tolist()}
        yield {"name": name, "n": stacks.n, "steps": steps, **values}


def _squared_sums(sums: DeviceArray, places: np.ndarray) -> np.ndarray:
    """|sum_a f_a|^2 as (2, copies), for f at the flat `places` (copies, folds, ...) of each."""
    indices = beside(sums, places.reshape(*places.shape[:2], -1))
    totals = (each.reshape(-1)[indices].sum(axis=1) for each in sums)
    return np.array([to_host((total * total).sum(axis=1)) for total in totals])


def _standardised(statistics: np.ndarray, rounding: float | np.ndarray) -> np.ndarray:
    return (statistics - statistics.mean(axis=0)) / (statistics.std(axis=0) + rounding + 1e-300)


def _rank(scores: np.ndarray) -> float:
    """The share of rows whose largest score is as large as the first row's."""
    largest = scores.max(axis=1)
    return float(np.mean(largest >= largest[0] - 1e-4))


def _chunk_lengths(n: int, layout: Layout) -> list[int]:
    """Runs that are one block of about `_BLOCK` matrices, or many of exactly so many."""
    block = _BLOCK if _BLOCK * layout.entries < 1 << 25 else MIN_TO_EXPLAIN
    many = _BLOCK * min(n // _BLOCK**2, _BATCH_ENTRIES // (_BLOCK * max(layout.entries, 256)))
    lengths = [many] * (n // many - 1) if many > _BLOCK else []
    rest = n - sum(lengths)
    count = max(round(rest / block), 1)
    return lengths + np.diff(np.arange(count + 1) * rest // count).tolist()


def _rotations(count: int, size: int, generator: np.random.Generator) -> np.ndarray:
    """The identity, and then Haar orthogonal matrices that fix the vector of ones."""
    noise = generator.standard_normal((count, size, size))
    noise[:, :, 0] = 1
    bases, triangles = np.linalg.qr(noise)
    bases *= np.sign(triangles.diagonal(axis1=1, axis2=2))[:, None]
    return bases @ bases[0].T
