"""The figures of arXiv:2202.06829, sections 5 to 7, from the cosine of each pair."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtr

from graphinv.lexical.relations.jackknife import WordJackknife
from graphinv.lexical.relations.pairs import ORDER, SPLITS, TASKS, MatchedPairs

_DETAILS = ["sem", "pairs", "error"]


def mean_cosines(cosines: np.ndarray, pairs: MatchedPairs) -> pd.DataFrame:
    rows = []
    for members in pairs.members.values():
        mean, error, _ = pairs.jackknife.contrast(cosines, [members])
        rows.append((mean, cosines[members].std() / len(members) ** 0.5, len(members), error))
    return pd.DataFrame(rows, pd.Index(pairs.members, name="relation"), ["mean", *_DETAILS])


def ordering(cosines: np.ndarray, pairs: MatchedPairs) -> tuple[bool | None, float]:
    """Whether the means rise in `ORDER`, and the larger one-sided p of the two steps."""
    if not pairs.members.keys() >= set(ORDER):
        return None, np.nan
    classes = [pairs.members[name] for name in ORDER]
    steps = [pairs.jackknife.contrast(cosines, step, [-1, 1]) for step in pairwise(classes)]
    rise, error, freedom = np.transpose(steps)
    return bool(rise.min() > 0), stdtr(freedom, -rise / error).max() if error.all() else np.nan


def spearman(cosines: np.ndarray, pairs: MatchedPairs) -> tuple[float, float]:
    """The rank correlation with the ratings, and its error."""
    rated = np.flatnonzero(~np.isnan(pairs.ratings))
    ranks = pd.DataFrame({"x": cosines[rated], "y": pairs.ratings[rated]}).rank()
    x, y = ((ranks - ranks.mean()) / ranks.std(ddof=0)).to_numpy().T
    correlation = float(np.mean(x * y)) if len(rated) else np.nan
    influence = np.zeros(len(cosines))
    influence[rated] = x * y - correlation * (x**2 + y**2) / 2
    return correlation, pairs.jackknife.contrast(influence, [rated])[1]


def divide(
    low_mean: ArrayLike, low_std: ArrayLike, high_mean: ArrayLike, high_std: ArrayLike
) -> np.ndarray:
    """m_low + (2 / pi) arctan(s_low / s_high) (m_high - m_low), the paper's equation (6.1).

    Equal deviations put the divide half way, and that includes two zeros.
    """
    share = np.where(np.equal(low_std, high_std), 0.5, np.arctan2(low_std, high_std) * 2 / np.pi)
    return low_mean + share * np.subtract(high_mean, low_mean)


def correct(
    training: Sequence[np.ndarray], test: Sequence[np.ndarray], learnt: bool
) -> list[np.ndarray]:
    """Which test cosines lie strictly between the two divides of their class.

    Both arguments hold a (splits, pairs) array for each class. The classes rise in the order
    given, or if it is `learnt` in that of the training means. Crossed divides leave none right.
    """
    means = np.array([cosines.mean(axis=1) for cosines in training])
    stds = np.array([cosines.std(axis=1) for cosines in training])
    order = np.argsort(means if learnt else np.zeros_like(means), axis=0, kind="stable")
    mean, std = (np.take_along_axis(moment, order, axis=0) for moment in (means, stds))
    outer = np.full((1, means.shape[1]), np.inf)
    bounds = np.vstack([-outer, divide(mean[:-1], std[:-1], mean[1:], std[1:]), outer])
    place = np.argsort(order, axis=0)
    lower, upper = (np.take_along_axis(bounds, place + side, axis=0)[..., None] for side in (0, 1))
    return [(lower[c] < cosines) & (cosines < upper[c]) for c, cosines in enumerate(test)]


def accuracies(cosines: np.ndarray, pairs: MatchedPairs) -> pd.DataFrame:
    names = ["full", "split_mean", "split_sem", "error"]
    rows = [_task(cosines, pairs, groups) for groups in TASKS.values()]
    columns = [*names, *(f"learnt_{name}" for name in names), "note"]
    return pd.DataFrame(rows, pd.Index(TASKS, name="task"), columns)


def _task(cosines: np.ndarray, pairs: MatchedPairs, groups: list[list[str]]) -> dict:
    classes = [pairs.of(names) for names in groups]
    if empty := [" or ".join(g) for g, c in zip(groups, classes, strict=True) if not len(c)]:
        return {"note": f"no pairs of {', '.join(empty)}"}
    whole, hits = [cosines[None, members] for members in classes], np.zeros(len(cosines))
    training, test = (
        [np.hstack([cosines[pairs.splits[name][part]] for name in names]) for names in groups]
        for part in (0, 1)
    )
    can_split = all(part.size for part in test)
    row = {}
    for prefix, learnt in ("", False), ("learnt_", True):
        hits[np.hstack(classes)] = np.hstack(correct(whole, whole, learnt))[0]
        row[f"{prefix}full"], row[f"{prefix}error"] = pairs.jackknife.share(hits, classes)
        if can_split:
            by_split = np.mean([each.mean(axis=1) for each in correct(training, test, learnt)], 0)
            row[f"{prefix}split_mean"] = by_split.mean()
            row[f"{prefix}split_sem"] = by_split.std() / SPLITS**0.5
    return row | {"note": "" if can_split else "a class has too few pairs to split"}


def hypernym_shares(
    lengths: dict[str, np.ndarray], directed: np.ndarray, counts: np.ndarray | None
) -> pd.DataFrame:
    """How often the hypernym is the longer by each of `lengths`, and the commoner by `counts`."""
    below, above = directed
    cases = {name: (of[above] > of[below], [below >= 0]) for name, of in lengths.items()}
    if counts is not None:
        lead = np.sign(counts[above] - counts[below])
        cases["frequency"] = (1 + lead) / 2, [~np.isnan(lead)]
        cases["beyond frequency"] = cases["all"][0], [lead > 0, lead < 0]
    jackknife, rows = WordJackknife(directed), []
    for hits, masks in cases.values():
        share, error = jackknife.share(hits, [np.flatnonzero(mask) for mask in masks])
        count = np.sum(masks)
        rows.append((share, np.sqrt(share * (1 - share) / max(count, 1)), count, error))
    return pd.DataFrame(rows, pd.Index(cases, name="observables"), ["longer", *_DETAILS])
