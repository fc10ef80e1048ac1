"""The nodes at which an observable departs from what is typical there."""

from math import ceil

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
    spaces, shares = stacks.spaces, dict[str, Polynomial]()
    for term, coefficient in quantity.terms.items():
        for freed, space in zip(term.rootings(), spaces.of_vertices(term.edges), strict=True):
            shares[space] = freed * coefficient / term.vertex_count + shares.get(space, 0)
    sample, parts = controls.take(range(0, controls.n, ceil(controls.n / _MOST_CONTROLS))), []
    for space, share in shares.items():
        prefix = f"{space} " if len(spaces.spaces) > 1 else ""
        own, usual = (_at_nodes(share, each, prefix, workers) for each in (stacks, sample))
        pooled, kinds = pd.concat(usual), {frozenset(values.index) for values in usual}
        at_each, at_any = pooled.groupby(level=0).mean(), pooled.mean()
        parts.append([v - (at_each if kinds == {frozenset(v.index)} else at_any) for v in own])
    return list(map(pd.concat, zip(*parts, strict=True)))


def _at_nodes(
    share: Polynomial, stacks: AnyStacks, prefix: str, workers: int | None
) -> list[pd.Series]:
    names = stacks.node_names(Usage.of([share]).free[0])
    return [
        pd.Series(values, [f"{prefix}{node}" for node in nodes or range(len(values))])
        for values, nodes in zip(evaluate(share, stacks, workers), names, strict=True)
    ]
