"""One judgement of a table: whether the model is rejected, how far off it is, and why."""

from collections.abc import Iterator, Sequence

import numpy as np

from wick.stats.gaussian.diagnosis import MIN_TO_EXPLAIN, MIN_TO_RELABEL, MIN_TO_ROTATE
from wick.stats.gaussian.examination import Evidence
from wick.stats.verdict import LEVEL, Verdict, group_title, p_remark

_SIZE = ("size", "departure", "departure_at", "outlier")
_CAUSES = ("moments_p", "exchangeable_p", "any_gaussian_p", "explained")


def pooled(p: np.ndarray) -> float:
    """The harmonic mean of p-values, raised by the leading terms of its tail for uniform ones.

    It gathers weak signs from many groups, and stays near its level when groups share matrices.
    """
    inverse = np.mean(1 / p.clip(1e-300))
    return float(1 / max(inverse - np.log(len(p)) - (1 - 1 / len(p)) * np.log(inverse), 1))


def judge(groups: Sequence[Evidence], rows: Sequence[str]) -> Verdict:
    """The verdict on some groups, each of which has the same `rows`."""
    judged = np.array([each.p for each in groups if not np.isnan(each.p)])
    p = pooled(judged) if len(judged) else None
    withheld = [each for each in groups if each.withheld]
    if p is not None and p >= LEVEL and 10 * len(withheld) > len(groups):
        p = None
    leader = min(withheld if p is None and withheld else groups, key=_priority)
    units = "matrices" if leader.group.clusters is None else "blocks or clusters"
    significant, serial = p is not None and p < LEVEL, p is None and leader.withheld == "serial"
    of_rows = np.hstack([each.columns["p"] for each in groups])
    of_rows = of_rows[~np.isnan(of_rows)]
    verdict = Verdict(
        significant=None if p is None else significant,
        p=p,
        **dict.fromkeys(_SIZE + _CAUSES),
        tests=len(of_rows),
        rejected=int(np.sum(of_rows * len(of_rows) < LEVEL)) if significant else 0,
        serial=serial,
        serial_correlation=leader.correlation if serial else None,
        block_length=leader.group.block_length,
        **_differences(groups, rows),
        assumption=f"independent {units}",
    )
    lines = [_outcome(verdict, leader)]
    if len(groups) > 1:
        lines[0] += f" Taken alone, {(judged < LEVEL).sum():,} of {len(groups):,} groups reject it"
        unjudged = len(groups) - len(judged)
        lines[0] += f", and {unjudged:,} cannot be judged." if unjudged else "."
        if significant:
            lines[0] += f" What follows is of the clearest, {group_title(leader.group.key)}."
    if significant:
        if not np.isnan(leader.columns["departure"]).all():
            verdict.update(_size(leader, rows))
            lines.append(_how_large(verdict))
        verdict.update({cause: getattr(leader, cause) for cause in _CAUSES})
        lines.append(" ".join(_why(leader, units)))
    if significant and leader.fitted_elsewhere:
        lines.append("The model may not fit its own matrices either: two-sample compares groups.")
    verdict["text"] = "\n".join([*lines, " ".join(_footnotes(verdict))]).strip()
    return verdict


def _priority(found: Evidence) -> tuple[float, float]:
    """The group that a verdict speaks of has the least."""
    return max(np.nan_to_num(found.p, nan=2), 1e-16), -np.nanmax([0, *found.columns["departure"]])


def _differences(groups: Sequence[Evidence], rows: Sequence[str]) -> dict[str, object]:
    """Of the normalised differences, leaving out those that the fit makes 0."""
    sizes, p = (np.array([g.columns[c] for g in groups]) for c in ("normalized_difference", "p"))
    sizes[(sizes == 0) & np.isnan(p)] = np.nan
    if np.isnan(sizes).all():
        return dict.fromkeys(["median_difference", "largest_difference", "largest_at"])
    group, row = divmod(int(np.nanargmax(sizes)), len(rows))
    owner = f" in {group_title(groups[group].group.key)}" if len(groups) > 1 else ""
    return {
        "median_difference": float(np.nanmedian(sizes)),
        "largest_difference": float(sizes[group, row]),
        "largest_at": rows[row] + owner,
    }


