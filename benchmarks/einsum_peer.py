"""The peer for evaluation: one batched einsum for each connected graph, paths found beforehand."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from string import ascii_letters

import numpy as np
import opt_einsum

from benchmarks.harness import best_time
from graphinv import Observable

Stacks = Mapping[str, np.ndarray]
Contraction = Callable[..., np.ndarray]

# Either library may hold intermediates of this many numbers, which lets K4 go through BLAS.
_MEMORY_LIMIT = 10**8
_OPTIMAL_UP_TO = 6


def _subscripts(graph: Observable) -> str:
    letters = ascii_letters[:-1]
    return ",".join(f"Z{letters[i]}{letters[j]}" for i, j, _ in graph.edges) + "->Z"


def _with_numpy(graph: Observable, operands: list[np.ndarray]) -> Contraction:
    text = _subscripts(graph)
    if graph.degree <= _OPTIMAL_UP_TO:
        path, _ = np.einsum_path(text, *operands, optimize=("optimal", _MEMORY_LIMIT))
    else:  # NumPy's own search would take minutes; this one is as exact.
        path = ["einsum_path", *opt_einsum.contract_path(text, *operands, optimize="dp")[0]]
    return partial(np.einsum, text, optimize=path)


def _with_opt_einsum(graph: Observable, operands: list[np.ndarray]) -> Contraction:
    shapes = [operand.shape for operand in operands]
    search = "optimal" if graph.degree <= _OPTIMAL_UP_TO else "dp"
    return opt_einsum.contract_expression(_subscripts(graph), *shapes, optimize=search)


def _prepared(
    prepare: Callable[[Observable, list[np.ndarray]], Contraction],
    observables: Sequence[Observable],
    stacks: Stacks,
) -> Callable[[], np.ndarray]:
    factors = [observable.components() for observable in observables]
    graphs = {graph for components in factors for graph in components}
    operands = {graph: [stacks[name] for _, _, name in graph.edges] for graph in graphs}
    contractions = {graph: prepare(graph, operands[graph]) for graph in graphs}

    def evaluate() -> np.ndarray:
        values = {graph: contractions[graph](*operands[graph]) for graph in graphs}
        columns = []
        for first, *others in factors:
            columns.append(values[first])
            for other in others:
                columns[-1] = columns[-1] * values[other]
        return np.array(columns).T

    return evaluate


def peer_time(
    observables: Sequence[Observable], stacks: Stacks, expected: np.ndarray, budget: float = 0.5
) -> float:
    """The time of the faster of np.einsum and opt_einsum, which must both give `expected`."""
    times = []
    for prepare in (_with_numpy, _with_opt_einsum):
        evaluate, results = _prepared(prepare, observables, stacks), [expected]
        times.append(best_time(lambda: results.__setitem__(0, evaluate()), budget))  # noqa: B023
        np.testing.assert_allclose(results[0], expected, rtol=1e-9)
    return min(times)
