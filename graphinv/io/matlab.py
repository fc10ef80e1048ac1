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

from graphinv.errors import InputError
from graphinv.io.archives import hdf5_entry, hdf5_file
from graphinv.io.files import Handle, PathLike
from graphinv.io.stored import Entry

Named = Iterator[tuple[str, Entry]]


def _matrix_axes_last(entry: Entry, reverse: bool) -> Entry:
    axes = list(range(len(entry.shape)))[:: -1 if reverse else 1]
    sizes = [entry.shape[axis] for axis in axes]
    # An n x D x D array, as SciPy saves NumPy's stacks, can mean only one thing.
    if len(axes) > 2 and (sizes[0] == sizes[1] or sizes[-1] != sizes[-2]):
        axes = axes[2:] + axes[:2]
    shape = tuple(entry.shape[axis] for axis in axes)
    return replace(entry, shape=shape, axes=tuple(axes), step=entry.step if axes[:1] == [0] else 1)


class _Cell:
    """Equal matrices, each an entry of its own, as one stack."""

    def __init__(self, members: np.ndarray) -> None:
        self.members = members

    def __call__(self) -> "_Cell":
        return self

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        members = self.members[index[:-2]]
        stack = np.stack([member.read() for member in members.flat])
        return stack.reshape(*members.shape, *stack.shape[1:])


def _cell_array(name: str, cells: np.ndarray, entries_of: Callable[[str, Any], Named]) -> Named:
    """Texts or equal matrices as one array with the cell's axes, and all else as "name/1" on."""
    numbered = enumerate(cells.ravel(order="F"), 1)
    flat = dict(pair for number, cell in numbered for pair in entries_of(f"{name}/{number}", cell))
    kinds = {(entry.shape, entry.is_text, entry.sparse) for entry in flat.values()}
    if len(kinds) == 1 and len(flat) == cells.size:
        members = np.array(list(flat.values())).reshape(cells.squeeze().shape or 1, order="F")
        shape, is_text, sparse = kinds.pop()
        if is_text and shape == (1,):
            texts = np.concatenate([member.read() for member in members.flat])
            flat = {name: Entry.of(texts.reshape(members.shape))}
        elif len(shape) == 2 and min(shape) > 1 and not (is_text or sparse):
            dtype = np.result_type(*{member.dtype for member in members.flat})
            flat = {name: Entry((*members.shape, *shape), dtype, _Cell(members))}
    yield from flat.items()


def _with_labels_in_place(entries: dict[str, Entry]) -> dict[str, Entry]:
    """MATLAB counts down columns, so ``labels{k}`` names ``A(:, :, k)`` and not our k-th page."""
    for name, entry in entries.items():
        labels = entries.get(posixpath.join(posixpath.dirname(name), "labels"))
        pages = tuple(size for size in entry.shape[:-2] if size > 1)
        if labels and len(pages) > 1 and math.prod(labels.shape) == math.prod(pages):
            if (names := labels.read().squeeze()).ndim > 1 and names.shape != pages:
                raise InputError(f"got {names.shape} labels for the {pages} pages of {name!r}")
            entries[name] = replace(entry, labels=Entry.of(names.reshape(pages, order="F")))
    return entries


def _unreadable(name: str) -> Named:
    if name.lower() == "labels":
        raise InputError(
            "'labels' is a MATLAB string array, which only MATLAB reads; save cellstr(labels)"
        )
    yield from ()


def _v7_entries(name: str, value: Any) -> Named:
    if value is None:  # a struct without fields
        return
    if hasattr(value, "toarray"):
        yield name, Entry(value.shape, value.dtype, value.copy, sparse=True)
    elif type(value) is not np.ndarray:
        opaque = value.dtype.names and "s0" in value.dtype.names
        yield from _unreadable(value["s0"][0].decode() if opaque else name)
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


def mat_entries(path: PathLike) -> dict[str, Entry]:
    from scipy.io import loadmat

    with open(path, "rb") as file:
        variables = loadmat(file)
    named = (_v7_entries(key, value) for key, value in variables.items() if key[:2] != "__")
    return _with_labels_in_place(dict(pair for pairs in named for pair in pairs))


def _v73_entries(file: Handle, name: str, item: Any) -> Named:
    attributes = item.attrs
    if "MATLAB_object_decode" in attributes:
        yield from _unreadable(name)
    elif "MATLAB_sparse" in attributes:
        shape = (int(attributes["MATLAB_sparse"]), len(item["jc"]) - 1)
        yield (
            name,
            Entry(shape, np.dtype(float), partial(_sparse, file, item.name, shape), sparse=True),
        )
    elif not hasattr(item, "dtype"):
        for key in item:
            if not key.startswith("#"):
                yield from _v73_entries(file, f"{name}/{key}".lstrip("/"), item[key])
    elif "MATLAB_empty" in attributes:
        yield name, Entry.of(np.empty((0, 0)))
    elif attributes.get("MATLAB_class") in (b"char", "char"):
        rows = np.atleast_2d(item[()]).T.astype("<u2")
        yield (
            name,
            Entry.of(np.array([row.tobytes().decode("utf-16-le").rstrip(" ") for row in rows])),
        )
    elif item.dtype == object:
        yield from _cell_array(
            name, item[()].T, lambda title, cell: _v73_entries(file, title, item.file[cell])
        )
    else:
        yield name, _matrix_axes_last(hdf5_entry(file, item.name), reverse=True)


def _sparse(file: Handle, name: str, shape: tuple[int, int]) -> Any:
    from scipy.sparse import csc_array

    group = file.get()[name]
    if "data" not in group:
        return csc_array(shape)
    matrix = csc_array(tuple(group[part][()] for part in ("data", "ir", "jc")), shape=shape)
    matrix.check_format()
    return matrix


def mat73_entries(path: PathLike) -> dict[str, Entry]:
    file = hdf5_file(path)
    return _with_labels_in_place(dict(_v73_entries(file, "", file.get())))
