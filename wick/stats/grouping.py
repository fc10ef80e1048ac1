"""Groups of matrices, which are tested apart, and clusters, which are not independent."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.stacks import Stacks, as_stacks
from graphinv.errors import InputError
from wick.model.families import Names, sorted_names
from wick.stats.labelling import label_columns


class Group(NamedTuple):
    """Matrices to test together. `clusters` has a number for each position in the whole study."""

    key: tuple[Any, ...]
    stacks: Stacks
    clusters: np.ndarray | None


class Split(NamedTuple):
    """The arguments of `wick.gaussianity` that divide the matrices."""

    by: Any = None
    clusters: Any = None
    block_length: int | None = None


class Study(NamedTuple):
    """Groups, and what each part of their keys is called."""

    columns: list[str]
    groups: list[Group]


def study_of(matrices: Any, split: Split, names: Names | None = None) -> Study:
    by, clusters, block_length = split
    stacks = as_stacks(_flattened(matrices), names)
    stacks = replace(as_stacks(stacks, sorted_names(stacks.names)), positions=None)
    if by is None and sum(length > 1 for length in stacks.leading_shape) > 1:
        raise InputError(
            f"got matrices on the leading axes {stacks.leading_shape}, and pooling unlike ones is "
            "wrong; name the axes to keep apart, as in by=(1, 2) or --by 1,2, or pool them all "
            "with by=() or --by none"
        )
    if clusters is not None and block_length is not None:
        raise InputError("give clusters or a block length, not both")
    if block_length is not None and (not isinstance(block_length, Integral) or block_length < 1):
        raise InputError(f"a block is a whole number of matrices long, not {block_length!r}")
    columns = {} if by is None else label_columns(by, stacks, "group")
    members = _members(columns) if columns else {(): np.arange(stacks.n)}
    numbers = None if clusters is None and block_length is None else np.zeros(stacks.n, int)
    if numbers is not None and clusters is not None:
        for number, rows in enumerate(
            _members(label_columns(clusters, stacks, "cluster")).values()
        ):
            numbers[rows] = number
    groups = []
    for key, rows in members.items():
        if numbers is not None:
            if block_length is not None:
                numbers[rows] = np.arange(len(rows)) // block_length
            if len(np.unique(numbers[rows])) < 2:
                raise InputError(
                    f"the {len(rows):,} matrices{f' of group {key}' if key else ''} make one "
                    "block or cluster, and standard errors need several"
                )
        groups.append(Group(key, stacks.take(rows) if columns else stacks, numbers))
    return Study(list(columns), groups)


def _flattened(matrices: Any) -> Any:
    if isinstance(matrices, Mapping):
        return {name: _flattened(stack) for name, stack in matrices.items()}
    return Ensemble(matrices) if len(getattr(matrices, "shape", ())) > 3 else matrices


def _members(columns: dict[str, list[Any]]) -> dict[tuple[Any, ...], np.ndarray]:
    """The rows of each combination of labels, in order of first appearance."""
    members: dict[tuple[Any, ...], list[int]] = {}
    for row, key in enumerate(zip(*columns.values(), strict=True)):
        members.setdefault(key, []).append(row)
    return {key: np.array(rows) for key, rows in members.items()}
