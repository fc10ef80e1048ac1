"""Classifiers of word pairs: the open problems of sections 6.1 and 8 of arXiv:2202.06829.

A learner takes the features of training pairs, their classes as -1 and +1, and the features of
other pairs. It gives a column of scores for each of its penalties, positive for the class +1.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from graphinv.lexical.relations.tasks import divide
from graphinv.lexical.ridge import Ridge

RIDGE_PENALTIES = np.logspace(2, -3, 11)
WEIGHT_PENALTIES = np.logspace(0, -3, 4)
SHRINKAGES: tuple[float, ...] = (1, 0.1, 0.01, 0.001)
_TINY = 1e-150  # keeps a zero vector's length from dividing by zero

Fold = tuple[np.ndarray, np.ndarray]  # masks of the training and the test pairs


def class_weights(classes: np.ndarray) -> np.ndarray:
    """Weights that give each class a total of one half."""
    positive = (classes > 0).astype(int)
    return 0.5 / np.bincount(positive, minlength=2)[positive]


def ridge(features: np.ndarray, classes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Least squares on standardised features with balanced classes, at every penalty at once."""
    weights = class_weights(classes)
    mean = weights @ features
    spread = np.sqrt(weights @ (features - mean) ** 2)
    spread[spread <= 1e-10 * np.abs(mean)] = np.inf
    root = np.sqrt(weights)[:, None]
    problem = Ridge((features - mean) / spread * root, classes[:, None] * root)
    return (others - mean) / spread @ problem.solve(RIDGE_PENALTIES)[:, 0].T


def second_moments(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """u v, u^2 and v^2, as (pairs, 3, k): all that a weighted cosine needs."""
    return np.stack([first * second, first**2 + _TINY, second**2 + _TINY], axis=1)


def _cosines(sums: np.ndarray) -> np.ndarray:
    """u . v / sqrt(u . u v . v) from (pairs, 3, ...) sums of `second_moments`."""
    return (sums[:, 0] / np.sqrt(sums[:, 1] * sums[:, 2])).clip(-1, 1)


def cosine_loss(
    logs: np.ndarray, moments: np.ndarray, classes: np.ndarray, penalty: float
) -> tuple[float, np.ndarray]:
    """The balanced mean of (cosine - class)^2, plus penalty <log^2 w>, and its gradient."""
    weights, flat = np.exp(logs), moments.reshape(-1, len(logs))
    sums = (flat @ weights).reshape(-1, 3)
    cosines, (_, first, second) = _cosines(sums), sums.T
    pull = class_weights(classes) * (cosines - classes)
    slopes = pull * np.stack([2 / np.sqrt(first * second), -cosines / first, -cosines / second])
    loss = pull @ (cosines - classes) + penalty * np.mean(logs**2)
    return loss, weights * (slopes.T.ravel() @ flat) + 2 * penalty * logs / len(logs)


def weight_path(moments: np.ndarray, classes: np.ndarray) -> list[np.ndarray]:
    """The weights that minimise `cosine_loss` at each penalty, the strongest first."""
    logs, path = np.zeros(moments.shape[-1]), []
    for penalty in WEIGHT_PENALTIES:
        arguments, options = (moments, classes, penalty), {"ftol": 1e-6, "maxiter": 100}
        logs = minimize(cosine_loss, logs, arguments, "L-BFGS-B", jac=True, options=options).x
        path.append(np.exp(logs))
    return path


def _weights(moments: np.ndarray, classes: np.ndarray, others: np.ndarray) -> np.ndarray:
    columns = []
    for weights in weight_path(moments, classes):
        seen, unseen = (_cosines(each @ weights)[:, None] for each in (moments, others))
        columns.append(ridge(seen, classes, unseen)[:, -1])
    return np.column_stack(columns)


def _papers_rule(moments: np.ndarray, classes: np.ndarray, others: np.ndarray) -> np.ndarray:
    seen, unseen = (_cosines(each.sum(axis=2, keepdims=True)) for each in (moments, others))
    low, high = seen[classes < 0], seen[classes > 0]
    return unseen - divide(low.mean(), low.std(), high.mean(), high.std())


def _angle_and_ratio(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The angle and the shorter over the longer length, with the terms that curve a boundary."""
    sums = second_moments(first, second).sum(axis=2)
    shorter, longer = np.sqrt(np.sort(sums[:, 1:]).T)
    angle, ratio = np.arccos(_cosines(sums)), shorter / longer
    return np.column_stack([angle, ratio, angle**2, angle * ratio, ratio**2])


def _products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.hstack([first * second, np.abs(first - second)])


def _products_and_sums(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.hstack([_products(first, second), first + second])


class Learner(NamedTuple):
    """Features that do not depend on the order within a pair, and what is fitted to them.

    `shrinkages` are the Mahalanobis geometries whose scores are added; 1 is the diagonal metric.
    """

    features: Callable[[np.ndarray, np.ndarray], np.ndarray]
    scores: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    shrinkages: tuple[float, ...] = (1,)

    def best_penalty(self, features: np.ndarray, classes: np.ndarray, folds: list[Fold]) -> int:
        """The column of scores with the least balanced squared error on the folds' test pairs."""
        weights, losses = class_weights(classes), np.zeros(1)
        for training, test in folds:
            scores = self.scores(features[training], classes[training], features[test])
            losses = losses + weights[test] @ (scores.clip(-1, 1) - classes[test, None]) ** 2
        return int(losses.argmin())

    def guess(
        self,
        points: dict[float, np.ndarray],
        words: np.ndarray,
        classes: np.ndarray,
        fold: Fold,
        inner: list[Fold],
    ) -> np.ndarray:
        """The classes of a fold's test pairs, from the words' points at each shrinkage."""
        training, test = fold
        total = np.zeros(test.sum())
        for shrinkage in self.shrinkages:
            features = self.features(*points[shrinkage][words])
            best = self.best_penalty(features[training], classes[training], inner)
            total += self.scores(features[training], classes[training], features[test])[:, best]
        return np.sign(total)


LEARNERS = {
    "paper's rule": Learner(second_moments, _papers_rule),
    "weights": Learner(second_moments, _weights),
    "angle, length ratio": Learner(_angle_and_ratio, ridge),
    "products, differences": Learner(_products, ridge, SHRINKAGES),
    "products, differences, sums": Learner(_products_and_sums, ridge, SHRINKAGES),
}
