"""MATLAB's .mat files, whose stacks have their pages last.

Up to v7 SciPy gives MATLAB's own axes. v7.3 is HDF5, which has them reversed. A field of a
struct is named "struct/field", and a cell array of equal matrices is a stack.
"""

import math
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.io
from scipy import sparse

from graphinv.errors import InputError
from graphinv.io.archives import hdf5_entry, open_hdf5
from graphinv.io.files import Handle
from graphinv.io.stored import Entry, Index, texts

Named = Iterator[tuple[str, Entry]]

_STRINGS = "'labels' is a MATLAB string array, which only MATLAB reads; save cellstr(labels)"


def mat_entries(path: str) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    if scipy.io.matlab.matfile_version(path, appendmat=False)[0] == 2:
        file = Handle(open_hdf5, path)
        entries.update(_v73_entries(file, "", file.get()))
    else:
        for name, value in scipy.io.loadmat(path, appendmat=False).items():
            entries.update(_v7_entries(name, value) if name[:2] != "__" else ())
    # MATLAB counts down columns, so labels{k} names A(:, :, k) and not our k-th page.
    for name, entry in entries.items():
        labels = entries.get(posixpath.join(posixpath.dirname(name), "labels"))
        pages = tuple(size for size in entry.shape[:-2] if size > 1)
        if labels and len(pages) > 1 and math.prod(labels.shape) == math.prod(pages):
            if (names := labels.read().squeeze()).ndim > 1 and names.shape != pages:
                raise InputError(f"got {names.shape} labels for the {pages} pages of {name!r}")
            entries[name] = replace(entry, labels=texts(names.reshape(pages, order="F")))
    return entries


def _v7_entries(name: str, value: Any) -> Named:
    if sparse.issparse(value):
        yield name, _sparse_entry(value)
    elif type(value) is not np.ndarray:  # an object, a function or a struct without fields
        is_opaque = isinstance(value, scipy.io.matlab.MatlabOpaque)
        if (value["s0"][0].decode() if is_opaque else name).lower() == "labels":
            raise InputError(_STRINGS)
    elif value.dtype.names:
        for field in value.dtype.names:
            inner = value[field].flat[0] if value.size == 1 else value[field]
            yield from _v7_entries(f"{name}/{field}", inner)
    elif value.dtype == object:
        yield from _cell_array(name, value, _v7_entries)
    elif value.dtype.kind == "U":
        yield name, Entry.of(np.char.rstrip(value, " "))
    else:
        yield name, _matrix_axes_last(Entry.of(value), reverse=False)


def _v73_entries(file: Handle, name: str, item: Any) -> Named:
    if "MATLAB_object_decode" in item.attrs:
        if name.lower() == "labels":
            raise InputError(_STRINGS)
    elif "MATLAB_sparse" in item.attrs:
        parts = tuple(np.array(item.get(part, [])) for part in ("data", "ir", "jc"))
        shape = int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1
        yield name, _sparse_entry(sparse.csc_array(parts, shape))
    elif not hasattr(item, "dtype"):
        for key in (key for key in item if not key.startswith("#")):
            yield from _v73_entries(file, f"{name}/{key}".lstrip("/"), item[key])
    elif "MATLAB_empty" in item.attrs:
        yield name, Entry.of(np.empty((0, 0)))
    elif item.attrs.get("MATLAB_class") in (b"char", "char"):
        rows = np.atleast_2d(item[()]).T.astype("<u2")
        yield name, Entry.of([row.tobytes().decode("utf-16-le").rstrip(" ") for row in rows])
    elif item.dtype == object:
        cells = item[()].T
        yield from _cell_array(name, cells, lambda k, cell: _v73_entries(file, k, item.file[cell]))
    else:
        yield name, _matrix_axes_last(hdf5_entry(file, item.name), reverse=True)


def _sparse_entry(matrix: sparse.sparray) -> Entry:
    (matrix := sparse.csc_array(matrix)).check_format()
    return Entry(matrix.shape, matrix.dtype, matrix.__getitem__, sparse=True)


def _matrix_axes_last(entry: Entry, reverse: bool) -> Entry:
    axes = list(range(len(entry.shape)))[:: -1 if reverse else 1]
    sizes = [entry.shape[axis] for axis in axes]
    # An n x D x D array, as SciPy saves NumPy's stacks, can mean only one thing.
    if len(axes) > 2 and (sizes[0] == sizes[1] or sizes[-1] != sizes[-2]):
        axes = axes[2:] + axes[:2]
    shape = tuple(entry.shape[axis] for axis in axes)
    return replace(entry, shape=shape, axes=tuple(axes), step=entry.step if axes[:1] == [0] else 1)


def _cell_array(name: str, cells: np.ndarray, entries_of: Callable[[str, Any], Named]) -> Named:
    """Texts or equal matrices as one array with the cell's axes, and all else as "name/1" on."""
    numbered = enumerate(cells.ravel(order="F"), 1)
    flat = dict(pair for number, cell in numbered for pair in entries_of(f"{name}/{number}", cell))
    kinds = {(entry.shape, entry.is_text, entry.sparse) for entry in flat.values()}
    if len(kinds) == 1 and len(flat) == cells.size:
        members = np.array(list(flat.values())).reshape(cells.squeeze().shape or 1, order="F")
        shape, is_text, is_sparse = kinds.pop()
        if is_text and shape == (1,):
            flat = {name: Entry.of(_stacked(members, ())[..., 0])}
        elif len(shape) == 2 and min(shape) > 1 and not (is_text or is_sparse):
            dtype = np.result_type(*{member.dtype for member in members.flat})
            flat = {name: Entry((*members.shape, *shape), dtype, partial(_stacked, members))}
    yield from flat.items()


def _stacked(members: np.ndarray, index: Index) -> np.ndarray:
    chosen = members[index[: members.ndim]]
    stack = np.stack([member.read() for member in chosen.flat])
    return stack.reshape(*chosen.shape, *stack.shape[1:])
