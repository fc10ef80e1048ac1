"""Word matrices by skip-gram with negative sampling."""

import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from graphinv._support.progress import track
from graphinv._support.threads import resolve_workers
from graphinv.errors import InputError
from graphinv.lexical.descent import draw_samples, train_matrix
from graphinv.lexical.tiles import LANES
from graphinv.lexical.triples import (
    MIN_COUNT,
    Examples,
    WordMatrices,
    load_triples,
    training_examples,
)

# Counts that add up to more than this are scaled down, so time follows the size of the table.
_VISITS_PER_PAIR, _VISITS_ALWAYS_ALLOWED = 10, 10_000
_SHARED_VISITS = 200_000
_VISITS_PER_STAGE = 1 << 20
_PAIRS_PER_TASK = 5_000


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
    triples: Any,
    vectors: Any,
    contexts: Any = None,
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

    x is the vector of `argument`, c that of a context seen with it, and c' that of a sampled one:

    - ``"object"``, the default for verbs, gives M_O, whose contexts are subjects;
    - ``"subject"`` gives M_S, whose contexts are objects;
    - ``"noun"`` gives the matrices of adjectives.

    The vectors stay fixed. Contexts take theirs from `contexts`, if that is given. Each occurrence
    is set against `negatives` contexts, drawn by frequency to the power `noise_exponent`. The
    learning rate falls from `rate` to 0, in units that make the vectors' mean squared length 1.
    Each matrix starts as one that was trained on all words, or without `shared_start` as zero.
    The result depends on `seed`, but not on `workers` or on the order of the rows.
    """
    schedule = Schedule(epochs, negatives, rate, noise_exponent, shared_start, seed)
    threads = resolve_workers(workers)
    table = load_triples(triples, argument)
    examples = training_examples(table, vectors, contexts, argument, min_count)
    return WordMatrices(Trainer(examples, schedule).train(threads), examples, **asdict(schedule))


class Trainer:
    """Stochastic gradient ascent on some examples, with a random stream for each word."""

    def __init__(self, examples: Examples, schedule: Schedule) -> None:
        self.examples, self.schedule = examples, schedule
        self.arguments, argument_unit = _scaled(examples.arguments, examples.totals(0))
        self.contexts, context_unit = _scaled(examples.contexts, examples.totals(1))
        self.unit = argument_unit * context_unit
        noise = np.cumsum(examples.totals(1) ** schedule.noise_exponent)
        self._noise = noise / noise[-1]
        levels = 1 << (2 * len(noise)).bit_length()
        self._guide = np.searchsorted(self._noise, np.arange(levels) / levels, "right")
        self._key = np.random.SeedSequence(schedule.seed).generate_state(1, np.uint64)

    def stages(
        self, word: str, span: slice, epochs: int, most: int | None = None
    ) -> Iterator[tuple[np.ndarray, float, float]]:
        """The samples of some pairs, in as few runs as memory allows, with the rates of each."""
        pairs, counts = self.examples.pairs[span], self.examples.counts[span]
        most = most or max(_VISITS_PER_PAIR * len(pairs), _VISITS_ALWAYS_ALLOWED)
        visits = int(min(counts.sum(), most))
        state = self._key ^ np.uint64(zlib.crc32(word.encode()))
        step, fall = max(_VISITS_PER_STAGE // visits, 1), self.schedule.rate / epochs
        for left in range(epochs, 0, -step):
            samples = np.empty((min(step, left) * visits, 2 + self.schedule.negatives), np.int32)
            draw_samples(samples, visits, pairs, counts, self._noise, self._guide, state)
            yield samples, fall * left, fall * max(left - step, 0)

    def shared_matrix(self, epochs: int = 1) -> np.ndarray:
        """One matrix for all words' examples together, for the scaled vectors."""
        matrix = np.zeros((self.examples.D, self.examples.D), np.float32)
        self._improve(matrix, "", slice(None), epochs, _SHARED_VISITS)
        return matrix

    def train(self, threads: int) -> np.ndarray:
        """Every word's matrix, for the vectors as they came."""
        words, starts = self.examples.words, self.examples.starts
        spans = list(self.examples.spans())
        matrices = np.zeros((len(words), self.examples.D, self.examples.D), np.float32)
        if self.schedule.shared_start:
            matrices[:] = self.shared_matrix()

        def work(task: np.ndarray) -> int:
            for word in task.tolist():
                self._improve(matrices[word], words[word], spans[word], self.schedule.epochs)
                matrices[word] /= self.unit
            return len(task)

        cuts = np.flatnonzero(np.diff(starts[:-1] // _PAIRS_PER_TASK)) + 1
        tasks = np.split(np.arange(len(words)), cuts)
        with track("Training", len(words)) as advance, ThreadPoolExecutor(threads) as pool:
            for done in pool.map(work, tasks):
                advance(done)
        return matrices

    def _improve(
        self, matrix: np.ndarray, word: str, span: slice, epochs: int, most: int | None = None
    ) -> None:
        for stage in self.stages(word, span, epochs, most):
            train_matrix(matrix, self.arguments, self.contexts, *stage)


def _scaled(vectors: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """The vectors in the form that the kernel reads, with mean squared length 1, and the unit."""
    unit = np.sqrt(np.average(np.einsum("ij,ij->i", vectors, vectors), weights=weights))
    if unit == 0:
        raise InputError("the vectors are all zero, so nothing can be learnt")
    padding = (0, 0), (0, -vectors.shape[1] % LANES)
    return np.pad((vectors / unit).astype(np.float32), padding), float(unit)
