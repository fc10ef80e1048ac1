"""The spectral embedding of Ng, Jordan and Weiss, under the cosine affinity of a graph's rows."""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh

from graphinv._support.threads import blas_threads
from graphinv.geometry import unit_rows

_DENSE_ROWS_PER_EIGENVECTOR = 10


def affinity_components(graph: sparse.csr_array) -> list[np.ndarray]:
    """The groups of rows that chains of shared columns join, largest first."""
    _, labels = connected_components(sparse.block_array([[None, graph], [graph.T, None]]))
    labels = labels[: graph.shape[0]]
    order = np.argsort(labels, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    return sorted(groups, key=len, reverse=True)


def spectral_rows(
    graph: sparse.csr_array, components: list[np.ndarray], dimensions: int
) -> np.ndarray:
    """The top eigenvectors of ``S^-1/2 A S^-1/2`` as columns, with each row scaled to length 1.

    A_ij is the cosine of rows i and j of `graph`, A_ii = 0, and S holds A's row sums. Each
    component has the eigenvalue 1, so each is solved alone: together they would mix arbitrarily.
    Rows outside `components` stay zero.
    """
    with blas_threads(1):  # The last bits would depend on the number of threads.
        spectra = [_top_eigenpairs(graph[rows], dimensions) for rows in components]
    ranked = sorted(
        (-value, component, column)
        for component, (values, _) in enumerate(spectra)
        for column, value in enumerate(values.round(10))
    )
    embedding = np.zeros((graph.shape[0], dimensions))
    for dimension, (_, component, column) in enumerate(ranked[:dimensions]):
        vector = spectra[component][1][:, column]
        embedding[components[component], dimension] = vector * np.sign(max(vector, key=abs))
    return unit_rows(embedding)


def _top_eigenpairs(rows: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    n = rows.shape[0]
    units = sparse.diags_array(rows.power(2).sum(axis=1) ** -0.5) @ rows
    degrees = units @ units.sum(axis=0) - 1
    factor = sparse.diags_array(degrees**-0.5) @ units
    if n <= _DENSE_ROWS_PER_EIGENVECTOR * count:
        normalised = (factor @ factor.T).toarray()
        np.fill_diagonal(normalised, 0)
        return linalg.eigh(normalised, subset_by_index=(max(n - count, 0), n - 1))
    # The affinity is dense, but its factor is as sparse as the graph.
    transposed = factor.T.tocsr()
    operator = LinearOperator(
        (n, n), lambda v: factor @ (transposed @ v) - v / degrees, dtype=float
    )
    return eigsh(operator, count, which="LA", v0=np.random.default_rng(0).normal(size=n))
