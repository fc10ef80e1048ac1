"""Values of sums over distinct indices, and their conversion to and from unrestricted ones."""

from collections import Counter
from collections.abc import Callable, Mapping
from operator import add
from typing import Any, TypeVar

import numpy as np

import graphinv as gi
from graphinv.ensemble.entrance import Matrices, as_stacks
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from graphinv.graphs import (
    FREE,
    Observable,
    ObservablesLike,
    Polynomial,
    Quantity,
    Spaces,
    SpacesLike,
    Usage,
    as_observables,
    in_distinct_sums,
    in_unrestricted_sums,
)

K = TypeVar("K")

_LOOP, _LINK = "loop", "link"


def to_distinct(values: Mapping[K, Any], *, spaces: SpacesLike | None = None) -> dict[K, Any]:
    """Sums over distinct indices, from unrestricted ones given by observable.

    The values may be numbers, arrays or formulas. With each graph they must hold those that
    merging its vertices gives, as all the observables of a degree do.
    """
    return _converted(values, lambda key: in_unrestricted_sums(key, spaces=spaces))


def to_unrestricted(values: Mapping[K, Any], *, spaces: SpacesLike | None = None) -> dict[K, Any]:
    """The inverse of `to_distinct`."""
    return _converted(values, lambda key: in_distinct_sums(key, spaces=spaces))


def _converted(values: Mapping[Any, Any], expand: Callable[[Any], Polynomial]) -> dict[Any, Any]:
    known = {Observable(key): value for key, value in values.items()}
    converted = {}
    for key in dict(values):
        terms = expand(key)
        if missing := [str(graph) for graph in terms if graph not in known]:
            raise InputError(f"converting {key} also needs the values of {'; '.join(missing)}")
        converted[key] = sum(weight * known[graph] for graph, weight in terms.items())
    return converted


def evaluate_distinct(
    observables: ObservablesLike,
    matrices: Matrices,
    workers: int | None = None,
    *,
    spaces: SpacesLike | None = None,
) -> np.ndarray:
    """As `graphinv.evaluate`, but indices that run over one space must all differ.

    Each square matrix is split into its diagonal and the rest, so that a large diagonal is never
    added and taken away again.
    """
    listed, single = as_observables(observables)
    usage = Usage.of(listed)
    stacks = as_stacks(matrices, list(usage.ranks), observables=usage, spaces=spaces)
    declared, sizes = stacks.spaces, stacks.sizes
    declared.check(usage)
    halves = Spaces({part + name: declared[name] for name in declared for part in (_LOOP, _LINK)})
    plan = gi.Plan([_split_sums(quantity, halves, sizes) for quantity in listed])

    def evaluate_chunk(chunk: Stacks) -> list[np.ndarray]:
        chunk.require_finite(0, chunk.sources)
        parts = {}
        for name, whole in zip(chunk.names, map(np.asarray, chunk.sources), strict=True):
            is_square = declared[name][:1] == declared[name][1:]
            parts[_LOOP + name] = whole
            parts[_LINK + name] = whole * (1 - np.eye(whole.shape[-1])) if is_square else whole
        return [plan(parts, workers, spaces=halves)]

    values = np.concatenate(stacks.reduce(evaluate_chunk, add, "Evaluating observables"))
    if values.ndim == 2 and usage.free:  # No term had nodes enough.
        name, side = usage.free[0]
        values = np.repeat(values[..., None], stacks.named_shapes[name][side], axis=-1)
    values = values[:, 0] if single else values
    return values.reshape(stacks.result_shape + values.shape[1:])[()]


def _split_sums(quantity: Quantity, spaces: Spaces, sizes: dict[str, int]) -> Polynomial:
    """`in_unrestricted_sums`, with each factor M_ij taken from M without its diagonal."""

    def renamed(graph: Observable) -> Observable:
        prefix = {True: _LOOP, False: _LINK}
        edges = [(i, j, c if c == FREE else prefix[i == j] + c) for i, j, c in graph.edges]
        return Observable.from_edges(edges) if edges else graph

    def has_room(graph: Observable) -> bool:
        return all(n <= sizes[s] for s, n in Counter(spaces.of_vertices(graph.edges)).items())

    terms = {renamed(graph): c for graph, c in quantity.terms.items()}
    split = {graph: c for graph, c in terms.items() if has_room(graph)}
    return Polynomial.from_terms(
        (graph, weight)
        for graph, weight in in_unrestricted_sums(split, spaces=spaces).items()
        if not any(i == j and colour.startswith(_LINK) for i, j, colour in graph.edges)
    )
