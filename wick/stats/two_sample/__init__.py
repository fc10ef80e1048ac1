"""Whether two groups of matrices differ: a permutation test that assumes nothing Gaussian."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, prod
from numbers import Integral
from operator import add
from typing import TYPE_CHECKING

import numpy as np

import graphinv as gi
from graphinv._support.attrs import shared
from graphinv.defaults import default_observables
from graphinv.ensemble.entrance import Matrices
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from graphinv.geometry import observable_vectors
from graphinv.geometry.redundancy import TOLERANCE, distinct_columns, is_noise, root_mean_square
from graphinv.graphs import ObservablesLike, Quantity, SpacesLike, as_spaces
from wick.stats.grouping import Split, tested_quantities
from wick.stats.labelling import Labelling
from wick.stats.series import Series
from wick.stats.two_sample.judgement import judge
from wick.stats.two_sample.permutation import Design, p_values, squared_distance, welch
from wick.stats.two_sample.samples import Clusters, Samples, samples_of
from wick.stats.verdict import LEVEL

if TYPE_CHECKING:
    import pandas as pd

MAX_ENTRIES = 1 << 24
_MOST_DEFAULT_OBSERVABLES = 1000
_BLOCK_PER_CORRELATION_TIME = 20
_SERIAL_ERRORS = 3
_TIE_BREAK = 1e-3


def two_sample(
    a: Matrices,
    b: Matrices | None = None,
    observables: ObservablesLike | None = None,
    *,
    by: Labelling | None = None,
    paired: bool | None = None,
    clusters: Clusters | None = None,
    block_length: int | None = None,
    spaces: SpacesLike | None = None,
    permutations: int = 4999,
    seed: int | None = 0,
    workers: int | None = None,
) -> pd.DataFrame:
    """Test whether two groups of matrices come from one distribution.

    Each observable's values become normal scores of their ranks, and Welch's t of those is
    compared with its values when the matrices are dealt to the groups at random.

    Args:
        a, b: The two groups. With `by`, `a` holds both.
        observables: By default those to degree 4 that vary and differ, or fewer for several arrays.
        by: A group for each matrix, as for `gaussianity`. There must be two.
        paired: Whether matrices come in pairs, by label or else by position. By default, those
            that share a label do.
        clusters: The subject, say, of each matrix: one table, or a tuple of one for each group.
        block_length: For time series, the run of matrices that is one cluster. By default it
            follows from the correlation of neighbours.
        permutations: The number of random arrangements. The least p is 1 / (permutations + 1).

    Returns:
        A row for each observable: ``mean_a``, ``mean_b``, ``effect_size`` (b - a in pooled standard
        deviations), ``p`` and ``p_familywise``. ``attrs["verdict"]`` has ``significant``, ``p``,
        and ``entries_p`` from a test that takes each node to mean the same in every matrix.

    Examples:
        >>> a, b = np.random.default_rng(0).normal(size=(2, 30, 6, 6))
        >>> [two_sample(a, scale * b).attrs["verdict"]["significant"] for scale in (1, 1.3)]
        [False, True]
    """
    import pandas as pd

    if not isinstance(permutations, Integral) or permutations < 99:
        raise InputError(f"expected at least 99 permutations, not {permutations!r}")
    chosen = tested_quantities(observables)
    samples = samples_of((a, b), chosen, spaces, Split(by, clusters, block_length), paired)
    listed = chosen or _default(samples, spaces)
    values, sizes, varies, shown = _values(samples, listed, chosen is None, spaces, workers)
    tested = varies & shown
    centred = values[:, tested] - values[:, tested].mean(axis=0)

    design, length = Design.of(samples.clusters, samples.in_second), block_length or 1
    scores = _scores(design.unit_means(centred))
    if block_length is None and clusters is None:
        length = _block_length(scores, design)
    if length > 1:
        design = design.in_blocks(length)
        scores = _scores(design.unit_means(centred))
    p, familywise = np.full((2, len(listed)), np.nan)
    entries_p = None
    if design.can_reach(LEVEL):
        if tested.any():
            t = welch(scores, design.sizes)
            draws = design.arrangements(permutations, 2 * tested.sum(), seed)
            p[tested], familywise[tested] = p_values(t, draws)
        # What little neighbouring blocks share adds up over many entries, so those are not tested.
        if length == 1:
            entries_p = _entries_p(samples, design, permutations, seed)

    first, second = np.split(values, [samples.first.n])
    columns = {
        "mean_a": first.mean(axis=0) * sizes,
        "mean_b": second.mean(axis=0) * sizes,
        "effect_size": np.where(varies, _effects(first, second), np.nan),
        "p": p,
        "p_familywise": familywise,
    }
    table = pd.DataFrame(columns, pd.Index(list(map(str, listed)), name="observable"))[shown]
    attrs = {
        "verdict": judge(table, design, length, entries_p, permutations),
        "groups": list(samples.titles),
        "n": [len(first), len(second)],
        "spaces": spaces and str(as_spaces(spaces)),
    }
    table.attrs = shared(attrs)
    return table


def _values(
    samples: Samples,
    listed: Sequence[Quantity],
    prune: bool,
    spaces: SpacesLike | None,
    workers: int | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The columns of values over their sizes, those sizes, which columns vary, and which to show.

    With `prune`, those that are constant or repeat another are not shown.
    """
    first, second = (
        observable_vectors(s, listed, spaces=spaces, workers=workers) for s in samples[:2]
    )
    sizes = root_mean_square(values := np.vstack([first.values, second.values]))
    sizes[sizes == 0] = 1
    values, rounding = values / sizes, np.vstack([first.rounding, second.rounding]) / sizes
    centred = values - values.mean(axis=0)
    varies = ~is_noise(spread := root_mean_square(centred), rounding, TOLERANCE)
    shown = np.ones(len(listed), bool)
    if prune and varies.any():
        least = np.full(len(listed), TOLERANCE)
        scaled = (each[..., varies] / spread[varies] for each in (centred, rounding, least))
        shown[varies], shown[~varies] = distinct_columns(*scaled), False
    return values, sizes, varies, shown


