"""Making steps so that equal values are one object, and pricing the ones that are new."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, reduce
from operator import attrgetter
from typing import Any, TypeVar

from graphinv.contraction.planning.costs import Costs
from graphinv.contraction.planning.steps import (
    Chain,
    Diagonal,
    Dot,
    Hadamard,
    Input,
    InputVector,
    Loop,
    MatMul,
    MatVec,
    Ones,
    Pair,
    Row,
    ScalarProduct,
    Scale,
    Step,
    VectorProduct,
    View,
)

S = TypeVar("S", bound=Step)

_by_number = attrgetter("number")
_by_key = attrgetter("key")


class StepBuilder:
    """Interns steps."""

    def __init__(self, axes: Mapping[str, tuple[int, ...]]) -> None:
        self.axes = axes
        self._steps: dict[tuple[Any, ...], Any] = {}
        self._hadamards: dict[tuple[View, ...], View] = {}
        self.ones = {axis: self._intern(Ones, (axis,)) for each in axes.values() for axis in each}

    def _intern(self, kind: type[S], axes: tuple[int, ...], *fields: Any, **flags: bool) -> S:
        step = self._steps.get((kind, axes, *fields))
        if step is None:
            step = self._steps[kind, axes, *fields] = kind(*fields, axes=axes, **flags)
            step.number = len(self._steps)
            loops = {level: axis for s in step.operands() for level, axis in s.loops.items()}
            if isinstance(step, Row):
                loops[step.level] = step.view.axes[0]
            elif isinstance(step, Loop):
                loops.pop(step.level)
            if loops:
                step.loops, step.levels = loops, sum([1 << level for level in loops])
        return step

    def input(self, name: str) -> View:
        return View(self._intern(Input, self.axes[name], name))

    def input_vector(self, name: str) -> Step:
        return self._intern(InputVector, self.axes[name], name)

    def diagonal(self, name: str) -> Step:
        return self._intern(Diagonal, self.axes[name][:1], self.input(name).matrix)

    def hadamard(self, factors: Sequence[View]) -> View:
        if len(factors) == 1:
            return factors[0]
        if (known := self._hadamards.get(tuple(factors))) is not None:
            return known
        plain = tuple(sorted(factors, key=_by_key))
        flipped = tuple(sorted([factor.T for factor in factors], key=_by_key))
        transposed = _awkwardness(flipped) < _awkwardness(plain)
        chosen = flipped if transposed else plain
        product = self._intern(Hadamard, chosen[0].axes, chosen, symmetric=plain == flipped)
        return self._hadamards.setdefault(tuple(factors), View(product, transposed))

    def matvec(self, view: View, weights: Sequence[Step]) -> Step:
        rows, columns = view.axes
        return self._intern(MatVec, (rows,), view, self.vector_product(weights, columns))

    def row(self, view: View, level: int) -> Step:
        return self._intern(Row, view.axes[1:], view, level)

    def loop(self, body: Step, level: int) -> Step:
        return self._intern(Loop, (body.loops[level],), body, level)

    def vector_product(self, vectors: Sequence[Step], axis: int) -> Step:
        return self._fold(VectorProduct, vectors) if vectors else self.ones[axis]

    def total(self, vectors: Sequence[Step]) -> Step:
        """The sum over one index of a product of vectors."""
        *others, last = sorted(vectors, key=_by_number)
        return self._intern(Dot, (), self.vector_product(others, last.axes[0]), last)

    def product(self, components: Sequence[Step]) -> Step:
        """The product of numbers, and of the one vector that a free index puts among them."""
        vectors = [step for step in components if step.axes]
        if len(vectors) == len(components):
            return vectors[0]
        number = self._fold(ScalarProduct, [step for step in components if not step.axes])
        return self._intern(Scale, vectors[0].axes, vectors[0], number) if vectors else number

    def _fold(self, kind: type[Pair], factors: Sequence[Step]) -> Step:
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
                pending += step.operands()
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
        fields = (right.T, weight, left.T, reverse) if transposed else (left, weight, right, chain)
        axes = fields[0].axes[0], fields[2].axes[1]
        product = View(self._intern(MatMul, axes, *fields, symmetric=chain == reverse))
        return product.T if transposed else product


def _awkwardness(views: Sequence[View]) -> tuple[int, list[int]]:
    """Of a value and its transpose, compute the one that transposes fewer and earlier operands."""
    return sum([view.transposed for view in views]), [view.key for view in reversed(views)]


def _chain(view: View) -> Chain:
    if not isinstance(view.matrix, MatMul):
        return (view,)
    return _reversed_chain(view.matrix.chain) if view.transposed else view.matrix.chain


def _reversed_chain(chain: Chain) -> Chain:
    return tuple([link.T if isinstance(link, View) else link for link in reversed(chain)])
