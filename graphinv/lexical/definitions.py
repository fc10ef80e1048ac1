"""Word vectors from a dictionary, through the graph of which word defines which."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain, compress

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import aslinearoperator, eigsh

from graphinv import io
from graphinv._support.messages import listing
from graphinv._support.progress import log
from graphinv._support.threads import blas_threads
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.geometry import unit_rows
from graphinv.io.files import PathLike
from graphinv.io.sheets import TableLike
from graphinv.lexical.inflections import base_form
from graphinv.lexical.words import normal_form, tokenize

_LAYOUT: dict[str, type] = {"word": str, "definition": str}
_ALIASES = {"word": ["headword", "lemma", "term"], "definition": ["gloss", "meaning"]}
_DENSE_ROWS_PER_EIGENVECTOR = 10

Words = int | PathLike | Iterable[str]


class DefinitionVectors(Vectors):
    """Word vectors in the dictionary's order, with an account of how they arose.

    Attributes:
        basis: The words that have a base vector.
        stop_words: The words that were ignored in definitions.
        inflections: For each inflected form in a definition, the headword that it was read as.
        unconnected: Basic words with no base vector, because the graph cuts them off.
        skipped: For each headword with no vector, the reason.
    """

    basis: list[str]
    stop_words: list[str]
    inflections: dict[str, str]
    unconnected: list[str]
    skipped: dict[str, str]

    def report(self) -> pd.DataFrame:
        """All of that account, as rows of ``word`` and ``status``."""
        rows = [
            *((word, "basic") for word in self.basis),
            *((word, "stop word") for word in self.stop_words),
            *((word, f"read as {base}") for word, base in self.inflections.items()),
            *((word, "cut off from the graph") for word in self.unconnected),
            *((word, f"no vector: {reason}") for word, reason in self.skipped.items()),
        ]
        return pd.DataFrame(rows, columns=["word", "status"])


def embed_definitions(
    definitions: TableLike,
    *,
    vocabulary: Words = 2000,
    stop_words: Words = 19,
    dimensions: int = 100,
    inflections: bool = True,
    random_basis: int | None = None,
) -> DefinitionVectors:
    """``V(w) = sum of b_i over the basic words i in the definition of w``, with multiplicity.

    A basic word's own vector is its b_i: its row in the spectral embedding of the graph A -> B,
    where B is used in the definition of A.

    `definitions` is a table of (word, definition) or a mapping; several rows for a word are joined.
    `vocabulary` and `stop_words` are lists, files, or numbers of the commonest defining words.
    `inflections` reads English forms such as "cities" as their headwords. A seed in `random_basis`
    replaces the b_i by random unit vectors, as a control.
    """
    if dimensions < 1:
        raise InputError(f"dimensions must be 1 or more, not {dimensions}")
    entries = _entries(definitions)
    spellings = Counter(chain.from_iterable(entries.values()))
    stopped = _chosen(stop_words, spellings)
    forms = {word: word for word in spellings}
    if inflections:
        forms |= {word: base_form(word, entries) for word in spellings.keys() - stopped}

    # uses[i, j] counts headword j in the definitions of headword i.
    headwords = list(entries)
    numbers = {word: number for number, word in enumerate(headwords)}
    defining = numbers.keys() - stopped
    columns = {word: numbers[base] for word, base in forms.items() if base in defining}
    used = [[columns[word] for word in text if word in columns] for text in entries.values()]
    places = np.repeat(range(len(used)), list(map(len, used))), list(chain.from_iterable(used))
    uses = sparse.csr_array((np.ones(len(places[0])), places), (len(used), len(used)))

    # A basic word needs a definition, to have a row in the graph.
    counts = {word: n for word, n in zip(headwords, uses.sum(axis=0), strict=True) if entries[word]}
    wanted = set(_chosen(vocabulary, counts)).difference(stopped)
    if absent := sorted(wanted - defining):
        log.info(f"Left out {len(absent):,} basic words with no definition: {listing(absent)}")
    basic = np.array([numbers[word] for word in sorted(wanted & defining)], dtype=np.intp)
    bases = _spectral_rows(uses[basic][:, basic].sign(), dimensions)
    placed = bases.any(axis=1)
    basic, unconnected, bases = basic[placed], basic[~placed], bases[placed]
    if random_basis is not None:
        bases = unit_rows(np.random.default_rng(random_basis).normal(size=bases.shape))

    array = uses[:, basic] @ bases
    array[basic] = bases
    embedded = array.any(axis=1)
    vectors = DefinitionVectors(array[embedded].astype(np.float32), compress(headwords, embedded))
    vectors.basis = [headwords[number] for number in basic]
    vectors.stop_words = stopped
    vectors.inflections = {word: base for word, base in forms.items() if word != base}
    vectors.unconnected = [headwords[number] for number in unconnected]
    vectors.skipped = {
        word: "no basic word in its definition" if entries[word] else "empty definition"
        for word in compress(headwords, ~embedded)
    }
    _report(vectors)
    return vectors


def _entries(definitions: TableLike) -> dict[str, list[str]]:
    """The words of each headword's definitions."""
    if isinstance(definitions, Mapping) and set(definitions) != set(_LAYOUT):
        definitions = list(definitions.items())
    table = io.read_table(definitions, _LAYOUT, aliases=_ALIASES, blank=["definition"])
    entries: dict[str, list[str]] = defaultdict(list)
    for word, text in table[list(_LAYOUT)].to_numpy():
        entries[normal_form(word)] += tokenize(text)
    if not any(entries.values()):
        raise InputError("every definition is empty")
    return entries


