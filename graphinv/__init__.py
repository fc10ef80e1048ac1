"""Permutation invariant matrix observables, from directed multigraphs to values."""

from typing import TYPE_CHECKING

from graphinv.lazy import lazy_exports

__version__ = "0.1.0"

if TYPE_CHECKING:
    from graphinv.contraction.plan import Plan as Plan
    from graphinv.contraction.plan import evaluate as evaluate
    from graphinv.drawing import draw as draw
    from graphinv.ensemble import Ensemble as Ensemble
    from graphinv.errors import InputError as InputError
    from graphinv.errors import LimitError as LimitError
    from graphinv.features import ObservableFeatures as ObservableFeatures
    from graphinv.geometry import Geometry as Geometry
    from graphinv.geometry import GeometryTransformer as GeometryTransformer
    from graphinv.geometry import neighbors as neighbors
    from graphinv.geometry import unusual as unusual
    from graphinv.graphs import Observable as Observable
    from graphinv.graphs import count as count
    from graphinv.graphs import iter_observables as iter_observables
    from graphinv.graphs import observable_set as observable_set
    from graphinv.graphs import observables as observables
    from graphinv.io import load as load
    from graphinv.io import load_pairs as load_pairs
    from graphinv.io import load_vectors as load_vectors
    from graphinv.io import save as save
    from graphinv.io import save_vectors as save_vectors
    from graphinv.vectors import Vectors as Vectors

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        ".contraction.plan": ["Plan", "evaluate"],
        ".drawing": ["draw"],
        ".ensemble": ["Ensemble"],
        ".errors": ["InputError", "LimitError"],
        ".features": ["ObservableFeatures"],
        ".geometry": ["Geometry", "GeometryTransformer", "neighbors", "unusual"],
        ".graphs": ["Observable", "count", "iter_observables", "observable_set", "observables"],
        ".io": ["load", "load_pairs", "load_vectors", "save", "save_vectors"],
        ".vectors": ["Vectors"],
    },
)
