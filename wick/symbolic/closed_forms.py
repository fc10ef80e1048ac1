"""Expectations, connected correlators and series as closed forms in the sizes and parameters."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict, Unpack

from sympy import Expr

from graphinv.errors import InputError
from graphinv.graphs import ObservablesLike, PolynomialLike, Quantity, SpacesLike, Usage, as_spaces
from graphinv.graphs.distinct import in_unrestricted_sums
from graphinv.graphs.notation import checked_names
from graphinv.graphs.selection import require_keywords
from wick.engine import calculations
from wick.engine.calculations import Calculation, closed, one
from wick.model.bases import Basis, basis_named
from wick.model.families import family_named
from wick.symbolic import asymptotics
from wick.symbolic.derivation import derive, theory_of
from wick.symbolic.formula import Formula


class Choices(TypedDict, total=False):
    """The model and its variables. Every closed form takes these; `expectation` explains them."""

    basis: str
    family: str | None
    names: Iterable[str]
    spaces: SpacesLike | None
    zero: object
    keep: object


def expectation(
    observables: ObservablesLike, *, distinct: bool = False, **choices: Unpack[Choices]
) -> Expr | list[Expr]:
    """<O> by Wick's theorem, as a SymPy expression, or a list of them for a list of observables.

    Args:
        observables: An observable, a polynomial or the text of one, or a list of them.
        distinct: Sum over indices that all differ.
        basis: The variables: "representation" (the default), "delta" or "moments".
        family: "general" (the default), "symmetric", "correlation", "five" or "iid".
        names: The matrices of the model, if it has more than the observables use.
        spaces: The space of each axis of each array. By default all axes share one, of size D.
        zero: Variables that are 0. "XH" stands for a whole block, and "mean" for all the means.
        keep: The only variables that are not 0.

    Examples:
        >>> expectation("ii")
        mu1 + mu2*sqrt(D - 1)
        >>> expectation("ij,ji", family="iid")
        D**2*mean**2 + D*variance
        >>> expectation("ij,kj", family="iid", spaces="M(out,in)", zero="mean")
        D_in*D_out*variance
    """
    require_keywords(choices, Choices.__annotations__)
    listed, single = closed(observables)
    found = [formula.expression for formula in formulas(listed, distinct=distinct, **choices)]
    return found[0] if single else found


def series(
    observables: ObservablesLike,
    interaction: PolynomialLike,
    order: int = 1,
    **choices: Unpack[Choices],
) -> list[Expr] | list[list[Expr]]:
    """The coefficients of 1, g, ..., g^order in <O> under the action S + g V.

    That of g^k is (-1)^k / k! times the connected correlator of O with k copies of V.

    Examples:
        >>> series("ij,ij", "ij,ij,ij,ij", order=2, family="iid", zero="mean")
        [D**2*variance, -12*D**2*variance**3, 384*D**2*variance**5]
    """
    listed, single = closed(observables)
    derived = formulas(listed, interaction=one(interaction), order=order, **choices)
    found = [formula.expression for formula in derived]
    return found if single else [found[k : k + order + 1] for k in range(0, len(found), order + 1)]


def formulas(
    observables: ObservablesLike,
    *,
    distinct: bool = False,
    connected: bool = False,
    interaction: PolynomialLike | None = None,
    order: int | None = None,
    **choices: Unpack[Choices],
) -> list[Formula]:
    """As `expectation`, but each is a `Formula`, which prints as text, LaTeX or JSON.

    With `connected` there is one, the `cumulant` of all the observables. With an `interaction`,
    each observable gives one for each coefficient of its `series`.
    """
    (listed, _), V = closed(observables), None if interaction is None else one(interaction)
    if V is None and order is not None:
        raise InputError("an order is that of a series; give an interaction too")
    if V is not None and connected:
        raise InputError("a series is of an expectation; choose one of connected and interaction")
    basis = basis_for(listed if V is None else (*listed, V), choices)
    sums = [in_unrestricted_sums(q, spaces=basis.spaces) if distinct else q for q in listed]
    titles, theory = [_titles([quantity], distinct) for quantity in listed], theory_of(basis)
    if connected:
        titles, calculation = [_titles(listed, distinct)], calculations.cumulant(sums, theory)
    elif V is None:
        calculation = calculations.moments(sums, theory)
    else:
        order = 1 if order is None else order
        calculation = calculations.series(sums, V, order, theory)
        titles = [
            (f"[g**{k}] {text}", rf"[g^{{{k}}}]\, {latex}")
            for text, latex in titles
            for k in range(order + 1)
        ]
    return named_formulas(titles, calculation, basis)


def cumulant(observables: ObservablesLike, **choices: Unpack[Choices]) -> Expr:
    """The connected correlator of some observables, such as <A B> - <A><B> for two.

    Examples:
        >>> cumulant(["ij", "ij"])
        D**2*X0_11
    """
    return formulas(observables, connected=True, **choices)[0].expression


def large_d(
    observables: ObservablesLike,
    *,
    order: int = 0,
    scaling: Mapping[Any, Any] | None = None,
    **choices: Unpack[Choices],
) -> Formula:
    """The expectation of one observable, or the connected correlator of several, at large D.

    `scaling` gives the power of D with which a parameter grows. Unless it says otherwise, mu1
    grows as D and mu2 as sqrt(D), which keeps the mean entries fixed, and covariances are fixed.
    `order` counts the powers of 1/D that are kept below the leading one. Several sizes grow
    together, and for each parameter D is the geometric mean of the sizes of its axes.

    Examples:
        >>> large_d("ij,ji")
        <ij,ji> = D**2*mu1**2 + D**2*X2/2 - D**2*X3/2 + O(D)
        with mu1 -> D*mu1, mu2 -> sqrt(D)*mu2, other parameters fixed
    """
    listed, _ = closed(observables)
    check_expansion(basis_for(listed, choices), order, scaling)
    return formulas(listed, connected=True, **choices)[0].large_d(order, scaling)


def check_expansion(basis: Basis, order: int, scaling: Mapping[Any, Any] | None) -> None:
    """Refuse what `Formula.large_d` would, before the formula is derived."""
    asymptotics.expand([], order)
    asymptotics.rescaled({v.name: v.growth for v in basis.variables}, scaling or {})


def basis_for(listed: Sequence[Quantity], choices: Choices) -> Basis:
    """The variables of the chosen model, on the arrays of these observables."""
    require_keywords(choices, Choices.__annotations__)
    usage, names, keep = Usage.of(listed), choices.get("names"), choices.get("keep")
    others = [] if names is None else checked_names(names)
    declared = as_spaces(choices.get("spaces"), sorted({*usage.ranks, *others}))
    declared.check(usage)
    family = family_named(choices.get("family"))
    whole = basis_named(choices.get("basis", "representation"), family, declared)
    kept = set(range(len(whole.variables))) if keep is None else whole.named(keep)
    return whole.keeping(kept - whole.named(choices.get("zero") or ()))


def named_formulas(
    titles: Iterable[tuple[str, str]], calculation: Calculation, basis: Basis
) -> list[Formula]:
    """Each title is in text and in LaTeX."""
    scaling = {variable.name: variable.growth for variable in basis.variables}
    axes = {variable.name: variable.sizes for variable in basis.variables}
    derived = zip(titles, derive(calculation, basis), strict=True)
    return [Formula(*title, terms, scaling, axes) for title, terms in derived]


def _titles(listed: Sequence[Quantity], distinct: bool = False) -> tuple[str, str]:
    text = f"<{'; '.join(map(str, listed))}>"
    sums = ";\\ ".join(quantity.latex() for quantity in listed)
    if distinct:
        text, sums = f"{text}_distinct", re.sub(r"(\\sum_\{[^}]*)", r"\1\\text{ distinct}", sums)
    connected = "_c" if len(listed) > 1 else ""
    return text + connected, rf"\Big\langle {sums} \Big\rangle{connected}"
