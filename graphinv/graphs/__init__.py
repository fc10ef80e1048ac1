"""Observables as directed multigraphs. Nothing here knows about data."""

from graphinv.graphs.counting import count
from graphinv.graphs.enumeration import iter_observables, observables
from graphinv.graphs.observable import Observable, ObservablesLike, as_observables
from graphinv.graphs.sets import SET_NAMES, observable_set

__all__ = [
    "SET_NAMES",
    "Observable",
    "ObservablesLike",
    "as_observables",
    "count",
    "iter_observables",
    "observable_set",
    "observables",
]
