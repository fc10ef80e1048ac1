"""What a comparison of two groups says, in sentences."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from graphinv.io.render import printable
from wick.stats.two_sample.permutation import Design
from wick.stats.verdict import LEVEL, Verdict, p_remark

if TYPE_CHECKING:
    import pandas as pd


def judge(
    table: pd.DataFrame, design: Design, block_length: int, entries_p: float | None, count: int
) -> Verdict:
    """The verdict on a table whose p-values came from `count` arrangements."""
    tested = table.dropna(subset="p")
    found = tested[tested["p_familywise"] < LEVEL]
    effects = found["effect_size"]
    largest_at = effects.abs().idxmax() if len(found) else None
    effect = float(effects.iloc[effects.abs().argmax()]) if len(found) else np.nan
    is_clustered = len(design.units) > sum(design.sizes)
    units = "pairs" if design.pairs else "matrices"
    units = "clusters" if is_clustered or (design.pairs and any(design.alone)) else units
    units = f"runs of {block_length:,} matrices" if block_length > 1 else units
    verdict = Verdict(
        significant=len(found) > 0 if len(tested) else None,
        p=float(tested["p_familywise"].min()) if len(tested) else None,
        tests=len(tested),
        rejected=len(found),
        largest_effect=effect if np.isfinite(effect) else None,
        largest_at=largest_at,
        entries_p=entries_p,
        pairs=design.pairs,
        block_length=block_length,
        assumption=f"independent {units}",
    )

    def chance(p: float) -> str:
        return p_remark(p, ", the least possible" * (p * (count + 1) < 1.5))

    if not design.can_reach(LEVEL):
        lines = [f"There are too few {units} for a test: {design.sizes[0]} and {design.sizes[1]}."]
    elif not len(tested):
        lines = ["No observable varies, so they cannot tell the groups apart."]
    elif len(found):
        size = f"{effect:+.2g} standard deviations" if np.isfinite(effect) else "a fixed amount"
        lines = [
            f"The groups differ {chance(verdict.p)}, in {len(found):,} of {len(tested):,} "
            f"observables. The largest effect is {size}, at {largest_at}."
        ]
    else:
        lines = [f"The observables show no difference between the groups {chance(verdict.p)}."]
    if entries_p is not None:
        outcome = "differ" if entries_p < LEVEL else "show no difference"
        lines.append(
            f"If each node means the same in every matrix, the entries can be compared too: "
            f"they {outcome} {chance(entries_p)}."
        )
    if block_length > 1:
        lines.append(
            f"Neighbouring matrices count as dependent, in {units}. If their order means "
            "nothing, give a block length of 1."
        )
    elif verdict.p is not None:
        shared_by = f", of which {design.pairs:,} are in both groups"
        partly = design.pairs and units == "clusters"
        lines.append(f"This assumes independent {units}{shared_by if partly else ''}.")
    verdict["text"] = "\n".join(lines)
    return verdict


def groups_caption(attrs: Mapping[Any, Any]) -> str:
    """Which group is a and which is b."""
    groups = zip("ab", attrs["groups"], attrs["n"], strict=True)
    named = (
        f"{side}: {printable(title) + ', ' if title != side else ''}{n:,} matrices"
        for side, title, n in groups
    )
    return "; ".join(named) + "."
