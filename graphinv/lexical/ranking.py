"""How well word matrices predict held-out triples."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from graphinv.ensemble import Ensemble
from graphinv.errors import InputError
from graphinv.lexical.constructions import kronecker_sums, ridge_fits
from graphinv.lexical.negative_sampling import Schedule, Trainer
from graphinv.lexical.triples import (
    MIN_COUNT,
    SLOTS,
    Examples,
    collect_examples,
    default_argument,
    load_triples,
    split_triples,
    training_examples,
)
from graphinv.lexical.words import as_vectors
from graphinv.progress import log
from graphinv.threads import resolve_workers

_RIVALS = 10


def ranking_accuracy(
    matrices: Mapping[str, Ensemble],
    triples: Any,
    vectors: Any,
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
    table = load_triples(triples, argument)
    argument = argument or default_argument(table)
    words = table[SLOTS[argument][0]]
    known = np.all([words.isin(ensemble.labels or []) for ensemble in matrices.values()], axis=0)
    if not known.any():
        raise InputError(f"no {words.name} of the triples has a matrix in every ensemble")
    examples = collect_examples(table[known], vectors, None, argument, min_count=0)
    truth = examples.pairs[:, 1]
    if len(examples.contexts) < 2:
        raise InputError("ranking needs triples with at least two different contexts")
    random, shape = np.random.default_rng(seed), (len(truth), _RIVALS)
    rivals = random.choice(truth, shape), random.integers(len(examples.contexts), size=shape)
    rows = []
    for ensemble in matrices.values():
        images = _images(ensemble, examples)
        wins, uniform_wins = (_wins(images, examples.contexts, truth, drawn) for drawn in rivals)
        rows.append((wins.mean(), wins.std() / len(wins) ** 0.5, uniform_wins.mean(), len(truth)))
    index = pd.Index(list(matrices), name="matrices")
    return pd.DataFrame(rows, index, ["accuracy", "sem", "uniform", "triples"])


def compare_constructions(
    triples: Any,
    vectors: Any,
    *,
    argument: str | None = None,
    held_out: float = 0.1,
    min_count: int = MIN_COUNT,
    workers: int | None = None,
    **training: Any,
) -> pd.DataFrame:
    """The `ranking_accuracy` of each construction, learnt without the triples that test it.

    ``blind`` is one skip-gram matrix for all words: it sees the argument, but not the verb or
    adjective. `training` takes the settings of `skipgram`, whose `seed` also picks the split.
    """
    schedule, vectors = Schedule(**training), as_vectors(vectors)
    train, test = split_triples(load_triples(triples, argument), held_out, schedule.seed)
    log.info(f"Learning from {len(train):,} distinct triples, with {len(test):,} held out")
    examples = training_examples(train, vectors, None, argument, min_count)
    trainer = Trainer(examples, schedule)
    trained = trainer.train(resolve_workers(workers))
    blind = np.broadcast_to(trainer.shared_matrix(schedule.epochs), trained.shape)
    matrices = {
        "skipgram": Ensemble(trained, examples.words),
        "regression": ridge_fits(examples),
        "kronecker": kronecker_sums(examples),
        "blind": Ensemble(blind, examples.words),
    }
    return ranking_accuracy(matrices, test, vectors, argument=argument, seed=schedule.seed)


def _images(ensemble: Ensemble, examples: Examples) -> np.ndarray:
    """M x for every pair."""
    if ensemble.D != examples.D:
        raise InputError(
            f"matrices of D = {ensemble.D} cannot act on vectors of length {examples.D}"
        )
    images = examples.arguments[examples.pairs[:, 0]]
    for word, span in zip(examples.words, examples.spans(), strict=True):
        images[span] = images[span] @ ensemble[word].T
    return images


def _wins(
    images: np.ndarray, contexts: np.ndarray, truth: np.ndarray, rivals: np.ndarray
) -> np.ndarray:
    """For each triple, the share of its rivals that it beats. The true word is no rival."""
    own, *others = (np.einsum("ij,ij->i", images, contexts[rows]) for rows in (truth, *rivals.T))
    distinct = np.count_nonzero(truth != rivals.T, axis=0)
    margins = np.sign(own - others).sum(axis=0)
    return (1 + margins[distinct > 0] / distinct[distinct > 0]) / 2
