"""HDF5, Zarr and safetensors: archives of named arrays that optional libraries read.

The arrays, groups and files of those libraries have no common type, and so are `Any` here.
"""

import math
import os
import posixpath
from base64 import b64decode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from graphinv._support.progress import log
from graphinv.ensemble.sources import precision
from graphinv.errors import InputError
from graphinv.graphs.spaces import RECTANGLE
from graphinv.io.files import Handle, reading, require
from graphinv.io.stored import Entry, Index

Named = Iterator[tuple[str, Entry]]

_TENSOR_TYPES = {"BF16": "bfloat16", "BOOL": "bool", "F16": "f2", "F32": "f4", "F64": "f8"} | {
    f"{kind}{8 * size}": f"{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)
}
_PACKING = ("_FillValue", "missing_value", "scale_factor", "add_offset")


def _block(array: Handle, packing: Mapping[str, np.ndarray], index: Index) -> np.ndarray:
    """A block as netCDF's conventions read it: scaled, and with NaN for what is missing."""
    stored = np.asarray(array.get()[index])
    if not packing:
        return stored
    values = stored.astype(float) * packing.get("scale_factor", 1) + packing.get("add_offset", 0)
    marks = np.array([*packing.get("_FillValue", ()), *packing.get("missing_value", ())])
    return np.where(np.isin(stored, marks.astype(stored.dtype)), np.nan, values)


def _entries(name: str, array: Any, handle: Handle, attributes: Any, axes: list[Any]) -> Named:
    """An HDF5 or Zarr array, and under it the labels that it has as an attribute or coordinates.

    `axes` has the array of each axis's coordinates, or None.
    """
    shape, dtype = array.shape or (), np.dtype(array.dtype)
    names = [None if each is None or len(shape) < 2 else Entry.of(each).texts() for each in axes]
    stated: dict[str, Any] = {"nodes": names[-2:]} if any(names[-2:]) else {}
    if "labels" in attributes:
        yield posixpath.join(name, "labels"), Entry.of(attributes["labels"])
    elif len(names) == 3 and names[0] and len(set(names[0])) == len(names[0]):
        yield posixpath.join(name, "labels"), Entry.of(names[0])

    keys = [key for key in _PACKING if key in attributes and dtype.kind in "fiu"]
    packing = {key: np.ravel(attributes[key]) for key in keys}
    packing = {k: v for k, v in packing.items() if v.dtype.kind in "fiu" and not np.isnan(v).all()}
    if packing:
        spacing = 0 if dtype.kind == "f" else abs(packing.get("scale_factor", [0])[0])
        stated |= {"epsilon": precision(dtype), "resolution": float(spacing)}
        dtype = np.dtype(float)
    step = array.chunks[0] if array.chunks and len(shape) == 3 else 1
    yield name, Entry(shape, dtype, partial(_block, handle, packing), step, stated=stated)


def _top_labels(root: Any) -> dict[str, Entry]:
    return {"labels": Entry.of(root.attrs["labels"])} if "labels" in root.attrs else {}


def _chunk_count(array: Any) -> int:
    return math.prod(map(math.ceil, np.divide(array.shape, array.chunks)))


def open_hdf5(path: str) -> Any:
    with suppress(ImportError):
        import hdf5plugin  # noqa: F401  It teaches HDF5 more ways to unpack.
    return require("h5py", "hdf5", "reading HDF5 or MATLAB v7.3").File(path, "r")


