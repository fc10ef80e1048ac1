"""Why a model was rejected: indices that are not exchangeable, or data that is not Gaussian.

Both tests are exact. Each ranks the data among copies that would be as likely if its own hypothesis
held: relabelled copies, and copies that are rotated along the axis of the matrices.
"""

from __future__ import annotations

from dataclasses import replace
from math import ceil
from operator import add

import numpy as np
from array_api_compat import array_namespace, device

from graphinv._support.threads import memory_limit
from graphinv.contraction.plan import Plan
from graphinv.ensemble.devices import DeviceArray, to_host
from graphinv.ensemble.stacks import Stacks
from wick.model.families import Family
from wick.model.layout import Layout
from wick.stats.gaussian.judgement import MIN_TO_EXPLAIN, MIN_TO_ROTATE
from wick.stats.gaussian.passes import Centred, averages_of, grid, mixed, on_grid
from wick.stats.gaussian.probes import probes_of
from wick.stats.gaussian.rows import Combinations
from wick.stats.gaussian.whitening import Whitened, Whitener
from wick.stats.reading import Reader
from wick.stats.series import Series

_RELABELLINGS = 199
_MIXTURES = 400
_BLOCK = 32
_MOST_COPIES = {1: 100, 2: 20}
"""By the number of blocks. A departure in one block alone gives a p of up to 1 / copies."""
_BATCH_ENTRIES = 1 << 20
_ROTATION_WORK = 10**10
"""In entries of a rotated copy, times the graphs that are evaluated on it."""


