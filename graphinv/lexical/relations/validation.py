"""Scoring the learners on words that they have never seen in a pair."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from graphinv import io
from graphinv._support.messages import listing
from graphinv._support.progress import track
from graphinv._support.threads import blas_threads
from graphinv.errors import InputError, LimitError
from graphinv.geometry.metrics import Geometry
from graphinv.geometry.vectors import Population, observable_vectors
from graphinv.graphs import ObservablesLike, SpacesLike
from graphinv.io.sheets import TableLike
from graphinv.lexical.relations.jackknife import WordJackknife
from graphinv.lexical.relations.learners import LEARNERS, SHRINKAGES, Fold, weight_path
from graphinv.lexical.relations.pairs import TASKS, MatchedPairs
from graphinv.lexical.words import VectorsLike, vectors_of

FEWEST_PER_CLASS, MOST_PER_CLASS = 10, 5_000
MOST_VALUES = 20_000_000  # pairs times observables
_INNER_FOLDS = 3
# Pair p trains the model that tests q, and q the one that tests p, so a chance likeness between
# them counts twice. That doubles the variance where the learner has found nothing but chance.
_ERRORS_IN_95 = 1.959964 * 2**0.5


def cross_validate(
    matrices: Population,
    pairs: TableLike,
    observables: ObservablesLike | None = None,
    *,
    spaces: SpacesLike | None = None,
    vectors: VectorsLike | None = None,
    task: str = "syn_vs_ant",
    learners: Sequence[str] = tuple(LEARNERS),
    folds: int = 10,
    repeats: int = 3,
    seed: int = 0,
    workers: int | None = None,
) -> pd.DataFrame:
    """The balanced accuracy of each learner on pairs of which neither word was in training.

    Means, scales, the covariance and every penalty come from the training part alone. The table
    has a row for each learner and input, with ``accuracy``, its 95% interval from ``low`` to
    ``high``, and the ``pairs`` tested. With word `vectors`, the same learners run on those in the
    same folds, and ``gain`` is the observables' lead over them, with its own interval.
    """
    if unknown := [name for name in learners if name not in LEARNERS]:
        raise InputError(f"no learner is named {unknown[0]!r}; choose from {listing(LEARNERS)}")
    if folds < 2 or repeats < 1:
        raise InputError(f"expected 2 or more folds and 1 or more repeats, not {folds}, {repeats}")
    evaluated = observable_vectors(matrices, observables, spaces=spaces, workers=workers)
    labels: Sequence[str] | None = evaluated.labels
    inputs = {"observables": (evaluated.values, evaluated.rounding)}
    if vectors is not None and labels is not None:
        vectors = vectors_of(labels, vectors)
        shared = [label in vectors for label in labels]
        inputs["observables"] = evaluated.values[shared], evaluated.rounding
        inputs["word vectors"], labels = (vectors.array, vectors.array[:0]), vectors.labels
    random = np.random.default_rng(seed)
    words, classes = _examples(pairs, labels, task, len(evaluated.observables), random)
    outer = [f for _ in range(repeats) for f in word_disjoint_folds(words, classes, folds, random)]
    times_tested = sum((test for _, test in outer), np.zeros(len(classes)))
    tested = times_tested > 0
    if len(set(classes[tested])) < 2:
        raise InputError("the pairs share too many words to keep test words out of training")

    hits = {(name, kind): np.zeros(len(classes)) for name in learners for kind in inputs}
    # The systems are small, so more threads would only wait for each other.
    with track("Cross-validating", len(outer)) as advance, blas_threads(1):
        for training, test in outer:
            inner = word_disjoint_folds(words[:, training], classes[training], _INNER_FOLDS, random)
            for kind, (values, rounding) in inputs.items():
                points = _coordinates(values, rounding, unseen=words[:, test])
                for name in learners:
                    guesses = LEARNERS[name].guess(points, words, classes, (training, test), inner)
                    hits[name, kind][test] += guesses == classes[test]
            advance(1)
    shares = {key: count[tested] / times_tested[tested] for key, count in hits.items()}
    return _summary(shares, words[:, tested], classes[tested])


def learn_weights(
    matrices: Population,
    pairs: TableLike,
    observables: ObservablesLike | None = None,
    *,
    spaces: SpacesLike | None = None,
    task: str = "syn_vs_ant",
    seed: int = 0,
    workers: int | None = None,
) -> pd.Series:
    """Weights w, with mean 1, that move the cosines of synonyms to +1 and of antonyms to -1.

    The inner product is sum_a w_a u_a v_a / sigma_a^2 on deviations. The weights are fitted to all
    the pairs, with a penalty chosen by cross-validation. `cross_validate` says how good they are.
    """
    evaluated = observable_vectors(matrices, observables, spaces=spaces, workers=workers)
    random = np.random.default_rng(seed)
    words, classes = _examples(pairs, evaluated.labels, task, len(evaluated.observables), random)
    geometry, learner = evaluated.geometry(), LEARNERS["weights"]
    moments = learner.features(*geometry.transform(evaluated.values[words]))
    folds = word_disjoint_folds(words, classes, _INNER_FOLDS, random)
    with blas_threads(1):
        weights = weight_path(moments, classes)[learner.best_penalty(moments, classes, folds)]
    names = pd.Index([str(evaluated.observables[c]) for c in geometry.columns], name="observable")
    return pd.Series(weights / weights.mean(), names, name="weight")


def word_disjoint_folds(
    words: np.ndarray, classes: np.ndarray, count: int, random: Generator
) -> list[Fold]:
    """Folds of (2, pairs) word numbers that have something to test and both classes to learn from.

    The words are cut into groups. A fold tests the pairs with both words in its group, and trains
    on those with neither. A pair that joins two groups is tested in no fold, so the words are
    first put in a breadth-first order, which keeps partners together.
    """
    distinct, ends = np.unique(words, return_inverse=True)
    n = len(distinct)
    ends = random.permutation(n)[ends.reshape(2, -1)]
    links = csr_array((np.ones(len(classes)), tuple(ends)), shape=(n, n))
    place = np.argsort(reverse_cuthill_mckee(links + links.T, symmetric_mode=True))
    place = (place + random.integers(n)) % n  # so that the cuts move too
    groups = (place * count // n)[ends]
    folds = [((groups != g).all(axis=0), (groups == g).all(axis=0)) for g in range(count)]
    return [(seen, test) for seen, test in folds if test.any() and len(set(classes[seen])) == 2]


def _examples(
    table: TableLike, labels: Sequence[str] | None, task: str, width: int, random: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the two words of each pair to learn from, and its class, -1 or +1."""
    if task not in (known := [name for name, groups in TASKS.items() if len(groups) == 2]):
        raise InputError(f"cannot learn the task {task!r}; choose from {listing(known)}")
    pairs, sides = MatchedPairs(io.load_pairs(table), labels), []
    for names in TASKS[task]:
        if len(members := pairs.of(names)) < FEWEST_PER_CLASS:
            raise InputError(
                f"learning needs {FEWEST_PER_CLASS} or more pairs of {' or '.join(names)}, "
                f"and there are {len(members)}"
            )
        if len(members) > MOST_PER_CLASS:
            members = random.choice(members, MOST_PER_CLASS, replace=False)
        sides.append(members)
    chosen = np.concatenate(sides)
    if len(chosen) * width > MOST_VALUES:
        raise LimitError(
            f"learning takes at most {MOST_VALUES // len(chosen):,} observables for "
            f"{len(chosen):,} pairs, and got {width:,}; the connected ones determine the rest"
        )
    return pairs.words[:, chosen], np.repeat([-1.0, 1.0], [len(side) for side in sides])


