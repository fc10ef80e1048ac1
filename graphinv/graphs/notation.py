"""Reading and writing the two notations, ``ij,jk,ki`` and ``M_ij N_jk M_ki``, and LaTeX."""

import re
from collections.abc import Sequence
from itertools import groupby

from graphinv.errors import InputError, LimitError
from graphinv.graphs.canonical import Edge, vertex_count

DEFAULT_NAME = "M"
LETTERS = "ijklmnopqrstuvwxyzabcdefgh"
MAX_POWER = 100_000

_NAME = r"[A-Za-z][A-Za-z0-9]*"
_TWO_LETTERS = r"([A-Za-z])([A-Za-z])(?![A-Za-z0-9_])"
_IN_BRACES = r"\{\s*(?:([A-Za-z0-9]+)\s*,\s*([A-Za-z0-9]+)|([A-Za-z])\s*([A-Za-z]))\s*\}"
_EXCERPT = 30


def check_name(name: object) -> str:
    """Return a valid matrix name unchanged."""
    if not isinstance(name, str) or not re.fullmatch(_NAME, name):
        raise InputError(f"a matrix name is a letter followed by letters or digits, not {name!r}")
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


def parse(text: str) -> list[tuple[str, str, str]]:
    """The factors of an observable, as (row index, column index, matrix name)."""
    cursor = _Cursor(text)
    named = "_" in text
    factors: list[tuple[str, str, str]] = []
    cursor.accept(r"\s*")
    while True:
        factor = _named_factor(cursor) if named else _plain_factor(cursor)
        factors += [factor] * _power(cursor, len(factors))
        if cursor.accept(r"\s*\Z"):
            return factors
        cursor.expect(r"\s*[,*]\s*|\s+|(?<=\})", "a comma or a space before the next factor")


def _plain_factor(cursor: _Cursor) -> tuple[str, str, str]:
    indices = cursor.expect(_TWO_LETTERS, "two index letters, as in ij,jk,ki")
    return indices[1], indices[2], DEFAULT_NAME


def _named_factor(cursor: _Cursor) -> tuple[str, str, str]:
    name = cursor.expect(f"({_NAME})_", "a matrix name and an underscore, as in M_ij")[1]
    indices = cursor.expect(f"{_TWO_LETTERS}|{_IN_BRACES}", "two indices, as in M_ij or M_{i1,i2}")
    row, column = filter(None, indices.groups())
    return row, column, name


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
        return ",".join(map(_SHORT_FACTORS.__getitem__, edges))
    except KeyError:
        short = vertex_count(edges) <= len(LETTERS)
    factors = []
    for (row, column, name), power in _powers(edges):
        indices = LETTERS[row] + LETTERS[column] if short else f"{{i{row + 1},i{column + 1}}}"
        factors.append(f"{name}_{indices}" + (f"^{power}" if power > 1 else ""))
    return " ".join(factors)


def to_latex(edges: Sequence[Edge]) -> str:
    """The sum in LaTeX, without delimiters."""
    size = vertex_count(edges)
    indices = LETTERS[:size] if size <= len(LETTERS) else [f"i_{{{v + 1}}}" for v in range(size)]
    factors = []
    for (row, column, name), power in _powers(edges):
        symbol = name if len(name) == 1 else rf"\mathrm{{{name}}}"
        exponent = f"^{{{power}}}" if power > 1 else ""
        factors.append(f"{symbol}_{{{indices[row]}{indices[column]}}}{exponent}")
    return rf"\sum_{{{','.join(indices)}}} " + " ".join(factors)


def _powers(edges: Sequence[Edge]) -> list[tuple[Edge, int]]:
    return [(edge, len(list(copies))) for edge, copies in groupby(edges)]


_SHORT_FACTORS = {
    (row, column, DEFAULT_NAME): first + second
    for row, first in enumerate(LETTERS)
    for column, second in enumerate(LETTERS)
}
