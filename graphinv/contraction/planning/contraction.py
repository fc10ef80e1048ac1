"""The graphs of one call, as every back end gets them."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, TypeVar

from graphinv.contraction.planning.costs import Costs, DenseCosts
from graphinv.contraction.planning.planner import plan_steps
from graphinv.contraction.planning.steps import Sizes, Step
from graphinv.errors import InputError
from graphinv.graphs import Observable, Usage

T = TypeVar("T")

Shapes = tuple[tuple[int, ...], ...]
"""The shape of one matrix or vector for each name."""


class Contraction:
    """Graphs that are evaluated together, and the steps that were planned for them.

    `axes` numbers the axes of each array, with one number for those that an index joins.
    """

    def __init__(self, observables: tuple[Observable, ...]) -> None:
        self.observables = observables
        self.usage = Usage.of(observables)
        self.names = tuple(self.usage.ranks)
        self.free = bool(self.usage.free)
        if self.free and (closed := [o for o in observables if not o.free]):
            raise InputError(
                f"{closed[0]!s:.60} has no free index, and other observables have one; "
                "evaluate the two kinds apart"
            )
        classes = self.usage.classes()
        self._first_axes = sorted(set(classes.values()))
        numbers = {axis: self._first_axes.index(first) for axis, first in classes.items()}
        self.axes = {
            name: tuple(numbers[name, side] for side in range(rank))
            for name, rank in self.usage.ranks.items()
        }
        self.free_axis = numbers[self.usage.free[0]] if self.free else None
        self._remembered: dict[Hashable, Any] = {}

    def sizes(self, shapes: Shapes) -> tuple[int, ...]:
        """The length of each axis."""
        named = dict(zip(self.names, shapes, strict=bool(self.names)))
        self.usage.check_lengths(named)
        return tuple([named[name][side] for name, side in self._first_axes])

    def results(self, costs: Costs) -> list[Step]:
        """The last step of each observable, by the cheapest way found at these costs."""
        return self.remember(costs, lambda: plan_steps(self.observables, self.axes, costs))

    def dense_costs(self, sizes: Sizes) -> DenseCosts:
        """The costs for every back end that works on whole arrays."""
        return DenseCosts.near(sizes, self.axes.values())

    def remember(self, key: Hashable, build: Callable[[], T]) -> T:
        """What `build` gives, which is called only the first time for each key."""
        if key not in self._remembered:
            self._remembered.setdefault(key, build())  # Of two threads, the first decides.
        return self._remembered[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return _recent_contraction, (self.observables,)


@lru_cache(maxsize=32)
def _recent_contraction(observables: tuple[Observable, ...]) -> Contraction:
    """A worker that gets the same graphs with every task plans them once."""
    return Contraction(observables)
