"""From graphs to steps, by summing over one vertex at a time.

A leaf is a matrix-vector product, and a vertex with two neighbours a matrix product. Where neither
is left, or the costs allow no such product, a loop fixes one index. Each graph takes the order that
adds the least work to the steps already planned. A free vertex is never summed, and the vector that
is left on it is the result.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from heapq import nsmallest

from graphinv._support.progress import track
from graphinv.contraction.planning.builder import PricingBuilder
from graphinv.contraction.planning.costs import Costs
from graphinv.contraction.planning.steps import Chain, MatMul, Step, View
from graphinv.errors import LimitError
from graphinv.graphs import FREE, Observable, array_name, free_vertex, is_vector
from graphinv.graphs.canonical import Part, in_order, split_components, vertex_count

MAX_NESTED_LOOPS = 24
_SEARCH_WIDTH = 8
_SEARCHED_VERTICES = 16


def plan_steps(
    observables: Sequence[Observable], axes: Mapping[str, tuple[int, ...]], costs: Costs
) -> tuple[Step, ...]:
    """The last step of each observable, whose arrays have these axes."""
    builder = PricingBuilder(axes, costs)
    parts = in_order({part for observable in observables for part in observable.parts})
    values: dict[Part, Step] = {}
    wishes: dict[Part, set[Chain | Step]] = {}
    with track("Planning", 2 * len(parts)) as advance:
        # A first round learns which products each graph could use.
        for part in parts:
            if len(parts) > 1:
                _routes(_Network.from_part(builder, part), level=0)
            wishes[part], builder.tried = builder.tried, set()
            builder.demand.update(wishes[part])
            advance(1)
        for part in parts:
            values[part] = _contract(_Network.from_part(builder, part), level=0)
            builder.keep(values[part])
            builder.demand.subtract(wishes[part])
            advance(1)
    return tuple(builder.product([values[part] for part in o.parts]) for o in observables)


@dataclass(slots=True)
class _Network:
    """A connected graph on its way to a number: vectors on vertices, matrices between them."""

    builder: PricingBuilder
    weights: dict[int, tuple[Step, ...]]
    links: dict[int, dict[int, tuple[View, ...]]]
    """links[i][j] holds the factors with row index i and column index j."""
    free: int | None = None

    @classmethod
    def from_part(cls, builder: PricingBuilder, part: Part) -> _Network:
        vertices = range(vertex_count(part))
        network = cls(builder, dict.fromkeys(vertices, ()), {vertex: {} for vertex in vertices})
        network.free = free_vertex(part)
        for row, column, colour in part:
            if row != column:
                network._link(row, column, builder.input(colour))
            elif is_vector(colour):
                network.weights[row] += (builder.input_vector(array_name(colour)),)
            elif colour != FREE:
                network.weights[row] += (builder.diagonal(colour),)
        return network

    def copy(self) -> _Network:
        links = {vertex: dict(around) for vertex, around in self.links.items()}
        return _Network(self.builder, dict(self.weights), links, self.free)

    def operands(self) -> list[Step]:
        views = [
            view for around in self.links.values() for link in around.values() for view in link
        ]
        return [view.matrix for view in views] + [v for ws in self.weights.values() for v in ws]

    def _link(self, row: int, column: int, view: View) -> None:
        self.links[row][column] = (*self.links[row].get(column, ()), view)
        self.links[column][row] = (*self.links[column].get(row, ()), view.T)

    def _remove(self, vertex: int) -> tuple[tuple[Step, ...], dict[int, tuple[View, ...]]]:
        for neighbour in self.links[vertex]:
            del self.links[neighbour][vertex]
        return self.weights.pop(vertex), self.links.pop(vertex)

    def sum_leaf(self, leaf: int) -> int:
        weights, around = self._remove(leaf)
        ((parent, link),) = around.items()
        self.weights[parent] += (self.builder.matvec(self.builder.hadamard(link).T, weights),)
        return parent

    def sum_leaves(self) -> None:
        """Work inwards a layer at a time, which keeps chains short, until one edge is left."""
        leaves = [vertex for vertex, around in self.links.items() if len(around) == 1]
        for leaf in leaves:
            if len(self.links) > 2 and leaf != self.free:
                parent = self.sum_leaf(leaf)
                if len(self.links[parent]) == 1:
                    leaves.append(parent)

    @property
    def hangs(self) -> bool:
        """Whether the free vertex is a leaf."""
        return self.free is not None and len(self.links[self.free]) == 1

    def sum_towards_free(self, free: int, level: int) -> Step:
        """Free the vertex that the free one hangs from, and carry its vector back along the way."""
        way = []
        while self.hangs:
            weights, around = self._remove(free)
            ((free, link),) = around.items()
            self.free = free
            way.append((weights, self.builder.hadamard(link)))
        vectors = (_contract(self, level),) if self.links[free] else self.weights[free]
        for weights, view in reversed(way):
            vectors = (*weights, self.builder.matvec(view, vectors))
        return self.finish(vectors)

    def finish(self, vectors: Sequence[Step]) -> Step:
        """The result, given the weights of the last vertex."""
        if self.free is None:
            return self.builder.total(vectors)
        return self.builder.vector_product(vectors, vectors[0].axes[0])

    def between(self) -> list[int]:
        """The vertices that a matrix product may remove."""
        return [
            vertex
            for vertex, around in self.links.items()
            if len(around) == 2 and vertex != self.free and not self.hangs
            if self.builder.costs.allows_product([link[0].axes[1] for link in around.values()])
        ]

    def sum_between(self, vertex: int) -> None:
        weights, around = self._remove(vertex)
        (row, first), (column, second) = around.items()
        left, right = self.builder.hadamard(first).T, self.builder.hadamard(second)
        self._link(row, column, self.builder.matmul(left, weights, right))

    def sum_in_loop(self, vertex: int, level: int) -> Step:
        if level == MAX_NESTED_LOOPS:
            raise LimitError(f"a graph needs more than {MAX_NESTED_LOOPS} nested loops to evaluate")
        weights, around = self._remove(vertex)
        for neighbour, link in around.items():
            self.weights[neighbour] += tuple([self.builder.row(view, level) for view in link])
        body = self.builder.product([_contract(p, level + 1) for p in self._pieces()])
        return self.finish([*weights, self.builder.loop(body, level)])

    def _pieces(self) -> Iterator[_Network]:
        # The vertex rides along as the edge's name, because components come back renumbered.
        edges = [(v, other, v) for v, around in self.links.items() for other in (v, *around)]
        for component in split_components(edges):
            members = sorted({int(vertex) for _, _, vertex in component})
            weights = {vertex: self.weights[vertex] for vertex in members}
            yield _Network(self.builder, weights, {v: self.links[v] for v in members})

    def complexity(self, vertex: int) -> int:
        """How much a product at this vertex would hold; simple products are shared more often."""
        matrices = [view.matrix for link in self.links[vertex].values() for view in link]
        lengths = [len(matrix.chain) if isinstance(matrix, MatMul) else 1 for matrix in matrices]
        return 2 * len(self.weights[vertex]) + len(lengths) + sum(lengths)


def _contract(network: _Network, level: int) -> Step:
    """The cheapest way found to sum over every vertex."""
    return min(_routes(network, level), key=lambda result: network.builder.new_work([result]))


def _routes(network: _Network, level: int) -> list[Step]:
    """Some ways to do so, from a beam search over matrix products."""
    new_work = network.builder.new_work
    width = _SEARCH_WIDTH if len(network.links) <= _SEARCHED_VERTICES else 1
    network.sum_leaves()
    beam = [network]
    results: list[Step] = []
    while beam:
        successors: dict[frozenset[int], tuple[float, _Network]] = {}
        for state in beam:
            between = state.between()
            if not between:
                results += _endings(state, level)
            for vertex in nsmallest(_SEARCH_WIDTH, between, key=state.complexity):
                successor = state.copy()
                successor.sum_between(vertex)
                successor.sum_leaves()
                work, remaining = new_work(successor.operands()), frozenset(successor.links)
                if remaining not in successors or work < successors[remaining][0]:
                    successors[remaining] = work, successor
        beam = [state for _, state in nsmallest(width, successors.values(), key=lambda s: s[0])]
    return results


def _endings(network: _Network, level: int) -> Iterator[Step]:
    """The ways to finish a network from which no product can remove a vertex."""
    if len(network.links) == 1:
        yield network.finish(*network.weights.values())
    elif network.free is not None:
        finish = _Network.sum_towards_free if network.hangs else _Network.sum_in_loop
        yield finish(network.copy(), network.free, level)
    elif len(network.links) == 2:
        for leaf in network.links:
            last = network.copy()
            yield last.finish(last.weights[last.sum_leaf(leaf)])
    else:
        # Fixing a vertex whose weight varies with an outer loop may let this loop be hoisted.
        def promise(vertex: int) -> tuple[int, bool]:
            return len(network.links[vertex]), any(w.levels for w in network.weights[vertex])

        candidates = sorted(network.links, key=promise, reverse=True)
        for vertex in candidates[: 1 if level else _SEARCH_WIDTH]:
            yield network.copy().sum_in_loop(vertex, level)
