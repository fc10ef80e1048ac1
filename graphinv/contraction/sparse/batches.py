"""The values of connected graphs on an ensemble, in batches that each go the quicker way."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from math import log2
from operator import mul

import numpy as np

from graphinv._support.progress import Advance, shown_by, track
from graphinv._support.threads import ordered_map, resolve_workers
from graphinv.contraction import cpu
from graphinv.contraction.planning.contraction import Contraction, contraction_of, dense_plan
from graphinv.contraction.sparse.matrices import renumbered, structure_of
from graphinv.contraction.sparse.planner import Planner
from graphinv.contraction.sparse.runner import Runner, Schedule
from graphinv.contraction.sparse.steps import Costs, Structure
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.sparse import MAX_DENSE_ENTRIES, spans
from graphinv.ensemble.sparse_stacks import SparseStacks
from graphinv.graphs import Observable, Usage, free_vertex
from graphinv.graphs.canonical import Part, in_order

_BATCH_LOAD = 100_000
"""The nodes and entries of a batch of small graphs, which then stays in the cache."""
_HUBS = 1.5
"""Nodes are put in order of degree once a neighbour's is this many times the mean."""
_SMALL = 64
# Measured against the sparse kernels' unit of work.
_DENSE_FLOP, _DENSE_ENTRY, _DENSE_CALL = 0.07, 2, 10**6
_WORTH_COMPARING = 10**7


def connected_values(
    observables: Iterable[Observable],
    graphs: SparseStacks,
    workers: int | None,
    dtype: type = np.float64,
) -> dict[Part, np.ndarray]:
    """Each component's value on each graph, or if it is free at each node of `graphs.squared()`."""
    parts = in_order({part for observable in observables for part in observable.parts})
    threads, graphs = resolve_workers(workers), graphs.squared()
    sizes, starts = graphs.sizes, graphs.starts
    structures = {name: structure_of(array.blocks) for name, array in graphs.items()}
    degrees = _degrees(graphs, structures)
    total, linked = int(degrees.sum()) or 1, int(np.count_nonzero(degrees)) or 1
    degree, neighbour = total / linked, (degrees**2.0).sum() / total
    costs = Costs(*map(_rounded, (sizes.max(), degree, neighbour)))
    schedule = _schedule(parts, tuple(structures.items()), costs, _rounded(linked))
    free = {part: free_vertex(part) is not None for part in parts}
    values = {part: np.zeros(starts[-1] if free[part] else graphs.n, dtype) for part in parts}
    loads = np.add.reduceat(degrees + 1, starts[:-1])
    passes = len(schedule.programs) + 1

    def run(batch: np.ndarray, team: int = 1, advance: Advance = lambda _: None) -> int:
        chosen, nodes = graphs.take(batch), spans(starts[batch], sizes[batch])
        matrices = {name: array.blocks for name, array in chosen.items()}
        if schedule.ordered and neighbour >= _HUBS * degree:
            order = np.lexsort([degrees[nodes], np.arange(len(batch)).repeat(sizes[batch])])
            nodes = nodes[order]
            matrices = {n: renumbered(m, order, structures[n]) for n, m in matrices.items()}
        matrices = {name: matrix.astype(dtype, copy=False) for name, matrix in matrices.items()}
        running = np.concatenate([[0], (degrees[nodes] + 1).cumsum()])
        runner = Runner(matrices, chosen.starts, running, team, advance)
        for part, result in zip(parts, runner.run(schedule), strict=True):
            if result is not None:
                values[part][nodes if free[part] else batch] = result
        return int(running[-1])

    with track("Evaluating", int(loads.sum()) * passes) as advance:
        left = np.ones(graphs.n, bool)
        if dtype is np.float64 and schedule.work(costs) * starts[-1] > _WORTH_COMPARING:
            alone = [Observable.from_parts((part,)) for part in parts]
            groups = (tuple(o for o in alone if o.free == is_free) for is_free in (False, True))
            contractions = [contraction_of(group) for group in groups if group]
            for batch in _quicker_dense(graphs, schedule, contractions):
                with shown_by(None):
                    _fill_densely(values, graphs, batch, contractions, threads)
                left[batch] = False
                advance(int(loads[batch].sum()) * passes)
        shared, apart = _batches(np.flatnonzero(left), loads, threads)
        for batch in shared:
            advance(run(batch, threads, advance))
        for load in ordered_map(run, apart, threads if apart else 1):
            advance(load * passes)
    return values


