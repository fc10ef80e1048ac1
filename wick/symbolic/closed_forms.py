"""Expectations and connected correlators as closed forms in D and the parameters."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from math import factorial
from operator import mul
from typing import TYPE_CHECKING, Any

from graphinv.errors import InputError, LimitError
from graphinv.graphs import Observable, ObservablesLike, as_observables
from graphinv.graphs.partitions import block_count, partitions
from wick.distinct import combinations
from wick.model.families import family_named, sorted_names
from wick.symbolic import asymptotics
from wick.symbolic.bases import Basis, basis_named
from wick.symbolic.derivation import derive
from wick.symbolic.formula import Formula

if TYPE_CHECKING:
    import sympy

MAX_CUMULANT = 8


def expectation(
    observables: ObservablesLike,
    *,
    basis: str = "representation",
    family: str = "general",
    distinct: bool = False,
    names: Iterable[str] = (),
) -> Any:
    """<O> by Wick's theorem, as a SymPy expression, or a list of them for a list of observables.

    Args:
        observables: An observable or its text, or a list of them.
        basis: The variables: "representation", "delta" or "moments".
        family: "general", "symmetric", "correlation", "five" or "iid".
        distinct: Sum over indices that all differ.
        names: The matrices of the model, if it has more than the observables use.

    Examples:
        >>> expectation("ii")
        mu1 + mu2*sqrt(D - 1)
        >>> expectation("ij,ji", family="iid")
        D**2*mean**2 + D*variance
    """
    from wick.symbolic.expressions import expressions

    listed, single = as_observables(observables)
    derived = formulas(listed, basis=basis, family=family, distinct=distinct, names=names)
    found = expressions([formula.terms for formula in derived])
    return found[0] if single else found


def formulas(
    observables: ObservablesLike,
    *,
    basis: str = "representation",
    family: str = "general",
    distinct: bool = False,
    names: Iterable[str] = (),
) -> list[Formula]:
    """As `expectation`, but each is a `Formula`, which prints as text, LaTeX or JSON."""
    listed, _ = as_observables(observables)
    sums = [
        [(weight, [graph.edges]) for graph, weight in terms.items()]
        for terms in combinations(listed, distinct)
    ]
    derived = derive(sums, basis_for(listed, basis, family, names))
    titles = (_titles([observable], distinct) for observable in listed)
    return [Formula(*title, terms) for title, terms in zip(titles, derived, strict=True)]


def cumulant(
    observables: ObservablesLike,
    *,
    basis: str = "representation",
    family: str = "general",
    names: Iterable[str] = (),
) -> sympy.Expr:
    """The connected correlator of some observables, such as <A B> - <A><B> for two.

    Examples:
        >>> cumulant(["ij", "ij"])
        D**2*X0_11
    """
    return connected_formula(observables, basis=basis, family=family, names=names).expression


def connected_formula(
    observables: ObservablesLike,
    *,
    basis: str = "representation",
    family: str = "general",
    names: Iterable[str] = (),
) -> Formula:
    """The sum over partitions into b blocks of (-1)^(b-1) (b-1)! times the blocks' expectations."""
    listed, _ = as_observables(observables)
    if not listed:
        raise InputError("a connected correlator needs at least one observable")
    if len(listed) > MAX_CUMULANT:
        raise LimitError(f"a connected correlator takes at most {MAX_CUMULANT} observables")
    combination = []
    for partition in partitions(len(listed)):
        count = block_count(partition)
        blocks = [
            [o for o, b in zip(listed, partition, strict=True) if b == k] for k in range(count)
        ]
        products = [reduce(mul, block).edges for block in blocks]
        combination.append(((-1) ** (count - 1) * factorial(count - 1), products))
    (terms,) = derive([combination], basis_for(listed, basis, family, names))
    return Formula(*_titles(listed), terms)


def large_d(
    observables: ObservablesLike,
    *,
    order: int = 0,
    scaling: Mapping[Any, Any] | None = None,
    basis: str = "representation",
    family: str = "general",
    names: Iterable[str] = (),
) -> Formula:
    """The expectation of one observable, or the connected correlator of several, at large D.

    `scaling` gives the power of D with which a parameter grows. Unless it says otherwise, mu1
    grows as D and mu2 as sqrt(D), which keeps the mean entries fixed, and covariances are fixed.
    `order` counts the powers of 1/D that are kept below the leading one.

    Examples:
        >>> large_d("ij,ji")
        <ij,ji> = D**2*mu1**2 + D**2*X2/2 - D**2*X3/2 + O(D)
        with mu1 -> D*mu1, mu2 -> sqrt(D)*mu2, other parameters fixed
    """
    listed, _ = as_observables(observables)
    names = sorted_names(names) if names else ()
    powers = asymptotics.scaling_of(basis_for(listed, basis, family, names), scaling)
    formula = connected_formula(listed, basis=basis, family=family, names=names)
    return asymptotics.expand(formula, order, powers)


def basis_for(listed: Sequence[Observable], basis: str, family: str, names: Iterable[str]) -> Basis:
    used = {name for observable in listed for name in observable.names}
    used |= set(sorted_names(names) if names else ())
    return basis_named(basis, family_named(family), sorted_names(used or "M"))


def _titles(listed: Sequence[Observable], distinct: bool = False) -> tuple[str, str]:
    text = f"<{'; '.join(map(str, listed))}>"
    sums = ";\\ ".join(observable.latex() for observable in listed)
    if distinct:
        text, sums = f"{text}_distinct", sums.replace("}", r"\text{ distinct}}", 1)
    connected = "_c" if len(listed) > 1 else ""
    return text + connected, rf"\Big\langle {sums} \Big\rangle{connected}"
