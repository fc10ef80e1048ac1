"""Making steps so that equal values are one object."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import attrgetter
from typing import Any, TypeVar

from graphinv.contraction.planning import steps
from graphinv.contraction.planning.network import Network
from graphinv.contraction.planning.steps import Step, View
from graphinv.errors import LimitError
from graphinv.graphs import FREE, array_name, free_vertex, is_vector
from graphinv.graphs.canonical import Part, vertex_count

MAX_NESTED_LOOPS = 24

S = TypeVar("S", bound=Step)

by_number = attrgetter("number")
_by_key = attrgetter("key")


class StepBuilder:
    """Interns steps, for arrays with these axes."""

    def __init__(self, axes: Mapping[str, tuple[int, ...]]) -> None:
        self.axes = axes
        self._steps: dict[tuple[Any, ...], Any] = {}
        self.ones = {
            axis: self._intern(steps.Ones, (axis,)) for each in axes.values() for axis in each
        }

    def _intern(self, kind: type[S], axes: tuple[int, ...], *fields: Any, **derived: Any) -> S:
        """The one step with these fields, from which those `derived` must follow."""
        if (key := (kind, axes, *fields)) not in self._steps:
            step = self._steps[key] = kind(*fields, axes=axes, **derived)
            step.number, step.operands = len(self._steps), _steps_among(fields)
            loops = {level: axis for s in step.operands for level, axis in s.loops.items()}
            loops.update(step.loops)
            if isinstance(step, steps.Loop):
                del loops[step.level]
            step.loops, step.levels = loops, sum([1 << level for level in loops])
        return self._steps[key]

    def network(self, part: Part) -> Network:
        """A connected graph, with a step for each of its factors."""
        vertices = range(vertex_count(part))
        network = Network(dict.fromkeys(vertices, ()), {v: {} for v in vertices}, free_vertex(part))
        for row, column, colour in part:
            if row != column:
                network.add(row, column, self.input(colour))
            elif is_vector(colour):
                network.add(row, row, self.input_vector(array_name(colour)))
            elif colour != FREE:
                network.add(row, row, self.diagonal(colour))
        return network

    def input(self, name: str) -> View:
        return View(self._intern(steps.Input, self.axes[name], name))

    def input_vector(self, name: str) -> Step:
        return self._intern(steps.InputVector, self.axes[name], name)

    def diagonal(self, name: str) -> Step:
        return self._intern(steps.Diagonal, self.axes[name][:1], self.input(name).matrix)

    def hadamard(self, factors: Sequence[View]) -> View:
        if len(factors) == 1:
            return factors[0]
        plain = tuple(sorted(factors, key=_by_key))
        flipped = tuple(sorted([factor.T for factor in factors], key=_by_key))
        transposed = awkwardness(flipped) < awkwardness(plain)
        chosen = flipped if transposed else plain
        product = self._intern(steps.Hadamard, chosen[0].axes, chosen, symmetric=plain == flipped)
        return View(product, transposed)

    def matvec(self, view: View, weights: Sequence[Step]) -> Step:
        rows, columns = view.axes
        return self._intern(steps.MatVec, (rows,), view, self.vector_product(weights, columns))

    def row(self, view: View, level: int) -> Step:
        if level == MAX_NESTED_LOOPS:
            raise LimitError(f"a graph needs more than {MAX_NESTED_LOOPS} nested loops to evaluate")
        return self._intern(steps.Row, view.axes[1:], view, level, loops={level: view.axes[0]})

    def loop(self, body: Step, level: int) -> Step:
        return self._intern(steps.Loop, (body.loops[level],), body, level)

    def vector_product(self, vectors: Sequence[Step], axis: int) -> Step:
        return self._fold(steps.VectorProduct, vectors) if vectors else self.ones[axis]

    def total(self, vectors: Sequence[Step]) -> Step:
        """The sum over one index of a product of vectors."""
        *others, last = sorted(vectors, key=by_number)
        return self._intern(steps.Dot, (), self.vector_product(others, last.axes[0]), last)

    def product(self, components: Sequence[Step]) -> Step:
        """The product of numbers, and of the one vector that a free index puts among them."""
        vectors = [step for step in components if step.axes]
        if len(vectors) == len(components):
            return vectors[0]
        number = self._fold(steps.ScalarProduct, [step for step in components if not step.axes])
        return self._intern(steps.Scale, vectors[0].axes, vectors[0], number) if vectors else number

    def _fold(self, kind: type[steps.Pair], factors: Sequence[Step]) -> Step:
        ordered = sorted(factors, key=by_number)
        return reduce(lambda left, right: self._intern(kind, left.axes, left, right), ordered)


def _steps_among(fields: tuple[object, ...]) -> tuple[Step, ...]:
    """The steps in a record's fields, those in views included."""
    found: tuple[Step, ...] = ()
    for field in fields:
        if isinstance(field, Step):
            found += (field,)
        elif isinstance(field, tuple):
            found += _steps_among(field)
    return found


def awkwardness(views: Sequence[View]) -> tuple[int, list[int]]:
    """Of a value and its transpose, compute the one that transposes fewer and earlier operands."""
    return sum([view.transposed for view in views]), [view.key for view in reversed(views)]