def _degrees(graphs: SparseStacks, structures: Mapping[str, Structure]) -> np.ndarray:
    """The entries in each node's rows, and in its columns where those differ."""
    degrees = np.zeros(graphs.starts[-1], np.int64)
    for name, array in graphs.items():
        if array.rank == 2:
            degrees += np.diff(array.blocks.indptr)
            if not structures[name].symmetric:
                degrees += np.bincount(array.blocks.indices, minlength=len(degrees))
    return degrees


def _batches(
    graphs: np.ndarray, loads: np.ndarray, threads: int
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The batches that all threads work on together, and those that get a thread each."""
    is_large = loads[graphs] >= _BATCH_LOAD
    large, small = list(graphs[is_large, None]), graphs[~is_large]
    cuts = np.flatnonzero(np.diff(loads[small].cumsum() // _BATCH_LOAD)) + 1
    batches = np.split(small, cuts) if len(small) else []
    return (large + batches, []) if len(batches) < threads else (large, batches)


def _quicker_dense(
    graphs: SparseStacks, schedule: Schedule, contractions: Sequence[Contraction]
) -> Iterator[np.ndarray]:
    """The groups of alike graphs, small or nearly full, on which dense arithmetic is less work."""
    sizes = graphs.sizes
    entries = np.max([np.diff(array.blocks.indptr[graphs.starts]) for array in graphs.values()], 0)
    fitting = np.flatnonzero(sizes**2 <= np.clip(8 * entries, _SMALL**2, MAX_DENSE_ENTRIES))
    kinds = 64 * sizes[fitting] + np.log2(entries[fitting] + 1).astype(int)
    for kind in np.unique(kinds):
        batch = fitting[kinds == kind]
        size = int(sizes[batch[0]])
        degree = round(entries[batch].mean() / size, 1)
        dense = _DENSE_ENTRY * len(graphs) * size**2 + _DENSE_CALL / len(batch)
        for contraction in contractions:
            shapes = tuple((size,) * rank for rank in contraction.usage.ranks.values())
            dense += _DENSE_FLOP * dense_plan(contraction, shapes).flops
        if dense < schedule.work(Costs(size, degree, degree)) * size:
            yield batch


def _fill_densely(
    values: Mapping[Part, np.ndarray],
    graphs: SparseStacks,
    batch: np.ndarray,
    contractions: Sequence[Contraction],
    threads: int,
) -> None:
    labels = [graphs.labels[index] if graphs.labels else index for index in batch]
    arrays = {
        name: Ensemble(array.dense_source(), labels, rank=array.rank)
        for name, array in graphs.take(batch).items()
    }
    nodes = spans(graphs.starts[batch], graphs.sizes[batch])
    for contraction in contractions:
        found = np.asarray(cpu.evaluate(contraction, arrays, threads, None).array)
        places = nodes if contraction.usage.free else batch
        for observable, column in zip(contraction.observables, found.swapaxes(0, 1), strict=True):
            values[observable.parts[0]][places] = column.ravel()


def _rounded(size: float) -> float:
    """To a power of two, so that graphs that are much alike share a plan."""
    return 2.0 ** round(log2(max(size, 1)))


@lru_cache(maxsize=32)
def _schedule(
    parts: tuple[Part, ...],
    structures: tuple[tuple[str, Structure], ...],
    costs: Costs,
    nodes: float,
) -> Schedule:
    planner, results = Planner(dict(structures), costs, nodes), []
    with track("Planning", len(parts)) as advance:
        for part in parts:
            results.append(planner.plan(part))
            advance(1)
    return Schedule(results)


def multiplied(
    observable: Observable, values: Mapping[Part, np.ndarray], graphs: SparseStacks
) -> np.ndarray:
    """An observable's values, from the `connected_values` of its parts."""
    factors = [values[part] for part in observable.parts]
    for place, part in enumerate(observable.parts):
        if observable.free and free_vertex(part) is None:
            factors[place] = factors[place].repeat(graphs.sizes)
    return reduce(mul, factors)


def arranged(
    columns: np.ndarray, graphs: SparseStacks, usage: Usage
) -> np.ndarray | list[np.ndarray]:
    """Values with a row for each observable as (n, k), or as a (k, length) for each graph."""
    if not usage.free:
        return np.ascontiguousarray(columns.T)
    name, side = usage.free[0]
    lengths, starts = graphs[name].shapes[:, side], graphs.starts[:-1]
    if np.ptp(lengths) == 0:
        return columns[:, starts[:, None] + np.arange(lengths[0])].swapaxes(0, 1)
    return [columns[:, start:stop] for start, stop in zip(starts, starts + lengths, strict=True)]
