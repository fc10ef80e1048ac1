"""From cells to numbers: their decimal mark, their values, and the precision of their digits."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphinv.errors import InputError
from graphinv.io import arrow

NUMBER = r"[-+]?(?:(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:e[-+]?[0-9]+)?|nan|inf|infinity)"
MISSING = r"|n/?a|null|none|#[a-z/0]+[!?]?|--?|\?"

is_number = re.compile(NUMBER, re.I).fullmatch
is_missing = re.compile(MISSING, re.I).fullmatch
is_whole = re.compile(r"-?[0-9]+").fullmatch
is_flag = re.compile("true|false", re.I).fullmatch
# Fortran's 1.0D+00, 12.5%, (1.5+2.5j) and a typeset minus are meant as numbers too.
is_fraction = re.compile(r"[-+(\[\u2212]*[0-9]*[.,][0-9]([^\s.,]*|\S*j\)?)|\u2212[0-9]+").fullmatch

_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DIGITS = re.compile(r"[-+]?(\d*)[.,]?(\d*)(?:e([-+]?\d+))?", re.I)
_SAMPLE = 200
_FLOAT32 = 2.0**-23


def is_numeric(cell: str) -> bool:
    return bool(is_number(cell) or is_fraction(cell) or is_flag(cell))


def has_decimal_commas(cells: pa.Array, separator: str) -> bool:
    """Whether the commas in these numbers are decimal marks."""
    commas = cells.filter(pc.match_substring(cells, ","))
    if not len(commas) and separator != ";":
        return False
    points = cells.filter(pc.match_substring(cells, "."))
    mark = commas if len(commas) > len(points) else points
    # Semicolons come with decimal commas, so there it is a point that is in doubt.
    if (mark is points) == (separator == ";") and (mark is commas or len(points) < len(cells)):
        sample = mark[:_SAMPLE].to_pylist()
        if sample and all(map(_THOUSANDS.fullmatch, sample)):
            raise InputError(
                f"the mark in {sample[0]} could be for decimals or for thousands; "
                "save the file with commas between cells, decimal points and no thousands marks"
            )
    return mark is commas


def parse(cells: pa.Array, decimal_comma: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The values of cells, and the places of those that are no number and so got NaN."""
    if decimal_comma:
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    try:
        return arrow.view(cells.cast(pa.float64())), np.empty(0, int)
    except pa.ArrowInvalid:
        numeric = arrow.matching(cells, NUMBER.replace("[.,]", r"\."))
    values = np.full(len(cells), np.nan)
    places = arrow.from_numbers(np.flatnonzero(numeric))
    values[numeric] = arrow.view(cells.take(places).cast(pa.float64()))
    true, false = (arrow.matching(cells, flag) for flag in ("true", "false"))
    values[true], values[false] = 1, 0
    return values, np.flatnonzero(~(numeric | true | false))


def precision(cells: pa.Array) -> dict[str, float]:
    """The relative spacing of the digits, `epsilon`, or else the absolute one, `resolution`.

    A format keeps either the decimals or the significant digits the same. Whole numbers are exact.

    Examples:
        >>> precision(arrow.from_texts(["12.50", "0.25", "3"]))
        {'resolution': 0.01}
    """
    cells = cells[:20_000].filter(pc.match_substring_regex(cells[:20_000], r"[.,]\d*[1-9]|[eE]-"))
    sample = cells.take(arrow.from_numbers(np.arange(0, len(cells), len(cells) // _SAMPLE + 1)))
    found = filter(None, map(_DIGITS.fullmatch, sample.to_pylist()))
    if not (parts := [each for each in found if float(each[0].replace(",", ".")) % 1]):
        return {}
    decimals = [len(each[2]) - int(each[3] or 0) for each in parts]
    significant = [len((each[1] + each[2]).lstrip("0")) for each in parts]
    values, digits = (
        np.array([each[0].replace(",", ".") for each in parts], float),
        max(significant),
    )
    if digits > 9 and (np.frexp(values)[0] * 2**24 % 1 == 0).all():
        return {"epsilon": _FLOAT32}  # written out in full
    if digits > 15:
        return {}
    if decimals.count(max(decimals)) >= max(significant.count(digits), len(parts) / 2):
        return {"resolution": 10.0 ** -max(decimals)}
    return {"epsilon": max(10.0 ** (1 - digits), _FLOAT32 * (digits <= 9))}
