"""Lines of numbers: how they are separated and spelt."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphinv.errors import InputError

# PyArrow reads less text than this before Numba has started. An eighth of it pays for the compiled
# parser once Numba runs.
BYTES_WORTH_NUMBA = 256 << 20
BOM = b"\xef\xbb\xbf"
NUMBER = rb"[-+]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf|infinity))"

_NUMBER = re.compile(NUMBER)
_MISSING = re.compile(rb"(?i)n/?a|null|none|#[a-z/0]+[!?]?|--?|\?")
# Fortran's 1.0D+00, 12.5%, (1.5+2j), a typeset minus: a row of these is data and not a heading.
_MISSPELT = re.compile(rb"(?:[-+(\[]|\xe2\x88\x92)*\d*\.\d\S*|\xe2\x88\x92\d+")
_THOUSANDS = re.compile(rb"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_COMMA_NUMBER = re.compile(rb"(?:[\s;]|^(?=\S*;))([-+]?\d+,\d+)(?=[\s;]|$)")
_QUOTED_COMMA = re.compile(rb'"([-+]?\d[\d.]*,\d[-+\d.,eE]*)"')
PADDING = b' \t\r\n"'
# Separators are told apart by the end of a line, which for a large matrix has megabytes.
_TAIL_BYTES = 400


def is_number(cell: bytes) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_value(cell: bytes) -> bool:
    """Whether a cell holds a number, something meant as one, or a mark for a missing one."""
    return any(pattern.fullmatch(cell) for pattern in (_NUMBER, _MISSING, _MISSPELT))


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
    commas = [cell for cell in numbers if b"," in cell]
    points = [cell for cell in numbers if b"." in cell]
    if commas and points:
        return False
    # Semicolons come with decimal commas, so there it is a point that is in doubt.
    doubtful = points if separator == b";" and len(points) < len(numbers) else []
    doubtful += commas if separator != b";" else []
    if doubtful and all(map(_THOUSANDS.fullmatch, doubtful)):
        raise InputError(
            f"the mark in {doubtful[0].decode()} could be for decimals or for thousands; "
            "save the file with commas between cells, decimal points and no thousands marks"
        )
    return bool(commas)


def _with_point(quoted: re.Match[bytes]) -> bytes:
    if not is_number(quoted[1]):
        raise InputError(f"got {quoted[0].decode()}; expected a number without thousands marks")
    return quoted[1].replace(b",", b".")


@dataclass(frozen=True)
class Dialect:
    """A separator, where None stands for any run of spaces and tabs, and a decimal mark.

    `quoted_commas` is a decimal comma between commas, as in ``"1,5","2,5"``.
    """

    separator: bytes | None
    decimal_comma: bool = False
    quoted_commas: bool = False

    @classmethod
    def of(cls, lines: Sequence[bytes]) -> "Dialect":
        """The dialect under which the ends of these lines hold the most numbers."""
        tails = [line[-_TAIL_BYTES:] for line in lines]

        if any(re.search(b"," + _QUOTED_COMMA.pattern, line) for line in lines if b'"' in line):
            has_decimal_commas(_QUOTED_COMMA.findall(b"".join(lines)), b",")  # refuses "1,234"
            return cls(b",", quoted_commas=True)

        def split_by(separator: bytes | None) -> tuple[list[bytes], int, bytes | None]:
            # The first cell may be a label, or the rest of a cell that was cut.
            cells = [cell for tail in tails for cell in cls(separator).cells(tail)[1:]]
            return list(filter(is_number, cells)), len(cells), separator

        numbers, _, separator = max(
            map(split_by, (b";", b",", None)), key=lambda split: (len(split[0]), -split[1])
        )
        if not numbers:
            return cls(None)
        if separator != b",":  # the ends may hold only whole numbers
            found = (_COMMA_NUMBER.search(line) for line in lines if b"," in line)
            numbers += [match[1] for match in found if match]
        return cls(separator, has_decimal_commas(numbers, separator))

    def trimmed(self, line: bytes) -> bytes:
        if self.quoted_commas:
            line = _QUOTED_COMMA.sub(_with_point, line)
        return line.strip().rstrip(b" \t" + (self.separator or b""))

    def cells(self, line: bytes) -> list[bytes]:
        return [cell.strip(PADDING) for cell in self.trimmed(line).split(self.separator)]

    def parse(
        self, rows: list[bytes], line_numbers: Sequence[int], width: int, total_bytes: int
    ) -> np.ndarray:
        """The (len(rows), width) numbers of trimmed rows, which are part of `total_bytes`."""
        if total_bytes * (8 if "numba" in sys.modules else 1) >= BYTES_WORTH_NUMBA:
            from graphinv.io.decimals import parse_plain

            mark = b"," if self.decimal_comma else b"."
            if (values := parse_plain(rows, self.separator or b" ", mark, width)) is not None:
                return values
        from graphinv.io.numbers import parse_rows

        return parse_rows(rows, line_numbers, width, self)
