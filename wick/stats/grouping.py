"""Groups of matrices, which are tested apart, and clusters, which are not independent."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

import numpy as np

from graphinv.ensemble.entrance import Matrices, as_stacks
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError
from graphinv.graphs import ObservablesLike, Quantity, SpacesLike, as_observables
from wick.model.families import sorted_names
from wick.stats.labelling import Labelling, label_columns, label_numbers, members_of


class Group(NamedTuple):
    """Matrices to test together. `clusters` has a number for each position in the whole input."""

    key: tuple[object, ...]
    stacks: Stacks
    clusters: np.ndarray | None
    block_length: int | None = None

    @property
    def positions(self) -> np.ndarray:
        """Where the matrices are in the whole input, in rising order."""
        places = self.stacks.positions
        return np.arange(self.stacks.n) if places is None else np.asarray(places)

    def in_blocks(self, length: int) -> Group:
        """The group with each run of `length` matrices as a cluster."""
        numbers = np.zeros(self.positions[-1] + 1, int)
        numbers[self.positions] = np.arange(self.stacks.n) // length
        return self._replace(clusters=numbers, block_length=length)

    def independent(self) -> Stacks:
        """The first matrix of each cluster, or all if there are no clusters."""
        if self.clusters is None:
            return self.stacks
        _, firsts = np.unique(self.clusters[self.positions], return_index=True)
        return self.stacks.take(np.sort(firsts))


class Split(NamedTuple):
    """The arguments of a test that divide the matrices."""

    by: Labelling | None = None
    clusters: Labelling | None = None
    block_length: int | None = None

    def check(self) -> None:
        length = self.block_length
        if self.clusters is not None and length is not None:
            raise InputError("give clusters or a block length, not both")
        if length is not None and (not isinstance(length, Integral) or length < 1):
            raise InputError(f"a block is a whole number of matrices long, not {length!r}")


class Groups(NamedTuple):
    """The groups, and what each part of their keys is called."""

    columns: list[str]
    members: list[Group]


def groups_of(
    matrices: Matrices,
    split: Split,
    names: Sequence[str] | None = None,
    *,
    observables: Sequence[Quantity] | None = None,
    spaces: SpacesLike | None = None,
) -> Groups:
    """The matrices called `names`, checked and divided. Nothing is read yet."""
    by, clusters, length = split
    stacks = as_stacks(
        matrices, names and sorted_names(names), observables=observables, spaces=spaces
    )
    stacks = replace(as_stacks(stacks, sorted_names(stacks.names)), positions=None)
    stacks.spaces.check(observables or ())
    if by is None and sum(size > 1 for size in stacks.leading_shape) > 1:
        raise InputError(
            f"got matrices on the leading axes {stacks.leading_shape}, and pooling unlike ones is "
            "wrong; name the axes to keep apart, as in by=(1, 2) or --by 1,2, or pool them all "
            "with by=() or --by none"
        )
    split.check()
    columns = {} if by is None else label_columns(by, stacks, "group")
    numbers = None if clusters is None else label_numbers(clusters, stacks, "cluster")
    members = [Group(key, stacks.take(rows), numbers) for key, rows in members_of(columns).items()]
    members = members or [Group((), stacks, numbers)]
    if length is not None:
        members = [group.in_blocks(length) for group in members]
    for group in members:
        if group.clusters is not None and group.independent().n < 2:
            raise InputError(
                f"the {group.stacks.n:,} matrices{f' of group {group.key}' * bool(group.key)} make "
                "one block or cluster, and standard errors need several"
            )
    return Groups(list(columns), members)


def tested_quantities(observables: ObservablesLike | None) -> tuple[Quantity, ...] | None:
    """Those that a user chose for a test, if any."""
    chosen = None if observables is None else as_observables(observables)[0]
    if chosen == () or any(quantity.free or not quantity.degree for quantity in chosen or ()):
        raise InputError("a test needs observables, each with some factor and no free index")
    return chosen


def group_title(columns: Sequence[object], key: Sequence[object]) -> str:
    """How sentences name a group. Control characters are spelt out, and so do nothing."""
    pairs = zip(columns, key, strict=False)
    title = ", ".join(f"{c} {v}" if c != "ensemble" else str(v) for c, v in pairs)
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in title)
