"""Writing result tables: CSV, JSON, LaTeX, npz and Parquet."""

import csv
import json
import math
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, takewhile
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import numpy as np

from graphinv.errors import InputError
from graphinv.io.files import PathLike, atomic_write
from graphinv.io.names import FORMULA
from graphinv.io.render import Column, Columns, Table, as_columns, cell_text, latex_table, row_count

SUFFIXES = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".json": "json",
    ".tex": "latex",
    ".npz": "npz",
    ".parquet": "parquet",
}
_CELLS_PER_BLOCK = 1 << 20
_CELLS_WORTH_PYARROW = 100_000


def plain_data(value: Any) -> Any:
    """`value` in the types of JSON. NaN and infinity become None, and a table a list of rows."""
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, float | np.floating):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, np.ndarray | np.generic):
        is_plain = value.dtype.kind == "f" and np.isfinite(value).all()
        return value.tolist() if is_plain else plain_data(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain_data(item) for item in value]
    return _records(as_columns(value)) if hasattr(value, "columns") else str(value)


def _records(columns: Columns) -> list[dict[str, Any]]:
    rows = zip(*map(plain_data, columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def json_text(value: Any) -> str:
    """Strict JSON for nested dicts, lists, NumPy values and DataFrames."""
    return json.dumps(plain_data(value), indent=2, ensure_ascii=False) + "\n"


def _csv_cells(column: Iterable[Any]) -> list[Any]:
    cells = column.tolist() if isinstance(column, np.ndarray) else column
    cells = (cell if cell == cell else "" for cell in cells)
    return ["'" + cell if isinstance(cell, str) and FORMULA.match(cell) else cell for cell in cells]


def _csv_lines(part: Columns, separator: str) -> list[str]:
    """The rows of a table. PyArrow writes many numbers at their end several times faster."""
    columns, lines = list(part.values()), list[str]()
    numbers = list(takewhile(_is_finite_floats, columns[:0:-1]))[::-1]
    numbers = numbers if len(numbers) * row_count(part) >= _CELLS_WORTH_PYARROW else []
    # The writer quotes only those line breaks that are in its own line end.
    sink = SimpleNamespace(write=lambda line: lines.append(line.removesuffix("\r\n")))
    rows = zip(*map(_csv_cells, columns[: len(columns) - len(numbers)]), strict=True)
    csv.writer(sink, delimiter=separator).writerows(rows)
    if not numbers:
        return lines
    from graphinv.io.arrow import format_rows

    return list(
        map(separator.join, zip(lines, format_rows(np.transpose(numbers), separator), strict=True))
    )


def _is_finite_floats(column: Column) -> bool:
    return getattr(column, "dtype", None) == np.float64 and bool(np.isfinite(column).all())


def _storable(column: Column) -> np.ndarray:
    """A column as an array that needs no pickle. Integers past 64 bits become text."""
    array = np.asarray(column)
    if array.dtype != object:
        return array
    if all(isinstance(cell, float | None) for cell in column):
        return array.astype(float)
    return np.array([cell_text(cell, 17) for cell in column])


def write_arrays(arrays: Mapping[str, Column], file: IO[bytes]) -> None:
    """An npz archive, with any text as a name and nothing pickled."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, column in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, _storable(column), allow_pickle=False)


def _write_parquet(columns: Columns, file: IO[bytes]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.table({name: _storable(column) for name, column in columns.items()})
    pq.write_table(table, file, use_dictionary=False)


def _blocks(columns: Columns) -> Iterator[Columns]:
    """A table in runs of rows that are small enough to hold as Python objects."""
    step = max(_CELLS_PER_BLOCK // max(len(columns), 1), 1)
    for start in range(0, row_count(columns), step):
        yield {name: column[start : start + step] for name, column in columns.items()}


def dump_table(table: "Table | Iterator[Table]", file: IO[bytes], format: str) -> None:
    """Write a table, or an iterator of tables with the same columns, to an open binary file."""
    first = as_columns(next(table) if isinstance(table, Iterator) else table)
    rest = map(as_columns, table if isinstance(table, Iterator) else ())
    parts = chain(_blocks(first), rest)
    if format in ("csv", "tsv"):
        header: Columns = {name: [name] for name in first}
        for part in chain([header], parts):
            lines = _csv_lines(part, "," if format == "csv" else "\t")
            file.write("\n".join([*lines, ""]).encode())
    elif format == "json":
        encode, opening = json.JSONEncoder(ensure_ascii=False).encode, "\n"
        file.write(b"[")
        for rows in filter(None, map(_records, parts)):
            file.write((opening + ",\n".join(map(encode, rows))).encode())
            opening = ",\n"
        file.write(b"\n]\n")
    else:
        if more := list(rest):
            first = {name: [x for part in (first, *more) for x in part[name]] for name in first}
        if format == "latex":
            file.write(latex_table(first).encode())
        else:
            (write_arrays if format == "npz" else _write_parquet)(first, file)


def save_table(path: PathLike, table: Table) -> None:
    """Write a table, whole or not at all, in the format that the suffix of `path` names."""
    format = SUFFIXES.get(Path(path).suffix.lower())
    if format is None:
        raise InputError(f"{path}: expected a name that ends in {', '.join(SUFFIXES)}")
    with atomic_write(path) as file:
        dump_table(table, file, format)
