"""HDF5, Zarr and safetensors: archives of named arrays that optional libraries read."""

import math
import os
import posixpath
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from graphinv._support.progress import log
from graphinv.ensemble.ensemble import Ensemble
from graphinv.errors import InputError
from graphinv.io.files import Handle, PathLike, reading, require
from graphinv.io.stored import Entry, from_entries

_TENSOR_TYPES = {"BF16": "bfloat16", "BOOL": "bool", "C64": "complex64"}
_TENSOR_KINDS = {"F": "float", "I": "int", "U": "uint"}


def _step(array: Any) -> int:
    return array.chunks[0] if array.chunks and len(array.shape) == 3 else 1


def _open_hdf5(path: str) -> Any:
    return require("h5py", "hdf5", "reading HDF5 or MATLAB v7.3").File(path, "r")


def hdf5_file(path: PathLike) -> Handle:
    return Handle(_open_hdf5, os.path.abspath(path))


def hdf5_dataset(file: Handle, name: str) -> Any:
    dataset = file.get()[name]
    if dataset.is_virtual or dataset.external:
        return dataset
    # HDF5 gives zeros for what was never written.
    if dataset.chunks:
        grid = zip(dataset.shape, dataset.chunks, strict=True)
        whole = dataset.id.get_num_chunks() >= math.prod(-(-size // step) for size, step in grid)
    else:
        whole = dataset.id.get_storage_size() > 0
    if not whole:
        raise InputError(f"{name!r} has shape {dataset.shape}, but part of it was never written")
    return dataset


def hdf5_entry(file: Handle, name: str) -> Entry:
    dataset = file.get()[name]
    opener: Any = partial(hdf5_dataset, file, name.lstrip("/"))
    if dataset.ndim > 2:
        opener = Handle(opener).get
    return Entry(dataset.shape or (), dataset.dtype, opener, step=_step(dataset))


def _attribute_labels(owner: Any) -> dict[str, Entry]:
    if "labels" not in owner.attrs:
        return {}
    labels = np.asarray(owner.attrs["labels"])
    return {"labels": Entry(labels.shape, labels.dtype, partial(np.asarray, labels))}


def read_hdf5(path: PathLike, select: Sequence[str] | None) -> Ensemble:
    file = hdf5_file(path)
    entries = _attribute_labels(file.get())

    def visit(name: str, link: Any) -> None:
        item = file.get()[name]
        if hasattr(item, "dtype") and hasattr(item, "shape"):
            entries[name] = hdf5_entry(file, name)
            for key, labels in _attribute_labels(item).items():
                entries.setdefault(posixpath.join(posixpath.dirname(name), key), labels)

    file.get().visititems_links(visit)  # visititems would leave out linked arrays
    return from_entries(path, entries, select)


def _open_zarr(path: str, name: str = "") -> Any:
    return require("zarr", "zarr", "reading Zarr").open(path, path=name, mode="r")


def _zarr_array(path: str, name: str) -> Any:
    array = _open_zarr(path, name)
    missing = array.nchunks - array.nchunks_initialized
    if missing == array.nchunks and array.ndim > 2:
        raise InputError(f"the array has shape {array.shape}, but none of it was written")
    if missing:
        log.warning(
            f"{os.path.join(path, name)}: {missing:,} of {array.nchunks:,} chunks are not stored, "
            f"which to Zarr means that they hold only {array.fill_value}"
        )
    return array


def read_zarr(path: PathLike, select: Sequence[str] | None) -> Ensemble:
    location = os.path.abspath(path)
    root = _open_zarr(location)
    members = [("", root)] if hasattr(root, "shape") else root.members(max_depth=None)
    entries = _attribute_labels(root)
    for name, array in members:
        if hasattr(array, "shape"):
            opener = Handle(_zarr_array, location, name).get
            entries[name] = Entry(array.shape, np.dtype(array.dtype), opener, step=_step(array))
    return from_entries(path, entries, select)


def _open_safetensors(path: str) -> Any:
    require("ml_dtypes", "safetensors", "reading safetensors")  # teaches NumPy bfloat16
    return require("safetensors", "safetensors", "reading safetensors").safe_open(path, "np")


def _tensor(file: Handle, name: str) -> Any:
    return file.get().get_slice(name)


def _tensor_dtype(code: str) -> np.dtype:
    if code[0] in _TENSOR_KINDS and code[1:].isdigit():
        return np.dtype(_TENSOR_KINDS[code[0]] + code[1:])
    return np.dtype(_TENSOR_TYPES.get(code, [(code, "V1")]))


def read_safetensors(paths: Sequence[PathLike], select: Sequence[str] | None) -> Ensemble:
    """Read one checkpoint, which may be split over several files."""
    entries: dict[str, Entry] = {}
    for path in paths:
        with reading(path):
            file = Handle(_open_safetensors, os.path.abspath(path))
            for name in file.get().offset_keys():
                if name in entries:
                    raise InputError(f"the tensor {name!r} is in an earlier file too")
                tensor = _tensor(file, name)
                shape, dtype = tuple(tensor.get_shape()), _tensor_dtype(tensor.get_dtype())
                entries[name] = Entry(shape, dtype, partial(_tensor, file, name))
    return from_entries(paths[0], entries, select)
