"""What the passes over the matrices share. Arrays are NumPy's or a device's, one for each name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from array_api_compat import array_namespace, device

import graphinv as gi
from graphinv.ensemble.devices import DeviceArray, to_host
from graphinv.ensemble.entrance import as_stacks
from graphinv.ensemble.stacks import Stacks
from wick.model.irreducibles import shifted
from wick.model.layout import Layout
from wick.stats.gaussian.hypothesis import Units
from wick.stats.reading import Reader

Arrays: TypeAlias = Sequence[DeviceArray]

_GRID = 100


class Centred(NamedTuple):
    """Reads a chunk in some `units`, less a `mean` that is in those units too."""

    read: Reader
    units: Units
    mean: np.ndarray

    def __call__(self, chunk: Stacks) -> Arrays:
        pairs = zip(self.read(chunk), self.units.exponents.tolist(), strict=True)
        return shifted(self.units.layout, [a * 0.5**exponent for a, exponent in pairs], -self.mean)


def values_of(plan: gi.Plan, layout: Layout, arrays: Arrays, workers: int) -> np.ndarray:
    """The plan's k observables on arrays (..., *shape), as (..., k)."""
    pairs = zip(layout.names, arrays, layout.shapes, strict=True)
    named = {name: array.reshape(-1, *shape) for name, array, shape in pairs}
    values = plan(as_stacks(named, spaces=layout.spaces), workers)
    return values.reshape(*arrays[0].shape[: -len(layout.shapes[0])], -1)


def averages_of(plan: gi.Plan, layout: Layout, arrays: Arrays, workers: int) -> np.ndarray:
    """Their averages over the n of arrays (..., n, *shape)."""
    return values_of(plan, layout, arrays, workers).mean(axis=-2)


def mixed(weights: np.ndarray, layout: Layout, arrays: Arrays) -> Arrays:
    """sum_b weights[..., a, b] M_b, for arrays (..., b, *shape)."""
    matrix = array_namespace(arrays[0]).asarray(weights, device=device(arrays[0]))
    pairs = list(zip(arrays, layout.shapes, strict=True))
    sums = [matrix @ array.reshape(*array.shape[: -len(shape)], -1) for array, shape in pairs]
    return [s.reshape(*s.shape[:-1], *shape) for s, (_, shape) in zip(sums, pairs, strict=True)]


def grid(size: int) -> slice:
    """Evenly spaced indices, few enough for their entries to be followed one by one."""
    return slice(None, None, -(-size // _GRID))


def on_grid(arrays: Arrays) -> list[np.ndarray]:
    """For each array (n, *shape), its entries on the `grid`, as (entries, n) on the host."""
    parts = [to_host(array[:, *map(grid, array.shape[1:])]) for array in arrays]
    return [part.reshape(len(part), -1).T for part in parts]
