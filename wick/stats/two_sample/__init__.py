"""Whether two groups of matrices differ: a permutation test that assumes nothing Gaussian."""

from math import ceil, prod
from numbers import Integral
from operator import add

import numpy as np
import pandas as pd
from scipy.special import ndtri

import graphinv as gi
from graphinv._support.attrs import shared
from graphinv.defaults import default_observables
from graphinv.ensemble.entrance import Matrices
from graphinv.ensemble.sparse_stacks import AnyStacks
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from graphinv.geometry import observable_vectors
from graphinv.geometry.redundancy import Variation, root_mean_square
from graphinv.graphs import ObservablesLike, Quantity, SpacesLike, as_spaces
from wick.stats.grouping import require_one_clustering, tested_quantities
from wick.stats.labelling import Labelling
from wick.stats.series import Series
from wick.stats.two_sample.permutation import Design
from wick.stats.two_sample.samples import Clusters, samples_of
from wick.stats.verdict import LEVEL, Verdict, p_remark

_MAX_ENTRIES = 1 << 24
_MOST_OBSERVABLES = 1000
_BLOCK_PER_CORRELATION_TIME = 20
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
    if not isinstance(permutations, Integral) or permutations < 99:
        raise InputError(f"expected at least 99 permutations, not {permutations!r}")
    require_one_clustering(clusters, block_length)
    chosen = tested_quantities(observables)
    samples, design = samples_of(a, b, chosen, spaces, by, clusters, paired)
    first, second = samples.values()
    listed = chosen or _default(first, second, spaces)
    x, y = (observable_vectors(s, listed, spaces=spaces, workers=workers) for s in (first, second))
    values = np.vstack([x.values, y.values])
    variation = Variation(values, values.mean(axis=0), np.vstack([x.rounding, y.rounding]))
    tested = variation.varies if chosen else variation.distinct()
    scaled = (values - values.mean(axis=0))[:, tested] / variation.spread[tested]

    length, scores = block_length or 1, _scores(design.unit_means(scaled))
    if block_length is None and clusters is None:
        length = _block_length(scores, design)
    if length > 1:
        design = design.in_blocks(length)
        scores = _scores(design.unit_means(scaled))
    effects, p, familywise = np.full((3, len(listed)), np.nan)
    effects[tested], entries_p = _effects(scaled[: first.n], scaled[first.n :]), None
    if design.is_enough and tested.any():
        p[tested], familywise[tested] = design.test_columns(scores, permutations, seed)
    # What little neighbouring blocks share adds up over many entries, so those are not tested.
    if design.is_enough and length == 1:
        entries_p = _entries_p(first, second, design, permutations, seed)

    columns = {
        "mean_a": x.values.mean(axis=0),
        "mean_b": y.values.mean(axis=0),
        "effect_size": effects,
        "p": p,
        "p_familywise": familywise,
    }
    table = pd.DataFrame(columns, pd.Index(list(map(str, listed)), name="observable"))
    if not chosen and tested.any():
        table = table[tested]
    attrs = {
        "verdict": _judge(table.dropna(subset="p"), design, length, entries_p),
        "groups": list(samples),
        "n": [first.n, second.n],
        "spaces": spaces and str(as_spaces(spaces)),
    }
    table.attrs = shared(attrs)
    return table


def _default(first: AnyStacks, second: AnyStacks, spaces: SpacesLike | None) -> list[Quantity]:
    if not isinstance(first, Stacks):
        return list({o: None for s in (first, second) for o in default_observables(s, spaces)})
    degree = 4
    while degree > 2 and gi.count(max_degree=degree, spaces=first.spaces) > _MOST_OBSERVABLES:
        degree -= 1
    return list(gi.observables(max_degree=degree, spaces=first.spaces))


