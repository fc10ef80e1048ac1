"""One judgement of a whole table: how large the departures are, and whether significant."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphinv._support.attrs import SharedDict

LEVEL = 0.05
MAX_NEIGHBOUR_CORRELATION = 0.35


class Verdict(SharedDict):
    """Plain data that prints as a few sentences. Its keys are attributes too.

    Keys:
        significant: Whether the model is rejected at 5%, allowing for multiple comparisons.
        p: The least p-value times the number of tests, or None if no row could be trusted.
        tests, rejected: The numbers of rows with a p-value, and of those significant on their own.
        serial: Whether rows were set aside because neighbouring matrices are correlated.
        serial_correlation: The median over the rows of that correlation.
        median_difference, largest_difference, largest_at: Of the normalised differences.
        assumption, text: What the p-values assume, and the sentences.
    """

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(key)
        return self[key]

    def __str__(self) -> str:
        return self["text"]


def correlated_rows(correlations: np.ndarray, units: int, clustered: bool) -> np.ndarray:
    """The rows whose serial correlation is both real and large enough to spoil a p-value."""
    threshold = max(0.25 if clustered else 0.1, 2 / np.sqrt(units))
    known = correlations[np.isfinite(correlations)]
    if len(known) and np.median(known) > threshold:
        return np.ones(len(correlations), bool)
    return correlations > threshold


def judge(rows: Sequence[str], columns: Mapping[str, np.ndarray], clustered: bool) -> Verdict:
    """Bonferroni's rule on the rows that serial correlation leaves, and the departures' sizes."""
    sizes, p = columns["normalized_difference"], columns["p"]
    correlations, correlated = columns["correlation"], columns["correlated"]
    tested = ~np.isnan(p)
    adjusted = np.minimum(p[tested & ~correlated] * tested.sum(), 1)
    rejected = int((adjusted < LEVEL).sum())
    withheld = (p[tested & correlated] * tested.sum() < LEVEL).any() or not len(adjusted)
    measured = np.flatnonzero(np.where(tested, sizes >= 0, sizes > 0))
    known = correlations[tested & np.isfinite(correlations)]
    worst = measured[sizes[measured].argmax()] if len(measured) else None
    verdict = Verdict(
        significant=rejected > 0,
        p=float(adjusted.min()) if len(adjusted) else None,
        tests=int(tested.sum()),
        rejected=rejected,
        serial=bool(tested.any() and withheld and not rejected),
        serial_correlation=float(np.median(known)) if len(known) else None,
        median_difference=None if worst is None else float(np.median(sizes[measured])),
        largest_difference=None if worst is None else float(sizes[worst]),
        largest_at=None if worst is None else rows[worst],
        assumption=f"independent {'blocks or clusters' if clustered else 'matrices'}",
    )
    sentences = [_size(verdict), _significance(verdict, clustered)]
    verdict["text"] = " ".join(filter(None, sentences))
    return verdict


def p_text(p: float) -> str:
    """Two digits. So far out, p is a bound that no simulation can check, so none are shown."""
    return f"{p:.2g}" if p >= 1e-16 else "< 1e-16"


def _size_word(difference: float) -> str:
    return "small" if difference < 0.5 else "moderate" if difference < 1 else "large"


def _size(verdict: Verdict) -> str:
    median, largest = verdict.median_difference, verdict.largest_difference
    if largest is None:
        return ""
    most, worst = _size_word(median), _size_word(largest)
    size = worst if most == worst else f"mostly {most}, but some are {worst}"
    return (
        f"Departures from the Gaussian model are {size}: the median is {median:.2g} standard "
        f"deviations and the largest {largest:.2g}, at {verdict.largest_at}."
    )


def _significance(verdict: Verdict, clustered: bool) -> str:
    if not verdict.tests and verdict.largest_at:
        return "No observable has a p-value."
    if not verdict.tests:
        return "Nothing is left to test: each observable is constant or determined by the fit."
    if verdict.serial:
        units, remedy = ("blocks", "longer blocks") if clustered else ("matrices", "a block length")
        return (
            f"Significance cannot be judged: the p-values assume {verdict.assumption}, but "
            f"neighbouring {units} are serially correlated. Give {remedy} or clusters, or test "
            "unlike groups apart."
        )
    tests = f"{verdict.tests:,} test{'s' * (verdict.tests > 1)}"
    p = f"(p = {p_text(verdict.p)}, allowing for multiple comparisons)".replace("= <", "<")
    if verdict.significant:
        found = f"The departure is significant in {verdict.rejected:,} of {tests} {p}."
    else:
        found = f"No departure is significant in {tests} {p}, so chance could explain them."
    return f"{found} The p-values assume {verdict.assumption}."
