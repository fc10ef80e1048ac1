"""The parameters of a family, each with its tensor.

The mean and the covariance are the sums of parameter times tensor. Within a family the tensors are
orthogonal, so substituting into the general model and fitting by moments are both projections.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations_with_replacement
from math import isfinite, prod
from typing import Any

import numpy as np
from flint import fmpz_mpoly

from graphinv._support.messages import listing
from graphinv.errors import InputError
from graphinv.graphs import Spaces, vector_colour
from graphinv.graphs.notation import DEFAULT_NAME
from graphinv.graphs.partitions import Partition, join
from wick.engine.deltas import Coupling, vertex_spaces
from wick.model.families import Block, Channel, Family, Names, Row, blocks_of, rows_of
from wick.model.layout import Layout
from wick.model.tensors import Scale, paired, ring, value_at


@dataclass(frozen=True, eq=False)
class Parameter:
    """One unit of it adds scale * couplings[key], both functions of the sizes, to each coupling.

    `arrays` has the array whose mean it describes, or the two whose covariance.
    """

    name: str
    couplings: dict[Coupling, fmpz_mpoly]
    scale: Scale
    arrays: Names

    @property
    def degree(self) -> int:
        """1 for a parameter of the mean, 2 for one of the covariance."""
        return len(self.arrays)


def suffix(arrays: Names, spaces: Spaces) -> str:
    """What a parameter's name says of its arrays, which is nothing for M alone."""
    return "" if tuple(spaces) == (DEFAULT_NAME,) else "".join(f"_{name}" for name in arrays)


@cache
def parameters(family: Family, spaces: Spaces) -> tuple[Parameter, ...]:
    """A family's parameters: the means, then each block's upper triangle."""
    found = []
    for row in rows_of(family.means, spaces):
        name = row.channel.label + suffix((row.array,), spaces)
        found.append(Parameter(name, *_tensor([row], (), spaces), (row.array,)))
    for block in blocks_of(family, spaces).values():
        pairs = combinations_with_replacement(block.rows, 2)
        found += [_covariance(block, first, second, spaces) for first, second in pairs]
    return tuple(found)


def names_of(family: Family, spaces: Spaces) -> list[str]:
    return [parameter.name for parameter in parameters(family, spaces)]


def _covariance(block: Block, first: Row, second: Row, spaces: Spaces) -> Parameter:
    """An entry of a block, together with its mirror image."""
    couplings, scale = _tensor([first, second], block.spaces, spaces)
    if first is not second:
        for key, coefficient in _tensor([second, first], block.spaces, spaces)[0].items():
            couplings[key] = couplings.get(key, 0) + coefficient
    labels, arrays = first.channel.label + second.channel.label, (first.array, second.array)
    label = f"{block.kind}_{labels}" if labels else block.kind
    return Parameter(label + suffix(arrays, spaces), couplings, scale, arrays)


def _tensor(
    rows: list[Row], shared: tuple[str, ...], spaces: Spaces
) -> tuple[dict[Coupling, fmpz_mpoly], Scale]:
    """Of the mean of one row, or of the covariance of two in a block on the spaces `shared`."""
    axes = [spaces[row.array] for row in rows]
    colours = tuple(r.array if len(spaces[r.array]) == 2 else vector_colour(r.array) for r in rows)
    # The spaces of i, j, k, l, p and r. Any will do for an index that the tensor lacks.
    ends = (axes[0][0], axes[0][-1], axes[-1][0], axes[-1][-1], *(shared * 2 or axes[0] * 2)[:2])
    terms, scale = _collected(tuple(row.channel for row in rows), ends, spaces)
    return {(colours, deltas): c for deltas, c in terms.items()}, scale


@lru_cache(maxsize=4096)
def _collected(
    channels: tuple[Channel, ...], ends: tuple[str, ...], spaces: Spaces
) -> tuple[dict[Partition, fmpz_mpoly], Scale]:
    first, sizes = channels[0], dict(zip(spaces.spaces, ring(spaces).gens(), strict=True))
    alone = len(channels) == 1 or first.whole
    tensor = first.tensor if alone else paired(first.tensor, channels[1].tensor, len(first.axes))
    return tensor.with_sizes([sizes[end] for end in ends]).collect("ijkl"[: 2 * len(channels)])


def inner(
    first: Mapping[Coupling, Any],
    second: Mapping[Coupling, Any],
    spaces: Spaces,
    sizes: Mapping[str, Any],
) -> Any:
    """The sum over all indices of the product of two sums of deltas, in the ring of the sizes."""
    return sum(
        a * b * prod(sizes[space] for space in vertex_spaces((x, join(p, q)), spaces))
        for (x, p), a in first.items()
        for (y, q), b in second.items()
        if x == y
    )


@lru_cache(maxsize=64)
def evaluated(family: Family, layout: Layout) -> tuple[list[dict[Coupling, int]], np.ndarray]:
    """Each parameter's integer couplings and its scale, which is 0 if these sizes lack it."""
    listed, spaces, sizes = parameters(family, layout.spaces), layout.spaces, layout.sizes
    tensors = [{key: value_at(c, sizes) for key, c in p.couplings.items()} for p in listed]
    present = [inner(tensor, tensor, spaces, sizes) != 0 for tensor in tensors]
    return tensors, np.array([p.scale(sizes) for p in listed]) * present


@lru_cache(maxsize=64)
def squared_lengths(family: Family, layout: Layout) -> list[int]:
    """Of the integer tensors that `evaluated` gives."""
    return [inner(t, t, layout.spaces, layout.sizes) for t in evaluated(family, layout)[0]]


@lru_cache(maxsize=64)
def projection(onto: Family, source: Family, layout: Layout) -> np.ndarray:
    """The matrix that takes parameters of `source` to those of the nearest model in `onto`."""
    (rows, row_scales), (columns, scales) = evaluated(onto, layout), evaluated(source, layout)
    if onto is source:
        return np.diag((scales != 0).astype(float))
    matrix, lengths = np.zeros((len(rows), len(columns))), squared_lengths(onto, layout)
    for r in np.flatnonzero(row_scales):
        matrix[r] = [inner(rows[r], c, layout.spaces, layout.sizes) / lengths[r] for c in columns]
        matrix[r] *= scales / row_scales[r]
    return matrix


def in_order(given: Mapping[str, object], names: Sequence[str], owner: str) -> np.ndarray:
    """The numbers that a user gave by name, which must be those of `names`."""
    if unknown := [name for name in given if name not in names]:
        raise InputError(
            f"{owner} has no parameter {listing(unknown)}; it has {listing(names, 13)}"
        )
    if missing := [name for name in names if name not in given]:
        raise InputError(f"{owner} also needs {listing(missing, 13)}")
    return np.array([finite(given[name], f"the parameter {name}") for name in names])


def finite(value: Any, meaning: str) -> float:
    """Any real number, SymPy's too, as a float."""
    with suppress(TypeError, OverflowError):
        if isfinite(value):
            return float(value)
    raise InputError(f"{meaning} must be a finite number, not {value!r:.60}")
