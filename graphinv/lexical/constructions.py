"""Word matrices in closed form: Kronecker sums and ridge regression."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from graphinv._support.progress import log, track
from graphinv.io.sheets import TableLike
from graphinv.lexical.ridge import Ridge, best_penalty
from graphinv.lexical.triples import MIN_COUNT, Examples, WordMatrices, load_triples, slots
from graphinv.lexical.words import VectorsLike, as_vectors, find_rows

_PHRASES_LEFT_OUT = 128  # of each word, at most


def kronecker(
    triples: TableLike,
    vectors: VectorsLike,
    *,
    argument: str | None = None,
    min_count: int = MIN_COUNT,
) -> WordMatrices:
    """``M = sum count * subject (x) object`` over the triples of each verb.

    The column index belongs to `argument`, so ``"subject"`` gives the transposes. For adjectives
    the sum is of context (x) noun. A word whose counts add up to less than `min_count` is listed
    in ``skipped``.

    Examples:
        >>> vectors = {"dog": [1, 2], "bone": [3, 4]}
        >>> kronecker([("dog", "eat", "bone", 10)], vectors)["eat"]
        array([[30., 40.],
               [60., 80.]])
    """
    table = load_triples(triples, argument)
    return kronecker_sums(Examples(table, vectors, None, argument, min_count))


def kronecker_sums(examples: Examples) -> WordMatrices:
    matrices = np.empty((len(examples.spans), examples.D, examples.D))
    for number, (arguments, sums, _) in enumerate(by_word(examples, "Adding up")):
        matrices[number] = sums.T @ arguments
    return WordMatrices(matrices, examples)


def regression(
    triples: TableLike,
    vectors: VectorsLike,
    phrases: VectorsLike | None = None,
    *,
    argument: str | None = None,
    penalty: float | None = None,
    min_count: int = MIN_COUNT,
) -> WordMatrices:
    """``M = Y^T X (X^T X + penalty I)^-1`` for each word, so that ``phrase ~ M argument``.

    X has a row for each distinct argument of the word, and Y the vector of that phrase. `phrases`
    holds vectors labelled ``"verb object"``, ``"subject verb"`` or ``"adjective noun"``, with a
    space or an underscore, and the table then needs no context column. Without it, a phrase's
    vector is the mean of its contexts' vectors, weighted by count.

    All words share one penalty, by default the one with the least leave-one-out error.
    """
    table = load_triples(triples, argument, needs_context=phrases is None)
    if phrases is not None:
        phrases = as_vectors(phrases)
        argument, owner, context = slots(table, argument)
        first, second = (argument, owner) if argument == "subject" else (owner, argument)
        spaced, joined = (table[first] + gap + table[second] for gap in " _")
        table[context] = joined.where(find_rows(phrases.index, joined) >= 0, spaced)
    return ridge_fits(Examples(table, vectors, phrases, argument, min_count), penalty)


def ridge_fits(examples: Examples, penalty: float | None = None) -> WordMatrices:
    def problems(task: str) -> Iterator[Ridge]:
        return (Ridge(X, sums / counts[:, None]) for X, sums, counts in by_word(examples, task))

    if penalty is None:
        penalty = best_penalty(problems("Trying penalties"), examples.arguments, _PHRASES_LEFT_OUT)
        log.info(f"Chose the penalty {penalty:.3g} by leaving out one phrase at a time")
    matrices = np.empty((len(examples.spans), examples.D, examples.D))
    for number, problem in enumerate(problems("Fitting")):
        matrices[number] = problem.solve(penalty)
    return WordMatrices(matrices, examples, penalty=penalty)


def by_word(examples: Examples, task: str) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each word: its distinct arguments, the sum of the contexts of each, and its count."""
    with track(task, len(examples.spans)) as advance:
        for span in examples.spans.values():
            (x, c), counts = examples.pairs[span].T, examples.counts[span]
            distinct, firsts = np.unique(x, return_index=True)
            shape = len(distinct), len(examples.contexts)
            sums = csr_array((counts, c, np.append(firsts, len(c))), shape) @ examples.contexts
            yield examples.arguments[distinct], sums, np.add.reduceat(counts, firsts)
            advance(1)
