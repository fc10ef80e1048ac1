"""A closed form with its title, which prints as text, LaTeX or JSON."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

from sympy import Add, Expr, Mul, Symbol

from graphinv.errors import InputError
from wick.symbolic import asymptotics
from wick.symbolic.writing import LATEX, TEXT, Style, split, symbols


@dataclass(frozen=True)
class Formula:
    """The value of the quantity called `title`, collected by parameter with factored coefficients.

    In an expansion at large D, each parameter was replaced by itself times the geometric mean of
    the sizes of its `axes` to the power `scaling`. What is left out is of order D**remainder.
    """

    title: str
    latex_title: str
    terms: Sequence[Expr]
    scaling: Mapping[str, Fraction]
    axes: Mapping[str, tuple[str, ...]]
    remainder: Fraction | None = None

    @cached_property
    def expression(self) -> Expr:
        """The right-hand side in SymPy, without the remainder."""
        return Add(*self.terms)

    def large_d(self, order: int = 0, scaling: Mapping[Any, Any] | None = None) -> Formula:
        """The expansion to `order` powers of 1/D below the leading one; see `wick.large_d`."""
        if self.remainder is not None:
            raise InputError("this formula is an expansion already; expand the exact one")
        scaled = replace(self, scaling=asymptotics.rescaled(self.scaling, scaling or {}))
        growth = scaled._growth()
        terms, remainder = asymptotics.expand([t.xreplace(growth) for t in self.terms], order)
        return replace(scaled, terms=terms, remainder=remainder)

    def text(self, separator: str = " ") -> str:
        """The equation, with `separator` between its terms."""
        return f"{self.title} = {self.right_side(separator)}"

    __str__ = __repr__ = text

    def right_side(self, separator: str = " ") -> str:
        """The sum in Python's syntax. An expansion adds its remainder and its scaling."""
        total = TEXT.sum(self.terms, separator)
        if self.remainder is None:
            return total
        order, scaling = self._expansion(TEXT, "->", "{}")
        return f"{total}{separator}+ O({order})\nwith {', '.join(scaling)}"

    def latex(self) -> str:
        """The equation in the literature's notation, without delimiters."""
        equation = f"{self.latex_title} = {LATEX.sum(self.terms)}"
        if self.remainder is None:
            return equation
        order, scaling = self._expansion(LATEX, r"\to", r"\text{{{}}}")
        listed = r",\allowbreak\ ".join(scaling)
        return rf"{equation} + O({order}) \allowbreak\quad\text{{with }} {listed}"

    def to_dict(self) -> dict[str, Any]:
        """The formula as plain data: whole, in LaTeX, and term by term."""
        data: dict[str, Any] = {
            "quantity": self.title,
            "formula": TEXT.sum(self.terms),
            "latex": self.latex(),
            "terms": list(map(_as_data, self.terms)),
        }
        if self.remainder is not None:
            data["scaling"] = {name: float(power) for name, power in self.scaling.items()}
            data["remainder"] = float(self.remainder)
        return data

    def _repr_latex_(self) -> str:
        return f"${self.latex()}$"

    def _growth(self) -> dict[Symbol, Expr]:
        growth = {}
        for name, power in self.scaling.items():
            sizes = [symbols[size] ** (power / len(self.axes[name])) for size in self.axes[name]]
            growth[symbols[name]] = Mul(symbols[name], *sizes)
        return {parameter: scaled for parameter, scaled in growth.items() if scaled != parameter}

    def _expansion(self, style: Style, arrow: str, words: str) -> tuple[str, list[str]]:
        """The order of the remainder, and what was assumed."""
        listed = [f"{style.factor(x)} {arrow} {style.sum([y])}" for x, y in self._growth().items()]
        listed.append(words.format(("other" if listed else "all") + " parameters fixed"))
        if sizes := sorted({size for axes in self.axes.values() for size in axes} - {"D"}):
            written = ", ".join(style.factor(symbols[size]) for size in sizes)
            listed.insert(0, written + words.format(" of order ") + "D")
        return style.sum([symbols["D"] ** self.remainder]), listed


def _as_data(term: Expr) -> dict[str, Any]:
    coefficient, parameters = split(term)
    powers = (x.as_base_exp() if x.is_Pow and x.exp.is_Integer else (x, 1) for x in parameters)
    return {
        "coefficient": TEXT.sum([Mul(*coefficient, evaluate=False)]),
        "powers": {TEXT.factor(base): int(power) for base, power in powers},
    }
