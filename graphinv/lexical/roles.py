"""Composition by transformations: agent and patient, and function application."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from graphinv import io
from graphinv._support.messages import listing
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.geometry import nearest, unit_rows
from graphinv.io.sheets import TableLike
from graphinv.lexical import words
from graphinv.lexical.ridge import Ridge, best_penalty
from graphinv.lexical.triples import load_triples, split_triples
from graphinv.lexical.words import VectorsLike, as_vectors, gather, look_up, nearest_words

ROLES = ("agent", "patient")
FEWEST_EXAMPLES = 3

_COLUMNS = ("subject", "verb", "object")
_COMMON = 5  # distinct triples, for a noun to be offered as a neighbour
_ENOUGH_NEIGHBOURS = 1000
_LAYOUT: dict[str, type] = {"function": str, "argument": str, "result": str}
_FREEDOMS = (0, 0.1, 0.3, 1)  # The penalty on S - I is that on T, over the square of this.


class Roles:
    """``V(noun) + T1 V(verb)`` and ``V(noun) + T2 V(verb)``, fitted to (subject, verb, object).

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
        table = load_triples(triples, "object")
        subjects, verbs, objects = _distinct_rows(table, _COLUMNS, self.vectors)
        rows, nouns = np.unique([subjects, objects], return_inverse=True)
        verb_rows, verbs = np.unique(verbs, return_inverse=True)
        points, verb_vectors = gather(self.vectors, rows), gather(self.vectors, verb_rows)
        # A verb and a noun weigh as the root of their number of triples, or pronouns would rule.
        ones, shape = np.ones(len(verbs)), (len(verb_rows), len(rows))
        weights = [csr_array((ones, (verbs, role)), shape).sqrt() for role in nouns.reshape(2, -1)]

        noun_weights = weights[0].sum(axis=0) + weights[1].sum(axis=0)
        self.centre = np.average(points, axis=0, weights=noun_weights)
        points -= self.centre
        spread = (points.T * noun_weights) @ points / noun_weights.sum()
        self._precision = np.linalg.pinv(spread, 1e-10, hermitian=True)
        self._typical = [np.average(points, axis=0, weights=role.sum(axis=0)) for role in weights]

        # A verb's weighted mean stands for all its rows, so whole verbs are left out in turn.
        problems = []
        for role in weights:
            root = np.sqrt(role.sum(axis=1))[:, None]
            problems.append(Ridge(verb_vectors * root, role @ points / root))
        inputs = [problem.X for problem in problems]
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
        head, action = look_up(self.vectors, [noun, verb])
        return head - self.centre + self.transformations[role] @ action

    def neighbors(self, noun: str, verb: str, *, top: int = 10) -> pd.DataFrame:
        """The nouns nearest to `noun` as the agent of `verb`, and as its patient."""
        tables = {
            role: nearest_words(self.nouns, self.apply(noun, verb, role), top, [noun, verb])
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
        split = _three_words(triples)
        return Ensemble([self.sentence(*triple) for triple in split], map(" ".join, split))

    def preference(self, subject: str, verb: str, object: str) -> float:
        """The log odds that `subject` is the agent and `object` the patient, and not the reverse.

        It is ``(s - o) . C^-1 (T1 - T2) v / gain``, as nouns that scatter about the typical subject
        and object with their covariance C would give.
        """
        s, v, o = look_up(self.vectors, [subject, verb, object])
        return float(self._log_odds(s - o, *(T @ v for T in self.transformations)) / self.gain)

    def compare(self, triples: Sequence[str | Sequence[str]]) -> pd.DataFrame:
        """Each sentence's `preference`, and its cosine with the first, by sum and by product."""
        split = _three_words(triples)
        sums = [self.apply(s, v, "agent") + self.apply(o, v, "patient") for s, v, o in split]
        products = [self.sentence(*triple).ravel() for triple in split]
        columns = {"preference": np.array([self.preference(*triple) for triple in split])}
        for name, units in ("sum", unit_rows(sums)), ("product", unit_rows(products)):
            columns[name] = units @ units[0]
        return pd.DataFrame(columns, pd.Index(map(" ".join, split), name="sentence"))

    def accuracy(self, triples: TableLike) -> pd.DataFrame:
        """How often the true order of these triples is preferred to the swapped one.

        ``blind`` uses the typical subject and object of all verbs. ``addition`` has the identity
        for both T1 and T2, and so ties. A tie counts one half.
        """
        rows = _distinct_rows(load_triples(triples, "object"), _COLUMNS, self.vectors)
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


class Application:
    """``V(result) ~ T V(function) + S V(argument)``, fitted to (function, argument, result) rows.

    Ridge regression draws T towards 0 and S towards the identity. So a few examples give
    ``V(argument) + T V(function)``, the form of a role, and S departs from that as far as more
    examples support. Leaving out one example at a time decides how far, and the default penalty.

    Attributes:
        transformations: T and S, labelled ``function`` and ``argument``.
    """

    def __init__(
        self, examples: TableLike, vectors: VectorsLike, *, penalty: float | None = None
    ) -> None:
        self.vectors = as_vectors(vectors)
        self._rows = _distinct_rows(io.read_table(examples, _LAYOUT), _LAYOUT, self.vectors)
        functions, arguments, results = gather(self.vectors, self._rows)
        if len(results) < FEWEST_EXAMPLES:
            raise InputError(
                f"got {len(results)} examples whose words all have vectors; "
                f"expected at least {FEWEST_EXAMPLES}"
            )
        fits = {}
        for freedom in _FREEDOMS:
            problem = Ridge(np.hstack([functions, freedom * arguments]), results - arguments)
            chosen = best_penalty([problem], functions) if penalty is None else penalty
            fits[freedom] = problem.left_out_residuals(chosen), problem, chosen
        freedom = min(fits, key=lambda freedom: np.sum(fits[freedom][0] ** 2))
        self._misses, problem, self.penalty = fits[freedom]
        T, change = np.hsplit(problem.solve(self.penalty), 2)
        S = np.eye(len(T)) + freedom * change
        self.transformations = Ensemble([T, S], ["function", "argument"])

    def apply(self, function: str, argument: str) -> np.ndarray:
        """The vector of `function` applied to `argument`."""
        T, S = self.transformations
        f, x = look_up(self.vectors, [function, argument])
        return T @ f + S @ x

    def neighbors(self, function: str, argument: str, *, top: int = 10) -> pd.DataFrame:
        """The words nearest to `function` applied to `argument`, other than those two."""
        result = self.apply(function, argument)
        return nearest_words(self.vectors, result, top, [function, argument])

    def accuracy(self) -> pd.DataFrame:
        """How often an example's result is the nearest word, or among five, when it is left out.

        ``addition`` is ``V(function) + V(argument)``.
        """
        functions, arguments, results = gather(self.vectors, self._rows)
        guesses = {"transformations": results - self._misses, "addition": functions + arguments}
        records = []
        for guess in guesses.values():
            found, _ = nearest(guess, self.vectors.array, 5, exclude=self._rows[:2].T)
            hits = found == self._rows[2][:, None]
            records.append((hits[:, :1].sum() / len(hits), hits.sum() / len(hits), len(hits)))
        index = pd.Index(list(guesses), name="composition")
        return pd.DataFrame(records, index, ["first", "top_5", "examples"])


def _distinct_rows(table: pd.DataFrame, columns: Iterable[str], vectors: Vectors) -> np.ndarray:
    """Where `vectors` has the words of each distinct usable row of a table, as (columns, rows)."""
    rows = {column: words.find_rows(vectors.index, table[column]) for column in columns}
    return pd.DataFrame(rows)[words.usable_rows(table, rows)].drop_duplicates().to_numpy().T


def _three_words(triples: Sequence[str | Sequence[str]]) -> list[Sequence[str]]:
    split = [triple.split() if isinstance(triple, str) else triple for triple in triples]
    for triple in split or [[]]:
        if len(triple) != 3:
            raise InputError(f"got {' '.join(triple)!r}; expected a subject, a verb and an object")
    return split
