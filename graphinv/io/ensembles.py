"""`load`: from a file, a folder or a glob to an ensemble, through the reader of its format."""

import glob
import os
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import numpy as np

from graphinv._support.messages import listing
from graphinv._support.progress import log
from graphinv.ensemble.ensemble import Ensemble
from graphinv.errors import InputError
from graphinv.io import archives, matlab, numpy_files
from graphinv.io.files import PathLike, composed, is_gzipped, natural_order, reading, suffix_of
from graphinv.io.stored import Pieces, settled

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
_BINARY_SUFFIXES = (".npy", ".npz", ".mat", ".h5", ".hdf5", ".safetensors")
_FOLDER_SUFFIXES = _TEXT_SUFFIXES + _BINARY_SUFFIXES
_SIGNATURES = {
    b"\x93NUMPY": ".npy",
    b"PK\x03\x04": ".npz",
    b"PK\x05\x06": ".npz",
    b"\x89HDF": ".h5",
    b"MATLAB 7.": ".mat73",
    b"MATLAB 5.0": ".mat",
    b"\x80": ".pkl",
}


def load(
    path: PathLike | Sequence[PathLike],
    select: str | Sequence[str] | None = None,
    workers: int | None = None,
) -> Ensemble:
    """Read matrices from a file, or one from each file of a folder, a glob or a list.

    The formats are text, .npy, .npz, HDF5, Zarr, MATLAB and safetensors. `select` has names or
    glob patterns that pick arrays in an archive; in a folder of text files it picks files. Large
    data stays on disk and is read in chunks. `workers` limits the threads that parse text.
    """
    patterns = [select] if isinstance(select, str) else select
    if not isinstance(path, str | os.PathLike):
        return _from_files([os.fspath(each) for each in path], patterns)
    place = os.path.expanduser(path)
    with reading(place):
        if any(Path(place, name).exists() for name in ("zarr.json", ".zarray", ".zgroup")):
            return archives.read_zarr(place, patterns)
        if os.path.isdir(place) or _is_glob(place):
            paths = files_of(place)
            if os.path.isdir(place):
                _report_others(place, paths)
            return _from_files(paths, patterns)
        return _from_file(place, patterns, workers)


def _is_glob(place: str) -> bool:
    return not os.path.exists(place) and bool(set(place) & set("*?["))


def files_of(place: str) -> list[str]:
    """The files that `load` reads for a folder, a glob or a file, in natural order."""
    if os.path.isdir(place):
        paths = glob.glob(os.path.join(glob.escape(place), "*"))
        data = [path for path in paths if Path(path).stem.lower() not in ("readme", "license")]
        # A model's folder has its vocabulary and the like beside the weights.
        shards = [path for path in paths if suffix_of(path) == ".safetensors"]
        paths = shards or [path for path in data if suffix_of(path) in _FOLDER_SUFFIXES]
    else:
        matches = glob.glob(place, recursive=True) if _is_glob(place) else [place]
        paths = list(filter(os.path.isfile, matches))
    return sorted(paths, key=natural_order)


def _report_others(folder: str, paths: list[str]) -> None:
    names = {name for name in os.listdir(folder) if name[0] != "."}
    others = sorted(names.difference(map(os.path.basename, paths)))
    if others and not any(suffix_of(path) == ".safetensors" for path in paths):
        log.warning(f"{folder}: passed over {listing(others)}")


def _format_of(path: str) -> str:
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError("matrices are read more than once, so they need a file and not a pipe")
    with open(path, "rb") as file:
        head = file.read(16)
    if not head:
        raise InputError("the file is empty")
    suffix = suffix_of(path)
    if is_gzipped(path) and suffix in _BINARY_SUFFIXES:
        raise InputError("only text is read through gzip; unpack this file first")
    if suffix == ".safetensors":
        return suffix
    signed = (format for signature, format in _SIGNATURES.items() if head.startswith(signature))
    return next(signed, suffix)


def _from_file(path: str, select: Sequence[str] | None, workers: int | None = None) -> Ensemble:
    match format := _format_of(path):
        case ".npz":
            return numpy_files.read_npz(path, select)
        case ".h5" | ".hdf5":
            return archives.read_hdf5(path, select)
        case ".mat":
            return matlab.read_mat(path, select)
        case ".mat73":
            return matlab.read_mat73(path, select)
        case ".safetensors":
            return archives.read_safetensors([path], select)
        case ".pkl":
            raise InputError("this is a pickle, which is never loaded; save it as .npz")
        case ".xlsx" | ".xls" | ".parquet" | ".json":
            raise InputError(f"matrices are not read from {format} files; save them as CSV or .npz")
    if select:
        raise InputError("--select picks arrays by name, and this file has none; try --labels")
    if format == ".npy":
        return numpy_files.read_npy(path)
    from graphinv.io.text import read_text

    return read_text(path, workers)


def _one_matrix(path: str, select: Sequence[str] | None, file_count: int) -> np.ndarray:
    if _format_of(path) not in (*_SIGNATURES.values(), *_BINARY_SUFFIXES):
        from graphinv.io.grid import read_grid

        return read_grid(path, file_count)
    ensemble = _from_file(path, select)
    if len(ensemble) > 1:
        raise InputError(f"got {len(ensemble):,} matrices; expected one in each of several files")
    return ensemble[0]


def _file_labels(paths: list[str]) -> list[str]:
    """File names without their suffixes, behind the folders that differ."""
    absolute = [os.path.abspath(path) for path in paths]
    root = os.path.commonpath([os.path.dirname(path) for path in absolute])
    names = [Path(path).relative_to(root).as_posix() for path in absolute]
    labels = [os.path.splitext(name.removesuffix(".gz"))[0] for name in names]
    label, times = Counter(labels).most_common(1)[0]
    if times > 1:
        twins = [path for path, each in zip(paths, labels, strict=True) if each == label]
        raise InputError(f"the label {label!r} came twice, from {listing(twins)}")
    return composed(labels)


def _from_files(paths: list[str], select: Sequence[str] | None) -> Ensemble:
    if paths and all(suffix_of(path) == ".safetensors" for path in paths):
        return archives.read_safetensors(paths, select)
    if select and all(suffix_of(path) in (*_TEXT_SUFFIXES, ".npy") for path in paths):
        names = {path: (Path(path).name, Path(path).stem) for path in paths}
        paths = [p for p in paths if any(fnmatchcase(n, s) for n in names[p] for s in select)]
        select = None
    if not paths:
        raise InputError(f"found no file of matrices ({', '.join(_FOLDER_SUFFIXES)})")
    labels = _file_labels(paths)
    readers = {
        path: partial(_one_matrix, os.path.abspath(path), select, len(paths)) for path in paths
    }
    with reading(paths[0]):
        first = Ensemble(readers[paths[0]]())
    readers[paths[0]] = partial(np.asarray, first[0])
    return Ensemble(settled(Pieces(readers, first.D, np.float64)), labels, epsilon=first.epsilon)
