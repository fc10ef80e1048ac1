"""The matrices with each irreducible block whitened by its own fitted covariance.

If they are Gaussian, what is left is white noise within each block's range, whatever the model.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from graphinv.ensemble.stacks import Stacks
from wick.model.blocks import Blocks, Spectrum, root
from wick.model.families import GENERAL
from wick.model.irreducibles import transform
from wick.model.layout import Layout
from wick.stats.gaussian.hypothesis import Units, freedom
from wick.stats.gaussian.passes import Arrays, Centred, mixed, on_grid, values_of
from wick.stats.gaussian.probes import probes_of
from wick.stats.reading import Reader
from wick.stats.series import Series

_MOST_FOLDS = 10
_FOLD_ENTRIES = 1 << 24


class Whitener(NamedTuple):
    """Reads a chunk as white noise, whose covariances are the projectors `ranges`."""

    centred: Centred
    maps: dict[str, np.ndarray]
    ranges: dict[str, np.ndarray]

    @classmethod
    def of(cls, moments: Blocks, layout: Layout, n: int, read: Reader) -> Whitener:
        """For the n matrices that have these moments."""
        units = Units.of(moments._replace(mean=0 * moments.mean), layout)
        vector = np.ldexp(moments.vector(), -units.of_parameters(GENERAL))
        mean, covariances = Blocks.from_vector(vector, layout.spaces)
        maps, ranges = {}, {}
        for block, covariance in covariances.items():
            rank = Spectrum.of(covariance).rank
            # With no more numbers than its rank, a whitened block is the same for any data.
            rank *= int(freedom(layout, block, n).max() > rank)
            maps[block], ranges[block] = inverse_root(covariance, rank)
        return cls(Centred(read, units, mean), maps, ranges)

    @property
    def layout(self) -> Layout:
        return self.centred.units.layout

    def __call__(self, chunk: Stacks) -> Arrays:
        return transform(self.layout, self.centred(chunk), self.maps)


class Whitened(NamedTuple):
    """What one pass keeps of the whitened matrices W.

    Attributes:
        totals: The sum of each probe.
        folds: For each run of matrices, the sum of W and of its squared entries, array by array.
        entries: The series of the entries on the grid, before whitening.
    """

    totals: np.ndarray
    folds: dict[int, Arrays]
    entries: Series

    @classmethod
    def of(
        cls,
        stacks: Stacks,
        whitener: Whitener,
        probed: bool,
        workers: int,
        clusters: np.ndarray | None = None,
    ) -> Whitened:
        """`clusters` numbers those of the matrices from 0, and no fold divides one."""
        layout, n = whitener.layout, stacks.n if clusters is None else int(clusters.max()) + 1
        plan, count = probes_of(layout.spaces).plan if probed else None, fold_count(n, layout)

        def measure(chunk: Stacks) -> Whitened:
            units = np.asarray(chunk.positions) if clusters is None else clusters[chunk.positions]
            centred, own = whitener.centred(chunk), units * count // n
            arrays = transform(layout, centred, whitener.maps)
            totals = values_of(plan, layout, arrays, workers).sum(axis=0) if plan else np.zeros(0)
            sums = [array for part in fold_sums(own, layout, arrays) for array in part]
            by_fold: dict[int, Arrays] = {
                f: [s[k] for s in sums] for k, f in enumerate(np.unique(own).tolist())
            }
            # An array's unit is its norm, and here each entry should count alike.
            pairs = zip(on_grid(centred), layout.shapes, strict=True)
            entries = np.vstack([part * np.sqrt(np.prod(shape)) for part, shape in pairs])
            return cls(totals, by_fold, Series.of(entries))

        stacks = replace(stacks, positions=None)
        return stacks.reduce(measure, cls.merge, "Testing the whole model", on_device=True)

    def merge(self, other: Whitened) -> Whitened:
        folds = self.folds | other.folds
        for fold in self.folds.keys() & other.folds.keys():
            folds[fold] = [a + b for a, b in zip(self.folds[fold], other.folds[fold], strict=True)]
        return Whitened(self.totals + other.totals, folds, self.entries.merge(other.entries))

    def stacked(self) -> list[Arrays]:
        """As `fold_sums` gives them."""
        xp = array_namespace(self.folds[0][0])
        in_order = (self.folds[fold] for fold in sorted(self.folds))
        sums = [xp.stack(parts) for parts in zip(*in_order, strict=True)]
        return [sums[: len(sums) // 2], sums[len(sums) // 2 :]]


def inverse_root(covariance: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """The symmetric one, which keeps a symmetric matrix so, and the projector on its range."""
    vectors, values, _ = np.linalg.svd(root(covariance))
    kept = vectors[..., :rank]
    return kept / values[..., None, :rank] @ kept.mT, kept @ kept.mT


def fold_count(n: int, layout: Layout) -> int:
    """Sums over a few runs of matrices show what they have in common, in bounded memory."""
    return min(n, _MOST_FOLDS, max(_FOLD_ENTRIES // layout.entries, 4))


def fold_sums(folds: np.ndarray, layout: Layout, arrays: Arrays) -> list[Arrays]:
    """The sums of the arrays (..., n, *shape) over each fold, and the sums of their squares."""
    members = (np.unique(folds)[:, None] == folds).astype(float)
    return [mixed(members, layout, arrays), mixed(members, layout, [a * a for a in arrays])]
