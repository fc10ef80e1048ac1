"""Arrays in the irreducible blocks: their moments, and the linear maps on them.

The small blocks X0 and XH come from sums of rows and columns. The large ones are never formed.
They are the arrays themselves, symmetrised or not, less what of that lies in the small blocks.
So all here takes O(D^2) a matrix.

`arrays` has one array (..., n, *shape) for each name of the layout, in NumPy or on a device.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from math import sqrt
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from graphinv.ensemble.devices import DeviceArray as Array
from graphinv.ensemble.devices import to_host
from graphinv.graphs import Spaces
from wick.model.blocks import Blocks
from wick.model.families import GENERAL, Kind, blocks_of
from wick.model.layout import Layout
from wick.model.passes import Margins, Term, assembled, beside, fill_normal, overlaps, with_diagonal

_Channels = dict[tuple[str, str], Array]
"""One array's coordinates, by the block and the label of each channel."""

_SMALL = ("X0", "XH")
_ON_SQUARES = {"X2": (0.5, 0.5), "X3": (0.5, -0.5)}


def transform(
    layout: Layout,
    arrays: Sequence[Array],
    maps: Mapping[str, np.ndarray],
    mean: np.ndarray | None = None,
) -> list[Array]:
    """Multiply the rows of each block by its map (..., rows, rows), or by 0, and add `mean`.

    These are all the linear maps that commute with the permutations. The roots of a model's blocks
    turn white noise into samples, and their inverses turn samples into white noise.
    """
    margins, small = _margins(layout, arrays), {}
    large = {name: part for name, part in _large_blocks(layout.spaces).items() if name in maps}
    for name, rows in _coordinates(layout, margins).items():
        # What the large blocks' maps will do to this block, by acting on whole arrays, is undone.
        matrix = maps.get(name, np.zeros((rows.shape[-3],) * 2))
        for other, part in large.items():
            share, places = part.shares[name]
            matrix = matrix - share * (places @ maps[other] @ places.T)
        mixed = beside(rows, matrix) @ rows.reshape(*rows.shape[:-2], -1)
        small[name] = mixed.reshape(*mixed.shape[:-1], *rows.shape[-2:])
    if mean is not None:
        small["X0"] = small["X0"] + beside(small["X0"], mean[..., None, None])
    weights: list[dict[tuple[int, bool], np.ndarray]] = [{} for _ in margins]
    for name, part in large.items():
        owners = layout.owners[name]
        for turn, r, c in np.argwhere(part.weights):
            weight = part.weights[turn, r, c] * maps[name][..., r, c, None]
            own, key = weights[owners[r]], (owners[c], bool(turn))
            own[key] = own.get(key, 0) + weight
    results, by_array = [], _by_channel(layout, small).values()
    for own, found, shape in zip(weights, by_array, layout.shapes, strict=True):
        terms = [Term(margins[x].matrices, turn, w) for (x, turn), w in own.items() if w.any()]
        results.append(_from_coordinates(found, terms, *(1, *shape)[-2:]))
    return _as_arrays(layout, results)


def shifted(layout: Layout, arrays: Sequence[Array], mean: np.ndarray) -> list[Array]:
    """New arrays, with the invariant ones added whose coordinates are `mean` (..., rows of X0)."""
    results, scalars = [], _by_channel(layout, {"X0": mean[..., None, None]})
    for name, matrices in zip(layout.names, _as_matrices(layout, arrays), strict=True):
        level, extra = _levels(scalars[name], *matrices.shape[-2:])
        result = matrices + beside(matrices, level[..., None])
        results.append(result if extra is None else with_diagonal(result, beside(result, extra)))
    return _as_arrays(layout, results)


def draw(
    layout: Layout,
    maps: Mapping[str, np.ndarray],
    n: int,
    generator: np.random.Generator,
    mean: np.ndarray | None = None,
) -> list[np.ndarray]:
    """`transform` of n arrays of white noise for each name."""
    noise = [np.empty((n, *shape)) for shape in layout.shapes]
    for stack in noise:
        fill_normal(generator, stack)
    return transform(layout, noise, maps, mean)


@dataclass(frozen=True)
class Moments:
    """Of n arrays for each name: the mean, and for each block the sums of products about it."""

    n: int
    layout: Layout
    mean: np.ndarray
    sums: dict[str, np.ndarray]

    @classmethod
    def of(cls, layout: Layout, arrays: Sequence[Array]) -> Moments:
        margins, xp = _margins(layout, arrays, own=True), array_namespace(*arrays)
        small = _coordinates(layout, margins)
        mean = xp.mean(small["X0"], axis=-2, keepdims=True)
        small["X0"] = small["X0"] - mean
        sums = {}
        for name, rows in small.items():
            flat = rows.reshape(*rows.shape[:-2], 1, -1)
            sums[name] = to_host(xp.vecdot(flat, xp.moveaxis(flat, -2, -3)))

        @cache
        def overlap(x: int, y: int, turn: bool) -> np.ndarray:
            second = margins[y].turned() if turn else margins[y]
            return to_host(xp.sum(overlaps(margins[x], second), axis=-2))

        for name, part in _large_blocks(layout.spaces).items():
            owners, odd = layout.owners[name], int(layout.blocks[name].kind == "X3")
            sums[name] = total = np.empty((*mean.shape[:-3], len(owners), len(owners)))
            for r, c in combinations_with_replacement(range(len(owners)), 2):
                both = overlap(owners[r], owners[c], part.weights[0, r, c] == 0)
                total[..., r, c] = total[..., c, r] = both[..., odd]
            # The overlaps are of centred arrays, which have nothing in X0.
            for other in list(small)[1:]:
                share, places = part.shares[other]
                total -= places.T @ (share * sums[other]) @ places
        ordered = {name: sums[name] for name in layout.blocks}
        return cls(small["X0"].shape[-2], layout, to_host(mean[..., 0, 0]), ordered)

    def merge(self, other: Moments) -> Moments:
        n, step = self.n + other.n, other.mean - self.mean
        sums = {block: self.sums[block] + other.sums[block] for block in self.sums}
        sums["X0"] += step[..., None] * step[..., None, :] * (self.n * other.n / n)
        return Moments(n, self.layout, self.mean + step * (other.n / n), sums)

    def blocks(self) -> Blocks:
        counts = {name: self.n * size or np.inf for name, size in self.layout.dimensions.items()}
        return Blocks(self.mean, {name: self.sums[name] / counts[name] for name in counts})


