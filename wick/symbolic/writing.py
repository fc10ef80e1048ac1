"""Terms as text and as LaTeX. SymPy's printers take many times longer than the derivation."""

import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cache
from typing import TYPE_CHECKING

from wick.symbolic.terms import Factor, Parameter, Term

if TYPE_CHECKING:
    import sympy

_LONGEST_UNBROKEN = 70
_BLOCKS = {"X0": "V_0", "XH": "V_H", "X2": "V_2", "X3": "V_3", "XHH": r"V_H \otimes V_H"}


class Style:
    """Text in Python's syntax."""

    times = "*"

    def name(self, parameter: str) -> str:
        return parameter

    def given(self, expression: "sympy.Expr") -> str:
        """A part of a coefficient that is none of the model's."""
        return str(expression) if expression.is_Atom else f"({expression})"

    def words(self, text: str) -> str:
        return text

    def power(self, base: str, exponent: Fraction | int) -> str:
        if exponent == Fraction(1, 2):
            return f"sqrt({base.strip('()')})"
        return f"{base}**{exponent}" if exponent.denominator == 1 else f"{base}**({exponent})"

    def quotient(self, above: list[str], below: list[str], parameters: list[str]) -> str:
        top, bottom = self.times.join(above + parameters) or "1", self.times.join(below)
        return top if not below else f"{top}/{bottom}" if len(below) == 1 else f"{top}/({bottom})"

    def sum(self, terms: Iterable[Term], separator: str = " ") -> str:
        return _signed(((term.constant < 0, self._term(term)) for term in terms), separator)

    def _term(self, term: Term) -> str:
        above = [str(n) for n in [abs(term.constant.numerator)] if n != 1]
        below = [str(n) for n in [term.constant.denominator] if n != 1]
        for factor, halves in term.factors:
            (above if halves > 0 else below).append(_factor(self, factor, abs(halves)))
        parameters: list[str] = []
        for name, power in term.powers:
            (parameters if power > 0 else below).append(_parameter(self, name, abs(power)))
        return self.quotient(above, below, parameters)


class LatexStyle(Style):
    """LaTeX that breaks across lines, in the notation of the literature."""

    times = " "

    def name(self, parameter: str) -> str:
        head, *parts = parameter.split("_")
        if head == "D":
            space = r"\_".join(parts)
            return rf"D_{{\mathrm{{{space}}}}}" if parts else "D"
        if head in ("a", "c", "m"):
            edges = 2 if head == "c" or (head == "m" and len(parts) in (2, 4)) else 1
            if len(parts) == 2 and not re.fullmatch("[i-l]{1,2}", parts[1]):
                edges = 1
            return f"{head}{_matrices(parts[edges:])}_{{{','.join(parts[:edges])}}}"
        if head in ("mu1", "mu2"):
            return rf"\tilde{{\mu}}{_matrices(parts)}_{head[2]}"
        if head in _BLOCKS:
            rows = f"_{{{parts.pop(0)}}}" if head in ("X0", "XH") else ""
            return rf"(\Lambda_{{{_BLOCKS[head]}}}^{{-1}}){_matrices(parts)}{rows}"
        kinds = ("diagonal", "offdiagonal", "symmetric", "antisymmetric")
        kind = parts.pop(0) if parts and parts[0] in kinds else ""
        letter = r"\mu" if head == "mean" else "v"
        return letter + _matrices(parts) + (rf"_{{\mathrm{{{kind[0]}}}}}" if kind else "")

    def given(self, expression: "sympy.Expr") -> str:
        from sympy import latex

        return latex(expression) if expression.is_Atom else f"({latex(expression)})"

    def words(self, text: str) -> str:
        return rf"\text{{{text}}}"

    def power(self, base: str, exponent: Fraction | int) -> str:
        if exponent == Fraction(1, 2):
            return rf"\sqrt{{{base.strip('()')}}}"
        is_raised = "^" in base.rpartition(")")[2]
        return f"({base})^{{{exponent}}}" if is_raised else f"{base}^{{{exponent}}}"

    def quotient(self, above: list[str], below: list[str], parameters: list[str]) -> str:
        top, bottom = " ".join(above), " ".join(below)
        # TeX breaks no line inside a fraction or inside braces.
        if len(top) > _LONGEST_UNBROKEN:
            top = rf"\frac{{1}}{{{_bare(bottom)}}} {top}" if below else top
        elif below:
            top = rf"\frac{{{_bare(top) or 1}}}{{{_bare(bottom)}}}"
        elif "(" in top:
            top = f"{{{top}}}"
        return r"\, ".join(filter(None, [top, *parameters])) or "1"


TEXT, LATEX = Style(), LatexStyle()


def latex_document(paragraphs: Iterable[str]) -> str:
    """A whole document, in which TeX breaks each formula between its terms."""
    preamble = [
        r"\documentclass[a4paper]{article}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\usepackage{amsmath}",
        r"\begin{document}",
        r"\raggedright\everymath{\displaystyle}\everypar{\hangindent=2em}",
        r"\setlength{\parskip}{3ex}\setlength{\lineskip}{1.2ex}\setlength{\lineskiplimit}{1.2ex}",
    ]
    # TeX reads a line at a time into a buffer of fixed size.
    body = "\n\n".join(paragraph.replace(" + ", "\n+ ") for paragraph in paragraphs)
    return "\n".join([*preamble, "", body, "", r"\end{document}", ""])


def _bare(product: str) -> str:
    """Without parentheses that enclose all of it."""
    return re.sub(r"^\(([^()]*)\)$", r"\1", product)


def _matrices(names: Sequence[str]) -> str:
    return rf"^{{\mathrm{{{','.join(names)}}}}}" if names else ""


def _signed(terms: Iterable[tuple[bool, str]], separator: str = " ") -> str:
    text = separator.join(f"{'-' if negative else '+'} {term}" for negative, term in terms)
    return text[:1].strip("+") + text[2:] or "0"


@cache
def _parameter(style: Style, parameter: Parameter, power: int) -> str:
    base = style.name(parameter) if isinstance(parameter, str) else style.given(parameter)
    return style.power(base, power) if power > 1 else base


@cache
def _factor(style: Style, factor: Factor, halves: int | Fraction) -> str:
    monomials = []
    for coefficient, sizes in factor:
        parts = [str(abs(coefficient))] * (abs(coefficient) != 1 or not sizes)
        parts += [_parameter(style, size, power) for size, power in sizes]
        monomials.append((coefficient < 0, style.times.join(parts)))
    base = f"({_signed(monomials)})" if len(monomials) > 1 else monomials[0][1]
    return base if halves == 2 else style.power(base, Fraction(halves, 2))
