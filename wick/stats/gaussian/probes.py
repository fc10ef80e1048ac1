"""The few observables of the whitened matrices that test the whole model, and what each weighs.

A weight is the prior chance that a departure shows there, as an excess and as a shortfall. It moves
power from one departure to another, and never changes the level.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

import graphinv as gi
from graphinv.graphs import Observable, Polynomial, Quantity, Spaces, vector_colour

Weights = tuple[float, float]

# A factor is a row's and a column's letter. A vector reads only the first.
_ANY: dict[str, Weights] = {
    "ij,ij,ij": (12, 6),  # The skewness of the entries,
    "ij,ij,ij,ij": (12, 4),  # their kurtosis,
    "ij,kl,mn": (1, 1),  # and those of their sum.
    "ij,kl,mn,op": (1, 0.5),
    "ij,ij,kl": (0.7, 0.7),  # A spread that moves with the mean.
}
_MATRIX: dict[str, Weights] = {
    "ij,kj,kl,il": (6, 1.5),  # A few large singular values.
    "ij,ij,ik,ik": (2, 0.3),  # Rows of unequal norms, and columns.
    "ji,ji,ki,ki": (2, 0.3),
    "ij,ik,il": (0.5, 0.5),  # The skewness and kurtosis of their sums.
    "ji,ki,li": (0.5, 0.5),
    "ij,ik,il,im": (0.7, 0.2),
    "ji,ki,li,mi": (0.7, 0.2),
}
_SQUARE: dict[str, Weights] = {
    "ii,ii,ii": (1, 0.5),
    "ii,ii,ii,ii": (1, 0.3),
    "ii,jj,kk": (0.5, 0.5),
    "ii,jj,kk,ll": (0.5, 0.2),
    "ij,ij,ji,ji": (1, 0.3),
}
_EIGENVALUES, _NORMS, _NODE_NORMS, _PAIRS = (7, 3), (17, 1.5), (4, 0.7), (3, 1.5)

EXCHANGE_WEIGHTS = np.array([(2, 0), (7, 0), (10, 0), (3, 0)], float)
"""For the means of W and of its squares at the nodes, and then for those at all entries."""


class Probes(NamedTuple):
    quantities: tuple[Quantity, ...]
    weights: np.ndarray
    plan: gi.Plan


@lru_cache(maxsize=8)
def probes_of(spaces: Spaces) -> Probes:
    """The probes of one kind share its weight among the arrays, or the spaces."""
    found: dict[Quantity, np.ndarray] = defaultdict(lambda: np.zeros(2))
    for weights, listed in _kinds(spaces):
        for quantity in listed:
            found[quantity] += np.divide(weights, len(listed))
    return Probes(tuple(found), np.array(list(found.values())), gi.Plan(list(found)))


def _kinds(spaces: Spaces) -> Iterator[tuple[Weights, list[Quantity]]]:
    def graph(text: str, *names: str) -> Observable:
        """The factors belong to the names in turn, and the rest to the last of them."""
        factors = [(ord(factor[0]), ord(factor[1])) for factor in text.split(",")]
        edges = zip(factors, names + names[-1:] * len(factors), strict=False)
        return Observable.from_edges(
            (i, j, x) if len(spaces[x]) == 2 else (i, i, vector_colour(x)) for (i, j), x in edges
        )

    def total(graphs: Iterable[Observable]) -> Polynomial:
        return Polynomial.from_terms((graph, 1) for graph in graphs)

    matrices = [x for x in spaces if len(spaces[x]) == 2]
    squares = [x for x in matrices if len(set(spaces[x])) == 1]
    for names, table in [(list(spaces), _ANY), (matrices, _MATRIX), (squares, _SQUARE)]:
        for text, weights in table.items():
            yield weights, [graph(text, x) for x in names]
    # tr (W + W^T)^3, and the spread of the norms of whole matrices and of their nodes.
    yield _EIGENVALUES, [graph("ij,jk,ki", x) + 3 * graph("ij,jk,ik", x) for x in squares]
    norms = [total(graph("ij,ij,kl,kl", x, x, y) for x, y in product(spaces, repeat=2))]
    yield _NORMS, norms + [graph("ij,ij,kl,kl", x) for x in spaces if len(spaces) > 1]
    for space in spaces.spaces:
        legs = [(x, side) for x in spaces for side, s in enumerate(spaces[x]) if s == space]
        pairs = product([(x, ("ij,ij", "ji,ji")[side]) for x, side in legs], repeat=2)
        terms = (graph(f"{a},{b.replace('j', 'k')}", x, x, y) for (x, a), (y, b) in pairs)
        yield (_NODE_NORMS[0] / len(spaces.spaces), _NODE_NORMS[1]), [total(terms)]
    alike = [(x, y) for x, y in combinations(spaces, 2) if spaces[x] == spaces[y]]
    yield _PAIRS, [graph("ij,ij,ij,ij", x, x, y) for x, y in alike]
    yield _PAIRS, [graph("ij,ij,ij", x, z, y) for x, y in alike for z in (x, y)]
