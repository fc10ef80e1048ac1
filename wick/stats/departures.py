"""observed - predicted and its standard deviation, allowing for what was fitted.

Both come from the expansion about the model's mean. The fit matches some combinations of the linear
and quadratic graphs exactly, so those are dropped and never subtracted.
"""

from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

import graphinv as gi
from graphinv.graphs import Observable
from graphinv.graphs.partitions import pattern
from wick.model.blocks import Blocks, dimensions
from wick.model.couplings import ExactCouplings, only
from wick.model.families import Family, Names, evaluated, inner
from wick.model.normal_ordering import Chaos


@lru_cache(maxsize=16)
def estimators(family: Family, names: Names, D: int) -> np.ndarray:
    """Each parameter's estimate times its scale, as a row of fractions over the low graphs."""
    graphs = {graph: place for place, graph in enumerate(gi.observables(max_degree=2, names=names))}
    tensors, scales = evaluated(family, names, D)
    rows = np.zeros((len(tensors), len(graphs)), object)
    for row in np.flatnonzero(scales):
        norm = inner(tensors[row], tensors[row], D)
        for (matrices, ends), coefficient in tensors[row].items():
            graph = Observable.from_edges(zip(ends[::2], ends[1::2], matrices, strict=True))
            rows[row, graphs[graph]] += Fraction(coefficient, norm)
    return rows


@lru_cache(maxsize=16)
def residual(fitted: Family | None, names: Names, D: int) -> np.ndarray:
    """What the fit leaves of each linear and quadratic graph: itself less its fitted mean."""
    graphs = gi.observables(max_degree=2, names=names)
    identity = np.eye(len(graphs), dtype=int).astype(object)
    if fitted is None:
        return identity
    if fitted.saturated:
        return 0 * identity
    keys = [
        (tuple(edge[2] for edge in g.edges), pattern(v for edge in g.edges for v in edge[:2]))
        for g in graphs
    ]
    means = [[inner({key: 1}, t, D) for t in evaluated(fitted, names, D)[0]] for key in keys]
    return identity - np.array(means, object) @ estimators(fitted, names, D)


def differences(chaos: Chaos, shifts: np.ndarray, excess: np.ndarray, left: np.ndarray) -> Any:
    """observed - predicted, from that of each centred graph and the coefficients `shifts`."""
    low = left.astype(float) @ excess[: chaos.low]
    by_graph = np.concatenate([0 * excess[:1], low, excess[chaos.low :]])
    return chaos.by_row(shifts * by_graph[chaos.columns])


class Theory(NamedTuple):
    """What a model says of some observables.

    Attributes:
        predicted: <O>.
        shifts: The entries of the expansion of O in graphs of the centred matrices.
        graph_means: The expectations of those graphs.
        influences: The sparse weights of those graphs in one matrix's share of the difference.
        deviations: The standard deviation of that share, 0 where there is none.
        spreads: The standard deviation of O, 0 where it is constant.
        noise: The size that rounding could give to the share.

    The last three are NaN if the expansion is not Wick-ordered.
    """

    predicted: np.ndarray
    shifts: np.ndarray
    graph_means: np.ndarray
    influences: Any
    deviations: np.ndarray
    spreads: np.ndarray
    noise: np.ndarray


def theory(
    chaos: Chaos, vector: np.ndarray, rounding: np.ndarray, left: np.ndarray, D: int
) -> Theory:
    """For the general parameters `vector`, of which `rounding` is too small a change to matter."""
    from scipy.sparse import csr_array

    exact = ExactCouplings.of(vector, chaos.names, D)
    shifts = chaos.coefficients(only(exact.values, 1), D)
    means = chaos.graph_means(only(exact.values, 2), D)
    predicted = chaos.by_row(shifts * np.insert(means, 0, 1)[chaos.columns])
    if chaos.ordered:
        ordered, sharp = _deviations(chaos, exact, left, D)
        blurred = sharp
        if _nearly_singular(vector, rounding, chaos.names, D):
            # A variance that changes much when rounding is added to the model is rounding itself.
            rounded = ExactCouplings.of(vector + rounding, chaos.names, D)
            _, blurred = _deviations(chaos, rounded, left, D)
            sharp[blurred > 1.5 * sharp] = 0
    else:
        ordered, (sharp, blurred) = shifts, np.full((2, 2, len(predicted)), np.nan)

    v, c, unfitted = (
        exact.floats(entries, chaos.entry_degrees)
        for entries in (ordered, shifts, shifts - ordered * (chaos.columns <= chaos.low))
    )
    kept = csr_array(left.astype(float))
    kept.resize((chaos.width - 1, chaos.width - 1))
    return Theory(
        predicted=exact.floats(predicted, chaos.degrees),
        shifts=c,
        graph_means=exact.floats(means, chaos.graph_degrees[1:]),
        influences=chaos.matrix(unfitted)[:, 1:] + chaos.matrix(v)[:, 1:] @ kept,
        deviations=sharp[0],
        spreads=sharp[1],
        noise=blurred[0],
    )


def _nearly_singular(vector: np.ndarray, rounding: np.ndarray, names: Names, D: int) -> bool:
    """Whether some direction has a variance within a thousand times its rounding."""
    margins = Blocks.from_vector(vector - 1000 * rounding, names).covariances
    return any(np.linalg.eigvalsh(margins[b])[0] <= 0 for b, size in dimensions(D).items() if size)


def _deviations(
    chaos: Chaos, exact: ExactCouplings, left: np.ndarray, D: int
) -> tuple[np.ndarray, np.ndarray]:
    """The Wick-ordered coefficients, and the standard deviations with the fit and without."""
    v, overlaps = chaos.coefficients(exact.values, D), chaos.overlaps(exact.values, D)
    variances = (chaos.variances(v, overlaps, part) for part in (left, None))
    return v, np.array([exact.deviations(variance, chaos.degrees) for variance in variances])
