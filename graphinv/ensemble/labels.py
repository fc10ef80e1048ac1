"""Finding the labels that people type among those of matrices or vectors."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence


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
