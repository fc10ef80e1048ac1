"""Closed forms as text and as LaTeX.

SymPy writes each distinct factor once. For whole formulas its printers take many times longer
than the derivation, and their LaTeX does not break across lines.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import sympy
from sympy import Expr, Mul, Symbol

from graphinv.graphs import Spaces
from wick.model.families import GENERAL
from wick.model.parameters import parameters

_LONGEST_UNBROKEN = 70
_BLOCKS = {"X0": "V_0", "XH": "V_H", "X2": "V_2", "X3": "V_3", "XHH": r"V_H \otimes V_H"}
_KINDS = ("diagonal", "offdiagonal", "symmetric", "antisymmetric")


class Symbols(dict[str, Symbol]):
    """D and the 13 parameters, by name. Any other size or parameter gives its symbol too."""

    def __missing__(self, name: str) -> Symbol:
        return Symbol(name)


symbols = Symbols(D=Symbol("D"))
symbols.update((p.name, Symbol(p.name)) for p in parameters(GENERAL, Spaces.square()))


def is_size(symbol: Symbol) -> bool:
    return symbol.name.partition("_")[0] == "D"


def split(term: Expr) -> tuple[list[Expr], list[Expr]]:
    """The factors of a term that have only numbers and sizes, and those that have parameters."""
    factors = sorted(Mul.make_args(term), key=_rank)
    return [f for f in factors if not _rank(f)[0]], [f for f in factors if _rank(f)[0]]


@cache
def _rank(factor: Expr) -> tuple[bool, int, str]:
    """Numbers, D, D - 1, D - 2, longer polynomials, and then the parameters."""
    base, _ = factor.as_base_exp()
    return not all(map(is_size, factor.free_symbols)), len(base.args), str(base).lower()


def latex(expression: Expr) -> str:
    r"""Any expression in the parameters, in the notation of the literature.

    Examples:
        >>> print(latex(symbols["mu1"] * symbols["X2"]))
        (\Lambda_{V_2}^{-1}) \tilde{\mu}_1
    """
    names = {symbol: _latex_name(symbol) for symbol in expression.free_symbols}
    return sympy.latex(expression, symbol_names=names, parenthesize_super=False)


def _latex_name(symbol: Symbol) -> str:
    head, *parts = symbol.name.split("_")
    if head == "D" and parts:
        return rf"D_{{\mathrm{{{parts[0]}}}}}"
    if head in ("a", "c", "m") and parts:
        edges = 2 if head == "c" or (head == "m" and len(parts) in (2, 4)) else 1
        if len(parts) == 2 and not re.fullmatch("[i-l]{1,2}", parts[1]):
            edges = 1
        return f"{head}{_matrices(parts[edges:])}_{{{','.join(parts[:edges])}}}"
    if head in ("mu1", "mu2"):
        apart = "{}" if parts else ""  # Or TeX would take a power for a second superscript.
        return rf"\tilde{{\mu}}{apart}{_matrices(parts)}_{head[2]}"
    if head in _BLOCKS:
        rows = f"_{{{parts.pop(0)}}}" if head in ("X0", "XH") and parts else ""
        return rf"(\Lambda_{{{_BLOCKS[head]}}}^{{-1}}){_matrices(parts)}{rows}"
    if head in ("mean", "variance"):
        kind = rf"_{{\mathrm{{{parts.pop(0)[0]}}}}}" if parts and parts[0] in _KINDS else ""
        return (r"\mu" if head == "mean" else "v") + _matrices(parts) + kind
    return sympy.latex(symbol)


def _matrices(names: Sequence[str]) -> str:
    return rf"^{{\mathrm{{{','.join(names)}}}}}" if names else ""


class Style(NamedTuple):
    """How to write a factor, and a term from its numerator, denominator and parameters."""

    factor: Callable[[Expr], str]
    quotient: Callable[[list[str], list[str], list[str]], str]

    def sum(self, terms: Iterable[Expr], separator: str = " ") -> str:
        text = separator.join(_signed(self, term) for term in terms)
        return text[:1].strip("+") + text[2:] or "0"


@cache
def _written(style: Style, factor: Expr) -> tuple[bool, str]:
    """Whether a factor divides, and its text on that side of the line."""
    divides = bool(factor.as_base_exp()[1].is_negative)
    factor = 1 / factor if divides else factor
    return divides, f"({style.factor(factor)})" if factor.is_Add else style.factor(factor)


@lru_cache(maxsize=1 << 16)
def _signed(style: Style, term: Expr) -> str:
    constant = term.as_coeff_Mul()[0]
    above, below = ([str(n)] if n != 1 else [] for n in (abs(constant.p), constant.q))
    variables: list[str] = []
    for factors, side in zip(split(term), (above, variables), strict=True):
        for divides, text in (_written(style, f) for f in factors if not f.is_Rational):
            (below if divides else side).append(text)
    return ("- " if constant.p < 0 else "+ ") + style.quotient(above, below, variables)


def _text_quotient(above: list[str], below: list[str], variables: list[str]) -> str:
    top, bottom = "*".join(above + variables) or "1", "*".join(below)
    if not below:
        return top
    return f"{top}/{bottom}" if len(below) == 1 else f"{top}/({bottom})"


def _latex_factor(factor: Expr) -> str:
    """TeX breaks no line between delimiters that grow."""
    return latex(factor).replace(r"\left(", "(").replace(r"\right)", ")")


def _latex_quotient(above: list[str], below: list[str], variables: list[str]) -> str:
    top, bottom = " ".join(above), " ".join(below)
    # Nor does it inside a fraction or inside braces.
    if len(top) > _LONGEST_UNBROKEN:
        top = rf"\frac{{1}}{{{_bare(bottom)}}} {top}" if below else top
    elif below:
        top = rf"\frac{{{_bare(top) or 1}}}{{{_bare(bottom)}}}"
    elif "(" in top:
        top = f"{{{top}}}"
    return r"\, ".join(filter(None, [top, *variables])) or "1"


TEXT, LATEX = Style(str, _text_quotient), Style(_latex_factor, _latex_quotient)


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
