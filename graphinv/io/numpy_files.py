"""NumPy's .npy and .npz, read in slices and never unpickled."""

import math
import os
import struct
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np

from graphinv.errors import InputError
from graphinv.io import files
from graphinv.io.files import Handle, PathLike
from graphinv.io.stored import Entry


class Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype
    offset: int

    @property
    def data_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def _read_header(file: IO[bytes], size: int, subject: str) -> Header:
    if np.lib.format.read_magic(file) == (1, 0):
        header = Header(*np.lib.format.read_array_header_1_0(file), file.tell())
    else:
        header = Header(*np.lib.format.read_array_header_2_0(file), file.tell())
    if not header.dtype.hasobject and header.offset + header.data_bytes > size:
        raise InputError(
            f"{subject} is truncated: its header says shape {header.shape}, which takes "
            f"{header.data_bytes:,} bytes, but {size - header.offset:,} follow"
        )
    return header


def _pickled(subject: str) -> InputError:
    return InputError(
        f"{subject} holds pickled Python objects, which are never loaded; save numbers as one "
        "numeric array, and labels with np.array(labels, dtype=str)"
    )


def _mapped(path: str, header: Header, start: int = 0) -> np.ndarray:
    """The array as a map of its own, whose pages are given back with the last slice of it."""
    order: Any = "F" if header.fortran_order else "C"
    return np.memmap(path, header.dtype, "r", start + header.offset, header.shape, order)


def npy_entries(path: PathLike) -> dict[str, Entry]:
    with open(path, "rb") as file:
        header = _read_header(file, os.path.getsize(path), "the file")
    if header.dtype.hasobject:
        raise _pickled("the file")
    if surplus := os.path.getsize(path) - header.offset - header.data_bytes:
        raise InputError(
            f"{surplus:,} bytes follow the array of shape {header.shape}; "
            "save several arrays as one stack, or as .npz"
        )
    return {"": Entry(header.shape, header.dtype, partial(_mapped, os.path.abspath(path), header))}


def _whole_member(archive: Handle, name: str) -> np.ndarray:
    with archive.get().open(name) as member:
        return np.lib.format.read_array(member, allow_pickle=False)


def _open_member(archive: Handle, name: str) -> IO[bytes]:
    return archive.get().open(name)


@dataclass
class _Deflated:
    """A large compressed array in row order, unpacked as far as each slice needs."""

    member: Handle
    header: Header

    def __call__(self) -> "_Deflated":
        return self

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        """A block that is contiguous in the file, as runs of whole matrices are."""
        spans = [range(size)[part] for size, part in zip(self.header.shape, index, strict=True)]
        first = int(np.ravel_multi_index([span[0] for span in spans], self.header.shape))
        shape, dtype, file = [len(span) for span in spans], self.header.dtype, self.member.get()
        file.seek(self.header.offset + first * dtype.itemsize)
        return np.frombuffer(file.read(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)


def _data_start(path: str, info: zipfile.ZipInfo) -> int:
    with open(path, "rb") as file:
        file.seek(info.header_offset + 26)  # where the lengths of the name and the extras stand
        return info.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))


def _entry(path: str, archive: Handle, info: zipfile.ZipInfo) -> Entry:
    with archive.get().open(info) as member:
        header = _read_header(member, info.file_size, repr(info.filename.removesuffix(".npy")))
    opener: Any = partial(_whole_member, archive, info.filename)
    if header.data_bytes > files.IN_MEMORY_BYTES:
        if info.compress_type == zipfile.ZIP_STORED:
            opener = partial(_mapped, path, header, _data_start(path, info))
        elif header.fortran_order:
            opener = Handle(opener).get
        else:
            opener = _Deflated(Handle(_open_member, archive, info.filename), header)
    return Entry(header.shape, header.dtype, opener)


def npz_entries(path: PathLike, select: Sequence[str]) -> dict[str, Entry]:
    location = os.path.abspath(path)
    archive = Handle(zipfile.ZipFile, location)
    entries = {}
    for info in archive.get().infolist():
        name = info.filename.removesuffix(".npy")
        if name in entries:
            raise InputError(f"the array {name!r} came twice")
        if name != info.filename:
            entries[name] = _entry(location, archive, info)
    for name, entry in entries.items():
        if entry.dtype.hasobject and (not select or name in (*select, "labels")):
            raise _pickled(f"the array {name!r}")
    return {name: entry for name, entry in entries.items() if not entry.dtype.hasobject}
