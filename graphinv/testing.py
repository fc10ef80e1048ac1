"""Hypothesis strategies for graphs and matrices, to test a property of your own.

Needs the extra ``graphinv[testing]``.
"""

from collections.abc import Sequence

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.typing import NDArray

from graphinv.graphs import Observable
from graphinv.graphs.notation import DEFAULT_NAME


@st.composite
def graphs(
    draw: st.DrawFn,
    max_degree: int = 5,
    *,
    min_degree: int = 1,
    names: Sequence[str] = (DEFAULT_NAME,),
    max_vertices: int | None = None,
) -> Observable:
    """Observables with loops, parallel edges and several components."""
    degree = draw(st.integers(min_degree, max_degree))
    vertex = st.integers(0, draw(st.integers(1, min(max_vertices or 2 * degree, 2 * degree))) - 1)
    edge = st.tuples(vertex, vertex, st.sampled_from(names))
    return Observable.from_edges(draw(st.lists(edge, min_size=degree, max_size=degree)))


@st.composite
def matrices(
    draw: st.DrawFn, min_size: int = 1, max_size: int = 5, *, max_entry: int = 4
) -> NDArray[np.float64]:
    """Square matrices of small whole numbers, on which observables are exact in float64."""
    size = draw(st.integers(min_size, max_size))
    entries = st.integers(-max_entry, max_entry)
    return draw(arrays(np.float64, (size, size), elements=entries, fill=st.nothing()))
