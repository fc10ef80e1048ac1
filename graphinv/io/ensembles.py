"""`load`: from a file, a folder or a glob to an ensemble, through the reader of its format."""

import glob
import json
import math
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from graphinv._support.messages import listing
from graphinv._support.progress import log, notes_on_success, track
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.nodes import is_numbering, with_nodes
from graphinv.ensemble.sparse import SparseEnsemble
from graphinv.errors import InputError
from graphinv.io import archives, files, numpy_files
from graphinv.io.choosing import from_entries, wildcards
from graphinv.io.files import SHARD, PathLike, composed, natural_order, reading, suffix_of
from graphinv.io.layouts import GRAPH_LAYOUTS, LAYOUTS, Request, with_diagonal
from graphinv.io.names import respelt
from graphinv.io.stored import Blocks, described, description, size_text

_PLAIN_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".npy", ".mtx", ".edges", ".edgelist")
_ARCHIVE_SUFFIXES = (".npz", ".mat", ".h5", ".hdf5", ".nc", ".safetensors")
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
            or [path for path in data if suffix_of(path) in _PLAIN_SUFFIXES + _ARCHIVE_SUFFIXES]
        )
    else:
        matches = [place] if os.path.exists(place) else glob.glob(place, recursive=True)
        paths = list(filter(os.path.isfile, matches))
    if len(paths) == 1 and paths[0].endswith(_INDEX):
        shards = json.loads(Path(paths[0]).read_bytes())["weight_map"].values()
        paths = [str(Path(paths[0]).with_name(name)) for name in set(shards)]
    return sorted(paths, key=natural_order)


def _from_place(place: str | list[str], request: Request) -> Loaded:
    if isinstance(place, list):
        return _from_files(place, request)
    if any(Path(place, name).exists() for name in ("zarr.json", ".zarray", ".zgroup")):
        return from_entries(place, archives.zarr_entries(os.path.abspath(place)), request)
    if indicator := next(Path(place).glob("*_graph_indicator.txt"), None):
        from graphinv.io.graphs import read_tu

        return read_tu(indicator)
    is_glob = not os.path.exists(place) and set(place) & set("*?[")
    if not (os.path.isdir(place) or is_glob or place.endswith(_INDEX)):
        return _from_file(place, request)
    paths = files_of(place)
    if os.path.isdir(place) and not any(".safetensors" in path for path in paths):
        names = {name for name in os.listdir(place) if name[0] != "."}
        if others := sorted(names.difference(map(os.path.basename, paths))):
            log.warning(f"{place}: passed over {listing(others)}")
    return _from_files(paths, request)


def _format_of(path: str) -> str | None:
    """The suffix of a file's format, which its first bytes tell, or None for text."""
    files.require_file(path)
    if (suffix := suffix_of(path)) == ".json":
        raise InputError("matrices are not read from JSON; save them as CSV or .npz")
    if files.is_gzipped(path) and suffix in (".npy", *_ARCHIVE_SUFFIXES):
        raise InputError("only text is read through gzip; unpack this file first")
    with files.open_bytes(path) as file:
        head = file.read(files.HEAD_BYTES)
    is_binary = b"\0" in head and suffix in _ARCHIVE_SUFFIXES  # MATLAB v4, or HDF5 with a preface
    return (
        suffix if suffix == ".safetensors" else files.format_of(head) or is_binary * suffix or None
    )


def _from_file(path: str, request: Request) -> Loaded:
    """Readers that need PyArrow or SciPy are imported as they are needed, for a quick start."""
    format, location = _format_of(path), os.path.abspath(path)
    if format in (".h5", ".hdf5", ".nc"):
        return from_entries(path, archives.hdf5_entries(location), request)
    if format == ".safetensors":
        return from_entries(path, archives.safetensors_entries([path]), request)
    if format == ".mat":
        from graphinv.io.matlab import mat_entries

        return from_entries(path, mat_entries(location), request)
    if format == ".npz":
        entries = numpy_files.npz_entries(location, request.select)
        if not {"format", "shape", "data"} <= entries.keys():  # which SciPy's have
            return from_entries(path, entries, request, keep_order=True)
    if request.select:
        raise InputError("--select picks arrays by name, and this file has none; try --labels")
    if format == ".npy":
        return from_entries(path, numpy_files.npy_entries(location), request)
    if format is None and request.layout not in GRAPH_LAYOUTS:
        from graphinv.io.text import read_text

        return read_text(path, request)
    from graphinv.io.graphs import read_edges, read_sparse

    return read_sparse(path, format) if format else read_edges(path, request.layout == "arcs")


