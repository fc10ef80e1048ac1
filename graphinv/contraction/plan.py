"""The public face of evaluation: `Plan` and `evaluate`."""

from __future__ import annotations

from collections import Counter
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from graphinv.contraction.array_api import needs_array_api
from graphinv.contraction.cpu.instructions import Instruction
from graphinv.contraction.cpu.schedule import count_flops, schedule
from graphinv.contraction.cpu.tape import Tape, assemble
from graphinv.contraction.planning import steps
from graphinv.contraction.planning.planner import plan_steps
from graphinv.ensemble.stacks import as_stacks
from graphinv.graphs import Observable, ObservablesLike, as_observables

if TYPE_CHECKING:
    from graphinv.contraction.cpu.machine import Program

_STEP_NAMES: dict[type[steps.Step], str] = {
    steps.MatMul: "matrix products",
    steps.Hadamard: "elementwise products",
    steps.MatVec: "matrix-vector products",
    steps.Loop: "loops over an index",
    steps.VectorProduct: "products of vectors",
    steps.Dot: "dot products",
    steps.ScalarProduct: "products of numbers",
}
_SHOWN_SIZES = (10, 100, 1000)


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
        self.names = tuple(sorted({name for o in self.observables for name in o.names}))
        self.results = plan_steps(self.observables)
        self._programs: dict[int, Program] = {}

    def __call__(self, matrices: Any, workers: int | None = None) -> Any:
        """The observables' values on `matrices`; see `evaluate`."""
        values = self._values(matrices, workers)
        return values[..., 0][()] if self._single else values

    def _values(self, matrices: Any, workers: int | None) -> Any:
        if needs_array_api(matrices, self.names):
            from graphinv.contraction.array_api.entrance import evaluate_arrays

            return evaluate_arrays(self, matrices)
        stacks = as_stacks(matrices, self.names or None)
        if stacks.distributed:
            from graphinv.contraction.dask_arrays import evaluate_lazily

            return evaluate_lazily(self, matrices, workers)
        from graphinv.contraction.cpu.runner import run

        values = run(self._program(stacks.D), stacks, self.observables, workers)
        return values[0] if stacks.single else values

    @cached_property
    def steps(self) -> list[steps.Step]:
        """Every step, after the ones it reads."""
        return list(steps.operands_first(self.results))

    @cached_property
    def _instructions(self) -> list[Instruction]:
        return schedule(self.results, self.names)

    @cached_property
    def _tape(self) -> Tape:
        return assemble(self._instructions, self.results)

    def _program(self, D: int) -> Program:
        if D not in self._programs:
            from graphinv.contraction.cpu.machine import Program

            self._programs[D] = Program.bind(self._tape, D, self.flops(D))
        return self._programs[D]

    def flops(self, D: int) -> int:
        """The arithmetic operations for one D x D matrix."""
        return count_flops(self._instructions, D)

    def workspace_bytes(self, D: int) -> int:
        """The memory that each thread works in, for D x D matrices."""
        return self._program(D).workspace_bytes

    def step_counts(self) -> dict[str, int]:
        """The number of steps of each kind."""
        counts = Counter(map(type, self.steps))
        return {name: counts[kind] for kind, name in _STEP_NAMES.items() if counts[kind]}

    def _summary(self) -> list[tuple[str, str]]:
        rows = [(name, f"{count:,}") for name, count in self.step_counts().items()]
        for D in _SHOWN_SIZES:
            memory = f"{self.workspace_bytes(D) / 1e6:.3g} MB"
            rows.append((f"at D = {D}", f"{self.flops(D):.2e} flops a matrix, {memory} of memory"))
        return rows

    def __repr__(self) -> str:
        count = len(self.observables)
        return f"<Plan for {count:,} observable{'s' * (count != 1)} of {', '.join(self.names)}>"

    def __str__(self) -> str:
        rows = [f"  {label:<24}{value}" for label, value in self._summary()]
        return "\n".join([f"{repr(self)[1:-1]}, in {len(self.steps):,} steps", *rows])

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{label}</th><td>{value}</td></tr>" for label, value in self._summary()
        )
        return f"<table><caption>{repr(self)[1:-1]}</caption>{rows}</table>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _recent_plan, (self.observables[0] if self._single else self.observables,)


@lru_cache(maxsize=32)
def _recent_plan(observables: Observable | str | tuple[Observable, ...]) -> Plan:
    return Plan(observables)


def evaluate(observables: ObservablesLike, matrices: Any, workers: int | None = None) -> Any:
    """The value of each observable on each matrix.

    Args:
        observables: An observable or its text, or a list of k of them.
        matrices: A (D, D) matrix, an (n, D, D) stack, an ensemble, or a mapping from matrix names
            to those. It is never changed.
        workers: The number of threads, BLAS included. By default, every core.

    Returns:
        float64 of shape (n, k). One matrix or one observable drops its axis; a list of one keeps
        it. Dask, PyTorch and JAX arrays give arrays of their own library, and entries such as
        `Fraction` or SymPy's give exact values.

    Examples:
        >>> evaluate("ij,ik", [[1, 2], [3, 4]])
        np.float64(58.0)
    """
    if not isinstance(observables, str):
        listed, single = as_observables(observables)
        observables = listed[0] if single else listed
    return _recent_plan(observables)(matrices, workers)
