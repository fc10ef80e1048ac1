"""Runs, baselines and learners gathered into one document."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from graphinv.ensemble.vectors import Vectors
from graphinv.geometry.vectors import ObservableVectors
from graphinv.lexical.relations import layout
from graphinv.lexical.relations.report import RelationReport
from graphinv.lexical.relations.sweeps import Run, Sweep


@dataclass
class Findings:
    """What ``graphinv relations`` writes. Unless it is a sweep, there is one run."""

    runs: list[Run]
    is_sweep: bool
    baselines: list[Run] = field(default_factory=list)
    learnt: dict[str, tuple[pd.DataFrame, pd.Series]] = field(default_factory=dict)

    def add_baselines(self, ensemble: str, reports: Mapping[str, RelationReport]) -> None:
        self.baselines += [Run(ensemble, name, (), report) for name, report in reports.items()]

    def learn(
        self,
        ensemble: str,
        evaluated: ObservableVectors,
        pairs: pd.DataFrame,
        vectors: Vectors | None,
        seed: int,
    ) -> None:
        """Add the learners' scores and the learnt weights for one ensemble."""
        from graphinv.lexical.relations.validation import cross_validate, learn_weights

        scores = cross_validate(evaluated, pairs, vectors=vectors, seed=seed)
        self.learnt[ensemble] = scores, learn_weights(evaluated, pairs, seed=seed)

    def text(self) -> str:
        return layout.as_text(self._sections())

    def latex(self) -> str:
        return layout.as_latex(self._sections())

    def to_dict(self) -> dict[str, Any]:
        runs = [run.to_dict() for run in self.runs]
        results = {"runs": runs} if self.is_sweep else runs[0]
        if self.baselines:
            results["baselines"] = [run.to_dict() for run in self.baselines]
        if self.learnt:
            results["learnt"] = [
                {"ensemble": ensemble, "scores": scores, "weights": weights.to_dict()}
                for ensemble, (scores, weights) in self.learnt.items()
            ]
        return results

    def table(self) -> pd.DataFrame:
        """Every figure in the layout of `Sweep.table`."""
        parts = [Sweep(self.runs + self.baselines).table()]
        for ensemble, (scores, weights) in self.learnt.items():
            figures = [
                (kind, learner, quantity, value)
                for (learner, kind), row in scores.iterrows()
                for quantity, value in row.dropna().items()
            ]
            figures += [("observables", name, "weight", value) for name, value in weights.items()]
            part = pd.DataFrame(figures, columns=["set", "subject", "quantity", "value"])
            parts.append(part.assign(ensemble=ensemble, metric="learnt", center="mean"))
        return pd.concat(parts, ignore_index=True)

    def _sections(self) -> Iterator[layout.Section]:
        if self.is_sweep:
            yield from layout.sweep_sections(self.runs)
        else:
            yield from layout.report_sections(self.runs[0].report, self.runs[0].ensemble)
        if self.baselines:
            yield from layout.baseline_sections(self.baselines)
        for ensemble, (scores, weights) in self.learnt.items():
            yield layout.learner_section(ensemble, scores)
            yield layout.weight_section(ensemble, weights)
