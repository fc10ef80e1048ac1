"""Groups of matrices, which are tested apart, and clusters, which are not independent."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from graphinv.ensemble import Ensemble, listing
from graphinv.errors import InputError
from graphinv.stacks import Stacks, as_stacks
from wick.families import Names, sorted_names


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
    columns = {} if by is None else _columns(by, stacks, "group")
    members = _members(columns) if columns else {(): np.arange(stacks.n)}
    numbers = None if clusters is None and block_length is None else np.zeros(stacks.n, int)
    if numbers is not None and clusters is not None:
        for number, rows in enumerate(_members(_columns(clusters, stacks, "cluster")).values()):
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


def _columns(spec: Any, stacks: Stacks, noun: str) -> dict[str, list[Any]]:
    """A label for each matrix in each named column."""
    if isinstance(spec, Integral):
        spec = (spec,)
    shape = stacks.leading_shape
    is_short = isinstance(spec, list | tuple) and len(spec) <= len(shape) and len(spec) != stacks.n
    if is_short and all(isinstance(axis, Integral) for axis in spec):
        spec = {f"axis{axis}": axis for axis in spec}
    is_axes = isinstance(spec, Mapping) and all(isinstance(a, Integral) for a in spec.values())
    if not is_axes or set(spec) & set(stacks.labels or ()):
        return _table_columns(spec, stacks, noun)
    if outside := [axis for axis in spec.values() if not 0 <= axis < len(shape)]:
        raise InputError(f"there is no axis {outside[0]}: the leading axes have the shape {shape}")
    indices = np.unravel_index(np.arange(stacks.n), shape)
    return {str(name): indices[axis].tolist() for name, axis in spec.items()}


def _table_columns(spec: Any, stacks: Stacks, noun: str) -> dict[str, list[Any]]:
    import pandas as pd

    if isinstance(spec, Mapping) and not any(map(np.ndim, spec.values())):
        spec = pd.Series(spec)
    if isinstance(spec, pd.Series):
        table = spec.to_frame(spec.name or noun)
    elif isinstance(spec, Mapping | pd.DataFrame):
        try:
            table = pd.DataFrame(spec)
        except ValueError as error:
            raise InputError(f"cannot make a table of the {noun} labels: {error}") from None
    else:
        table = pd.DataFrame({noun: np.ravel(spec)})
    if table.index.dtype.kind == "i" and len(table.columns) > 1:
        table = _indexed_by_label(table, stacks, noun)
    if table.index.dtype.kind != "i":
        table = _aligned(table, stacks, noun)
    if len(table) != stacks.n:
        raise InputError(f"got {len(table):,} {noun} labels for {stacks.n:,} matrices")
    if (empty := (table.isna() | (table == "")).any(axis=1).to_numpy()).any():
        raise InputError(f"{stacks.describe(int(empty.argmax()))} has no {noun}")
    return {str(name): column.tolist() for name, column in table.items()}


def _indexed_by_label(table: Any, stacks: Stacks, noun: str) -> Any:
    """Move the column of the matrices' labels to the index, whatever its header calls it."""
    for name, column in table.astype(str).items():
        if name == "label" or 2 * len(set(column) & set(stacks.labels or ())) > stacks.n:
            return table.set_index(column).drop(columns=name)
    if unique := [name for name, column in table.items() if column.is_unique and stacks.n > 2]:
        raise InputError(
            f"the column {unique[0]!r} gives each matrix a {noun} of its own, and does not hold "
            "the matrices' labels; leave it out"
        )
    return table


def _aligned(table: Any, stacks: Stacks, noun: str) -> Any:
    if stacks.labels is None:
        raise InputError(
            f"the {noun}s are given by label, but the matrices have no labels; "
            f"give only the {noun}s, in the order of the matrices"
        )
    if table.index.has_duplicates:
        twice = listing(table.index[table.index.duplicated()])
        raise InputError(f"the table of {noun}s has {twice} twice")
    if missing := [label for label in stacks.labels if label not in table.index]:
        raise InputError(f"the table of {noun}s lacks {listing(missing)} below its header")
    return table.loc[stacks.labels]
