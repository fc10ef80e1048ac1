import numpy as np
import pandas as pd
import pytest

import graphinv as gi


@pytest.fixture(scope="session")
def words():
    """Sixty labelled matrices. Word 2i + 1 is close to word 2i."""
    random = np.random.default_rng(0)
    matrices = np.repeat(random.normal(size=(30, 6, 6)), 2, axis=0)
    matrices += 0.2 * random.normal(size=matrices.shape)
    return gi.Ensemble(matrices, [f"w{number}" for number in range(60)])


@pytest.fixture(scope="session")
def pairs():
    """The close words as synonyms, and random pairs in the other relations."""
    random = np.random.default_rng(1)
    rows = [(2 * i, 2 * i + 1, "SYNONYMS") for i in range(30)]
    for relation in "ANTONYMS", "NONE", "HYPER/HYPONYMS", "COHYPONYMS":
        rows += [(*random.choice(60, 2, replace=False), relation) for _ in range(25)]
    rows = [(f"w{a}", f"w{b}", relation, float(random.integers(10))) for a, b, relation in rows]
    return pd.DataFrame(rows, columns=["first", "second", "relation", "rating"])
