"""Apply a rule of the theorem to many graphs, until no edge is left to treat.

Each move turns a graph into a combination of smaller graphs, and equal ones are merged. This needs
no value of any coupling or size, so it is done once and kept as a `Recursion`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from graphinv._support.progress import track
from graphinv.graphs import Observable, Spaces
from graphinv.graphs.canonical import Edge, canonical_parts
from wick import theorem
from wick.engine import batches
from wick.engine.batches import Batch
from wick.engine.deltas import Coupling, Partition, allowed_deltas, end_spaces, partitions
from wick.engine.limits import Forecast, check_degree
from wick.engine.recursion import Recursion, Step
from wick.theorem import Move, Rule

Graph = Sequence[Edge]
_Shape = tuple[int, int]  # Numbers of edges still to treat, and of normal-ordered edges.
_Weight = tuple[Coupling | None, tuple[str, ...]]  # With the spaces of the vertices that it frees.


class Theory(NamedTuple):
    """What the engine knows of a model: the spaces, and which couplings may differ from 0.

    For a closed form, `variables` has the numbers of means and of covariances.
    """

    spaces: Spaces
    support: frozenset[Coupling] | None = None
    variables: tuple[int, int] = (0, 0)

    def check_room(self, degree: int, count: int) -> None:
        """Refuse the expectations of so many graphs before they are listed."""
        check_degree(degree)
        forecast = Forecast(*self.variables)
        forecast.add_contractions(degree, count * degree * len(partitions(4)))
        forecast.add_values(degree, count)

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


class _Links(NamedTuple):
    """Graph ``parents[t]`` has the term ``children[t]``, times weight number ``weights[t]``."""

    parents: np.ndarray
    children: np.ndarray
    weights: np.ndarray


class _Deltas(dict[tuple[int, ...], tuple[list[Partition], np.ndarray]]):
    """By the numbers of one colour or two: the products of deltas that may replace such edges.

    With them comes the number of each one's weight, for each set of ends that it may free.
    """

    def __init__(self, colours: Sequence[str], theory: Theory) -> None:
        self.colours, self.theory = colours, theory
        self.weights: dict[_Weight, int] = {(None, ()): 0}

    def __missing__(self, numbers: tuple[int, ...]) -> tuple[list[Partition], np.ndarray]:
        colours, (spaces, support, _) = tuple(self.colours[n] for n in numbers), self.theory
        ends = list(enumerate(end_spaces(colours, spaces)))
        freed = [tuple(sorted(s for e, s in ends if bits >> e & 1)) for bits in range(16)]
        deltas, rows = [], []
        for blocks in allowed_deltas(colours, spaces):
            key = (colours, blocks) if colours else None
            if key is None or support is None or key in support:
                deltas.append(blocks)
                rows.append([self.weights.setdefault((key, f), len(self.weights)) for f in freed])
        return self.setdefault(numbers, (deltas, np.array(rows, np.int32)))


class _Builder:
    """Takes graphs apart a layer at a time, merging the equal ones that each layer receives."""

    def __init__(
        self,
        rule: Rule,
        pairs: Sequence[tuple[Graph, Graph]],
        theory: Theory,
        expanding: bool = False,
    ) -> None:
        self.degrees = np.array([len(left) + len(right) for left, right in pairs], int)
        self.colours = sorted({edge[2] for pair in pairs for graph in pair for edge in graph})
        self.size, self.deltas = len(pairs), _Deltas(self.colours, theory)
        self.waiting: dict[_Shape, list[tuple[Batch, _Links]]] = defaultdict(list)
        self.layers: list[_Links] = []
        self.finished: list[tuple[np.ndarray, Batch]] = []
        top, forecast = int(self.degrees.max(initial=0)), Forecast(*theory.variables)
        check_degree(top)
        self._start(pairs, expanding)
        with track("Contracting graphs") as advance:
            while self.waiting:
                shape = pending, ordered = max(self.waiting)
                nodes, graphs = self._settle(shape)
                forecast.add_values(top - sum(shape) if expanding else sum(shape), graphs.size)
                if pending == 0:
                    self.finished.append((nodes, graphs))
                    continue
                edges = tuple(range(pending + ordered))
                moves = [
                    (move, colours, columns)
                    for move in rule(edges[:pending], edges[pending:])
                    for colours, columns in graphs.by_colours(move.contracted)
                    if self.deltas[colours][0]
                ]
                work = sum(len(self.deltas[colours][0]) * len(c) for _, colours, c in moves)
                forecast.add_contractions(pending if expanding else sum(shape), work)
                for move, colours, columns in moves:
                    self._apply(move, colours, nodes[columns], graphs.take(columns))
                advance(graphs.size)

    def backward(self) -> Recursion:
        """Sum from the empty graph up to the graphs that were asked for."""
        steps = [step for links in reversed(self.layers) for step in self._steps(*links)]
        empty = np.array([nodes[0] for nodes, _ in self.finished], np.intp)
        return Recursion(self.size, empty, steps, np.arange(len(self.degrees)), self.degrees)

    def forward(self) -> Expansion:
        """Carry weights from the graphs that were asked for down to what remains of them."""
        steps = [step for a, b, weights in self.layers for step in self._steps(b, a, weights)]
        remains: list[Observable] = []
        rows = [np.zeros((4, 0), np.intp)]
        for nodes, graphs in self.finished:
            spelt, places = batches.distinct(graphs._replace(owners=0 * graphs.owners))
            contracted = self.degrees[graphs.owners] - len(graphs.colours)
            rows.append(np.stack([nodes, contracted, graphs.owners, len(remains) + places]))
            for ends, numbers in zip(spelt.ends.T.tolist(), spelt.colours.T.tolist(), strict=True):
                colours = [self.colours[number] for number in numbers]
                edges = zip(ends[::2], ends[1::2], colours, strict=True)
                remains.append(Observable.from_parts(canonical_parts(edges)))
        outputs, degrees, owners, places = np.hstack(rows)
        recursion = Recursion(self.size, np.arange(len(self.degrees)), steps, outputs, degrees)
        return Expansion(recursion, owners, places, remains)

    def _start(self, pairs: Sequence[tuple[Graph, Graph]], expanding: bool) -> None:
        number_of = {colour: number for number, colour in enumerate(self.colours)}
        by_shape = defaultdict(list)
        for number, (left, right) in enumerate(pairs):
            by_shape[len(left), len(right)].append(number)
        for shape, numbers in by_shape.items():
            listed = (edge for number in numbers for graph in pairs[number] for edge in graph)
            flat = [item for i, j, colour in listed for item in (i, j, number_of[colour])]
            edges = np.array(flat, np.int32).reshape(len(numbers), sum(shape), 3).T
            ends = edges[:2].swapaxes(0, 1).reshape(-1, len(numbers)).astype(np.uint8)
            colours = edges[2].astype(np.min_scalar_type(len(number_of)))
            parents = np.array(numbers, np.int32)
            self._send(shape, Batch(ends, colours, parents * expanding), parents, 0 * parents)

    def _apply(
        self, move: Move, colours: tuple[int, ...], nodes: np.ndarray, graphs: Batch
    ) -> None:
        deltas, weights = self.deltas[colours]
        graphs = graphs.with_edges([*move.contracted, *move.rest, *move.ordered])
        smaller, freed = batches.contract(graphs, deltas)
        shape, chosen = (len(move.rest), len(move.ordered)), np.take_along_axis(weights, freed, 1)
        self._send(shape, smaller, np.tile(nodes, len(deltas)), chosen.ravel())

    def _send(self, shape: _Shape, graphs: Batch, parents: np.ndarray, weights: np.ndarray) -> None:
        graphs, places = batches.distinct(graphs)
        self.waiting[shape].append((graphs, _Links(parents, places, weights)))

    def _settle(self, shape: _Shape) -> tuple[np.ndarray, Batch]:
        """Number the distinct graphs of a layer, and link each to the graphs that it came from."""
        arrived, links = zip(*self.waiting.pop(shape), strict=True)
        graphs, spelt = batches.distinct(batches.concatenate(arrived))
        graphs, merged = batches.distinct(batches.sort_edges(graphs, shape[0]))
        nodes = self.size + np.arange(graphs.size, dtype=np.int32)
        self.size += graphs.size
        parents, places, weights = zip(*links, strict=True)
        numbers = np.split(nodes[merged[spelt]], np.cumsum([batch.size for batch in arrived[:-1]]))
        children = list(map(np.take, numbers, places))
        self.layers.append(_Links(*map(np.concatenate, (parents, children, weights))))
        return nodes, graphs

    def _steps(
        self, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray
    ) -> Iterator[Step]:
        examples, ranks = batches.unique_columns([weights, targets, sources])
        targets, sources, weights = targets[examples], sources[examples], weights[examples]
        counts, bounds = np.bincount(ranks).astype(np.int32), batches.run_bounds(weights)
        listed = list(self.deltas.weights)
        for part in map(slice, bounds, bounds[1:]):
            coupling, freed = listed[weights[part.start]]
            starts = batches.run_bounds(targets[part])
            heads = targets[part][starts[:-1]]
            yield Step(coupling, freed, heads, starts, sources[part], counts[part])
