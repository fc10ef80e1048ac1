"""Word matrices by skip-gram with negative sampling."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from graphinv._support.jit import kernel
from graphinv._support.progress import track
from graphinv._support.threads import blas_threads, ordered_map, resolve_workers
from graphinv.errors import InputError
from graphinv.io.sheets import TableLike
from graphinv.lexical.triples import MIN_COUNT, Examples, WordMatrices, load_triples
from graphinv.lexical.words import VectorsLike

BATCH = 36
# Counts that add up to more than this are scaled down, so time follows the size of the table.
_VISITS_PER_PAIR, _VISITS_ALWAYS_ALLOWED = 10, 10_000
_SHARED_VISITS = 200_000
_VISITS_PER_STAGE = 1 << 20


@dataclass(frozen=True)
class Schedule:
    """The settings of a training run; see `skipgram`."""

    epochs: int = 5
    negatives: int = 1
    rate: float = 1.0
    noise_exponent: float = 0.75
    shared_start: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least in ("epochs", 1), ("negatives", 1), ("seed", 0):
            value = getattr(self, name)
            if not isinstance(value, int | np.integer) or value < least:
                raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}")
        if not 0 < self.rate <= 1000:
            raise InputError(f"the rate must be above 0 and at most 1000, not {self.rate}")
        if not -1 <= self.noise_exponent <= 2:
            raise InputError(f"the noise exponent must lie in [-1, 2], not {self.noise_exponent}")


def skipgram(
    triples: TableLike,
    vectors: VectorsLike,
    contexts: VectorsLike | None = None,
    *,
    argument: str | None = None,
    min_count: int = MIN_COUNT,
    epochs: int = Schedule.epochs,
    negatives: int = Schedule.negatives,
    rate: float = Schedule.rate,
    noise_exponent: float = Schedule.noise_exponent,
    shared_start: bool = Schedule.shared_start,
    seed: int = Schedule.seed,
    workers: int | None = None,
) -> WordMatrices:
    """Maximise ``sum log sigma(c . M x) + sum log sigma(-c' . M x)`` for each word's matrix M.

    x is the vector of `argument`, c that of a context seen with it, and c' that of a sampled one.
    The argument is ``"object"`` for M_O, ``"subject"`` for M_S, or ``"noun"`` for adjectives.

    The vectors stay fixed. Contexts take theirs from `contexts`, if that is given. Each occurrence
    is set against `negatives` contexts, drawn by frequency to the power `noise_exponent`. The
    learning rate falls from `rate` to 0, in units that make the vectors' mean squared length 1.
    Each matrix starts as one that was trained on all words, or without `shared_start` as zero.
    The result depends on `seed`, but not on `workers` or on the order of the rows.
    """
    schedule = Schedule(epochs, negatives, rate, noise_exponent, shared_start, seed)
    examples = Examples(load_triples(triples, argument), vectors, contexts, argument, min_count)
    return Trainer(examples, schedule).train(workers)


class Trainer:
    """Stochastic gradient ascent on some examples, with a random stream for each word."""

    def __init__(self, examples: Examples, schedule: Schedule) -> None:
        self.examples, self.schedule = examples, schedule
        self.arguments, argument_unit = _scaled(examples.arguments, examples.totals(0))
        self.contexts, context_unit = _scaled(examples.contexts, examples.totals(1))
        self.unit = argument_unit * context_unit
        noise = np.cumsum(examples.totals(1) ** schedule.noise_exponent)
        self._noise = noise / noise[-1]

    def stages(self, word: str | None, epochs: int) -> Iterator[tuple[np.ndarray, float, float]]:
        """The samples of a word, or of all, in as few runs as memory allows, with their rates."""
        span = slice(None) if word is None else self.examples.spans[word]
        pairs, counts = self.examples.pairs[span], self.examples.counts[span]
        most = max(_VISITS_PER_PAIR * len(pairs), _VISITS_ALWAYS_ALLOWED)
        visits = int(min(counts.sum(), _SHARED_VISITS if word is None else most))
        random = np.random.default_rng([self.schedule.seed, zlib.crc32((word or "").encode())])
        step, fall = max(_VISITS_PER_STAGE // visits, 1), self.schedule.rate / epochs
        for left in range(epochs, 0, -step):
            # Evenly spaced marks give each pair its share of an epoch, by its count.
            marks = (np.arange(visits) + random.random((min(step, left), 1))) / visits
            visited = np.searchsorted(np.cumsum(counts[:-1]) / counts.sum(), marks, "right")
            true = pairs[random.permuted(visited, axis=1).ravel()]
            levels = random.random((len(true), self.schedule.negatives))
            samples = np.hstack([true, np.searchsorted(self._noise, levels, "right")])
            yield samples, fall * left, fall * max(left - step, 0)

    def fit(self, word: str | None, epochs: int, start: np.ndarray | float = 0) -> np.ndarray:
        """The matrix of a word, or one for all words together, for the scaled vectors."""
        matrix = np.full((self.examples.D, self.examples.D), start, np.float32)
        for stage in self.stages(word, epochs):
            train_matrix(matrix, self.arguments, self.contexts, *stage)
        return matrix

    def train(self, workers: int | None) -> WordMatrices:
        """Every word's matrix, for the vectors as they came."""
        words, D, threads = self.examples.spans, self.examples.D, resolve_workers(workers)
        matrices = np.empty((len(words), D, D), np.float32)
        # With threads in BLAS, the last bits would depend on their number.
        with blas_threads(1), track("Training", len(words)) as advance:
            start = self.fit(None, 1) if self.schedule.shared_start else 0
            fit = partial(self.fit, epochs=self.schedule.epochs, start=start)
            for number, matrix in enumerate(ordered_map(fit, words, threads)):
                matrices[number] = matrix / self.unit
                advance(1)
        return WordMatrices(matrices, self.examples, **vars(self.schedule))


def _scaled(vectors: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """The vectors in float32 with mean squared length 1, and the unit."""
    unit = np.sqrt(np.average(np.einsum("ij,ij->i", vectors, vectors), weights=weights))
    if unit == 0:
        raise InputError("the vectors are all zero, so nothing can be learnt")
    return np.ascontiguousarray(vectors / unit, np.float32), float(unit)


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

    A sample is a row (argument, context, negative, ...).
    """
    for start in range(0, len(samples), BATCH):
        batch = samples[start : start + BATCH]
        rate = first_rate + (last_rate - first_rate) * start / len(samples)
        inputs = arguments[batch[:, 0]]
        images, pulls = inputs @ matrix.T, np.zeros_like(inputs)
        for row, column in np.ndindex(len(batch), batch.shape[1] - 1):
            context = contexts[batch[row, column + 1]]
            chance = 1 / (1 + np.exp(-(images[row] @ context)))
            weight = np.float32(rate * ((column == 0) - chance))
            for i in range(len(context)):
                pulls[row, i] += weight * context[i]
        matrix += pulls.T @ inputs
