"""The entrance for what the lexical tools take: word vectors, tables of words, and text."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from graphinv import io
from graphinv.ensemble import listing
from graphinv.errors import InputError
from graphinv.vectors import Vectors


def tokenize(text: str) -> list[str]:
    """The words of a text in lower case. Hyphens and apostrophes inside a word stay."""
    text = unicodedata.normalize("NFC", text.lower())
    return _word_pattern().findall(text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))


@cache
def _word_pattern() -> re.Pattern[str]:
    # \w leaves out combining marks, which are the vowels of many scripts.
    marks = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c)[0] == "M")
    return re.compile(rf"\w[\w{marks}]*(?:['-][\w{marks}]+)*")


def as_vectors(vectors: Any) -> Vectors:
    """Take `Vectors`, a file of them, a mapping from words to vectors, or gensim's KeyedVectors."""
    if isinstance(vectors, Vectors):
        return vectors
    if isinstance(vectors, str | os.PathLike):
        return io.load_vectors(vectors)
    if hasattr(vectors, "index_to_key"):
        return Vectors(vectors.vectors, vectors.index_to_key)
    if not isinstance(vectors, Mapping):
        raise InputError(
            f"got {type(vectors).__name__} as word vectors; expected Vectors, a file name, "
            "or a mapping from words to vectors"
        )
    examples = {np.size(vector): word for word, vector in vectors.items()}
    if len(examples) > 1:
        sizes = ", ".join(f"{word!r} has {size}" for size, word in list(examples.items())[:3])
        raise InputError(f"got vectors of mixed length: {sizes} numbers")
    return Vectors(list(vectors.values()), vectors)


def find_rows(vectors: Vectors, words: Iterable[str]) -> np.ndarray:
    """The row of each word as it is spelt, or else in lower case, or else -1."""
    codes, distinct = pd.factorize(words if isinstance(words, pd.Series) else pd.Series(words))
    row = vectors.index.get
    rows = [row(word) if word in vectors else row(word.lower(), -1) for word in distinct.tolist()]
    return np.array(rows, dtype=np.intp)[codes]


def require_rows(vectors: Vectors, words: Sequence[str]) -> np.ndarray:
    """Like `find_rows`, but every word must have a vector."""
    rows = find_rows(vectors, words)
    if missing := dict.fromkeys(word for word, row in zip(words, rows, strict=True) if row < 0):
        raise InputError(f"there is no vector for {listing(missing)}")
    return rows


def gather(vectors: Vectors, rows: np.ndarray) -> np.ndarray:
    """The vectors in these rows, as finite float64."""
    found = np.asarray(vectors.array[rows], dtype=np.float64)
    if len(faulty := rows[~np.isfinite(found).all(axis=-1)]):
        raise InputError(f"the vector of {vectors.labels[faulty[0]]!r} holds NaN or infinity")
    return found


def one_spelling(labels: pd.Series) -> pd.Series:
    """Labels that differ only in letter case, all in their commonest spelling."""
    spellings = labels.value_counts().index.tolist()
    commonest = {spelling.lower(): spelling for spelling in reversed(spellings)}
    if len(commonest) == len(spellings):
        return labels
    return labels.map({spelling: commonest[spelling.lower()] for spelling in spellings})


def missing_words(table: pd.DataFrame, rows: Mapping[str, np.ndarray]) -> list[str]:
    """The words for which `find_rows` gave -1 in the named columns, commonest first."""
    words = pd.concat([table[column][found < 0] for column, found in rows.items()])
    return words.value_counts().index.tolist()


def as_table(
    data: Any,
    *layouts: dict[str, type],
    optional: Sequence[str] = (),
    blank: Sequence[str] = (),
    aliases: Mapping[str, list[str]] | None = None,
) -> pd.DataFrame:
    """Take a file, a DataFrame, a mapping of columns, or rows in the order of the first layout.

    A layout maps column names to ``str`` or ``float``. The first one that fits is used.
    `optional` columns may be absent, and `blank` ones may have empty cells.
    """
    if isinstance(data, str | os.PathLike):
        return io.read_table(
            data, list(layouts), optional=optional, blank=blank, aliases=aliases or {}
        )
    if not isinstance(data, pd.DataFrame | Mapping):
        data = dict(enumerate(zip_longest(*data)))
    table = pd.DataFrame(data)
    if table.empty:
        raise InputError("the table has no rows")
    came = [str(name) for name in table.columns]
    if table.columns.dtype.kind == "i" and len(came) <= len(layouts[0]):
        table.columns = list(layouts[0])[: len(came)]
    meanings = {alias: name for name, others in (aliases or {}).items() for alias in others}
    table = table.rename(columns=lambda name: meanings.get(str(name).lower(), str(name).lower()))
    for layout in layouts:
        if all(name in table or name in optional for name in layout):
            kinds = {name: kind for name, kind in layout.items() if name in table}
            chosen = table[list(kinds)].reset_index(drop=True)
            return _converted(chosen.fillna(dict.fromkeys(blank, "")), kinds)
    wanted = " or ".join(f"({', '.join(layout)})" for layout in layouts)
    raise InputError(f"got a table with the columns {listing(came)}; expected {wanted}")


def _converted(table: pd.DataFrame, kinds: dict[str, type]) -> pd.DataFrame:
    for name in kinds:
        if (absent := table[name].isna()).any():
            raise InputError(f"row {absent.idxmax()} of the table has no {name}")
    try:
        return table.astype(kinds)
    except ValueError as error:
        raise InputError(f"the table has text where a number belongs: {error}") from None
