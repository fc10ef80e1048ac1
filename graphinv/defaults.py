"""The observables to use when none are chosen."""

from itertools import combinations_with_replacement, product

import numpy as np

from graphinv.contraction.plan import evaluate
from graphinv.contraction.sparse.steps import Structure
from graphinv.ensemble.entrance import Matrices, as_stacks
from graphinv.ensemble.sparse import is_sparse
from graphinv.ensemble.sparse_stacks import SparseStacks, as_sparse_stacks
from graphinv.errors import InputError
from graphinv.graphs import Observable, Spaces, SpacesLike, observable_set, observables
from graphinv.graphs.patterns import patterns
from graphinv.graphs.spaces import DEFAULT_SPACE, RECTANGLE, how_to_declare

_MOST_PAIRED_VECTORS = 12
_FIRST_LOOK = 200


def spaces_of(matrices: Matrices, spaces: SpacesLike | None = None) -> Spaces:
    """The declared spaces, or those that the arrays have. A graph's vectors are on its nodes."""
    if not is_sparse(matrices):
        return as_stacks(matrices, spaces=spaces).spaces
    if spaces is not None:
        return Spaces(spaces)
    graphs = as_sparse_stacks(matrices)
    sides = [lengths for array in graphs.values() for lengths in array.shapes.T]
    square = all((lengths == sides[0]).all() for lengths in sides)
    if not square and len(graphs) > 1:
        shapes = {n: tuple(graphs[n].shapes[0, :rank]) for n, rank in graphs.ranks.items()}
        raise InputError(f"these arrays are not all square; {how_to_declare(shapes)}")
    axes = (DEFAULT_SPACE,) * 2 if square else RECTANGLE
    return Spaces({name: axes[:rank] for name, rank in graphs.ranks.items()})


def default_observables(matrices: Matrices, spaces: SpacesLike | None = None) -> list[Observable]:
    """Observables that suit the matrices.

    Square matrices M get pimo28. One other array gets the connected graphs to degree 4, and several
    arrays every graph to degree 2. Graphs get trees and cycles, less any that is zero on them all.
    """
    if not is_sparse(matrices):
        return _for_spaces(spaces_of(matrices, spaces))
    from graphinv.contraction.sparse.matrices import structure_of  # It loads Numba.

    graphs = as_sparse_stacks(matrices)
    known = spaces_of(graphs, spaces)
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
    shapes += map(Observable, ["ij,ij"] * (not structure.binary))
    shapes += map(Observable, ["ii", "ii,ij"] * (not structure.hollow))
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
