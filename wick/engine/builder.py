"""Apply a rule of the theorem to many graphs, until no edge is left to treat.

Each move turns a graph into a combination of smaller graphs, and equal ones are merged. This needs
no value of any coupling or size, so it is done once and kept as a `Recursion`.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from graphinv._support.progress import track
from graphinv.graphs import Observable, Spaces
from graphinv.graphs.canonical import Edge, canonical_parts
from graphinv.graphs.partitions import partitions
from wick import theorem
from wick.engine import batches, limits
from wick.engine.batches import Batch
from wick.engine.deltas import Coupling, allowed_deltas, end_spaces
from wick.engine.recursion import Recursion, Step
from wick.theorem import Move, Rule

Graph = Sequence[Edge]
_Shape = tuple[int, int]  # Numbers of edges still to treat, and of normal-ordered edges.


class Theory(NamedTuple):
    """What the engine knows of a model: the spaces, and which couplings may differ from 0.

    `watch` is told the degree and the number of each layer's values. It may refuse.
    """

    spaces: Spaces
    support: frozenset[Coupling] | None = None
    watch: Callable[[int, int], None] = lambda degree, values: None

    def check_room(self, degree: int, count: int) -> None:
        """Refuse the expectations of so many graphs before they are listed."""
        limits.check_degree(degree)
        limits.check_contractions({degree: count * degree * len(partitions(4))})
        self.watch(degree, count)

    def check_overlaps(self, degrees: Iterable[int]) -> None:
        """The same for all the overlaps between graphs of these degrees."""
        for degree, count in Counter(degrees).items():
            self.check_room(degree, count * (count + 1) // 2)


def expectations(graphs: Sequence[Graph], theory: Theory) -> Recursion:
    """<G> for each graph."""
    return _Builder(theorem.expectation, [(graph, ()) for graph in graphs], theory).backward()


def overlaps(pairs: Sequence[tuple[Graph, Graph]], theory: Theory) -> Recursion:
    """<:G: :H:> for each pair of graphs of equal degree."""
    apart = [(G, [(i + 2 * len(G), j + 2 * len(G), c) for i, j, c in H]) for G, H in pairs]
    return _Builder(theorem.overlap, apart, theory).backward()


class Expansion(NamedTuple):
    """Output t is a part of the coefficient of ``graphs[places[t]]`` in graph ``owners[t]``."""

    recursion: Recursion
    owners: np.ndarray
    places: np.ndarray
    graphs: list[Observable]


def expansions(rule: Rule, graphs: Sequence[tuple[Graph, Graph]], theory: Theory) -> Expansion:
    """G = sum_H c_H H. Each G is the edges that `rule` treats, and those that are ordered."""
    return _Builder(rule, graphs, theory, expanding=True).forward()


class _Arrival(NamedTuple):
    """Graphs that came from `parents`: the one from ``parents[t]`` is ``graphs[places[t]]``."""

    graphs: Batch
    places: np.ndarray
    parents: np.ndarray
    couplings: np.ndarray
    freed: np.ndarray


class _Builder:
    """Takes graphs apart a layer at a time, merging the equal ones that each layer receives."""

    def __init__(
        self,
        rule: Rule,
        pairs: Sequence[tuple[Graph, Graph]],
        theory: Theory,
        expanding: bool = False,
    ) -> None:
        self.rule = rule
        self.count = self.size = len(pairs)
        self.colours = sorted({edge[2] for pair in pairs for graph in pair for edge in graph})
        self._number_couplings(theory)
        self.waiting: dict[_Shape, list[_Arrival]] = defaultdict(list)
        self.links: list[list[np.ndarray]] = []
        self.finished: list[tuple[np.ndarray, Batch]] = []
        self._start(pairs, expanding)
        top, work = max(map(sum, self.waiting), default=0), Counter[int]()
        with track("Contracting graphs") as advance:
            while self.waiting:
                shape = pending, ordered = max(self.waiting)
                nodes, graphs = self._settle(shape)
                theory.watch(top - sum(shape) if expanding else sum(shape), graphs.size)
                if pending == 0:
                    self.finished.append((nodes, graphs))
                    continue
                edges = tuple(range(pending + ordered))
                moves = [
                    (m, self._couplings(m, graphs)) for m in rule(edges[:pending], edges[pending:])
                ]
                contractions = sum(int(self.choices[first].sum()) for _, first in moves)
                work[pending if expanding else sum(shape)] += contractions
                limits.check_contractions(work)
                for move, first in moves:
                    self._apply(move, first, nodes, graphs)
                advance(graphs.size)

    def backward(self) -> Recursion:
        """Sum from the empty graph up to the graphs that were asked for."""
        steps = [step for link in reversed(self.links) for step in self._steps(*link)]
        empty = np.array([nodes[0] for nodes, _ in self.finished], np.intp)
        return Recursion(self.size, empty, steps, np.arange(self.count))

    def forward(self) -> Expansion:
        """Carry weights from the graphs that were asked for down to what remains of them."""
        steps = [step for a, b, *rest in self.links for step in self._steps(b, a, *rest)]
        remains: list[Observable] = []
        rows = [np.zeros((3, 0), np.intp)]
        for nodes, graphs in self.finished:
            spelt, places = batches.distinct(graphs._replace(owners=0 * graphs.owners))
            rows.append(np.stack([nodes, graphs.owners, len(remains) + places]))
            for ends, numbers in zip(spelt.ends.T.tolist(), spelt.colours.T.tolist(), strict=True):
                colours = [self.colours[number] for number in numbers]
                edges = zip(ends[::2], ends[1::2], colours, strict=True)
                remains.append(Observable.from_parts(canonical_parts(edges)))
        outputs, owners, places = np.hstack(rows)
        recursion = Recursion(self.size, np.arange(self.count), steps, outputs)
        return Expansion(recursion, owners, places, remains)

    def _number_couplings(self, theory: Theory) -> None:
        """List the couplings of no edge, one and two, by colours and then by partition.

        `choices` counts the allowed ones at the first of each run with the same colours. A row of
        `freed` gives, for each set of ends, the place of their spaces in `freed_spaces`.
        """
        self.couplings: list[Coupling] = []
        allowed, choices, freed = [], [], []
        places: dict[tuple[str, ...], int] = {}
        for colours in (c for n in range(3) for c in product(self.colours, repeat=n)):
            run = [(colours, blocks) for blocks in partitions(2 * len(colours))]
            possible, support = allowed_deltas(colours, theory.spaces), theory.support
            kept = [
                c[1] in possible and (support is None or not colours or c in support) for c in run
            ]
            ends = list(enumerate(end_spaces(colours, theory.spaces)))
            subsets = (tuple(sorted(s for e, s in ends if bits >> e & 1)) for bits in range(16))
            self.couplings += run
            allowed += kept
            choices += [sum(kept)] * len(run)
            freed += [[places.setdefault(spaces, len(places)) for spaces in subsets]] * len(run)
        self.allowed, self.choices = np.array(allowed), np.array(choices)
        self.freed = np.array(freed, np.min_scalar_type(len(places)))
        self.freed_spaces = list(places)

    def _start(self, pairs: Sequence[tuple[Graph, Graph]], expanding: bool) -> None:
        number_of = {colour: number for number, colour in enumerate(self.colours)}
        by_shape = defaultdict(list)
        for number, (left, right) in enumerate(pairs):
            by_shape[len(left), len(right)].append(number)
        limits.check_degree(max(map(sum, by_shape), default=0))
        for shape, numbers in by_shape.items():
            flat = [
                item
                for number in numbers
                for graph in pairs[number]
                for row, column, colour in graph
                for item in (row, column, number_of[colour])
            ]
            edges = np.array(flat, np.int32).reshape(len(numbers), sum(shape), 3).T
            ends = edges[:2].swapaxes(0, 1).reshape(-1, len(numbers)).astype(np.uint8)
            parents, none = np.array(numbers, np.int32), np.zeros(len(numbers), np.uint8)
            colours = edges[2].astype(np.min_scalar_type(len(number_of)))
            self._send(shape, Batch(ends, colours, parents * expanding), parents, none, none)

    def _couplings(self, move: Move, graphs: Batch) -> np.ndarray:
        """For each graph, the number of the first coupling with the contracted edges' colours."""
        m, run = len(self.colours), np.zeros(graphs.size, np.int32)
        for edge in move.contracted:
            run = run * m + graphs.colours[edge]
        before = sum(m**n * len(partitions(2 * n)) for n in range(len(move.contracted)))
        return before + run * len(partitions(2 * len(move.contracted)))

    def _apply(self, move: Move, first: np.ndarray, nodes: np.ndarray, graphs: Batch) -> None:
        couplings = first + np.arange(len(partitions(2 * len(move.contracted))))[:, None]
        allowed = self.allowed[couplings]
        deltas, columns = np.flatnonzero(allowed.any(axis=1)), np.flatnonzero(allowed.any(axis=0))
        if not len(deltas):
            return
        graphs = graphs.with_edges([*move.contracted, *move.rest, *move.ordered]).take(columns)
        smaller, freed = batches.contract(graphs, len(move.contracted), deltas)
        couplings = couplings[deltas][:, columns].ravel()
        kept = np.flatnonzero(self.allowed[couplings])
        couplings, parents = couplings[kept], nodes[columns[kept % len(columns)]]
        shape = len(move.rest), len(move.ordered)
        self._send(
            shape, smaller.take(kept), parents, couplings, self.freed[couplings, freed[kept]]
        )

    def _send(
        self,
        shape: _Shape,
        graphs: Batch,
        parents: np.ndarray,
        couplings: np.ndarray,
        freed: np.ndarray,
    ) -> None:
        graphs, places = batches.distinct(graphs)
        couplings = couplings.astype(np.int32)
        self.waiting[shape].append(_Arrival(graphs, places, parents, couplings, freed))

    def _settle(self, shape: _Shape) -> tuple[np.ndarray, Batch]:
        """Number the distinct graphs of a layer, and link each to the graphs that it came from."""
        arrivals = self.waiting.pop(shape)
        graphs, spelt = batches.distinct(batches.concatenate([a.graphs for a in arrivals]))
        if self.rule is theorem.overlap:  # <:G: :H:> = <:H: :G:>
            graphs = batches.sort_halves(graphs)
        graphs, merged = batches.distinct(batches.sort_edges(graphs, shape[0]))
        nodes = self.size + np.arange(graphs.size, dtype=np.int32)
        self.size += graphs.size
        offsets = np.cumsum([0] + [a.graphs.size for a in arrivals])
        places = np.concatenate([a.places + o for a, o in zip(arrivals, offsets, strict=False)])
        parents, *rest = map(np.concatenate, zip(*(a[2:] for a in arrivals), strict=True))
        self.links.append([parents, nodes[merged[spelt]][places], *rest])
        return nodes, graphs

    def _steps(self, *links: np.ndarray) -> Iterator[Step]:
        targets, sources, couplings, freed = links
        examples, ranks = batches.unique_columns([couplings, targets, sources, freed])
        counts = np.bincount(ranks)
        targets, sources, couplings, freed = (array[examples] for array in links)
        examples, kinds = batches.unique_columns([counts, freed])
        spaces = [self.freed_spaces[place] for place in freed[examples]]
        factors = list(zip(counts[examples].tolist(), spaces, strict=True))
        bounds = batches.run_bounds(couplings)
        for part in map(slice, bounds, bounds[1:]):
            starts, number = batches.run_bounds(targets[part]), couplings[part.start]
            coupling, heads = self.couplings[number] if number else None, targets[part][starts[:-1]]
            yield Step(coupling, heads, starts, sources[part], kinds[part], factors)
