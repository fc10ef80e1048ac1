"""MATLAB's .mat files, whose stacks have their pages last.

Up to v7 SciPy gives MATLAB's own axes. v7.3 is HDF5, which has them reversed, and is first put in
the form that SciPy gives. A field of a struct is named "struct/field".
"""

import math
import posixpath
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.io
from scipy import sparse

from graphinv.errors import InputError
from graphinv.graphs.spaces import RECTANGLE
from graphinv.io.archives import Named, dataset_entries, open_hdf5
from graphinv.io.files import Handle
from graphinv.io.stored import Entry, Index, joined


def mat_entries(path: str) -> dict[str, Entry]:
    if scipy.io.matlab.matfile_version(path, appendmat=False)[0] == 2:
        file = Handle(open_hdf5, path)
        variables = _from_hdf5(file, file.get())
    else:
        variables = scipy.io.loadmat(path, appendmat=False)
        variables.pop("__function_workspace__", None)
    entries = dict(_entries("", variables))
    # MATLAB counts down columns, so labels{k} names A(:, :, k) and not our k-th page.
    for name, entry in list(entries.items()):
        labels = entries.get(posixpath.join(posixpath.dirname(name), "labels"))
        pages = tuple(size for size in entry.shape[:-2] if size > 1)
        if labels and len(pages) > 1 and math.prod(labels.shape) == math.prod(pages):
            if (names := labels.read(()).squeeze()).ndim > 1 and names.shape != pages:
                raise InputError(f"got {names.shape} labels for the {pages} pages of {name!r}")
            entries[f"{name}/labels"] = Entry.of(names.reshape(pages, order="F"))
    return entries


def _from_hdf5(file: Handle, item: Any) -> Any:
    """A variable of v7.3. Numbers stay in the file, and an object is None."""
    if "MATLAB_object_decode" in item.attrs:
        return None
    if "MATLAB_sparse" in item.attrs:
        parts = tuple(np.array(item.get(part, [])) for part in ("data", "ir", "jc"))
        return sparse.csc_array(parts, (int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1))
    if not hasattr(item, "dtype"):
        return {key: _from_hdf5(file, item[key]) for key in item if not key.startswith("#")}
    if "MATLAB_empty" in item.attrs:
        return np.empty((0, 0))
    if item.attrs.get("MATLAB_class") in (b"char", "char"):
        rows = np.atleast_2d(item[()]).T.astype("<u2")
        return np.array([row.tobytes().decode("utf-16-le") for row in rows])
    if item.dtype == object:
        return np.frompyfunc(lambda cell: _from_hdf5(file, item.file[cell]), 1, 1)(item[()].T)
    return _pages_first(dict(dataset_entries(file, item.name))[item.name], reverse=True)


def _entries(name: str, value: Any) -> Named:
    if isinstance(value, Entry):
        yield name, value
    elif isinstance(value, dict):
        for key in value:
            yield from _entries(posixpath.join(name, key), value[key])
    elif sparse.issparse(value):
        (matrix := sparse.csc_array(value)).check_format()
        yield name, Entry(matrix.shape, matrix.dtype, lambda _: matrix, sparse=True)
    elif type(value) is not np.ndarray:  # an object, a function, or SciPy's notes on the file
        is_opaque = isinstance(value, scipy.io.matlab.MatlabOpaque)
        if (value["s0"][0].decode() if is_opaque else name).lower() == "labels":
            raise InputError("'labels' is a string array, which only MATLAB reads; use cellstr")
    elif value.dtype.names:
        for key in value.dtype.names:
            inner = value[key].item() if value.size == 1 else value[key]
            yield from _entries(f"{name}/{key}", inner)
    elif value.dtype == object:
        yield from _cell_array(name, value).items()
    elif value.dtype.kind == "U":
        yield name, Entry.of(np.char.rstrip(value, " "))
    else:
        yield name, _pages_first(Entry.of(value), reverse=False)


def _cell_array(name: str, cells: np.ndarray) -> dict[str, Entry]:
    """Texts or equal matrices as one array with the cell's axes, and all else as "name/1" on."""
    numbered = enumerate(cells.ravel(order="F"), 1)
    flat = dict(pair for number, cell in numbered for pair in _entries(f"{name}/{number}", cell))
    kinds = {(entry.shape, entry.is_text, entry.sparse) for entry in flat.values()}
    if len(kinds) == 1 and len(flat) == cells.size:
        members = np.array(list(flat.values())).reshape(cells.squeeze().shape or 1, order="F")
        shape, is_text, is_sparse = kinds.pop()
        if is_text and shape == (1,):
            return {name: Entry.of(np.reshape([m.texts() for m in members.flat], members.shape))}
        if len(shape) == 2 and min(shape) > 1 and not (is_text or is_sparse):
            return {name: joined(members)}
    return flat


def _pages_first(entry: Entry, reverse: bool) -> Entry:
    axes = list(range(len(entry.shape)))[:: -1 if reverse else 1]
    sizes = [entry.shape[axis] for axis in axes]
    # An n x D x D array, as SciPy saves NumPy's stacks, can mean only one thing.
    if len(axes) > 2 and (sizes[0] == sizes[1] or sizes[-1] != sizes[-2]):
        axes = axes[2:] + axes[:2]
    shape = tuple(entry.shape[axis] for axis in axes)
    read, step = partial(_transposed, entry, axes), entry.step if axes[:1] == [0] else 1
    stated = {"spaces": RECTANGLE if len(set(shape[-2:])) > 1 else None}
    return replace(entry, shape=shape, read=read, step=step, stated=stated)


def _transposed(entry: Entry, axes: list[int], index: Index) -> np.ndarray:
    picked = dict(zip(axes, index, strict=False))
    return entry.read(tuple(picked.get(axis, slice(None)) for axis in sorted(axes))).transpose(axes)
