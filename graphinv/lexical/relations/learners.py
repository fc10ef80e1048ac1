"""Classifiers of word pairs: the open problems of sections 6.1 and 8 of arXiv:2202.06829.

A learner takes the features of training pairs, their classes as -1 and +1, and the features of
other pairs. It gives a column of scores for each of its penalties, positive for the class +1.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from graphinv.geometry.search import row_lengths, unit_rows
from graphinv.lexical.relations.divide import divide
from graphinv.lexical.ridge import Ridge

RIDGE_PENALTIES = np.logspace(2, -3, 11)
WEIGHT_PENALTIES = np.logspace(0, -3, 4)
_TINY = 1e-150  # keeps a zero vector's length from dividing by zero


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
    return np.stack([first * second, first**2, second**2], axis=1)


def weighted_cosines(moments: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """sum w u v / sqrt(sum w u^2 sum w v^2) for each pair."""
    cross, first, second = (moments @ weights).T
    return cross / np.sqrt((first + _TINY) * (second + _TINY))


def cosine_loss(
    logs: np.ndarray, moments: np.ndarray, classes: np.ndarray, penalty: float
) -> tuple[float, np.ndarray]:
    """The balanced mean of (cosine - class)^2, plus penalty <log^2 w>, and its gradient."""
    weights, flat = np.exp(logs), moments.reshape(-1, len(logs))
    cross, first, second = (flat @ weights).reshape(-1, 3).T
    first, second = first + _TINY, second + _TINY
    inverse = (first * second) ** -0.5
    cosines = cross * inverse
    pull = class_weights(classes) * (cosines - classes)
    slopes = pull * np.stack([2 * inverse, -cosines / first, -cosines / second])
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
        seen, unseen = (weighted_cosines(m, weights)[:, None] for m in (moments, others))
        columns.append(ridge(seen, classes, unseen)[:, -1])
    return np.column_stack(columns)


def _papers_rule(cosines: np.ndarray, classes: np.ndarray, others: np.ndarray) -> np.ndarray:
    low, high = cosines[classes < 0], cosines[classes > 0]
    return others - divide(low.mean(), low.std(), high.mean(), high.std())


def _cosine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (unit_rows(first) * unit_rows(second)).sum(axis=1, keepdims=True).clip(-1, 1)


def _angle_and_ratio(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The angle and the shorter over the longer length, with the terms that curve a boundary."""
    angle = np.arccos(_cosine(first, second)[:, 0])
    shorter, longer = np.sort([row_lengths(first), row_lengths(second)], axis=0)
    ratio = shorter / (longer + _TINY)
    return np.column_stack([angle, ratio, angle**2, angle * ratio, ratio**2])


def _products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.hstack([first * second, np.abs(first - second)])


def _products_and_sums(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.hstack([_products(first, second), first + second])


@dataclass(frozen=True)
class Learner:
    """Features that do not depend on the order within a pair, and what is fitted to them.

    `shrinkages` are the Mahalanobis geometries whose scores are added; 1 is the diagonal metric.
    """

    features: Callable[[np.ndarray, np.ndarray], np.ndarray]
    scores: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    shrinkages: tuple[float, ...] = (1,)


_SHRINKAGES = (1, 0.1, 0.01, 0.001)
LEARNERS = {
    "paper's rule": Learner(_cosine, _papers_rule),
    "weights": Learner(second_moments, _weights),
    "angle, length ratio": Learner(_angle_and_ratio, ridge),
    "products, differences": Learner(_products, ridge, _SHRINKAGES),
    "products, differences, sums": Learner(_products_and_sums, ridge, _SHRINKAGES),
}
