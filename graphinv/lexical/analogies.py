"""Sums and differences of word vectors, and the words nearest to them."""

import re

import numpy as np
import pandas as pd

from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.geometry import unit_rows
from graphinv.lexical.words import VectorsLike, as_vectors, find_rows, look_up, nearest_words

_SPACED_SIGN = re.compile(r"(?<!\S)([+-])(?!\S)")
_ANY_SIGN = re.compile(r"([+-])")


def analogy(
    vectors: VectorsLike, query: str, *, top: int = 10, keep_inputs: bool = False
) -> pd.DataFrame:
    """The words nearest in angle to a sum such as ``"king - male + female"``, of unit vectors.

    The query's own words are usually the nearest, and are passed over unless `keep_inputs` is set.

    Examples:
        >>> vectors = {"king": [1, 1], "queen": [1, -1], "male": [0, 1], "female": [0, -1]}
        >>> vectors["tall"] = [0, 2]
        >>> analogy(vectors, "king - male + female", top=1).index[0]
        'queen'
    """
    vectors = as_vectors(vectors)
    signs, words = _terms(query, vectors)
    target = signs @ unit_rows(look_up(vectors, words))
    if np.allclose(target, 0):
        raise InputError(f"{query!r} adds up to zero, which has no nearest word")
    return nearest_words(vectors, target, top, [] if keep_inputs else words)


def _terms(query: str, vectors: Vectors) -> tuple[np.ndarray, list[str]]:
    """The signs and words of a query. A hyphen stays inside a word that has a vector."""
    pieces: list[str] = []
    for piece in map(str.strip, _SPACED_SIGN.split(query.replace("\N{MINUS SIGN}", "-"))):
        is_word = piece in "+-" or find_rows(vectors.index, [piece])[0] >= 0
        pieces += [piece] if is_word else map(str.strip, _ANY_SIGN.split(piece))
    pieces = [piece for piece in pieces if piece]
    if pieces and pieces[0] not in ("+", "-"):
        pieces.insert(0, "+")
    signs, words = pieces[::2], pieces[1::2]
    if not words or len(signs) != len(words) or set(signs) - {"+", "-"} or set(words) & {"+", "-"}:
        raise InputError(
            f"got {query!r}; expected words joined by signs, as in king - male + female"
        )
    return np.array([1.0 if sign == "+" else -1.0 for sign in signs]), words
