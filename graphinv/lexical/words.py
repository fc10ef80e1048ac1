"""Words in text, and their vectors."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import compress
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from graphinv import io
from graphinv._support.messages import listing
from graphinv._support.progress import log
from graphinv.ensemble.labels import find_labels, folded
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.geometry import nearest
from graphinv.io.files import PathLike


@runtime_checkable
class KeyedVectors(Protocol):
    """Word vectors as gensim holds them."""

    vectors: np.ndarray
    index_to_key: list[str]


VectorsLike = Vectors | PathLike | Mapping[str, ArrayLike] | KeyedVectors


def normal_form(text: str) -> str:
    """Text in lower case, with one form for each letter and for the apostrophe."""
    composed = unicodedata.normalize("NFC", text.lower())
    return composed.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def tokenize(text: str) -> list[str]:
    """The words of a text in their `normal_form`. Hyphens and apostrophes inside a word stay."""
    return _word_pattern().findall(normal_form(text))


@cache
def _word_pattern() -> re.Pattern[str]:
    # \w leaves out combining marks, which are the vowels of many scripts.
    marks = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c)[0] == "M")
    return re.compile(rf"\w[\w{marks}]*(?:['-][\w{marks}]+)*")


def as_vectors(vectors: VectorsLike) -> Vectors:
    """Take `Vectors`, a file of them, a mapping from words to vectors, or gensim's KeyedVectors."""
    if isinstance(vectors, Vectors):
        return vectors
    if isinstance(vectors, str | os.PathLike):
        return io.load_vectors(vectors)
    if isinstance(vectors, KeyedVectors):
        return Vectors(vectors.vectors, vectors.index_to_key)
    if not isinstance(vectors, Mapping):
        raise InputError(
            f"got {type(vectors).__name__} as word vectors; expected Vectors, a file name, "
            "or a mapping from words to vectors"
        )
    return Vectors([np.asarray(vector) for vector in vectors.values()], vectors)


def find_rows(index: Mapping[str, int], words: Iterable[str]) -> np.ndarray:
    """The row of each word by `find_labels`, or -1, looking up each distinct word once."""
    codes, distinct = pd.factorize(words if isinstance(words, pd.Series) else pd.Series(words))
    return np.array(find_labels(index, distinct.tolist()), dtype=np.intp)[codes]


def gather(vectors: Vectors, rows: np.ndarray) -> np.ndarray:
    """The vectors in these rows, as finite float64."""
    found = np.asarray(vectors.array[rows], dtype=np.float64)
    if len(faulty := rows[~np.isfinite(found).all(axis=-1)]):
        raise InputError(f"the vector of {vectors.labels[faulty[0]]!r} holds NaN or infinity")
    return found


def look_up(vectors: Vectors, words: Sequence[str]) -> np.ndarray:
    """The vectors of these words, each of which must have one."""
    rows = find_rows(vectors.index, words)
    if missing := dict.fromkeys(compress(words, rows < 0)):
        raise InputError(f"there is no vector for {listing(missing)}")
    return gather(vectors, rows)


def nearest_words(
    vectors: Vectors, target: np.ndarray, top: int, but: Sequence[str]
) -> pd.DataFrame:
    """The `top` words at the smallest angle to a vector, `but` for some, with their ``cosine``."""
    passed_over = [row for row in find_labels(vectors.index, but) if row >= 0]
    rows, cosines = nearest(target, vectors.array, top, exclude=[passed_over])
    gather(vectors, rows)  # NaN would sort first, so any that there is shows here.
    words = pd.Index([vectors.labels[row] for row in rows], name="word")
    return pd.DataFrame({"cosine": cosines}, words)


def vectors_of(words: Sequence[str], vectors: VectorsLike) -> Vectors:
    """The vectors of those `words` that have one, labelled as in `words`."""
    vectors = as_vectors(vectors)
    rows = find_rows(vectors.index, words)
    if rows.max() < 0:
        raise InputError(f"the word vectors have none of the words {listing(words)}")
    found = gather(vectors, rows[rows >= 0])
    return Vectors(found, compress(words, rows >= 0), resolution=vectors.resolution)


def one_spelling(labels: pd.Series) -> pd.Series:
    """Labels that differ only in letter case, all in their commonest spelling."""
    spellings = labels.value_counts().index.tolist()
    commonest = {folded(spelling): spelling for spelling in reversed(spellings)}
    if len(commonest) == len(spellings):
        return labels
    return labels.map({spelling: commonest[folded(spelling)] for spelling in spellings})


def usable_rows(table: pd.DataFrame, rows: Mapping[str, np.ndarray]) -> np.ndarray:
    """Which rows of the table have a vector in every column of `rows`. The rest are reported."""
    usable = np.all([found >= 0 for found in rows.values()], axis=0)
    if not usable.all():
        unknown = pd.concat([table[column][found < 0] for column, found in rows.items()])
        missing = listing(unknown.value_counts().index)
        if not usable.any():
            raise InputError(f"no row of the table can be used: there is no vector for {missing}")
        lost = len(table) - usable.sum()
        log.info(f"Left out {lost:,} of {len(table):,} rows, with no vector for {missing}")
    return usable
