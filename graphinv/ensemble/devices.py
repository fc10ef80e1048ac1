"""Stacks whose heavy passes run in PyTorch, JAX or CuPy, on the device that holds them.

A library is imported only to send a file to a device. Otherwise its arrays have brought it.
"""

import sys
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from math import prod
from typing import Any, TypeAlias
from warnings import catch_warnings

import numpy as np
from array_api_compat import array_namespace, device

from graphinv.ensemble.sources import (
    EXPECTED,
    LazyStack,
    Source,
    Subset,
    is_instance,
    precision,
    take,
)
from graphinv.errors import InputError

DeviceArray: TypeAlias = Any
"""A `torch.Tensor`, `jax.Array` or `cupy.ndarray`. They share no type, and none is required."""

ACCELERATOR_CHUNK_BYTES = 1 << 29
_ARRAY_TYPES = {"torch": "Tensor", "jax": "Array", "cupy": "ndarray"}


def library_of(array: object) -> str | None:
    """The name of an array's library: "torch", "jax", "cupy", or None for any other."""
    if type(array) is np.ndarray:
        return None
    for library, kind in _ARRAY_TYPES.items():
        if is_instance(array, library, kind):
            return library
    return None


def is_on_gpu(array: DeviceArray) -> bool:
    """Whether its device is a GPU that has float64, as Apple's do not."""
    if library_of(array) == "torch":
        return array.device.type not in ("cpu", "mps")
    return library_of(array) == "cupy" or any(each.platform != "cpu" for each in array.devices())


def stacked(parts: Any) -> Any:
    """Nested lists of device arrays as one array of their library. All else stays as it is."""
    if not isinstance(parts, list | tuple) or not parts or np.isscalar(parts[0]):
        return parts
    arrays = [stacked(part) for part in parts]
    if (first := next(filter(library_of, arrays), None)) is None:
        return parts
    xp, place = array_namespace(first), device(first)
    try:
        return xp.stack([a if library_of(a) else xp.asarray(a, device=place) for a in arrays])
    except (ValueError, RuntimeError, TypeError):
        fault = "a ragged list, whose parts differ in size, library or device"
        raise InputError(f"got {fault}; {EXPECTED}") from None


def to_host(array: DeviceArray) -> np.ndarray:
    """The numbers as a NumPy array. Floats that NumPy lacks, such as bfloat16, become float32."""
    if library_of(array) == "torch":
        return (array.float() if numpy_dtype(array) == np.float32 else array).numpy(force=True)
    array = array.get() if library_of(array) == "cupy" else np.asarray(array)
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


def epsilon_of(array: DeviceArray) -> float:
    """`precision`, for an array of any library."""
    if library_of(array) != "torch":
        return precision(array.dtype)
    torch = sys.modules["torch"]
    return torch.finfo(array.dtype if array.is_floating_point() else torch.float64).eps


def double_precision() -> AbstractContextManager[object]:
    """The context for a pass on a device, outside which JAX drops to float32."""
    if (jax := sys.modules.get("jax")) is None:
        return nullcontext()
    return (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True)


class DeviceStack(LazyStack):
    """A source whose passes run in the library and on the device of the array `like`."""

    def __init__(self, source: Source, like: DeviceArray) -> None:
        super().__init__(partial(_on_host, source), source.shape, numpy_dtype(source))
        self.source, self.like = source, like

    def take(self, indices: np.ndarray) -> Source:
        if library_of(self.source):
            return DeviceStack(Subset(self.source, indices, self.dtype), self.like)
        return DeviceStack(take(self.source, indices), self.like)


def _on_host(source: Source, start: int, stop: int) -> np.ndarray:
    return to_host(source[start:stop])


def device_source(stack: DeviceArray) -> Source:
    """An (n, *shape) array as a source. On a CPU, our passes are faster than its library's."""
    stack = stack.detach() if library_of(stack) == "torch" else stack
    if is_on_gpu(stack):
        return DeviceStack(stack, like=stack)
    return LazyStack(partial(_on_host, stack), stack.shape, numpy_dtype(stack))


def read_beside(like: DeviceArray, source: Source, start: int, stop: int) -> DeviceArray:
    """Some matrices of a source in float64, on the device of `like`. Do not write to them."""
    xp = array_namespace(like)
    block = (source.source if isinstance(source, DeviceStack) else source)[start:stop]
    block = block if library_of(block) == library_of(like) else _sent(like, block)
    return xp.astype(block, xp.float64, copy=False)


def _sent(like: DeviceArray, block: DeviceArray) -> DeviceArray:
    """A block on the device of `like`. Narrow floats travel as they are."""
    block = to_host(block)
    block = np.require(block, None if block.dtype in (np.half, np.single) else float, "A")
    with catch_warnings(action="ignore"):  # A mapped file is read-only, and is only read.
        entries = array_namespace(like).asarray(block.ravel(), device=device(like))
    return entries.reshape(block.shape)


def streamed(source: Source, name: str) -> Source:
    """A source that is sent to the device that PyTorch knows by this name, if that has float64."""
    try:
        import torch
    except ImportError:
        raise InputError(f"the device {name!r} needs PyTorch: pip install torch") from None
    try:
        like = torch.zeros(1, device=name)
        like.cpu()
    except (RuntimeError, AssertionError, ImportError):
        known = ", ".join(["cpu", *(f"cuda:{k}" for k in range(torch.cuda.device_count()))])
        raise InputError(f"PyTorch finds no device {name!r}; choose one of {known}") from None
    if like.is_mps:
        return source
    n, size = source.shape[0], 8 * prod(source.shape)
    if not like.is_cuda or size > torch.cuda.mem_get_info(like.device)[0] / 8:
        return DeviceStack(source, like)
    # It leaves the card nearly empty, so it is sent just once, and not for every pass.
    step = max(n * ACCELERATOR_CHUNK_BYTES // size, 1)
    blocks = [_sent(like, source[start : start + step]) for start in range(0, n, step)]
    return DeviceStack(array_namespace(like).concat(blocks), like)