def _chosen(words: Words, counts: Mapping[str, int]) -> list[str]:
    """The words of a list or file, or that number of the commonest."""
    if isinstance(words, str | os.PathLike):
        words = io.load_labels(words)
    if isinstance(words, Iterable):
        return list(map(normal_form, words))
    if words < 0:
        raise InputError(f"a number of words cannot be {words}")
    return [word for _, word in sorted((-n, word) for word, n in counts.items() if n)[:words]]


def _spectral_rows(graph: sparse.csr_array, dimensions: int) -> np.ndarray:
    """The top eigenvectors of ``S^-1/2 A S^-1/2`` as columns, with each row scaled to length 1.

    This is the embedding of Ng, Jordan and Weiss. A_ij is the cosine of rows i and j of `graph`,
    A_ii = 0, and S holds A's row sums. Rows that are cut off stay zero.
    """
    n = graph.shape[0]
    _, labels = connected_components(sparse.block_array([[None, graph], [graph.T, None]]))
    parts = [np.flatnonzero(labels[:n] == p) for p, k in Counter(labels[:n]).most_common() if k > 1]
    size = sum(map(len, parts))
    if not size:
        raise InputError(
            f"no two of the {n:,} basic words have a basic word in both of their "
            "definitions; give more definitions, a larger vocabulary or fewer stop words"
        )
    if dimensions >= size:  # All the eigenvectors together make every two words orthogonal.
        dimensions = size // 2
        log.info(f"Using {dimensions} dimensions, as the graph connects only {size} words")
    # Every part takes a dimension, which a crowd of tiny ones would leave none of.
    large = [rows for rows in parts if len(rows) * dimensions >= size] or parts[:1]
    if len(parts) > 1:
        log.info(f"The graph falls into {len(parts):,} parts; the basis keeps {len(large):,}")

    # Each part has the eigenvalue 1, so each is solved alone: together they would mix arbitrarily.
    with blas_threads(1):  # The last bits would depend on the number of threads.
        values, blocks = zip(*[_eigenpairs(graph[rows], dimensions) for rows in large], strict=True)
    order = np.argsort(-np.concatenate(values).round(10), kind="stable")[:dimensions]
    top = linalg.block_diag(*blocks)[:, order]
    embedding = np.zeros((n, len(order)))
    embedding[np.concatenate(large)] = top * np.sign([max(column, key=abs) for column in top.T])
    return unit_rows(embedding)


def _eigenpairs(rows: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    """At least the top `count`. The affinity is dense, but its factor is as sparse as the graph."""
    n = rows.shape[0]
    units = sparse.diags_array(rows.sum(axis=1) ** -0.5) @ rows
    degrees = units @ units.sum(axis=0) - 1
    factor = aslinearoperator(sparse.diags_array(degrees**-0.5) @ units)
    affinity = factor @ factor.T - aslinearoperator(sparse.diags_array(1 / degrees))
    if n <= _DENSE_ROWS_PER_EIGENVECTOR * count:
        return linalg.eigh(affinity @ np.eye(n))
    return eigsh(affinity, count, which="LA", v0=np.random.default_rng(0).normal(size=n))


def _report(vectors: DefinitionVectors) -> None:
    log.info(
        f"Embedded {len(vectors):,} words in {vectors.shape[1]} dimensions, "
        f"on a basis of {len(vectors.basis):,}"
    )
    listed = vectors.report()
    statuses = listed["status"].str.replace("read as .*", "read as a headword", regex=True)
    for status, words in listed["word"].groupby(statuses, sort=False):
        if status != "basic":
            shown = listing(words, 20 if status == "stop word" else 5)
            log.info(f"{status.capitalize()} ({len(words):,}): {shown}")
