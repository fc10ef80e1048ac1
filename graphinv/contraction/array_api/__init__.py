"""The back end for PyTorch, JAX, CuPy and exact entries, through the array API.

`batching` turns steps into a routine of `operations`. Each library has a module for what the array
API leaves open.
"""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np

from graphinv.contraction import cpu
from graphinv.contraction.array_api.batching import routine_for
from graphinv.contraction.array_api.exact import evaluate_exactly
from graphinv.contraction.array_api.operations import Library
from graphinv.contraction.backend import (
    Values,
    arrays_in,
    enter,
    require_affordable,
    require_finite,
)
from graphinv.contraction.planning.contraction import Contraction, dense_plan
from graphinv.ensemble.devices import DeviceStack, library_of, numpy_dtype, stacked, to_host
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.entrance import Matrices
from graphinv.ensemble.sources import EXPECTED, Array, ready
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from graphinv.graphs import SpacesLike

_EXACT = "exact"


def accepts(matrices: Matrices, names: Sequence[str]) -> bool:
    """Whether any of the arrays so named is of another library, is exact, or is on a device."""
    if type(matrices) is np.ndarray:
        return matrices.dtype.hasobject
    if isinstance(matrices, Stacks):
        return matrices.only([n for n in matrices.names if n in names] or matrices.names).placed
    return any(map(_is_foreign, arrays_in(matrices, names)))


def is_exact(matrices: Matrices, names: Sequence[str]) -> bool:
    """Whether the arrays so named give exact values."""
    return _EXACT in map(_kind, arrays_in(matrices, names))


def evaluate(
    contraction: Contraction, matrices: Matrices, workers: int | None, spaces: SpacesLike | None
) -> Values:
    """Arrays give values of their own kind. Ensembles give NumPy's, wherever they are computed."""
    kinds = sorted({*filter(None, map(_kind, arrays_in(matrices, contraction.names)))})
    if len(kinds) > 1:
        raise InputError(f"got {kinds[0]} and {kinds[1]} matrices together; expected one kind")
    if not kinds:
        stacks = enter(contraction, matrices, spaces)
        if not stacks.placed:  # Matching their nodes has brought the matrices home.
            return cpu.evaluate(contraction, stacks, workers, None)
        return Values(_streamed(contraction, stacks), stacks.result_shape)
    stacks, arrays, leading_shape = _enter_arrays(contraction, matrices, spaces)
    return Values(_values(contraction, stacks, arrays), leading_shape)


def _kind(matrices: Matrices) -> str | None:
    """The library of an array or of nested lists, without importing any. None is for numbers."""
    if isinstance(matrices, np.ndarray):
        return _EXACT if matrices.dtype.hasobject else None
    if not isinstance(matrices, list | tuple):
        sympy = sys.modules.get("sympy")
        is_exact = sympy and isinstance(matrices, sympy.MatrixBase | sympy.NDimArray)
        return _EXACT if is_exact else library_of(matrices)
    first = matrices
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if hasattr(first, "shape") and not isinstance(first, np.generic):
        return next(filter(None, map(_kind, matrices)), None)
    with suppress(ValueError):  # The entrance for plain numbers explains a ragged list.
        return _kind(np.asarray(matrices))
    return None


def _is_foreign(matrices: Matrices) -> bool:
    if isinstance(matrices, Ensemble):
        return isinstance(matrices.source, DeviceStack)
    return _kind(matrices) is not None


def _enter_arrays(
    contraction: Contraction, matrices: Matrices, spaces: SpacesLike | None
) -> tuple[Stacks, list[Array], tuple[int, ...]]:
    """The checked stacks, their (n, *shape) arrays, and the leading axes of a result.

    Stand-ins of the same shape, which take no memory, meet the one entrance for matrices.
    """
    given: dict[Any, Any] = dict(matrices) if isinstance(matrices, Mapping) else {None: matrices}
    own = {}
    for name, value in given.items():
        if name in (None, *(contraction.names or given)) and _kind(value):
            own[name], given[name] = _with_stand_in(value)
    stacks = enter(contraction, given.get(None, given), spaces)
    arrays, leading_shape = [], stacks.result_shape
    for name, source, shape in zip(stacks.names, stacks.sources, stacks.shapes, strict=True):
        if (array := own.get(name, own.get(None))) is None:
            arrays.append(np.asarray(source[0 : stacks.n]))
            continue
        # `int` tells torch.compile that the steps hold for this shape only, and for any n.
        arrays.append(array.reshape(-1, *map(int, array.shape[-len(shape) :])))
        if array.ndim == len(shape) + len(leading_shape):
            leading_shape = tuple(array.shape[: -len(shape)])
    return stacks, arrays, leading_shape


def _with_stand_in(value: Matrices) -> tuple[Array, np.ndarray]:
    try:
        array = np.asarray(value) if _kind(value) == _EXACT else stacked(value)
    except ValueError:
        raise InputError(f"got a ragged list, whose parts differ in size; {EXPECTED}") from None
    # torch.compile may leave a length open, which then has an example.
    shape = [length.node.hint if hasattr(length, "node") else length for length in array.shape]
    dtype = numpy_dtype(array) if library_of(array) else float
    return array, np.broadcast_to(np.zeros((), dtype), shape)


def _streamed(contraction: Contraction, stacks: Stacks) -> np.ndarray:
    """The values in float64, computed a chunk at a time on the device and brought home."""

    def values_on(chunk: Stacks) -> list[np.ndarray]:
        values = to_host(_values(contraction, chunk, chunk.sources))
        require_finite(contraction, values, chunk, 0, chunk.sources)
        return [values]

    if all(map(library_of, stacks.sources)):
        return values_on(stacks)[0]
    return np.concatenate(stacks.reduce(values_on, list.__add__, "Evaluating", on_device=True))


def _values(contraction: Contraction, stacks: Stacks, arrays: Sequence[Array]) -> Array:
    """The values on the (n, *shape) arrays, which are exact if all of them are NumPy's."""
    if not contraction.observables:
        return arrays[0].reshape(stacks.n, -1)[:, :0]
    require_affordable(plan := dense_plan(contraction, stacks.shapes))
    if not (own := [array for array in arrays if library_of(array)]):
        routine = routine_for(contraction, plan.results, True)
        values = evaluate_exactly(routine, plan.sizes, contraction.observables, stacks, arrays)
    else:
        adapter = import_module(f"{__package__}.{library_of(own[0])}_arrays")
        library: Library = adapter.library_for(own)
        arrays = [library.convert(a if library_of(a) else ready(a)) for a in arrays]
        routine = routine_for(contraction, plan.results, library.stepwise)
        values = library.run(routine, plan.sizes, *arrays)
        if library.readable(values):
            require_finite(contraction, to_host(values), stacks, 0, [*map(to_host, arrays)])
    return values if contraction.usage.free else values[..., 0]
