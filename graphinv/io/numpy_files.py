"""NumPy's .npy and .npz, read in slices and never unpickled."""

import math
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import IO, Any
from zipfile import ZIP_STORED, ZipFile

import numpy as np
from numpy.lib import format as npy

from graphinv.errors import InputError
from graphinv.io import files
from graphinv.io.files import Handle
from graphinv.io.stored import Entry, Index, Shape

_PICKLED = (
    "holds pickled Python objects, which are never loaded; save numbers as one numeric array, "
    "and labels with np.array(labels, dtype=str)"
)


def _header(file: IO[bytes], size: int, subject: str) -> tuple[Shape, str, np.dtype]:
    """The shape, order and type of an array that must fill `size` bytes."""
    read = (
        npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    )
    shape, is_fortran, dtype = read(file)
    surplus = 0 if dtype.hasobject else size - file.tell() - math.prod(shape) * dtype.itemsize
    if surplus < 0:
        raise InputError(f"{subject} is truncated: its shape {shape} takes {-surplus:,} bytes more")
    if surplus > 0:
        raise InputError(f"{surplus:,} bytes follow the array; save several as one stack or .npz")
    return shape, "F" if is_fortran else "C", dtype


def _mapped(path: str, dtype: np.dtype, offset: int, shape: Shape, order: Any, index: Index) -> Any:
    """Part of a map of its own, whose pages are given back with it."""
    return np.memmap(path, dtype, "r", offset, shape, order)[index]


def npy_entries(path: str) -> dict[str, Entry]:
    with open(path, "rb") as file:
        shape, order, dtype = _header(file, os.path.getsize(path), "the file")
        if dtype.hasobject:
            raise InputError(f"the file {_PICKLED}")
        return {"": Entry(shape, dtype, partial(_mapped, path, dtype, file.tell(), shape, order))}


def _open_member(path: str, name: str) -> IO[bytes]:
    with ZipFile(path) as archive:
        return archive.open(name)


def _unpacked(member: Handle, dtype: np.dtype, offset: int, shape: Shape, index: Index) -> Any:
    """A run of whole matrices, for which an array in row order is unpacked as far as it takes."""
    spans = [range(size)[part] for size, part in zip(shape, index, strict=True)]
    first, sizes = np.ravel_multi_index([span[0] for span in spans], shape), list(map(len, spans))
    member.get().seek(offset + int(first) * dtype.itemsize)
    return np.frombuffer(member.get().read(math.prod(sizes) * dtype.itemsize), dtype).reshape(sizes)


def _whole(archive: Handle, name: str, index: Index = ()) -> np.ndarray:
    return npy.read_array(archive.get().open(name), allow_pickle=False)[index]


def npz_entries(path: str, select: Sequence[str]) -> dict[str, Entry]:
    archive, entries = Handle(ZipFile, path), {}
    for info in (each for each in archive.get().infolist() if each.filename.endswith(".npy")):
        if (name := info.filename.removesuffix(".npy")) in entries:
            raise InputError(f"the array {name!r} came twice")
        with archive.get().open(info) as member:
            (shape, order, dtype), offset = (
                _header(member, info.file_size, repr(name)),
                member.tell(),
            )
        if dtype.hasobject and (not select or name in (*select, "labels")):
            raise InputError(f"the array {name!r} {_PICKLED}")
        part: Callable[[Index], Any]
        if info.file_size <= files.IN_MEMORY_BYTES:
            part = partial(_whole, archive, info.filename)
        elif info.compress_type == ZIP_STORED:
            # A member's own header has 30 bytes, which end with the lengths of two more fields.
            offset += info.header_offset + 30
            offset += int(np.fromfile(path, "<u2", 2, offset=info.header_offset + 26).sum())
            part = partial(_mapped, path, dtype, offset, shape, order)
        elif order == "C":
            part = partial(
                _unpacked, Handle(_open_member, path, info.filename), dtype, offset, shape
            )
        else:
            part = Handle(_whole, archive, info.filename).part
        if not dtype.hasobject:
            entries[name] = Entry(shape, dtype, part)
    return entries