def exchangeable_p(found: Whitened, layout: Layout, seed: int | None) -> float:
    """The rank of |sum W|^2 and |sum W^2|^2 among those with each fold relabelled in its own way.

    Each is taken of the sums at every node, and of the entries on the grid.
    """
    generator, count = np.random.default_rng(seed), len(found.folds)
    features, folds = found.stacked(), np.arange(count)[:, None]
    xp, place = array_namespace(features[0][0]), device(features[0][0])
    margins = [[_margins(array) for array in arrays] for arrays in features]
    statistics = np.zeros((1 + _RELABELLINGS, len(features), 2))
    entries = count * (len(found.entries.mean) + sum(layout.sizes.values()))
    for start in range(0, len(statistics), step := max(_BATCH_ENTRIES // entries, 1)):
        part = statistics[start : start + step]
        orders = {s: np.tile(np.arange(D), (len(part), count, 1)) for s, D in layout.sizes.items()}
        for order in orders.values():  # The first copy of all is the data.
            generator.permuted(order[start == 0 :], axis=-1, out=order[start == 0 :])
        for number, name in enumerate(layout.names):
            sides, places = [orders[space] for space in layout.spaces[name]], folds
            for side in sides:
                size = side.shape[-1]
                places = places[..., None] * size + side[:, :, None, grid(size)]
                places = places.reshape(len(part), count, -1)
            places = xp.asarray(places, device=place)
            for feature, (arrays, sums) in enumerate(zip(features, margins, strict=True)):
                for side, margin in zip(sides, sums[number], strict=True):
                    part[:, feature, 0] += _squared_sum(margin[folds, side])
                part[:, feature, 1] += _squared_sum(arrays[number].reshape(-1)[places])
    rounding = 1e-9 * statistics[0].max()
    return _rank(_standardised(statistics.reshape(len(statistics), -1), rounding))


def any_gaussian(
    stacks: Stacks, shares: Combinations, whitener: Whitener, seed: int | None, workers: int
) -> tuple[float | None, float | None]:
    """The p-value of a Gaussian with any mean and covariance, and the share that it explains.

    A block of matrices is rotated about its own mean, which keeps that and its covariance. Blocks
    are independent, so a few copies of each give many mixtures, of which the data is one.
    """
    layout = whitener.layout
    lengths = _chunk_lengths(stacks.n, layout)
    block_bytes = 8 * max(lengths) * layout.entries
    if stacks.n < MIN_TO_ROTATE or 8 * block_bytes > memory_limit():
        return None, None
    affordable = _ROTATION_WORK // (stacks.n * layout.entries * max(shares.weights.shape[1], 100))
    least = max(ceil(25 ** (1 / len(lengths))), 4)  # For 25 mixtures, and so a p under 0.05.
    copies = min(max(affordable, least), _MOST_COPIES.get(len(lengths), 25))
    # The probes see more in little data than the rows do. In much data the rows see enough.
    readings: list[tuple[Centred | Whitener, Plan]] = [(shares.centred, shares.plan)]
    if affordable >= least:
        readings.append((whitener, probes_of(layout.spaces).plan))
    takes_all = copies ** min(len(lengths), 9) <= _MIXTURES
    starts = {start: number for number, start in enumerate(np.cumsum([0, *lengths]).tolist())}
    entropy = np.random.SeedSequence(seed).entropy

    def measure(chunk: Stacks) -> np.ndarray:
        """The sums for each mixture, the data first, and last the mean of the rotated copies'."""
        number = starts[np.asarray(chunk.positions)[0]]
        generator = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=[number]))
        size = chunk.n if chunk.n % _BLOCK else _BLOCK
        rotations = _rotations(copies, size, generator)[:, None]
        batches = np.array_split(
            rotations, min(copies * chunk.n * layout.entries // _BATCH_ENTRIES + 1, copies)
        )
        sums = []
        for read, plan in readings:
            blocks = [array.reshape(-1, size, *array.shape[1:]) for array in read(chunk)]
            parts = (averages_of(plan, layout, mixed(b, layout, blocks), workers) for b in batches)
            sums.append(np.concatenate(list(parts)).mean(axis=1) * chunk.n)
        found = np.hstack([(shares.weights @ sums[0].T).T + chunk.n * shares.offsets, *sums[1:]])
        if takes_all:
            chosen = np.arange(copies ** len(lengths)) // copies**number % copies
        else:
            chosen = np.insert(generator.integers(copies, size=_MIXTURES - 1), 0, 0)
        return np.vstack([found[chosen], found[1:].mean(axis=0)])

    whole = replace(stacks, positions=None)
    sums = whole.reduce(measure, add, "Rotating the matrices", lengths=lengths, on_device=True)
    p, explained = _among_mixtures(*np.split(sums / stacks.n, [len(shares.offsets)], axis=1))
    return p, explained if stacks.n >= MIN_TO_EXPLAIN else None


def _among_mixtures(rows: np.ndarray, probed: np.ndarray) -> tuple[float, float]:
    """The data's rank, and 1 - |d'|^2 / |d|^2. The data comes first, and the copies' mean last."""
    left = rows[0] - rows[-1]
    explained = float(np.clip(1 - left @ left / (rows[0] @ rows[0] or np.inf), 0, 1))
    scores = _standardised(rows[:-1], 1e-9)
    overall = _standardised(np.linalg.norm(scores, axis=1), 1e-9)
    if probed.size:
        scores = _standardised(probed[:-1], 1e-9 * (1 + abs(probed[0])))
    return _rank(np.column_stack([abs(scores), overall])), explained


def entrywise(stacks: Stacks, family: Family) -> list[dict[str, object]]:
    """Each array's mean and standard deviation, for the entries on the grid."""
    read = Reader.of(stacks, family.name)

    def measure(chunk: Stacks) -> list[Series]:
        return [Series.of(part) for part in on_grid(read(chunk))]

    def merge(left: list[Series], right: list[Series]) -> list[Series]:
        return list(map(Series.merge, left, right))

    with np.errstate(over="ignore"):
        found, pictures = stacks.reduce(measure, merge, on_device=True), []
    for name, shape, series in zip(stacks.names, stacks.shapes, found, strict=True):
        seen, steps = [len(range(D)[grid(D)]) for D in shape], [grid(D).step for D in shape]
        mean, std = series.mean.reshape(seen), np.sqrt(series.squares / stacks.n).reshape(seen)
        values = {"mean": mean.tolist(), "std": std.tolist()}
        pictures.append({"name": name, "n": stacks.n, "steps": steps, **values})
    return pictures


def _margins(array: DeviceArray) -> list[np.ndarray]:
    """For (folds, *shape), the sums at the nodes of each side, scaled to the entries' noise."""
    if array.ndim == 2:
        return [to_host(array)]
    return [to_host(array.sum(axis=other)) / np.sqrt(array.shape[other]) for other in (2, 1)]


def _squared_sum(folds: DeviceArray) -> np.ndarray:
    """|sum_a f_a|^2 for (copies, folds, entries)."""
    return to_host((folds.sum(axis=1) ** 2).sum(axis=1))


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
