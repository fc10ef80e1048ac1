"""From graphs to steps that never multiply two matrices, since the product would fill in.

Every cycle is cut by a loop over one vertex. A loop may also *order* a group of vertices: its index
is then the greatest of theirs, and the sum splits into cases by which of them take that value.
Cases that an automorphism exchanges are computed once. Nodes are numbered by degree, so an ordered
loop never walks from a small node through a hub. Each graph takes the route of least work.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import islice
from typing import cast

from graphinv.contraction.planning.builder import StepBuilder
from graphinv.contraction.planning.planner import MAX_NESTED_LOOPS
from graphinv.contraction.planning.steps import Dot, Input, Row, Step, View, operands_first
from graphinv.contraction.sparse.steps import Costs, Op, Over, Plus, Sparse, Structure, bounds
from graphinv.errors import LimitError
from graphinv.graphs import FREE, array_name, free_vertex
from graphinv.graphs.canonical import Part, canonical_parts, split_components, vertex_count

_SEARCHED_VERTICES = 6
"""Up to this size every group of vertices is tried for a loop, and beyond it only the first."""
_ORDERED_VERTICES = 12
_MOST_CASES = 64
_SEARCH_WORK, _SEARCH_GROWTH = 100, 8
"""A search for the best route is as much work as this, times the growth for each vertex."""
_LEAST_ORDERED_DEGREE = 4

Network = Sequence[tuple[int, int, View | Step | int]]
"""A connected graph on its way to a number. A link (i, j, View) is given both ways round. At a
vertex stand weights (i, i, Step), and bounds (i, i, int) with a bit for each loop it stays below.
"""
Lengths = tuple[float, ...]


def _neighbours(network: Network) -> dict[int, set[int]]:
    around: dict[int, set[int]] = defaultdict(set)
    for i, j, _ in network:
        around[i] |= {j} - {i}
    return around


def _at(network: Network, vertex: int) -> list[Step | int]:
    """The weights and bounds at a vertex."""
    return [factor for i, _, factor in network if i == vertex and not isinstance(factor, View)]


def _without(network: Network, vertex: int) -> Network:
    return [edge for edge in network if vertex not in edge[:2]]


def _form(network: Network, marked: int | None = None) -> Hashable:
    """A key that is equal for isomorphic networks."""
    edges = [
        (i, j, f.key if isinstance(f, View) else f.number if isinstance(f, Step) else -f)
        for i, j, f in network
    ]
    return canonical_parts(edges + [(marked, marked, 0)] * (marked is not None))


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

    def plan(self, part: Part) -> Step | None:
        """A graph's value, which is a vector if it has a free index. None stands for zero."""
        network: list[tuple[int, int, View]] = []
        free = free_vertex(part)
        for i, j, colour in part:
            if colour != FREE:
                name = array_name(colour)
                symmetric = self.structures[name].symmetric
                view = View(self._intern(Input, (0, 0), name, symmetric=symmetric))
                network += [(i, j, view)] if i == j else [(i, j, view), (j, i, view.T)]
        if (closed := self._merged(network, ())) is None:
            return None
        result = self._route(closed, free, searching=False)
        search = _SEARCH_WORK * _SEARCH_GROWTH ** min(vertex_count(part), _SEARCHED_VERTICES)
        if self.nodes * self.costs.work([result], (), self._shared) > search:
            result = self._route(closed, free, searching=True)
        self._shared.update(step for step in operands_first([result]) if step.levels <= 1)
        return result

    def _route(self, network: Network, free: int | None, searching: bool) -> Step:
        self._searching = searching
        core = self._without_branches(network, free)
        return self._total(core, ()) if free is None else self._weight(_at(core, free))

    def _merged(self, network: Network, tied: Sequence[int]) -> Network | None:
        """The network in which the `tied` vertices are one, unless that is zero."""
        merged = []
        for i, j, factor in network:
            row, column = (tied[0] if vertex in tied else vertex for vertex in (i, j))
            if row != column or not isinstance(factor, View):
                merged.append((row, column, factor))
            elif self._structure(factor).hollow:
                return None
            elif i <= j:
                merged.append((row, row, self.diagonal(_name(factor))))
        return merged

    def _structure(self, view: View) -> Structure:
        return self.structures[_name(view)]

    def _link(self, network: Network, row: int, column: int) -> View:
        counts = Counter(
            f for i, j, f in network if (i, j) == (row, column) and isinstance(f, View)
        )
        return self.hadamard(
            [v for v, n in counts.items() for _ in range(1 if self._structure(v).binary else n)]
        )

    def _without_branches(self, network: Network, keep: int | None) -> Network:
        """Turn what hangs from a single vertex into a weight there, from the outside inwards."""
        while True:
            network = self._without_leaves(network, (), keep)
            branches = []
            for vertex in _neighbours(network):
                pieces = split_components((i, j, i) for i, j, _ in self._cut(network, vertex, 0))
                groups = [{int(member) for _, _, member in piece} for piece in pieces]
                if len(groups) > 1 or vertex == keep:
                    branches += [(len(g), vertex, g) for g in groups if keep not in g]
            if not branches:
                return network
            _, vertex, branch = min(branches, key=lambda found: found[0])
            inside = [edge for edge in network if branch.intersection(edge[:2])]
            loop = self.loop(self._body(inside, vertex, (self.costs.neighbour,)), 0)
            network = [edge for edge in network if edge not in inside] + [(vertex, vertex, loop)]

    def _without_leaves(self, network: Network, lengths: Lengths, keep: int | None) -> Network:
        """Sum over leaves a layer at a time, which keeps chains short."""
        around = _neighbours(network)
        leaves = [vertex for vertex in around if len(around[vertex]) == 1]
        for leaf in leaves:
            if leaf != keep and around[leaf]:
                parent = around[leaf].pop()
                weight = self._from_leaf(network, leaf, parent, lengths)
                network = [*_without(network, leaf), (parent, parent, weight)]
                around[parent].remove(leaf)
                leaves += [parent] * (len(around[parent]) == 1)
        return network

    def _from_leaf(self, network: Network, leaf: int, parent: int, lengths: Lengths) -> Step:
        view, source = self._link(network, parent, leaf), self._weight(_at(network, leaf))
        if not source.levels:
            return self.matvec(view, [source])
        waiting = [
            factor
            for factor in _at(network, parent)
            if isinstance(factor, int | Row) or getattr(factor, "op", None) == Op.SCATTER
        ]
        ways = [self._sparse(Op.SCATTER, view.T, source, self.unit, _below(waiting))]
        if any(isinstance(factor, Step) for factor in waiting):
            ways.append(self._sparse(Op.GATHER, view, source, self._weight(waiting), 0))
        return self._cheapest(ways, lengths)

    def _sparse(
        self, op: Op, view: View | None, source: Step, mask: Step, below: int, level: int = 0
    ) -> Step:
        below |= bounds(mask) | (bounds(source) if op == Op.TIMES else 0)
        step = self._intern(Sparse, (0,), op, view, source, mask, below, level)
        return _within(step, below | (op == Op.ROW) << level)

    def _weight(self, factors: Sequence[Step | int], summed: bool = False) -> Step:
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
        around = _neighbours(network)
        if len(around) == 1:
            return self._weight(_at(network, *around), summed=True)
        compared = self._searching and len(around) <= _ORDERED_VERTICES
        key = (_form(network) if compared else tuple(network)), lengths
        if key not in self._totals:
            if sum(map(len, around.values())) == 2 * len(around) - 2:
                roots = list(around) if compared else [None]
                trees = [self._without_leaves(network, lengths, root) for root in roots]
                ways = [self._total(tree, lengths) for tree in trees]
            else:
                core = self._without_leaves(network, lengths, None)
                ways = [self._ordered(core, ties, lengths) for ties in self._groups(core, lengths)]
            self._totals[key] = self._cheapest(ways, lengths)
        return self._totals[key]

    def _groups(self, network: Network, lengths: Lengths) -> Iterable[list[tuple[int, ...]]]:
        """The groups of vertices worth trying for a loop, each as the ways in which it can tie."""
        around = _neighbours(network)
        # An inner loop needs a sparse weight to run through.
        reached = [
            vertex
            for vertex in sorted(around, key=lambda vertex: -len(around[vertex]))
            if not lengths or any(getattr(factor, "levels", 0) for factor in _at(network, vertex))
        ]
        if not self._searching or len(around) > _ORDERED_VERTICES:
            return [[(reached[0],)]]
        ordering = self.costs.neighbour > _LEAST_ORDERED_DEGREE
        orbits = defaultdict(list)
        for vertex in reached:
            orbits[_form(network, vertex)].append(vertex)
        groups = [g for orbit in orbits.values() for g in ([orbit] * ordering + [orbit[:1]])]
        groups += [reached] * ordering
        ties = (list(islice(self._ties(network, group), _MOST_CASES + 1)) for group in groups)
        usable = (list(t) for t in dict.fromkeys(map(tuple, ties)) if len(t) <= _MOST_CASES)
        return islice(usable, None if len(around) + len(lengths) <= _SEARCHED_VERTICES else 1)

    def _ties(self, network: Network, group: Sequence[int]) -> Iterator[tuple[int, ...]]:
        """The subsets of a group whose vertices can take one value."""
        found: list[tuple[int, ...]] = [()]
        for vertex in group:
            for tied in [(*earlier, vertex) for earlier in found]:
                if self._merged(network, tied) is not None:
                    found.append(tied)
                    yield tied

    def _ordered(self, network: Network, ties: list[tuple[int, ...]], lengths: Lengths) -> Step:
        """The total, by a loop over the greatest value that the vertices of a group take."""
        if len(lengths) == MAX_NESTED_LOOPS:
            raise LimitError(f"a graph needs more than {MAX_NESTED_LOOPS} nested loops to evaluate")
        group = {vertex for tied in ties for vertex in tied}
        cases = defaultdict(list)
        for tied in ties:
            lower = [(vertex, vertex, 1 << len(lengths)) for vertex in sorted(group - {*tied})]
            case = [*(self._merged(network, tied) or ()), *lower]
            cases[len(ties) > 1 and _form(case, tied[0])].append((case, tied[0]))
        terms = []
        for (case, vertex), *others in cases.values():
            if len(_neighbours(case)) == 1:
                terms.append(self._total(case, lengths))
                continue
            weight = self._weight(_at(case, vertex))
            body = self._body(case, vertex, (*lengths, self.costs.length(weight)))
            # An inner loop is never hoisted, since only its weight says where it runs.
            loop = _within(self.loop(body, len(lengths)), (1 << len(lengths)) >> 1)
            terms.append(self._intern(Over, (), weight, loop, 1 + len(others)))
        return reduce(lambda left, right: self._intern(Plus, (), left, right), terms)

    def _cut(self, network: Network, vertex: int, level: int) -> Network:
        """What is left when a loop fixes a vertex: its links become weights at its neighbours."""
        others = sorted(_neighbours(network)[vertex])
        rows = [(j, j, self.row(self._link(network, vertex, j), level)) for j in others]
        return [*_without(network, vertex), *rows]

    def _body(self, network: Network, vertex: int, lengths: Lengths) -> Step:
        pieces = cast(list[Network], split_components(self._cut(network, vertex, len(lengths) - 1)))
        return self.product([self._total(piece, lengths) for piece in pieces])


def _within(step: Step, levels: int) -> Step:
    """The step, marked as one that changes with the loops at these levels."""
    step.levels |= levels
    step.loops = {level: 0 for level in range(MAX_NESTED_LOOPS) if step.levels >> level & 1}
    return step


def _name(view: View) -> str:
    assert isinstance(view.matrix, Input)
    return view.matrix.name


def _below(factors: Iterable[Step | int]) -> int:
    return sum({factor for factor in factors if isinstance(factor, int)})
