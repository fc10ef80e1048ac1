"""Sums over distinct indices, which Moebius inversion relates to the unrestricted ones.

An unrestricted sum is the sum, over every way of making indices equal, of a sum over distinct ones.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from math import factorial, prod
from operator import add
from typing import Any

import numpy as np

import graphinv as gi
from graphinv.ensemble.stacks import Stacks, as_stacks
from graphinv.errors import InputError, LimitError
from graphinv.graphs import Observable, ObservablesLike, as_observables
from graphinv.graphs.partitions import Partition, partitions

MAX_VERTICES = 10
_LOOP, _LINK = "loop", "link"


def in_distinct_sums(observable: Observable | str) -> dict[Observable, int]:
    """An unrestricted sum as a combination of sums over distinct indices.

    Examples:
        >>> in_distinct_sums("ij")
        {Observable('ii'): 1, Observable('ij'): 1}
    """
    return _merged(Observable(observable), lambda _: 1)


def in_unrestricted_sums(observable: Observable | str) -> dict[Observable, int]:
    """A sum over distinct indices as a combination of unrestricted sums.

    Examples:
        >>> in_unrestricted_sums("ij")
        {Observable('ii'): -1, Observable('ij'): 1}
    """
    return _merged(Observable(observable), _moebius)


def to_distinct(values: Mapping[Any, Any]) -> dict[Any, Any]:
    """Sums over distinct indices, from unrestricted ones given by observable.

    The values may be numbers, arrays or formulas. With each graph they must hold those that
    merging its vertices gives, as all the observables of a degree do.
    """
    return _converted(values, in_unrestricted_sums)


def to_unrestricted(values: Mapping[Any, Any]) -> dict[Any, Any]:
    """The inverse of `to_distinct`."""
    return _converted(values, in_distinct_sums)


def evaluate_distinct(
    observables: ObservablesLike, matrices: Any, workers: int | None = None
) -> np.ndarray:
    """As `graphinv.evaluate`, but each sum runs over indices that all differ."""
    listed, single = as_observables(observables)
    stacks = as_stacks(matrices, sorted({name for o in listed for name in o.names}) or None)
    sums = [_off_diagonal_sums(o) if o.vertex_count <= stacks.D else {} for o in listed]
    needed = list({graph: None for terms in sums for graph in terms})
    weights = np.array([[terms.get(graph, 0) for terms in sums] for graph in needed], float)

    def evaluate_chunk(chunk: Stacks) -> list[np.ndarray]:
        chunk.require_finite(0, chunk.sources)
        parts: dict[str, np.ndarray] = {}
        for name, whole in zip(chunk.names, chunk.sources, strict=True):
            parts |= {_LOOP + name: whole, _LINK + name: whole * ~np.eye(chunk.D, dtype=bool)}
        return [gi.evaluate(needed, parts, workers) @ weights.reshape(len(needed), len(sums))]

    values = np.vstack(stacks.reduce(evaluate_chunk, add, "Evaluating observables"))
    values = values[0] if stacks.single else values
    return values[..., 0][()] if single else values


def _off_diagonal_sums(observable: Observable) -> dict[Observable, int]:
    """`in_unrestricted_sums`, with each factor M_ij taken from M without its diagonal.

    A large diagonal is then never added and taken away again.
    """
    edges = ((i, j, (_LOOP if i == j else _LINK) + name) for i, j, name in observable.edges)
    return {
        graph: weight
        for graph, weight in in_unrestricted_sums(Observable.from_edges(edges)).items()
        if not any(i == j and name.startswith(_LINK) for i, j, name in graph.edges)
    }


def combinations(listed: tuple[Observable, ...], distinct: bool) -> list[dict[Observable, int]]:
    """Each observable in unrestricted sums, whichever way its indices are meant."""
    return [in_unrestricted_sums(o) if distinct else {o: 1} for o in listed]


def _moebius(partition: Partition) -> int:
    return prod((-1) ** (size - 1) * factorial(size - 1) for size in Counter(partition).values())


def _merged(observable: Observable, weight: Callable[[Partition], int]) -> dict[Observable, int]:
    if observable.vertex_count > MAX_VERTICES:
        raise LimitError(
            f"{observable} has {observable.vertex_count} indices, and sums over distinct indices "
            f"are converted for at most {MAX_VERTICES}"
        )
    edges, total = observable.edges, Counter[Observable]()
    for block in partitions(observable.vertex_count):
        graph = Observable.from_edges((block[i], block[j], name) for i, j, name in edges)
        total[graph] += weight(block)
    return dict(sorted(total.items()))


def _converted(
    values: Mapping[Any, Any], expand: Callable[[Observable], dict[Observable, int]]
) -> dict[Any, Any]:
    known = {Observable(key): value for key, value in values.items()}
    converted = {}
    for key in dict(values):
        terms = expand(key)
        if missing := [str(graph) for graph in terms if graph not in known]:
            raise InputError(f"converting {key} also needs the values of {'; '.join(missing)}")
        converted[key] = sum(weight * known[graph] for graph, weight in terms.items())
    return converted
