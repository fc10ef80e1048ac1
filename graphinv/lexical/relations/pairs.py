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
from graphinv.lexical.relations.jackknife import WordJackknife
from graphinv.lexical.triples import ADJECTIVES, ALIASES, VERBS
from graphinv.lexical.words import find_rows

ANTONYMS, NONE, SYNONYMS = ORDER = "ANTONYMS", "NONE", "SYNONYMS"
HYPERNYMS, COHYPONYMS = "HYPER/HYPONYMS", "COHYPONYMS"
# The paper's relations, and their other names in capitals, without punctuation or a final S.
RELATIONS = {
    ANTONYMS: "ANT|ANTONYMY?",
    NONE: "NONE|UNRELATED|NOREL",
    SYNONYMS: "SYN|SYNONYMY?",
    HYPERNYMS: "HYPERHYPONYM|(HYPER|HYPO)(NYMY?)?",
    COHYPONYMS: "COORD|COORDINATE|COHYPO?|COHYPONYMY?",
}
# The classes of each task, in the paper's order of rising cosine. A class joins relations.
TASKS = {
    "syn_vs_ant": [[ANTONYMS], [SYNONYMS]],
    "three_way": [[ANTONYMS], [NONE], [SYNONYMS]],
    "syn_vs_rest": [[ANTONYMS, NONE], [SYNONYMS]],
    "hyper_vs_cohyponym": [[HYPERNYMS], [COHYPONYMS]],
}
SPLITS, TRAINING_SHARE = 20, 0.65

_DIRECTIONS = {
    "hyponym": ["hyponyms", "hypo", "child", "specific", "narrower", "subordinate", "troponym"],
    "hypernym": ["hypernyms", "hyper", "parent", "general", "broader", "superordinate"],
}


class MatchedPairs:
    """The pairs of a table from `load_pairs` whose two words are both among `labels`.

    Attributes:
        words: The rows of the two words of each pair, (2, pairs).
        members: The positions of the pairs of each relation.
        ratings: The rating of each pair, or NaN.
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
        self.seed = seed
        index = {label: row for row, label in enumerate(labels)}
        self.words, found, self.coverage = _matched(table[["first", "second"]], index)
        if not found.any():
            raise InputError(
                f"none of the {len(table):,} pairs has both words among the labels, which are "
                f"{listing(index, 3)}; the pairs have {listing(self.coverage['missing_words'], 3)}"
            )
        used = table.reindex(columns=["relation", "rating"])[found]
        self.members, self.ratings = relation_members(used["relation"]), used["rating"].to_numpy()
        if not self.members and np.isnan(self.ratings).all():
            raise InputError("the pairs have neither relations nor ratings, so nothing to test")
        self.coverage["without_relation"] = len(used) - sum(map(len, self.members.values()))
        self.jackknife = WordJackknife(self.words)

        self.counts = None if counts is None else _word_counts(counts, index)
        self.directed = None
        if hypernyms is not None:
            self.directed, self.coverage["hypernyms"] = _directed(hypernyms, index)

    def of(self, relations: Sequence[str]) -> np.ndarray:
        """The positions of the pairs that have any of these relations."""
        return np.concatenate([self.members.get(name, np.empty(0, int)) for name in relations])

    @cached_property
    def splits(self) -> dict[str, list[np.ndarray]]:
        """The training and the test positions of each relation, with a row for each split."""
        splits = {}
        for number, name in enumerate(RELATIONS):
            members, random = self.of([name]), np.random.default_rng([self.seed, number])
            shuffled = random.permuted(np.tile(members, (SPLITS, 1)), axis=1)
            splits[name] = np.hsplit(shuffled, [round(TRAINING_SHARE * len(members))])
        return splits

    def __str__(self) -> str:
        """How many pairs were used, and why the others were not."""
        parts = [_use(self.coverage, "pairs")]
        if self.members and self.coverage["without_relation"]:
            parts.append(f"{self.coverage['without_relation']:,} with no relation")
        if self.directed is not None:
            parts.append(_use(self.coverage["hypernyms"], "hypernym pairs"))
        return "; ".join(parts)


def relation_members(relations: pd.Series) -> dict[str, np.ndarray]:
    """The positions of each relation's pairs: the paper's relations first, and no empty ones."""
    names = relations.map({text: _relation_name(text) for text in relations.dropna().unique()})
    groups = names.groupby(names, sort=False).indices
    return {name: groups[name] for name in [*RELATIONS, *groups] if name and name in groups}


def _relation_name(text: str) -> str:
    stem = re.sub(r"[\s/_-]|S$", "", text.strip())
    known = (name for name, others in RELATIONS.items() if re.fullmatch(others, stem))
    return next(known, text.strip())


def _matched(
    table: pd.DataFrame, index: dict[str, int]
) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """The rows of the pairs that have both words, which pairs those are, and the coverage."""
    rows = np.array([find_rows(index, column) for _, column in table.items()])
    found = rows.min(axis=0) >= 0
    missing = sorted(set(table[~found].to_numpy()[rows.T[~found] < 0]))
    counts = {"total": len(table), "used": int(found.sum()), "missing": int(np.sum(~found))}
    return rows[:, found], found, counts | {"missing_words": missing}


def _directed(hypernyms: TableLike, index: dict[str, int]) -> tuple[np.ndarray, dict[str, Any]]:
    """The rows of hyponyms and their hypernyms, and a coverage with what WordNet left out."""
    if isinstance(hypernyms, pd.DataFrame) and "both_ways" in hypernyms.attrs:
        table, left_out = hypernyms, hypernyms.attrs["both_ways"] + hypernyms.attrs["neither_way"]
    else:
        table = io.read_table(hypernyms, dict.fromkeys(_DIRECTIONS, str), aliases=_DIRECTIONS)
        left_out = 0
    rows, _, coverage = _matched(table[list(_DIRECTIONS)], index)
    return rows, coverage | {"total": len(table) + left_out, "undirected": left_out}


def _use(coverage: dict[str, Any], kind: str) -> str:
    parts = [f"{coverage['used']:,} of {coverage['total']:,} {kind} used"]
    if words := listing(coverage["missing_words"]):
        parts.append(f"{coverage['missing']:,} with a missing word: {words}")
    if coverage.get("undirected"):
        parts.append(f"{coverage['undirected']:,} with no single direction")
    return "; ".join(parts)


def _word_counts(counts: TableLike, index: dict[str, int]) -> np.ndarray:
    """The total count of each label, or NaN, from a mapping, or a table of words or of triples."""
    if isinstance(counts, Mapping | pd.Series) and np.isscalar(counts.get("count", 0)):
        counts = list(counts.items())
    layouts = [VERBS, ADJECTIVES, {"word": str, "count": float}]
    table = io.read_table(counts, layouts, aliases=ALIASES | {"word": ["verb", "label", "lemma"]})
    rows = find_rows(index, table.filter(["verb", "adjective", "word"]).iloc[:, 0])
    if rows.max() < 0:
        raise InputError(f"the counts have none of the labels {listing(index, 3)}")
    return table["count"].groupby(rows).sum().reindex(range(len(index))).to_numpy()
