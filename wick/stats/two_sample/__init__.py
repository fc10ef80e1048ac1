"""Whether two groups of matrices differ: a permutation test that assumes nothing Gaussian."""

from __future__ import annotations

from collections.abc import Mapping
from math import ceil, prod
from numbers import Integral
from operator import add
from typing import TYPE_CHECKING, Any

import numpy as np

import graphinv as gi
from graphinv._support.attrs import shared
from graphinv.defaults import default_observables
from graphinv.ensemble.stacks import Matrices, Stacks
from graphinv.errors import InputError
from graphinv.geometry import observable_vectors
from graphinv.geometry.redundancy import TOLERANCE, distinct_columns, is_noise, root_mean_square
from graphinv.graphs import ObservablesLike, Quantity, SpacesLike
from graphinv.io.render import printable
from wick.stats.grouping import Split, tested_quantities
from wick.stats.labelling import Labelling
from wick.stats.series import Series
from wick.stats.two_sample.permutation import Design, p_values, squared_distance, welch
from wick.stats.two_sample.samples import Clusters, Samples, samples_of
from wick.stats.verdict import LEVEL, Verdict, p_remark

if TYPE_CHECKING:
    import pandas as pd

MAX_ENTRIES = 1 << 24
_MOST_DEFAULT_OBSERVABLES = 1000
_BLOCK_PER_CORRELATION_TIME = 20
_SERIAL_ERRORS = 3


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
    listed = chosen if chosen is not None else _default(samples, spaces)
    first, second = (
        observable_vectors(s, listed, spaces=spaces, workers=workers) for s in samples[:2]
    )
    sizes = root_mean_square(values := np.vstack([first.values, second.values]))
    sizes[sizes == 0] = 1
    values, rounding = values / sizes, np.vstack([first.rounding, second.rounding]) / sizes
    centred = values - values.mean(axis=0)
    varies = ~is_noise(spread := root_mean_square(centred), rounding, TOLERANCE)
    shown = np.ones(len(listed), bool)
    if chosen is None and varies.any():
        least = np.full(len(listed), TOLERANCE)
        scaled = (each[..., varies] / spread[varies] for each in (centred, rounding, least))
        shown[varies], shown[~varies] = distinct_columns(*scaled), False
    tested = varies & shown

    design = Design.of(samples.clusters, samples.in_second)
    if block_length is None and clusters is None:
        block_length = _block_length(_scores(design.unit_means(centred[:, tested])), design)
    length = block_length or 1
    design = design.in_blocks(length) if length > 1 else design
    p, familywise = np.full((2, len(listed)), np.nan)
    entries_p = None
    if design.can_reach(LEVEL):
        if tested.any():
            t = welch(_scores(design.unit_means(centred[:, tested])), design.sizes)
            draws = design.arrangements(permutations, 2 * tested.sum(), seed)
            p[tested], familywise[tested] = p_values(t, draws)
        # What little neighbouring blocks share adds up over many entries, so those are not tested.
        if length == 1:
            entries_p = _entries_p(samples, design, permutations, seed)

    groups = np.split(values, [samples.first.n])
    means = [group.mean(axis=0) for group in groups]
    within = sum(len(group) * group.var(axis=0) for group in groups) / max(len(values) - 2, 1)
    within[within < 1e-28] = 0  # What rounding leaves of groups that are each constant.
    with np.errstate(divide="ignore", invalid="ignore"):
        effects = np.where(varies & (len(values) > 2), (means[1] - means[0]) / within**0.5, np.nan)
    columns = {"mean_a": means[0] * sizes, "mean_b": means[1] * sizes, "effect_size": effects}
    index = pd.Index(list(map(str, listed)), name="observable")
    table = pd.DataFrame(columns | {"p": p, "p_familywise": familywise}, index)[shown]
    counts = [samples.first.n, samples.second.n]
    verdict = _verdict(table, design, length, entries_p, permutations)
    table.attrs = shared({"verdict": verdict, "groups": list(samples.titles), "n": counts})
    table.attrs["spaces"] = spaces and str(gi.graphs.as_spaces(spaces))
    return table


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
    return ndtri(pd.DataFrame(rounded).rank().to_numpy() / (len(values) + 1))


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
        return [np.hstack([source.reshape(chunk.n, -1) for source in chunk.sources])[:, kept]]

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


def _verdict(
    table: pd.DataFrame, design: Design, block_length: int, entries_p: float | None, count: int
) -> Verdict:
    tested = table.dropna(subset="p")
    found = tested[tested["p_familywise"] < LEVEL]
    effects = found["effect_size"]
    largest_at = effects.abs().idxmax() if len(found) else None
    effect = float(effects.iloc[effects.abs().argmax()]) if len(found) else np.nan
    is_clustered = len(design.units) > sum(design.sizes)
    units = "pairs" if design.pairs else "matrices"
    units = "clusters" if is_clustered or (design.pairs and any(design.alone)) else units
    units = f"runs of {block_length:,} matrices" if block_length > 1 else units
    verdict = Verdict(
        significant=len(found) > 0 if len(tested) else None,
        p=float(tested["p_familywise"].min()) if len(tested) else None,
        tests=len(tested),
        rejected=len(found),
        largest_effect=effect if np.isfinite(effect) else None,
        largest_at=largest_at,
        entries_p=entries_p,
        pairs=design.pairs,
        block_length=block_length,
        assumption=f"independent {units}",
    )

    def chance(p: float) -> str:
        return p_remark(p, ", the least possible" * (p * (count + 1) < 1.5))

    if not design.can_reach(LEVEL):
        lines = [f"There are too few {units} for a test: {design.sizes[0]} and {design.sizes[1]}."]
    elif not len(tested):
        lines = ["No observable varies, so they cannot tell the groups apart."]
    elif len(found):
        size = f"{effect:+.2g} standard deviations" if np.isfinite(effect) else "a fixed amount"
        lines = [
            f"The groups differ {chance(verdict.p)}, in {len(found):,} of {len(tested):,} "
            f"observables. The largest effect is {size}, at {largest_at}."
        ]
    else:
        lines = [f"The observables show no difference between the groups {chance(verdict.p)}."]
    if entries_p is not None:
        outcome = "differ" if entries_p < LEVEL else "show no difference"
        lines.append(
            f"If each node means the same in every matrix, the entries can be compared too: "
            f"they {outcome} {chance(entries_p)}."
        )
    if block_length > 1:
        lines.append(
            f"Neighbouring matrices count as dependent, in {units}. If their order means "
            "nothing, give a block length of 1."
        )
    elif verdict.p is not None:
        shared_by = f", of which {design.pairs:,} are in both groups"
        partly = design.pairs and units == "clusters"
        lines.append(f"This assumes independent {units}{shared_by if partly else ''}.")
    verdict["text"] = "\n".join(lines)
    return verdict


def caption(attrs: Mapping[Any, Any]) -> str:
    """Which group is a and which is b."""
    groups = zip("ab", attrs["groups"], attrs["n"], strict=True)
    named = (
        f"{side}: {printable(title) + ', ' if title != side else ''}{n:,} matrices"
        for side, title, n in groups
    )
    return "; ".join(named) + "."
