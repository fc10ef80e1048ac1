"""Word vectors in the formats of word2vec (text and binary) and GloVe."""

import re
from typing import IO

import numpy as np

from graphinv._support.messages import listing
from graphinv._support.progress import log
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.io.files import (
    PathLike,
    composed,
    open_bytes,
    reading,
    require_file,
    suffix_of,
    writing,
)
from graphinv.io.grid import line_openings, read_grid, write_rows
from graphinv.io.heading import WORDS
from graphinv.io.numbers import is_fraction

_CUT_WORDS = "backslashreplace"  # word2vec cuts long words at a byte, even inside a character
_READ_BYTES = 1 << 24
_ROWS_PER_WRITE = 4096
_OTHER_FORMATS = (".npy", ".npz", ".h5", ".hdf5", ".mat", ".csv", ".tsv", ".json", ".parquet")
_NEVER_IN_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1a\xc0\xc1\xf5-\xff]")


def load_vectors(path: PathLike) -> Vectors:
    """Read word vectors: word2vec's text or binary format or GloVe's, gzipped or not.

    Text has a line for each word, then its numbers, with or without the first line "n d".
    """
    with reading(path):
        require_file(path)
        with open_bytes(path) as file:
            counts = re.fullmatch(rb"(\d{1,18}) (\d{1,18})\s*", file.readline(100))
            start = file.tell()
            if counts and _is_binary(file.read(4096), suffix_of(path)):
                file.seek(start)
                return _checked(path, *_read_binary(file, int(counts[1]), int(counts[2])))
        frame, rows = read_grid(path, WORDS, errors=_CUT_WORDS)
        if not (frame.claimed or frame.columns) and all(map(is_fraction, rows.labels)):
            raise InputError("the lines hold only numbers; expected a word before each vector")
        if rows.faults:
            raise rows.faults[0].error()
        return _checked(path, np.asarray(rows.values), rows.labels, rows.lines, rows.precision)


def _is_binary(head: bytes, suffix: str) -> bool:
    numbers = head.partition(b" ")[2].partition(b"\n")[0]
    if re.fullmatch(rb"[-+.,\deE\s]{3,}", numbers):
        return False
    return suffix == ".bin" or _NEVER_IN_TEXT.search(head) is not None


def _read_binary(file: IO[bytes], n: int, d: int) -> tuple[np.ndarray, list[str]]:
    """Records of a word, a space and d little-endian floats. Memory follows what is there."""
    words: list[bytes] = []
    numbers = bytearray()
    data, place = b"", 0
    while len(words) < n:
        space = data.find(b" ", place)
        end = space + 1 + 4 * d
        if space >= 0 and end <= len(data):
            words.append(data[place:space].lstrip(b"\n"))
            numbers += data[space + 1 : end]
            place = end
        elif more := file.read(_READ_BYTES):
            data, place = data[place:] + more, 0
        else:
            raise InputError(
                f"the file is truncated: its header says {n:,} vectors of length {d:,}, "
                f"but it ends after {len(words):,}"
            )
    if (data[place:] + file.read(_READ_BYTES)).strip():
        raise InputError(f"the header says {n:,} vectors of length {d:,}, but the file has more")
    labels = composed([word.decode(errors=_CUT_WORDS) for word in words])
    return np.frombuffer(numbers, "<f4").reshape(n, d), labels


def _checked(
    path: PathLike,
    array: np.ndarray,
    words: list[str],
    lines: np.ndarray | None = None,
    precision: tuple[float, float] = (0.0, 0.0),
) -> Vectors:
    """Finite vectors. Of a word that comes twice the first is kept, as in gensim."""
    finite = np.isfinite(array.min(axis=1)) & np.isfinite(array.max(axis=1))
    if not finite.all():
        line = "" if lines is None else f"line {lines[finite.argmin()]}: "
        raise InputError(f"{line}the vector of {words[finite.argmin()]!r} has NaN or infinity")
    if cut := [word for word in words if "\\x" in word]:
        log.warning(f"{path}: bytes that are not UTF-8 are spelt out in {listing(cut, 3)}")
    if len(set(words)) < len(words):
        firsts = dict(zip(reversed(words), reversed(range(len(words))), strict=True))
        repeats = dict.fromkeys(word for row, word in enumerate(words) if firsts[word] != row)
        log.warning(f"{path}: kept the first vector of {listing(repeats, 3)}, which came again")
        array, words = array[sorted(firsts.values())], list(dict.fromkeys(words))
    return Vectors(array, words, epsilon=precision[0], resolution=precision[1])


def require_vectors_name(path: PathLike) -> None:
    """Refuse a name that promises another format."""
    if suffix_of(path) in _OTHER_FORMATS:
        raise InputError(f"{path}: vectors are written for word2vec; end the name in .txt or .bin")


def save_vectors(path: PathLike, vectors: Vectors) -> None:
    """Write word2vec's text format, or its binary one (float32) if `path` ends in .bin."""
    require_vectors_name(path)
    binary = suffix_of(path) == ".bin"
    openings = vectors.labels if binary else line_openings(vectors.labels)
    if binary and (spaced := [label for label in vectors.labels if re.search("[ \n]", label)]):
        raise InputError(f"{path}: the binary format cannot hold the space in {spaced[0]!r}")
    with writing(path) as file:
        file.write(b"%d %d\n" % vectors.shape)
        for start in range(0, len(vectors), _ROWS_PER_WRITE):
            rows = slice(start, start + _ROWS_PER_WRITE)
            if binary:
                records = zip(openings[rows], vectors.array[rows].astype("<f4"), strict=True)
                file.writelines(
                    b"%b %b\n" % (word.encode(), row.tobytes()) for word, row in records
                )
            else:
                write_rows(file, openings[rows], vectors.array[rows])
