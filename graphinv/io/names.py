"""The names that files give to columns, rows and nodes, however people and programs spell them."""

import re
from collections.abc import Sequence

from graphinv._support.progress import log

DESCRIPTION = "graphinv"
"""Under this name `save` stores, as JSON, what an ensemble knows beside its numbers and labels."""

FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@])")
"""Text that a spreadsheet would run, perhaps after apostrophes. It is written with one more."""

LABEL_TITLES = ("label", "id", "word", "verb", "name", "file", "subject", "participant", "sample")


def key(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def is_label_title(cell: str) -> bool:
    """Whether a header's cell says that its column holds labels, as an empty corner does."""
    is_id = re.search(r"(?i:[\W_]id)$|I[Dd]$", cell)
    return bool(is_id) or key(cell).removesuffix("s") in ("", "unnamed0", "matrix", *LABEL_TITLES)


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def is_remark(row: list[str]) -> bool:
    return row[0].startswith(("#", "%"))


def report_title(path: object, line: int, cells: list[str]) -> None:
    """Say that a line above the data was not read as data."""
    log.warning(f"{path}, line {line}: passed over as a heading: {' '.join(cells).strip()[:60]!r}")


def is_count(names: Sequence[str], prefix: str = "") -> bool:
    """Whether names read 0, 1, 2, ... or 1, 2, 3, ..., as those do that programs make up."""
    first = int(names[0] != f"{prefix}0") if names else 0
    return len(names) > 1 and all(name == f"{prefix}{k}" for k, name in enumerate(names, first))


def are_made_up(names: Sequence[str]) -> bool:
    """Whether pandas, R or MATLAB numbered these for want of names."""
    return names in (["0"], ["V1"]) or any(is_count(names, p) for p in ("", "V", "X", "Var"))


def respelt(columns: list[str], rows: list[str]) -> list[str]:
    """The columns as the rows spell them, where R made "L.amyg" of "L amyg", or "X1" of "1"."""
    if set(columns) == set(rows):
        return columns
    keys = [[re.sub(r"^x(?=\d)", "", key(name)) for name in side] for side in (columns, rows)]
    spelling = dict(zip(keys[1], rows, strict=True))
    is_clear = len(spelling) == len(rows) and len(set(keys[0])) == len(columns)
    return list(map(spelling.get, keys[0], columns)) if is_clear else columns
