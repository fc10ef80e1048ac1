"""What steps cost. A back end gives the planner its costs, and gets the steps that suit it."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from graphinv.contraction.planning.steps import (
    Loop,
    MatVec,
    Sizes,
    Step,
    operands_first,
    outer_operands,
)

_TYPICAL_SIZE = 100
_HARMLESS_ENTRIES = 1 << 18
_CACHED_ENTRIES = 1 << 20
_WAIT_FOR_MEMORY = 8  # How much slower a flop is in a pass over a matrix that is not in cache.


class Costs(Hashable, Protocol):
    """A back end's prices. Equal ones share their plan."""

    def allows_product(self, rows: int, columns: int, /) -> bool:
        """Whether a matrix product with these axes may be formed. If not, a loop stands for it."""

    def of(self, step: Step, /) -> float:
        """The work of a step, in all the turns of the loops that it depends on."""


@dataclass(frozen=True)
class DenseCosts:
    """Arithmetic on whole arrays, with no product much larger than the largest input."""

    sizes: tuple[int, ...]
    most_entries: int

    @classmethod
    def near(cls, sizes: Sizes, inputs: Iterable[Sequence[int]]) -> "DenseCosts":
        """For inputs with these axes. The sizes are rounded, so that few plans serve all shapes."""
        if len(set(sizes)) < 2:
            return cls((_TYPICAL_SIZE,) * len(sizes), _HARMLESS_ENTRIES)
        rounded = tuple(2 ** round(math.log2(size)) for size in sizes)
        largest = max(math.prod(rounded[axis] for axis in axes) for axes in inputs)
        return cls(rounded, max(4 * largest, _HARMLESS_ENTRIES))

    def allows_product(self, rows: int, columns: int) -> bool:
        return self.sizes[rows] * self.sizes[columns] <= self.most_entries

    def of(self, step: Step) -> float:
        work = step.flops(self.sizes)
        if isinstance(step, MatVec) and step.view.matrix.entries(self.sizes) > _CACHED_ENTRIES:
            work *= _WAIT_FOR_MEMORY
        for axis in step.loops.values():
            work *= self.sizes[axis]
        return work


def count_flops(results: Sequence[Step], sizes: Sizes, inside: int = 0) -> int:
    """The arithmetic behind `results` on dense arrays. In a loop, `inside` is its level's bit."""

    def here(steps: Iterable[Step]) -> Iterable[Step]:
        return [step for step in steps if step.levels & inside] if inside else steps

    flops = 0
    bodies: dict[tuple[int, int], list[Step]] = defaultdict(list)
    for step in operands_first(here(results), lambda step: here(outer_operands(step))):
        flops += step.flops(sizes)
        if isinstance(step, Loop):
            bodies[step.level, step.axes[0]].append(step.body)
    for (level, axis), fused in bodies.items():
        flops += sizes[axis] * count_flops(fused, sizes, 1 << level)
    return flops
