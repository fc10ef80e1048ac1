"""Reading and writing the notations ``ij,jk,ki`` and ``v_i A_ij v_j``, their sums, and LaTeX."""

import math
import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import groupby
from numbers import Rational, Real
from typing import Any

from graphinv.errors import InputError, LimitError
from graphinv.graphs.canonical import (
    FREE,
    Edge,
    array_name,
    free_vertex,
    is_vector,
    vector_colour,
    vertex_count,
)

DEFAULT_NAME = "M"
LETTERS = "ijklmnopqrstuvwxyzabcdefgh"
MAX_POWER = 100_000

Coefficient = Any
"""A real number, a fraction or a SymPy expression."""

Factor = tuple[str, str, str]
"""An edge whose vertices are the indices as they were written."""

NAME = r"[A-Za-z][A-Za-z0-9]*"
_ALONE = r"(?![A-Za-z0-9_])"
_INDEX = r"[A-Za-z0-9]+"
_SUBSCRIPT = (
    rf"([A-Za-z]+){_ALONE}|\{{\s*([A-Za-z][A-Za-z\s]*)\}}"
    rf"|\{{\s*({_INDEX}(?:\s*,\s*{_INDEX})+|[A-Za-z][0-9]+)\s*\}}"
)
_DIGITS = r"[0-9]{1,4000}"
_EXPONENT = r"[eE][-+]?[0-9]+"
_NUMBER = rf"({_DIGITS})(?:/({_DIGITS}))?(?![0-9.]|{_EXPONENT})|[0-9]*\.?[0-9]*(?:{_EXPONENT})?"
_SIGN = r"\s*(\+|-(?!>))\s*"
_END_OF_TERM = r"\s*(?=\Z|\+|-(?!>))"
_EXCERPT = 30


def check_name(name: object, of: str = "matrix") -> str:
    """Return a valid name unchanged."""
    if not isinstance(name, str) or not re.fullmatch(NAME, name):
        raise InputError(f"a {of} name is a letter followed by letters or digits, not {name!r}")
    return str(name)


class _Cursor:
    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0

    def accept(self, pattern: str) -> re.Match[str] | None:
        match = re.compile(pattern).match(self.text, self.position)
        if match:
            self.position = match.end()
        return match

    def expect(self, pattern: str, description: str) -> re.Match[str]:
        match = self.accept(pattern)
        if not match:
            raise InputError(f"{self.place()}: expected {description}")
        return match

    def place(self) -> str:
        before = self.text[: self.position][-_EXCERPT:]
        after = self.text[self.position :][:_EXCERPT]
        return (
            f"cannot read the observable at character {self.position + 1}, {before + '▶' + after!r}"
        )


def parse(text: str) -> list[tuple[Coefficient, list[Factor]]]:
    """The terms of a sum such as ``2 ij,ij - ij,ji + 1``. A constant has no factors."""
    cursor = _Cursor(text)
    cursor.accept(r"\s*")
    terms: list[tuple[Coefficient, list[Factor]]] = []
    while not terms or not cursor.accept(r"\Z"):
        sign = cursor.accept(_SIGN)
        number = _number(cursor) if cursor.accept(r"(?=\.?[0-9])") else None
        is_constant = number is not None and cursor.accept(_END_OF_TERM)
        if number is not None and not is_constant:
            cursor.accept(r"\s*\*?\s*")
        coefficient = (-1 if sign and sign[1] == "-" else 1) * (1 if number is None else number)
        terms.append((coefficient, [] if is_constant else _factors(cursor)))
    return terms


def _number(cursor: _Cursor) -> Coefficient:
    match = cursor.expect(_NUMBER, "a number")
    if match[1] and not match[2]:
        return int(match[1])
    if match[1] and int(match[2]):
        return Fraction(int(match[1]), int(match[2]))
    if match[1] or math.isinf(float(match[0])):
        raise InputError(f"{cursor.place()}: expected a finite coefficient")
    return float(match[0])


def _factors(cursor: _Cursor) -> list[Factor]:
    read = _named_factor if cursor.accept(r"(?=[^-+]*_)") else _plain_factor
    factors: list[Factor] = []
    while True:
        factors += [read(cursor)] * _power(cursor, len(factors))
        if cursor.accept(r"\s*->\s*"):
            return factors + _free_index(cursor, factors)
        if cursor.accept(_END_OF_TERM):
            return factors
        cursor.expect(r"\s*[,*]\s*|\s+|(?<=\})", "a comma or a space before the next factor")


def _plain_factor(cursor: _Cursor) -> Factor:
    letters = cursor.expect(
        rf"[A-Za-z]{{2,3}}{_ALONE}", "two index letters, as in ij,jk,ki, or a vector such as v_i"
    )
    return _factor(cursor, DEFAULT_NAME, letters)


