"""HDF5, Zarr and safetensors: archives of named arrays that optional libraries read."""

import json
import math
import os
from base64 import b64decode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from graphinv._support.progress import log
from graphinv.ensemble.sources import precision
from graphinv.errors import InputError
from graphinv.graphs.spaces import RECTANGLE
from graphinv.io.files import Handle, PathLike, reading, require
from graphinv.io.stored import Entry

_TENSOR_TYPES = {"BF16": "bfloat16", "BOOL": "bool", "C64": "complex64"}
_TENSOR_KINDS = {"F": "float", "I": "int", "U": "uint"}
_PACKING = ("_FillValue", "missing_value", "scale_factor", "add_offset")


@dataclass
class _Unpacked:
    """An array as netCDF's conventions read it: scaled, and with NaN for what is missing."""

    array: Handle
    packing: Mapping[str, np.ndarray]

    def __call__(self) -> "_Unpacked":
        self.array.get()
        return self

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        stored = np.asarray(self.array.get()[index])
        values = stored.astype(float) * self.packing.get("scale_factor", 1)
        values += self.packing.get("add_offset", 0)
        marks = [mark for name in _PACKING[:2] for mark in self.packing.get(name, ())]
        return np.where(np.isin(stored, np.array(marks).astype(stored.dtype)), np.nan, values)


def _entry(array: Any, opener: Handle, attributes: Mapping[str, Any]) -> Entry:
    """The entry of an HDF5 or Zarr array, with its own labels and with its packing undone."""
    shape, dtype = array.shape or (), np.dtype(array.dtype)
    step = array.chunks[0] if array.chunks and len(shape) == 3 else 1
    labels = Entry.of(attributes["labels"]) if "labels" in attributes else None
    entry = Entry(shape, dtype, opener.get, step=step, labels=labels)
    packing = {name: np.ravel(attributes[name]) for name in _PACKING if name in attributes}
    packing = {k: v for k, v in packing.items() if v.dtype.kind in "fiu" and not np.isnan(v).all()}
    stated: dict[str, Any] = {
        "resolution": float(abs(packing.get("scale_factor", [0])[0])) * (dtype.kind != "f")
    }
    if packing and dtype.kind in "fiu":
        stated["epsilon"] = precision(dtype)
        entry = replace(entry, dtype=np.dtype(float), open=_Unpacked(opener, packing))
    return replace(entry, stated=partial(_stated, opener, stated))


def _stated(array: Handle, known: dict[str, Any]) -> dict[str, Any]:
    """What is known, and the nodes that netCDF's coordinates name on the last two axes."""
    nodes = []
    for axis in list(getattr(array.get(), "dims", ()))[-2:]:
        is_named = len(axis) and "not a netCDF variable" not in str(axis[0].attrs.get("NAME"))
        nodes.append(Entry.of(axis[0][()]).texts() if is_named else None)
    return known | ({"nodes": nodes} if any(nodes) else {})


def _top_labels(root: Any) -> dict[str, Entry]:
    return {"labels": Entry.of(root.attrs["labels"])} if "labels" in root.attrs else {}


def _open_hdf5(path: str) -> Any:
    with suppress(ImportError):
        import hdf5plugin  # noqa: F401  It teaches HDF5 more ways to unpack.
    return require("h5py", "hdf5", "reading HDF5 or MATLAB v7.3").File(path, "r")


def hdf5_file(path: PathLike) -> Handle:
    return Handle(_open_hdf5, os.path.abspath(path))


