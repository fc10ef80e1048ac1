"""Making steps so that equal values are one object, and pricing the ones that are new."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, reduce
from operator import attrgetter
from typing import Any, TypeVar

from graphinv.contraction.planning import steps
from graphinv.contraction.planning.costs import Costs
from graphinv.contraction.planning.steps import Chain, MatMul, Step, View

S = TypeVar("S", bound=Step)

_by_number = attrgetter("number")
_by_key = attrgetter("key")


class StepBuilder:
    """Interns steps."""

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
            loops = {level: a for s in (step, *step.operands) for level, a in s.loops.items()}
            if isinstance(step, steps.Loop):
                del loops[step.level]
            step.loops, step.levels = loops, sum([1 << level for level in loops])
        return self._steps[key]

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
        transposed = _awkwardness(flipped) < _awkwardness(plain)
        chosen = flipped if transposed else plain
        product = self._intern(steps.Hadamard, chosen[0].axes, chosen, symmetric=plain == flipped)
        return View(product, transposed)

    def matvec(self, view: View, weights: Sequence[Step]) -> Step:
        rows, columns = view.axes
        return self._intern(steps.MatVec, (rows,), view, self.vector_product(weights, columns))

    def row(self, view: View, level: int) -> Step:
        return self._intern(steps.Row, view.axes[1:], view, level, loops={level: view.axes[0]})

    def loop(self, body: Step, level: int) -> Step:
        return self._intern(steps.Loop, (body.loops[level],), body, level)

    def vector_product(self, vectors: Sequence[Step], axis: int) -> Step:
        return self._fold(steps.VectorProduct, vectors) if vectors else self.ones[axis]

    def total(self, vectors: Sequence[Step]) -> Step:
        """The sum over one index of a product of vectors."""
        *others, last = sorted(vectors, key=_by_number)
        return self._intern(steps.Dot, (), self.vector_product(others, last.axes[0]), last)

    def product(self, components: Sequence[Step]) -> Step:
        """The product of numbers, and of the one vector that a free index puts among them."""
        vectors = [step for step in components if step.axes]
        if len(vectors) == len(components):
            return vectors[0]
        number = self._fold(steps.ScalarProduct, [step for step in components if not step.axes])
        return self._intern(steps.Scale, vectors[0].axes, vectors[0], number) if vectors else number

    def _fold(self, kind: type[steps.Pair], factors: Sequence[Step]) -> Step:
        ordered = sorted(factors, key=_by_number)
        return reduce(lambda left, right: self._intern(kind, left.axes, left, right), ordered)


class PricingBuilder(StepBuilder):
    """The planner tries many products, and keeps the ones on each graph's best route."""

    def __init__(self, axes: Mapping[str, tuple[int, ...]], costs: Costs) -> None:
        super().__init__(axes)
        self.costs = costs
        self._price = cache(costs.of)
        self._kept: set[Step] = set()
        self._kept_products: dict[Chain, View] = {}
        self.tried: set[Chain | Step] = set()
        """The products made since the planner last cleared this, those of matrices both ways."""
        self.demand: Counter[Chain | Step] = Counter()
        """How many graphs still to be planned could use each product."""

    def new_steps(self, results: Iterable[Step]) -> set[Step]:
        """The steps behind `results` that no kept result needs."""
        found: set[Step] = set()
        pending = list(results)
        while pending:
            step = pending.pop()
            if step not in self._kept and step not in found:
                found.add(step)
                pending += step.operands
        return found

    def new_work(self, results: Iterable[Step]) -> float:
        """The arithmetic that keeping `results` would add, less what other graphs may share."""
        work = 0.0
        for step in self.new_steps(results):
            sharers = self.demand[step.chain if isinstance(step, MatMul) else step]
            work += self._price(step) // max(sharers, 1)
        return work

    def keep(self, result: Step) -> None:
        """Make a result part of the plan, so that its steps are free from now on."""
        for step in sorted(self.new_steps([result]), key=_by_number):
            self._kept.add(step)
            if isinstance(step, MatMul):
                self._kept_products[_reversed_chain(step.chain)] = View(step).T
                self._kept_products[step.chain] = View(step)

    def matvec(self, view: View, weights: Sequence[Step]) -> Step:
        self.tried.add(product := super().matvec(view, weights))
        return product

    def matmul(self, left: View, weights: Sequence[Step], right: View) -> View:
        weight = self.vector_product(weights, left.axes[1])
        chain = (*_chain(left), weight, *_chain(right))
        if chain in self._kept_products:
            return self._kept_products[chain]
        reverse = _reversed_chain(chain)
        self.tried.update((chain, reverse))
        transposed = _awkwardness([right.T, left.T]) < _awkwardness([left, right])
        if transposed:
            left, right, chain, reverse = right.T, left.T, reverse, chain
        axes, symmetric = (left.axes[0], right.axes[1]), chain == reverse
        product = self._intern(MatMul, axes, left, weight, right, chain=chain, symmetric=symmetric)
        return View(product).T if transposed else View(product)


def _steps_among(fields: tuple[object, ...]) -> tuple[Step, ...]:
    """The steps in a record's fields, those in views included."""
    found: tuple[Step, ...] = ()
    for field in fields:
        if isinstance(field, Step):
            found += (field,)
        elif isinstance(field, tuple):
            found += _steps_among(field)
    return found


def _awkwardness(views: Sequence[View]) -> tuple[int, list[int]]:
    """Of a value and its transpose, compute the one that transposes fewer and earlier operands."""
    return sum([view.transposed for view in views]), [view.key for view in reversed(views)]


def _chain(view: View) -> Chain:
    if not isinstance(view.matrix, MatMul):
        return (view,)
    return _reversed_chain(view.matrix.chain) if view.transposed else view.matrix.chain


def _reversed_chain(chain: Chain) -> Chain:
    return tuple([link.T if isinstance(link, View) else link for link in reversed(chain)])
