"""Writing ensembles and word vectors so that `load` and `load_vectors` read them back."""

import json
import math
import re
import zipfile
from collections.abc import Iterator
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

from graphinv._support.progress import log, track
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.sources import Array, Source, precision, ready
from graphinv.ensemble.sparse import is_sparse
from graphinv.ensemble.stacks import CHUNK_BYTES
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.io.files import PathLike, is_gzipped, require, suffix_of, writing
from graphinv.io.names import DESCRIPTION, quoted
from graphinv.io.results import format_rows
from graphinv.io.stored import description

ENSEMBLE_SUFFIXES = (".npz", ".npy", ".txt", ".h5", ".hdf5")
_NOT_FOR_VECTORS = (".npy", ".npz", ".h5", ".hdf5", ".mat", ".csv", ".tsv", ".json", ".parquet")


def save(path: PathLike, matrices: Ensemble | Array) -> None:
    """Write an ensemble or an array, whole or not at all, in the format that the suffix names.

    .npz and .h5 hold ``matrices`` and ``labels``, and .txt has a line for each matrix. Those three
    keep the names of nodes too. .npy has only the numbers.
    """
    if is_sparse(matrices):
        raise InputError(f"{path}: only dense matrices of one shape are saved; SciPy has save_npz")
    ensemble, suffix = Ensemble(matrices), suffix_of(path)
    if suffix not in ENSEMBLE_SUFFIXES:
        raise InputError(f"{path}: expected a name that ends in {', '.join(ENSEMBLE_SUFFIXES)}")
    if suffix != ".txt" and is_gzipped(path):
        raise InputError(f"{path}: only text is written through gzip")
    if suffix == ".npy" and (ensemble.labels or any(ensemble.nodes)):
        log.warning(f"{path}: .npy cannot hold labels or the names of nodes; .npz can")
    write = {".npz": _write_npz, ".npy": _write_npy, ".txt": _write_text}.get(suffix, _write_hdf5)
    with writing(path) as file:
        write(file, ensemble)


def require_vectors_name(path: PathLike) -> None:
    """Refuse a name that promises another format."""
    if suffix_of(path) in _NOT_FOR_VECTORS:
        raise InputError(f"{path}: vectors are written for word2vec; end the name in .txt or .bin")


def save_vectors(path: PathLike, vectors: Vectors) -> None:
    """Write word2vec's text format, or its binary one (float32) if `path` ends in .bin."""
    require_vectors_name(path)
    with writing(path) as file:
        file.write(b"%d %d\n" % vectors.shape)
        if suffix_of(path) != ".bin":
            _write_lines(file, vectors.labels, vectors.array, vectors.array.dtype)
            return
        for word, row in zip(vectors.labels, vectors.array, strict=True):
            if re.search("[ \n]", word):
                raise InputError(f"{path}: the binary format cannot hold the space in {word!r}")
            file.write(b"%b %b\n" % (word.encode(), row.astype("<f4").tobytes()))


def _chunks(source: Source) -> Iterator[tuple[slice, np.ndarray]]:
    step = max(CHUNK_BYTES // (8 * math.prod(source.shape[1:])), 1)
    with track("Writing", source.shape[0]) as advance:
        for start in range(0, source.shape[0], step):
            chunk = ready(source[start : start + step])
            yield slice(start, start + len(chunk)), chunk
            advance(len(chunk))


def _names(ensemble: Ensemble) -> dict[str, list[str]]:
    """The text that an archive has beside the numbers."""
    stated = description(ensemble)
    if ensemble.dtype == np.float32 and stated.get("epsilon") == precision(ensemble.dtype):
        del stated["epsilon"]
    names = {"labels": ensemble.labels, DESCRIPTION: [json.dumps(stated)] if stated else None}
    return {name: texts for name, texts in names.items() if texts}


def _write_npy(file: IO[bytes], ensemble: Ensemble) -> None:
    shape = (*ensemble.leading_shape, *ensemble.shape[1:])
    for rows, chunk in _chunks(ensemble.source):
        if rows.start == 0:
            header = {"descr": chunk.dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
        file.write(chunk.data.cast("B"))


def _write_npz(file: IO[bytes], ensemble: Ensemble) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        with archive.open("matrices.npy", "w", force_zip64=True) as member:
            _write_npy(member, ensemble)
        for name, texts in _names(ensemble).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, texts)


def _write_hdf5(file: IO[bytes], ensemble: Ensemble) -> None:
    h5py, leading = require("h5py", "hdf5", "writing HDF5"), ensemble.leading_shape
    with h5py.File(file, "w") as archive:
        for rows, chunk in _chunks(ensemble.source):
            stack = archive.require_dataset("matrices", leading + chunk.shape[1:], chunk.dtype)
            if len(leading) == 1:
                stack[rows] = chunk
            else:
                for row, matrix in enumerate(chunk, rows.start):
                    stack[np.unravel_index(row, leading)] = matrix
        for name, texts in _names(ensemble).items():
            archive.create_dataset(name, data=texts, dtype=h5py.string_dtype())


def _write_text(file: IO[bytes], ensemble: Ensemble) -> None:
    from graphinv.io.numbers import is_numeric

    n, width, stated = len(ensemble), math.prod(ensemble.shape[1:]), description(ensemble)
    labels = ensemble.labels or [f"matrix{row}" for row in range(n)]
    if ensemble.shape[1:] == (1, 1):
        stated["shape"] = 1, 1
    if is_described := stated.keys() & {"shape", "nodes", "spaces"}:
        file.write(f"# {DESCRIPTION} {json.dumps(stated)}\n".encode())
    if is_described or n == width or any(map(is_numeric, labels[:99])):  # or else one matrix?
        file.write(b"%d %d\n" % (n, width))
    _write_lines(file, labels, ensemble.source, np.float64)


def _write_lines(file: IO[bytes], labels: list[str], source: Source, dtype: DTypeLike) -> None:
    """A label and its numbers on each line. A tab follows labels that a space would not end."""
    if unfit := [label for label in labels if not re.fullmatch(r"(?! )[^\t\r\n\0]+(?<! )", label)]:
        raise InputError(f"the label {unfit[0]!r} cannot stand on a line of text; use .npz")
    gap = "\t" if any(re.search('[ \v\f]|^".+"$', label) for label in labels) else " "
    for rows, chunk in _chunks(source):
        numbers = chunk.reshape(len(chunk), -1).astype(dtype, copy=False)
        for label, line in zip(labels[rows], format_rows(numbers), strict=True):
            cell = quoted(label) if gap == "\t" and label.startswith('"') else label
            file.write(f"{cell}{gap}{line}\n".encode())
