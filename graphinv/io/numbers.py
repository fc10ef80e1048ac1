"""From cells to numbers: their decimal mark, their values, and the precision of their digits."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphinv.errors import InputError

NUMBER = r"[-+]?(?:(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:e[-+]?[0-9]+)?|nan|inf|infinity)"
MISSING = r"|n/?a|null|none|#[a-z/0]+[!?]?|--?|\?"
# Fortran's 1.0D+00, 12.5%, (1.5+2.5j) and a typeset minus are meant as numbers too.
FRACTION = r"[-+(\[\u2212]*[0-9]*[.,][0-9](?:[^\s.,]*|\S*j\)?)|\u2212[0-9]+"
NUMERIC = f"{NUMBER}|{FRACTION}|true|false"

is_number = re.compile(NUMBER, re.I).fullmatch
is_missing = re.compile(MISSING, re.I).fullmatch
is_fraction = re.compile(FRACTION).fullmatch
is_numeric = re.compile(NUMERIC, re.I).fullmatch
is_whole = re.compile(r"-?[0-9]+").fullmatch

_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DIGITS = re.compile(r"[-+]?(\d*)\.?(\d*)(?:e([-+]?\d+))?", re.I)
_SAMPLE = 200
_FLOAT32 = 2.0**-23


def matching(cells: pa.Array, pattern: str) -> np.ndarray:
    """Which cells match a regular expression from end to end, in any letter case."""
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$", ignore_case=True))


def has_decimal_commas(cells: pa.Array, separator: str) -> bool:
    """Whether the commas in these numbers are decimal marks."""
    commas, points = (cells.filter(pc.match_substring(cells, mark)) for mark in ",.")
    by_commas = len(commas) > len(points)
    # Semicolons come with decimal commas, and other separators with points. The other is in doubt.
    unusual = commas if separator != ";" else points
    if by_commas != (separator == ";") and (by_commas or len(points) < len(cells)):
        sample = unusual[:_SAMPLE].to_pylist()
        if sample and all(map(_THOUSANDS.fullmatch, sample)):
            raise InputError(
                f"the mark in {sample[0]} could be for decimals or for thousands; "
                "save the file with commas between cells, decimal points and no thousands marks"
            )
    return by_commas


def parse(cells: pa.Array, decimal_comma: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The values of cells, and the places of those that are no number and so got NaN."""
    if decimal_comma:
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    try:
        return np.asarray(cells.cast(pa.float64())), np.empty(0, int)
    except pa.ArrowInvalid:
        numeric = matching(cells, NUMBER.replace("[.,]", r"\."))
    values = np.full(len(cells), np.nan)
    values[numeric] = cells.filter(numeric).cast(pa.float64())
    true, false = matching(cells, "true"), matching(cells, "false")
    values[true], values[false] = 1, 0
    return values, np.flatnonzero(~(numeric | true | false))


def precision(cells: pa.Array) -> dict[str, float]:
    """The relative spacing of the digits, `epsilon`, or else the absolute one, `resolution`.

    A format keeps either the decimals or the significant digits the same. Whole numbers are exact.

    Examples:
        >>> precision(pa.array(["12.50", "0.25", "3"]))
        {'resolution': 0.01}
    """
    cells = cells[:20_000].filter(pc.match_substring_regex(cells[:20_000], r"[.,]\d*[1-9]|[eE]-"))
    sample = [cell.replace(",", ".") for cell in cells[:: len(cells) // _SAMPLE + 1].to_pylist()]
    parts = [each for each in map(_DIGITS.fullmatch, sample) if each and float(each[0]) % 1]
    if not parts:
        return {}
    decimals = [len(each[2]) - int(each[3] or 0) for each in parts]
    significant = [len((each[1] + each[2]).lstrip("0")) for each in parts]
    digits, mantissas = max(significant), np.frexp([float(each[0]) for each in parts])[0]
    if digits > 9 and (mantissas * 2**24 % 1 == 0).all():
        return {"epsilon": _FLOAT32}  # written out in full
    if digits > 15:
        return {}
    if decimals.count(max(decimals)) >= max(significant.count(digits), len(parts) / 2):
        return {"resolution": 10.0 ** -max(decimals)}
    return {"epsilon": max(10.0 ** (1 - digits), _FLOAT32 if digits <= 9 else 0)}
