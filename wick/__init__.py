"""Permutation invariant Gaussian matrix models: closed forms, fits and tests of Gaussianity."""

from typing import TYPE_CHECKING

from graphinv.lazy import lazy_exports

if TYPE_CHECKING:
    from wick.demo import demo_ensemble as demo_ensemble
    from wick.distinct import evaluate_distinct as evaluate_distinct
    from wick.distinct import in_distinct_sums as in_distinct_sums
    from wick.distinct import in_unrestricted_sums as in_unrestricted_sums
    from wick.distinct import to_distinct as to_distinct
    from wick.distinct import to_unrestricted as to_unrestricted
    from wick.model import GaussianModel as GaussianModel
    from wick.stats.fitting import fit as fit
    from wick.stats.tables import compare as compare
    from wick.stats.tables import gaussianity as gaussianity
    from wick.stats.tables import parameter_table as parameter_table
    from wick.stats.tables import side_by_side as side_by_side
    from wick.stats.verdict import Verdict as Verdict
    from wick.symbolic.closed_forms import cumulant as cumulant
    from wick.symbolic.closed_forms import expectation as expectation
    from wick.symbolic.closed_forms import formulas as formulas
    from wick.symbolic.closed_forms import large_d as large_d
    from wick.symbolic.expressions import latex as latex
    from wick.symbolic.expressions import symbols as symbols
    from wick.symbolic.formula import Formula as Formula
    from wick.symbolic.steps import contractions as contractions

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        ".demo": ["demo_ensemble"],
        ".distinct": [
            "evaluate_distinct",
            "in_distinct_sums",
            "in_unrestricted_sums",
            "to_distinct",
            "to_unrestricted",
        ],
        ".model": ["GaussianModel"],
        ".stats.fitting": ["fit"],
        ".stats.tables": ["compare", "gaussianity", "parameter_table", "side_by_side"],
        ".stats.verdict": ["Verdict"],
        ".symbolic.closed_forms": ["cumulant", "expectation", "formulas", "large_d"],
        ".symbolic.expressions": ["latex", "symbols"],
        ".symbolic.formula": ["Formula"],
        ".symbolic.steps": ["contractions"],
    },
)
