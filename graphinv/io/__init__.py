"""Readers and writers: ensembles, word vectors, tables of words, and result tables."""

from typing import TYPE_CHECKING

from graphinv.lazy import lazy_exports

if TYPE_CHECKING:
    from graphinv.io.ensembles import load as load
    from graphinv.io.files import atomic_write as atomic_write
    from graphinv.io.results import save_table as save_table
    from graphinv.io.saving import save as save
    from graphinv.io.tables import load_labels as load_labels
    from graphinv.io.tables import load_pairs as load_pairs
    from graphinv.io.tables import load_table as load_table
    from graphinv.io.tables import read_table as read_table
    from graphinv.io.vectors import load_vectors as load_vectors
    from graphinv.io.vectors import save_vectors as save_vectors

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        ".ensembles": ["load"],
        ".files": ["atomic_write"],
        ".results": ["save_table"],
        ".saving": ["save"],
        ".tables": ["load_labels", "load_pairs", "load_table", "read_table"],
        ".vectors": ["load_vectors", "save_vectors"],
    },
)
