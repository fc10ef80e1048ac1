"""The labels of matrices and vectors, and finding among them those that people type."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from graphinv._support.messages import listing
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
