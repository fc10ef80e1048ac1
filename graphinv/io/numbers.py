"""Lines of numbers: how they are separated and spelt, and their parsing by PyArrow."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphinv.errors import InputError

BOM = b"\xef\xbb\xbf"
NUMBER = rb"[-+]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf|infinity))"

_NUMBER = re.compile(NUMBER)
_MISSING = re.compile(rb"(?i)n/?a|null|none|#[a-z/0]+[!?]?|-")
_THOUSANDS = re.compile(rb"[-+]?[1-9]\d{0,2},\d{3}")
_SWAP_MARKS = bytes.maketrans(b".,", b",.")
_PADDING = b' \t\r\n"'
# Separators are told apart by the end of a line, which for a large matrix has megabytes.
_TAIL_BYTES = 400


def is_number(cell: bytes) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_value(cell: bytes) -> bool:
    """Whether a cell holds a number, or one of the usual marks for a missing one."""
    return is_number(cell) or _MISSING.fullmatch(cell) is not None


def is_blank(line: bytes) -> bool:
    return not line[:1].isalnum() and not line.strip(b' \t\r\n,;"')


def is_count(cells: Sequence[bytes]) -> bool:
    """Whether cells read 0, 1, 2, ... or 1, 2, 3, ..., as automatic headers do."""
    return len(cells) > 1 and any(
        all(cell == b"%d" % number for number, cell in enumerate(cells, first)) for first in (0, 1)
    )


def has_decimal_commas(cells: Sequence[bytes], separator: bytes | None) -> bool:
    """Whether the commas in these numbers are decimal marks."""
    numbers = [cell for cell in cells if is_number(cell)]
    marked = [cell for cell in numbers if b"," in cell]
    if not marked or any(b"." in cell for cell in numbers):
        return False
    if separator != b";" and all(map(_THOUSANDS.fullmatch, marked)):
        raise InputError(
            f"the comma in {marked[0].decode()} could mark decimals or thousands; "
            "save numbers with a decimal point and no thousands mark"
        )
    return True


def string_array(lines: Sequence[bytes]) -> pa.Array:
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
        pc.binary_join(rows, string_array([separator.encode()])[0])
        .cast(pa.large_binary())
        .to_pylist()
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


@dataclass(frozen=True)
class Dialect:
    """A separator, where None stands for any run of spaces and tabs, and a decimal mark."""

    separator: bytes | None
    decimal_comma: bool = False

    @classmethod
    def of(cls, lines: Sequence[bytes]) -> "Dialect":
        """The dialect under which the ends of these lines hold the most numbers."""
        tails = [line[-_TAIL_BYTES:] for line in lines]

        def values(separator: bytes | None) -> list[bytes]:
            rows = (cls(separator).cells(tail) for tail in tails)
            # The first cell may be a label, or the rest of a cell that was cut.
            return [cell for row in rows for cell in row[1:] if is_number(cell)]

        separator = max((b";", b",", None), key=lambda separator: len(values(separator)))
        if not values(separator):
            return cls(None)
        return cls(separator, has_decimal_commas(values(separator), separator))

    def trimmed(self, line: bytes) -> bytes:
        return line.strip().rstrip(b" \t" + (self.separator or b""))

    def cells(self, line: bytes) -> list[bytes]:
        return [cell.strip(_PADDING) for cell in self.trimmed(line).split(self.separator)]

    def parse(self, rows: Sequence[bytes], line_numbers: Sequence[int], width: int) -> np.ndarray:
        """The (len(rows), width) numbers of trimmed rows. Errors name the line."""
        text = string_array(
            [row.translate(_SWAP_MARKS) for row in rows] if self.decimal_comma else rows
        )
        if self.separator is None:
            lists = pc.ascii_split_whitespace(text)
        else:
            lists = pc.split_pattern(text, self.separator)
        ends, cells = _view(lists.offsets, np.int32), lists.values
        try:
            values = cells.cast(pa.float64())
        except pa.ArrowInvalid:
            values = self._parse_padded(cells, ends, rows, line_numbers)
        if (wrong := np.flatnonzero(np.diff(ends) != width)).size:
            row = wrong[0]
            found = ends[row + 1] - ends[row]
            raise InputError(f"line {line_numbers[row]}: got {found:,} numbers; expected {width:,}")
        return _view(values, np.float64).reshape(-1, width)

    def _parse_padded(
        self, cells: pa.Array, ends: np.ndarray, rows: Sequence[bytes], line_numbers: Sequence[int]
    ) -> pa.Array:
        cells = pc.ascii_trim(cells, _PADDING.decode())
        try:
            return cells.cast(pa.float64())
        except pa.ArrowInvalid:
            place = first_non_number(cells)
        row = int(np.searchsorted(ends, place, side="right")) - 1
        column = place - ends[row]
        cell = [*self.cells(rows[row]), b""][column][:40].decode(errors="replace")
        what = repr(cell) if cell else "nothing"
        raise InputError(
            f"line {line_numbers[row]}: got {what} as value {column + 1:,}; expected a number"
        )
