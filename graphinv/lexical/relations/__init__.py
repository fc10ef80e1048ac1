"""Lexical relations from the geometry of word matrices: sections 5 to 7 of arXiv:2202.06829."""

from typing import TYPE_CHECKING

from graphinv.lazy import lazy_exports

if TYPE_CHECKING:
    from graphinv.lexical.relations.baselines import matrix_baselines as matrix_baselines
    from graphinv.lexical.relations.baselines import vector_baselines as vector_baselines
    from graphinv.lexical.relations.baselines import vector_invariants as vector_invariants
    from graphinv.lexical.relations.hypernyms import wordnet_hypernyms as wordnet_hypernyms
    from graphinv.lexical.relations.plots import plot_angles as plot_angles
    from graphinv.lexical.relations.plots import plot_cosines as plot_cosines
    from graphinv.lexical.relations.report import RelationReport as RelationReport
    from graphinv.lexical.relations.report import relations as relations
    from graphinv.lexical.relations.report import vector_relations as vector_relations
    from graphinv.lexical.relations.sweeps import Sweep as Sweep
    from graphinv.lexical.relations.sweeps import sweep as sweep
    from graphinv.lexical.relations.validation import cross_validate as cross_validate
    from graphinv.lexical.relations.validation import learn_weights as learn_weights

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        ".baselines": ["matrix_baselines", "vector_baselines", "vector_invariants"],
        ".hypernyms": ["wordnet_hypernyms"],
        ".plots": ["plot_angles", "plot_cosines"],
        ".report": ["RelationReport", "relations", "vector_relations"],
        ".sweeps": ["Sweep", "sweep"],
        ".validation": ["cross_validate", "learn_weights"],
    },
)
