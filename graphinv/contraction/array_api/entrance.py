"""Evaluation on arrays that the kernels cannot read, with the checks that NumPy's arrays pass."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from graphinv.contraction.array_api import EXACT, library_of
from graphinv.contraction.array_api.batching import routine_for
from graphinv.contraction.array_api.exact import evaluate_exactly
from graphinv.contraction.array_api.operations import Array, Routine
from graphinv.contraction.limits import overflow, require_affordable
from graphinv.ensemble.sources import EXPECTED
from graphinv.ensemble.stacks import Stacks, as_stacks, ready
from graphinv.errors import InputError
from graphinv.graphs.notation import DEFAULT_NAME

if TYPE_CHECKING:
    from graphinv.contraction.plan import Plan

_ADAPTERS = {"torch": ".torch_tensors", "jax": ".jax_arrays"}


def evaluate_arrays(plan: Plan, matrices: Any) -> Array:
    """The values as an array of the matrices' own library, (n, k) or for one matrix (k,)."""
    named = isinstance(matrices, Mapping)
    given = dict(matrices) if named else {DEFAULT_NAME: matrices}
    libraries = {name: library_of(given[name]) for name in given if name in plan.names or not named}
    library, *others = sorted(set(filter(None, libraries.values()))) or [EXACT]
    if others:
        raise InputError(f"got {library} and {others[0]} matrices together; expected one kind")
    adapter = None if library == EXACT else import_module(_ADAPTERS[library], __package__)
    own = {name: _as_array(given[name], adapter) for name in libraries if libraries[name]}
    # Stand-ins of the same shape take no memory, and meet the one entrance for matrices.
    for name, array in own.items():
        dtype = adapter.numpy_dtype(array) if adapter else float
        given[name] = np.broadcast_to(np.zeros((), dtype), tuple(array.shape))
    stacks = as_stacks(given if named else given[DEFAULT_NAME], plan.names or None)
    read = ready if adapter else np.asarray
    arrays = [
        own[name].reshape(source.shape) if name in own else read(source[0 : stacks.n])
        for name, source in zip(stacks.names, stacks.sources, strict=True)
    ]
    if not plan.observables:
        values = arrays[0][:, 0, :0]
    elif adapter is None:
        values = evaluate_exactly(_routine(plan, stacks.D), plan.observables, stacks, arrays)
    else:
        values, arrays = adapter.run(_routine(plan, stacks.D), arrays)
        _require_finite(plan, stacks, [adapter.on_host(array) for array in (values, *arrays)])
    return values[0] if stacks.single else values


@lru_cache(maxsize=32)
def _routine(plan: Plan, D: int) -> Routine:
    require_affordable(plan.flops(D), D)
    return routine_for(plan.results)


def _as_array(matrices: Any, adapter: Any) -> Array:
    if adapter and not isinstance(matrices, list | tuple):
        return matrices
    try:
        if adapter is None:
            return np.asarray(matrices)
        return adapter.stack([_as_array(part, adapter) for part in matrices])
    except (ValueError, RuntimeError):
        kind = type(matrices).__name__
        raise InputError(f"got a ragged {kind}, whose parts differ in size; {EXPECTED}") from None


def _require_finite(plan: Plan, stacks: Stacks, readable: Sequence[Any]) -> None:
    if any(array is None for array in readable):
        return
    values, *arrays = readable
    stacks.require_finite(0, arrays)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise overflow(plan.observables[column], stacks.describe(row), values.dtype)