def _hdf5_dataset(file: Handle, name: str) -> Any:
    """A dataset that can be read whole. HDF5 would give zeros for what is absent."""
    import h5py

    dataset = file.get()[name]
    settings, subject = dataset.id.get_create_plist(), repr(name.lstrip("/"))
    for code, *_ in map(settings.get_filter, range(settings.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            raise InputError(f"{subject} needs the HDF5 filter {code}; run: pip install hdf5plugin")
    for _, place, inner, _ in dataset.virtual_sources() if dataset.is_virtual else ():
        other = Path(dataset.file.filename).parent / place
        owner = file if place == "." else hdf5_file(other) if other.is_file() else None
        if not owner or inner not in owner.get():
            raise InputError(f"{subject} is virtual, and its source {inner!r} in {place} is gone")
    if dataset.chunks:
        grid = zip(dataset.shape, dataset.chunks, strict=True)
        whole = dataset.id.get_num_chunks() >= math.prod(-(-size // step) for size, step in grid)
    else:
        whole = dataset.is_virtual or dataset.external or dataset.id.get_storage_size() > 0
    if not whole:
        raise InputError(f"{subject} has shape {dataset.shape}, but part of it was never written")
    return dataset


def hdf5_entry(file: Handle, name: str) -> Entry:
    dataset = file.get()[name]
    return _entry(dataset, Handle(_hdf5_dataset, file, name), dataset.attrs)


def hdf5_entries(path: PathLike) -> dict[str, Entry]:
    file = hdf5_file(path)
    entries = _top_labels(file.get())

    def visit(name: str, link: object) -> None:
        item = file.get().get(name)
        if item is None:
            log.warning(f"{path}: passed over {name!r}, a link that leads nowhere")
        elif hasattr(item, "shape"):
            entries[name] = hdf5_entry(file, name)

    file.get().visititems_links(visit)  # visititems would leave out linked arrays
    return entries


def _open_zarr(path: str, name: str = "") -> Any:
    return require("zarr", "zarr", "reading Zarr").open(path, path=name, mode="r")


def _stored_chunks(array: Any, folder: str) -> int:
    """Zarr counts every chunk of a stored shard, so the shards' own indices are read."""
    if not array.shards:
        return array.nchunks_initialized
    codec, stored = array.metadata.codecs[-1], 0
    size = 16 * math.prod(np.floor_divide(array.shards, array.chunks))
    checksum = 4 * (len(codec.index_codecs) - 1)
    for place in np.ndindex(*(-np.floor_divide(np.negative(array.shape), array.shards))):
        if (shard := Path(folder, array.metadata.encode_chunk_key(place))).exists():
            start = (
                shard.stat().st_size - size - checksum if codec.index_location.value == "end" else 0
            )
            offsets = np.fromfile(shard, "<i8", size // 8, offset=start)[::2]
            stored += int((offsets != -1).sum())
    return stored


def _zarr_array(path: str, name: str) -> Any:
    array, folder = _open_zarr(path, name), os.path.join(path, name)
    total = math.prod(-np.floor_divide(np.negative(array.shape), array.chunks))
    missing = total - _stored_chunks(array, folder)
    if missing == total and array.ndim > 2:
        raise InputError(f"the array has shape {array.shape}, but none of it was written")
    if missing:
        log.warning(
            f"{folder}: {missing:,} of {total:,} chunks are not stored, "
            f"which to Zarr means that they hold only {array.fill_value}"
        )
    return array


def zarr_entries(path: PathLike) -> dict[str, Entry]:
    root = _open_zarr(location := os.path.abspath(path))
    members = [("", root)] if hasattr(root, "shape") else root.members(max_depth=None)
    entries = _top_labels(root)
    for name, array in members:
        if hasattr(array, "shape"):
            attributes = dict(array.attrs)
            if "_ARRAY_DIMENSIONS" in attributes and array.fill_value is not None:  # by xarray
                attributes["_FillValue"] = array.fill_value
            elif (
                isinstance(encoded := attributes.get("_FillValue"), str) and array.dtype.kind == "f"
            ):
                attributes["_FillValue"] = np.frombuffer(b64decode(encoded), "<f8")
            entries[name] = _entry(array, Handle(_zarr_array, location, name), attributes)
    return entries


def _open_safetensors(path: str) -> Any:
    require("ml_dtypes", "safetensors", "reading safetensors")  # teaches NumPy bfloat16
    return require("safetensors", "safetensors", "reading safetensors").safe_open(path, "np")


def _tensor(file: Handle, name: str) -> Any:
    return file.get().get_slice(name)


def _tensor_dtype(code: str) -> np.dtype:
    if code[0] in _TENSOR_KINDS and code[1:].isdigit():
        return np.dtype(_TENSOR_KINDS[code[0]] + code[1:])
    return np.dtype(_TENSOR_TYPES.get(code, [(code, "V1")]))


def shards_of(index: PathLike) -> list[str]:
    """The files that a checkpoint's index lists."""
    names = json.loads(Path(index).read_bytes())["weight_map"].values()
    return [str(Path(index).with_name(name)) for name in dict.fromkeys(names)]


def safetensors_entries(paths: Sequence[PathLike]) -> dict[str, Entry]:
    """The tensors of one checkpoint. A layer's rows and columns are never the same units."""
    entries: dict[str, Entry] = {}
    for path in paths:
        with reading(path):
            if not os.path.exists(path):
                raise InputError("the checkpoint's index lists this shard, but it is not there")
            file = Handle(_open_safetensors, os.path.abspath(path))
            for name in file.get().offset_keys():
                if name in entries:
                    raise InputError(f"the tensor {name!r} is in an earlier file too")
                tensor = _tensor(file, name)
                shape, dtype = tuple(tensor.get_shape()), _tensor_dtype(tensor.get_dtype())
                stated = {"spaces": RECTANGLE if len(shape) > 1 else None}.copy
                entries[name] = Entry(shape, dtype, partial(_tensor, file, name), stated=stated)
    return entries
