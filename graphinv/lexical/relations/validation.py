"""Scoring the learners on words that they have never seen in a pair."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from graphinv import io
from graphinv._support.messages import listing
from graphinv._support.progress import log, track
from graphinv._support.threads import blas_threads
from graphinv.errors import InputError, LimitError
from graphinv.geometry.metrics import Geometry
from graphinv.geometry.vectors import Population, observable_vectors
from graphinv.graphs import ObservablesLike, SpacesLike
from graphinv.io.sheets import TableLike
from graphinv.lexical.relations.folds import word_disjoint_folds
from graphinv.lexical.relations.jackknife import WordJackknife
from graphinv.lexical.relations.learners import LEARNERS, Learner, class_weights, weight_path
from graphinv.lexical.relations.pairs import TASKS, MatchedPairs
from graphinv.lexical.words import VectorsLike, vectors_of

FEWEST_PER_CLASS = 10
MOST_PER_CLASS = 5_000
MOST_VALUES = 20_000_000  # pairs times observables
_INNER_FOLDS = 3
_Z95 = 1.959964
# Pair p trains the model that tests q, and q the one that tests p, so a chance likeness between
# them counts twice. That doubles the variance where the learner has found nothing but chance.
_FOLD_DEPENDENCE = 2**0.5

Fold = tuple[np.ndarray, np.ndarray]


class _Examples(NamedTuple):
    """The rows of the two words of each pair, and its class, -1 or +1."""

    first: np.ndarray
    second: np.ndarray
    classes: np.ndarray

    def take(self, positions: np.ndarray) -> "_Examples":
        return _Examples(*(column[positions] for column in self))

    def folds(self, count: int, random: Generator) -> list[Fold]:
        """The folds that have something to test and both classes to learn from."""
        return [
            (training, test)
            for training, test in word_disjoint_folds(self.first, self.second, count, random)
            if len(test) and len(set(self.classes[training])) == 2
        ]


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
    inputs: dict[str, tuple[np.ndarray, np.ndarray | None]] = {}
    inputs["observables"] = evaluated.values, evaluated.rounding
    if vectors is not None and labels is not None:
        vectors = vectors_of(labels, vectors)
        shared = [row for row, label in enumerate(labels) if label in vectors]
        inputs["observables"] = evaluated.values[shared], evaluated.rounding
        inputs["word vectors"], labels = (vectors.array, None), vectors.labels
    random = np.random.default_rng(seed)
    examples = _examples(pairs, labels, task, len(evaluated.observables), random)

    outer = [fold for _ in range(repeats) for fold in examples.folds(folds, random)]
    times_tested = np.zeros(len(examples.classes))
    for _, test in outer:
        times_tested[test] += 1
    tested = np.flatnonzero(times_tested)
    if len(set(examples.classes[tested])) < 2:
        raise InputError("the pairs share too many words to keep test words out of training")

    hits = {(name, kind): np.zeros_like(times_tested) for name in learners for kind in inputs}
    shrinkages = {amount for name in learners for amount in LEARNERS[name].shrinkages}
    # The systems are small, so more threads would only wait for each other.
    with track("Cross-validating", len(outer)) as advance, blas_threads(1):
        for training, test in outer:
            inner = examples.take(training).folds(_INNER_FOLDS, random)
            for kind, (values, rounding) in inputs.items():
                points = _coordinates(values, rounding, examples.take(test), shrinkages)
                for name in learners:
                    scores = _tuned_scores(LEARNERS[name], points, examples, training, test, inner)
                    hits[name, kind][test] += np.sign(scores) == examples.classes[test]
            advance(1)
    shares = {key: count[tested] / times_tested[tested] for key, count in hits.items()}
    return _summary(shares, examples.take(tested))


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
    examples = _examples(pairs, evaluated.labels, task, len(evaluated.observables), random)
    geometry, learner = evaluated.geometry(), LEARNERS["weights"]
    points = geometry.transform(evaluated.values)
    moments = learner.features(points[examples.first], points[examples.second])
    with blas_threads(1):
        losses = _losses(learner, moments, examples.classes, examples.folds(_INNER_FOLDS, random))
        weights = weight_path(moments, examples.classes)[losses.argmin()]
    names = pd.Index([str(evaluated.observables[c]) for c in geometry.columns], name="observable")
    return pd.Series(weights / weights.mean(), names, name="weight")


def _examples(
    table: TableLike, labels: Sequence[str] | None, task: str, width: int, random: Generator
) -> _Examples:
    pairs = MatchedPairs(io.load_pairs(table), labels)
    two_class = [name for name, classes in TASKS.items() if len(classes) == 2]
    if task not in two_class:
        raise InputError(f"cannot learn the task {task!r}; choose from {listing(two_class)}")
    sides = []
    for names, members in zip(TASKS[task], pairs.classes(task), strict=True):
        title = " or ".join(names)
        if len(members) < FEWEST_PER_CLASS:
            raise InputError(
                f"learning needs {FEWEST_PER_CLASS} or more pairs of {title}, "
                f"and there are {len(members)}"
            )
        if len(members) > MOST_PER_CLASS:
            log.info(f"Learning from {MOST_PER_CLASS:,} of the {len(members):,} pairs of {title}")
            members = random.choice(members, MOST_PER_CLASS, replace=False)
        sides.append(members)
    chosen = np.concatenate(sides)
    if len(chosen) * width > MOST_VALUES:
        raise LimitError(
            f"learning takes at most {MOST_VALUES // len(chosen):,} observables for "
            f"{len(chosen):,} pairs, and got {width:,}; the connected ones determine the rest"
        )
    classes = np.repeat([-1.0, 1.0], [len(side) for side in sides])
    return _Examples(pairs.first[chosen], pairs.second[chosen], classes)


def _coordinates(
    values: np.ndarray, rounding: np.ndarray | None, test: _Examples, shrinkages: set[float]
) -> dict[float, np.ndarray]:
    """Every word in each geometry, fitted without the words of the test pairs."""
    population = np.delete(values, np.r_[test.first, test.second], axis=0)
    geometry = Geometry(population, "mahalanobis", rounding=rounding)
    points = {}
    for amount in shrinkages:
        geometry.shrinkage = amount
        points[amount] = geometry.transform(values)
    return points


def _losses(
    learner: Learner, features: np.ndarray, classes: np.ndarray, folds: list[Fold]
) -> np.ndarray:
    """The balanced squared error on held-out pairs at each penalty. With no folds, a tie."""
    weights, total = class_weights(classes), np.zeros(1)
    for training, test in folds:
        scores = learner.scores(features[training], classes[training], features[test])
        total = total + weights[test] @ (scores.clip(-1, 1) - classes[test, None]) ** 2
    return total


def _tuned_scores(
    learner: Learner,
    points: dict[float, np.ndarray],
    examples: _Examples,
    training: np.ndarray,
    test: np.ndarray,
    inner: list[Fold],
) -> np.ndarray:
    """Scores of the test pairs, summed over geometries, each at the inner folds' best penalty."""
    total, classes = np.zeros(len(test)), examples.classes[training]
    for shrinkage in learner.shrinkages:
        features = learner.features(*points[shrinkage][[examples.first, examples.second]])
        best = _losses(learner, features[training], classes, inner).argmin()
        total += learner.scores(features[training], classes, features[test])[:, best]
    return total


def _summary(shares: dict[tuple[str, str], np.ndarray], examples: _Examples) -> pd.DataFrame:
    jackknife = WordJackknife(examples.first, examples.second)
    sides = [np.flatnonzero(examples.classes == side) for side in (-1, 1)]

    def interval(values: np.ndarray, least: float) -> tuple[float, float, float]:
        mean, error = jackknife.share(sides, [values[side] for side in sides])
        margin = _Z95 * _FOLD_DEPENDENCE * np.nan_to_num(error, nan=1)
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