def _size(found: Evidence, rows: Sequence[str]) -> dict[str, object]:
    columns, stacks = found.columns, found.group.stacks
    departures = np.nan_to_num(columns["departure"], posinf=np.inf)
    row = int(departures.argmax())
    departure, outlier = float(departures[row]), None
    # Among a few matrices, or in a small departure, one of them leads by chance.
    if stacks.n >= 5 and departure >= 1 and columns["carried"][row] > 0.5 + 2 / stacks.n:
        index = int(columns["carried_by"][row])
        place = index if stacks.positions is None else int(stacks.positions[index])
        outlier = stacks.labels[index] if stacks.labels else place
    return {
        "size": "small" if departure < 0.5 else "moderate" if departure < 1 else "large",
        "departure": departure if np.isfinite(departure) else None,
        "departure_at": rows[row],
        "outlier": outlier,
    }


def _outcome(verdict: Verdict, found: Evidence) -> str:
    if verdict.p is not None:
        outcome = "rejected" if verdict.significant else "not rejected"
        return f"The Gaussian model is {outcome} {p_remark(verdict.p)}."
    if found.withheld == "earlier":
        return "The model cannot be judged: it was fitted to too few matrices to show their spread."
    if found.withheld:
        units, remedy = "blocks", "Give longer blocks or clusters,"
        if found.group.clusters is None:
            units, remedy = "matrices", "Too few blocks would outlast that. Give clusters,"
        return (
            f"The model cannot be judged: neighbouring {units} are serially correlated "
            f"({found.correlation:.2g}). {remedy} or test unlike groups apart."
        )
    if verdict.largest_at and found.units > MIN_TO_RELABEL:
        return "The model cannot be judged: no observable has a p-value."
    return (
        "Nothing is left to test: there are too few matrices, or each observable is constant or "
        "determined by the fit."
    )


def _how_large(verdict: Verdict) -> str:
    if verdict.departure is None:
        return f"The departure is large: the model allows none at {verdict.departure_at}."
    text = (
        f"The departure is {verdict.size}: up to {float(f'{verdict.departure:.2g}'):,g} standard "
        f"deviations of the model, at {verdict.departure_at}."
    )
    if verdict.outlier is not None:
        text += f" Matrix {verdict.outlier!r} alone carries most of it: test again without it."
    return text


def _why(found: Evidence, units: str) -> Iterator[str]:
    if found.moments_p is not None and found.moments_p < LEVEL:
        yield f"The means and covariances are not the model's {p_remark(found.moments_p)}."
    if (p := found.exchangeable_p) is None:
        yield f"There are too few {units} to say why: that takes at least {MIN_TO_RELABEL}."
        return
    if p <= LEVEL:
        yield f"The indices are not exchangeable {p_remark(p)}: entries differ in mean or spread."
    else:
        yield f"The entries' means and spreads suit exchangeable indices {p_remark(p)}."
    other = "a Gaussian with any mean and covariance"
    if (p := found.any_gaussian_p) is None:
        few = f"There are too few {units} to test {other}: that takes {MIN_TO_ROTATE}."
        yield few if found.units < MIN_TO_ROTATE else f"The test of {other} could not be run."
        return
    if found.explained is None:
        yield f"The data is {'not' if p <= LEVEL else 'consistent with'} {other} {p_remark(p)}."
        yield f"There are too few {units} to say how much that explains: it takes {MIN_TO_EXPLAIN}."
    else:
        share = f"{min(found.explained, 0.99):.0%}"
        rest = "but is itself rejected" if p <= LEVEL else "and is not rejected"
        yield (
            f"A Gaussian with the data's own mean and covariance explains {share} of the "
            f"departure, {rest} {p_remark(p)}."
        )
    if all(each is None or each > LEVEL for each in (p, found.exchangeable_p, found.moments_p)):
        yield "Neither test finds the cause, which may be correlations between particular entries."


def _footnotes(verdict: Verdict) -> Iterator[str]:
    if verdict.largest_at:
        yield (
            f"The median normalised difference is {verdict.median_difference:.2g} and the largest "
            f"{verdict.largest_difference:.2g}, at {verdict.largest_at}."
        )
    if verdict.p is not None:
        length = verdict.block_length
        blocks = f": runs of {length:,} neighbouring matrices" if length else ""
        yield f"The p-values assume {verdict.assumption}{blocks}."
