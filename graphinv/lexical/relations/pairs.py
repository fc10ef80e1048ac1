"""Tables of word pairs, matched to the rows of an ensemble."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from graphinv import io
from graphinv._support.messages import listing
from graphinv.errors import InputError
from graphinv.lexical.relations.divide import random_splits
from graphinv.lexical.tables import as_table
from graphinv.lexical.words import find_rows, missing_words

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

_RELATION_ALIASES = {
    "SYN": SYNONYMS,
    "SYNONYMY": SYNONYMS,
    "ANT": ANTONYMS,
    "ANTONYMY": ANTONYMS,
    "UNRELATED": NONE,
}
_HYPERNYM_ALIASES = {
    "hyponym": ["hyponyms", "hypo", "child", "specific", "narrower", "subordinate", "troponym"],
    "hypernym": ["hypernyms", "hyper", "parent", "general", "broader", "superordinate"],
}


def relation_name(text: str) -> str:
    """The name of a relation as SimVerb spells it, whatever its case, hyphens and number.

    Examples:
        >>> relation_name("Co-hyponym"), relation_name("syn"), relation_name("entails")
        ('COHYPONYMS', 'SYNONYMS', 'ENTAILS')
    """
    name = text.strip().upper()
    name = _RELATION_ALIASES.get(name, name)
    return next((known for known in RELATIONS if _stem(known) == _stem(name)), name)


def _stem(name: str) -> str:
    return re.sub(r"[\s/_-]", "", name).removesuffix("S")


def pair_table(pairs: Any) -> pd.DataFrame:
    """The columns ``first`` and ``second``, and any ``relation`` and ``rating``.

    `pairs` is a file, a DataFrame, or rows of two words with a relation, a rating or both.
    """
    if isinstance(pairs, str | os.PathLike):
        return io.load_pairs(pairs)
    more: dict[str, type] = {"relation": str, "rating": float}
    if isinstance(pairs, list | tuple) and any(
        isinstance(x, Real) for r in pairs[:1] for x in r[2:3]
    ):
        more = dict(reversed(more.items()))
    return as_table(pairs, {"first": str, "second": str} | more, optional=[*more], blank=[*more])


def hypernym_table(hypernyms: Any) -> pd.DataFrame:
    """The columns ``hyponym`` and ``hypernym`` of a file or DataFrame, or rows in that order."""
    if isinstance(hypernyms, pd.DataFrame) and UNDIRECTED[0] in hypernyms.attrs:
        return hypernyms  # WordNet may have directed no pair
    return as_table(hypernyms, {"hyponym": str, "hypernym": str}, aliases=_HYPERNYM_ALIASES)


def _word_rows(table: pd.DataFrame, index: dict[str, int]) -> tuple[np.ndarray, list[str]]:
    """The row of each word, as (columns, pairs) with -1 for none, and the words with none."""
    rows = {name: find_rows(index, column) for name, column in table.items()}
    return np.array(list(rows.values())), sorted(missing_words(table, rows))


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
        if labels is None:
            raise InputError("the matrices have no labels, so no word can be found among them")
        self.labels, self.seed = list(labels), seed
        table, index = pair_table(pairs), {label: row for row, label in enumerate(labels)}
        rows, missing = _word_rows(table[["first", "second"]], index)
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
            self.ratings = table["rating"].to_numpy()[found]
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
            directions = hypernym_table(hypernyms)
            rows, missing = _word_rows(directions, index)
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
    relation = np.array([numbers[name] for name in names], int)[codes]
    order = np.argsort(relation, kind="stable").astype(np.int32)
    _, *groups = np.split(order, np.searchsorted(relation[order], np.arange(len(numbers))))
    return {name: group for name, group in zip(numbers, groups, strict=True) if name and len(group)}
