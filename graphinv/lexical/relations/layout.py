"""Results laid out as the paper's tables, in text and in LaTeX."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from graphinv._support.messages import listing
from graphinv.io.results import latex_escape, latex_table
from graphinv.lexical.relations.divide import SPLITS
from graphinv.lexical.relations.pairs import ANTONYMS, NONE, SYNONYMS, MatchedPairs

if TYPE_CHECKING:
    from graphinv.lexical.relations.report import RelationReport
    from graphinv.lexical.relations.sweeps import Run

Key = TypeVar("Key")

_MAIN = [ANTONYMS, NONE, SYNONYMS]
_ORDER = " < ".join(_MAIN)
_TASK_TITLES = {
    "syn_vs_ant": "synonym / antonym",
    "three_way": "synonym / none / antonym",
    "syn_vs_rest": "synonym / antonym or none",
    "hyper_vs_cohyponym": "hyper-hyponym / co-hyponym",
}
_MEASURES = {
    "full set": ["full"],
    f"{SPLITS} splits": ["split_mean", "split_sem"],
    f"{SPLITS} splits, learnt order": ["learnt_split_mean", "learnt_split_sem"],
}
_MEANS_ONLY = {"value", "unscaled"}  # the paper has no accuracies for these
_NUMBER = re.compile(r"-?\d+(\.\d+)?( ± \d+\.\d+)?")


class Section(NamedTuple):
    """A title or remark, and under it a table of text cells if `rows` has any."""

    title: str
    rows: Sequence[Mapping[str, str]] = ()


def as_text(sections: Iterable[Section]) -> str:
    """Sections for a terminal."""

    def table(rows: Sequence[Mapping[str, str]]) -> str:
        aligned = {}
        for name, cells in _columns(rows).items():
            align = str.rjust if any(map(_NUMBER.fullmatch, cells)) else str.ljust
            width = max(map(len, [name, *cells]))
            aligned[name] = [align(cell, width) for cell in (name, "-" * width, *cells)]
        return "".join(
            "\n" + "  ".join(row).rstrip() for row in zip(*aligned.values(), strict=True)
        )

    return "\n\n".join(title + table(rows) for title, rows in sections)


def as_latex(sections: Iterable[Section]) -> str:
    """Sections as LaTeX to put in a document."""

    def cell(text: str) -> str:
        return (
            "$" + text.replace("±", r"\pm") + "$" if _NUMBER.fullmatch(text) else latex_escape(text)
        )

    blocks = []
    for title, rows in sections:
        block = "\\noindent " + "\\\\\n".join(map(latex_escape, title.splitlines())) + "\n"
        if rows:
            columns = {name: list(map(cell, cells)) for name, cells in _columns(rows).items()}
            table = latex_table(columns, raw=columns)
            block += f"\\nopagebreak\\begin{{center}}\\scriptsize\n{table}\\end{{center}}\n"
        blocks.append(block)
    return "\n".join(blocks)


def report_sections(report: "RelationReport", source: str = "") -> Iterator[Section]:
    """One report. `source` names the ensemble that was its population."""
    yield Section(f"{source}{': ' * bool(source)}{report.geometry}\n{coverage(report.pairs)}")
    means = [
        {"relation": name, "cosine": _figure(mean, sem), "pairs": str(pairs)}
        for name, mean, sem, pairs in report.means.itertuples()
    ]
    if means:
        yield Section("Mean cosine, with its standard error", means)
    yield Section(
        f"{_ORDER}: {_verdict(report)}\n"
        f"Spearman correlation with the ratings: {_figure(report.spearman)}"
    )
    yield Section(
        "Balanced accuracy. The splits overlap, so their error understates the uncertainty.",
        [
            {"task": title} | {name: _accuracy(report, task, name) for name in _MEASURES}
            for task, title in _TASK_TITLES.items()
        ],
    )
    yield from _task_notes([report])
    if report.hypernyms is not None:
        yield Section(
            "Share of pairs in which the hypernym is the longer",
            [
                {"observables": name, "share": _figure(share, sem), "pairs": str(pairs)}
                for name, share, sem, pairs in report.hypernyms.itertuples()
            ],
        )


def sweep_sections(runs: Sequence["Run"]) -> Iterator[Section]:
    """The runs of a sweep, a geometry at a time."""
    covered = _grouped(runs, lambda run: coverage(run.report.pairs))
    for text, group in covered.items():
        sizes = {run.ensemble: run.report.geometry.n for run in group}
        names = ", ".join(f"{name} (n = {n:,})" for name, n in sizes.items())
        yield Section(f"Each ensemble gives its own means and scales: {names}\n{text}")
    yield from _task_notes(run.report for run in runs)
    detailed = detailed_metrics(runs)
    for title, group in _grouped(runs, _geometry_title).items():
        named = [run for run in group if not run.random]
        yield from _means_tables(title, named)
        yield from _adjustments(named)
        if group[0].report.geometry.metric in detailed:
            yield from _task_tables(title, named)
        if random := [run for run in group if run.random]:
            yield _random_table(title, random)


def detailed_metrics(runs: Iterable["Run"]) -> set[str]:
    """The metrics that get accuracy tables and figures, and not just mean cosines."""
    metrics = {run.report.geometry.metric for run in runs}
    return metrics - _MEANS_ONLY or metrics


def baseline_sections(runs: Sequence["Run"]) -> Iterator[Section]:
    """The baselines, with the name of each as its run's set, apart where their pairs differ."""
    for text, covered in _grouped(runs, lambda run: coverage(run.report.pairs)).items():
        several = len({run.ensemble for run in covered if run.ensemble}) > 1
        rows = [
            {"baseline": f"{name} {run.ensemble * several}".strip()}
            | _mean_cells(run.report, _MAIN)
            | {"ordered": _verdict(run.report)}
            for name, group in _grouped(covered, lambda run: run.set).items()
            for run in group
        ]
        yield Section(f"Mean cosine of the baselines; {text}", rows)


