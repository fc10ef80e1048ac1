"""A closed form, which is a list of terms until SymPy, text or LaTeX is asked for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

from wick.symbolic import writing
from wick.symbolic.derivation import Term

if TYPE_CHECKING:
    import sympy


@dataclass(frozen=True)
class Formula:
    """The value of the quantity called `title`, collected by parameter with factored coefficients.

    In an expansion at large D, each parameter was replaced by D**scaling[name] times itself,
    and what is left out is of order D**remainder.
    """

    title: str
    latex_title: str
    terms: Sequence[Term]
    scaling: Mapping[str, Fraction] = field(default_factory=dict)
    remainder: Fraction | None = None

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
                {"coefficient": writing.TEXT.sum([t._replace(powers=())]), "powers": dict(t.powers)}
                for t in self.terms
            ],
        }
        if self.remainder is not None:
            data["scaling"] = {name: float(power) for name, power in self.scaling.items()}
            data["remainder"] = float(self.remainder)
        return data

    def _repr_latex_(self) -> str:
        return f"${self.latex()}$"

    def _large_d(self, style: writing.Style, arrow: str) -> tuple[str, list[str]]:
        def power_of_D(exponent: Fraction | None, *names: str) -> str:
            factors = (((0, 1), 2 * exponent),) if exponent else ()
            return style.sum([Term(Fraction(1), factors, tuple((name, 1) for name in names))])

        scaled = [
            f"{style.name(name)} {arrow} {power_of_D(exponent, name)}"
            for name, exponent in self.scaling.items()
            if exponent
        ]
        fixed = ("other" if scaled else "all") + " parameters fixed"
        return power_of_D(self.remainder), [*scaled, style.words(fixed)]
