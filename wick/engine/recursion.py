"""Stein's recursion, <x F> = <x> <F> + sum_y cov(x, y) <dF/dy>, on graphs.

The mean and the covariance of matrix entries are sums of products of Kronecker deltas, each with
a coupling. So taking an edge away, alone or with a partner, turns a graph into a combination of
smaller graphs. That combination is found once, knowing nothing of the couplings, and then run on
polynomials, exact integers or arrays of floats.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np

from graphinv._support.progress import track
from graphinv.errors import LimitError
from graphinv.graphs.partitions import Partition, partitions
from wick.engine import batches
from wick.engine.batches import Batch

MAX_DEGREE = 100
MAX_CONTRACTIONS = 60_000_000

Graph = Sequence[tuple[int, int, Any]]
"""Edges as (row vertex, column vertex, matrix name), with vertices numbered from 0."""

Coupling = tuple[tuple[Any, ...], Partition]
"""One matrix name for a term of the mean or two for one of the covariance, and its deltas."""

Task = Literal["expectation", "ordering", "shift", "overlap"]
_Shape = tuple[int, int]  # Numbers of edges still to treat, and of edges set aside.


class Step(NamedTuple):
    """``values[targets] += coupling * sum(count * D**power * values[sources])``.

    The sum for ``targets[t]`` runs from ``starts[t]`` to ``starts[t + 1]``, and each term's count
    and power are ``factors[kinds]``. The coupling None is 1. The sources have `degree` edges.
    """

    coupling: Coupling | None
    degree: int
    targets: np.ndarray
    starts: np.ndarray
    sources: np.ndarray
    kinds: np.ndarray
    factors: list[tuple[int, int]]


@dataclass(frozen=True, eq=False)
class Recursion:
    """A linear computation on `size` values, of which the `inputs` start at 1 and the rest at 0."""

    size: int
    inputs: np.ndarray
    steps: list[Step]
    outputs: np.ndarray

    def run(self, couplings: Mapping[Coupling, Any], D: Any) -> np.ndarray:
        """The outputs in the ring of the couplings, of which a missing one is 0.

        Couplings that are arrays (models,) of floats give (outputs, models). Others give objects.
        """
        if any(isinstance(coupling, np.ndarray) for coupling in couplings.values()):
            return self._run_floats(couplings, D)
        weights: dict[Any, Any] = {None: 1} | dict(couplings)
        steps = [step for step in self.steps if step.coupling in weights]
        values = np.zeros(self.size, object)
        values[self.inputs] = 1
        with track("Summing contractions", sum(len(step.sources) for step in steps)) as advance:
            for step in steps:
                factors = np.array([count * D**power for count, power in step.factors], object)
                sums = np.add.reduceat(values[step.sources] * factors[step.kinds], step.starts[:-1])
                values[step.targets] += sums * _boxed(weights[step.coupling])
                advance(len(step.sources))
        return values[self.outputs]

    def graph_counts(self) -> dict[int, int]:
        """How many graphs of each degree the steps read."""
        held: dict[int, set[int]] = defaultdict(set)
        for step in self.steps:
            held[step.degree].update(step.sources.tolist())
        return {degree: len(graphs) for degree, graphs in held.items()}

    def _run_floats(self, couplings: Mapping[Coupling, np.ndarray], D: int) -> np.ndarray:
        from wick.engine.floats import add_step

        ones = np.ones(len(next(iter(couplings.values()))))
        weights: dict[Any, Any] = {None: ones} | dict(couplings)
        values = np.zeros((self.size, len(ones)))
        values[self.inputs] = 1
        for coupling, _, *sums, factors in self.steps:
            if coupling in weights:
                numbers = np.array([count * float(D) ** power for count, power in factors])
                add_step(values, weights[coupling], *sums, numbers)
        return values[self.outputs]


def expectations(graphs: Sequence[Graph], support: Collection[Coupling] | None = None) -> Recursion:
    """<G> for each graph. Couplings outside `support`, where it is given, are taken to be 0."""
    return _Builder("expectation", [(graph, ()) for graph in graphs], support).backward()


def overlaps(pairs: Sequence[tuple[Graph, Graph]]) -> Recursion:
    """<:G: :H:> for each pair of equal degree: every edge of G is contracted with one of H."""
    return _Builder("overlap", pairs).backward()


def expansions(
    graphs: Sequence[Graph], ordered: bool = True
) -> tuple[Recursion, list[tuple[int, Graph]]]:
    """The coefficients in G(M) = sum_H c_H :H(M - <M>):, and for each the number of G and its H.

    Without `ordered`, or when run with no covariance, it is the plain expansion about the mean.
    """
    return _Builder("ordering" if ordered else "shift", [(g, ()) for g in graphs]).forward()


def _boxed(value: Any) -> np.ndarray:
    """Keep NumPy from looking inside a polynomial, or narrowing an integer."""
    box = np.empty(1, object)
    box[0] = value
    return box


class _Arrival(NamedTuple):
    """Graphs that came from `parents`: the one from ``parents[t]`` is ``graphs[places[t]]``."""

    graphs: Batch
    places: np.ndarray
    parents: np.ndarray
    couplings: np.ndarray
    powers: np.ndarray


class _Builder:
    """Takes graphs apart a layer at a time, merging the equal ones that each layer receives."""

    def __init__(
        self,
        task: Task,
        pairs: Sequence[tuple[Graph, Graph]],
        support: Collection[Coupling] | None = None,
    ) -> None:
        self.task, self.count = task, len(pairs)
        self.keeps_edges = task in ("ordering", "shift")
        self.names: list[Hashable] = sorted({e[2] for pair in pairs for g in pair for e in g})
        self.couplings: list[Coupling | None] = [None]
        for edges in (1, 2):
            self.couplings += product(product(self.names, repeat=edges), partitions(2 * edges))
        self.allowed = np.array([support is None or c in support for c in self.couplings])
        self.size, self.contractions = self.count, 0
        self.waiting: dict[_Shape, list[_Arrival]] = defaultdict(list)
        self.links: list[tuple[int, list[np.ndarray]]] = []
        self.finished: list[tuple[np.ndarray, Batch]] = []
        self._start(pairs)
        with track("Contracting graphs") as advance:
            while self.waiting:
                shape = max(self.waiting)
                nodes, graphs = self._settle(shape)
                if shape[0] == 0:
                    self.finished.append((nodes, graphs))
                else:
                    self._branch(shape, nodes, graphs)
                advance(graphs.size)

    def backward(self) -> Recursion:
        """Sum from the empty graph up to the graphs that were asked for."""
        steps = [
            step
            for degree, (parents, children, *rest) in reversed(self.links)
            for step in self._steps(degree, parents, children, *rest)
        ]
        empty = np.array([nodes[0] for nodes, _ in self.finished], np.intp)
        return Recursion(self.size, empty, steps, np.arange(self.count))

    def forward(self) -> tuple[Recursion, list[tuple[int, Graph]]]:
        """Carry weights from the graphs that were asked for down to what remains of them."""
        steps = [
            step
            for degree, (parents, children, *rest) in self.links
            for step in self._steps(degree, children, parents, *rest)
        ]
        remains: list[tuple[int, Graph]] = []
        outputs: list[int] = []
        for nodes, graphs in self.finished:
            outputs += nodes.tolist()
            for ends, colours, owner in zip(*(array.T.tolist() for array in graphs), strict=True):
                names = [self.names[colour] for colour in colours]
                remains.append((owner, tuple(zip(ends[::2], ends[1::2], names, strict=True))))
        return Recursion(self.size, np.arange(self.count), steps, np.array(outputs, int)), remains

    def _start(self, pairs: Sequence[tuple[Graph, Graph]]) -> None:
        colour = {name: number for number, name in enumerate(self.names)}
        by_shape = defaultdict(list)
        for number, (left, right) in enumerate(pairs):
            by_shape[len(left), len(right)].append(number)
        for shape, numbers in by_shape.items():
            if sum(shape) > MAX_DEGREE:
                raise LimitError(f"degree {sum(shape)} is past the limit of {MAX_DEGREE}")
            flat = [
                item
                for number in numbers
                for graph in pairs[number]
                for row, column, name in graph
                for item in (row, column, colour[name])
            ]
            edges = np.array(flat, np.int32).reshape(len(numbers), sum(shape), 3).T
            edges[:2, shape[0] :] += 2 * shape[0]
            ends = edges[:2].swapaxes(0, 1).reshape(-1, len(numbers)).astype(np.uint8)
            parents = np.array(numbers)
            owners = parents if self.keeps_edges else np.zeros_like(parents)
            colours = edges[2].astype(np.min_scalar_type(len(colour)))
            self._send(shape, Batch(ends, colours, owners.astype(np.int32)), parents)

    def _branch(self, shape: _Shape, nodes: np.ndarray, graphs: Batch) -> None:
        """Treat the first edge of each graph in every way that the task allows."""
        pending, aside = shape
        if self.task == "overlap":
            moves = [((0, pending + e), (pending - 1, aside - 1)) for e in range(aside)]
        elif self.task == "shift":
            moves = []
        else:
            moves = [((0, e), (pending - 2, aside)) for e in range(1, pending)]
        self._check_work(graphs.size, len(moves))
        for edges, smaller in moves:
            self._contract(edges, smaller, nodes, graphs)
        if self.task != "overlap":
            self._contract((0,), (pending - 1, aside), nodes, graphs)
        if self.keeps_edges:
            rotated = graphs.with_edges([*range(1, pending + aside), 0])
            self._send((pending - 1, aside + 1), rotated, nodes)

    def _check_work(self, graphs: int, partners: int) -> None:
        contractions = graphs * (partners * len(partitions(4)) + len(partitions(2)))
        self.contractions += contractions
        # Far from the end the next layer is several times larger: refuse before building this one.
        is_growing = partners > (4 if self.task == "overlap" else 10)
        ahead = contractions * 4 * partners if is_growing else 0
        if self.contractions + ahead > MAX_CONTRACTIONS:
            raise LimitError(
                f"this needs more than the limit of {MAX_CONTRACTIONS:,} contractions; "
                "ask for a lower degree or for fewer observables at a time"
            )

    def _contract(
        self, edges: tuple[int, ...], shape: _Shape, nodes: np.ndarray, graphs: Batch
    ) -> None:
        smaller, powers = batches.contract(graphs, edges)
        terms, m = len(partitions(2 * len(edges))), len(self.names)
        first = 1 if len(edges) == 1 else 1 + m * len(partitions(2))
        matrices = np.ravel_multi_index(tuple(graphs.colours[list(edges)]), (m,) * len(edges))
        couplings = (first + matrices * terms + np.arange(terms)[:, None]).ravel()
        kept = np.flatnonzero(self.allowed[couplings])
        if len(kept):
            parents = nodes[kept % len(nodes)]
            self._send(shape, smaller.take(kept), parents, couplings[kept], powers[kept])

    def _send(
        self,
        shape: _Shape,
        graphs: Batch,
        parents: np.ndarray,
        couplings: np.ndarray | None = None,
        powers: np.ndarray | None = None,
    ) -> None:
        if couplings is None or powers is None:
            couplings = powers = np.zeros(graphs.size, np.uint8)
        graphs, places = batches.distinct(graphs)
        places, parents, couplings = (a.astype(np.int32) for a in (places, parents, couplings))
        self.waiting[shape].append(_Arrival(graphs, places, parents, couplings, powers))

    def _settle(self, shape: _Shape) -> tuple[np.ndarray, Batch]:
        """Number the distinct graphs of a layer, and link each to the graphs that it came from."""
        arrivals = self.waiting.pop(shape)
        graphs, spelt = batches.distinct(batches.concatenate([a.graphs for a in arrivals]))
        graphs, merged = batches.distinct(batches.sort_edges(graphs, shape[0]))
        nodes = self.size + np.arange(graphs.size, dtype=np.int32)
        self.size += graphs.size
        offsets = np.cumsum([0] + [a.graphs.size for a in arrivals])
        places = np.concatenate([a.places + o for a, o in zip(arrivals, offsets, strict=False)])
        parents, couplings, powers = map(
            np.concatenate, zip(*(a[2:] for a in arrivals), strict=True)
        )
        self.links.append((sum(shape), [parents, nodes[merged[spelt]][places], couplings, powers]))
        return nodes, graphs

    def _steps(self, degree: int, *links: np.ndarray) -> Iterator[Step]:
        targets, sources, couplings, powers = links
        examples, ranks = batches.unique_columns([couplings, targets, sources, powers])
        counts = np.bincount(ranks)
        targets, sources, couplings, powers = (array[examples] for array in links)
        examples, kinds = batches.unique_columns([counts, powers])
        factors = list(zip(counts[examples].tolist(), powers[examples].tolist(), strict=True))
        bounds = _run_bounds(couplings)
        for part in map(slice, bounds, bounds[1:]):
            starts = _run_bounds(targets[part])
            coupling = self.couplings[couplings[part.start]]
            heads = targets[part][starts[:-1]]
            yield Step(coupling, degree, heads, starts, sources[part], kinds[part], factors)


def _run_bounds(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts, and where the last one ends."""
    return np.flatnonzero(np.diff(values, prepend=-1, append=-1)).astype(np.int32)
