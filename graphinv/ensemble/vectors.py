"""Vectors with labels, such as word vectors."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from graphinv._support.messages import listing
from graphinv.ensemble.labels import unique_labels
from graphinv.errors import InputError


class Vectors:
    """n vectors of one length d, each with its own label.

    ``np.asarray(v)``, or ``v.array``, is (n, d). ``v["king"]`` is one vector, and a list of labels
    gives the `Vectors` of those. `index` maps each label to its row. `epsilon` and `resolution`
    are the precision of the entries, as for an `Ensemble`.

    Examples:
        >>> Vectors([[1, 2], [3, 4]], ["the", "cat"])["cat"]
        array([3., 4.])
    """

    epsilon = resolution = 0.0

    def __init__(
        self,
        array: ArrayLike,
        labels: Iterable[object],
        *,
        epsilon: float = 0.0,
        resolution: float = 0.0,
    ) -> None:
        self.epsilon, self.resolution = epsilon, resolution
        try:
            array = np.asarray(array)
        except ValueError:
            raise InputError("got vectors of mixed length; expected an (n, d) array") from None
        if array.ndim != 2 or array.dtype.kind not in "fiub":
            raise InputError(
                f"got an array of shape {array.shape} and dtype {array.dtype}; "
                "expected an (n, d) array of real numbers"
            )
        self.array: np.ndarray = array if array.dtype == np.float32 else np.asarray(array, float)
        self.labels = unique_labels(labels, len(array), "vectors")
        self.index = {label: row for row, label in enumerate(self.labels)}

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[str]:
        return iter(self.labels)

    def __contains__(self, label: object) -> bool:
        return label in self.index

    def __repr__(self) -> str:
        return f"<{len(self):,} vectors of length {self.shape[1]}: {listing(self.labels, 3)}>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.array, dtype=dtype, copy=copy)

    def __getitem__(self, key: str | Iterable[str]) -> Any:
        if isinstance(key, str):
            return self.array[self.positions([key])[0]]
        labels = list(key)
        rows = self.array[self.positions(labels)]
        return Vectors(rows, labels, epsilon=self.epsilon, resolution=self.resolution)

    def positions(self, labels: Iterable[str]) -> np.ndarray:
        """The row of each label, which may repeat."""
        labels = list(labels)
        if missing := dict.fromkeys(str(label) for label in labels if label not in self.index):
            raise InputError(f"there is no vector for {listing(missing)}")
        return np.array([self.index[label] for label in labels], dtype=np.intp)
