"""Stacks whose heavy passes run in PyTorch, JAX or CuPy, on the device that holds them.

A library is imported only to send a file to a device. Otherwise its arrays have brought it.
"""

import sys
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from functools import partial
from math import prod
from typing import Any, TypeAlias
from warnings import catch_warnings

import numpy as np
from array_api_compat import array_namespace, device

from graphinv.ensemble.sources import EXPECTED, LazyStack, precision, take
from graphinv.errors import InputError

DeviceArray: TypeAlias = Any
"""A `torch.Tensor`, `jax.Array` or `cupy.ndarray`. They share no type, and none is required."""

ACCELERATOR_CHUNK_BYTES = 1 << 29
_ARRAY_TYPES = {"torch": "Tensor", "jax": "Array", "cupy": "ndarray"}


def library_of(array: object) -> str | None:
    """The name of an array's library: "torch", "jax", "cupy", or None for any other."""
    for library, kind in _ARRAY_TYPES.items():
        if isinstance(array, getattr(sys.modules.get(library), kind, ())):
            return library
    return None


def is_device_array(array: object) -> bool:
    """Whether this is an array of PyTorch, JAX or CuPy."""
    return library_of(array) is not None


def stacked(parts: Any) -> Any:
    """Nested lists of device arrays as one array of their library. All else stays as it is."""
    if not isinstance(parts, list | tuple) or not parts or np.isscalar(parts[0]):
        return parts
    arrays = [stacked(part) for part in parts]
    if (first := next(filter(is_device_array, arrays), None)) is None:
        return parts
    xp = array_namespace(first)
    try:
        beside = partial(xp.asarray, device=device(first))
        return xp.stack([array if is_device_array(array) else beside(array) for array in arrays])
    except (ValueError, RuntimeError, TypeError):
        fault = f"a ragged {type(parts).__name__}, whose parts differ in size, library or device"
        raise InputError(f"got {fault}; {EXPECTED}") from None


def to_host(array: DeviceArray) -> np.ndarray:
    """The numbers as a NumPy array. Floats that NumPy lacks, such as bfloat16, become float32."""
    match library_of(array):
        case "torch":
            array = array.detach().cpu()
            narrow = array.is_floating_point() and array.itemsize < 4
            return (array.float() if narrow else array).numpy(force=True)
        case "cupy":
            return array.get()
    array = np.asarray(array)
    return array.astype(numpy_dtype(array), copy=False)


def numpy_dtype(array: DeviceArray) -> np.dtype:
    """The type that `to_host` gives."""
    if library_of(array) != "torch":
        return np.dtype(np.float32) if array.dtype.kind == "V" else array.dtype
    if array.layout != sys.modules["torch"].strided:
        raise InputError(f"got a sparse tensor; {EXPECTED}. Convert it with .to_dense()")
    if array.is_floating_point() and array.itemsize < 4:
        return np.dtype(np.float32)
    return np.dtype(str(array.dtype).removeprefix("torch."))


def double_precision() -> AbstractContextManager[object]:
    """The context for a pass over `DeviceStack.on_device`, outside which JAX drops to float32."""
    if (jax := sys.modules.get("jax")) is None:
        return nullcontext()
    return (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True)


class DeviceStack(LazyStack):
    """An (n, *shape) array of PyTorch, JAX or CuPy, or any source and a device to stream it to.

    `device` is a name of PyTorch's, such as "cuda" or "cuda:1". `epsilon` is the relative
    precision of the entries.
    """

    def __init__(self, source: DeviceArray, device: str | None = None) -> None:
        self.source, self.shape = source, tuple(source.shape)
        self.device = None if device is None else _torch_device(device)
        self._rows: np.ndarray | None = None
        self.dtype = numpy_dtype(source)
        if library_of(source) != "torch":
            self.epsilon = max(getattr(source, "epsilon", 0.0), precision(source.dtype))
        elif source.is_floating_point():
            self.epsilon = float(sys.modules["torch"].finfo(source.dtype).eps)
        else:
            self.epsilon = precision(self.dtype)
        if self.device is not None and self.device.type == "cuda":
            self._keep_on_card()

    def _keep_on_card(self) -> None:
        """Send a stack that leaves the card nearly empty just once, and not for every pass."""
        torch, n, size = sys.modules["torch"], self.shape[0], 8 * prod(self.shape)
        if size < torch.cuda.mem_get_info(self.device)[0] / 8:
            step = max(n * ACCELERATOR_CHUNK_BYTES // size, 1)
            blocks = [self._sent(self.source[a : a + step]) for a in range(0, n, step)]
            self.source = torch.cat(blocks)

    @property
    def accelerated(self) -> bool:
        """Whether the device is a GPU that has float64, as Apple's do not."""
        if self.device is not None or library_of(self.source) == "torch":
            return (self.device or self.source.device).type not in ("cpu", "mps")
        if library_of(self.source) == "jax":
            return any(device.platform != "cpu" for device in self.source.devices())
        return True

    @property
    def placed(self) -> bool:
        """Whether passes run in the array's library. On a CPU, unless named, ours are faster."""
        return self.accelerated or (self.device is not None and self.device.type == "cpu")

    def read(self, start: int, stop: int) -> np.ndarray:
        return to_host(self._block(start, stop))

    def on_device(self, start: int, stop: int) -> DeviceArray:
        """The same matrices in float64, detached, where passes run. Do not write to them."""
        block = self._block(start, stop)
        if not self.placed:
            return np.ascontiguousarray(to_host(block), np.float64)
        if self.device is not None or library_of(block) == "torch":
            return self._sent(block).double()
        with double_precision():
            return block.astype(np.float64)

    def _sent(self, block: DeviceArray) -> DeviceArray:
        """A tensor on the device. Narrow floats travel as they are."""
        if library_of(block) != "torch":
            block = to_host(block)
            block = np.require(block, None if block.dtype in (np.half, np.single) else float, "A")
            with catch_warnings(action="ignore"):  # A mapped file is read-only, and is only read.
                block = sys.modules["torch"].from_numpy(block.ravel()).view(block.shape)
        return block.detach().to(self.device)

    def take(self, indices: np.ndarray) -> "DeviceStack":
        """The stack of the matrices at `indices`. Nothing is read or copied."""
        chosen = copy(self)
        chosen.shape = (len(indices), *self.shape[1:])
        if is_device_array(self.source):
            chosen._rows = np.array(indices) if self._rows is None else self._rows[indices]
        else:
            chosen.source = take(self.source, indices)
        return chosen

    def _block(self, start: int, stop: int) -> DeviceArray:
        return self.source[slice(start, stop) if self._rows is None else self._rows[start:stop]]


def _torch_device(name: str) -> Any:
    """The `torch.device` of this name, once it has held a number and given it back."""
    try:
        import torch
    except ImportError:
        raise InputError(f"the device {name!r} needs PyTorch: pip install torch") from None
    try:
        probe = torch.zeros(1, device=name)
        probe.cpu()
        return probe.device
    except (RuntimeError, AssertionError, ImportError):
        gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        known = ", ".join(["cpu", *gpus])
        raise InputError(f"PyTorch finds no device {name!r}; choose one of {known}") from None
