"""`load`: from a file, a folder or a glob to an ensemble, through the reader of its format."""

import glob
import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from graphinv._support.messages import listing, size_text
from graphinv._support.progress import log, notes_on_success, track
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.nodes import is_numbering, with_nodes
from graphinv.ensemble.sparse import SparseEnsemble
from graphinv.errors import InputError
from graphinv.io import archives, files, numpy_files
from graphinv.io.choosing import Entries, from_entries, wildcards
from graphinv.io.files import SHARD, PathLike, composed, reading, suffix_of
from graphinv.io.layouts import GRAPH_LAYOUTS, LAYOUTS, Request, with_diagonal
from graphinv.io.names import respelt
from graphinv.io.stored import Blocks, described, description

_PLAIN_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".npy", ".mtx", ".edges", ".edgelist")
_ARCHIVE_SUFFIXES = (".npz", ".mat", ".h5", ".hdf5", ".nc", ".safetensors")
_SUFFIXES = _PLAIN_SUFFIXES + _ARCHIVE_SUFFIXES
_INDEX = ".safetensors.index.json"
_ASIDE = re.compile(r"readme|license|participants|(.*[-_.])?labels", re.I)

Patterns = str | Sequence[str]
Loaded = Ensemble | SparseEnsemble


@notes_on_success()
def load(
    path: PathLike | Sequence[PathLike],
    select: Patterns | Mapping[str, Patterns] | None = None,
    workers: int | None = None,
    *,
    layout: str | None = None,
    diagonal: float | None = None,
) -> Any:
    """Read matrices from a file, or one from each file of a folder, a glob or a list.

    The result is an `Ensemble`, or for graphs and sparse formats a `SparseEnsemble`. Large data
    stays on disk and is read in chunks.

    Args:
        path: Text, .npy, .npz, HDF5, netCDF-4, Zarr, MATLAB, safetensors, Matrix Market, or a
            folder in the format of the TU datasets.
        select: Names or glob patterns that pick the arrays of an archive, or the files of a folder.
            A mapping such as ``{"Q": "*.query.weight", "K": "*.key.weight"}`` gives an ensemble
            for each name, labelled by what the wildcards matched, so that they pair up.
        workers: The most threads that parse text.
        layout: What a table of numbers holds: "matrix", "lines", "blocks", "upper", "lower",
            "vectors", "edges" or "arcs".
        diagonal: A value that replaces the diagonal, whatever it held.
    """
    if layout and (layout := layout.lower()) not in LAYOUTS:
        raise InputError(f"got the layout {layout!r}; expected one of {', '.join(LAYOUTS)}")
    if diagonal is not None and not math.isfinite(diagonal):
        raise InputError(f"got {diagonal} for the diagonal; expected a finite number")
    place = os.path.expanduser(path) if isinstance(path, str | os.PathLike) else [*map(str, path)]

    def read(patterns: Patterns | None, paired: bool) -> Loaded:
        patterns = [patterns] if isinstance(patterns, str) else patterns or ()
        with reading(place):
            loaded = _from_place(place, Request(patterns, layout, diagonal, workers, paired))
            return loaded if diagonal is None else with_diagonal(loaded, diagonal)

    if isinstance(select, Mapping):
        return {name: read(patterns, paired=True) for name, patterns in select.items()}
    return read(select, paired=False)


