"""Which word of a pair is the hypernym, from a table or from WordNet."""

from collections import defaultdict
from functools import cache
from os import PathLike
from pathlib import Path

import pandas as pd

from graphinv import io
from graphinv.errors import InputError
from graphinv.io.sheets import TableLike
from graphinv.lexical.relations.pairs import HYPERNYMS, UNDIRECTED, relation_members

_HYPERNYM_POINTERS = {"@", "@i"}


def wordnet_hypernyms(
    pairs: TableLike, folder: str | PathLike[str], part_of_speech: str = "verb"
) -> pd.DataFrame:
    """Direct pairs of words by WordNet, as a table with the columns ``hyponym`` and ``hypernym``.

    A word is a hypernym of another if any of its senses lies above any sense of the other, at any
    distance. Pairs that go both ways or neither way are left out; ``attrs`` has their counts.
    Where `pairs` has relations, only its HYPER/HYPONYMS count. `folder` holds WordNet's database
    files, such as ``data.verb``.
    """
    words = io.load_pairs(pairs)
    if "relation" in words:
        words = words.iloc[relation_members(words["relation"]).get(HYPERNYMS, [])]
    senses, parents = _read_synsets(Path(folder) / f"data.{part_of_speech.lower()}")

    @cache
    def above(word: str) -> set[str]:
        reached: set[str] = set()
        frontier = set(senses.get(word, ()))
        while frontier:  # each synset is entered once, because the verb hierarchy has a cycle
            frontier = {parent for sense in frontier for parent in parents[sense]} - reached
            reached |= frontier
        return reached

    directed, left_out = [], dict.fromkeys(UNDIRECTED, 0)
    for first, second in zip(words["first"].tolist(), words["second"].tolist(), strict=True):
        one, other = _lemma(first), _lemma(second)
        upward = not above(one).isdisjoint(senses.get(other, ()))
        downward = not above(other).isdisjoint(senses.get(one, ()))
        if upward == downward:
            left_out["both_ways" if upward else "neither_way"] += 1
        else:
            directed.append((first, second) if upward else (second, first))
    table = pd.DataFrame(directed, columns=["hyponym", "hypernym"])
    table.attrs.update(left_out)
    return table


def _lemma(word: str) -> str:
    return word.lower().replace(" ", "_")


def _read_synsets(path: Path) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """The synsets of each word and the hypernyms of each synset, from a wndb(5) data file."""
    if not path.is_file():
        raise InputError(f"{path.parent} has no {path.name}; give WordNet's database folder")
    senses: dict[str, list[str]] = defaultdict(list)
    parents: dict[str, list[str]] = defaultdict(list)
    for number, line in enumerate(path.read_text("latin-1").splitlines(), 1):
        if not line or line.startswith(" "):  # the licence
            continue
        try:
            synset, _, _, word_count, *fields = line.split()
            words_end = 2 * int(word_count, 16)
            pointers = fields[words_end + 1 :]
            for start in range(0, 4 * int(fields[words_end]), 4):
                if pointers[start] in _HYPERNYM_POINTERS:
                    parents[synset].append(pointers[start + 1])
        except (ValueError, IndexError):
            raise InputError(f"{path}, line {number}: not a WordNet synset") from None
        for word in fields[:words_end:2]:
            senses[_lemma(word)].append(synset)
    return senses, parents