def learner_section(title: str, scores: pd.DataFrame) -> Section:
    """A table from `cross_validate`."""

    def interval(row: pd.Series, names: tuple[str, ...]) -> str:
        if pd.isna(row.get(names[0])):
            return ""
        return "{:.2f} ({:.2f} to {:.2f})".format(*row[list(names)])

    rows: dict[str, dict[str, str]] = {}
    for (learner, kind), row in scores.iterrows():
        rows.setdefault(learner, {"learner": learner})[kind] = interval(
            row, ("accuracy", "low", "high")
        )
    for learner, row in scores.xs("observables", level="input").iterrows():
        if "gain" in row:
            rows[learner]["gain"] = interval(row, ("gain", "gain_low", "gain_high"))
    return Section(
        f"Synonym / antonym on unseen words, {title}: balanced accuracy over "
        f"{scores['pairs'].max():,} pairs (95% interval)",
        list(rows.values()),
    )


def weight_section(title: str, weights: pd.Series, most: int = 5) -> Section:
    """The largest of the weights from `learn_weights`."""
    rows = [{"observable": o, "weight": _figure(w)} for o, w in weights.nlargest(most).items()]
    return Section(f"Largest learnt weights, {title}; their mean is 1", rows)


def coverage(pairs: MatchedPairs) -> str:
    """How many pairs were used, and why the others were not."""
    counts = pairs.coverage
    text = f"{counts['used']:,} of {counts['total']:,} pairs used"
    if counts["missing"]:
        text += f"; {counts['missing']:,} with a missing word: {listing(counts['missing_words'])}"
    if counts["without_relation"]:
        text += f"; {counts['without_relation']:,} with no relation"
    directed = counts.get("hypernyms", {})
    if directed.get("missing"):
        words = listing(directed["missing_words"])
        text += f"; {directed['missing']:,} of the hypernym pairs with a missing word: {words}"
    if directed.get("undirected"):
        text += f"; {directed['undirected']:,} of the hypernym pairs with no single direction"
    return text


def _means_tables(title: str, runs: Sequence["Run"]) -> Iterator[Section]:
    runs = [run for group in _grouped(runs, lambda run: run.set).values() for run in group]
    present = list(dict.fromkeys(name for run in runs for name in run.report.means.index))
    keys = [{"set": run.set, "ensemble": run.ensemble} for run in runs]
    if main := [name for name in present if name in _MAIN]:
        rows = [
            key | _mean_cells(run.report, main) | {"ordered": _verdict(run.report)}
            for key, run in zip(keys, runs, strict=True)
        ]
        yield Section(f"Mean cosine, {title}; ordered means {_ORDER}", rows)
    if others := [name for name in present if name not in _MAIN]:
        rows = [key | _mean_cells(run.report, others) for key, run in zip(keys, runs, strict=True)]
        yield Section(f"Mean cosine of the other relations, {title}", rows)


