"""CuPy arrays."""

from collections.abc import Sequence
from functools import cache

import cupy
import numpy as np
from array_api_compat import cupy as xp

from graphinv.contraction.array_api.operations import Array, Library, Routine
from graphinv.contraction.planning.steps import Sizes


def library_for(arrays: Sequence[Array]) -> Library:
    """How to compute with these arrays."""
    narrow = all(array.dtype.kind in "fV" and array.itemsize <= 4 for array in arrays)
    return _CuPy(xp, np.float32 if narrow else np.float64, arrays[0].device, accelerated=True)


class _CuPy(Library):
    def convert(self, stack: Array) -> Array:
        with self.device:
            return super().convert(stack)

    def run(self, routine: Routine, sizes: Sizes, *stacks: Array) -> Array:
        with self.device:
            return super().run(routine, sizes, *stacks)

    def pick(self, bundle: Array, places: bytes) -> Array:
        return bundle.take(_resident_table(places, self.device.id), axis=-2)


@cache
def _resident_table(places: bytes, device: int) -> Array:
    """Sent once to each device. The caller has made that the current one."""
    return cupy.asarray(np.frombuffer(places, np.int32))
