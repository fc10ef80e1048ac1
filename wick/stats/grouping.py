"""Groups of matrices, which are tested apart, and clusters, which are not independent."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from graphinv.ensemble.entrance import Matrices, as_stacks
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from graphinv.graphs import ObservablesLike, Quantity, SpacesLike, as_observables
from graphinv.graphs.notation import check_name
from wick.stats.labelling import Key, Labelling, labels_of, members_of, numbered


class Ensembles(dict[Any, Any]):
    """Ensembles by title, each of which is a group of its own."""


class Group(NamedTuple):
    """Matrices to test together. `clusters` has a number from 0 for each of them."""

    key: Key
    stacks: Stacks
    clusters: np.ndarray | None = None
    block_length: int | None = None

    def in_blocks(self, length: int) -> Group:
        """The group with each run of `length` matrices as a cluster."""
        return self._replace(clusters=np.arange(self.stacks.n) // length, block_length=length)

    def independent(self) -> Stacks:
        """The first matrix of each cluster, or all if there are no clusters."""
        if self.clusters is None:
            return self.stacks
        return self.stacks.take(np.unique(self.clusters, return_index=True)[1])


def groups_of(
    matrices: Matrices,
    by: Labelling | None = None,
    clusters: Labelling | None = None,
    block_length: int | None = None,
    *,
    spaces: SpacesLike | None = None,
    names: Sequence[str] = (),
    observables: Sequence[Quantity] | None = None,
) -> list[Group]:
    """The arrays called `names`, or else all, checked and divided. Nothing is read yet."""
    require_one_clustering(clusters, block_length)
    ensembles, groups = [(Key(), matrices)], []
    if isinstance(matrices, Ensembles):
        ensembles = [({"ensemble": title}, each) for title, each in matrices.items()]
    for title, each in ensembles:
        stacks = as_stacks(each, names or None, observables=observables, spaces=spaces)
        stacks = replace(stacks.only(sorted(stacks.names, key=check_name)), positions=None)
        stacks.spaces.check(observables or ())
        for group in _divided(stacks, by, clusters):
            if title.keys() & group.key.keys():
                raise InputError("the titles are called 'ensemble'; rename that grouping")
            groups.append(group._replace(key=title | group.key))
    if block_length is not None:
        groups = [group.in_blocks(block_length) for group in groups]
    for group in groups:
        if group.clusters is not None and not group.clusters.any():
            owner = f" of {group.key}" if group.key else ""
            raise InputError(
                f"the {group.stacks.n:,} matrices{owner} make one block or cluster, and standard "
                "errors need several"
            )
    return groups


def _divided(stacks: Stacks, by: Labelling | None, clusters: Labelling | None) -> list[Group]:
    if by is None and sum(size > 1 for size in stacks.leading_shape) > 1:
        raise InputError(
            f"got matrices on the leading axes {stacks.leading_shape}, and pooling unlike ones is "
            "wrong; name the axes to keep apart, as in by=(1, 2) or --by 1,2, or pool them all "
            "with by=() or --by none"
        )
    numbers = None if clusters is None else numbered(labels_of(clusters, stacks, "cluster")[1])
    if by is None:
        return [Group({}, stacks, numbers)]
    return [
        Group(key, stacks.take(rows), None if numbers is None else numbered(numbers[rows]))
        for key, rows in members_of(by, stacks)
    ]


def require_one_clustering(clusters: object, block_length: int | None) -> None:
    if block_length is None:
        return
    if clusters is not None:
        raise InputError("give clusters or a block length, not both")
    if not isinstance(block_length, Integral) or block_length < 1:
        raise InputError(f"a block is a whole number of matrices long, not {block_length!r}")


def tested_quantities(observables: ObservablesLike | None) -> tuple[Quantity, ...] | None:
    """Those that a user chose for a test, if any."""
    if observables is None:
        return None
    chosen = as_observables(observables)[0]
    if not chosen or any(quantity.free or not quantity.degree for quantity in chosen):
        raise InputError("a test needs observables, each with some factor and no free index")
    return chosen
