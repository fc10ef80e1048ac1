"""Tables of word pairs, matched to the rows of an ensemble."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from graphinv import io
from graphinv._support.messages import listing
from graphinv.errors import InputError
from graphinv.io.sheets import TableLike
from graphinv.lexical.relations.divide import random_splits
from graphinv.lexical.relations.jackknife import WordJackknife
from graphinv.lexical.triples import ADJECTIVES, ALIASES, VERBS
from graphinv.lexical.words import find_rows, missing_words

ANTONYMS, NONE, SYNONYMS = "ANTONYMS", "NONE", "SYNONYMS"
HYPERNYMS, COHYPONYMS = "HYPER/HYPONYMS", "COHYPONYMS"
ORDER = (ANTONYMS, NONE, SYNONYMS)
RELATIONS = (*ORDER, HYPERNYMS, COHYPONYMS)
UNDIRECTED = ("both_ways", "neither_way")  # the counts of pairs that WordNet cannot direct

# The classes of each task, in the paper's order of rising cosine. A class joins relations.
TASKS = {
    "syn_vs_ant": ((ANTONYMS,), (SYNONYMS,)),
    "three_way": ((ANTONYMS,), (NONE,), (SYNONYMS,)),
    "syn_vs_rest": ((ANTONYMS, NONE), (SYNONYMS,)),
    "hyper_vs_cohyponym": ((HYPERNYMS,), (COHYPONYMS,)),
}

_RELATION_ALIASES = {
    SYNONYMS: ["SYN", "SYNONYMY"],
    ANTONYMS: ["ANT", "ANTONYMY"],
    NONE: ["UNRELATED", "NO-REL"],
    HYPERNYMS: ["HYPER", "HYPO", "HYPERNYM", "HYPONYM", "HYPERNYMY", "HYPONYMY"],
    COHYPONYMS: ["COORD", "COORDINATE", "COHYP", "COHYPO", "COHYPONYMY"],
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
    for known, aliases in _RELATION_ALIASES.items():
        if _stem(name) in map(_stem, [known, *aliases]):
            return known
    return name


def _stem(name: str) -> str:
    return re.sub(r"[\s/_-]", "", name).removesuffix("S")


def _hypernym_table(hypernyms: TableLike) -> pd.DataFrame:
    if isinstance(hypernyms, pd.DataFrame) and UNDIRECTED[0] in hypernyms.attrs:
        return hypernyms  # WordNet may have directed no pair
    return io.read_table(hypernyms, {"hyponym": str, "hypernym": str}, aliases=_HYPERNYM_ALIASES)


def _word_counts(counts: TableLike, index: dict[str, int]) -> np.ndarray:
    """The total count of each label, or NaN, from a table of words or of triples."""
    if isinstance(counts, Mapping | pd.Series) and np.isscalar(counts.get("count", 0)):
        counts = list(counts.items())
    layouts = [VERBS, ADJECTIVES, {"word": str, "count": float}]
    table = io.read_table(counts, layouts, aliases=ALIASES | {"word": ["verb", "label", "lemma"]})
    rows = find_rows(index, table.filter(["verb", "adjective", "word"]).iloc[:, 0])
    if rows.max() < 0:
        raise InputError(f"the counts have none of the labels {listing(index, 3)}")
    return table["count"].groupby(rows).sum().reindex(range(len(index))).to_numpy()


def _word_rows(table: pd.DataFrame, index: dict[str, int]) -> tuple[np.ndarray, list[str]]:
    """The row of each word, as (columns, pairs) with -1 for none, and the words with none."""
    rows = {name: find_rows(index, column) for name, column in table.items()}
    return np.array(list(rows.values())), sorted(missing_words(table, rows))


class MatchedPairs:
    """The pairs of a table from `load_pairs` whose two words are both among `labels`.

    Attributes:
        first, second: The rows of the two words of each pair.
        members: The positions of the pairs of each relation.
        directed: The rows of hyponyms and of their hypernyms, (2, pairs), if there are any.
        counts: How often each word occurs, if that is known.
        coverage: How many pairs came, how many were used, and which words were missing.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        labels: Sequence[str] | None,
        hypernyms: "TableLike | None" = None,
        counts: "TableLike | None" = None,
        seed: int = 0,
    ) -> None:
        if labels is None:
            raise InputError("the matrices have no labels, so no word can be found among them")
        if counts is not None and hypernyms is None:
            raise InputError("word counts are the baseline for hypernyms; give hypernyms too")
        self.labels, self.seed = list(labels), seed
        index = {label: row for row, label in enumerate(labels)}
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

        self.jackknife = WordJackknife(self.first, self.second)
        self.counts = None if counts is None else _word_counts(counts, index)
        self.directed: np.ndarray | None = None
        if hypernyms is not None:
            directions = _hypernym_table(hypernyms)
            rows, missing = _word_rows(directions, index)
            self.directed = rows[:, (rows >= 0).all(axis=0)]
            self.coverage["hypernyms"] = {
                "missing": rows.shape[1] - self.directed.shape[1],
                "missing_words": missing,
                "undirected": sum(directions.attrs.get(key, 0) for key in UNDIRECTED),
            }

    def _of(self, relation: str) -> np.ndarray:
        return self.members.get(relation, np.empty(0, np.int32))

    def classes(self, task: str) -> list[np.ndarray]:
        """The positions of the pairs in each class of a task."""
        return [np.concatenate([*map(self._of, names)]) for names in TASKS[task]]

    @cached_property
    def splits(self) -> dict[str, list[np.ndarray]]:
        """The training and the test positions of each relation, with a row for each split."""
        return {
            name: random_splits(self._of(name), np.random.default_rng([self.seed, number]))
            for number, name in enumerate(RELATIONS)
        }

    @cached_property
    def rated(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the pairs that have a rating, and the centred ranks of the ratings."""
        positions = np.flatnonzero(~np.isnan(self.ratings))
        return positions, centered_ranks(self.ratings[positions])

    def __str__(self) -> str:
        """How many pairs were used, and why the others were not."""
        counts, directed = self.coverage, self.coverage.get("hypernyms", {})
        words = [listing(each.get("missing_words", ())) for each in (counts, directed)]
        left_out = [
            (counts["missing"], f"with a missing word: {words[0]}"),
            (counts["without_relation"] if self.members else 0, "with no relation"),
            (directed.get("missing"), f"of the hypernym pairs with a missing word: {words[1]}"),
            (directed.get("undirected"), "of the hypernym pairs with no single direction"),
        ]
        reasons = "".join(f"; {number:,} {reason}" for number, reason in left_out if number)
        return f"{counts['used']:,} of {counts['total']:,} pairs used{reasons}"


def centered_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks less their mean, with ties sharing the average rank."""
    _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - sizes / 2)[group] - len(values) / 2


def relation_members(relations: pd.Series) -> dict[str, np.ndarray]:
    """The positions of each relation's pairs: the paper's relations first, and no empty ones."""
    names = relations.map({text: relation_name(text) for text in relations.dropna().unique()})
    groups = names.groupby(names, sort=False).indices
    return {name: groups[name] for name in [*RELATIONS, *groups] if name and name in groups}
