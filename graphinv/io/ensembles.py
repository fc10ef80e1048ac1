"""`load`: from a file, a folder or a glob to an ensemble, through the reader of its format."""

import glob
import math
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from graphinv._support.messages import listing
from graphinv._support.progress import log, track
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.nodes import Nodes, common_order, is_numbering
from graphinv.ensemble.sources import reordered
from graphinv.ensemble.sparse import SparseEnsemble
from graphinv.errors import InputError
from graphinv.io import archives, files, matlab, numpy_files
from graphinv.io.choosing import from_entries, wildcards
from graphinv.io.files import SHARD, PathLike, composed, natural_order, reading, suffix_of
from graphinv.io.layouts import GRAPH_LAYOUTS, LAYOUTS, Mapped, with_diagonal
from graphinv.io.names import respelt
from graphinv.io.stored import Entry, Loaded, Pieces, Request, described, description, size_text

_PLAIN_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".npy", ".mtx", ".edges", ".edgelist")
_ARCHIVE_SUFFIXES = (".npz", ".mat", ".h5", ".hdf5", ".nc", ".safetensors")
_INDEX = ".safetensors.index.json"
_ASIDE = re.compile(r"readme|license|participants|(.*[-_.])?labels", re.I)

Patterns = str | Sequence[str]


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

    def read(patterns: Patterns | None, paired: bool) -> Loaded:
        patterns = [patterns] if isinstance(patterns, str) else patterns or ()
        request = Request(patterns, layout, diagonal, workers, paired)
        if not isinstance(path, str | os.PathLike):
            return _replaced_diagonal(_from_files([os.fspath(p) for p in path], request), diagonal)
        with reading(place := os.path.expanduser(path)):
            return _replaced_diagonal(_from_place(place, request), diagonal)

    if isinstance(select, Mapping):
        return {name: read(patterns, paired=True) for name, patterns in select.items()}
    return read(select, paired=False)


def _replaced_diagonal(ensemble: Loaded, value: float | None) -> Loaded:
    if value is None:
        return ensemble
    shapes = ensemble.shapes if isinstance(ensemble, SparseEnsemble) else [ensemble.shape[1:]]
    if other := next((tuple(s) for s in shapes if len(s) != 2 or s[0] != s[1]), None):
        raise InputError(f"--diagonal needs square matrices, but got the size {size_text(other)}")
    if isinstance(ensemble, SparseEnsemble):
        ensemble.blocks.setdiag(value)
        ensemble.blocks.eliminate_zeros()
        return ensemble
    source = Mapped(ensemble.source, partial(with_diagonal, value), ensemble.shape[1:])
    result = described(source, ensemble.labels, description(ensemble))
    result.leading_shape = ensemble.leading_shape
    return result


def _is_glob(place: str) -> bool:
    return not os.path.exists(place) and bool(set(place) & set("*?["))


def files_of(place: str) -> list[str]:
    """The files that `load` reads for a folder, a glob or a file, in natural order."""
    if not os.path.isdir(place):
        matches = glob.glob(place, recursive=True) if _is_glob(place) else [place]
        paths = list(filter(os.path.isfile, matches))
    else:
        paths = glob.glob(os.path.join(glob.escape(place), "*"))
        data = [path for path in paths if not _ASIDE.fullmatch(Path(path).stem)]
        # A model's folder has its vocabulary beside the weights, and perhaps those twice.
        paths = (
            [path for path in paths if path.endswith(_INDEX)]
            or list(filter(SHARD.search, paths))
            or [path for path in paths if suffix_of(path) == ".safetensors"]
            or [path for path in data if suffix_of(path) in _PLAIN_SUFFIXES + _ARCHIVE_SUFFIXES]
        )
    if len(paths) == 1 and paths[0].endswith(_INDEX):
        paths = archives.shards_of(paths[0])
    return sorted(paths, key=natural_order)


def _from_place(place: str, request: Request) -> Loaded:
    if any(Path(place, name).exists() for name in ("zarr.json", ".zarray", ".zgroup")):
        return from_entries(place, _sorted(archives.zarr_entries(place)), request)
    if indicator := next(Path(place).glob("*_graph_indicator.txt"), None):
        from graphinv.io.graphs import read_tu

        return read_tu(indicator)
    if not (os.path.isdir(place) or _is_glob(place) or place.endswith(_INDEX)):
        return _from_file(place, request)
    paths = files_of(place)
    if os.path.isdir(place) and not any(".safetensors" in path for path in paths):
        names = {name for name in os.listdir(place) if name[0] != "."}
        if others := sorted(names.difference(map(os.path.basename, paths))):
            log.warning(f"{place}: passed over {listing(others)}")
    return _from_files(paths, request)


