"""The parameters of a family. The mean and the covariance are sums of parameter times tensor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations_with_replacement
from math import prod
from typing import Any

from flint import fmpz_mpoly

from graphinv.graphs import Spaces, vector_colour
from graphinv.graphs.notation import DEFAULT_NAME
from wick.engine.deltas import Coupling, Partition, end_spaces, join, vertex_spaces
from wick.model.families import Block, Channel, Family, Names, Row, blocks_of, rows_of
from wick.model.tensors import Scale, paired, ring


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
        found.append(Parameter(name, *tensor_of([row], (), spaces), (row.array,)))
    for block in blocks_of(family, spaces).values():
        pairs = combinations_with_replacement(block.rows, 2)
        found += [_covariance(block, first, second, spaces) for first, second in pairs]
    return tuple(found)


def _covariance(block: Block, first: Row, second: Row, spaces: Spaces) -> Parameter:
    """An entry of a block, together with its mirror image."""
    couplings, scale = tensor_of([first, second], block.spaces, spaces)
    if first is not second:
        for key, coefficient in tensor_of([second, first], block.spaces, spaces)[0].items():
            couplings[key] = couplings.get(key, 0) + coefficient
    labels, arrays = first.channel.label + second.channel.label, (first.array, second.array)
    label = f"{block.kind}_{labels}" if labels else block.kind
    return Parameter(label + suffix(arrays, spaces), couplings, scale, arrays)


def tensor_of(
    rows: Sequence[Row], shared: tuple[str, ...], spaces: Spaces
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
    total = 0
    for (colours, p), a in first.items():
        ends = end_spaces(colours, spaces)
        for (others, q), b in second.items():
            if others == colours:
                total += a * b * prod(sizes[space] for space in vertex_spaces(join(p, q), ends))
    return total
