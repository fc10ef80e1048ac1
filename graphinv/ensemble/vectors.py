"""Vectors with labels, such as word vectors."""

from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from graphinv._support.messages import listing
from graphinv.ensemble.labels import Labelled, unique_labels
from graphinv.errors import InputError


class Vectors(Labelled):
    """n vectors of one length d, each with its own label.

    ``np.asarray(v)``, or ``v.array``, is (n, d). ``v["king"]`` is one vector, and a list of labels
    gives the `Vectors` of those. `index` maps each label to its row. `epsilon` and `resolution`
    are the precision of the entries, as for an `Ensemble`.

    Examples:
        >>> Vectors([[1, 2], [3, 4]], ["the", "cat"])["cat"]
        array([3., 4.])
    """

    labels: list[str]
    _noun = "vector"

    def __init__(
        self,
        array: ArrayLike,
        labels: Iterable[object],
        *,
        epsilon: float = 0.0,
        resolution: float = 0.0,
    ) -> None:
        try:
            array = np.asarray(array)
        except ValueError:
            raise InputError("got vectors of mixed length; expected an (n, d) array") from None
        if array.ndim != 2 or array.dtype.kind not in "fiub":
            raise InputError(f"got {array.dtype} of shape {array.shape}; expected (n, d) numbers")
        self.array: np.ndarray = array if array.dtype == np.float32 else np.asarray(array, float)
        self.labels = unique_labels(labels, len(array), "vectors")
        self.epsilon, self.resolution = epsilon, resolution

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[str]:
        return iter(self.labels)

    def __repr__(self) -> str:
        return f"<{len(self):,} vectors of length {self.shape[1]}: {listing(self.labels, 3)}>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.array, dtype=dtype, copy=copy)

    def _item(self, position: int) -> np.ndarray:
        return self.array[position]

    def take(self, indices: np.ndarray) -> Self:
        chosen = super().take(indices)
        chosen.array = self.array[indices]
        return chosen
