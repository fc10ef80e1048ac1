"""Wick's theorem with the work shown: each kind of contraction, and what it contributes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

from graphinv._support.progress import track
from graphinv.errors import LimitError
from graphinv.graphs import Observable
from graphinv.graphs.canonical import Edge, canonical_parts
from graphinv.graphs.notation import LETTERS
from wick.symbolic.closed_forms import basis_for
from wick.symbolic.derivation import derive
from wick.symbolic.formula import Formula

MAX_DEGREE = 10

Groups = tuple[tuple[int, ...], ...]
"""The numbers of the edges, alone for a mean and in twos for a covariance."""


class Contraction(NamedTuple):
    """A way of pairing factors, how many pairings are like it, and the value of one of them."""

    groups: Groups
    multiplicity: int
    contribution: Formula


def contractions(
    observable: Observable | str,
    *,
    basis: str = "representation",
    family: str = "general",
    names: Iterable[str] = (),
) -> list[Contraction]:
    """The inequivalent contractions. <O> is the sum of multiplicity times contribution.

    Examples:
        >>> for step in contractions("ij,jk,ki", family="iid"):
        ...     print(step.multiplicity, "like", step.contribution)
        1 like <M_ij> <M_jk> <M_ki> = D**3*mean**3
        3 like <M_ij> <M_jk M_ki>_c = D*mean*variance
    """
    observable = Observable(observable)
    if observable.degree > MAX_DEGREE:
        raise LimitError(
            f"contractions are listed up to degree {MAX_DEGREE}, not {observable.degree}"
        )
    edges = observable.edges
    examples: dict[Any, Groups] = {}
    counts: Counter[Any] = Counter()
    with track("Sorting contractions") as advance:
        for groups in _pairings(tuple(range(len(edges)))):
            kind = _kind(edges, groups)
            examples.setdefault(kind, groups)
            counts[kind] += 1
            advance(1)
    kinds = sorted(examples, key=lambda kind: -len(examples[kind]))

    # Tagging each pair's matrices with its number leaves the engine only that one pairing.
    chosen = basis_for([observable], basis, family, names)
    aliases = {
        (tuple((name, tag) for name in key[0]), key[1]): key
        for key, tag in product(chosen.couplings, range(len(edges) // 2 + 1))
        if (tag == 0) == (len(key[0]) == 1)
    }
    derived = derive([[(1, [_tagged(edges, examples[kind])])] for kind in kinds], chosen, aliases)
    return [
        Contraction(examples[kind], counts[kind], Formula(*_titles(edges, examples[kind]), terms))
        for kind, terms in zip(kinds, derived, strict=True)
    ]


def _pairings(edges: tuple[int, ...]) -> Iterator[Groups]:
    if not edges:
        yield ()
        return
    first, rest = edges[0], edges[1:]
    for groups in _pairings(rest):
        yield ((first,), *groups)
    for place, partner in enumerate(rest):
        for groups in _pairings(rest[:place] + rest[place + 1 :]):
            yield ((first, partner), *groups)


def _kind(edges: tuple[Edge, ...], groups: Groups) -> Any:
    """The canonical form of the graph with a vertex on each edge, and the paired ones linked."""
    arcs: list[tuple[Any, Any, str]] = []
    for number, (row, column, name) in enumerate(edges):
        arcs += [(row, ("edge", number), name), (("edge", number), column, name)]
    for group in groups:
        arcs += [(("edge", a), ("edge", b), "") for a, b in product(group, repeat=2) if a != b]
    return canonical_parts(arcs)


def _tagged(edges: tuple[Edge, ...], groups: Groups) -> tuple[tuple[int, int, Any], ...]:
    pairs = [group for group in groups if len(group) == 2]
    tags = {edge: tag for tag, pair in enumerate(pairs, 1) for edge in pair}
    return tuple((i, j, (name, tags.get(e, 0))) for e, (i, j, name) in enumerate(edges))


def _titles(edges: tuple[Edge, ...], groups: Groups) -> tuple[str, str]:
    def written(factor: str, opening: str, closing: str) -> str:
        factors = [factor.format(name, LETTERS[i] + LETTERS[j]) for i, j, name in edges]
        return " ".join(
            opening + " ".join(factors[e] for e in group) + closing + "_c" * (len(group) - 1)
            for group in groups
        )

    return written("{}_{}", "<", ">"), r"\sum " + written("{}_{{{}}}", r"\langle ", r"\rangle")
