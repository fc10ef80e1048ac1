"""Hypothesis strategies for graphs and matrices, to test a property of your own.

Needs the extra ``graphinv[testing]``.
"""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as st_numpy
from numpy.typing import NDArray

from graphinv.graphs import FREE, Observable, SpacesLike, as_spaces, vector_colour


@st.composite
def graphs(
    draw: st.DrawFn,
    max_degree: int = 5,
    *,
    min_degree: int = 1,
    names: Sequence[str] = (),
    max_vertices: int | None = None,
    spaces: SpacesLike | None = None,
    free: bool = False,
) -> Observable:
    """Observables with loops, parallel edges and several components, and a free index if asked.

    Their factors are `names`: by default those of `spaces`, or M. `max_vertices` is for each space.
    """
    declared = as_spaces(spaces, names).only(names)
    degree = draw(st.integers(min_degree, max_degree))
    index = st.integers(0, draw(st.integers(1, min(max_vertices or 2 * degree, 2 * degree))) - 1)
    edges = []
    for _ in range(degree):
        name = draw(st.sampled_from(list(declared)))
        ends = [(space, draw(index)) for space in declared[name]]
        edges.append((ends[0], ends[-1], name if len(ends) == 2 else vector_colour(name)))
    if free:
        root = draw(st.sampled_from(edges[0][:2]))
        edges.append((root, root, FREE))
    return Observable.from_edges(edges)


@st.composite
def arrays(
    draw: st.DrawFn, spaces: SpacesLike, min_size: int = 1, max_size: int = 5, *, max_entry: int = 4
) -> dict[str, NDArray[np.float64]]:
    """An array of small whole numbers for each name, on which observables are exact in float64."""
    declared = as_spaces(spaces)
    sizes = {space: draw(st.integers(min_size, max_size)) for space in declared.spaces}
    entries = st.integers(-max_entry, max_entry)
    return {
        name: draw(st_numpy.arrays(np.float64, shape, elements=entries, fill=st.nothing()))
        for name, shape in declared.shapes(sizes).items()
    }


def matrices(
    min_size: int = 1, max_size: int = 5, *, max_entry: int = 4
) -> st.SearchStrategy[NDArray[np.float64]]:
    """Square matrices, with entries as in `arrays`."""
    return arrays("M(D,D)", min_size, max_size, max_entry=max_entry).map(itemgetter("M"))