def _hdf5_dataset(file: Handle, name: str) -> Any:
    """A dataset that can be read whole. HDF5 would give zeros for what is absent."""
    import h5py

    dataset = file.get()[name]
    settings, home = dataset.id.get_create_plist(), Path(dataset.file.filename)
    for code, *_ in map(settings.get_filter, range(settings.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            raise InputError(f"{name!r} needs the HDF5 filter {code}; run: pip install hdf5plugin")
    if dataset.is_virtual:
        for _, place, inner, _ in dataset.virtual_sources():
            other = home if place == "." else home.parent / place
            if not other.is_file() or inner not in h5py.File(other, "r"):
                raise InputError(f"{name!r} is virtual, and its source in {place} is gone")
    is_stored = dataset.is_virtual or dataset.external or dataset.id.get_storage_size()
    if not is_stored or (dataset.chunks and dataset.id.get_num_chunks() < _chunk_count(dataset)):
        raise InputError(f"{name!r} has shape {dataset.shape}, but part of it was never written")
    return dataset


def dataset_entries(file: Handle, name: str) -> Named:
    dataset, axes = file.get()[name], []
    if "DIMENSION_LIST" in dataset.attrs:
        for scales in dataset.dims:
            is_named = scales and "not a netCDF variable" not in str(scales[0].attrs.get("NAME"))
            axes.append(scales[0] if is_named else None)
    return _entries(name, dataset, Handle(_hdf5_dataset, file, name), dataset.attrs, axes)


def hdf5_entries(path: str) -> dict[str, Entry]:
    file = Handle(open_hdf5, path)
    entries = _top_labels(file.get())

    def visit(name: str, link: object) -> None:
        if (item := file.get().get(name)) is None:
            log.warning(f"{path}: passed over {name!r}, a link that leads nowhere")
        elif hasattr(item, "shape"):
            entries.update(dataset_entries(file, name))

    file.get().visititems_links(visit)  # visititems would leave out linked arrays
    return entries


def _stored_chunks(array: Any, folder: str) -> int:
    """Zarr counts every chunk of a stored shard, so the shards' own indices are read."""
    if not array.shards:
        return array.nchunks_initialized
    codec, stored = array.metadata.codecs[-1], 0
    count = math.prod(np.floor_divide(array.shards, array.chunks))
    index_bytes = 16 * count + 4 * (len(codec.index_codecs) - 1)  # offsets, lengths, a checksum
    at_end = codec.to_dict()["configuration"]["index_location"] == "end"
    for place in np.ndindex(*map(math.ceil, np.divide(array.shape, array.shards))):
        if (shard := Path(folder, array.metadata.encode_chunk_key(place))).exists():
            start = shard.stat().st_size - index_bytes if at_end else 0
            stored += (np.fromfile(shard, "<i8", 2 * count, offset=start)[::2] != -1).sum()
    return stored


def _zarr_array(array: Any, folder: str) -> Any:
    total, stored = _chunk_count(array), _stored_chunks(array, folder)
    if not stored and array.ndim > 2:
        raise InputError(f"the array has shape {array.shape}, but none of it was written")
    if stored < total:
        log.warning(
            f"{folder}: {total - stored:,} of {total:,} chunks are not stored, "
            f"which to Zarr means that they hold only {array.fill_value}"
        )
    return array


def zarr_entries(path: str) -> dict[str, Entry]:
    root = require("zarr", "zarr", "reading Zarr").open(path, mode="r")
    members = {"": root} if hasattr(root, "shape") else dict(root.members(max_depth=None))
    entries = _top_labels(root)
    for name, array in (member for member in members.items() if hasattr(member[1], "shape")):
        attributes = dict(array.attrs)  # xarray keeps its fill value in one of two ways
        if "_ARRAY_DIMENSIONS" in attributes and array.fill_value is not None:
            attributes["_FillValue"] = array.fill_value
        elif isinstance(attributes.get("_FillValue"), str) and array.dtype.kind == "f":
            attributes["_FillValue"] = np.frombuffer(b64decode(attributes["_FillValue"]), "<f8")
        handle = Handle(_zarr_array, array, os.path.join(path, name))
        dims = attributes.get("_ARRAY_DIMENSIONS") or getattr(array.metadata, "dimension_names", ())
        axes = [members.get(posixpath.join(posixpath.dirname(name), str(d))) for d in dims or ()]
        entries.update(_entries(name, array, handle, attributes, axes))
    return entries


def _open_safetensors(path: str) -> Any:
    require("ml_dtypes", "safetensors", "reading safetensors")  # teaches NumPy bfloat16
    return require("safetensors", "safetensors", "reading safetensors").safe_open(path, "np")


def _tensor(file: Handle, name: str, index: Index) -> np.ndarray:
    return file.get().get_slice(name)[index]


def safetensors_entries(*paths: str) -> dict[str, Entry]:
    """The tensors of one checkpoint. A layer's rows and columns are never the same units."""
    entries: dict[str, Entry] = {}
    for path in paths:
        with reading(path):
            file = Handle(_open_safetensors, os.path.abspath(path))
            for name in file.get().offset_keys():
                if name in entries:
                    raise InputError(f"the tensor {name!r} is in an earlier file too")
                tensor = file.get().get_slice(name)
                shape, code = tuple(tensor.get_shape()), tensor.get_dtype()
                dtype = np.dtype(_TENSOR_TYPES.get(code, [(code, "V1")]))
                stated = {"spaces": RECTANGLE if len(shape) > 1 else None}
                entries[name] = Entry(shape, dtype, partial(_tensor, file, name), stated=stated)
    return entries