def _effects(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Cohen's d: the difference of the means over the pooled standard deviation."""
    squares = len(first) * first.var(axis=0) + len(second) * second.var(axis=0)
    variance = squares / (len(first) + len(second) - 2 or np.nan)
    variance[variance < 1e-28] = 0  # What rounding leaves of groups that are each constant.
    with np.errstate(divide="ignore", invalid="ignore"):
        return (second.mean(axis=0) - first.mean(axis=0)) / np.sqrt(variance)


def _default(samples: Samples, spaces: SpacesLike | None) -> list[Quantity]:
    if not isinstance(samples.first, Stacks):
        return list({o: None for s in samples[:2] for o in default_observables(s, spaces)})
    known = samples.first.spaces
    fitting = (
        k for k in (4, 3) if gi.count(max_degree=k, spaces=known) <= _MOST_DEFAULT_OBSERVABLES
    )
    return list(gi.observables(max_degree=next(fitting, 2), spaces=known))


def _scores(values: np.ndarray) -> np.ndarray:
    """Normal scores of the ranks, on which no single matrix can decide or hide a difference."""
    import pandas as pd
    from scipy.special import ndtri

    # Values that differ only by rounding, as equal counts may, must tie.
    rounded = np.round(values / np.maximum(abs(values).max(axis=0), 1e-300), 13)
    scores = ndtri(pd.DataFrame(rounded).rank().to_numpy() / (len(values) + 1))
    # Among a few matrices, chance alone parts some column's ranks fully. The values break that tie.
    return scores + _TIE_BREAK * rounded / np.maximum(rounded.std(axis=0), 1e-6)


def _block_length(scores: np.ndarray, design: Design) -> int:
    """A run of matrices that outlasts the correlation of neighbours, if there is any."""
    _, *runs = np.split(scores, np.cumsum([design.pairs, design.pairs, design.alone[0]]))
    runs = [run - run.mean(axis=0) for run in runs if len(run) > 2]
    if not runs or not scores.size:
        return 1
    z = np.vstack(runs).round(9)  # A constant run leaves only rounding.
    z = z[:, z.any(axis=0)]
    z, n = z / np.linalg.norm(z, axis=0), len(z)
    correlations = Series.of(z.T).serial_correlations() + len(runs) / n
    # In a random order, their sum is that of n of the products z_s . z_t with s != t.
    variance = (np.sum((z.T @ z) ** 2) - np.sum((z**2).sum(axis=1) ** 2)) / (n - 1)
    if correlations.sum() <= _SERIAL_ERRORS * variance**0.5:
        return 1
    strongest = min(np.quantile(correlations, 0.98), 0.999)
    return ceil(_BLOCK_PER_CORRELATION_TIME * strongest / (1 - strongest**2))


def _entries_p(samples: Samples, design: Design, count: int, seed: int | None) -> float | None:
    """The same test on the standardised entries, of which a large ensemble gives a random part."""
    first, second = samples[:2]
    if not isinstance(first, Stacks) or not isinstance(second, Stacks):
        return None
    total, most = sum(map(prod, first.shapes)), max(MAX_ENTRIES // len(design.units), 1)
    kept = np.sort(np.random.default_rng(seed).choice(total, min(most, total), replace=False))

    def entries_of(chunk: Stacks) -> list[np.ndarray]:
        return [np.hstack([np.asarray(s).reshape(chunk.n, -1) for s in chunk.sources])[:, kept]]

    entries = np.vstack(
        [*first.reduce(entries_of, add), *second.reduce(entries_of, add)], dtype=float
    )
    precision = max(first.epsilon, second.epsilon) * root_mean_square(entries)
    entries = design.unit_means(entries - entries.mean(axis=0))
    spread = root_mean_square(entries)
    varies = spread > 4 * precision + max(first.resolution, second.resolution)
    if not varies.any():
        return None
    distance = squared_distance(entries[:, varies] / spread[varies], design.sizes)
    width = min(varies.sum(), len(entries))
    return float(p_values(distance, design.arrangements(count, width, seed))[0][0])
