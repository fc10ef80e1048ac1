"""The public face of evaluation: `Plan` and `evaluate`."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from numbers import Integral
from typing import Any

import numpy as np

from graphinv._support.messages import counted
from graphinv.contraction import array_api, cpu, dask_arrays, sparse
from graphinv.contraction.array_api.compiling import handle_for, is_compiling
from graphinv.contraction.backend import Backend
from graphinv.contraction.planning import steps
from graphinv.contraction.planning.contraction import DensePlan, contraction_of, dense_plan
from graphinv.contraction.polynomials import Sum, combined, in_floats
from graphinv.ensemble.entrance import Matrices
from graphinv.ensemble.sources import Array
from graphinv.ensemble.stacks import Rows
from graphinv.errors import InputError
from graphinv.graphs import ONE, Observable, ObservablesLike, SpacesLike, as_observables, graphs_of

BACKENDS: tuple[Backend, ...] = (sparse, dask_arrays, array_api, cpu)
"""The first that accepts the matrices evaluates them."""

Size = int | tuple[int, ...] | Mapping[str, tuple[int, ...]]
"""One length for every axis, one shape for every array, or the shape of each by name."""

_STEP_NAMES: dict[type[steps.Step], str] = {
    steps.MatMul: "matrix products",
    steps.Hadamard: "elementwise products",
    steps.MatVec: "matrix-vector products",
    steps.Loop: "loops over an index",
    steps.VectorProduct: "products of vectors",
    steps.Scale: "multiples of vectors",
    steps.Dot: "dot products",
    steps.ScalarProduct: "products of numbers",
}
_SHOWN_SIZES = (10, 100, 1000)
_USUAL_SIZE = 100


class Plan:
    """The shared steps that evaluate a set of observables, for matrices of any size.

    A plan is called like `evaluate`. It pickles, and threads may share it.

    Examples:
        >>> plan = Plan(["ij,ik", "ij,kj"])
        >>> plan([[1, 2], [3, 4]])
        array([58., 52.])
    """

    def __init__(self, observables: ObservablesLike) -> None:
        self.observables, self._single = as_observables(observables)
        self._is_plain = all(isinstance(o, Observable) and o.parts for o in self.observables)
        graphs = self.observables
        if not self._is_plain:
            graphs = tuple(graph for graph in graphs_of(self.observables) if graph != ONE)
        self._contraction = contraction_of(graphs)
        self.names = self._contraction.names
        self._handle = handle_for(self)

    def __call__(
        self, matrices: Matrices, workers: int | None = None, *, spaces: SpacesLike | None = None
    ) -> Array:
        """The observables' values on `matrices`; see `evaluate`."""
        if is_compiling():
            from graphinv.contraction.array_api.opaque import call

            return call(self._handle, matrices, spaces=spaces)
        if type(matrices) is list:
            matrices = _read_lists(matrices)
        for backend in BACKENDS:
            if backend.accepts(matrices, self.names):
                break
        if self._is_plain:
            sums = []
        elif backend is array_api and array_api.is_exact(matrices, self.names):
            sums = [(quantity, quantity.terms, 1) for quantity in self.observables]
        else:
            sums = self._float_sums  # Symbols are refused here, before the work.
        values, leading_shape = backend.evaluate(self._contraction, matrices, workers, spaces)
        if sums:
            values = combined(sums, self._contraction.observables, values)
        if isinstance(values, list):
            return [one[0] for one in values] if self._single else values
        if self._single:
            values = values[:, 0]
        if len(leading_shape) == 1 or isinstance(matrices, Rows):
            return values
        return values.reshape((*leading_shape, *values.shape[1:])) if leading_shape else values[0]

    @cached_property
    def _float_sums(self) -> list[Sum]:
        return [in_floats(quantity) for quantity in self.observables]

    def flops(self, D: Size) -> int:
        """The arithmetic operations for one dense matrix of size D, or of the shape(s) given."""
        return self._dense(D).flops

    def workspace_bytes(self, D: Size) -> int:
        """The memory that each thread works in, for NumPy arrays of that size or shape."""
        from graphinv.contraction.cpu.tape import tape_for

        return tape_for(self._contraction, self._dense(D)).workspace_bytes

    def step_counts(self, D: Size = _USUAL_SIZE) -> dict[str, int]:
        """The number of steps of each kind. For square matrices it is the same at every size."""
        counts = Counter(map(type, steps.operands_first(self._dense(D).results)))
        return {name: counts[kind] for kind, name in _STEP_NAMES.items() if counts[kind]}

    def _dense(self, D: Size) -> DensePlan:
        shapes = []
        for name, rank in self._contraction.usage.ranks.items():
            given: Any = D.get(name) if isinstance(D, Mapping) else D
            shape = tuple(given) if isinstance(given, tuple | list) else (given,) * rank
            if len(shape) != rank or not all(isinstance(n, Integral) and int(n) > 0 for n in shape):
                expected = ("(length,)", "(rows, columns)")[rank - 1]
                raise InputError(f"got {given!r} as the size of {name}; expected D or {expected}")
            shapes.append(tuple(map(int, shape)))
        return dense_plan(self._contraction, tuple(shapes))

    def _summary(self) -> list[tuple[str, str]]:
        rows = [(name, f"{count:,}") for name, count in self.step_counts().items()]
        for D in _SHOWN_SIZES:
            memory = f"{self.workspace_bytes(D) / 1e6:.3g} MB"
            rows.append((f"at D = {D}", f"{self.flops(D):.2e} flops a matrix, {memory} of memory"))
        return rows

    def __repr__(self) -> str:
        observables = counted(len(self.observables), "observable")
        return f"<Plan for {observables} of {', '.join(self.names)}>"

    def __str__(self) -> str:
        rows = [f"  {label:<24}{value}" for label, value in self._summary()]
        count = sum(self.step_counts().values())
        return "\n".join([f"{repr(self)[1:-1]}, in {count:,} steps", *rows])

    def _repr_html_(self) -> str:
        rows = [f"<tr><th>{label}</th><td>{value}</td></tr>" for label, value in self._summary()]
        return f"<table><caption>{repr(self)[1:-1]}</caption>{''.join(rows)}</table>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (self.observables[0] if self._single else self.observables,)


