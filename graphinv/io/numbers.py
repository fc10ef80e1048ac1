"""Numbers from text and back, through PyArrow."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphinv.errors import InputError
from graphinv.io.dialect import PADDING, Dialect

_SWAP_MARKS = bytes.maketrans(b".,", b",.")


def _strings(lines: Sequence[bytes]) -> pa.Array:
    # pa.array would import pandas, which takes longer than reading most files.
    offsets = np.zeros(len(lines) + 1, np.int64)
    np.cumsum([len(line) for line in lines], out=offsets[1:])
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(lines))]
    return pa.Array.from_buffers(pa.large_string(), len(lines), buffers)


def _view(array: pa.Array, dtype: type) -> np.ndarray:
    return np.frombuffer(array.buffers()[1], dtype, len(array))


def format_rows(values: np.ndarray, separator: str) -> list[bytes]:
    """Each row as text, in the fewest digits that give the same numbers back."""
    flat = np.ascontiguousarray(values).ravel()
    numbers = pa.Array.from_buffers(
        pa.from_numpy_dtype(flat.dtype), flat.size, [None, pa.py_buffer(flat)]
    )
    offsets = pa.py_buffer(np.arange(0, flat.size + 1, values.shape[1], dtype=np.int64))
    cells = [numbers.cast(pa.large_string())]
    rows = pa.Array.from_buffers(
        pa.large_list(pa.large_string()), len(values), [None, offsets], children=cells
    )
    return (
        pc.binary_join(rows, _strings([separator.encode()])[0]).cast(pa.large_binary()).to_pylist()
    )


def first_non_number(cells: pa.Array) -> int:
    """The place of the first cell that does not parse, where one does not."""
    low, high = 0, len(cells)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            cells[low:middle].cast(pa.float64())
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low


def parse_rows(
    rows: Sequence[bytes], line_numbers: Sequence[int], width: int, dialect: Dialect
) -> np.ndarray:
    """The (len(rows), width) numbers of trimmed rows. Errors name the line."""
    text = _strings([row.translate(_SWAP_MARKS) for row in rows] if dialect.decimal_comma else rows)
    if dialect.separator is None:
        lists = pc.ascii_split_whitespace(text)
    else:
        lists = pc.split_pattern(text, dialect.separator)
    ends = _view(lists.offsets, np.int32)
    cells = (
        pc.ascii_trim(lists.values, PADDING.decode()) if _is_padded(rows, dialect) else lists.values
    )
    try:
        values = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        place = first_non_number(cells)
        row = int(np.searchsorted(ends, place, side="right")) - 1
        column = place - ends[row]
        cell = [*dialect.cells(rows[row]), b""][column][:40].decode(errors="replace")
        raise InputError(
            f"line {line_numbers[row]}: got {repr(cell) if cell else 'nothing'} "
            f"as value {column + 1:,}; expected a number"
        ) from None
    if (wrong := np.flatnonzero(np.diff(ends) != width)).size:
        row = wrong[0]
        found = ends[row + 1] - ends[row]
        raise InputError(f"line {line_numbers[row]}: got {found:,} numbers; expected {width:,}")
    return _view(values, np.float64).reshape(-1, width)


def _is_padded(rows: Sequence[bytes], dialect: Dialect) -> bool:
    marks = PADDING if dialect.separator else b'"'
    return any(mark in row for row in rows for mark in marks)
