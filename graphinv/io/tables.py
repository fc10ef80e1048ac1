"""Tables that users bring: named columns, groups, lists of labels, and earlier results."""

import json
import re
import unicodedata
from collections.abc import Collection, Container, Mapping, Sequence

import numpy as np
import pandas as pd

from graphinv._support.messages import listing
from graphinv._support.progress import notes_on_success
from graphinv.errors import InputError
from graphinv.io.files import PathLike, open_bytes, open_text, reading, suffix_of
from graphinv.io.names import FORMULA, LABEL_TITLES, is_label_title, is_remark, key
from graphinv.io.numbers import NUMBER, matching
from graphinv.io.sheets import Aliases, TableLike, find_columns, has_numbers, read_sheet

Types = Mapping[str, type]

_LABEL = {"label": [title + ending for title in LABEL_TITLES for ending in ("", "s", "id")]}


@notes_on_success()
def read_table(
    source: TableLike,
    columns: Types | Sequence[Types],
    *,
    optional: Collection[str] = (),
    blank: Collection[str] = (),
    aliases: Aliases | None = None,
    others: bool = False,
) -> pd.DataFrame:
    """The named columns of a file, a DataFrame, a mapping or rows, each as `str` or as `float`.

    A header may have the columns in any order and letter case, under their `aliases` too. Without
    one they come in the order of `columns`. Those in `optional` may be absent, and those in `blank`
    may have empty cells. `others` keeps further columns, as text. Of several sets of columns, the
    first that the header fits is taken, or without a header the first of the right width.
    """
    choices, spellings = columns if isinstance(columns, Sequence) else [columns], aliases or {}

    def by_name(header: list[str]) -> list[tuple[Types, dict[str, int]]]:
        found = [(types, find_columns(header, types, spellings)) for types in choices]
        return [(types, places) for types, places in found if types.keys() <= {*places, *optional}]

    with reading(source):
        sheet = read_sheet(source, lambda cells, _: not has_numbers(cells) and bool(by_name(cells)))
        first, found = sheet.header or sheet.first_row, by_name(sheet.header)
        lacks_a_column = any(len(find_columns(first, each, spellings)) > 1 for each in choices)
        if not (sheet.header or lacks_a_column):
            for types in choices:
                spare = [name for name in types if name in optional]
                absent = spare[max(len(first) - len(types) + len(spare), 0) :]
                names = [name for name in types if name not in absent]
                if len(names) == len(first) or (others and len(names) < len(first)):
                    found.append((types, {name: index for index, name in enumerate(names)}))
        if not found:
            expected = " or ".join(", ".join(types) for types in choices)
            raise InputError(f"got the columns {listing(first, 8)}; expected {expected}")
        types, places = found[0]
        for index, title in enumerate(first):
            if others and index not in places.values():
                places.setdefault(title if sheet.header else f"column {index + 1}", index)
        places.pop("", None)
        floats = [name for name in types if types[name] is float]
        return sheet.frame(places, floats, {*blank, *(places.keys() - types.keys())}, bool(blank))


def _is_header_of_groups(cells: list[str], around: list[list[str]]) -> bool:
    """A header names the labels, or is a first full row that is unlike those below it."""
    if named := [row for row in around if len(row) > 1 and find_columns(row, _LABEL, _LABEL)]:
        return cells is named[0]
    full = [row for row in around if len(row) >= len(around[-1]) and not is_remark(row)] or around
    recurs = any(a == b != "" for row in full[1:] for a, b in zip(cells, row, strict=False))
    return cells is full[0] and not (cells[0] and (recurs or has_numbers(cells)))


@notes_on_success()
def load_groups(path: PathLike) -> pd.DataFrame:
    """A table of groups, as text. The column that names the matrices, if any, is ``label``.

    Without a header, a first of several columns holds the labels if none of its cells repeats.
    """
    with reading(path):
        sheet = read_sheet(path, _is_header_of_groups)
        width = len(sheet.columns)
        header = sheet.header or ["id", "group", *(f"group{k}" for k in range(2, width))][-width:]
        filled = [list(filter(None, column.to_pylist())) for column in sheet.columns]
        pairs = zip(header, filled, strict=True)
        titles = [name if len(set(cells)) == len(cells) else "" for name, cells in pairs]
        if found := find_columns(titles, _LABEL, _LABEL):
            header = ["class" if name == "label" else name for name in header]  # as in: id, label
            header[found["label"]] = "label"
        places = {name: index for index, name in enumerate(header) if name}
        table = sheet.frame(places, blank=places.keys() - {"label"}, short_rows=True)
    return table.loc[:, (table != "").any()]


@notes_on_success()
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
        if labels and labels[0] not in known and key(labels[0]) in _LABEL["label"]:
            del labels[0]
        if not labels:
            raise InputError("the file has no labels")
        return list(dict.fromkeys(labels))


def _unquoted(cell: str) -> str:
    if len(cell) > 2 and cell[0] == cell[-1] == '"':
        cell = cell[1:-1].replace('""', '"')
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def load_table(path: PathLike) -> pd.DataFrame:
    """Read a result table back from CSV, TSV, JSON, npz or Parquet."""
    with reading(path):
        if (suffix := suffix_of(path)) == ".parquet":
            return pd.read_parquet(path)
        if suffix == ".json":
            with open_bytes(path) as file:
                data = json.load(file)
            rows = data.get("rows") if isinstance(data, dict) else data
            if not isinstance(rows, list):
                raise InputError("expected a list of rows, at the top or under 'rows'")
            return pd.DataFrame(rows)
        if suffix == ".npz":
            with np.load(path) as archive:
                arrays = dict(archive)
            if {"observables", "values"} <= arrays.keys():
                titles, values = arrays.pop("observables").tolist(), arrays.pop("values")
                arrays |= zip(titles, values.T, strict=True)
                return pd.DataFrame(arrays).rename(columns={"labels": "label"})
            return pd.DataFrame(arrays)
        sheet = read_sheet(path, lambda cells, _: sum(map(bool, cells)) > 1, by_program=True)
        if not (places := {name: index for index, name in enumerate(sheet.header) if name}):
            raise InputError("expected a header that names two columns or more")
        sheet.keep(places.values())
        columns = {}
        for name, index in places.items():
            share = matching(sheet.columns[index], f"{NUMBER}||n/?a").mean()
            if share > 0.9 and not is_label_title(name):
                columns[name] = sheet.numbers(index, name, blank=True, inf=True)
            else:
                columns[name] = sheet.text(index, name, blank=True).to_pandas()
        return pd.DataFrame(columns)
