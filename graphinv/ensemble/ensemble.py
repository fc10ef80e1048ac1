"""A stack of square matrices with optional labels, in memory or in a file."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from graphinv._support.messages import listing
from graphinv.ensemble.sources import as_source, is_dask, mix, precision, take
from graphinv.errors import InputError


def unique_labels(given: Iterable[object], count: int, things: str) -> list[str]:
    """One distinct text for each of `count` things."""
    labels = [given] if isinstance(given, str) else [str(label) for label in given]
    if len(labels) != count:
        raise InputError(f"got {len(labels):,} labels for {count:,} {things}")
    if len(set(labels)) < count:
        twice = [label for label, times in Counter(labels).items() if times > 1]
        raise InputError(f"{things} need distinct labels, but {listing(twice)} came twice")
    return labels


class Ensemble:
    """n real D x D matrices, each with a label if `labels` are given.

    ``np.asarray(e)`` is (n, D, D). ``e["eat"]`` and ``e[3]`` are one matrix. A list of labels,
    a list of positions, a mask or a slice gives a smaller ensemble and reads nothing.

    Axes before the last two, such as runs x epochs, are flattened in row order and remembered
    in `leading_shape`. `epsilon` is the relative precision at which the entries were stored.

    Examples:
        >>> verbs = Ensemble([[[1, 2], [3, 4]], [[0, 1], [1, 0]]], labels=["eat", "swap"])
        >>> verbs[["swap"]].shape
        (1, 2, 2)
    """

    source: Any
    labels: list[str] | None

    def __init__(
        self, matrices: Any, labels: Iterable[object] | None = None, *, epsilon: float = 0.0
    ) -> None:
        if isinstance(matrices, Ensemble):
            labels = matrices.labels if labels is None else labels
            epsilon = max(epsilon, matrices.epsilon)
            self.source, leading_shape = matrices.source, matrices.leading_shape
        else:
            self.source, leading_shape = as_source(matrices)
        self.shape: tuple[int, int, int] = tuple(self.source.shape)
        self.leading_shape: tuple[int, ...] = leading_shape or (1,)
        self.epsilon: float = max(epsilon, precision(self.source.dtype))
        self.labels = None if labels is None else unique_labels(labels, len(self), "matrices")

    @property
    def D(self) -> int:
        return self.shape[-1]

    @property
    def dtype(self) -> np.dtype:
        return self.source.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def __contains__(self, label: object) -> bool:
        return label in self._positions

    def __repr__(self) -> str:
        labels = f", labelled {listing(self.labels, 3)}" if self.labels else ""
        return f"<Ensemble of {len(self):,} matrices, {self.D} x {self.D}, {self.dtype}{labels}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.source[:], dtype=dtype, copy=copy)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple) and len(key) == 2 and key[1] is Ellipsis:
            key = key[0]  # scikit-learn's spelling
        if isinstance(key, tuple) and not all(isinstance(part, str) for part in key):
            raise InputError("an ensemble has one axis; use e[k][i, j], or a list of positions")
        if isinstance(key, str | int | np.integer):
            index = int(self.positions([key])[0])
            return np.asarray(self.source[index : index + 1])[0]
        indices = np.arange(len(self))[key] if isinstance(key, slice) else self.positions(key)
        if not len(indices):
            raise InputError("the selection is empty; expected at least one matrix")
        labels = self.labels and [self.labels[index] for index in indices.tolist()]
        return Ensemble(take(self.source, indices), labels, epsilon=self.epsilon)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {label: index for index, label in enumerate(self.labels or ())}

    def positions(self, keys: Iterable[Any]) -> np.ndarray:
        """The places in the stack that labels, positions or a boolean mask pick."""
        keys = list(keys)
        if not any(isinstance(key, str) for key in keys):
            return np.arange(len(self))[keys]
        if self.labels is None:
            raise InputError(f"these matrices have no labels, so {keys[0]!r} picks none")
        if missing := [str(key) for key in keys if key not in self._positions]:
            raise InputError(
                f"no matrix is labelled {listing(missing)}; the labels are {listing(self.labels)}"
            )
        return np.array([self._positions[key] for key in keys])

    def aligned(self, labels: Sequence[str], sides: tuple[str, str]) -> "Ensemble":
        """These matrices in the order of `labels`. An error names their owner, then this one."""
        if self.labels == labels:
            return self
        theirs = set(labels)
        extras = (
            [label for label in labels if label not in self._positions],
            [label for label in self._positions if label not in theirs],
        )
        if any(extras):
            pairs = zip(sides, extras, strict=True)
            faults = [f"only {side} has {listing(extra)}" for side, extra in pairs if extra]
            raise InputError(f"the labels differ: {'; '.join(faults)}")
        return self[labels]

    def mix(self, other: "Ensemble", weight: float, *, transpose: bool = False) -> "Ensemble":
        """``weight * M + (1 - weight) * N`` for each label, with N from `other`.

        `transpose` uses the transpose of N. Matrices are matched by label, never by position.
        """
        other = Ensemble(other)
        if self.labels is None or other.labels is None:
            side = "first" if self.labels is None else "second"
            raise InputError(f"mixing matches matrices by label, and the {side} ensemble has none")
        if self.D != other.D:
            raise InputError(f"cannot mix matrices of D = {self.D} with ones of D = {other.D}")
        if not np.isfinite(weight):
            raise InputError(f"got the weight {weight}; expected a finite number")
        other = other.aligned(self.labels, ("the first ensemble", "the second"))
        mixture = mix(self.source, other.source, weight, transpose)
        return self._holding(mixture, other.epsilon)

    def to_dask(self) -> "Ensemble":
        """The same ensemble as a Dask graph, so that workers read and process the matrices."""
        if is_dask(self.source):
            return self
        from graphinv.ensemble.dask_stacks import as_dask_array

        return self._holding(as_dask_array(self.source))

    def _holding(self, source: Any, epsilon: float = 0.0) -> "Ensemble":
        """Other matrices under the same labels and leading axes."""
        ensemble = Ensemble(source, self.labels, epsilon=max(self.epsilon, epsilon))
        ensemble.leading_shape = self.leading_shape
        return ensemble
