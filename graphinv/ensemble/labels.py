"""The labels of matrices and vectors, and finding among them those that people type."""

import unicodedata
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from graphinv._support.messages import listing
from graphinv.ensemble.nodes import order
from graphinv.errors import InputError


class Labelled(ABC):
    """A sequence that is indexed by labels, positions, a mask or a slice."""

    labels: list[str] | None = None
    _noun = "matrix"

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _item(self, position: int) -> Any: ...

    @cached_property
    def index(self) -> dict[str, int]:
        """The position of each label."""
        return {label: position for position, label in enumerate(self.labels or ())}

    def __contains__(self, label: object) -> bool:
        return label in self.index

    def __iter__(self) -> Iterator[Any]:
        return map(self._item, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple) and len(key) == 2 and key[1] is Ellipsis:
            key = key[0]  # scikit-learn's spelling
        if isinstance(key, tuple) and not all(isinstance(part, str) for part in key):
            raise InputError("an ensemble has one axis; use e[k][i, j], or a list of positions")
        if isinstance(key, str | int | np.integer):
            return self._item(int(self.positions([key])[0]))
        indices = np.arange(len(self))[key] if isinstance(key, slice) else self.positions(key)
        if not len(indices):
            raise InputError(f"the selection is empty; expected at least one {self._noun}")
        chosen = self.take(indices)
        chosen.labels = chosen.labels and unique_labels(chosen.labels, len(chosen), "selections")
        return chosen

    def positions(self, keys: Iterable[Any]) -> np.ndarray:
        """The places that labels, positions or a boolean mask pick."""
        keys = list(keys)
        if not any(isinstance(key, str) for key in keys):
            return np.arange(len(self))[keys]
        if missing := dict.fromkeys(str(key) for key in keys if key not in self.index):
            known = f"the labels are {listing(self.labels)}" if self.labels else "they have none"
            raise InputError(f"no {self._noun} is labelled {listing(missing)}; {known}")
        return np.array([self.index[key] for key in keys])

    def take(self, indices: np.ndarray) -> Self:
        """Those at these positions, which may repeat. A subclass adds what else it holds."""
        chosen = copy(self)
        vars(chosen).pop("index", None)
        chosen.labels = self.labels and [self.labels[index] for index in indices.tolist()]
        return chosen

    def aligned(self, labels: list[str] | None, sides: tuple[str, str]) -> Self:
        """These in the order of `labels`, if both have some. `sides` describes the two lists."""
        if not self.labels or not labels or self.labels == labels:
            return self
        return self.take(order(self.labels, labels, sides))


def unique_labels(given: Iterable[object], count: int, things: str) -> list[str]:
    """One distinct text for each of `count` things."""
    labels = [given] if isinstance(given, str) else [str(label) for label in given]
    if len(labels) != count:
        raise InputError(f"got {len(labels):,} labels for {count:,} {things}")
    if len(set(labels)) < count:
        twice = [label for label, times in Counter(labels).items() if times > 1]
        raise InputError(f"{things} need distinct labels, but {listing(twice)} came twice")
    return labels


def folded(label: str) -> str:
    """A label in lower case, with one Unicode form for each letter."""
    return unicodedata.normalize("NFKC", label).lower()


def find_labels(index: Mapping[str, int], names: Sequence[str]) -> list[int]:
    """The row of each name: as spelt, or else `folded`, or else of the one label that folds alike.

    Examples:
        >>> find_labels({"bill": 0, "Bill": 1, "Rome": 2}, ["Bill", "BILL", "rome", "oslo"])
        [1, 0, 2, -1]
    """
    rows = [index[name] if name in index else index.get(folded(name), -1) for name in names]
    if wanted := {folded(name) for name, row in zip(names, rows, strict=True) if row < 0}:
        alike = defaultdict(list)
        for label, row in index.items():
            if (key := folded(label)) in wanted:
                alike[key].append(row)
        for place, name in enumerate(names):
            if rows[place] < 0 and len(found := alike[folded(name)]) == 1:
                rows[place] = found[0]
    return rows
