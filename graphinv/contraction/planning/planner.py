"""From graphs to steps on dense arrays, by summing over one vertex at a time.

A leaf is a matrix-vector product, and a vertex with two neighbours a matrix product. Where neither
is left, or the costs allow no such product, a loop fixes one index. Each graph takes the order that
adds the least work to the steps already planned.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from heapq import nsmallest

from graphinv._support.progress import track
from graphinv.contraction.planning.builder import StepBuilder, awkwardness, by_number
from graphinv.contraction.planning.costs import Costs
from graphinv.contraction.planning.network import Network
from graphinv.contraction.planning.steps import Chain, MatMul, Step, View
from graphinv.graphs import Observable
from graphinv.graphs.canonical import Part, in_order

_SEARCH_WIDTH = 8
_SEARCHED_VERTICES = 16


class Planner(StepBuilder):
    """Tries many products, and keeps the ones on each graph's best route."""

    def __init__(self, axes: Mapping[str, tuple[int, ...]], costs: Costs) -> None:
        super().__init__(axes)
        self._costs, self._price = costs, cache(costs.of)
        self._kept: set[Step] = set()
        self._kept_products: dict[Chain, View] = {}
        self._tried: set[Chain | Step] = set()
        """The products that the current graph could use, those of matrices both ways round."""
        self._demand: Counter[Chain | Step] = Counter()
        """How many graphs still to be planned could use each product."""

    def plan(self, observables: Sequence[Observable]) -> tuple[Step, ...]:
        """The last step of each observable."""
        parts = in_order({part for observable in observables for part in observable.parts})
        values: dict[Part, Step] = {}
        wishes: dict[Part, set[Chain | Step]] = {}
        with track("Planning", 2 * len(parts)) as advance:
            # A first round learns which products each graph could use.
            for part in parts:
                if len(parts) > 1:
                    self._routes(self.network(part), level=0)
                wishes[part], self._tried = self._tried, set()
                self._demand.update(wishes[part])
                advance(1)
            for part in parts:
                values[part] = self._contract(self.network(part), level=0)
                self._keep(values[part])
                self._demand.subtract(wishes[part])
                advance(1)
        return tuple(self.product([values[part] for part in o.parts]) for o in observables)

    def _new_steps(self, results: Iterable[Step]) -> set[Step]:
        """The steps behind `results` that no kept result needs."""
        found: set[Step] = set()
        pending = list(results)
        while pending:
            step = pending.pop()
            if step not in self._kept and step not in found:
                found.add(step)
                pending += step.operands
        return found

    def _new_work(self, *results: Step) -> int:
        """The arithmetic that keeping `results` would add, less what other graphs may share."""
        work = 0
        for step in self._new_steps(results):
            sharers = self._demand[step.chain if isinstance(step, MatMul) else step]
            work += self._price(step) // max(sharers, 1)
        return work

    def _keep(self, result: Step) -> None:
        """Make a result part of the plan, so that its steps are free from now on."""
        for step in sorted(self._new_steps([result]), key=by_number):
            self._kept.add(step)
            if isinstance(step, MatMul):
                self._kept_products[_reversed(step.chain)] = View(step).T
                self._kept_products[step.chain] = View(step)

    def matvec(self, view: View, weights: Sequence[Step]) -> Step:
        self._tried.add(product := super().matvec(view, weights))
        return product

    def _matmul(self, left: View, weights: Sequence[Step], right: View) -> View:
        weight = self.vector_product(weights, left.axes[1])
        chain = (*_chain(left), weight, *_chain(right))
        if chain in self._kept_products:
            return self._kept_products[chain]
        reverse = _reversed(chain)
        self._tried.update((chain, reverse))
        transposed = awkwardness([right.T, left.T]) < awkwardness([left, right])
        if transposed:
            left, right, chain, reverse = right.T, left.T, reverse, chain
        axes, symmetric = (left.axes[0], right.axes[1]), chain == reverse
        product = self._intern(MatMul, axes, left, weight, right, chain=chain, symmetric=symmetric)
        return View(product).T if transposed else View(product)

    def _contract(self, network: Network, level: int) -> Step:
        """The cheapest way found to sum over every vertex."""
        return min(self._routes(network, level), key=self._new_work)

    def _routes(self, network: Network, level: int) -> list[Step]:
        """Some ways to do so, from a beam search over matrix products."""
        width = _SEARCH_WIDTH if len(network.links) <= _SEARCHED_VERTICES else 1
        beam = [self._sum_leaves(network, network.free, fewest=2)]
        results: list[Step] = []
        while beam:
            successors: dict[frozenset[int], tuple[int, Network]] = {}
            for state in beam:
                between = self._between(state)
                if not between:
                    results += self._endings(state, level)
                for vertex in nsmallest(_SEARCH_WIDTH, between, key=partial(_complexity, state)):
                    successor = self._sum_between(state.copy(), vertex)
                    work, rest = self._new_work(*_operands(successor)), frozenset(successor.links)
                    if rest not in successors or work < successors[rest][0]:
                        successors[rest] = work, successor
            beam = [state for _, state in nsmallest(width, successors.values(), key=lambda s: s[0])]
        return results

    def _sum_leaves(self, network: Network, keep: int | None, fewest: int) -> Network:
        for leaf in network.leaves(keep, fewest):
            weights, around = network.remove(leaf)
            ((parent, link),) = around.items()
            network.add(parent, parent, self.matvec(self.hadamard(link).T, weights))
        return network

    def _between(self, network: Network) -> list[int]:
        """The vertices that a matrix product may remove."""
        return [
            vertex
            for vertex, around in network.links.items()
            if len(around) == 2 and vertex != network.free and not _hangs(network)
            if self._costs.allows_product([link[0].axes[1] for link in around.values()])
        ]

    def _sum_between(self, network: Network, vertex: int) -> Network:
        weights, around = network.remove(vertex)
        (row, first), (column, second) = around.items()
        left, right = self.hadamard(first).T, self.hadamard(second)
        network.add(row, column, self._matmul(left, weights, right))
        return self._sum_leaves(network, network.free, fewest=2)

    def _endings(self, network: Network, level: int) -> Iterator[Step]:
        """The ways to finish a network from which no product can remove a vertex."""
        if len(network.links) == 1:
            yield self._finish(network, *network.weights.values())
        elif network.free is not None:
            finish = self._sum_towards_free if _hangs(network) else self._sum_in_loop
            yield finish(network.copy(), network.free, level)
        elif len(network.links) == 2:
            for root in reversed(network.links):
                last = self._sum_leaves(network.copy(), root, fewest=1)
                yield self._finish(last, last.weights[root])
        else:
            # Fixing a vertex whose weight varies with an outer loop may let this loop be hoisted.
            def promise(vertex: int) -> tuple[int, bool]:
                return len(network.links[vertex]), any(w.levels for w in network.weights[vertex])

            candidates = sorted(network.links, key=promise, reverse=True)
            for vertex in candidates[: 1 if level else _SEARCH_WIDTH]:
                yield self._sum_in_loop(network.copy(), vertex, level)

    def _sum_towards_free(self, network: Network, free: int, level: int) -> Step:
        """Free the vertex that the free one hangs from, and carry its vector back along the way."""
        way = []
        while _hangs(network):
            weights, around = network.remove(free)
            ((free, link),) = around.items()
            network.free = free
            way.append((weights, self.hadamard(link)))
        vectors = [self._contract(network, level)] if network.links[free] else network.weights[free]
        for weights, view in reversed(way):
            vectors = [*weights, self.matvec(view, vectors)]
        return self._finish(network, vectors)

    def _sum_in_loop(self, network: Network, vertex: int, level: int) -> Step:
        weights, around = network.remove(vertex)
        for neighbour, link in around.items():
            network.weights[neighbour] += tuple([self.row(view, level) for view in link])
        body = self.product([self._contract(piece, level + 1) for piece in network.pieces()])
        return self._finish(network, [*weights, self.loop(body, level)])

    def _finish(self, network: Network, vectors: Sequence[Step]) -> Step:
        """The result, given the weights of the last vertex."""
        if network.free is None:
            return self.total(vectors)
        return self.vector_product(vectors, vectors[0].axes[0])


def _hangs(network: Network) -> bool:
    """Whether the free vertex is a leaf."""
    return network.free is not None and len(network.links[network.free]) == 1


def _operands(network: Network) -> list[Step]:
    links = [link for around in network.links.values() for link in around.values()]
    vectors = [vector for weights in network.weights.values() for vector in weights]
    return [view.matrix for link in links for view in link] + vectors


def _complexity(network: Network, vertex: int) -> int:
    """How much a product at this vertex would hold; simple products are shared more often."""
    matrices = [view.matrix for link in network.links[vertex].values() for view in link]
    lengths = [len(matrix.chain) if isinstance(matrix, MatMul) else 1 for matrix in matrices]
    return 2 * len(network.weights[vertex]) + len(lengths) + sum(lengths)


def _chain(view: View) -> Chain:
    if not isinstance(view.matrix, MatMul):
        return (view,)
    return _reversed(view.matrix.chain) if view.transposed else view.matrix.chain


def _reversed(chain: Chain) -> Chain:
    return tuple([link.T if isinstance(link, View) else link for link in reversed(chain)])
