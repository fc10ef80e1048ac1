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
_INDEX = r"[A-Za-z0-9]+"
_NUMBER = r"[0-9]+/[0-9]+|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TERM = re.compile(
    rf"""(?:\A\s*|(?=[-+])) (?P<sign>[-+]?) \s*
    (?: (?P<number>{_NUMBER}) \s* (?:\*\s*(?=[A-Za-z]))? )?
    (?P<factors>[^-+]*) (?:->(?P<free>[^-+]*))?""",
    re.VERBOSE,
)
_FACTOR = re.compile(
    rf"""(?:(?P<name>{NAME})_)?
    (?: (?P<letters> [A-Za-z]+ | \{{[A-Za-z\s]+\}} )
      | \{{\s* (?P<words> {_INDEX}(?:\s*,\s*{_INDEX})+ | [A-Za-z][0-9]+ ) \s*\}} )
    (?:\^ (?P<power> [1-9][0-9]* | \{{[1-9][0-9]*\}} ))?
    (?P<separator> \s*[,*]\s*(?=\S) | \s+ | \Z | (?<=\}}) )?""",
    re.VERBOSE,
)
_EXAMPLE = "a factor, as in ij,jk,ki or v_i M_ij^2 or M_{i1,i2}"
_EXCERPT = 30


def check_name(name: object, of: str = "matrix") -> str:
    """Return a valid name unchanged."""
    if not isinstance(name, str) or not re.fullmatch(NAME, name):
        raise InputError(f"a {of} name is a letter followed by letters or digits, not {name!r}")
    return str(name)


def checked_names(names: str | Iterable[str]) -> list[str]:
    """One name or several, as a list."""
    is_several = isinstance(names, Iterable) and not isinstance(names, str)
    return list(map(check_name, names if is_several else [names]))


def parse(text: str) -> list[tuple[Coefficient, list[Factor]]]:
    """The terms of a sum such as ``2 ij,ij - ij,ji + 1``. A constant has no factors."""
    terms = []
    for term in _TERM.finditer(text):
        factors = _factors(text, *term.span("factors"))
        if not (factors or term["number"]):
            raise _unreadable(text, term.start("factors"), _EXAMPLE)
        if free := re.sub(r"^\{(.+)\}$", r"\1", (term["free"] or "").strip()):
            if not any(free in factor[:2] for factor in factors):
                raise _unreadable(text, term.start("free"), "one index of the factors, left free")
            factors.append((free, free, FREE))
        try:
            number = _number(term["number"] or "1")
        except (ValueError, ArithmeticError):
            raise _unreadable(text, term.start("number"), "a finite coefficient") from None
        terms.append((-number if term["sign"] == "-" else number, factors))
    return terms


def _number(text: str) -> Coefficient:
    if "/" in text:
        return Fraction(text)
    if text.isdigit():
        return int(text)
    if math.isinf(float(text)):
        raise OverflowError
    return float(text)


def _factors(text: str, position: int, end: int) -> list[Factor]:
    """Either every factor has a name, or each is two letters for the default matrix."""
    named = "_" in text[position:end]
    factors: list[Factor] = []
    while position < end:
        factor = _FACTOR.match(text, position, end)
        if not factor or named != bool(factor["name"]):
            raise _unreadable(text, position, _EXAMPLE)
        name = factor["name"] or DEFAULT_NAME
        indices = re.findall("[A-Za-z]", factor["letters"] or "")
        indices += re.findall(_INDEX, factor["words"] or "")
        if len(indices) != 2 and not (named and len(indices) == 1):
            expected = "two indices, or a vector such as v_i; tensors of rank 3 are not supported"
            raise _unreadable(text, position, expected)
        if factor["separator"] is None:
            raise _unreadable(text, factor.end(), "a whole power, or a comma and another factor")
        power = float((factor["power"] or "1").strip("{}"))
        if len(factors) + power > MAX_POWER:
            raise LimitError(f"powers may raise the degree to {MAX_POWER:,} at most")
        colour = name if len(indices) == 2 else vector_colour(name)
        factors += [(indices[0], indices[-1], colour)] * int(power)
        position = factor.end()
    return factors


def _unreadable(text: str, position: int, expected: str) -> InputError:
    excerpt = f"{text[:position][-_EXCERPT:]}▶{text[position:][:_EXCERPT]}"
    return InputError(
        f"cannot read the observable at character {position + 1}, {excerpt!r}: expected {expected}"
    )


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
    written = []
    for edges, value in terms:
        negative = bool(value < 0) if isinstance(value, Real) else value.could_extract_minus_sign()
        size = -value if negative else value
        written.append("-" if negative else "+")
        if size != 1 or not edges:
            written.append(_coefficient(size, latex))
        if edges:
            written.append(to_latex(edges) if latex else to_text(edges))
    text = " ".join(written)
    return text[:1].strip("+") + text[2:] or "0"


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
