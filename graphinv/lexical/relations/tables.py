"""The results of a sweep: as the paper's tables, as one long table, and as plain data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from graphinv.graphs import Quantity
from graphinv.lexical.relations.document import Document, figure
from graphinv.lexical.relations.pairs import ORDER, SPLITS
from graphinv.lexical.relations.report import ERRORS, TASK_TITLES, RelationReport

_SPLITS = f"{SPLITS} splits, with the paper's error, which understates the uncertainty"
_GEOMETRY = ["metric", "center", "population", "shrinkage"]


class Run(NamedTuple):
    """A report, and its place in a sweep. `random` says that its set is a random subset."""

    ensemble: str
    set: str
    report: RelationReport
    observables: tuple[Quantity, ...] = ()
    random: bool = False

    def to_dict(self) -> dict[str, Any]:
        return {
            "ensemble": self.ensemble,
            "set": self.set,
            "metric": self.report.geometry.metric,
            "observables": list(map(str, self.observables)),
            **self.report.to_dict(),
        }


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

    @property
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
        rows = [
            (*place, subject, quantity, value)
            for place, subjects in self._figures()
            for subject, figures in subjects.items()
            for quantity, value in figures.items()
            if quantity != "note"
        ]
        columns = ["ensemble", "set", *_GEOMETRY, "subject", "quantity", "value"]
        return pd.DataFrame(rows, columns=columns).astype({"value": float})

    def _figures(self) -> Iterator[tuple[tuple, Mapping[str, Mapping]]]:
        for run in self.runs + self.baselines:
            data = run.report.to_dict()
            whole = {
                key: data[key] for key in ("ordered", "ordered_p", "spearman", "spearman_error")
            }
            whole |= {"pairs": data["pairs"]["used"], "missing": data["pairs"]["missing"]}
            shares = {f"hypernyms, {name}": row for name, row in (data["hypernyms"] or {}).items()}
            place = run.ensemble, run.set, *map(data["geometry"].get, _GEOMETRY)
            yield place, data["means"] | data["tasks"] | shares | {"all pairs": whole}
        for ensemble, (scores, weights) in self.learnt.items():
            geometry = "learnt", "mean", None, None
            for (learner, kind), row in scores.iterrows():
                yield (ensemble, kind, *geometry), {learner: row.dropna()}
            yield (ensemble, "observables", *geometry), weights.to_frame().to_dict("index")

    def latex(self) -> str:
        """The tables as LaTeX that needs no package."""
        return self._document().latex()

    def __repr__(self) -> str:
        return str(self._document())

    def _document(self) -> Document:
        page = (
            self.runs[0].report.document(self.runs[0].ensemble) if self.single else self._tables()
        )
        for run in self.baselines:
            title, row = (
                f"Mean cosine of the baselines; {run.report.pairs}",
                f"{run.set} {run.ensemble}",
            )
            page.add(title, {"baseline": row}, _ordered_means(run.report))
        for ensemble, (scores, weights) in self.learnt.items():
            title = (
                f"Synonym / antonym on unseen words, {ensemble}: balanced accuracy over "
                f"{scores['pairs'].max():,} pairs (95% interval)"
            )
            for (learner, kind), row in scores.iterrows():
                cells = {
                    "accuracy": _interval(row, "accuracy", ""),
                    "gain": _interval(row, "gain", "gain_"),
                }
                page.add(title, {"learner": learner, "input": kind}, cells)
            for observable, weight in weights.nlargest(5).items():
                title = f"Largest learnt weights, {ensemble}; their mean is 1"
                page.add(title, {"observable": observable}, {"weight": figure(weight)})
        return page

    def _tables(self) -> Document:
        page, detailed = Document(), self.detailed
        for run in self.runs:
            title = f"Each ensemble gives its own means and scales; {run.report.pairs}\n{ERRORS}"
            page.add(title, {"ensemble": run.ensemble}, {"n": str(run.report.geometry.n)})
        for ensemble, name, report, _, is_random in self.runs:
            metric, row = report.geometry.title, {"set": name, "ensemble": ensemble}
            if is_random:
                title = f"Random subsets of {report.geometry.k}, {metric}"
                page.add(f"{title}: ordered", {"set": name}, {ensemble: report.verdict})
                cell = figure(*report.tasks.loc["syn_vs_ant", ["full", "error"]])
                page.add(f"{title}: synonym / antonym, full set", {"set": name}, {ensemble: cell})
                continue
            title = f"Mean cosine, {metric}; ordered means {' < '.join(ORDER)}"
            page.add(title, row, _ordered_means(report))
            others = report.means.drop(list(ORDER), errors="ignore")
            page.add(f"Mean cosine of the other relations, {metric}", row, _cells(others))
            if report.geometry.metric in detailed:
                for title, cell in _task_cells(report):
                    page.add(title, {"set": name}, {ensemble: cell})
                if report.hypernyms is not None:
                    title = f"Share of pairs with the hypernym longer, {metric}"
                    page.add(title, row, _cells(report.hypernyms))
                report.add_notes(page)
            if report.geometry.adjustments():
                page.remark(f"{name}, {ensemble}: {report.geometry}")
        return page


def _cells(table: pd.DataFrame) -> dict[str, str]:
    return {name: figure(value, error) for name, value, *_, error in table.itertuples()}


def _ordered_means(report: RelationReport) -> dict[str, str]:
    cells = _cells(report.means.filter(ORDER, axis=0))
    return cells | {"ordered": report.verdict, "p": figure(report.ordered_p)}


def _task_cells(report: RelationReport) -> Iterator[tuple[str, str]]:
    """The title of each table of sets against ensembles, and this report's cell in it."""
    metric = report.geometry.title
    correlation = figure(report.spearman, report.spearman_error)
    yield f"Spearman correlation with the ratings, {metric}", correlation
    for row in report.tasks.itertuples():
        title = f"Balanced accuracy, {TASK_TITLES[row.Index]}, {metric}"
        yield f"{title}: full set", figure(row.full, row.error)
        yield f"{title}: {_SPLITS}", figure(row.split_mean, row.split_sem)
        yield (
            f"{title}: learnt order, {_SPLITS}",
            figure(row.learnt_split_mean, row.learnt_split_sem),
        )


def _interval(row: pd.Series, name: str, prefix: str) -> str:
    if name not in row.dropna():
        return ""
    return f"{row[name]:.2f} ({row[prefix + 'low']:.2f} to {row[prefix + 'high']:.2f})"
