"""A closed form, which is a list of terms until SymPy, text or LaTeX is asked for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

from graphinv.errors import InputError
from wick.symbolic import asymptotics, writing
from wick.symbolic.asymptotics import Growth
from wick.symbolic.terms import Term, sizes_to

if TYPE_CHECKING:
    import sympy


@dataclass(frozen=True)
class Formula:
    """The value of the quantity called `title`, collected by parameter with factored coefficients.

    In an expansion at large D, each parameter was replaced by D**scaling[name] times itself,
    and what is left out is of order D**remainder. Several sizes are all of order D.
    """

    title: str
    latex_title: str
    terms: Sequence[Term]
    growth: Mapping[str, Growth]
    remainder: Fraction | None = None

    @property
    def scaling(self) -> dict[str, Fraction]:
        """The power of D with which each parameter grows."""
        return {name: growth.power for name, growth in self.growth.items()}

    def large_d(self, order: int = 0, scaling: Mapping[Any, Any] | None = None) -> Formula:
        """The expansion to `order` powers of 1/D below the leading one; see `wick.large_d`."""
        if self.remainder is not None:
            raise InputError("this formula is an expansion already; expand the exact one")
        growth = asymptotics.rescaled(self.growth, scaling)
        terms, remainder = asymptotics.expand(self.terms, order, growth)
        return replace(self, terms=terms, growth=growth, remainder=remainder)

    @cached_property
    def expression(self) -> sympy.Expr:
        """The right-hand side in SymPy, without the remainder."""
        from wick.symbolic.expressions import expressions

        return expressions([self.terms])[0]

    def __str__(self) -> str:
        return self.text()

    __repr__ = __str__

    def text(self, separator: str = " ") -> str:
        """The equation, with `separator` between its terms."""
        return f"{self.title} = {self.right_side(separator)}"

    def right_side(self, separator: str = " ") -> str:
        """The sum in Python's syntax. An expansion adds its remainder and its scaling."""
        total = writing.TEXT.sum(self.terms, separator)
        if self.remainder is None:
            return total
        order, scaling = self._large_d(writing.TEXT, "->")
        return f"{total}{separator}+ O({order})\nwith {', '.join(scaling)}"

    def latex(self) -> str:
        """The equation in the literature's notation, without delimiters."""
        equation = f"{self.latex_title} = {writing.LATEX.sum(self.terms)}"
        if self.remainder is None:
            return equation
        order, scaling = self._large_d(writing.LATEX, r"\to")
        listed = r",\allowbreak\ ".join(scaling)
        return rf"{equation} + O({order}) \allowbreak\quad\text{{with }} {listed}"

    def to_dict(self) -> dict[str, Any]:
        """The formula as plain data: whole, in LaTeX, and term by term."""
        data: dict[str, Any] = {
            "quantity": self.title,
            "formula": writing.TEXT.sum(self.terms),
            "latex": self.latex(),
            "terms": [
                {
                    "coefficient": writing.TEXT.sum([term._replace(powers=())]),
                    "powers": {str(name): power for name, power in term.powers},
                }
                for term in self.terms
            ],
        }
        if self.remainder is not None:
            data["scaling"] = {name: float(power) for name, power in self.scaling.items()}
            data["remainder"] = float(self.remainder)
        return data

    def _repr_latex_(self) -> str:
        return f"${self.latex()}$"

    def _large_d(self, style: writing.Style, arrow: str) -> tuple[str, list[str]]:
        scaled = [
            f"{style.name(name)} {arrow} {style.sum([growth.term._replace(powers=((name, 1),))])}"
            for name, growth in self.growth.items()
            if growth.power
        ]
        scaled.append(style.words(("other" if scaled else "all") + " parameters fixed"))
        if sizes := sorted({size for g in self.growth.values() for size in g.sizes} - {"D"}):
            scaled.insert(0, ", ".join(map(style.name, sizes)) + style.words(" of order ") + "D")
        return style.sum([sizes_to([("D", self.remainder or 0)])]), scaled
