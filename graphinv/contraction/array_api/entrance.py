"""Evaluation on arrays that the kernels cannot read, with the checks that NumPy's arrays pass."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module

import numpy as np

from graphinv.contraction.array_api.batching import routine_for
from graphinv.contraction.array_api.exact import evaluate_exactly
from graphinv.contraction.array_api.operations import Array, Library, Routine
from graphinv.contraction.backend import Values, arrays_in, enter
from graphinv.contraction.limits import overflow, require_affordable
from graphinv.contraction.planning.contraction import Contraction
from graphinv.contraction.planning.costs import count_flops
from graphinv.contraction.planning.steps import Sizes
from graphinv.ensemble.devices import DeviceStack, library_of, numpy_dtype, stacked, to_host
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.entrance import Matrices
from graphinv.ensemble.sources import EXPECTED, ready
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from graphinv.graphs import SpacesLike

_EXACT = "exact"
_ADAPTERS = {"torch": ".torch_tensors", "jax": ".jax_arrays", "cupy": ".cupy_arrays"}


def accepts(matrices: Matrices, names: Sequence[str]) -> bool:
    """Whether any of the arrays so named is of another library, is exact, or is on a device."""
    if type(matrices) is np.ndarray:
        return matrices.dtype.kind == "O"
    return any(_kind(each) or _is_placed(each) for each in arrays_in(matrices, names))


def evaluate(
    contraction: Contraction, matrices: Matrices, workers: int | None, spaces: SpacesLike | None
) -> Values:
    """Arrays give values of their own kind. Ensembles give NumPy's, wherever they are computed."""
    kinds = sorted({*filter(None, map(_kind, arrays_in(matrices, contraction.names)))})
    if len(kinds) > 1:
        raise InputError(f"got {kinds[0]} and {kinds[1]} matrices together; expected one kind")
    if not kinds:
        stacks = enter(contraction, matrices, spaces)
        return Values.of(_streamed(contraction, stacks), stacks)
    exact = kinds == [_EXACT]
    stacks, arrays, leading_shape = _enter_arrays(contraction, matrices, spaces, exact)
    if not contraction.observables:
        return Values(arrays[0].reshape(stacks.n, -1)[:, :0], leading_shape)
    if exact:
        routine, sizes = _routine(contraction, stacks, stepwise=True)
        values = evaluate_exactly(routine, sizes, contraction.observables, stacks, arrays)
    else:
        library = _library_for(arrays)
        arrays = [library.convert(array) for array in arrays]
        values = library.run(*_routine(contraction, stacks, library.stepwise), *arrays)
        if library.readable(values):
            _require_finite(contraction, stacks, to_host(values), [*map(to_host, arrays)])
    return Values(values if contraction.free else values[..., 0], leading_shape)


def _kind(matrices: Matrices) -> str | None:
    """The library of an array or of nested lists, without importing any. None is for numbers."""
    if isinstance(matrices, np.ndarray):
        return _EXACT if matrices.dtype.kind == "O" else None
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


def _is_placed(matrices: Matrices) -> bool:
    if isinstance(matrices, Stacks):
        return any(library_of(source) or _is_placed(source) for source in matrices.sources)
    source = matrices.source if isinstance(matrices, Ensemble) else matrices
    return isinstance(source, DeviceStack) and source.placed


def _enter_arrays(
    contraction: Contraction, matrices: Matrices, spaces: SpacesLike | None, exact: bool
) -> tuple[Stacks, list[Array], tuple[int, ...]]:
    """The checked stacks, their (n, *shape) arrays, and the leading axes of a result.

    Stand-ins of the same shape, which take no memory, meet the one entrance for matrices.
    """
    own: dict[str | None, Array] = {}

    def stand_in(name: str | None, value: Matrices) -> Matrices:
        if not _kind(value):
            return value
        try:
            own[name] = array = np.asarray(value) if exact else stacked(value)
        except ValueError:
            raise InputError(f"got a ragged list, whose parts differ in size; {EXPECTED}") from None
        # torch.compile may leave a length open, which then has an example.
        shape = [length.node.hint if hasattr(length, "node") else length for length in array.shape]
        return np.broadcast_to(np.zeros((), float if exact else numpy_dtype(array)), shape)

    if isinstance(matrices, Mapping):
        used = contraction.names or matrices
        matrices = {name: stand_in(name, v) if name in used else v for name, v in matrices.items()}
    else:
        matrices = stand_in(None, matrices)
    stacks = enter(contraction, matrices, spaces)
    arrays, leading_shape = [], stacks.result_shape
    for name, source, shape in zip(stacks.names, stacks.sources, stacks.shapes, strict=True):
        if (array := own.get(name, own.get(None))) is None:
            arrays.append((np.asarray if exact else ready)(source[0 : stacks.n]))
            continue
        # `int` tells torch.compile that the steps hold for this shape only, and for any n.
        arrays.append(array.reshape(-1, *map(int, array.shape[-len(shape) :])))
        if array.ndim == len(shape) + len(leading_shape):
            leading_shape = tuple(array.shape[: -len(shape)])
    return stacks, arrays, leading_shape


def _streamed(contraction: Contraction, stacks: Stacks) -> np.ndarray:
    """The values in float64, computed a chunk at a time on the device and brought home."""

    def values_on(chunk: Stacks) -> list[np.ndarray]:
        library = _library_for(chunk.sources)
        routine, sizes = _routine(contraction, chunk, library.stepwise)
        values = to_host(library.run(routine, sizes, *chunk.sources))
        _require_finite(contraction, chunk, values, chunk.sources)
        return [values if contraction.free else values[..., 0]]

    if not contraction.observables:
        return np.empty((stacks.n, 0))
    if all(map(library_of, stacks.sources)):
        return values_on(stacks)[0]
    return np.concatenate(stacks.reduce(values_on, list.__add__, "Evaluating", on_device=True))


def _library_for(arrays: Sequence[Array]) -> Library:
    own = [array for array in arrays if library_of(array)]
    return import_module(_ADAPTERS[library_of(own[0]) or ""], __package__).library_for(own)


def _routine(contraction: Contraction, stacks: Stacks, stepwise: bool) -> tuple[Routine, Sizes]:
    def build() -> tuple[Routine, Sizes]:
        sizes = contraction.sizes(stacks.shapes)
        costs = contraction.dense_costs(sizes)
        results = contraction.results(costs)
        require_affordable(count_flops(results, sizes), stacks.shapes)
        key = (Routine, costs, stepwise)
        return contraction.remember(key, lambda: routine_for(results, stepwise)), sizes

    return contraction.remember((Routine, stacks.shapes, stepwise), build)


def _require_finite(
    contraction: Contraction, stacks: Stacks, values: np.ndarray, arrays: Sequence[Array]
) -> None:
    stacks.require_finite(0, arrays)
    if not np.isfinite(values).all():
        row, column, _ = np.argwhere(~np.isfinite(values))[0]
        raise overflow(contraction.observables[column], stacks.describe(row), values.dtype)
