"""`save`: an ensemble to a file that `load` reads back, a chunk at a time."""

import zipfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from graphinv._support.progress import log, track
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.stacks import as_stacks
from graphinv.errors import InputError
from graphinv.io.files import PathLike, is_gzipped, require, suffix_of, writing

ENSEMBLE_SUFFIXES = (".npz", ".npy", ".txt", ".h5", ".hdf5")


def save(path: PathLike, matrices: Any) -> None:
    """Write an ensemble or an array, whole or not at all, in the format that the suffix names.

    .npz and .h5 hold ``matrices`` and ``labels``, .txt has a line for each matrix, and .npy has
    no labels.
    """
    ensemble = Ensemble(matrices)
    suffix = suffix_of(path)
    if suffix not in ENSEMBLE_SUFFIXES:
        raise InputError(f"{path}: expected a name that ends in {', '.join(ENSEMBLE_SUFFIXES)}")
    if suffix != ".txt" and is_gzipped(path):
        raise InputError(f"{path}: only text is written through gzip")
    if suffix == ".npy" and ensemble.labels:
        log.warning(f"{path}: .npy cannot hold the labels; .npz can")
    write = {".npz": _write_npz, ".npy": _write_npy, ".txt": _write_text}.get(suffix, _write_hdf5)
    with writing(path) as file:
        write(file, ensemble)


def _chunks(ensemble: Ensemble) -> Iterator[tuple[int, np.ndarray]]:
    with track("Writing matrices", len(ensemble)) as advance:
        for start, (chunk,) in as_stacks(ensemble).chunks(len(ensemble)):
            yield start, chunk
            advance(len(chunk))


def _write_npy(file: IO[bytes], ensemble: Ensemble) -> None:
    shape = (*ensemble.leading_shape, ensemble.D, ensemble.D)
    for start, chunk in _chunks(ensemble):
        if start == 0:
            header = {"descr": chunk.dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
        file.write(chunk.data.cast("B"))


def _write_npz(file: IO[bytes], ensemble: Ensemble) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        with archive.open("matrices.npy", "w", force_zip64=True) as member:
            _write_npy(member, ensemble)
        if ensemble.labels:
            with archive.open("labels.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.array(ensemble.labels))


def _write_text(file: IO[bytes], ensemble: Ensemble) -> None:
    from graphinv.io.dialect import is_number
    from graphinv.io.rows import line_openings, write_rows

    openings = line_openings(ensemble.labels or [f"matrix{row}" for row in range(len(ensemble))])
    if ensemble.D == 1 or is_number(openings[:2][-1].strip().encode()):
        file.write(b"%d %d\n" % (len(ensemble), ensemble.D**2))  # or else it could be a grid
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
        if ensemble.labels:
            archive.create_dataset("labels", data=ensemble.labels, dtype=h5py.string_dtype())