def _named_factor(cursor: _Cursor) -> Factor:
    name = cursor.expect(f"({NAME})_", "a matrix name and an underscore, as in M_ij")[1]
    match = cursor.expect(_SUBSCRIPT, "one index or two, as in v_i, M_ij or M_{i1,i2}")
    return _factor(cursor, name, match)


def _factor(cursor: _Cursor, name: str, subscript: re.Match[str]) -> Factor:
    indices = re.findall(_INDEX if subscript.lastindex == 3 else "[A-Za-z]", subscript[0])
    if len(indices) > 2:
        cursor.position = subscript.start()
        raise InputError(
            f"{cursor.place()}: {name} has {len(indices)} indices, and tensors of rank 3 or more "
            "are not supported; a factor has one index or two"
        )
    return indices[0], indices[-1], name if len(indices) == 2 else vector_colour(name)


def _free_index(cursor: _Cursor, factors: list[Factor]) -> list[Factor]:
    if cursor.accept(_END_OF_TERM):
        return []
    match = cursor.expect(rf"({_INDEX})|\{{({_INDEX})\}}", "an index after ->")
    index = match[1] or match[2]
    if not any(index in factor[:2] for factor in factors):
        raise InputError(f"{cursor.place()}: expected one index of the factors to be left free")
    cursor.expect(_END_OF_TERM, "no more than one free index")
    return [(index, index, FREE)]


def _power(cursor: _Cursor, degree_so_far: int) -> int:
    if not cursor.accept(r"\^"):
        return 1
    match = cursor.expect(
        r"([1-9][0-9]*)|\{([1-9][0-9]*)\}", "a positive whole power, as in M_ij^3"
    )
    power = float(match[1] or match[2])
    if degree_so_far + power > MAX_POWER:
        raise LimitError(f"{cursor.place()}: powers may raise the degree to {MAX_POWER:,} at most")
    return int(power)


def to_text(edges: Sequence[Edge]) -> str:
    """The short notation where it applies, and the named one otherwise."""
    try:
        return ",".join(map(_SHORT_FACTORS.__getitem__, edges)) or "1"
    except KeyError:
        size, free = vertex_count(edges), free_vertex(edges)
    short = size <= len(LETTERS)
    indices = LETTERS if short else [f"i{vertex + 1}" for vertex in range(size)]
    if free is not None:
        return f"{to_text([edge for edge in edges if edge[2] != FREE])}->{indices[free]}"
    factors = []
    for name, subscript, power in _powers(edges, indices):
        written = "".join(subscript) if short else f"{{{','.join(subscript)}}}"
        factors.append(f"{name}_{written}" + (f"^{power}" if power > 1 else ""))
    return " ".join(factors)


def to_latex(edges: Sequence[Edge]) -> str:
    """The sum in LaTeX, without delimiters."""
    size, free = vertex_count(edges), free_vertex(edges)
    indices = LETTERS[:size] if size <= len(LETTERS) else [f"i_{{{v + 1}}}" for v in range(size)]
    summed = ",".join(index for vertex, index in enumerate(indices) if vertex != free)
    factors = [rf"\sum_{{{summed}}}"] if summed else []
    for name, subscript, power in _powers(edges, indices):
        symbol = name if len(name) == 1 else rf"\mathrm{{{name}}}"
        exponent = f"^{{{power}}}" if power > 1 else ""
        factors.append(f"{symbol}_{{{''.join(subscript)}}}{exponent}")
    return " ".join(factors) or "1"


def _powers(edges: Sequence[Edge], indices: Sequence[str]) -> list[tuple[str, list[str], int]]:
    """Each distinct factor's name, indices and power."""
    return [
        (array_name(colour), [indices[i], indices[j]][is_vector(colour) :], len(list(copies)))
        for (i, j, colour), copies in groupby(edges)
        if colour != FREE
    ]


def sum_to_text(terms: Iterable[tuple[Sequence[Edge], Coefficient]], latex: bool = False) -> str:
    """A sum of terms, as text that `parse` reads if the coefficients are numbers, or as LaTeX."""
    written = ""
    for edges, value in terms:
        negative = bool(value < 0) if isinstance(value, Real) else value.could_extract_minus_sign()
        size = -value if negative else value
        words = [] if size == 1 and edges else [_coefficient(size, latex)]
        words += [to_latex(edges) if latex else to_text(edges)] * bool(edges)
        written += (" - " if negative else " + ") if written else "-" * negative
        written += " ".join(words)
    return written or "0"


def _coefficient(value: Coefficient, latex: bool) -> str:
    if not latex:
        return str(value) if isinstance(value, Real) else f"({value})"
    if isinstance(value, Rational):
        above, below = value.numerator, value.denominator
        return str(above) if below == 1 else rf"\frac{{{above}}}{{{below}}}"
    import sympy

    written = sympy.latex(value)
    return rf"\left({written}\right)" if isinstance(value, sympy.Add) else str(written)


_SHORT_FACTORS = {
    (row, column, DEFAULT_NAME): first + second
    for row, first in enumerate(LETTERS)
    for column, second in enumerate(LETTERS)
}
