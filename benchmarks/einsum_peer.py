"""The peer for evaluation: one batched einsum for each connected graph, paths found beforehand."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from string import ascii_letters

import numpy as np
import opt_einsum

from graphinv import Observable
from graphinv.graphs import FREE, array_name, is_vector

Contractions = dict[Observable, Callable[[], np.ndarray]]

_NUMPY_SEARCHES_UP_TO = 5

# Once a block this large has been freed, glibc reuses memory for einsum's temporaries. Fresh pages
# for each of them would double the peer's time.
np.empty(31 << 20, np.uint8)


def _subscripts(graph: Observable) -> str:
    factors, result = [], "Z"
    for row, column, colour in graph.edges:
        if colour == FREE:
            result += ascii_letters[row]
        else:
            factors.append(
                "Z" + ascii_letters[row] + ascii_letters[column] * (not is_vector(colour))
            )
    return f"{','.join(factors)}->{result}"


def _opt_einsum_path(text: str, operands: list[np.ndarray]) -> list[tuple[int, ...]]:
    """The optimal path among those with the smallest intermediates.

    With no limit, the optimal path builds D^3 arrays to save a factor of two, and is far slower.
    """
    find = partial(opt_einsum.contract_path, text, *operands, optimize="dp")
    try:
        return find(memory_limit="max_input")[0]
    except RuntimeError:  # K4 and the like have no such path.
        return find()[0]


class Peer:
    """A set of observables in three ways: np.einsum on either library's paths, and opt_einsum."""

    def __init__(self, observables: Sequence[Observable], stacks: Mapping[str, np.ndarray]) -> None:
        self._factors = [observable.components() for observable in observables]
        self._ways: tuple[Contractions, Contractions, Contractions] = {}, {}, {}
        for graph in sorted({graph for factors in self._factors for graph in factors}):
            text = _subscripts(graph)
            operands = [stacks[array_name(c)] for _, _, c in graph.edges if c != FREE]
            path = _opt_einsum_path(text, operands)
            own_path = borrowed_path = ["einsum_path", *path]
            if graph.degree <= _NUMPY_SEARCHES_UP_TO:
                own_path, _ = np.einsum_path(text, *operands, optimize="optimal")
            shapes = [operand.shape for operand in operands]
            expression = opt_einsum.contract_expression(text, *shapes, optimize=path)
            self._ways[0][graph] = partial(np.einsum, text, *operands, optimize=borrowed_path)
            self._ways[1][graph] = partial(np.einsum, text, *operands, optimize=own_path)
            self._ways[2][graph] = partial(expression, *operands)

    def best_time(self, expected: np.ndarray, budget: float) -> float:
        """The time of the fastest way. Whichever finishes must give `expected`."""
        best, runs = float("inf"), 0
        for contractions in self._ways:
            began, least = time.perf_counter(), max(runs + 1, 2)  # The first pays for fresh memory.
            while (start := time.perf_counter()) < began + budget or runs < least:
                runs += 1
                values = self._evaluate(contractions, deadline=start + best)
                best = min(best, time.perf_counter() - start)
                if values is not None:
                    np.testing.assert_allclose(values, expected, rtol=1e-9)
        return best

    def _evaluate(self, contractions: Contractions, deadline: float) -> np.ndarray | None:
        values = {}
        for graph, contract in contractions.items():
            values[graph] = contract()
            if time.perf_counter() > deadline:  # This run has lost already.
                return None
        columns = np.empty((len(self._factors), *values[self._factors[0][0]].shape))
        for column, (first, *others) in zip(columns, self._factors, strict=True):
            column[:] = values[first]
            for other in others:
                column *= values[other]
        return columns.swapaxes(0, 1)