def _natural_order(name: str) -> tuple[list[Any], str]:
    """The key that sorts day2 before day10."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def files_of(place: str) -> list[str]:
    """The files that `load` reads for a folder, a glob or a file, in natural order."""
    if os.path.isdir(place):
        paths = glob.glob(os.path.join(glob.escape(place), "*"))
        data = [path for path in paths if not _ASIDE.fullmatch(Path(path).stem)]
        # A model's folder has its vocabulary beside the weights, and perhaps those twice.
        paths = (
            [path for path in paths if path.endswith(_INDEX)]
            or list(filter(SHARD.search, paths))
            or [path for path in paths if suffix_of(path) == ".safetensors"]
            or [path for path in data if suffix_of(path) in _SUFFIXES]
        )
    elif not os.path.exists(place) and set(place) & set("*?["):
        paths = list(filter(os.path.isfile, glob.glob(place, recursive=True)))
    else:
        paths = [place]
    if len(paths) == 1 and paths[0].endswith(_INDEX):
        with reading(paths[0]):
            shards = json.loads(Path(paths[0]).read_bytes())["weight_map"].values()
        paths = [str(Path(paths[0]).with_name(name)) for name in set(shards)]
    return sorted(paths, key=_natural_order)


def _from_place(place: str | list[str], request: Request) -> Loaded:
    if isinstance(place, list):
        return _from_files(place, request)
    if any(Path(place, name).exists() for name in ("zarr.json", ".zarray", ".zgroup")):
        return _from_archive(place, archives.zarr_entries(os.path.abspath(place)), request)
    if indicator := next(Path(place).glob("*_graph_indicator.txt"), None):
        from graphinv.io.graphs import read_tu

        return read_tu(indicator)
    if (paths := files_of(place)) == [place]:
        return _from_file(place, request)
    if os.path.isdir(place) and not any(".safetensors" in path for path in paths):
        names = {name for name in os.listdir(place) if name[0] != "."}
        if others := sorted(names.difference(map(os.path.basename, paths))):
            log.warning(f"{place}: passed over {listing(others)}")
    return _from_files(paths, request)


def _from_archive(path: str, entries: Entries, request: Request) -> Loaded:
    ordered = {name: entries[name] for name in sorted(entries, key=_natural_order)}
    return from_entries(path, ordered, request)


def _format_of(path: str) -> str | None:
    """The suffix of a file's format, which its first bytes tell, or None for text."""
    files.require_file(path)
    if (suffix := suffix_of(path)) == ".json":
        raise InputError("matrices are not read from JSON; save them as CSV or .npz")
    if files.is_gzipped(path) and suffix in (".npy", *_ARCHIVE_SUFFIXES):
        raise InputError("only text is read through gzip; unpack this file first")
    if suffix == ".safetensors":  # whose first bytes are a length, and may look like anything
        return suffix
    with files.open_bytes(path) as file:
        head = file.read(files.HEAD_BYTES)
    is_binary = b"\0" in head and suffix in _ARCHIVE_SUFFIXES  # MATLAB v4, or HDF5 with a preface
    return files.format_of(head) or (suffix if is_binary else None)


def _from_file(path: str, request: Request) -> Loaded:
    """Readers that need PyArrow or SciPy are imported as they are needed, for a quick start."""
    format, location = _format_of(path), os.path.abspath(path)
    if format in (".h5", ".hdf5", ".nc"):
        return _from_archive(path, archives.hdf5_entries(location), request)
    if format == ".safetensors":
        return _from_archive(path, archives.safetensors_entries(path), request)
    if format == ".mat":
        from graphinv.io.matlab import mat_entries

        return _from_archive(path, mat_entries(location), request)
    if format == ".npz":
        entries = numpy_files.npz_entries(location, request.select)
        if not {"format", "shape", "data"} <= entries.keys():  # which SciPy's have
            return from_entries(path, entries, request)
    if request.select:
        raise InputError("--select picks arrays by name, and this file has none; try --labels")
    if format == ".npy":
        return from_entries(path, numpy_files.npy_entries(location), request)
    if format is None and request.layout not in GRAPH_LAYOUTS:
        from graphinv.io.text import read_text

        return read_text(path, request)
    from graphinv.io.graphs import read_edges, read_sparse

    return read_sparse(path, format) if format else read_edges(path, request.layout == "arcs")


