"""Word vectors from a dictionary, through the graph of which word defines which."""

from collections.abc import Iterable, Mapping
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

from graphinv import io
from graphinv._support.messages import listing
from graphinv._support.progress import log
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.geometry import unit_rows
from graphinv.io.sheets import TableLike
from graphinv.lexical.inflections import base_form
from graphinv.lexical.spectral import affinity_components, spectral_rows
from graphinv.lexical.words import normal_form, tokenize

_LAYOUT: dict[str, type] = {"word": str, "definition": str}
_ALIASES = {"word": ["headword", "lemma", "term"], "definition": ["gloss", "meaning"]}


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


class _Dictionary:
    """``uses[i, j]`` counts word j in the definitions of word i. Headwords are numbered first."""

    def __init__(
        self, definitions: TableLike, stop_words: int | Iterable[str], inflect: bool
    ) -> None:
        if isinstance(definitions, Mapping) and set(definitions) != set(_LAYOUT):
            definitions = list(definitions.items())
        table = io.read_table(definitions, _LAYOUT, aliases=_ALIASES, blank=["definition"])
        entries, headwords = pd.factorize(table["word"].map(normal_form))
        self.headwords: list[str] = headwords.tolist()
        texts = [tokenize(text) for text in table["definition"].tolist()]
        owners = np.repeat(entries, [len(text) for text in texts])
        self.is_defined = np.bincount(owners, minlength=len(headwords)) > 0
        if not len(owners):
            raise InputError("every definition is empty")
        tokens, spellings = pd.factorize(np.array([*chain.from_iterable(texts)], dtype=object))

        if isinstance(stop_words, int):
            self.stop_words = _commonest(spellings.tolist(), np.bincount(tokens), stop_words)
        else:
            self.stop_words = list(map(normal_form, stop_words))
        stopped = set(self.stop_words)
        self.numbers = {word: number for number, word in enumerate(self.headwords)}
        bases = {word: word for word in spellings.tolist()}
        if inflect:
            bases |= {word: base_form(word, self.numbers) for word in bases.keys() - stopped}
        self.inflections = {word: base for word, base in bases.items() if word != base}

        columns = [
            -1 if base in stopped else self.numbers.setdefault(base, len(self.numbers))
            for base in bases.values()
        ]
        used = np.array(columns, dtype=np.intp)[tokens]
        places = owners[used >= 0], used[used >= 0]
        shape = len(self.headwords), len(self.numbers)
        self.uses = sparse.csr_array((np.ones(len(places[0])), places), shape)

    def basic_words(self, vocabulary: int | Iterable[str]) -> list[str]:
        """The basic vocabulary. A word needs a definition to have a row in the graph."""
        if isinstance(vocabulary, int):
            counts = self.uses.sum(axis=0)[: len(self.headwords)] * self.is_defined
            return sorted(_commonest(self.headwords, counts, vocabulary))
        given = set(map(normal_form, vocabulary)).difference(self.stop_words)
        if absent := sorted(given.difference(self.headwords)):
            log.info(f"Left out {len(absent):,} basic words with no definition: {listing(absent)}")
        return sorted(given.difference(absent))

    def numbered(self, words: list[str]) -> np.ndarray:
        return np.array([self.numbers[word] for word in words], dtype=np.intp)


def embed_definitions(
    definitions: TableLike,
    *,
    vocabulary: int | Iterable[str] = 2000,
    stop_words: int | Iterable[str] = 19,
    dimensions: int = 100,
    inflections: bool = True,
    random_basis: int | None = None,
) -> DefinitionVectors:
    """``V(w) = sum of b_i over the basic words i in the definition of w``, with multiplicity.

    A basic word's own vector is its b_i: its row in the spectral embedding of the graph A -> B,
    where B is used in the definition of A.

    `definitions` is a table of (word, definition) or a mapping; several rows for a word are joined.
    `vocabulary` and `stop_words` are lists, or numbers of the commonest defining words.
    `inflections` reads English forms such as "cities" as their headwords. A seed in `random_basis`
    replaces the b_i by random unit vectors, as a control.
    """
    if dimensions < 1:
        raise InputError(f"dimensions must be 1 or more, not {dimensions}")
    dictionary = _Dictionary(definitions, stop_words, inflections)
    candidates = dictionary.basic_words(vocabulary)
    numbers = dictionary.numbered(candidates)
    bases = _base_vectors(dictionary.uses[numbers][:, numbers].sign(), dimensions)
    placed = np.count_nonzero(bases, axis=1) > 0
    numbers, bases = numbers[placed], bases[placed]
    if random_basis is not None:
        bases = unit_rows(np.random.default_rng(random_basis).normal(size=bases.shape))

    uses = dictionary.uses[:, numbers]
    array = uses @ bases
    array[numbers] = bases
    embedded = array.any(axis=1)
    headwords = np.array(dictionary.headwords, dtype=object)
    vectors = DefinitionVectors(array[embedded].astype(np.float32), headwords[embedded])
    vectors.basis = headwords[numbers].tolist()
    vectors.stop_words, vectors.inflections = dictionary.stop_words, dictionary.inflections
    vectors.unconnected = [word for word, has in zip(candidates, placed, strict=True) if not has]
    reasons = np.where(dictionary.is_defined, "no basic word in its definition", "empty definition")
    vectors.skipped = dict(zip(headwords[~embedded], reasons[~embedded].tolist(), strict=True))
    _report(vectors)
    return vectors


def _commonest(words: list[str], counts: np.ndarray, most: int) -> list[str]:
    if most < 0:
        raise InputError(f"a number of words cannot be {most}")
    ranked = sorted(zip((-counts).tolist(), words, strict=True))
    return [word for count, word in ranked[:most] if count]


def _base_vectors(graph: sparse.csr_array, dimensions: int) -> np.ndarray:
    components = [rows for rows in affinity_components(graph) if len(rows) > 1]
    size = sum(map(len, components))
    if not size:
        raise InputError(
            f"no two of the {graph.shape[0]:,} basic words have a basic word in both of their "
            "definitions; give more definitions, a larger vocabulary or fewer stop words"
        )
    if dimensions >= size:  # All the eigenvectors together make every two words orthogonal.
        dimensions = size // 2
        log.info(f"Using {dimensions} dimensions, as the graph connects only {size} words")
    # Every component takes a dimension, which a crowd of tiny ones would leave none of.
    large = [rows for rows in components if len(rows) * dimensions >= size] or components[:1]
    if len(components) > 1:
        log.info(
            f"The graph falls into {len(components):,} parts, with the sizes "
            f"{listing(map(len, components))}; the basis keeps the largest {len(large):,}"
        )
    return spectral_rows(graph, large, dimensions)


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
