"""Columns and directions that hold nothing new: copies of others, or rounding error."""

import numpy as np

TOLERANCE = 1e-10
ROUNDING_MARGIN = 4  # a spread must be this many times what rounding alone would give
SQUARABLE = 1e140  # numbers between this and its inverse can be squared and summed


def root_mean_square(columns: np.ndarray) -> np.ndarray:
    """sqrt(<x^2>) down each column, or 0 where there are no rows."""
    roots = np.sqrt(np.einsum("ij,ij->j", columns, columns) / max(1, len(columns)))
    if (extreme := (roots < 1 / SQUARABLE) | (roots > SQUARABLE)).any():
        sizes = np.abs(columns[:, extreme]).max(axis=0, initial=np.finfo(float).tiny)
        squares = np.square(columns[:, extreme] / sizes)
        roots[extreme] = sizes * np.sqrt(squares.sum(axis=0) / max(1, len(columns)))
    return roots


def is_noise(spread: np.ndarray, rounding: np.ndarray, floor: np.ndarray | float) -> np.ndarray:
    """Whether each spread is below `floor`, or within reach of its column of rounding errors."""
    return spread <= np.maximum(floor, ROUNDING_MARGIN * root_mean_square(rounding))


def distinct_columns(scaled: np.ndarray, rounding: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """A mask that keeps the first of every group of columns that are equal up to sign.

    Columns have unit mean square. Equal ones have equal projections on a random direction, so
    only neighbours in that order are compared, and the work is linear in the number of columns.
    """
    n, k = scaled.shape
    projection = np.random.default_rng(0).standard_normal(n) @ scaled / np.sqrt(n)
    signs, keys = np.where(projection < 0, -1.0, 1.0), np.abs(projection)
    # A difference of size e projects to e times a standard normal number.
    reach = 16 * np.maximum(floor, ROUNDING_MARGIN * root_mean_square(rounding))
    order = np.argsort(keys)
    low = np.searchsorted(keys[order], keys - reach, side="left")
    high = np.searchsorted(keys[order], keys + reach, side="right")

    keep = np.ones(k, bool)
    for column in np.flatnonzero(high - low > 1):
        if not keep[column]:
            continue
        near = order[low[column] : high[column]]
        near = near[keep[near]]
        relative_sign = signs[near] * signs[column]
        equal = is_noise(
            root_mean_square(scaled[:, near] * relative_sign - scaled[:, [column]]),
            rounding[:, near] * relative_sign - rounding[:, [column]],
            np.maximum(floor[near], floor[column]),
        )
        keep[np.sort(near[equal])[1:]] = False
    return keep