def _file_labels(paths: list[str]) -> list[str]:
    """File names without their suffixes, behind the folders that differ."""
    root = os.path.commonpath([Path(os.path.abspath(path)).parent for path in paths])
    names = [Path(os.path.relpath(path, root)).as_posix() for path in paths]
    labels = [os.path.splitext(name.removesuffix(".gz"))[0] for name in names]
    label, times = Counter(labels).most_common(1)[0]
    if times > 1:
        twins = [path for path, each in zip(paths, labels, strict=True) if each == label]
        raise InputError(f"the label {label!r} came twice, from {listing(twins)}")
    return composed(labels)


def _from_files(paths: list[str], request: Request) -> Loaded:
    if paths and all(suffix_of(path) == ".safetensors" for path in paths):
        if (shard := SHARD.search(paths[0])) and len(paths) < int(shard[1]):
            raise InputError(f"got {len(paths)} of the checkpoint's {int(shard[1])} shards")
        return from_entries(paths[0], archives.safetensors_entries(paths), request)
    parts: dict[str, str] = {}
    if request.select and all(suffix_of(path) in _PLAIN_SUFFIXES for path in paths):
        for path, pattern in product(paths, request.select):
            for name in (Path(path).stem, Path(path).name):
                if (part := wildcards(pattern, name)) is not None:
                    parts.setdefault(path, part)
        paths, request = list(parts), request._replace(select=())
    if not paths:
        suffixes = ", ".join(_PLAIN_SUFFIXES + _ARCHIVE_SUFFIXES)
        raise InputError(f"found no file of matrices ({suffixes})")
    labels = list(parts.values()) if parts and request.paired else _file_labels(paths)
    return _one_from_each(paths, labels, request._replace(one_of_many=True))


def _one_from_each(paths: list[str], labels: list[str], request: Request) -> Loaded:
    """The matrices of several files, with their nodes in the order of the first that names them."""
    with reading(paths[0]):
        first = _from_file(paths[0], request)
    if len(first) > 1:
        return _one_matrix(paths[0], request) if paths[1:] else first
    parts: list[Any] = [first]
    size = 8 * len(paths) * math.prod(first.shape) if isinstance(first, Ensemble) else 0
    with track("Reading matrices", len(paths) - 1) as advance:
        for path in paths[1:] if size <= files.IN_MEMORY_BYTES else ():
            parts.append(_one_matrix(path, request))
            advance(1)
    if any(isinstance(part, SparseEnsemble) for part in parts):
        nodes = [part.nodes and part.nodes[0] for part in parts]
        return SparseEnsemble([part[0] for part in parts], labels, nodes=nodes)
    leader = max(parts, key=lambda p: [(bool(n), not is_numbering(n or [])) for n in p.nodes])
    stated = description(leader)
    for name in ("epsilon", "resolution"):
        stated[name] = max(getattr(part, name) for part in parts)
    locations = paths if len(parts) == len(paths) else list(map(os.path.abspath, paths))
    reader = partial(_like, leader, paths[parts.index(leader)], locations, parts, request)
    n = len(paths)
    return described(Blocks(reader, range(n), (n, *leader.shape[1:])), labels, stated)


def _one_matrix(path: str, request: Request) -> Any:
    with reading(path):
        if len(part := _from_file(path, request)) > 1:
            raise InputError(f"got {len(part):,} matrices; expected one in each of several files")
    return part


def _like(
    leader: Ensemble, title: str, paths: list[str], parts: list[Any], request: Request, index: int
) -> np.ndarray:
    """The matrix of a file, which may be among the `parts` read, in the leader's order of nodes."""
    part = parts[index] if index < len(parts) else _one_matrix(paths[index], request)
    with reading(paths[index]):
        if part.shape != leader.shape:
            this, that = (size_text(each.shape[1:]) for each in (part, leader))
            raise InputError(
                f"the matrices have mixed sizes: this is {this}, and {title} is {that}"
            )
        axes = zip(part.nodes, leader.nodes, strict=True)
        nodes = tuple(names and respelt(names, wanted or []) for names, wanted in axes)
        sides = "this file's nodes", f"the nodes of {title}"
        source, nodes = with_nodes(part.source, nodes, leader.nodes, sides)
        if any(
            n != w and not is_numbering(n or []) for n, w in zip(nodes, leader.nodes, strict=True)
        ):
            raise InputError(f"this file names nodes that {title} does not; name them there too")
    return source[:]