class _Large(NamedTuple):
    """A large block, with whole arrays standing in for its rows.

    Row r meets the array of row c with `weights[0, r, c]`, and its transpose with
    `weights[1, r, c]`. `shares` has, for each small block, the weights that this makes between its
    rows, and a 0/1 matrix that says whose those rows are.
    """

    weights: np.ndarray
    shares: dict[str, tuple[np.ndarray, np.ndarray]]


@cache
def _large_blocks(spaces: Spaces) -> dict[str, _Large]:
    blocks, found = blocks_of(GENERAL, spaces), {}
    small = {name: block.rows for name, block in blocks.items() if block.kind in _SMALL}
    for name in (name for name in blocks if name not in small):
        arrays, shares = [row.array for row in blocks[name].rows], {}
        alike = np.array([[spaces[x] == spaces[y] for y in arrays] for x in arrays], float)
        direct, turned = _ON_SQUARES.get(blocks[name].kind, (alike, 1 - alike))
        weights = np.array([direct * np.ones_like(alike), turned * np.ones_like(alike)])
        for other, rows in small.items():
            places = np.array([[row.array == x for x in arrays] for row in rows], float)
            labels = np.array([int(row.channel.label) for row in rows])
            # Transposing exchanges the column sums with the row sums.
            exchanged = labels if other == "X0" else np.choose(labels, [0, 2, 1, 3])
            meets = [labels[:, None] == labels, labels[:, None] == exchanged]
            shares[other] = ((places @ weights @ places.T) * meets).sum(axis=0), places
        found[name] = _Large(weights, shares)
    return found


def _as_matrices(layout: Layout, arrays: Sequence[Array]) -> list[Array]:
    """A vector is a matrix of one row."""
    pairs = zip(arrays, layout.shapes, strict=True)
    return [array if len(shape) == 2 else array[..., None, :] for array, shape in pairs]


def _as_arrays(layout: Layout, matrices: Sequence[Array]) -> list[Array]:
    pairs = zip(matrices, layout.shapes, strict=True)
    return [matrix if len(shape) == 2 else matrix[..., 0, :] for matrix, shape in pairs]


def _margins(layout: Layout, arrays: Sequence[Array], own: bool = False) -> list[Margins]:
    pairs = zip(_as_matrices(layout, arrays), layout.spaces.values(), strict=True)
    return [Margins.of(matrices, Kind.of(axes) is Kind.SQUARE, own) for matrices, axes in pairs]


def _coordinates(layout: Layout, margins: Sequence[Margins]) -> dict[str, Array]:
    """sum_ij Ea_ij M_ij and sum_ijq F_pq Ta_ij,q M_ij, as (..., rows, n, 1 or D) by block."""
    found, xp = {}, array_namespace(margins[0].centres)
    for name, own in zip(layout.names, margins, strict=True):
        R, C = own.matrices.shape[-2:]
        level, extra = own.centres[..., :1], own.centres[..., 1:] - own.centres[..., :1]
        columns, rows = own.columns / sqrt(R), own.rows / sqrt(C)
        found[name] = {("XH", "1"): columns, ("XH", "2"): rows}
        found[name] |= {("X0", "1"): level * sqrt(R * C) + extra, ("X0", "2"): extra * sqrt(R - 1)}
        third = own.diagonal - (rows + columns) / sqrt(R) if own.diagonal.shape[-1] else rows
        found[name]["XH", "3"] = third * _T3_norm(R)
    return {
        name: xp.stack([found[row.array][row.channel[:2]] for row in block.rows], axis=-3)
        for name, block in layout.blocks.items()
        if block.kind in _SMALL
    }


def _from_coordinates(found: _Channels, terms: list[Term], R: int, C: int) -> Array:
    """The sum of the terms and of the matrices that have these coordinates in the small blocks."""
    level, extra = _levels(found, R, C)
    columns = found["XH", "1"] / sqrt(R) + level
    rows = found.get(("XH", "2"), 0 * level) / sqrt(C)
    if extra is None:
        return assembled(rows, columns, rows[..., :0], terms)
    third = found["XH", "3"] * _T3_norm(R)
    share = third / R
    return assembled(rows - share, columns - share, third + extra, terms)


def _by_channel(layout: Layout, small: Mapping[str, Array]) -> dict[str, _Channels]:
    found: dict[str, _Channels] = {name: {} for name in layout.names}
    for name, rows in small.items():
        for place, row in enumerate(layout.blocks[name].rows):
            found[row.array][row.channel[:2]] = rows[..., place, :, :]
    return found


def _levels(found: _Channels, R: int, C: int) -> tuple[Array, Array | None]:
    """The a and b of a J + b I, from its coordinates in X0. Only squares have a b."""
    if ("X0", "2") not in found:
        return found["X0", "1"] / sqrt(R * C), None
    extra = found["X0", "2"] / (sqrt(R - 1) or np.inf)
    return (found["X0", "1"] - extra) / R, extra


def _T3_norm(D: int) -> float:
    return sqrt(D / (D - 2)) if D > 2 else 0.0
