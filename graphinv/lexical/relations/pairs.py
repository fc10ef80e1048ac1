"""Tables of word pairs, matched to the rows of an ensemble."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from graphinv.ensemble import listing
from graphinv.errors import InputError
from graphinv.lexical.relations.divide import random_splits

ANTONYMS, NONE, SYNONYMS = "ANTONYMS", "NONE", "SYNONYMS"
HYPERNYMS, COHYPONYMS = "HYPER/HYPONYMS", "COHYPONYMS"
RELATIONS = (ANTONYMS, NONE, SYNONYMS, HYPERNYMS, COHYPONYMS)
UNDIRECTED = ("both_ways", "neither_way")  # the counts of pairs that WordNet cannot direct

# The classes of each task, in the paper's order of rising cosine. A class joins relations.
TASKS = {
    "syn_vs_ant": ((ANTONYMS,), (SYNONYMS,)),
    "three_way": ((ANTONYMS,), (NONE,), (SYNONYMS,)),
    "syn_vs_rest": ((ANTONYMS, NONE), (SYNONYMS,)),
    "hyper_vs_cohyponym": ((HYPERNYMS,), (COHYPONYMS,)),
}


def relation_name(text: str) -> str:
    """The name of a relation as SimVerb spells it, whatever its case, hyphens and number.

    >>> relation_name("Co-hyponym"), relation_name("entails")
    ('COHYPONYMS', 'ENTAILS')
    """
    name = text.strip().upper()
    return next((known for known in RELATIONS if _stem(known) == _stem(name)), name)


def _stem(name: str) -> str:
    return re.sub(r"[\s/_-]", "", name).removesuffix("S")


def pair_table(pairs: Any, words: Sequence[str], more: Sequence[str] = ()) -> pd.DataFrame:
    """A DataFrame that has the columns `words`, or rows of `words` and then `more` made one."""
    if not isinstance(pairs, pd.DataFrame):
        if isinstance(pairs, str) or not hasattr(pairs, "__iter__"):
            raise InputError(f"expected a table of pairs, not {pairs!r}; load a file first")
        pairs = pd.DataFrame(pairs).rename(columns=dict(enumerate([*words, *more])))
        if pairs.columns.empty:
            pairs = pd.DataFrame(columns=words)
    if absent := [name for name in words if name not in pairs.columns]:
        raise InputError(
            f"the pairs have no column {listing(absent)}; they have {listing(pairs.columns)}"
        )
    return pairs


def word_rows(columns: pd.DataFrame, labels: Sequence[str] | None) -> tuple[np.ndarray, list[str]]:
    """The row of the words in two columns, as (2, pairs) with -1 for none, and the words with none.

    A word that is not a label takes the one label that differs from it only in letter case.
    """
    if labels is None:
        raise InputError("the matrices have no labels, so no word can be found among them")
    exact = {label: row for row, label in enumerate(labels)}
    spellings = Counter(label.casefold() for label in labels)
    folded = {w.casefold(): row for w, row in exact.items() if spellings[w.casefold()] == 1}
    both = pd.concat([column for _, column in columns.items()], ignore_index=True)
    codes, distinct = pd.factorize(both, use_na_sentinel=False)
    words = [str(word) for word in distinct.tolist()]
    rows = np.array([exact.get(word, folded.get(word.casefold(), -1)) for word in words], int)
    missing = sorted(word for word, row in zip(words, rows, strict=True) if row < 0)
    return rows[codes].reshape(2, len(columns)), missing


class MatchedPairs:
    """The pairs whose two words are both among `labels`, as row numbers.

    Attributes:
        first, second: The rows of the two words of each pair.
        members: The positions of the pairs of each relation.
        directed: The rows of hyponyms and of their hypernyms, (2, pairs), if there are any.
        coverage: How many pairs came, how many were used, and which words were missing.
    """

    def __init__(
        self, pairs: Any, labels: Sequence[str] | None, hypernyms: Any = None, seed: int = 0
    ) -> None:
        table = pair_table(pairs, ["first", "second"], ["relation", "rating"])
        if not len(table):
            raise InputError("the table has no pairs")
        rows, missing = word_rows(table[["first", "second"]], labels)
        self.labels, self.seed = list(labels or ()), seed
        found = (rows >= 0).all(axis=0)
        if not found.any():
            raise InputError(
                f"none of the {len(table):,} pairs has both words among the labels: the pairs "
                f"have {listing(missing, 3)}, and the labels are {listing(self.labels, 3)}"
            )
        self.first, self.second = rows[:, found]
        self.members = relation_members(table["relation"][found]) if "relation" in table else {}
        self.ratings = np.full(len(self.first), np.nan)
        if "rating" in table:
            self.ratings = _numbers(table["rating"])[found]
        if not self.members and np.isnan(self.ratings).all():
            raise InputError("the pairs have neither relations nor ratings, so nothing to test")
        self.coverage: dict[str, Any] = {
            "total": len(table),
            "used": len(self.first),
            "missing": len(table) - len(self.first),
            "missing_words": missing,
            "without_relation": len(self.first) - sum(map(len, self.members.values())),
        }

        self.directed: np.ndarray | None = None
        if hypernyms is not None:
            names = ["hyponym", "hypernym"]
            directions = pair_table(hypernyms, names)
            rows, missing = word_rows(directions[names], labels)
            self.directed = rows[:, (rows >= 0).all(axis=0)]
            self.coverage["hypernyms"] = {
                "missing": rows.shape[1] - self.directed.shape[1],
                "missing_words": missing,
                "undirected": sum(directions.attrs.get(key, 0) for key in UNDIRECTED),
            }

    @cached_property
    def splits(self) -> dict[str, list[np.ndarray]]:
        """The training and test positions of each relation, the same in every task."""
        return {
            name: random_splits(self.members[name], np.random.default_rng([self.seed, number]))
            for number, name in enumerate(RELATIONS)
            if name in self.members
        }

    @cached_property
    def rated(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the pairs that have a rating, and the centred ranks of the ratings."""
        positions = np.flatnonzero(~np.isnan(self.ratings))
        return positions, centered_ranks(self.ratings[positions])

    def empty_classes(self, task: str) -> list[str]:
        """The classes of a task that have no pairs."""
        return [" or ".join(names) for names in TASKS[task] if not self.members.keys() & names]


def centered_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks less their mean, with ties sharing the average rank."""
    _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - sizes / 2)[group] - len(values) / 2


def relation_members(relations: pd.Series) -> dict[str, np.ndarray]:
    """The positions of each relation's pairs: the paper's relations first, and no empty ones."""
    codes, spellings = pd.factorize(relations)
    names = [relation_name(str(spelling)) for spelling in spellings.tolist()]
    numbers = {name: number for number, name in enumerate(dict.fromkeys([*RELATIONS, *names]))}
    # The code -1, for an empty cell, picks the -1 at the end.
    relation = np.array([*map(numbers.get, names), -1])[codes]
    order = np.argsort(relation, kind="stable").astype(np.int32)
    _, *groups = np.split(order, np.searchsorted(relation[order], np.arange(len(numbers))))
    return {name: group for name, group in zip(numbers, groups, strict=True) if name and len(group)}


def _numbers(ratings: pd.Series) -> np.ndarray:
    try:
        return ratings.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"ratings must be numbers: {error}") from None