def _from_files(paths: list[str], request: Request) -> Loaded:
    if paths and all(suffix_of(path) == ".safetensors" for path in paths):
        if (shard := SHARD.search(paths[0])) and len(paths) < int(shard[1]):
            raise InputError(f"got {len(paths)} of the checkpoint's {int(shard[1])} shards")
        return _from_archive(paths[0], archives.safetensors_entries(*paths), request)
    matched: dict[str, str] = {}
    if request.select and all(suffix_of(path) in _PLAIN_SUFFIXES for path in paths):
        for path, pattern in product(paths, request.select):
            for name in (Path(path).stem, Path(path).name):
                if (part := wildcards(pattern, name)) is not None:
                    matched.setdefault(path, part)
        if paths and not matched:
            raise InputError(f"no file's name matches {listing(request.select)}")
        paths, request = list(matched), request._replace(select=())
    if not paths:
        raise InputError(f"found no file of matrices ({', '.join(_SUFFIXES)})")
    labels = list(matched.values()) if matched and request.paired else _file_labels(paths)
    return _one_from_each(paths, labels, request._replace(one_of_many=True))


def _file_labels(paths: list[str]) -> list[str]:
    """File names without their suffixes, behind the folders that differ."""
    root = os.path.commonpath([Path(os.path.abspath(path)).parent for path in paths])
    names = [Path(os.path.relpath(path, root)).as_posix() for path in paths]
    return composed([os.path.splitext(name.removesuffix(".gz"))[0] for name in names])


def _one_from_each(paths: list[str], labels: list[str], request: Request) -> Loaded:
    """The matrices of several files, with their nodes in the order of the first that names them.

    If they would not fit in memory, only the first is read now.
    """
    first = _part(paths[0], request, alone=len(paths) == 1)
    if len(first) > 1:
        return first
    parts, n = [first], len(paths)
    if isinstance(first, SparseEnsemble) or 8 * n * math.prod(first.shape) <= files.IN_MEMORY_BYTES:
        with track("Reading matrices", n - 1) as advance:
            for path in paths[1:]:
                parts.append(_part(path, request))
                advance(1)
    else:
        paths = list(map(os.path.abspath, paths))
    if any(isinstance(part, SparseEnsemble) for part in parts):
        nodes = [part.nodes and part.nodes[0] for part in parts]
        return SparseEnsemble([part[0] for part in parts], labels, nodes=nodes)
    leader = max(parts, key=lambda p: [(bool(n), not is_numbering(n or [])) for n in p.nodes])
    stated = description(leader)
    for name in ("epsilon", "resolution"):
        stated[name] = max(getattr(part, name) for part in parts)
    reader = partial(_like, leader, paths[parts.index(leader)], paths, parts, request)
    return described(Blocks(reader, range(n), (n, *leader.shape[1:])), labels, stated)


def _part(path: str, request: Request, alone: bool = False) -> Any:
    with reading(path):
        if len(part := _from_file(path, request)) > 1 and not alone:
            raise InputError(f"got {len(part):,} matrices; expected one in each of several files")
    return part


def _like(
    leader: Ensemble, title: str, paths: list[str], parts: list[Any], request: Request, index: int
) -> np.ndarray:
    """The matrix of a file, which may be among the `parts` read, in the leader's order of nodes."""
    part = parts[index] if index < len(parts) else _part(paths[index], request)
    with reading(paths[index]):
        if part.shape != leader.shape:
            sizes = f"this is {size_text(part.shape[1:])}, {title} is {size_text(leader.shape[1:])}"
            raise InputError(f"the matrices have mixed sizes: {sizes}")
        axes = zip(part.nodes, leader.nodes, strict=True)
        nodes = tuple(names and respelt(names, wanted or []) for names, wanted in axes)
        sides = "this file's nodes", f"the nodes of {title}"
        source, nodes = with_nodes(part.source, nodes, leader.nodes, sides)
        for names, wanted in zip(nodes, leader.nodes, strict=True):
            if names != wanted and not is_numbering(names or []):
                raise InputError(f"this file names nodes that {title} does not; name them in all")
    return source[:]
