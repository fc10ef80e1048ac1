"""Writing result tables: CSV, JSON, LaTeX, npz and Parquet.

CSV and JSON are written row by row, so a table that is too long to hold may have iterators for
its columns.
"""

import json
import math
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np

from graphinv.errors import InputError
from graphinv.io.files import PathLike, atomic_write
from graphinv.io.names import FORMULA, quoted
from graphinv.io.render import Columns, Table, as_columns, cell_text, latex_table

BINARY = {".npz": "npz", ".parquet": "parquet"}
SUFFIXES = {".csv": "csv", ".tsv": "tsv", ".json": "json", ".tex": "latex", **BINARY}

_NUMBERS = int, float, np.number
_MANY_CELLS = 100_000  # worth importing PyArrow, which writes numbers several times faster


def plain_data(value: Any) -> Any:
    """`value` in the types of JSON. NaN and infinity become None, and a table a list of rows."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return plain_data(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return list(map(plain_data, value))
    return list(_records(as_columns(value))) if hasattr(value, "columns") else str(value)


def _records(columns: Columns) -> Iterator[dict[str, Any]]:
    for row in zip(*columns.values(), strict=True):
        yield dict(zip(columns, map(plain_data, row), strict=True))


def format_rows(values: np.ndarray) -> list[str]:
    """Each row as numbers between spaces, in the fewest digits that give the same numbers back."""
    import pyarrow as pa
    import pyarrow.compute as pc

    cells = pa.array(values.ravel()).cast(pa.large_string())
    rows = pa.ListArray.from_arrays(np.arange(0, values.size + 1, values.shape[1]), cells)
    return pc.binary_join(rows, pa.scalar(" ", cells.type)).to_pylist()


def _csv_lines(columns: Columns, separator: str) -> Iterator[str]:
    needs_quotes = re.compile(f'[{separator}"\r\n]').search

    def cell(value: object) -> str:
        if value is None or isinstance(value, _NUMBERS):
            return "" if value is None or value != value else str(value)
        text = "'" + value if isinstance(value, str) and FORMULA.match(value) else str(value)
        return quoted(text) if needs_quotes(text) else text

    def cells(column: Any) -> Iterator[str]:
        is_many = isinstance(column, np.ndarray) and len(column) * len(columns) > _MANY_CELLS
        if not (is_many and column.dtype == float and np.isfinite(column).all()):
            return map(cell, column)
        runs = np.array_split(column[:, None], len(column) // 1000 + 1)
        return chain.from_iterable(map(format_rows, runs))

    for row in chain([map(cell, columns)], zip(*map(cells, columns.values()), strict=True)):
        yield separator.join(row) + "\n"


def table_text(table: Table, format: str) -> Iterator[str]:
    """The pieces of a table's text as CSV, TSV, JSON or LaTeX."""
    if format == "latex":
        yield latex_table(table)
    elif format == "json":
        encode = json.JSONEncoder(ensure_ascii=False).encode
        yield "["
        for index, row in enumerate(_records(as_columns(table))):
            yield (",\n" if index else "\n") + encode(row)
        yield "\n]\n"
    else:
        yield from _csv_lines(as_columns(table), "," if format == "csv" else "\t")


def _storable(column: Iterable[Any]) -> np.ndarray:
    """A column as an array that needs no pickle. Integers past 64 bits become text."""
    is_typed = isinstance(column, np.ndarray) and column.dtype != object
    if (array := np.asarray(column if is_typed else list(column))).dtype != object:
        return array
    if all(isinstance(cell, float | None) for cell in array):
        return array.astype(float)
    return np.array([cell_text(cell, 17) for cell in array])


def dump_table(table: Table, file: IO[bytes], format: str) -> None:
    """Write a table to an open binary file. In npz, the columns may be any arrays."""
    if format not in BINARY.values():
        file.writelines(map(str.encode, table_text(table, format)))
        return
    arrays = {name: _storable(column) for name, column in as_columns(table).items()}
    if format == "npz":
        with zipfile.ZipFile(file, "w") as archive:  # np.savez has no room for a column "file"
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
    else:
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(pa.table(arrays), file, use_dictionary=False)


def save_table(path: PathLike, table: Table) -> None:
    """Write a table, whole or not at all, in the format that the suffix of `path` names."""
    format = SUFFIXES.get(Path(path).suffix.lower())
    if format is None:
        raise InputError(f"{path}: expected a name that ends in {', '.join(SUFFIXES)}")
    with atomic_write(path) as file:
        dump_table(table, file, format)
