"""One judgement of a table: whether the model is rejected, how far off it is, and why."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from graphinv.ensemble.stacks import Stacks
from wick.stats.verdict import LEVEL, Verdict, p_remark

MIN_TO_RELABEL, MIN_TO_ROTATE, MIN_TO_EXPLAIN = 2, 8, 16
_CAUSES = ("moments_p", "exchangeable_p", "any_gaussian_p", "explained")


@dataclass
class Evidence:
    """What the tests found in one group, which has `units` independent matrices or clusters."""

    stacks: Stacks
    columns: dict[str, np.ndarray]
    units: int
    clustered: bool
    block_length: int | None
    fitted_elsewhere: bool
    correlation: float = 0.0
    withheld: Literal["serial", "earlier"] | None = None
    p: float = np.nan
    moments_p: float | None = None
    exchangeable_p: float | None = None
    any_gaussian_p: float | None = None
    explained: float | None = None

    @property
    def noun(self) -> str:
        return "blocks or clusters" if self.clustered else "matrices"


def bonferroni(p: np.ndarray) -> float:
    """The least p-value times their number, or NaN if there is none."""
    known = p[~np.isnan(p)]
    return min(float(known.min()) * len(known), 1.0) if len(known) else np.nan


def pooled(p: np.ndarray) -> float:
    """The harmonic mean of p-values, raised by the leading terms of its tail for uniform ones.

    It gathers weak signs from many groups, and stays near its level when groups share matrices.
    """
    inverse = np.mean(1 / p.clip(1e-300))
    return float(1 / max(inverse - np.log(len(p)) - (1 - 1 / len(p)) * np.log(inverse), 1))


def judge(
    groups: Sequence[Evidence], rows: Sequence[str], titles: Sequence[str] = ("",)
) -> Verdict:
    """The verdict on groups with these `titles`, each of which has the same `rows`."""
    sizes, p = (np.array([g.columns[c] for g in groups]) for c in ("normalized_difference", "p"))
    judged = np.array([group.p for group in groups if not np.isnan(group.p)])
    overall = pooled(judged) if len(judged) else None
    withheld = [group for group in groups if group.withheld]
    if overall is not None and overall >= LEVEL and 10 * len(withheld) > len(groups):
        overall = None
    significant = None if overall is None else overall < LEVEL
    first = min(range(len(groups)), key=lambda g: _priority(groups[g], overall is None))
    leader, tested = groups[first], ~np.isnan(p)
    measured = np.where(tested, sizes >= 0, sizes > 0)
    group, row = np.unravel_index(np.where(measured, sizes, -1).argmax(), sizes.shape)
    largest_at = " in ".join(filter(None, [rows[int(row)], titles[int(group)]]))
    verdict = Verdict(
        significant=significant,
        p=overall,
        **_size(leader, rows, bool(significant)),
        **{cause: getattr(leader, cause) if significant else None for cause in _CAUSES},
        tests=int(tested.sum()),
        rejected=int((p * tested.sum() < LEVEL).sum()) if significant else 0,
        serial=overall is None and leader.withheld == "serial",
        serial_correlation=leader.correlation if leader.units > 2 else None,
        block_length=leader.block_length,
        median_difference=float(np.median(sizes[measured])) if measured.any() else None,
        largest_difference=float(sizes[group, row]) if measured.any() else None,
        largest_at=largest_at if measured.any() else None,
        assumption=f"independent {leader.noun}",
    )
    lines = [_outcome(verdict, leader)]
    if len(groups) > 1:
        lines[0] += _count(judged, len(groups), titles[first] if significant else None)
    if significant:
        lines += [_how_large(verdict, leader), " ".join(_why(leader))]
    if significant and leader.fitted_elsewhere:
        lines.append("The model may not fit its own matrices either: two-sample compares groups.")
    verdict["text"] = "\n".join(filter(None, [*lines, _footnote(verdict)]))
    return verdict


def _priority(group: Evidence, undecided: bool) -> tuple[float, ...]:
    """The group that a verdict speaks of has the least."""
    departure = np.nanmax([0, *group.columns["departure"]])
    return undecided and not group.withheld, max(np.nan_to_num(group.p, nan=2), 1e-16), -departure


def _size(group: Evidence, rows: Sequence[str], significant: bool) -> dict[str, object]:
    columns, stacks = group.columns, group.stacks
    if not significant:
        return dict.fromkeys(["size", "departure", "departure_at", "outlier"])
    row = np.nan_to_num(columns["departure"], nan=-1, posinf=np.inf).argmax()
    departure, outlier = float(np.nan_to_num(columns["departure"][row], posinf=np.inf)), None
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


def _outcome(verdict: Verdict, group: Evidence) -> str:
    if verdict.significant:
        return f"The Gaussian model is rejected {p_remark(verdict.p)}."
    if verdict.p is not None:
        return f"The Gaussian model is not rejected {p_remark(verdict.p)}."
    if group.withheld == "earlier":
        return "The model cannot be judged: it was fitted to too few matrices to show their spread."
    if group.withheld:
        units, remedy = (
            ("blocks", "Give longer blocks or clusters,")
            if group.clustered
            else ("matrices", "There are too few for blocks that outlast that. Give clusters,")
        )
        return (
            f"The model cannot be judged: neighbouring {units} are serially correlated "
            f"({group.correlation:.2g}). {remedy} or test unlike groups apart."
        )
    if verdict.largest_at and group.units > MIN_TO_RELABEL:
        return "The model cannot be judged: no observable has a p-value."
    return (
        "Nothing is left to test: there are too few matrices, or each observable is constant or "
        "determined by the fit."
    )


def _count(judged: np.ndarray, groups: int, leader: str | None) -> str:
    text = f" Taken alone, {(judged < LEVEL).sum():,} of {groups:,} groups reject it"
    if len(judged) < groups:
        text += f", and {groups - len(judged):,} cannot be judged"
    return f"{text}." + (f" What follows is of the clearest, {leader}." if leader else "")


def _how_large(verdict: Verdict, group: Evidence) -> str:
    if verdict.departure is None:
        return f"The departure is large: the model allows none at {verdict.departure_at}."
    text = (
        f"The departure is {verdict.size}: up to {float(f'{verdict.departure:.2g}'):,g} standard "
        f"deviations of the model, at {verdict.departure_at}."
    )
    if verdict.outlier is not None:
        text += f" Matrix {verdict.outlier!r} alone carries most of it: test again without it."
    return text


def _why(group: Evidence) -> Iterator[str]:
    units = group.noun
    if group.moments_p is not None and group.moments_p < LEVEL:
        yield f"The means and covariances are not the model's {p_remark(group.moments_p)}."
    if (p := group.exchangeable_p) is None:
        yield f"There are too few {units} to say why: that takes at least {MIN_TO_RELABEL}."
        return
    if p <= LEVEL:
        yield f"The indices are not exchangeable {p_remark(p)}: entries differ in mean or spread."
    else:
        yield f"The entries' means and spreads suit exchangeable indices {p_remark(p)}."
    other = "a Gaussian with any mean and covariance"
    if (p := group.any_gaussian_p) is None:
        few = f"There are too few {units} to test {other}: that takes {MIN_TO_ROTATE}."
        yield few if group.units < MIN_TO_ROTATE else f"The test of {other} could not be run."
    elif group.explained is None:
        yield f"The data is {'not' if p <= LEVEL else 'consistent with'} {other} {p_remark(p)}."
        yield f"There are too few {units} to say how much that explains: it takes {MIN_TO_EXPLAIN}."
    else:
        share = f"{min(group.explained, 0.99):.0%}"
        rest = "but is itself rejected" if p <= LEVEL else "and is not rejected"
        yield (
            f"A Gaussian with the data's own mean and covariance explains {share} of the "
            f"departure, {rest} {p_remark(p)}."
        )
    causes = group.exchangeable_p, group.any_gaussian_p, group.moments_p
    if p is not None and min(each for each in causes if each is not None) > LEVEL:
        yield "Neither test finds the cause, which may be correlations between particular entries."


def _footnote(verdict: Verdict) -> str:
    sentences = []
    if verdict.largest_at:
        sentences.append(
            f"The median normalised difference is {verdict.median_difference:.2g} and the largest "
            f"{verdict.largest_difference:.2g}, at {verdict.largest_at}."
        )
    if verdict.p is not None and verdict.block_length:
        sentences.append(
            "Neighbouring matrices are serially correlated, so they were taken in blocks of "
            f"{verdict.block_length:,}."
        )
    if verdict.p is not None:
        sentences.append(f"The p-values assume {verdict.assumption}.")
    return " ".join(sentences)
