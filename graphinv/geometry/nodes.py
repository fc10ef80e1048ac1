"""The nodes at which an observable departs from what is typical there."""

from itertools import chain
from math import ceil

import numpy as np
import pandas as pd

from graphinv.contraction.plan import evaluate
from graphinv.ensemble.sparse_stacks import AnyStacks
from graphinv.graphs import Polynomial, Quantity, Usage

_MOST_CONTROLS = 1000  # enough for a mean


def node_departures(
    quantity: Quantity, stacks: AnyStacks, controls: AnyStacks, workers: int | None
) -> list[pd.Series]:
    """For each matrix, the share of `quantity` at each node, less the controls' mean share.

    Each term of the sum is shared equally by its indices. The mean is the node's own where all
    matrices have the same nodes, and else that of any node of its space.
    """
    spaces = stacks.spaces
    shares: dict[str, Polynomial] = {}
    for term, coefficient in quantity.terms.items():
        for freed, space in zip(term.rootings(), spaces.of_vertices(term.edges), strict=True):
            shares[space] = freed * coefficient / term.vertex_count + shares.get(space, 0)
    sample = controls.take(range(0, controls.n, ceil(controls.n / _MOST_CONTROLS)))
    parts = []
    for space, share in shares.items():
        prefix = f"{space} " if len(spaces.spaces) > 1 else ""
        names, values = _at_nodes(share, sample, prefix, workers)
        pooled, kinds = pd.Series(np.concatenate(values), chain(*names)), set(map(frozenset, names))
        at_each, at_any = pooled.groupby(level=0).mean(), pooled.mean()
        part = []
        for nodes, own in zip(*_at_nodes(share, stacks, prefix, workers), strict=True):
            mean = at_each if kinds == {frozenset(nodes)} else at_any
            part.append(pd.Series(own, nodes) - mean)
        parts.append(part)
    return list(map(pd.concat, zip(*parts, strict=True)))


def _at_nodes(
    share: Polynomial, stacks: AnyStacks, prefix: str, workers: int | None
) -> tuple[list[list[str]], list[np.ndarray]]:
    """The names of each matrix's nodes, or else their numbers, and the values there."""
    values = list(evaluate(share, stacks, workers))
    given = zip(stacks.node_names(Usage.of([share]).free[0]), values, strict=True)
    return [[f"{prefix}{n}" for n in nodes or range(len(own))] for nodes, own in given], values
