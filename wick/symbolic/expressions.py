"""Closed forms as SymPy expressions."""

from collections.abc import Collection, Sequence
from fractions import Fraction
from functools import cache, cmp_to_key, reduce

import sympy
from flint import fmpz_mpoly_ctx
from sympy import Add, Basic, Mul, Rational, Symbol

from graphinv.graphs import Spaces
from wick.model.families import GENERAL
from wick.model.parameters import parameters
from wick.symbolic.terms import Factor, Monomial, Parameter, Term, factored
from wick.symbolic.writing import LATEX


class Symbols(dict[str, Symbol]):
    """D and the 13 parameters, by name. Any other size or parameter gives its symbol too."""

    def __missing__(self, name: str) -> Symbol:
        return Symbol(name)

    def __getattr__(self, name: str) -> Symbol:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]


symbols = Symbols(
    {name: Symbol(name) for name in ["D", *(p.name for p in parameters(GENERAL, Spaces.square()))]}
)


def latex(expression: sympy.Expr) -> str:
    r"""Any expression in the parameters, in the notation of the literature.

    Examples:
        >>> print(latex(symbols["mu1"] * symbols["X2"]))
        {(\Lambda_{V_2}^{-1})} {\tilde{\mu}_1}
    """
    heads = ("D_", "a_", "c_", "m_", "mu1", "mu2", "X0_", "XH", "X2", "X3", "mean", "variance")
    named = [symbol for symbol in expression.free_symbols if symbol.name.startswith(heads)]
    return sympy.latex(expression, symbol_names={s: f"{{{LATEX.name(s.name)}}}" for s in named})


def expressions(formulas: Sequence[Sequence[Term]]) -> list[sympy.Expr]:
    """The sum of each list of terms.

    The terms are collected already, so all that `Add` and `Mul` would do is sort them, slowly.
    Ranking the few distinct factors once gives the same order.
    """
    # Terms that recur are one object, and hashing their fractions would take longer than the rest.
    shared = {id(term): term for terms in formulas for term in terms}
    factors = {key: _factors(term) for key, term in shared.items()}
    distinct = {factor for listed in factors.values() for factor in listed}
    rank = {f: place for place, f in enumerate(sorted(distinct, key=cmp_to_key(Basic.compare)))}
    for listed in factors.values():
        listed.sort(key=lambda factor: (not factor.is_Number, rank[factor]))
    order = {key: (len(listed), [rank[f] for f in listed]) for key, listed in factors.items()}
    products = {key: Mul(*listed, evaluate=False) for key, listed in factors.items()}

    def total(terms: Sequence[Term]) -> sympy.Expr:
        keys = sorted(map(id, terms), key=order.__getitem__)
        if all(t.powers and all(isinstance(name, str) for name, _ in t.powers) for t in terms):
            return Add(*(products[key] for key in keys), evaluate=False)
        return Add(*(Mul(*factors[key]) for key in keys))

    return list(map(total, formulas))


def terms_of(expression: sympy.Expr, sizes: tuple[str, ...], names: Collection[str]) -> list[Term]:
    """A coefficient as a sum of terms, in which the sizes and the parameters are recognised."""
    expression = sympy.sympify(expression, strict=True)
    base, exponent = expression.as_base_exp()
    if expression.is_Rational or expression.is_Float:
        return [Term(Fraction(str(expression)))]
    if (2 * exponent).is_Integer and (found := _in_sizes(base, sizes)):
        content = Rational(found.constant) ** exponent
        factors = tuple((factor, int(halves * exponent)) for factor, halves in found.factors)
        if found.factors and (exponent.is_Integer or found.constant > 0):
            return [Term(Fraction(1), factors).times(t) for t in terms_of(content, sizes, names)]
    if expression.is_Add:
        return [term for part in expression.args for term in terms_of(part, sizes, names)]
    if expression.is_Mul or (base.is_Add and exponent.is_Integer and exponent > 0):
        parts = expression.args if expression.is_Mul else [base] * exponent
        sums = (terms_of(part, sizes, names) for part in parts)
        return reduce(lambda left, right: [a.times(b) for a in left for b in right], sums)
    if not exponent.is_Integer:
        base, exponent = expression, 1
    name = base.name if base.is_Symbol and base.name in names else base
    return [Term(Fraction(1), (), ((name, int(exponent)),))]


def _in_sizes(expression: sympy.Expr, sizes: tuple[str, ...]) -> Term | None:
    """A polynomial in the sizes with whole coefficients, factored. None for anything else."""
    used = {symbol.name: symbol for symbol in expression.free_symbols}
    if not used or used.keys() - set(sizes):
        return None
    polynomial = expression.as_poly(*(used.get(size, symbols[size]) for size in sizes))
    if polynomial is None or not polynomial.domain.is_ZZ:
        return None
    whole = {powers: int(coefficient) for powers, coefficient in polynomial.terms()}
    return factored(fmpz_mpoly_ctx.get(sizes, "lex").from_dict(whole))


def _factors(term: Term) -> list[sympy.Expr]:
    listed = [_power_in_sizes(*factor) for factor in term.factors]
    listed += [_power_of(*power) for power in term.powers]
    return listed if term.constant == 1 else [*listed, Rational(*term.constant.as_integer_ratio())]


@cache
def _power_of(parameter: Parameter, power: int) -> sympy.Expr:
    return (symbols[parameter] if isinstance(parameter, str) else parameter) ** power


@cache
def _power_in_sizes(factor: Factor, halves: int | Fraction) -> sympy.Expr:
    return Add(*(_monomial(*part) for part in factor)) ** Rational(halves, 2)


@cache
def _monomial(coefficient: int, sizes: Monomial) -> sympy.Expr:
    return Mul(coefficient, *(_power_of(*size) for size in sizes))