def _coordinates(
    values: np.ndarray, rounding: np.ndarray, unseen: np.ndarray
) -> dict[float, np.ndarray]:
    """Every word at each shrinkage of a geometry that is fitted without the `unseen` words."""
    geometry = Geometry(np.delete(values, unseen, axis=0), "mahalanobis", rounding=rounding)
    points = {}
    for amount in SHRINKAGES:
        geometry.shrinkage = amount
        points[amount] = geometry.transform(values)
    return points


def _summary(
    shares: dict[tuple[str, str], np.ndarray], words: np.ndarray, classes: np.ndarray
) -> pd.DataFrame:
    jackknife, sides = WordJackknife(words), [np.flatnonzero(classes == side) for side in (-1, 1)]

    def interval(values: np.ndarray, least: float) -> tuple[float, float, float]:
        mean, error = jackknife.share(values, sides)
        margin = _ERRORS_IN_95 * np.nan_to_num(error, nan=1)
        return mean, max(least, mean - margin), min(1, mean + margin)

    rows = []
    for (name, kind), share in shares.items():
        row = {"learner": name, "input": kind, "pairs": len(share)}
        row |= zip(("accuracy", "low", "high"), interval(share, 0), strict=True)
        if kind == "observables" and (name, "word vectors") in shares:
            gain = interval(share - shares[name, "word vectors"], -1)
            row |= zip(("gain", "gain_low", "gain_high"), gain, strict=True)
        rows.append(row)
    return pd.DataFrame(rows).set_index(["learner", "input"])
