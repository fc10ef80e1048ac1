"""Word vectors in the formats of word2vec (text and binary) and GloVe."""

import re
from typing import IO

import numpy as np

from graphinv._support.messages import listing
from graphinv._support.progress import log, notes_on_success
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.io.files import PathLike, composed, open_bytes, reading, require_file, suffix_of
from graphinv.io.grid import read_grid
from graphinv.io.heading import WORDS
from graphinv.io.numbers import is_fraction

_CUT_WORDS = "backslashreplace"  # word2vec cuts long words at a byte, even inside a character
_NEVER_IN_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1a\xc0\xc1\xf5-\xff]")
_READ_BYTES = 1 << 24


@notes_on_success()
def load_vectors(path: PathLike) -> Vectors:
    """Read word vectors: word2vec's text or binary format or GloVe's, gzipped or not.

    Text has a line for each word, then its numbers, with or without the first line "n d".
    """
    with reading(path):
        require_file(path)
        with open_bytes(path) as file:
            counts = re.fullmatch(rb"(\d{1,18}) (\d{1,18})\s*", file.readline(100))
            if counts and _is_binary(file.peek(4096)[:4096], suffix_of(path)):
                return _checked(path, *_read_binary(file, int(counts[1]), int(counts[2])))
        frame, rows, precision = read_grid(path, WORDS, errors=_CUT_WORDS)
        if not (frame.claimed or frame.columns) and all(map(is_fraction, rows.labels)):
            raise InputError("the lines hold only numbers; expected a word before each vector")
        if rows.faults:
            raise rows.faults[0].error()
        return _checked(path, np.asarray(rows.values), rows.labels, **precision)


def _is_binary(head: bytes, suffix: str) -> bool:
    is_text = re.match(rb"[^ ]* [-+.,\deE \t\r]{3,}(\n|$)", head)
    return not is_text and (suffix == ".bin" or bool(_NEVER_IN_TEXT.search(head)))


def _read_binary(file: IO[bytes], n: int, d: int) -> tuple[np.ndarray, list[str]]:
    """Records of a word, a space and d little-endian floats. Memory follows what is there."""
    record = re.compile(rb"\n*([^ ]*) (.{%d})" % min(4 * d, 2**31 - 2), re.S)
    words, numbers, rest = [], bytearray(), b""
    while more := file.read(_READ_BYTES):
        data, place = rest + more, 0
        while match := record.match(data, place):
            words.append(match[1].decode(errors=_CUT_WORDS))
            numbers += match[2]
            place = match.end()
        rest = data[place:]
    claim = f"its header says {n:,} vectors of length {d:,}"
    if len(words) < n:
        raise InputError(f"the file is truncated: {claim}, but it ends after {len(words):,}")
    if len(words) > n or rest.strip():
        raise InputError(f"the file has more than {claim}")
    return np.frombuffer(numbers, "<f4").reshape(n, d), composed(words)


def _checked(path: PathLike, array: np.ndarray, words: list[str], **precision: float) -> Vectors:
    """Finite vectors. Of a word that comes twice the first is kept, as in gensim."""
    if not (finite := np.isfinite(array).all(axis=1)).all():
        raise InputError(f"the vector of {words[finite.argmin()]!r} has NaN or infinity")
    if cut := [word for word in words if "\\x" in word]:
        log.warning(f"{path}: bytes that are not UTF-8 are spelt out in {listing(cut, 3)}")
    firsts: dict[str, int] = {}
    if repeats := [word for row, word in enumerate(words) if firsts.setdefault(word, row) != row]:
        again = listing(dict.fromkeys(repeats), 3)
        log.warning(f"{path}: kept the first vector of {again}, which came again")
        array = array[list(firsts.values())]
    return Vectors(array, list(firsts), **precision)
