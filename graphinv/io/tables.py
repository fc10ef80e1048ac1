"""Tables that users bring: named columns, groups, lists of labels, and earlier results."""

import json
import re
import unicodedata
from collections.abc import Collection, Container, Sequence
from typing import TYPE_CHECKING

import numpy as np

from graphinv._support.messages import listing
from graphinv.errors import InputError
from graphinv.io import arrow
from graphinv.io.files import PathLike, open_bytes, open_text, reading, suffix_of
from graphinv.io.names import LABEL_TITLES, is_label_title, key
from graphinv.io.numbers import NUMBER
from graphinv.io.results import FORMULA
from graphinv.io.sheets import Aliases, Sheet, Types, find_columns, has_numbers, read_sheet
from graphinv.io.sheets import TableLike as TableLike

if TYPE_CHECKING:
    import pandas as pd

LABEL_NAMES = tuple(title + ending for title in LABEL_TITLES for ending in ("", "s", "id"))
_LABEL = {"label": LABEL_NAMES}


def read_table(
    source: TableLike,
    columns: Types | Sequence[Types],
    *,
    optional: Collection[str] = (),
    blank: Collection[str] = (),
    aliases: Aliases | None = None,
    others: bool = False,
) -> "pd.DataFrame":
    """The named columns of a file, a DataFrame, a mapping or rows, each as `str` or as `float`.

    A header may have the columns in any order and letter case, under their `aliases` too. Without
    one they come in the order of `columns`. Those in `optional` may be absent, and those in `blank`
    may have empty cells. `others` keeps further columns, as text. Of several sets of columns, the
    first that the header fits is taken, or without a header the first of the right width.
    """
    choices, spellings = columns if isinstance(columns, Sequence) else [columns], aliases or {}

    def by_name(header: list[str]) -> tuple[Types, dict[str, int]] | None:
        for types in choices:
            places = find_columns(header, types, spellings)
            if all(name in places or name in optional for name in types):
                return types, places
        return None

    def by_position(first: list[str]) -> tuple[Types, dict[str, int]] | None:
        if any(len(find_columns(first, types, spellings)) > 1 for types in choices):
            return None  # a header that lacks a column
        for types in choices:
            required = [name for name in types if name not in optional]
            if len(required) <= len(first) and (others or len(first) <= len(types)):
                spare = [name for name in types if name in optional][: len(first) - len(required)]
                names = [name for name in types if name in required or name in spare]
                return types, {name: index for index, name in enumerate(names)}
        return None

    with reading(source):
        sheet = read_sheet(source, lambda cells, _: not has_numbers(cells) and bool(by_name(cells)))
        names = sheet.header or [f"column {index + 1}" for index in range(len(sheet.columns))]
        if not (found := by_name(names) if sheet.header else by_position(sheet.first_row())):
            expected = " or ".join(", ".join(types) for types in choices)
            came = listing(sheet.header or sheet.first_row(), 8)
            raise InputError(f"got the columns {came}; expected {expected}")
        types, places = found
        if others:
            rest = {name: index for index, name in enumerate(names) if name and name not in places}
            places |= {name: index for name, index in rest.items() if index not in places.values()}
        return sheet.frame(places, types, {*blank, *(places.keys() - types.keys())}, bool(blank))


def load_groups(path: PathLike) -> "pd.DataFrame":
    """A table with a header, as text. The column that names the matrices, if any, is ``label``."""

    def is_header(cells: list[str], around: list[list[str]]) -> bool:
        named = [row for row in around if len(row) > 1 and find_columns(row, _LABEL, _LABEL)]
        full = [row for row in around if len(row) >= len(around[-1]) and row[0][:1] != "#"]
        return cells is (named or full or around)[0]

    with reading(path):
        sheet = read_sheet(path, is_header)
        header = sheet.header or []
        distinct = [len(column.unique()) == len(column) for column in sheet.columns]
        titles = [name * is_distinct for name, is_distinct in zip(header, distinct, strict=True)]
        if found := find_columns(titles, _LABEL, _LABEL):
            header[:] = [
                "class" if name == "label" else name for name in header
            ]  # as in: id, label
            header[found["label"]] = "label"
        sheet.keep(range(len(header)), short_rows=True)
        places = {name: index for index, name in enumerate(header) if name}
        table = Sheet(None, sheet.columns, sheet.lines).frame(places, {}, places.keys() - {"label"})
    return table.loc[:, (table != "").any()]


def load_labels(path: PathLike, known: Container[str] = ()) -> list[str]:
    """Read labels, each once: one to a line, or a table's column named ``label`` or ``word``.

    A line among the `known` labels is never taken for a header or split into cells.
    """
    with reading(path):
        with open_text(path) as file:
            lines = [unicodedata.normalize("NFC", line).strip(" \t\r\n") for line in file]
        lines = [line for line in lines if line.strip(",;") or line in known]
        unknown = [line for line in lines if line not in known]
        if 2 * sum(bool(re.search(r"[\t,;]", line.rstrip(",;"))) for line in unknown) > len(lines):
            table = read_table(path, {"label": str}, aliases=_LABEL, others=True)
            if len(table) == 1 and all(cell in known for cell in table.iloc[0]):
                return list(dict.fromkeys(table.iloc[0]))
            # Without a header, the first column may only number the rows.
            column = max(table, key=lambda name: sum(cell in known for cell in table[name]))
            return list(dict.fromkeys(table[column if "column 2" in table else "label"]))
        labels = [line if line in known else _unquoted(line.rstrip(",;")) for line in lines]
        if labels and labels[0] not in known and key(labels[0]) in LABEL_NAMES:
            del labels[0]
        if not labels:
            raise InputError("the file has no labels")
        return list(dict.fromkeys(labels))


def _unquoted(cell: str) -> str:
    if len(cell) > 2 and cell[0] == cell[-1] == '"':
        cell = cell[1:-1].replace('""', '"')
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def load_table(path: PathLike) -> "pd.DataFrame":
    """Read a result table back from CSV, TSV, JSON, npz or Parquet."""
    import pandas as pd

    with reading(path):
        match suffix_of(path):
            case ".parquet":
                return pd.read_parquet(path)
            case ".json":
                with open_bytes(path) as file:
                    data = json.load(file)
                rows = data.get("rows") if isinstance(data, dict) else data
                if not isinstance(rows, list):
                    raise InputError("expected a list of rows, at the top or under 'rows'")
                return pd.DataFrame(rows)
            case ".npz":
                with np.load(path) as archive:
                    return pd.DataFrame(_npz_columns(dict(archive)))
        sheet = read_sheet(path, lambda cells, _: sum(map(bool, cells)) > 1, by_program=True)
        if not sheet.header:
            raise InputError("expected a header that names two columns or more")
        places = {name: index for index, name in enumerate(sheet.header) if name}
        sheet.header = None  # "ij,ji" and "ijj,i" are two names here, and so are "z" and "Z"
        sheet.keep(places.values())
        return pd.DataFrame(
            {
                name: sheet.numbers(index, name, blank=True, finite=False)
                if not is_label_title(name)
                and arrow.matching(sheet.columns[index], f"{NUMBER}||n/?a").mean() > 0.9
                else sheet.text(index, name, blank=True).to_pandas()
                for name, index in places.items()
            }
        )


def _npz_columns(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    if "observables" not in arrays or "values" not in arrays:
        return arrays
    values = dict(zip(arrays.pop("observables").tolist(), arrays.pop("values").T, strict=True))
    return {"label" if name == "labels" else name: arrays[name] for name in arrays} | values
