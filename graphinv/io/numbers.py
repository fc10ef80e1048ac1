"""From cells to numbers: their decimal mark, their values, and the precision of their digits."""

import re
from collections import Counter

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


def precision(cells: pa.Array, values: np.ndarray) -> tuple[float, float]:
    """The relative and the absolute spacing of the digits, of which at most one is not 0.

    A format keeps either the decimals or the significant digits the same. Whole numbers are exact.

    Examples:
        >>> cells = arrow.from_texts(["12.50", "0.25", "3"])
        >>> precision(cells, np.array([12.5, 0.25, 3]))
        (0.0, 0.01)
    """
    places = np.flatnonzero(np.isfinite(values) & (values != np.trunc(values)))
    places = places[:: len(places) // _SAMPLE + 1]
    decimals, significant = Counter[int](), Counter[int]()
    for cell in filter(
        None, map(_DIGITS.match, cells.take(arrow.from_numbers(places)).to_pylist())
    ):
        decimals[len(cell[2]) - int(cell[3] or 0)] += 1
        significant[len((cell[1] + cell[2]).lstrip("0"))] += 1
    if not decimals:
        return 0.0, 0.0
    digits = max(significant)
    if digits > 9:  # perhaps float32, written out in full
        with np.errstate(over="ignore"):
            if (values[places].astype(np.float32) == values[places]).all():
                return _FLOAT32, 0.0
    if digits > 15:
        return 0.0, 0.0
    if decimals[max(decimals)] >= significant[digits] and 2 * decimals[max(decimals)] >= len(
        places
    ):
        return 0.0, 10.0 ** -max(decimals)
    return max(10.0 ** (1 - digits), _FLOAT32 * (digits <= 9)), 0.0
