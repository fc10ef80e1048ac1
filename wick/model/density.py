"""Samples, densities and distances of models, block by block.

A singular model has its density on its support, for the Euclidean measure there.
"""

from math import log, pi
from numbers import Integral
from operator import add
from typing import Any, Self

import numpy as np
from array_api_compat import array_namespace

from graphinv._support.progress import track
from graphinv._support.threads import blas_threads, ordered_map, resolve_workers
from graphinv.ensemble.devices import to_host
from graphinv.ensemble.entrance import Matrices, as_stacks
from graphinv.ensemble.stacks import Stacks
from graphinv.errors import InputError, LimitError
from wick.model.admission import admitted, require_moderate, without_diagonals
from wick.model.blocks import ROUNDING, Blocks, Spectrum, rounding, squared_norms
from wick.model.irreducibles import shifted, transform
from wick.model.layout import Layout
from wick.model.parametrisation import Parametrisation

MAX_SAMPLE_BYTES = 32 << 30
_CHUNK_ENTRIES = 1 << 19


class Density:
    """The methods of `GaussianModel` that need only its blocks."""

    layout: Layout
    parametrisation: Parametrisation
    blocks: Blocks

    def sample(
        self, n: int, seed: int | np.random.Generator | None = 0, *, workers: int | None = None
    ) -> Any:
        """n matrices as (n, D, D), or a mapping of stacks if the model names its arrays.

        A seed gives the same matrices for any number of threads.
        """
        layout, family = self.layout, self.parametrisation.family
        if not isinstance(n, Integral) or n < 0:
            raise InputError(f"expected a whole number of matrices to draw, not {n!r}")
        if (size := 8 * int(n) * layout.entries) > MAX_SAMPLE_BYTES:
            raise LimitError(
                f"{n:,} samples of {layout} take {size / 2**30:,.0f} GiB, and the "
                f"limit is {MAX_SAMPLE_BYTES >> 30}; draw them in parts, with different seeds"
            )
        from wick.model.kernels import fill_normal

        stacks = [np.empty((n, *shape)) for shape in layout.shapes]
        roots = {name: spectrum.root for name, spectrum in self._spectra().items()}
        entropy = np.random.default_rng(seed).integers(2**63, size=2).tolist()
        step = max(_CHUNK_ENTRIES // layout.entries, 1)

        def fill(start: int) -> int:
            parts = [stack[start : start + step] for stack in stacks]
            for place, part in enumerate(parts):
                stream = np.random.SFC64([*entropy, start, place])
                fill_normal(np.random.Generator(stream), part.ravel())
            drawn = admitted(family, transform(layout, parts, roots, self.blocks.mean))
            for part, matrices in zip(parts, drawn, strict=True):
                part[...] = matrices
            return len(parts[0])

        threads = resolve_workers(workers)
        with track("Drawing matrices", n) as advance, blas_threads(1):
            for count in ordered_map(fill, range(0, n, step), threads if n > step else 1):
                advance(count)
        return stacks[0] if layout.names == ("M",) else dict(zip(layout.names, stacks, strict=True))

    def logpdf(self, matrices: Matrices, *, workers: int | None = None) -> Any:
        """The logarithm of the density at each matrix, in O(D^2) each.

        A singular model has its density on its support, as in SciPy, and gives -inf off it.
        The correlation family leaves the diagonal aside.
        """
        layout, spectra = self.layout, self._spectra()
        stacks = as_stacks(matrices, layout.names, spaces=layout.spaces)
        self._require_layout(Layout.of(stacks))
        rank = sum(dimension * spectra[name].rank for name, dimension in layout.dimensions.items())
        slack = 16 * layout.by_array(rounding(self.blocks, layout, stacks).variances())

        def distances_in(chunk: Stacks) -> list[np.ndarray]:
            """Mahalanobis' squared distances from the mean."""
            arrays = without_diagonals(self.parametrisation.family, chunk.sources)
            require_moderate(chunk, arrays)
            centred, xp = shifted(layout, arrays, -self.blocks.mean), array_namespace(*arrays)

            def squares(maps: dict[str, np.ndarray]) -> np.ndarray:
                flat = [array.reshape(chunk.n, -1) for array in transform(layout, centred, maps)]
                return to_host(xp.stack([xp.vecdot(rows, rows) for rows in flat], axis=-1))

            with np.errstate(over="ignore", invalid="ignore"):
                distances = squares({name: s.whitening for name, s in spectra.items()}).sum(axis=1)
                if rank < layout.entries:
                    missed = squares({name: s.off_support for name, s in spectra.items()})
                    distances[(missed > slack).any(axis=1)] = np.inf
            return [np.where(np.isfinite(distances), distances, np.inf)]

        size = None if stacks.accelerated else _CHUNK_ENTRIES // layout.entries + 1
        with blas_threads(1):
            parts = stacks.reduce(
                distances_in, add, "Densities", size, workers=workers, on_device=True
            )
        values = (rank - np.concatenate(parts)) / 2 - self.entropy()
        return values.reshape(stacks.result_shape)[()]

    def entropy(self) -> float:
        """-<logpdf> in nats: the sum over blocks of dimension * log det(2 pi e block) / 2."""
        logs = (
            self.layout.dimensions[name] * (s.rank * (log(2 * pi) + 1) + s.log_determinant())
            for name, s in self._spectra().items()
        )
        return float(sum(logs)) / 2

    def kl(self, other: Self) -> float:
        """KL(self || other) = <log p - log q> under this model p. Unequal supports give inf.

        A singular value s of a block's root, whitened by the other, gives (s^2 - 1 - log s^2) / 2.
        """
        pairs, layout, theirs = self._paired(other), self.layout, other.blocks
        slack = layout.by_array(theirs.variances()) + ROUNDING * squared_norms(theirs, layout)
        total = 0.0
        for name, (p, q) in pairs.items():
            step = self.blocks.mean - theirs.mean if name == "X0" else np.zeros(len(p.root))
            missed = np.sum((q.off_support @ np.column_stack([p.root, step])) ** 2, axis=1)
            if p.rank != q.rank or (missed > ROUNDING * slack[layout.owners[name]]).any():
                return np.inf
            squares = np.linalg.svdvals(q.whitening @ p.root)[: p.rank] ** 2
            total += layout.dimensions[name] * np.sum(squares - 1 - np.log(squares))
            total += np.sum((q.whitening @ step) ** 2)
        return float(total) / 2

    def wasserstein(self, other: Self) -> float:
        """The 2-Wasserstein distance W, for the Frobenius norm on the arrays.

        W^2 = |mu - mu'|^2 + sum over blocks L L^T of dimension * min |L - L' U|^2, U orthogonal.
        """
        pairs, squared = self._paired(other), np.sum((self.blocks.mean - other.blocks.mean) ** 2)
        for name, (p, q) in pairs.items():
            left, _, right = np.linalg.svd(q.root.T @ p.root)
            gap = 0 if np.array_equal(p.root, q.root) else p.root - q.root @ left @ right
            squared += self.layout.dimensions[name] * np.sum(gap**2)
        return float(np.sqrt(squared))

    def _spectra(self) -> dict[str, Spectrum]:
        return {name: Spectrum(block) for name, block in self.blocks.covariances.items()}

    def _paired(self, other: Self) -> dict[str, tuple[Spectrum, Spectrum]]:
        if not isinstance(other, Density):
            raise InputError(f"expected another GaussianModel, not {type(other).__name__}")
        self._require_layout(other.layout)
        theirs = other._spectra()
        return {name: (ours, theirs[name]) for name, ours in self._spectra().items()}

    def _require_layout(self, layout: Layout) -> None:
        if layout != self.layout:
            raise InputError(f"the model is of {self.layout}, but got {layout}")
