"""The compiled loops of matrix skip-gram: draw the samples, then climb the objective."""

import numpy as np
from numba import njit

from graphinv._support.jit import kernel
from graphinv.lexical.tiles import add_product, padded_zeros

BATCH = 36

_ONE = np.float32(1)


@njit
def _uniform(state: np.ndarray) -> float:
    """The next number in [0, 1) of a SplitMix64 stream."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel("the skip-gram sampler")
def draw_samples(
    samples: np.ndarray,
    visits: int,
    pairs: np.ndarray,
    counts: np.ndarray,
    noise: np.ndarray,
    guide: np.ndarray,
    state: np.ndarray,
) -> None:
    """Fill `samples` with rows (argument, context, negative, ...), in shuffled epochs of `visits`.

    Each of the `pairs` gets its share of an epoch, by `counts`. `noise` is the cumulative
    distribution of the negatives, and `guide[i]` its first entry above ``i / len(guide)``.
    """
    stride = counts.sum() / visits
    for start in range(0, len(samples), visits):
        offset = _uniform(state)
        pair, covered = 0, counts[0]
        for visit in range(visits):
            while covered <= (visit + offset) * stride and pair + 1 < len(pairs):
                pair += 1
                covered += counts[pair]
            other = start + int(_uniform(state) * (visit + 1))
            for column in range(2):
                samples[start + visit, column] = samples[other, column]
                samples[other, column] = pairs[pair, column]
    for row in range(len(samples)):
        for column in range(2, samples.shape[1]):
            level = _uniform(state)
            negative = guide[int(level * len(guide))]
            while noise[negative] <= level:
                negative += 1
            samples[row, column] = negative


@kernel("the skip-gram trainer", fastmath={"reassoc", "contract"}, error_model="numpy")
def train_matrix(
    matrix: np.ndarray,
    arguments: np.ndarray,
    contexts: np.ndarray,
    samples: np.ndarray,
    first_rate: float,
    last_rate: float,
) -> None:
    """Add ``rate * sum (label - sigma(c . M x)) c x^T`` to M for each batch of `samples`.

    The vectors come padded with zeros to a multiple of `LANES`.
    """
    D, width = len(matrix), arguments.shape[1]
    transposed = padded_zeros(D, width)
    inputs = padded_zeros(BATCH, max(width, len(transposed)))
    images, pulls = padded_zeros(BATCH, width), padded_zeros(BATCH, width)
    weights = np.empty(BATCH, np.float32)
    for i in range(D):
        for j in range(D):
            transposed[i, j] = matrix[j, i]
    for start in range(0, len(samples), BATCH):
        size = min(BATCH, len(samples) - start)
        rate = np.float32(first_rate + (last_rate - first_rate) * start / len(samples))
        for row in range(size):
            argument = samples[start + row, 0]
            for i in range(width):
                inputs[row, i] = arguments[argument, i]
        images.fill(0)
        pulls.fill(0)
        add_product(images, inputs, transposed, size, D)
        for column in range(1, samples.shape[1]):
            label = np.float32(column == 1)
            for row in range(size):
                context = samples[start + row, column]
                score = np.float32(0)
                for i in range(width):
                    score += images[row, i] * contexts[context, i]
                weights[row] = score
            for row in range(size):
                weights[row] = rate * (label - _ONE / (_ONE + np.exp(-weights[row])))
            for row in range(size):
                context, weight = samples[start + row, column], weights[row]
                for i in range(width):
                    pulls[row, i] += weight * contexts[context, i]
        add_product(transposed, inputs.T, pulls, D, size)
    for i in range(D):
        for j in range(D):
            matrix[j, i] = transposed[i, j]
