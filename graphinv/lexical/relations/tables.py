"""The results of a sweep: as the paper's tables, as one long table, and as plain data."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from graphinv.graphs import Quantity
from graphinv.lexical.relations.document import Document, figure
from graphinv.lexical.relations.pairs import ORDER, SPLITS
from graphinv.lexical.relations.report import ERRORS, TASK_TITLES, RelationReport

_SPLITS = f"{SPLITS} splits, with the paper's error, which understates the uncertainty"
_GEOMETRY = ["metric", "center", "population", "shrinkage"]
_LEARNT = "learnt", "mean", None, None


class Run(NamedTuple):
    """A report, and its place in a sweep. `random` says that its set is a random subset."""

    ensemble: str
    set: str
    report: RelationReport
    observables: tuple[Quantity, ...] = ()
    random: bool = False

    def to_dict(self) -> dict[str, Any]:
        place = {"ensemble": self.ensemble, "set": self.set, "metric": self.report.geometry.metric}
        return {**place, "observables": list(map(str, self.observables)), **self.report.to_dict()}

    def figures(self) -> Iterator[tuple]:
        """The rows of `Sweep.table`."""
        data = self.report.to_dict()
        whole = {key: data[key] for key in ("ordered", "ordered_p", "spearman", "spearman_error")}
        whole |= {"pairs": data["pairs"]["used"], "missing": data["pairs"]["missing"]}
        shares = {f"hypernyms, {name}": row for name, row in (data["hypernyms"] or {}).items()}
        place = self.ensemble, self.set, *map(data["geometry"].get, _GEOMETRY)
        for subject, row in (data["means"] | data["tasks"] | shares | {"all pairs": whole}).items():
            yield from ((*place, subject, *cell) for cell in row.items() if cell[0] != "note")


@dataclass(repr=False)
class Sweep:
    """The results of `sweep`. ``print`` and `latex` lay them out.

    Attributes:
        single: Whether there is one run, to be laid out as its report and not in the paper's way.
        runs: A run for each metric, set and ensemble.
        baselines: Runs on simpler representations, each of which has its name as its set.
        learnt: By ensemble, the results of `cross_validate` and `learn_weights`.
    """

    single: bool
    runs: list[Run] = field(default_factory=list)
    baselines: list[Run] = field(default_factory=list)
    learnt: dict[str, tuple[pd.DataFrame, pd.Series]] = field(default_factory=dict)

    @cached_property
    def detailed(self) -> set[str]:
        """The metrics that get more than mean cosines. The paper has only those for two."""
        metrics = {run.report.geometry.metric for run in self.runs}
        return metrics - {"value", "unscaled"} or metrics

    def to_dict(self) -> dict[str, Any]:
        """The data that ``--format json`` writes."""
        runs = [run.to_dict() for run in self.runs]
        results = runs[0] if self.single else {"runs": runs}
        if self.baselines:
            results["baselines"] = [run.to_dict() for run in self.baselines]
        if self.learnt:
            results["learnt"] = [
                {"ensemble": ensemble, "scores": scores, "weights": weights.to_dict()}
                for ensemble, (scores, weights) in self.learnt.items()
            ]
        return results

    def table(self) -> pd.DataFrame:
        """Every figure, one to a row."""
        rows = [row for run in self.runs + self.baselines for row in run.figures()]
        for ensemble, (scores, weights) in self.learnt.items():
            for (learner, kind, quantity), value in scores.stack().dropna().items():
                rows.append((ensemble, kind, *_LEARNT, learner, quantity, value))
            for observable, weight in weights.items():
                rows.append((ensemble, "observables", *_LEARNT, observable, "weight", weight))
        columns = ["ensemble", "set", *_GEOMETRY, "subject", "quantity", "value"]
        return pd.DataFrame(rows, columns=columns).astype({"value": float})

    def latex(self) -> str:
        """The tables as LaTeX that needs no package."""
        return self._document().latex()

    def __repr__(self) -> str:
        return str(self._document())

    def _document(self) -> Document:
        first = self.runs[0]
        page = first.report.document(first.ensemble) if self.single else self._paper()
        for ensemble, name, report, *_ in self.baselines:
            title = f"Mean cosine of the baselines; {report.pairs}"
            row = {"baseline": f"{ensemble}: {name}" if ensemble else name}
            page.add(title, row, _ordered_means(report))
        for ensemble, (scores, weights) in self.learnt.items():
            title = f"Synonym / antonym on unseen words, {ensemble}: balanced accuracy over "
            title += f"{scores['pairs'].max():,} pairs, with 95% intervals"
            for (learner, kind), cells in scores.drop(columns="pairs").iterrows():
                page.add(title, {"learner": learner, "input": kind}, cells.map(figure).to_dict())
            for observable, weight in weights.nlargest(5).items():
                title = f"Largest learnt weights, {ensemble}; their mean is 1"
                page.add(title, {"observable": observable}, {"weight": figure(weight)})
        return page

    def _paper(self) -> Document:
        page = Document()
        for ensemble, name, report, _, is_random in self.runs:
            title = f"Each ensemble gives its own means and scales; {report.pairs}\n{ERRORS}"
            page.add(title, {"ensemble": ensemble}, {"n": str(report.geometry.n)})
            metric, row = report.geometry.title, {"set": name, "ensemble": ensemble}
            if is_random:
                title = f"Random subsets of {report.geometry.k}, {metric}"
                accuracy = figure(*report.tasks.loc["syn_vs_ant", ["full", "error"]])
                page.add(f"{title}: ordered", {"set": name}, {ensemble: report.verdict})
                page.add(f"{title}: synonym / antonym", {"set": name}, {ensemble: accuracy})
                continue
            title = f"Mean cosine, {metric}; ordered means {' < '.join(ORDER)}"
            page.add(title, row, _ordered_means(report))
            others = report.means.drop(list(ORDER), errors="ignore")
            page.add(f"Mean cosine of the other relations, {metric}", row, _cells(others))
            if report.geometry.metric in self.detailed:
                _add_tasks(page, report, name, ensemble)
            if report.geometry.adjustments():
                page.remark(f"{name}, {ensemble}: {report.geometry}")
        return page


def _cells(table: pd.DataFrame) -> dict[str, str]:
    return {name: figure(value, error) for name, value, *_, error in table.itertuples()}


def _ordered_means(report: RelationReport) -> dict[str, str]:
    cells = _cells(report.means.filter(ORDER, axis=0))
    return cells | {"ordered": report.verdict, "p": figure(report.ordered_p)}


def _add_tasks(page: Document, report: RelationReport, name: str, ensemble: str) -> None:
    """Fill a report's cell in each table of sets against ensembles."""
    metric = report.geometry.title
    cells = {f"Spearman correlation, {metric}": (report.spearman, report.spearman_error)}
    for row in report.tasks.itertuples():
        title = f"Balanced accuracy, {TASK_TITLES[row.Index]}, {metric}"
        cells[f"{title}: full set"] = row.full, row.error
        cells[f"{title}: {_SPLITS}"] = row.split_mean, row.split_sem
        cells[f"{title}: learnt order, {_SPLITS}"] = row.learnt_split_mean, row.learnt_split_sem
    for title, cell in cells.items():
        page.add(title, {"set": name}, {ensemble: figure(*cell)})
    if report.hypernyms is not None:
        title = f"Share of pairs with the hypernym longer, {metric}"
        page.add(title, {"set": name, "ensemble": ensemble}, _cells(report.hypernyms))
    report.add_notes(page)
