"""Inner products on vectors of observables, and searches that use them."""

from typing import TYPE_CHECKING

from graphinv.lazy import lazy_exports

if TYPE_CHECKING:
    from graphinv.geometry.metrics import METRICS as METRICS
    from graphinv.geometry.metrics import Geometry as Geometry
    from graphinv.geometry.search import nearest as nearest
    from graphinv.geometry.search import pair_cosines as pair_cosines
    from graphinv.geometry.search import unit_rows as unit_rows
    from graphinv.geometry.transformer import GeometryTransformer as GeometryTransformer
    from graphinv.geometry.vectors import ObservableVectors as ObservableVectors
    from graphinv.geometry.vectors import neighbors as neighbors
    from graphinv.geometry.vectors import observable_vectors as observable_vectors
    from graphinv.geometry.vectors import unusual as unusual

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        ".metrics": ["METRICS", "Geometry"],
        ".search": ["nearest", "pair_cosines", "unit_rows"],
        ".transformer": ["GeometryTransformer"],
        ".vectors": ["ObservableVectors", "neighbors", "observable_vectors", "unusual"],
    },
)
