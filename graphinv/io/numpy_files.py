"""NumPy's .npy and .npz, read in slices and never unpickled."""

import math
import os
from collections.abc import Sequence
from functools import partial
from itertools import zip_longest
from typing import IO, Any
from zipfile import ZIP_STORED, ZipFile, ZipInfo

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


def _header(file: IO[bytes], size: int) -> tuple[np.dtype, int, Shape, str]:
    """The type, offset, shape and order of an array that must fill `size` bytes."""
    is_first_version = npy.read_magic(file) == (1, 0)
    read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, is_fortran, dtype = read(file)
    surplus = 0 if dtype.hasobject else size - file.tell() - math.prod(shape) * dtype.itemsize
    if surplus < 0:
        raise InputError(f"the array is truncated: its shape {shape} takes {-surplus:,} bytes more")
    if surplus > 0:
        raise InputError(f"{surplus:,} bytes follow the array; save several as one stack or .npz")
    return dtype, file.tell(), shape, "F" if is_fortran else "C"


def _mapped(path: str, dtype: np.dtype, offset: int, shape: Shape, order: Any, index: Index) -> Any:
    """Part of a map of its own, whose pages are given back with it."""
    return np.asarray(np.memmap(path, dtype, "r", offset, shape, order))[index]


def _open_member(archive: Handle, info: ZipInfo) -> IO[bytes]:
    return archive.get().open(info)


def _whole(archive: Handle, info: ZipInfo, index: Index) -> np.ndarray:
    return npy.read_array(_open_member(archive, info), allow_pickle=False)[index]


def _unpacked(member: Handle, dtype: np.dtype, offset: int, shape: Shape, index: Index) -> Any:
    """A run of whole matrices, for which an array in row order is unpacked as far as it takes."""
    spans = [range(size)[part or slice(None)] for size, part in zip_longest(shape, index)]
    first, sizes = np.ravel_multi_index([span[0] for span in spans], shape), list(map(len, spans))
    member.get().seek(offset + int(first) * dtype.itemsize)
    return np.frombuffer(member.get().read(math.prod(sizes) * dtype.itemsize), dtype).reshape(sizes)


def npy_entries(path: str) -> dict[str, Entry]:
    with open(path, "rb") as file:
        dtype, offset, shape, order = _header(file, os.path.getsize(path))
    if dtype.hasobject:
        raise InputError(f"the file {_PICKLED}")
    return {"": Entry(shape, dtype, partial(_mapped, path, dtype, offset, shape, order))}


def _member(path: str, archive: Handle, info: ZipInfo) -> Entry:
    with _open_member(archive, info) as member:
        dtype, offset, shape, order = _header(member, info.file_size)
    if dtype.hasobject or info.file_size <= files.IN_MEMORY_BYTES:
        return Entry(shape, dtype, partial(_whole, archive, info))
    if info.compress_type == ZIP_STORED:
        # A member's own header has 30 bytes, which end with the lengths of two more fields.
        lengths = np.fromfile(path, "<u2", 2, offset=info.header_offset + 26)
        offset += info.header_offset + 30 + int(lengths.sum())
        return Entry(shape, dtype, partial(_mapped, path, dtype, offset, shape, order))
    if order == "F":
        return Entry.of(_whole(archive, info, ()))
    stream = Handle(_open_member, archive, info)
    return Entry(shape, dtype, partial(_unpacked, stream, dtype, offset, shape))


def npz_entries(path: str, select: Sequence[str]) -> dict[str, Entry]:
    archive, entries = Handle(ZipFile, path), {}
    for info in (each for each in archive.get().infolist() if each.filename.endswith(".npy")):
        name, entry = info.filename.removesuffix(".npy"), _member(path, archive, info)
        if not entry.dtype.hasobject:
            entries[name] = entry
        elif not select or name in (*select, "labels"):
            raise InputError(f"the array {name!r} {_PICKLED}")
    return entries