def _effects(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Cohen's d: the difference of the means over the pooled standard deviation."""
    squares = len(first) * first.var(axis=0) + len(second) * second.var(axis=0)
    variance = squares / (len(first) + len(second) - 2 or np.nan)
    variance[variance < 1e-28] = 0  # What rounding leaves of groups that are each constant.
    with np.errstate(divide="ignore", invalid="ignore"):
        return (second.mean(axis=0) - first.mean(axis=0)) / np.sqrt(variance)


def _scores(values: np.ndarray) -> np.ndarray:
    """Normal scores of the ranks, on which no single matrix can decide or hide a difference."""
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
    if correlations.sum() <= 3 * variance**0.5:
        return 1
    strongest = min(np.quantile(correlations, 0.98), 0.999)
    return ceil(_BLOCK_PER_CORRELATION_TIME * strongest / (1 - strongest**2))


def _entries_p(
    first: AnyStacks, second: AnyStacks, design: Design, count: int, seed: int | None
) -> float | None:
    """The same test on the standardised entries, of which a large ensemble gives a random part."""
    if not isinstance(first, Stacks) or not isinstance(second, Stacks):
        return None
    total, most = sum(map(prod, first.shapes)), max(_MAX_ENTRIES // len(design.units), 1)
    kept = np.sort(np.random.default_rng(seed).choice(total, min(most, total), replace=False))

    def entries_of(chunk: Stacks) -> list[np.ndarray]:
        return [np.hstack([np.asarray(s).reshape(chunk.n, -1) for s in chunk.sources])[:, kept]]

    entries = np.vstack(first.reduce(entries_of, add) + second.reduce(entries_of, add), dtype=float)
    precision = max(first.epsilon, second.epsilon) * root_mean_square(entries)
    entries = design.unit_means(entries - entries.mean(axis=0))
    spread = root_mean_square(entries)
    varies = spread > 4 * precision + max(first.resolution, second.resolution)
    if not varies.any():
        return None
    return design.test_together(entries[:, varies] / spread[varies], count, seed)


def _judge(tested: pd.DataFrame, design: Design, length: int, entries_p: float | None) -> Verdict:
    """The verdict on the rows that have a p-value, with blocks of this `length`."""
    found = tested["effect_size"][tested["p_familywise"] < LEVEL]
    at, effect = max(found.items(), key=lambda row: abs(row[1]), default=(None, np.nan))
    units = f"runs of {length:,} matrices" if length > 1 else design.noun
    verdict = Verdict(
        significant=len(found) > 0 if len(tested) else None,
        p=float(tested["p_familywise"].min()) if len(tested) else None,
        tests=len(tested),
        rejected=len(found),
        largest_effect=effect if np.isfinite(effect) else None,
        largest_at=at,
        entries_p=entries_p,
        pairs=design.pairs,
        block_length=length,
        assumption=f"independent {units}",
    )
    if not design.is_enough:
        lines = [f"There are too few {units} for a test: {design.sizes[0]} and {design.sizes[1]}."]
    elif not len(tested):
        lines = ["No observable varies, so they cannot tell the groups apart."]
    elif len(found):
        size = f"{effect:+.2g} standard deviations" if np.isfinite(effect) else "a fixed amount"
        lines = [
            f"The groups differ {p_remark(verdict.p)}, in {len(found):,} of {len(tested):,} "
            f"observables. The largest effect is {size}, at {at}."
        ]
    else:
        lines = [f"The observables show no difference between the groups {p_remark(verdict.p)}."]
    if entries_p is not None:
        outcome = "differ" if entries_p < LEVEL else "show no difference"
        lines.append(
            f"If each node means the same in every matrix, the entries can be compared too: "
            f"they {outcome} {p_remark(entries_p)}."
        )
    if length > 1:
        lines.append(
            f"Neighbouring matrices count as dependent, in {units}. If their order means "
            "nothing, give a block length of 1."
        )
    elif len(tested):
        in_both = f", with {design.pairs:,} in both groups" if design.pairs else ""
        lines.append(f"This assumes independent {units}{in_both}.")
    verdict["text"] = "\n".join(lines)
    return verdict
