"""What steps cost on dense arrays. The planner finds the steps that suit these costs."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from graphinv.contraction.planning import steps
from graphinv.contraction.planning.steps import Sizes, Step, operands_first, outer_operands

_TYPICAL_SIZE = 100
_HARMLESS_ENTRIES = 1 << 18
_CACHED_ENTRIES = 1 << 20
_WAIT_FOR_MEMORY = 8  # How much slower a flop is in a pass over a matrix that is not in cache.


class Costs(NamedTuple):
    """Arithmetic on whole arrays, with no product much larger than the largest input."""

    sizes: Sizes
    most_entries: int

    @classmethod
    def near(cls, sizes: Sizes, inputs: Iterable[Sequence[int]]) -> "Costs":
        """For inputs with these axes. The sizes are rounded, so that few plans serve all shapes."""
        if len(set(sizes)) < 2:
            return cls((_TYPICAL_SIZE,) * len(sizes), _HARMLESS_ENTRIES)
        rounded = tuple(2 ** round(math.log2(size)) for size in sizes)
        largest = max(entries(axes, rounded) for axes in inputs)
        return cls(rounded, max(4 * largest, _HARMLESS_ENTRIES))

    def allows_product(self, axes: Sequence[int]) -> bool:
        """Whether a matrix product with these axes may be formed. If not, a loop stands for it."""
        return entries(axes, self.sizes) <= self.most_entries

    def of(self, step: Step) -> int:
        """The work of a step, in all the turns of the loops that it depends on."""
        work = _flops(step, self.sizes) * entries(step.loops.values(), self.sizes)
        if isinstance(step, steps.MatVec) and entries(step.view.axes, self.sizes) > _CACHED_ENTRIES:
            return work * _WAIT_FOR_MEMORY
        return work


def entries(axes: Iterable[int], sizes: Sizes) -> int:
    """The size of an array with these axes."""
    return math.prod([sizes[axis] for axis in axes])


def _flops(step: Step, sizes: Sizes) -> int:
    match step:
        case steps.Dot():
            return 2 * entries(step.left.axes, sizes)
        case steps.Pair():
            return entries(step.axes, sizes)
        case steps.MatVec():
            is_plain_sum = isinstance(step.vector, steps.Ones)
            return (1 if is_plain_sum else 2) * entries(step.view.axes, sizes)
        case steps.Hadamard():
            return (len(step.factors) - 1) * entries(step.axes, sizes)
        case steps.MatMul():
            return (1 if step.symmetric else 2) * entries(step.axes + step.weight.axes, sizes)
    return 0


def count_flops(results: Sequence[Step], sizes: Sizes, inside: int | None = None) -> int:
    """The arithmetic behind `results`, or that of one turn of the loop at level `inside`."""
    flops = 0
    bodies: dict[tuple[int, int], list[Step]] = defaultdict(list)
    for step in operands_first(results, outer_operands, inside):
        flops += _flops(step, sizes)
        if isinstance(step, steps.Loop):
            bodies[step.level, step.axes[0]].append(step.body)
    for (level, axis), fused in bodies.items():
        flops += sizes[axis] * count_flops(fused, sizes, level)
    return flops
