"""The peer for evaluation: one batched einsum for each connected graph, paths found beforehand."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from string import ascii_letters

import numpy as np
import opt_einsum

from graphinv import Observable

Stacks = Mapping[str, np.ndarray]


def _subscripts(graph: Observable) -> str:
    return ",".join(f"Z{ascii_letters[i]}{ascii_letters[j]}" for i, j, _ in graph.edges) + "->Z"


def _best_path(text: str, operands: list[np.ndarray]) -> list[tuple[int, ...]]:
    """The fewest operations among the paths with the smallest intermediates that BLAS can use.

    With no limit, the optimal path builds D^3 arrays to save a factor of two, and is far slower.
    """
    for limit in (operands[0].size, operands[0].size * operands[0].shape[-1], None):
        try:
            path, _ = opt_einsum.contract_path(text, *operands, optimize="dp", memory_limit=limit)
        except RuntimeError:  # No path keeps within the limit.
            continue
        if max(map(len, path)) <= 2:
            break
    return path


class Peer:
    """A set of observables, ready for np.einsum and for opt_einsum."""

    def __init__(self, observables: Sequence[Observable], stacks: Stacks) -> None:
        self._factors = [observable.components() for observable in observables]
        self._n = len(next(iter(stacks.values())))
        self.with_numpy: dict[Observable, Callable[[], np.ndarray]] = {}
        self.with_opt_einsum: dict[Observable, Callable[[], np.ndarray]] = {}
        for graph in sorted({graph for factors in self._factors for graph in factors}):
            text, operands = _subscripts(graph), [stacks[name] for _, _, name in graph.edges]
            path = _best_path(text, operands)
            self.with_numpy[graph] = partial(
                np.einsum, text, *operands, optimize=["einsum_path", *path]
            )
            shapes = [operand.shape for operand in operands]
            expression = opt_einsum.contract_expression(text, *shapes, optimize=path)
            self.with_opt_einsum[graph] = partial(expression, *operands)

    def best_time(self, expected: np.ndarray, budget: float) -> float:
        """The time of the faster library. Whichever finishes must give `expected`."""
        best = float("inf")
        for contractions in (self.with_numpy, self.with_opt_einsum):
            began = time.perf_counter()
            while (start := time.perf_counter()) < began + budget:
                values = self._evaluate(contractions, deadline=start + best)
                best = min(best, time.perf_counter() - start)
                if values is not None:
                    np.testing.assert_allclose(values, expected, rtol=1e-9)
        return best

    def _evaluate(
        self, contractions: dict[Observable, Callable[[], np.ndarray]], deadline: float
    ) -> np.ndarray | None:
        values = {}
        for graph, contract in contractions.items():
            values[graph] = contract()
            if time.perf_counter() > deadline:  # This run has lost already.
                return None
        columns = np.empty((len(self._factors), self._n))
        for column, (first, *others) in zip(columns, self._factors, strict=True):
            column[:] = values[first]
            for other in others:
                column *= values[other]
        return columns.T
