"""Readers and writers: ensembles, word vectors, tables of words, and result tables."""

from typing import TYPE_CHECKING

from graphinv.lazy import lazy_exports

if TYPE_CHECKING:
    from graphinv.io.files import atomic_write as atomic_write
    from graphinv.io.results import save_table as save_table

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        ".files": ["atomic_write"],
        ".results": ["save_table"],
    },
)
