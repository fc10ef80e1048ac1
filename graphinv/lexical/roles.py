"""Agent and patient as transformations: ``V(noun) + T1 V(verb)`` and ``V(noun) + T2 V(verb)``."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from graphinv._support.messages import listing
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.geometry import unit_rows
from graphinv.io.sheets import TableLike
from graphinv.lexical.analogies import nearest_words
from graphinv.lexical.ridge import Ridge, best_penalty
from graphinv.lexical.triples import load_triples, split_triples
from graphinv.lexical.words import (
    VectorsLike,
    as_vectors,
    distinct_rows,
    find_rows,
    gather,
    require_rows,
)

ROLES = ("agent", "patient")

_COLUMNS = ("subject", "verb", "object")
_COMMON = 5  # distinct triples, for a noun to be offered as a neighbour
_ENOUGH_NEIGHBOURS = 1000


class Roles:
    """The transformations T1 and T2, fitted to a table of (subject, verb, object).

    ``T1 V(verb)`` is the ridge regression estimate of the verb's typical subject, and
    ``T2 V(verb)`` that of its typical object. Nouns are measured from their mean. A mean over many
    nouns is short, so one `gain` stretches both matrices until their images are as long as a noun.

    Attributes:
        transformations: T1 and T2, labelled ``agent`` and ``patient``.
        nouns: The subjects and objects that can be neighbours, measured from `centre`.
    """

    def __init__(
        self, triples: TableLike, vectors: VectorsLike, *, penalty: float | None = None
    ) -> None:
        self.vectors = as_vectors(vectors)
        subjects, verbs, objects = self._distinct_rows(triples)
        rows, nouns = np.unique([subjects, objects], return_inverse=True)
        verb_rows, verbs = np.unique(verbs, return_inverse=True)
        points, verb_vectors = gather(self.vectors, rows), gather(self.vectors, verb_rows)
        weights = [_weights(verbs, fillers, len(rows)) for fillers in nouns.reshape(2, -1)]

        noun_weights = weights[0].sum(axis=0) + weights[1].sum(axis=0)
        self.centre = np.average(points, axis=0, weights=noun_weights)
        points -= self.centre
        spread = (points.T * noun_weights) @ points / noun_weights.sum()
        self._precision = np.linalg.pinv(spread, 1e-10, hermitian=True)
        self._typical = [np.average(points, axis=0, weights=role.sum(axis=0)) for role in weights]

        # A verb's weighted mean stands for all its rows, so whole verbs are left out in turn.
        roots = [np.sqrt(role.sum(axis=1))[:, None] for role in weights]
        inputs = [verb_vectors * root for root in roots]
        problems = [
            Ridge(x, role @ points / root)
            for x, role, root in zip(inputs, weights, roots, strict=True)
        ]
        self.penalty = best_penalty(problems, np.vstack(inputs)) if penalty is None else penalty
        matrices = np.array([problem.solve(self.penalty) for problem in problems])
        images = sum(np.sum((x @ T.T) ** 2) for x, T in zip(inputs, matrices, strict=True))
        if not images > 0:
            raise InputError("the triples show no difference between nouns to fit the roles to")
        self.gain = float(np.sqrt(np.trace(spread) * noun_weights.sum() / images))
        self.transformations = Ensemble(self.gain * matrices, ROLES)

        uses = np.bincount(nouns.ravel())
        offered = uses >= (_COMMON if np.sum(uses >= _COMMON) >= _ENOUGH_NEIGHBOURS else 1)
        self.nouns = Vectors(points[offered], [self.vectors.labels[row] for row in rows[offered]])

    def apply(self, noun: str, verb: str, role: str) -> np.ndarray:
        """``V(noun) + T V(verb)``: "the man that killed" as agent, "that was killed" as patient."""
        if role not in ROLES:
            raise InputError(f"got the role {role!r}; expected one of {listing(ROLES)}")
        head, action = gather(self.vectors, require_rows(self.vectors, [noun, verb]))
        return head - self.centre + self.transformations[role] @ action

    def neighbors(self, noun: str, verb: str, *, top: int = 10) -> pd.DataFrame:
        """The nouns nearest to `noun` as the agent of `verb`, and as its patient."""
        own = [row for row in find_rows(self.nouns.index, [noun, verb]) if row >= 0]
        tables = {
            role: nearest_words(self.nouns, self.apply(noun, verb, role), top, own)
            for role in ROLES
        }
        return pd.concat(tables, names=["role"])

    def sentence(self, subject: str, verb: str, object: str) -> np.ndarray:
        """``(V(subject) + T1 V(verb)) (x) (V(object) + T2 V(verb))``, a D x D matrix.

        The sum of the two factors is the same for "john has dog" and "dog has john". Their outer
        product keeps the agent in the row index and the patient in the column index.
        """
        return np.outer(self.apply(subject, verb, "agent"), self.apply(object, verb, "patient"))

    def sentences(self, triples: Sequence[str | Sequence[str]]) -> Ensemble:
        """The `sentence` of each triple, or each text of three words, as a labelled ensemble."""
        words = _three_words(triples)
        return Ensemble([self.sentence(*triple) for triple in words], map(" ".join, words))

    def preference(self, subject: str, verb: str, object: str) -> float:
        """The log odds that `subject` is the agent and `object` the patient, and not the reverse.

        It is ``(s - o) . C^-1 (T1 - T2) v / gain``, as nouns that scatter about the typical subject
        and object with their covariance C would give.
        """
        s, v, o = gather(self.vectors, require_rows(self.vectors, [subject, verb, object]))
        return float(self._log_odds(s - o, *(T @ v for T in self.transformations)) / self.gain)

    def compare(self, triples: Sequence[str | Sequence[str]]) -> pd.DataFrame:
        """Each sentence's `preference`, and its cosine with the first, by sum and by product."""
        words = _three_words(triples)
        sums = [self.apply(s, v, "agent") + self.apply(o, v, "patient") for s, v, o in words]
        products = [self.sentence(*triple).ravel() for triple in words]
        columns = {"preference": np.array([self.preference(*triple) for triple in words])}
        for name, units in ("sum", unit_rows(sums)), ("product", unit_rows(products)):
            columns[name] = units @ units[0]
        return pd.DataFrame(columns, pd.Index(map(" ".join, words), name="sentence"))

    def accuracy(self, triples: TableLike) -> pd.DataFrame:
        """How often the true order of these triples is preferred to the swapped one.

        ``blind`` uses the typical subject and object of all verbs. ``addition`` has the identity
        for both T1 and T2, and so ties. A tie counts one half.
        """
        rows = self._distinct_rows(triples)
        s, v, o = gather(self.vectors, rows[:, rows[0] != rows[2]])
        if not len(v):
            raise InputError("every triple has one word as its subject and its object")
        expected = {
            "transformations": [v @ T.T for T in self.transformations],
            "blind": self._typical,
            "addition": [v, v],
        }
        odds = pd.DataFrame({name: self._log_odds(s - o, *pair) for name, pair in expected.items()})
        table = ((1 + np.sign(odds)) / 2).agg(["mean", "sem"]).T
        table = table.rename(columns={"mean": "accuracy"}).assign(triples=len(v))
        return table.rename_axis("composition")

    def _distinct_rows(self, triples: TableLike) -> np.ndarray:
        return distinct_rows(load_triples(triples, "object"), _COLUMNS, self.vectors)

    def _log_odds(
        self, differences: np.ndarray, agents: np.ndarray, patients: np.ndarray
    ) -> np.ndarray:
        return np.sum(differences @ self._precision * (agents - patients), axis=-1)


def role_accuracy(
    triples: TableLike,
    vectors: VectorsLike,
    *,
    held_out: float = 0.1,
    penalty: float | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """`Roles.accuracy` on a share of the distinct triples, with the roles fitted to the rest."""
    train, test = split_triples(triples, held_out, seed)
    return Roles(train, vectors, penalty=penalty).accuracy(test)


def _three_words(triples: Sequence[str | Sequence[str]]) -> list[Sequence[str]]:
    words = [triple.split() if isinstance(triple, str) else triple for triple in triples]
    for triple in words or [[]]:
        if len(triple) != 3:
            raise InputError(f"got {' '.join(triple)!r}; expected a subject, a verb and an object")
    return words


def _weights(verbs: np.ndarray, nouns: np.ndarray, noun_count: int) -> csr_array:
    """For each verb and noun, the root of their number of triples, or pronouns would rule."""
    return csr_array((np.ones(len(verbs)), (verbs, nouns)), (verbs.max() + 1, noun_count)).sqrt()
