"""Closed forms as SymPy expressions."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache, cmp_to_key
from typing import Any

import sympy
from sympy import Add, Basic, Mul, Rational, Symbol

from wick.model.families import GENERAL, parameters
from wick.symbolic.derivation import Factor, Term
from wick.symbolic.writing import LATEX


class Symbols(dict[str, Symbol]):
    """D and the 13 parameters, by name. The name of any other parameter gives its symbol too."""

    def __missing__(self, name: str) -> Symbol:
        return Symbol(name)

    def __getattr__(self, name: str) -> Symbol:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]


symbols = Symbols(
    {name: Symbol(name) for name in ["D", *(p.name for p in parameters(GENERAL, ("M",)))]}
)


def latex(expression: sympy.Expr) -> str:
    r"""Any expression in the parameters, in the notation of the literature.

    Examples:
        >>> print(latex(symbols["mu1"] * symbols["X2"]))
        {(\Lambda_{V_2}^{-1})} {\tilde{\mu}_1}
    """
    heads = ("a_", "c_", "m_", "mu1", "mu2", "X0_", "XH_", "X2", "X3", "mean", "variance")
    named = [symbol for symbol in expression.free_symbols if symbol.name.startswith(heads)]
    return sympy.latex(expression, symbol_names={s: f"{{{LATEX.name(s.name)}}}" for s in named})


def expressions(formulas: Sequence[Sequence[Term]]) -> list[sympy.Expr]:
    """The sum of each list of terms.

    The terms are collected already, so all that `Add` and `Mul` would do is sort them, slowly.
    Ranking the few distinct factors once gives the same order.
    """
    factors = {term: _factors(term) for terms in formulas for term in terms}
    distinct = {factor for listed in factors.values() for factor in listed}
    rank = {f: place for place, f in enumerate(sorted(distinct, key=cmp_to_key(Basic.compare)))}
    built: dict[Term, tuple[Any, sympy.Expr]] = {}
    for term, listed in factors.items():
        listed.sort(key=lambda factor: (not factor.is_Number, rank[factor]))
        built[term] = (len(listed), [rank[f] for f in listed]), Mul(*listed, evaluate=False)
    sums = []
    for terms in formulas:
        products = [product for _, product in sorted(map(built.__getitem__, terms), key=_key)]
        is_regular = all(product.is_Mul for product in products) and all(t.powers for t in terms)
        sums.append(Add(*products, evaluate=not is_regular))
    return sums


def _key(pair: tuple[Any, sympy.Expr]) -> Any:
    return pair[0]


def _factors(term: Term) -> list[sympy.Expr]:
    listed = [_power_in_D(*factor) for factor in term.factors]
    listed += [_power_of(*power) for power in term.powers]
    return listed if term.constant == 1 else [*listed, _number(term.constant)]


@cache
def _number(value: Fraction) -> sympy.Expr:
    return Rational(value.numerator, value.denominator)


@cache
def _power_of(name: str, power: int) -> sympy.Expr:
    return symbols[name] ** power


@cache
def _power_in_D(factor: Factor, halves: int | Fraction) -> sympy.Expr:
    polynomial = Add(*(c * symbols["D"] ** degree for degree, c in enumerate(factor)))
    return polynomial ** _number(Fraction(halves, 2))
