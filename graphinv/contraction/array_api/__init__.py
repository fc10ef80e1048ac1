"""A plan's steps on PyTorch tensors, JAX arrays and exact entries, through the array API."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

EXACT = "exact"
_ARRAY_TYPES = (
    ("torch", "Tensor", "torch"),
    ("jax", "Array", "jax"),
    ("sympy", "MatrixBase", EXACT),
    ("sympy", "NDimArray", EXACT),
)


def needs_array_api(matrices: Any, names: Sequence[str]) -> bool:
    """Whether any of the matrices called `names` is one that the kernels cannot read."""
    if type(matrices) is not np.ndarray and isinstance(matrices, Mapping):
        return any(library_of(matrices[name]) for name in names if name in matrices)
    return library_of(matrices) is not None


def library_of(matrices: Any) -> str | None:
    """Name the library of a stack, without importing any. None is for plain numbers."""
    if isinstance(matrices, np.ndarray):
        return EXACT if matrices.dtype.kind == "O" else None
    for module, kind, library in _ARRAY_TYPES:
        if isinstance(matrices, getattr(sys.modules.get(module), kind, ())):
            return library
    if not isinstance(matrices, list | tuple) or not matrices:
        return None
    first = matrices
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if hasattr(first, "shape") and not isinstance(first, np.generic):
        return next(filter(None, map(library_of, matrices)), None)
    with suppress(ValueError):  # The entrance for plain numbers explains a ragged list.
        return library_of(np.asarray(matrices))
    return None
