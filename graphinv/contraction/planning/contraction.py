"""The graphs of one call, as every back end gets them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache, wraps
from typing import Any, TypeVar, TypeVarTuple

from graphinv.contraction.planning.costs import Costs, count_flops
from graphinv.contraction.planning.planner import Planner
from graphinv.contraction.planning.steps import Sizes, Step
from graphinv.errors import InputError
from graphinv.graphs import Observable, Usage

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

Shapes = tuple[tuple[int, ...], ...]
"""The shape of one matrix or vector for each name."""


class Contraction:
    """Graphs that are evaluated together, and all that was planned for them.

    `axes` numbers the axes of each array, with one number for those that an index joins.
    """

    def __init__(self, observables: tuple[Observable, ...]) -> None:
        self.observables = observables
        self.usage = Usage.of(observables)
        self.names = tuple(self.usage.ranks)
        if self.usage.free and (closed := [o for o in observables if not o.free]):
            raise InputError(
                f"{closed[0]!s:.60} has no free index, and other observables have one; "
                "evaluate the two kinds apart"
            )
        classes = self.usage.classes()
        self.first_axes = sorted(set(classes.values()))
        self.axes = {
            name: tuple(self.first_axes.index(classes[name, side]) for side in range(rank))
            for name, rank in self.usage.ranks.items()
        }
        self.memory: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return contraction_of, (self.observables,)


@lru_cache(maxsize=32)
def contraction_of(observables: tuple[Observable, ...]) -> Contraction:
    """Callers, or tasks on a worker, that bring the same graphs plan them once."""
    return Contraction(observables)


def remembered(build: Callable[[Contraction, *Ts], T]) -> Callable[[Contraction, *Ts], T]:
    """Keep a function's results for as long as the contraction that is its first argument."""

    @wraps(build)
    def recall(contraction: Contraction, /, *arguments: *Ts) -> T:
        if (key := (build, arguments)) not in contraction.memory:
            # Of two threads, the first decides.
            contraction.memory.setdefault(key, build(contraction, *arguments))
        return contraction.memory[key]

    return recall


@dataclass(eq=False)
class DensePlan:
    """The steps for dense arrays of certain shapes."""

    shapes: Shapes
    sizes: Sizes
    results: tuple[Step, ...]
    """The last step of each observable."""
    result_shape: tuple[int, ...]
    """For one matrix: (k,), or (k, length) with a free index."""
    flops: int


@remembered
def dense_plan(contraction: Contraction, shapes: Shapes) -> DensePlan:
    """The cheapest steps found for every back end that works on whole arrays."""
    named = dict(zip(contraction.names, shapes, strict=False))
    contraction.usage.check_lengths(named)
    sizes = tuple(named[name][side] for name, side in contraction.first_axes)
    results = _results(contraction, Costs.near(sizes, contraction.axes.values()))
    length = [named[name][side] for name, side in contraction.usage.free[:1]]
    return DensePlan(shapes, sizes, results, (len(results), *length), count_flops(results, sizes))


@remembered
def _results(contraction: Contraction, costs: Costs) -> tuple[Step, ...]:
    return Planner(contraction.axes, costs).plan(contraction.observables)
