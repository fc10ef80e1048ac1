"""The observables to use when none are chosen."""

from itertools import combinations_with_replacement, product

import numpy as np

from graphinv.contraction.plan import evaluate
from graphinv.contraction.sparse.steps import Structure
from graphinv.ensemble.entrance import Matrices
from graphinv.ensemble.sparse_stacks import SparseStacks, as_any_stacks
from graphinv.graphs import Observable, Spaces, SpacesLike, observable_set, observables
from graphinv.graphs.patterns import patterns

_MOST_PAIRED_VECTORS = 12
_FIRST_LOOK = 200


def default_observables(matrices: Matrices, spaces: SpacesLike | None = None) -> list[Observable]:
    """Observables that suit the matrices.

    Square matrices M get pimo28. One other array gets the connected graphs to degree 4, and several
    arrays every graph to degree 2. Graphs get trees and cycles, less any that is zero on them all.
    """
    graphs = as_any_stacks(matrices, spaces=spaces)
    known = graphs.spaces
    if not isinstance(graphs, SparseStacks):
        return _for_spaces(known)
    from graphinv.contraction.sparse.matrices import structure_of  # It loads Numba.

    name, *others = sorted(known, key=lambda name: -len(known[name]))
    if name in graphs and len(known.spaces) == 1 and all(len(known[n]) == 1 for n in others):
        chosen = _for_graphs(name, others, structure_of(graphs[name].blocks))
    else:
        chosen = _for_spaces(known)
    return chosen if graphs.n == 1 else _not_vanishing(chosen, graphs)


def _for_spaces(spaces: Spaces) -> list[Observable]:
    if tuple(spaces) == ("M",) and len(spaces["M"]) == 2 and len(spaces.spaces) == 1:
        return observable_set("pimo28")
    if len(spaces) == 1 and not spaces.is_default:
        return observables(max_degree=4, connected=True, spaces=spaces)
    return observables(max_degree=2, spaces=spaces)


def _for_graphs(name: str, vectors: list[str], structure: Structure) -> list[Observable]:
    if structure.symmetric:
        shapes = patterns("trees", max_vertices=5) + patterns("cycles", max_vertices=6)
    else:
        shapes = patterns(max_vertices=3, directed=True) + patterns("cycles", 4, directed=True)
    if not structure.binary:
        shapes += [Observable("ij,ij")]
    if not structure.hollow:
        shapes += [Observable("ii"), Observable("ii,ij")]
    texts = [text for v in vectors for text in (f"{v}_i", f"{v}_i {name}_ij")]
    if len(vectors) <= _MOST_PAIRED_VECTORS:
        either_way = combinations_with_replacement(vectors, 2)
        pairs = either_way if structure.symmetric else product(vectors, vectors)
        texts += [f"{v}_i {name}_ij {w}_j" for v, w in pairs]
    named = [Observable.from_edges((i, j, name) for i, j, _ in shape.edges) for shape in shapes]
    return named + [Observable(text) for text in texts]


def _not_vanishing(chosen: list[Observable], graphs: SparseStacks) -> list[Observable]:
    """A few graphs settle most observables, so that little is evaluated twice."""
    zeros = chosen
    for count in sorted({min(_FIRST_LOOK, graphs.n), graphs.n}):
        seen = evaluate(zeros, graphs.take(np.arange(count))).any(axis=0) if zeros else []
        zeros = [observable for observable, found in zip(zeros, seen, strict=True) if not found]
    return [observable for observable in chosen if observable not in zeros] or chosen
