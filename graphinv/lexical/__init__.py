"""Words as matrices and vectors: making them, and testing what they capture.

The lexical tasks on word matrices are in ``graphinv.lexical.relations``.
"""

from typing import TYPE_CHECKING

from graphinv.lazy import lazy_exports

if TYPE_CHECKING:
    from graphinv.lexical.analogies import analogy as analogy
    from graphinv.lexical.application import Application as Application
    from graphinv.lexical.constructions import kronecker as kronecker
    from graphinv.lexical.constructions import regression as regression
    from graphinv.lexical.corpus import word_vectors as word_vectors
    from graphinv.lexical.definitions import DefinitionVectors as DefinitionVectors
    from graphinv.lexical.definitions import embed_definitions as embed_definitions
    from graphinv.lexical.negative_sampling import skipgram as skipgram
    from graphinv.lexical.offsets import compare_offsets as compare_offsets
    from graphinv.lexical.offsets import offset_agreement as offset_agreement
    from graphinv.lexical.offsets import offset_test as offset_test
    from graphinv.lexical.ranking import compare_constructions as compare_constructions
    from graphinv.lexical.ranking import ranking_accuracy as ranking_accuracy
    from graphinv.lexical.roles import Roles as Roles
    from graphinv.lexical.roles import role_accuracy as role_accuracy
    from graphinv.lexical.triples import WordMatrices as WordMatrices
    from graphinv.lexical.triples import load_triples as load_triples
    from graphinv.lexical.triples import split_triples as split_triples

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        ".analogies": ["analogy"],
        ".application": ["Application"],
        ".constructions": ["kronecker", "regression"],
        ".corpus": ["word_vectors"],
        ".definitions": ["DefinitionVectors", "embed_definitions"],
        ".negative_sampling": ["skipgram"],
        ".offsets": ["compare_offsets", "offset_agreement", "offset_test"],
        ".ranking": ["compare_constructions", "ranking_accuracy"],
        ".roles": ["Roles", "role_accuracy"],
        ".triples": ["WordMatrices", "load_triples", "split_triples"],
    },
)
