"""From triples to verb matrices, to their Gaussianity, to the lexical tasks, for each construction.

    python examples/triples_to_relations.py [TRIPLES VECTORS PAIRS [HYPERNYMS]]

PAIRS is a table of related verbs, such as SimVerb-3500. HYPERNYMS is a table of hyponym and
hypernym. With no files, a toy language stands in.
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
directions = {"hypernyms": sys.argv[4], "counts": triples} if len(sys.argv) > 4 else {}

held_out = compare_constructions(triples, vectors)["accuracy"]
columns = {}
for construction in kronecker, regression, skipgram:
    verbs = construction(triples, vectors)
    verdict = wick.gaussianity(verbs, "pimo15").attrs["verdict"]
    report = relations(verbs, pairs, **directions)
    columns[construction.__name__] = {
        "held-out ranking": held_out[construction.__name__],
        "departure explained by mean and covariance": verdict["explained"],
        **report.means["mean"].add_prefix("mean cosine, "),
        "p of ANTONYMS < NONE < SYNONYMS": report.ordered_p,
        "synonym against antonym": report.tasks.loc["syn_vs_ant", "split_mean"],
        "its standard error": report.tasks.loc["syn_vs_ant", "error"],
        **(report.hypernyms["longer"].add_prefix("hypernym longer, ") if directions else {}),
    }
    print(f"{construction.__name__}, {len(verbs):,} verbs: {verdict}\n")
print(pd.DataFrame(columns, dtype=float).round(3))
print(f"\nOne matrix for all verbs ranks {held_out['blind']:.3f} of the held-out triples rightly.")
