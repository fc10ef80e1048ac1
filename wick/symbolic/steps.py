"""Wick's theorem with the work shown: each kind of contraction, and what it contributes."""

from collections import defaultdict
from dataclasses import replace
from itertools import product
from typing import NamedTuple, Unpack

from graphinv._support.progress import track
from graphinv.errors import LimitError
from graphinv.graphs import ONE, Observable, PolynomialLike, Spaces, array_name, is_vector
from graphinv.graphs.canonical import LooseEdge, Part, canonical_parts
from graphinv.graphs.notation import LETTERS, Coefficient
from wick import theorem
from wick.engine.calculations import moments, one
from wick.model.bases import Basis
from wick.symbolic.closed_forms import Choices, basis_for, named_formulas
from wick.symbolic.derivation import theory_of
from wick.symbolic.formula import Formula

MAX_DEGREE = 10

Groups = tuple[theorem.Edges, ...]
"""The numbers of the edges, alone for a mean and in twos for a covariance."""


class Contraction(NamedTuple):
    """A way of pairing factors, how many pairings are like it, and the value of one of them."""

    groups: Groups
    multiplicity: int
    contribution: Formula


def contractions(observable: PolynomialLike, **choices: Unpack[Choices]) -> list[Contraction]:
    """The inequivalent contractions. <O> is the sum of multiplicity times contribution.

    Examples:
        >>> for step in contractions("ij,jk,ki", family="iid"):
        ...     print(step.multiplicity, "like", step.contribution)
        1 like <M_ij> <M_jk> <M_ki> = D**3*mean**3
        3 like <M_ij> <M_jk M_ki>_c = D*mean*variance
    """
    quantity = one(observable)
    if quantity.degree > MAX_DEGREE:
        raise LimitError(
            f"contractions are listed up to degree {MAX_DEGREE}, not {quantity.degree}"
        )
    basis = _tagged_basis(basis_for([quantity], choices), quantity.degree // 2)
    kinds = [(g, c, alike) for g, c in quantity.terms.items() for alike in _kinds(g)]
    titles = [_titles(graph, c, alike[0]) for graph, c, alike in kinds]
    values = moments([_tagged(graph, alike[0]) * c for graph, c, alike in kinds], theory_of(basis))
    return [
        Contraction(alike[0], len(alike), formula)
        for (_, _, alike), formula in zip(kinds, named_formulas(titles, values, basis), strict=True)
    ]


def _kinds(graph: Observable) -> list[list[Groups]]:
    """The pairings, sorted by the graph that has a vertex on each edge and links the paired."""
    halves: list[LooseEdge] = []
    for number, (row, column, colour) in enumerate(graph.edges):
        halves += [(row, ~number, colour), (~number, column, colour)]
    kinds: dict[tuple[Part, ...], list[Groups]] = defaultdict(list)
    with track("Sorting contractions") as advance:
        for groups in theorem.pairings(tuple(range(graph.degree))):
            links = [(~a, ~b, "") for g in groups for a, b in product(g, repeat=2) if a != b]
            kinds[canonical_parts(halves + links)].append(groups)
            advance(1)
    return sorted(kinds.values(), key=lambda alike: -len(alike[0]))


def _tag(colour: str, pair: int) -> str:
    """Giving each pair, and the means, arrays of their own leaves the engine only one pairing."""
    return f"pair{pair}of{colour}"


def _tagged(graph: Observable, groups: Groups) -> Observable:
    pairs = [group for group in groups if len(group) == 2]
    tags = {edge: tag for tag, pair in enumerate(pairs, 1) for edge in pair}
    edges = ((i, j, _tag(c, tags.get(e, 0))) for e, (i, j, c) in enumerate(graph.edges))
    return Observable.from_parts(canonical_parts(edges))


def _tagged_basis(basis: Basis, pairs: int) -> Basis:
    spaces = {_tag(x, tag): axes for x, axes in basis.spaces.items() for tag in range(pairs + 1)}
    couplings = {
        (tuple(_tag(colour, tag) for colour in colours), deltas): polynomial
        for (colours, deltas), polynomial in basis.couplings.items()
        for tag in ([0] if len(colours) == 1 else range(1, pairs + 1))
    }
    return replace(basis, spaces=Spaces(spaces), couplings=couplings)


def _titles(graph: Observable, coefficient: Coefficient, groups: Groups) -> tuple[str, str]:
    factors = [
        (array_name(colour), LETTERS[i] if is_vector(colour) else LETTERS[i] + LETTERS[j])
        for i, j, colour in graph.edges
    ]

    def written(factor: str, mean: str, pair: str) -> str:
        words = [factor.format(*each) for each in factors]
        return " ".join((mean, pair)[len(g) - 1].format(*(words[e] for e in g)) for g in groups)

    text = written("{}_{}", "<{}>", "<{} {}>_c")
    latex = written("{}_{{{}}}", r"\langle {}\rangle", r"\langle {} {}\rangle_c")
    latex = latex and rf"\sum {latex}"
    if coefficient == 1 and groups:
        return text, latex
    constant = ONE * coefficient
    return f"({constant}) {text}".strip(), f"({constant.latex()}) {latex}"
