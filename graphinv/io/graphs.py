"""Graphs and sparse matrices: lists of edges, TU folders, Matrix Market and SciPy's .npz."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.io
from scipy import sparse

from graphinv._support.messages import listing
from graphinv._support.progress import log
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.labels import folded
from graphinv.ensemble.sparse import SparseEnsemble
from graphinv.errors import InputError
from graphinv.io import pairs
from graphinv.io.files import PathLike, open_bytes, open_text, reading
from graphinv.io.names import is_remark, key
from graphinv.io.numbers import is_number, is_whole
from graphinv.io.sheets import Aliases, Sheet, find_columns, has_numbers, read_sheet

_EDGES: Aliases = {
    "first": ["source", "src", "from", "fromnodeid", "start", "tail", "u", "i", "row"],
    "second": ["target", "dst", "to", "tonodeid", "end", "head", "v", "j", "col", "column"],
    "rating": ["weight", "weights", "w", "value", "strength", "count", "score", "rating"],
}


def _is_header(cells: list[str], around: list[list[str]]) -> bool:
    """A header has known names, or else words above a column of numbers, and it names no node."""
    below = around[around.index(cells) + 1 :]
    if len(cells) != max(map(len, below), default=0) or has_numbers(cells):
        return False
    if is_remark(cells) or any({*cells[:2]} & {*row[:2]} - {""} for row in below):
        return False
    is_numeric = any(all(map(is_number, column)) for column in zip(*below, strict=False))
    return is_numeric or pairs.is_header(_EDGES, cells, around)


def _edge_columns(sheet: Sheet) -> dict[str, int]:
    """Two nodes and a weight: by their names, or else in that order."""
    header, first = sheet.header, sheet.first_row
    places = pairs.named_places(header, _EDGES) or {"first": 0, "second": 1}
    is_weight = find_columns(header, ["rating"], _EDGES).get("rating") == places["second"]
    if is_weight or len(first) < 2 or (len(first) > 3 and not header):
        expected = "two nodes and perhaps a weight, or a header such as: source, target, weight"
        raise InputError(f"got {listing(first)} in the first row; expected {expected}")
    last = 3 if header[:1] == [""] and 0 not in places.values() else 2  # after the rows' numbers
    has_spare = len(first) == last + 1 and max(places.values()) < last
    if has_spare and first[last] != "{}":  # which NetworkX writes for no weight
        is_time = header and re.search("time|date|year", key(header[last]))
        if not header or (is_number(first[last]) and not is_time):
            places["rating"] = last
    if unread := [name for at, name in enumerate(header) if name and at not in places.values()]:
        log.warning(f"Passed over {listing(unread)}; weights are read from a column 'weight'")
    return places


def _report_alike(path: PathLike, names: list[str]) -> None:
    """Nodes such as "US" and "us" may be two things or one, and only the user knows."""
    first: dict[str, str] = {}
    alike = [name for name in names if first.setdefault(folded(name).rstrip("."), name) != name]
    if alike:
        pair = listing([first[folded(alike[0]).rstrip(".")], alike[0]])
        log.warning(
            f"{path}: kept apart nodes that are spelt almost alike ({len(alike):,}), such as "
            f"{pair}; if they are one node, spell them the same"
        )


def read_edges(path: PathLike, directed: bool) -> SparseEnsemble:
    """One graph. Numbered nodes come in their order, and named ones as they first appear.

    Weights that repeat add up. An unweighted edge counts once, and so does an undirected one that
    is listed both ways.
    """
    sheet = read_sheet(path, _is_header)
    places = _edge_columns(sheet)
    sheet.keep(places.values())
    ends = pc.dictionary_encode(
        pa.concat_arrays([sheet.text(places[end], "node") for end in ("first", "second")])
    )
    names, indices = ends.dictionary.to_pylist(), np.asarray(ends.indices).reshape(2, -1)
    if all(map(is_whole, names)):
        order = np.argsort(list(map(int, names)), kind="stable")
    else:
        order = np.argsort(np.unique(indices.T, return_index=True)[1])
        if len(names) > 3 and all(map(is_whole, names[1:])) and (indices == 0).sum() == 1:
            raise InputError(f"only {names[0]!r} is no number; if it is a title, put # before it")
        _report_alike(path, names)
    rows, columns = np.argsort(order).astype(np.int32)[indices]
    names = [names[index] for index in order.tolist()]
    weights = sheet.numbers(places["rating"], "weight") if "rating" in places else None
    del sheet, ends, indices
    entries = np.ones(len(rows), bool) if weights is None else weights
    matrix = sparse.csr_array((entries, (rows, columns)), (len(names),) * 2)
    if weights is not None and (repeats := len(rows) - matrix.nnz):
        log.warning(f"{path}: added up the weights of edges that came again ({repeats:,})")
    if not directed:
        one_way = matrix if weights is None else matrix - matrix.multiply(matrix.T != 0)
        matrix = matrix + one_way.T
        if weights is not None and (unequal := (matrix != matrix.T).nonzero())[0].size:
            first, second = (names[end[0]] for end in unequal)
            raise InputError(
                f"{first!r} and {second!r} are joined both ways with different weights; "
                "a directed graph needs --layout arcs"
            )
    return SparseEnsemble(matrix, nodes=[names])


def read_sparse(path: PathLike, format: str) -> Ensemble | SparseEnsemble:
    """SciPy's .npz, or Matrix Market, whose matrix may be dense too."""
    with open_bytes(path) as file:
        matrix = sparse.load_npz(file) if format == ".npz" else scipy.io.mmread(file)
    if hasattr(matrix, "check_format"):
        matrix.check_format()
    return SparseEnsemble(matrix) if sparse.issparse(matrix) else Ensemble(matrix)


def read_tu(indicator: Path) -> SparseEnsemble:
    """The graphs of a folder in the format of the TU datasets, labelled by their numbers."""

    def read(part: str, dtype: type = int, needed: bool = False) -> Any:
        path = indicator.with_name(indicator.name.replace("graph_indicator", part))
        if not (needed or path.exists()):
            return None
        with reading(path), open_text(path) as file:
            values: np.ndarray = np.loadtxt(file, dtype, delimiter=",", ndmin=2)
        return values[:, 0] if values.shape[1] == 1 else values

    owners, edges = read("graph_indicator"), read("A", needed=True) - 1
    if (np.diff(owners) < 0).any():
        raise InputError(f"{indicator.name} is not in the order of the graphs")
    if edges.shape[1:] != (2,) or edges.min() < 0 or edges.max() >= len(owners):
        raise InputError(f"expected edges between two of the nodes 1 to {len(owners):,}")
    matrix = sparse.csr_array((np.ones(len(edges), bool), tuple(edges.T)), (len(owners),) * 2)
    numbers, sizes = np.unique(owners, return_counts=True)
    classes, attributes = read("graph_labels"), read("node_attributes", float)
    columns = () if attributes is None else attributes.reshape(len(attributes), -1).T
    return SparseEnsemble(
        matrix,
        numbers.tolist(),
        sizes=sizes,
        classes=read("graph_attributes", float) if classes is None else classes,
        node_labels=read("node_labels"),
        vectors={f"x{number}": column for number, column in enumerate(columns, 1)},
    )
