"""Which word of a pair is the hypernym, by WordNet."""

from collections import defaultdict
from functools import cache
from pathlib import Path

import networkx as nx
import pandas as pd

from graphinv import io
from graphinv.errors import InputError
from graphinv.io.files import PathLike
from graphinv.io.sheets import TableLike
from graphinv.lexical.relations.pairs import HYPERNYMS, relation_members


def wordnet_hypernyms(
    pairs: TableLike, folder: PathLike, part_of_speech: str = "verb"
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
    senses, upward = _read_synsets(Path(folder) / f"data.{part_of_speech.lower()}")
    above = cache(lambda sense: nx.descendants(upward, sense))

    def lies_below(word: str, other: str) -> bool:
        return any(above(sense) & senses[_lemma(other)] for sense in senses[_lemma(word)])

    directed, left_out = [], {"both_ways": 0, "neither_way": 0}
    for first, second in zip(words["first"], words["second"], strict=True):
        if (rises := lies_below(first, second)) == lies_below(second, first):
            left_out["both_ways" if rises else "neither_way"] += 1
        else:
            directed.append((first, second) if rises else (second, first))
    table = pd.DataFrame(directed, columns=["hyponym", "hypernym"])
    table.attrs.update(left_out)
    return table


def _lemma(word: str) -> str:
    return word.lower().replace(" ", "_")


def _read_synsets(path: Path) -> tuple[dict[str, set[str]], nx.DiGraph]:
    """The synsets of each word, and an edge from each to its hypernyms, from a wndb(5) file."""
    if not path.is_file():
        raise InputError(f"{path.parent} has no {path.name}; give WordNet's database folder")
    senses, upward = defaultdict(set), nx.DiGraph()
    for number, line in enumerate(path.read_text("latin-1").splitlines(), 1):
        if not line or line.startswith(" "):  # the licence
            continue
        try:
            synset, _, _, word_count, *fields = line.split()
            end = 2 * int(word_count, 16)
            pointers = [
                (fields[end + 4 * i + 1], fields[end + 4 * i + 2]) for i in range(int(fields[end]))
            ]
        except (ValueError, IndexError):
            raise InputError(f"{path}, line {number}: not a WordNet synset") from None
        upward.add_node(synset)
        upward.add_edges_from((synset, target) for kind, target in pointers if kind in ("@", "@i"))
        for word in fields[:end:2]:
            senses[_lemma(word)].add(synset)
    return senses, upward