def _sorted(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    return {name: entries[name] for name in sorted(entries, key=natural_order)}


def _format_of(path: str) -> str | None:
    """The suffix of a file's format, which its first bytes tell, or None for text."""
    files.require_file(path)
    suffix = suffix_of(path)
    if files.is_gzipped(path) and suffix in (".npy", *_ARCHIVE_SUFFIXES):
        raise InputError("only text is read through gzip; unpack this file first")
    with files.open_bytes(path) as file:
        head = file.read(files.HEAD_BYTES)
    if suffix == ".safetensors" or (suffix == ".json" and not files.format_of(head)):
        return suffix
    is_binary = b"\0" in head and suffix in _ARCHIVE_SUFFIXES  # MATLAB v4, or HDF5 with a preface
    return files.format_of(head) or (suffix if is_binary else None)


def _from_file(path: str, request: Request) -> Loaded:
    match format := _format_of(path):
        case ".npz":
            entries = numpy_files.npz_entries(path, request.select)
            if not {"format", "shape", "data"} <= entries.keys():
                return from_entries(path, entries, request)
        case ".h5" | ".hdf5" | ".nc":
            return from_entries(path, _sorted(archives.hdf5_entries(path)), request)
        case ".mat":
            return from_entries(path, _sorted(matlab.mat_entries(path)), request)
        case ".mat73":
            return from_entries(path, _sorted(matlab.mat73_entries(path)), request)
        case ".safetensors":
            return from_entries(path, _sorted(archives.safetensors_entries([path])), request)
        case ".json":
            raise InputError("matrices are not read from JSON; save them as CSV or .npz")
    if format in files.UNREAD:
        raise InputError(files.UNREAD[format])
    if request.select:
        raise InputError("--select picks arrays by name, and this file has none; try --labels")
    if format == ".npy":
        return from_entries(path, numpy_files.npy_entries(path), request)
    if format is None and request.layout not in GRAPH_LAYOUTS:
        from graphinv.io.text import read_text

        return read_text(path, request)
    from graphinv.io import graphs

    if format is None:
        return graphs.read_edges(path, directed=request.layout == "arcs")
    return graphs.read_sparse_npz(path) if format == ".npz" else graphs.read_matrix_market(path)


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


def _from_files(paths: list[str], request: Request) -> Loaded:
    if paths and all(suffix_of(path) == ".safetensors" for path in paths):
        if (shard := SHARD.search(paths[0])) and len(paths) < int(shard[1]):
            raise InputError(f"got {len(paths)} of the checkpoint's {int(shard[1])} shards")
        return from_entries(paths[0], _sorted(archives.safetensors_entries(paths)), request)
    parts: dict[str, str | None] = {}
    if request.select and all(suffix_of(path) in _PLAIN_SUFFIXES for path in paths):
        for path in paths:
            names = Path(path).stem, Path(path).name
            found = (wildcards(pattern, name) for pattern in request.select for name in names)
            parts[path] = next((part for part in found if part is not None), None)
        paths, request = [p for p in paths if parts[p] is not None], request._replace(select=())
    if not paths:
        suffixes = ", ".join(_PLAIN_SUFFIXES + _ARCHIVE_SUFFIXES)
        raise InputError(f"found no file of matrices ({suffixes})")
    labels = [parts[p] or "" for p in paths] if parts and request.paired else _file_labels(paths)
    return _one_from_each(paths, labels, request._replace(one_of_many=True))


def _one_from_each(paths: list[str], labels: list[str], request: Request) -> Loaded:
    """The matrices of several files, with their nodes in the order of the first that names them."""
    read: dict[str, Any] = {}
    with track("Reading matrices", len(paths)) as advance:
        for path in paths:
            read[path] = _one_matrix(path, request, alone=len(paths) == 1)
            if len(first := read[paths[0]]) > 1:
                return first
            advance(1)
            size = 8 * len(paths) * math.prod(first.shape) * isinstance(first, Ensemble)
            if size > files.IN_MEMORY_BYTES:
                break
    if any(isinstance(part, SparseEnsemble) for part in read.values()):
        parts: list[Any] = [read.get(path) or _one_matrix(path, request) for path in paths]
        nodes = [part.nodes and part.nodes[0] for part in parts]
        return SparseEnsemble([part[0] for part in parts], labels, nodes=nodes)
    leader = max(read, key=lambda p: [(bool(n), not is_numbering(n or [])) for n in read[p].nodes])
    shape, stated = read[leader].shape[1:], description(read[leader])
    for name in ("epsilon", "resolution"):
        stated[name] = max(getattr(part, name) for part in read.values())
    like = partial(_like, leader, shape, read[leader].nodes, request)
    readers = {path: partial(like, os.path.abspath(path), read.get(path)) for path in paths}
    return described(Pieces(readers, shape, float), labels, stated)


def _one_matrix(path: str, request: Request, alone: bool = False) -> Loaded:
    with reading(path):
        if len(part := _from_file(path, request)) > 1 and not alone:
            raise InputError(f"got {len(part):,} matrices; expected one in each of several files")
    return part


def _like(
    leader: str, shape: tuple[int, ...], nodes: Nodes, request: Request, path: str, part: Any
) -> np.ndarray:
    """The matrix of a file, which is read unless it is `part`, with the leader's order of nodes."""
    part = part or _one_matrix(path, request)
    if part.shape[1:] != shape:
        sizes = f"this one is {size_text(part.shape[1:])}, and {leader} is {size_text(shape)}"
        raise InputError(f"the matrices have mixed sizes: {sizes}")
    orders, sides = [], (f"the nodes of {leader}", "this file's nodes")
    for wanted, names in zip(nodes, part.nodes, strict=True):
        names = names and respelt(names, wanted or [])
        leading, moves = common_order(dict(zip(sides, (wanted, names), strict=True)))
        if leading != wanted and not is_numbering(leading or []):
            raise InputError(f"this file names nodes that {leader} does not; name them there too")
        orders.append(moves.get(sides[1]))
    return reordered(part.source, orders)[:][0]