def _read_lists(lists: list[Any]) -> Matrices:
    """Nested lists of plain numbers as an array, so that each back end need not go through them."""
    first = lists
    while {*map(type, first)} == {list}:
        first = first[0]
    if {*map(type, first)} <= {int, float}:
        with suppress(ValueError):  # Matrices of different sizes stay a list.
            array = np.array(lists)
            return array if array.dtype.kind in "if" else lists
    return lists


def _key(observables: ObservablesLike) -> tuple[Any, ...]:
    if isinstance(observables, str):
        return (observables,)
    listed, single = as_observables(observables)
    # 0.5 equals the fraction 1/2, but only a plan with the fraction is exact.
    kinds = [type(c) for q in listed if type(q) is not Observable for c in q.terms.values()]
    return listed[0] if single else listed, *kinds


@lru_cache(maxsize=32)
def _recent_plan(observables: ObservablesLike, *coefficient_types: type) -> Plan:
    """Pickles of the first release call this too."""
    return Plan(observables)


def evaluate(
    observables: ObservablesLike,
    matrices: Matrices,
    workers: int | None = None,
    *,
    spaces: SpacesLike | None = None,
) -> Array:
    """The value of each observable on each matrix.

    Args:
        observables: An observable or polynomial, its text, a list of k of them, or a set's name.
        matrices: A matrix, an (n, rows, columns) stack, an ensemble, sparse graphs, or a mapping
            from names to those and to vectors. It is never changed.
        workers: The number of threads, BLAS included. By default, every core.
        spaces: Which axes are permuted together. Observables that break them are refused.

    Returns:
        float64 of shape (n, k), where n stands for all the leading axes. One matrix or one
        observable drops its axis; a list of one keeps it. A free index adds a last axis. Dask,
        PyTorch, JAX and CuPy arrays give arrays of their own library, and entries such as
        `Fraction` or SymPy's give exact values.

    Examples:
        >>> evaluate("ij,ik", [[1, 2], [3, 4]])
        np.float64(58.0)
        >>> evaluate("W_ij v_j -> i", {"W": [[1, 2, 3], [4, 5, 6]], "v": [1, 0, -1]})
        array([-2., -2.])
    """
    if is_compiling():
        from graphinv.contraction.array_api.opaque import call

        return call(_EVALUATE, observables, matrices, spaces=spaces)
    return _recent_plan(*_key(observables))(matrices, workers, spaces=spaces)


_EVALUATE = handle_for(evaluate)
