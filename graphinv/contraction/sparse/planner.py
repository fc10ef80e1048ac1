"""From graphs to steps that never multiply two matrices, since the product would fill in.

Every cycle is cut by a loop over one vertex. A loop may also *order* a group of vertices: its index
is then the greatest of theirs, and the sum splits into cases by which of them take that value.
Cases that an automorphism exchanges are computed once. Nodes are numbered by degree, so an ordered
loop never walks from a small node through a hub. Each graph takes the route of least work.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import islice

from graphinv.contraction.planning.builder import MAX_NESTED_LOOPS, StepBuilder
from graphinv.contraction.planning.network import Network
from graphinv.contraction.planning.steps import Dot, Input, Row, Step, View, operands_first
from graphinv.contraction.sparse.steps import Costs, Op, Over, Plus, Sparse, Structure, bounds
from graphinv.graphs import FREE, array_name
from graphinv.graphs.canonical import Part, canonical_parts

_SEARCHED_VERTICES = 6
"""Up to this size every group of vertices is tried for a loop, and beyond it only the first."""
_ORDERED_VERTICES = 12
_MOST_CASES = 64
_SEARCH_WORK, _SEARCH_GROWTH = 100, 8
"""A search for the best route is as much work as this, times the growth for each vertex."""
_LEAST_ORDERED_DEGREE = 4

Lengths = tuple[float, ...]
Ties = tuple[tuple[int, ...], ...]
Weight = Step | int
"""What stands at a vertex: a vector, or a bound with a bit for each loop that it stays below."""


def _edges(network: Network) -> list[tuple[int, int, int]]:
    """The network with a number for each factor, and its links both ways round."""
    edges = []
    for i, around in network.links.items():
        edges += [(i, j, view.key) for j, link in around.items() for view in link]
        edges += [(i, i, -w if isinstance(w, int) else w.number) for w in network.weights[i]]
    return edges


def _form(network: Network, marked: int) -> Hashable:
    """A key that is equal for networks that are isomorphic, with their marked vertices."""
    return canonical_parts([*_edges(network), (marked, marked, 0)])


class Planner(StepBuilder):
    """Plans connected graphs, one after another, for inputs of a known structure and size."""

    def __init__(self, structures: Mapping[str, Structure], costs: Costs, nodes: float) -> None:
        # Padding has made every array square, so there is one axis.
        super().__init__(dict.fromkeys(structures, (0, 0)))
        self.structures, self.costs = structures, costs
        self.unit: Step = self.ones[0]
        self.nodes, self._searching = nodes, False
        self._totals: dict[Hashable, Step] = {}
        self._shared: set[Step] = set()

    def input(self, name: str) -> View:
        return View(self._intern(Input, (0, 0), name, symmetric=self.structures[name].symmetric))

    def input_vector(self, name: str) -> Step:
        return self.diagonal(name)  # It is held as a diagonal matrix.

    def plan(self, part: Part) -> Step | None:
        """A graph's value, which is a vector if it has a free index. None stands for zero."""
        diagonals = [array_name(colour) for i, j, colour in part if i == j and colour != FREE]
        if any(self.structures[name].hollow for name in diagonals):
            return None
        network = self.network(part)
        result = self._route(network.copy(), searching=False)
        search = _SEARCH_WORK * _SEARCH_GROWTH ** min(len(network.links), _SEARCHED_VERTICES)
        if self.nodes * self.costs.work([result], (), self._shared) > search:
            result = self._route(network, searching=True)
        self._shared.update(step for step in operands_first([result]) if step.levels <= 1)
        return result

    def _route(self, network: Network, searching: bool) -> Step:
        """What hangs from a single vertex becomes a weight there, from the outside inwards."""
        self._searching, free = searching, network.free
        while branches := list(_branches(self._sum_leaves(network, (), free))):
            vertex, branch = min(branches, key=lambda found: len(found[1]))
            body = self._body(network.only([vertex, *branch]), vertex, (self.costs.neighbour,))
            network.add(vertex, vertex, self.loop(body, 0))
            for member in branch:
                network.remove(member)
        return self._total(network, ()) if free is None else self._weight(network.weights[free])

    def _tied(self, network: Network, tied: Sequence[int]) -> Network:
        """The network in which the `tied` vertices are one."""
        merged, first = network.copy(), tied[0]
        for vertex in tied[1:]:
            weights, around = merged.remove(vertex)
            merged.weights[first] += weights
            for other, link in around.items():
                for view in link:
                    merged.add(first, other, self.diagonal(_name(view)) if other == first else view)
        return merged

    def _link(self, views: Sequence[View]) -> View:
        """The product of parallel edges. A matrix of 0 and 1 is its own square."""
        binary = dict.fromkeys(view for view in views if self.structures[_name(view)].binary)
        return self.hadamard([*binary, *(view for view in views if view not in binary)])

    def _sum_leaves(self, network: Network, lengths: Lengths, keep: int | None) -> Network:
        for leaf in network.leaves(keep, fewest=1):
            weights, around = network.remove(leaf)
            ((parent, link),) = around.items()
            view, source = self._link([view.T for view in link]), self._weight(weights)
            carried = self._carried(view, source, network.weights[parent], lengths)
            network.add(parent, parent, carried)
        return network

    def _carried(self, view: View, source: Step, there: Sequence[Weight], lengths: Lengths) -> Step:
        """sum_j view_ij source_j, for a vertex i at which these weights stand."""
        if not source.levels:
            return self.matvec(view, [source])
        waiting = [
            weight
            for weight in there
            if isinstance(weight, int | Row) or getattr(weight, "op", None) == Op.SCATTER
        ]
        ways = [self._sparse(Op.SCATTER, view.T, source, self.unit, _below(waiting))]
        if any(isinstance(weight, Step) for weight in waiting):
            ways.append(self._sparse(Op.GATHER, view, source, self._weight(waiting), 0))
        return self._cheapest(ways, lengths)

    def _sparse(
        self, op: Op, view: View | None, source: Step, mask: Step, below: int, level: int = 0
    ) -> Step:
        below |= bounds(mask) | (bounds(source) if op == Op.TIMES else 0)
        step = self._intern(Sparse, (0,), op, view, source, mask, below, level)
        return _within(step, below | (op == Op.ROW) << level)

    def _weight(self, factors: Sequence[Weight], summed: bool = False) -> Step:
        """The product of what stands at a vertex, or its sum. Outer loops' factors come first."""
        vectors = [factor for factor in factors if isinstance(factor, Step)]
        dense = [vector for vector in vectors if not vector.levels]
        sparse = sorted(
            (vector for vector in vectors if vector.levels),
            key=lambda v: (v.levels.bit_length(), not isinstance(v, Row), v.number),
        )
        if not sparse:
            return self.total(dense) if summed else self.vector_product(dense, 0)
        below, product = _below(factors), self.unit
        pending = [*sparse, self.vector_product(dense, 0)] if dense else sparse
        for place, factor in enumerate(pending, 1):
            known = below & ((1 << factor.levels.bit_length()) - 1)
            if isinstance(factor, Row):
                product = self._sparse(Op.ROW, factor.view, self.unit, product, known, factor.level)
            elif product is self.unit:
                product = factor
            elif summed and place == len(pending) and not below & ~bounds(product):
                return self._intern(Dot, (), product, factor)
            else:
                product = self._sparse(Op.TIMES, None, product, factor, known)
        if below & ~bounds(product):
            product = self._sparse(Op.TIMES, None, product, self.unit, below)
        return self._intern(Dot, (), product, self.unit) if summed else product

    def _cheapest(self, ways: Iterable[Step], lengths: Lengths) -> Step:
        first, *others = distinct = dict.fromkeys(ways)
        if not others:
            return first
        return min(distinct, key=lambda way: self.costs.work([way], lengths, self._shared))

    def _total(self, network: Network, lengths: Lengths) -> Step:
        """The sum over every vertex."""
        around = network.links
        if len(around) == 1:
            return self._weight(network.weights[min(around)], summed=True)
        compared = self._searching and len(around) <= _ORDERED_VERTICES
        key = (canonical_parts if compared else tuple)(_edges(network)), compared, lengths
        if key not in self._totals:
            if sum(map(len, around.values())) == 2 * len(around) - 2:
                roots = list(around) if compared else [None]
                trees = [self._sum_leaves(network.copy(), lengths, root) for root in roots]
                ways = [self._total(tree, lengths) for tree in trees]
            else:
                core = self._sum_leaves(network.copy(), lengths, None)
                ways = [self._ordered(core, ties, lengths) for ties in self._groups(core, lengths)]
            self._totals[key] = self._cheapest(ways, lengths)
        return self._totals[key]

    def _groups(self, network: Network, lengths: Lengths) -> Iterable[Ties]:
        """The groups of vertices worth trying for a loop, each as the ways in which it can tie."""
        around = network.links
        # An inner loop needs a sparse weight to run through.
        reached = [
            vertex
            for vertex in sorted(around, key=lambda vertex: -len(around[vertex]))
            if not lengths or any(getattr(w, "levels", 0) for w in network.weights[vertex])
        ]
        if not self._searching or len(around) > _ORDERED_VERTICES:
            return [((reached[0],),)]
        orbits = defaultdict(list)
        for vertex in reached:
            orbits[_form(network, vertex)].append(vertex)
        if self.costs.neighbour > _LEAST_ORDERED_DEGREE:
            groups = [*(g for orbit in orbits.values() for g in (orbit, orbit[:1])), reached]
        else:
            groups = [orbit[:1] for orbit in orbits.values()]
        found = (tuple(islice(self._ties(network, group), _MOST_CASES + 1)) for group in groups)
        usable = [ties for ties in dict.fromkeys(found) if len(ties) <= _MOST_CASES]
        return usable if len(around) + len(lengths) <= _SEARCHED_VERTICES else usable[:1]

    def _ties(self, network: Network, group: Sequence[int]) -> Iterator[tuple[int, ...]]:
        """The subsets of a group that can take one value, since no hollow matrix links them."""
        found: list[tuple[int, ...]] = [()]
        for vertex in group:
            links = network.links[vertex].items()
            apart = {j for j, link in links for v in link if self.structures[_name(v)].hollow}
            extended = [(*earlier, vertex) for earlier in found if apart.isdisjoint(earlier)]
            found += extended
            yield from extended

    def _ordered(self, network: Network, ties: Ties, lengths: Lengths) -> Step:
        """The total, by a loop over the greatest value that the vertices of a group take."""
        group = {vertex for tied in ties for vertex in tied}
        cases = defaultdict(list)
        for tied in ties:
            case = self._tied(network, tied)
            for vertex in group.difference(tied):
                case.add(vertex, vertex, 1 << len(lengths))
            cases[len(ties) > 1 and _form(case, tied[0])].append((case, tied[0]))
        terms = []
        for (case, vertex), *others in cases.values():
            if len(case.links) == 1:
                terms.append(self._total(case, lengths))
                continue
            weight = self._weight(case.weights[vertex])
            body = self._body(case, vertex, (*lengths, self.costs.length(weight)))
            # An inner loop is never hoisted, since only its weight says where it runs.
            loop = _within(self.loop(body, len(lengths)), (1 << len(lengths)) >> 1)
            terms.append(self._intern(Over, (), weight, loop, 1 + len(others)))
        return reduce(lambda left, right: self._intern(Plus, (), left, right), terms)

    def _body(self, network: Network, vertex: int, lengths: Lengths) -> Step:
        """The rest's total when a loop fixes a vertex: its links become weights beside it."""
        _, around = network.remove(vertex)
        for other in sorted(around):
            network.add(other, other, self.row(self._link(around[other]), len(lengths) - 1))
        return self.product([self._total(piece, lengths) for piece in network.pieces()])


def _branches(network: Network) -> Iterator[tuple[int, list[int]]]:
    """Each vertex with a group of others that are tied to the rest by it alone."""
    for vertex in network.links:
        pieces = network.only(network.links.keys() - {vertex}).pieces()
        if len(pieces) > 1 or vertex == network.free:
            yield from ((vertex, [*p.links]) for p in pieces if network.free not in p.links)


def _within(step: Step, levels: int) -> Step:
    """The step, marked as one that changes with the loops at these levels."""
    step.levels |= levels
    step.loops = {level: 0 for level in range(MAX_NESTED_LOOPS) if step.levels >> level & 1}
    return step


def _name(view: View) -> str:
    assert isinstance(view.matrix, Input)
    return view.matrix.name


def _below(factors: Iterable[Weight]) -> int:
    return sum({factor for factor in factors if isinstance(factor, int)})