def _task_tables(title: str, runs: Sequence["Run"]) -> Iterator[Section]:
    by_set = _grouped(runs, lambda run: run.set)

    def grid(heading: str, cell: Callable[["RelationReport"], str]) -> Iterator[Section]:
        rows = [{run.ensemble: cell(run.report) for run in group} for group in by_set.values()]
        if any(text != "-" for row in rows for text in row.values()):
            named = [{"set": name} | row for name, row in zip(by_set, rows, strict=True)]
            yield Section(heading, named)

    yield from grid(f"Spearman correlation with the ratings, {title}", _spearman)
    for task, task_title in _TASK_TITLES.items():
        for measure in _MEASURES:
            yield from grid(
                f"Balanced accuracy, {task_title}, {title}: {measure}",
                partial(_accuracy, task=task, measure=measure),
            )
    largest = max(by_set.values(), key=lambda group: len(group[0].observables))
    rows = [
        {"ensemble": run.ensemble} | {row[0]: _figure(*row[1:3]) for row in shares.itertuples()}
        for run in largest
        if (shares := run.report.hypernyms) is not None
    ]
    if rows:
        yield Section(f"Share of pairs with the hypernym longer, {largest[0].set}, {title}", rows)


def _random_table(title: str, runs: Sequence["Run"]) -> Section:
    rows = []
    for ensemble, group in _grouped(runs, lambda run: run.ensemble).items():
        held = sum(bool(run.report.ordered) for run in group)
        accuracies = np.array([run.report.tasks.at["syn_vs_ant", "full"] for run in group])
        summary = map(_figure, np.quantile(accuracies, [0, 0.5, 1]))
        rows.append(
            {"ensemble": ensemble, "ordered": f"{held} of {len(group)}"}
            | dict(zip(("least", "median", "most"), summary, strict=True))
        )
    size = len(runs[0].observables)
    return Section(f"Random subsets of {size}, {title}: synonym / antonym on the full set", rows)


def _adjustments(runs: Sequence["Run"]) -> Iterator[Section]:
    lines = [
        f"{run.set}, {run.ensemble}: {'; '.join(notes)}"
        for run in runs
        if (notes := run.report.geometry.adjustments())
    ]
    if lines:
        yield Section("\n".join(lines))


def _task_notes(reports: Iterable["RelationReport"]) -> Iterator[Section]:
    notes = {
        f"{_TASK_TITLES[task]}: {note}": None
        for report in reports
        for task, note in report.tasks["note"].items()
        if note
    }
    if notes:
        yield Section("\n".join(notes))


def _geometry_title(run: "Run") -> str:
    geometry = run.report.geometry
    return f"{geometry.metric} metric" + " about the given centre" * (
        geometry.center_kind == "given"
    )


def _grouped(runs: Iterable["Run"], key: Callable[["Run"], Key]) -> dict[Key, list["Run"]]:
    groups: dict[Key, list[Run]] = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return groups


def _columns(rows: Sequence[Mapping[str, str]]) -> dict[str, list[str]]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name, "-") for row in rows] for name in names}


def _figure(value: float, error: float | None = None) -> str:
    if np.isnan(value):
        return "-"
    return f"{value:.3f}" if error is None else f"{value:.3f} ± {error:.3f}"


def _mean_cells(report: "RelationReport", names: Sequence[str]) -> dict[str, str]:
    cells = {name: _figure(mean, sem) for name, mean, sem, _ in report.means.itertuples()}
    return {name: cells.get(name, "-") for name in names}


def _accuracy(report: "RelationReport", task: str, measure: str) -> str:
    return _figure(*(report.tasks.at[task, column] for column in _MEASURES[measure]))


def _spearman(report: "RelationReport") -> str:
    return _figure(report.spearman)


def _verdict(report: "RelationReport") -> str:
    return {True: "yes", False: "no", None: "-"}[report.ordered]
