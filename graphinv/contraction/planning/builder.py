"""Making steps so that equal values are one object, and pricing the ones that are new."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import attrgetter
from typing import Any, TypeVar

from graphinv.contraction.planning.steps import (
    Chain,
    Diagonal,
    Dot,
    Hadamard,
    Input,
    Loop,
    MatMul,
    MatVec,
    Ones,
    Pair,
    Row,
    ScalarProduct,
    Step,
    VectorProduct,
    View,
)

S = TypeVar("S", bound=Step)

_TYPICAL_D = 100
_by_number = attrgetter("number")
_by_key = attrgetter("key")


class StepBuilder:
    """Interns steps. The planner tries many, and keeps the ones on each graph's best route."""

    def __init__(self) -> None:
        self._steps: dict[tuple[Any, ...], Any] = {}
        self._kept: set[Step] = set()
        self._kept_products: dict[Chain, View] = {}
        self.ones = self._intern(Ones)
        self.tried: set[Chain] = set()
        """The matrix products made since the planner last cleared this, both ways round."""
        self.demand: Counter[Chain] = Counter()
        """How many graphs still to be planned could use each matrix product."""

    def _intern(self, kind: type[S], *fields: Any, **flags: bool) -> S:
        step = self._steps.get((kind, *fields))
        if step is None:
            step = self._steps[kind, *fields] = kind(*fields, **flags)
            step.number = len(self._steps)
            for operand in step.operands():
                step.levels |= operand.levels
        return step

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

    def new_work(self, results: Iterable[Step]) -> int:
        """The arithmetic that keeping `results` would add, less what other graphs may share."""
        work = 0
        for step in self.new_steps(results):
            sharers = self.demand[step.chain] if isinstance(step, MatMul) else 1
            runs = _TYPICAL_D ** step.levels.bit_count()
            work += runs * step.flops(_TYPICAL_D) // max(sharers, 1)
        return work

    def keep(self, result: Step) -> None:
        """Make a result part of the plan, so that its steps are free from now on."""
        for step in sorted(self.new_steps([result]), key=_by_number):
            self._kept.add(step)
            if isinstance(step, MatMul):
                self._kept_products[_reversed_chain(step.chain)] = View(step).T
                self._kept_products[step.chain] = View(step)

    def input(self, name: str) -> View:
        return View(self._intern(Input, name))

    def diagonal(self, name: str) -> Step:
        return self._intern(Diagonal, self._intern(Input, name))

    def hadamard(self, factors: Sequence[View]) -> View:
        if len(factors) == 1:
            return factors[0]
        plain = tuple(sorted(factors, key=_by_key))
        flipped = tuple(sorted([factor.T for factor in factors], key=_by_key))
        transposed = _awkwardness(flipped) < _awkwardness(plain)
        chosen = flipped if transposed else plain
        return View(self._intern(Hadamard, chosen, symmetric=plain == flipped), transposed)

    def matmul(self, left: View, weights: Sequence[Step], right: View) -> View:
        weight = self.vector_product(weights)
        chain = (*_chain(left), weight, *_chain(right))
        if chain in self._kept_products:
            return self._kept_products[chain]
        reverse = _reversed_chain(chain)
        self.tried.update((chain, reverse))
        transposed = _awkwardness([right.T, left.T]) < _awkwardness([left, right])
        fields = (right.T, weight, left.T, reverse) if transposed else (left, weight, right, chain)
        product = View(self._intern(MatMul, *fields, symmetric=chain == reverse))
        return product.T if transposed else product

    def matvec(self, view: View, weights: Sequence[Step]) -> Step:
        return self._intern(MatVec, view, self.vector_product(weights))

    def row(self, view: View, level: int) -> Step:
        step = self._intern(Row, view, level)
        step.levels |= 1 << level
        return step

    def loop(self, body: Step, level: int) -> Step:
        step = self._intern(Loop, body, level)
        step.levels &= ~(1 << level)
        return step

    def vector_product(self, vectors: Sequence[Step]) -> Step:
        return self._fold(VectorProduct, vectors) if vectors else self.ones

    def total(self, vectors: Sequence[Step]) -> Step:
        """The sum over one index of a product of vectors."""
        *others, last = sorted(vectors, key=_by_number)
        return self._intern(Dot, self.vector_product(others), last)

    def scalar_product(self, numbers: Sequence[Step]) -> Step:
        return self._fold(ScalarProduct, numbers)

    def _fold(self, kind: type[Pair], factors: Sequence[Step]) -> Step:
        ordered = sorted(factors, key=_by_number)
        return reduce(lambda product, factor: self._intern(kind, product, factor), ordered)


def _awkwardness(views: Sequence[View]) -> tuple[int, list[int]]:
    """Of a value and its transpose, compute the one that transposes fewer and earlier operands."""
    return sum([view.transposed for view in views]), [view.key for view in reversed(views)]


def _chain(view: View) -> Chain:
    if not isinstance(view.matrix, MatMul):
        return (view,)
    return _reversed_chain(view.matrix.chain) if view.transposed else view.matrix.chain


def _reversed_chain(chain: Chain) -> Chain:
    return tuple([link.T if isinstance(link, View) else link for link in reversed(chain)])
