"""From triples to verb matrices, to their Gaussianity, to the lexical tasks, for each construction.

    python examples/triples_to_relations.py [TRIPLES VECTORS PAIRS]

PAIRS is a table of related verbs, such as SimVerb-3500. With no files, a toy language stands in.
"""

import sys

import numpy as np
import pandas as pd

import graphinv as gi
import wick
from graphinv.lexical import compare_constructions, kronecker, load_triples, regression, skipgram
from graphinv.lexical.relations import relations


def toy_language(families=40, nouns=200, D=12, size=30_000):
    """A verb picks its subjects by a hidden matrix. Synonyms share it, and antonyms negate it."""
    random = np.random.default_rng(0)
    points = random.normal(size=(nouns, D))
    meanings = random.normal(size=(families, 1, D, D)) * np.array([1, 1, -1])[:, None, None]
    meanings = (meanings + 0.3 * random.normal(size=meanings.shape)).reshape(-1, D, D)
    verbs, objects = random.integers(len(meanings), size=size), random.integers(nouns, size=size)
    scores = np.einsum("nij,nj->ni", meanings[verbs], points[objects]) @ points.T / D
    subjects = (2 * scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    triples = [
        (f"n{s}", f"v{v}", f"n{o}") for s, v, o in zip(subjects, verbs, objects, strict=True)
    ]
    pairs = [
        (f"v{verb}", f"v{(verb + step) % len(meanings)}", relation)
        for verb in range(0, len(meanings), 3)
        for step, relation in enumerate(["SYNONYMS", "ANTONYMS", "NONE"], start=1)
    ]
    vectors = gi.Vectors(points, [f"n{row}" for row in range(nouns)])
    return triples, vectors, pd.DataFrame(pairs, columns=["first", "second", "relation"])


if len(sys.argv) > 1:
    triples, vectors, pairs = sys.argv[1], gi.load_vectors(sys.argv[2]), gi.load_pairs(sys.argv[3])
else:
    triples, vectors, pairs = toy_language()
triples = load_triples(triples)

held_out = compare_constructions(triples, vectors)["accuracy"]
columns = {}
for construction in kronecker, regression, skipgram:
    verbs = construction(triples, vectors)
    departures = wick.gaussianity(verbs, gi.observable_set("pimo15"))
    report = relations(verbs, pairs)
    columns[construction.__name__] = {
        "held-out ranking": held_out[construction.__name__],
        "median normalised difference": departures["normalized_difference"].median(),
        "median |z|": departures["z"].abs().median(),
        **report.means["mean"].add_prefix("mean cosine, "),
        "synonym against antonym": report.tasks.loc["syn_vs_ant", "split_mean"],
    }
    print(f"{construction.__name__}, {len(verbs):,} verbs: {departures.attrs['verdict']}\n")
print(pd.DataFrame(columns).round(3))
print(f"\nOne matrix for all verbs ranks {held_out['blind']:.3f} of the held-out triples rightly.")
