"""`save`: an ensemble to a file that `load` reads back, a chunk at a time."""

import json
import math
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from graphinv._support.progress import log, track
from graphinv.ensemble import chunks
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.sources import precision, ready
from graphinv.errors import InputError
from graphinv.io.files import PathLike, is_gzipped, require, suffix_of, writing
from graphinv.io.names import DESCRIPTION
from graphinv.io.stored import description

ENSEMBLE_SUFFIXES = (".npz", ".npy", ".txt", ".h5", ".hdf5")


def save(path: PathLike, matrices: Any) -> None:
    """Write an ensemble or an array, whole or not at all, in the format that the suffix names.

    .npz and .h5 hold ``matrices`` and ``labels``, and .txt has a line for each matrix. Those three
    keep the names of nodes too. .npy has only the numbers.
    """
    ensemble = Ensemble(matrices)
    suffix = suffix_of(path)
    if suffix not in ENSEMBLE_SUFFIXES:
        raise InputError(f"{path}: expected a name that ends in {', '.join(ENSEMBLE_SUFFIXES)}")
    if suffix != ".txt" and is_gzipped(path):
        raise InputError(f"{path}: only text is written through gzip")
    if suffix == ".npy" and (ensemble.labels or any(ensemble.nodes)):
        log.warning(f"{path}: .npy cannot hold labels or the names of nodes; .npz can")
    write = {".npz": _write_npz, ".npy": _write_npy, ".txt": _write_text}.get(suffix, _write_hdf5)
    with writing(path) as file:
        write(file, ensemble)


def _chunks(ensemble: Ensemble) -> Iterator[tuple[int, np.ndarray]]:
    step = max(chunks.CHUNK_BYTES // (8 * math.prod(ensemble.shape[1:])), 1)
    with track("Writing matrices", len(ensemble)) as advance:
        for start in range(0, len(ensemble), step):
            yield start, (chunk := ready(ensemble.source[start : start + step]))
            advance(len(chunk))


def _names(ensemble: Ensemble) -> dict[str, Any]:
    """The text that an archive has beside the numbers."""
    stated = description(ensemble)
    if ensemble.dtype == np.float32 and stated.get("epsilon") == precision(ensemble.dtype):
        del stated["epsilon"]
    names = {"labels": ensemble.labels, DESCRIPTION: stated and [json.dumps(stated)]}
    return {name: texts for name, texts in names.items() if texts}


def _write_npy(file: IO[bytes], ensemble: Ensemble) -> None:
    shape = (*ensemble.leading_shape, *ensemble.shape[1:])
    for start, chunk in _chunks(ensemble):
        if start == 0:
            header = {"descr": chunk.dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
        file.write(chunk.data.cast("B"))


def _write_npz(file: IO[bytes], ensemble: Ensemble) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        with archive.open("matrices.npy", "w", force_zip64=True) as member:
            _write_npy(member, ensemble)
        for name, texts in _names(ensemble).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.array(texts))


def _write_text(file: IO[bytes], ensemble: Ensemble) -> None:
    from graphinv.io.grid import line_openings, write_rows
    from graphinv.io.heading import is_numeric

    openings = line_openings(ensemble.labels or [f"matrix{row}" for row in range(len(ensemble))])
    stated = description(ensemble) | ({"shape": (1, 1)} if ensemble.shape[1:] == (1, 1) else {})
    width = math.prod(ensemble.shape[1:])
    if needs_description := stated.keys() & {"shape", "nodes", "spaces"}:
        file.write(f"# {DESCRIPTION} {json.dumps(stated)}\n".encode())
    if (
        needs_description
        or width == len(ensemble)
        or any(is_numeric(each[:-1]) for each in openings[:99])
    ):
        file.write(b"%d %d\n" % (len(ensemble), width))  # or else it could be one matrix
    for start, chunk in _chunks(ensemble):
        rows = chunk.reshape(len(chunk), -1).astype(np.float64)
        write_rows(file, openings[start : start + len(chunk)], rows)


def _write_hdf5(file: IO[bytes], ensemble: Ensemble) -> None:
    h5py = require("h5py", "hdf5", "writing HDF5")
    leading = ensemble.leading_shape
    with h5py.File(file, "w") as archive:
        for start, chunk in _chunks(ensemble):
            if start == 0:
                stack = archive.create_dataset("matrices", leading + chunk.shape[1:], chunk.dtype)
            if len(leading) == 1:
                stack[start : start + len(chunk)] = chunk
            else:
                for row, matrix in enumerate(chunk, start):
                    stack[np.unravel_index(row, leading)] = matrix
        for name, texts in _names(ensemble).items():
            archive.create_dataset(name, data=texts, dtype=h5py.string_dtype())
