"""How well word matrices predict held-out triples."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from graphinv._support.progress import log
from graphinv.ensemble.ensemble import Ensemble
from graphinv.errors import InputError
from graphinv.io.sheets import TableLike
from graphinv.lexical.constructions import kronecker_sums, ridge_fits
from graphinv.lexical.negative_sampling import Schedule, Trainer
from graphinv.lexical.triples import MIN_COUNT, Examples, load_triples, slots, split_triples
from graphinv.lexical.words import VectorsLike, as_vectors

_RIVALS = 10

Scorer = tuple[np.ndarray, np.ndarray]  # M x for each pair, and c for each context


def ranking_accuracy(
    matrices: Mapping[str, Ensemble],
    triples: TableLike,
    vectors: VectorsLike,
    *,
    argument: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """How often ``c . M x`` is higher for the true context c than for a sampled one.

    `matrices` names the labelled ensembles to compare, and each gets a row. All meet the same
    triples and rivals. In ``accuracy`` a rival is the context of another triple, so preferring
    frequent words scores one half. In ``uniform`` every context word is as likely a rival, which
    rewards that preference. A tie counts one half.
    """
    examples = _test_examples(load_triples(triples, argument), matrices.values(), vectors, argument)
    scorers = {name: _scorer(ensemble, examples) for name, ensemble in matrices.items()}
    return _ranking(scorers, examples, seed)


def compare_constructions(
    triples: TableLike,
    vectors: VectorsLike,
    *,
    argument: str | None = None,
    held_out: float = 0.1,
    min_count: int = MIN_COUNT,
    workers: int | None = None,
    **training: Any,
) -> pd.DataFrame:
    """The `ranking_accuracy` of each construction, learnt without the triples that test it.

    Three controls follow. ``centred`` is the Kronecker sum of vectors less their means, which
    takes most of the frequency out of it. ``blind`` is one skip-gram matrix for all words: it sees
    the argument, but not the verb or adjective. ``frequency`` prefers the commoner context.

    `training` takes the settings of `skipgram`, whose `seed` also picks the split.
    """
    schedule, vectors = Schedule(**training), as_vectors(vectors)
    train, test = split_triples(load_triples(triples, argument), held_out, schedule.seed)
    log.info(f"Learning from {len(train):,} distinct triples, with {len(test):,} held out")
    examples = Examples(train, vectors, None, argument, min_count)
    trainer = Trainer(examples, schedule)
    matrices = {
        "skipgram": trainer.train(workers),
        "regression": ridge_fits(examples),
        "kronecker": kronecker_sums(examples),
    }
    tested = _test_examples(test, matrices.values(), vectors, argument)
    scorers = {name: _scorer(ensemble, tested) for name, ensemble in matrices.items()}

    blind = tested.arguments[tested.pairs[:, 0]] @ trainer.fit(None, schedule.epochs).T
    counts = np.bincount(examples.context_rows, examples.totals(1), len(vectors))
    # The examples have served the other rows, and so can be centred in place.
    mean = np.average(examples.arguments, axis=0, weights=examples.totals(0))
    examples.arguments -= mean
    tested.arguments -= mean
    examples.contexts -= np.average(examples.contexts, axis=0, weights=examples.totals(1))
    scorers["centred"] = _scorer(kronecker_sums(examples), tested)
    scorers["blind"] = blind, tested.contexts
    scorers["frequency"] = np.ones((len(blind), 1)), counts[tested.context_rows, None]
    return _ranking(scorers, tested, schedule.seed)


def _test_examples(
    table: pd.DataFrame, ensembles: Iterable[Ensemble], vectors: VectorsLike, argument: str | None
) -> Examples:
    """The triples whose verb or adjective has a matrix in every ensemble."""
    words = table[slots(table)[1]]
    known = np.all([words.isin(ensemble.labels or []) for ensemble in ensembles], axis=0)
    if not known.any():
        raise InputError(f"no {words.name} of the triples has a matrix in every ensemble")
    if not known.all():
        log.info(f"Left out {np.sum(~known):,} test triples, whose {words.name} has no matrix")
    examples = Examples(table[known], vectors, None, argument)
    if len(examples.contexts) < 2:
        raise InputError("ranking needs triples with at least two different contexts")
    return examples


def _scorer(ensemble: Ensemble, examples: Examples) -> Scorer:
    if ensemble.D != examples.D:
        raise InputError(f"matrices of D = {ensemble.D} do not fit vectors of length {examples.D}")
    images = examples.arguments[examples.pairs[:, 0]]
    for word, span in examples.spans.items():
        images[span] = images[span] @ ensemble[word].T
    return images, examples.contexts


def _ranking(scorers: Mapping[str, Scorer], examples: Examples, seed: int) -> pd.DataFrame:
    truth = examples.pairs[:, 1]
    random, shape = np.random.default_rng(seed), (len(truth), _RIVALS)
    rivals = random.choice(truth, shape), random.integers(len(examples.contexts), size=shape)
    rows = []
    for scorer in scorers.values():
        matched, uniform = (_wins(*scorer, truth, drawn) for drawn in rivals)
        rows.append((*matched, uniform[0], len(truth)))
    index = pd.Index(list(scorers), name="matrices")
    return pd.DataFrame(rows, index, ["accuracy", "sem", "uniform", "triples"])


def _wins(
    images: np.ndarray, contexts: np.ndarray, truth: np.ndarray, rivals: np.ndarray
) -> tuple[float, float]:
    """The share of all contests that the true context wins, and its standard error.

    The true word is no rival. A mean of each triple's own share would favour frequent words,
    which meet themselves more often.
    """
    own, *others = (np.einsum("ij,ij->i", images, contexts[rows]) for rows in (truth, *rivals.T))
    contests = np.count_nonzero(truth != rivals.T, axis=0)
    wins = (contests + np.sign(own - others).sum(axis=0)) / 2
    share = wins.sum() / contests.sum()
    return share, np.linalg.norm(wins - share * contests) / contests.sum()
