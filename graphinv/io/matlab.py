"""MATLAB's .mat files, whose stacks are D x D x n.

Up to v7 SciPy gives MATLAB's own axes. v7.3 is HDF5, which has them reversed. A field of a
struct is named "struct/field", and a cell array of equal matrices is a stack.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from graphinv.ensemble.ensemble import Ensemble
from graphinv.errors import InputError
from graphinv.io.archives import hdf5_entry, hdf5_file
from graphinv.io.files import Handle, PathLike
from graphinv.io.stored import Entry, from_entries

Named = Iterator[tuple[str, Entry]]


def _in_memory(array: np.ndarray) -> Entry:
    return Entry(array.shape, array.dtype, partial(np.asarray, array))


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

    def __init__(self, members: list[Entry]) -> None:
        self.members = members

    def __call__(self) -> "_Cell":
        return self

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        return np.stack([member.read() for member in self.members[index[0]]])


def _cell_array(name: str, members: list[list[tuple[str, Entry]]]) -> Named:
    flat = [pair for member in members for pair in member]
    entries = [entry for _, entry in flat]
    if entries and all(len(member) == 1 for member in members):
        if all(entry.dtype.kind == "U" and entry.shape == (1,) for entry in entries):
            yield name, _in_memory(np.concatenate([entry.read() for entry in entries]))
            return
        shape = entries[0].shape
        if len(shape) == 2 and all(each.is_matrices and each.shape == shape for each in entries):
            dtype = np.result_type(*{entry.dtype for entry in entries})
            yield name, Entry((len(entries), *shape), dtype, _Cell(entries))
            return
    yield from flat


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
        yield name, Entry(value.shape, value.dtype, value.toarray)
    elif type(value) is not np.ndarray:
        opaque = value.dtype.names and "s0" in value.dtype.names
        yield from _unreadable(value["s0"][0].decode() if opaque else name)
    elif value.dtype.names:
        for field in value.dtype.names:
            inner = value[field].flat[0] if value.size == 1 else value[field]
            yield from _v7_entries(f"{name}/{field}", inner)
    elif value.dtype == object:
        cells = enumerate(value.ravel(order="F"), 1)
        yield from _cell_array(name, [list(_v7_entries(f"{name}/{k}", cell)) for k, cell in cells])
    elif value.dtype.kind == "U":
        yield name, _in_memory(np.char.rstrip(value, " "))
    else:
        yield name, _matrix_axes_last(_in_memory(value), reverse=False)


def read_mat(path: PathLike, select: Sequence[str] | None) -> Ensemble:
    from scipy.io import loadmat

    with open(path, "rb") as file:
        variables = loadmat(file)
    named = (_v7_entries(key, value) for key, value in variables.items() if key[:2] != "__")
    return from_entries(path, dict(pair for pairs in named for pair in pairs), select)


def _v73_entries(file: Handle, name: str, item: Any) -> Named:
    attributes = item.attrs
    if "MATLAB_object_decode" in attributes:
        yield from _unreadable(name)
    elif "MATLAB_sparse" in attributes:
        shape = (int(attributes["MATLAB_sparse"]), len(item["jc"]) - 1)
        yield name, Entry(shape, np.dtype(float), partial(_dense, file, item.name, shape))
    elif not hasattr(item, "dtype"):
        for key in item:
            if not key.startswith("#"):
                yield from _v73_entries(file, f"{name}/{key}".lstrip("/"), item[key])
    elif "MATLAB_empty" in attributes:
        yield name, _in_memory(np.empty((0, 0)))
    elif attributes.get("MATLAB_class") in (b"char", "char"):
        rows = np.atleast_2d(item[()]).T.astype("<u2")
        yield (
            name,
            _in_memory(np.array([row.tobytes().decode("utf-16-le").rstrip(" ") for row in rows])),
        )
    elif item.dtype == object:
        cells = enumerate((item.file[reference] for reference in item[()].ravel()), 1)
        members = [list(_v73_entries(file, f"{name}/{k}", cell)) for k, cell in cells]
        yield from _cell_array(name, members)
    else:
        yield name, _matrix_axes_last(hdf5_entry(file, item.name), reverse=True)


def _dense(file: Handle, name: str, shape: tuple[int, int]) -> np.ndarray:
    from scipy.sparse import csc_array

    group = file.get()[name]
    if "data" not in group:
        return np.zeros(shape)
    sparse = csc_array(tuple(group[part][()] for part in ("data", "ir", "jc")), shape=shape)
    sparse.check_format()
    return sparse.toarray()


def read_mat73(path: PathLike, select: Sequence[str] | None) -> Ensemble:
    file = hdf5_file(path)
    return from_entries(path, dict(_v73_entries(file, "", file.get())), select)
