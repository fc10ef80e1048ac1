"""Many runs laid out as the paper's tables."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from graphinv.lexical.relations.document import Section, figure
from graphinv.lexical.relations.pairs import ORDER
from graphinv.lexical.relations.report import ERRORS, MEASURES, TASK_TITLES, Run

_MEANS_ONLY = {"value", "unscaled"}  # the paper has no accuracies for these
_SPLIT_SEM = "the paper's error over the splits, which understates the uncertainty"


def sweep_sections(runs: Sequence[Run]) -> Iterator[Section]:
    """The runs of a sweep, a geometry at a time."""
    for text, group in _grouped(runs, lambda run: str(run.report.pairs)).items():
        sizes = {run.ensemble: run.report.geometry.n for run in group}
        names = ", ".join(f"{name} (n = {n:,})" for name, n in sizes.items())
        yield Section(f"Each ensemble gives its own means and scales: {names}\n{text}\n{ERRORS}")
    yield Section("\n".join(dict.fromkeys(note for run in runs for note in run.report.notes())))
    detailed = detailed_metrics(runs)
    for title, group in _grouped(runs, _geometry_title).items():
        sets = _grouped((run for run in group if not run.random), lambda run: run.set)
        yield from _means_tables(title, [run for members in sets.values() for run in members])
        if group[0].report.geometry.metric in detailed:
            yield from _task_tables(title, sets)
        if random := [run for run in group if run.random]:
            yield _random_table(title, random)


def detailed_metrics(runs: Iterable[Run]) -> set[str]:
    """The metrics that get accuracy tables and figures, and not just mean cosines."""
    metrics = {run.report.geometry.metric for run in runs}
    return metrics - _MEANS_ONLY or metrics


def baseline_sections(runs: Sequence[Run]) -> Iterator[Section]:
    """The baselines, with the name of each as its run's set, apart where their pairs differ."""
    several = len({run.ensemble for run in runs if run.ensemble}) > 1
    for text, covered in _grouped(runs, lambda run: str(run.report.pairs)).items():
        rows = [
            {"baseline": f"{name} {run.ensemble * several}".strip()} | _mean_cells(run, True)
            for name, group in _grouped(covered, lambda run: run.set).items()
            for run in group
        ]
        yield Section(f"Mean cosine of the baselines; {text}", rows)


def learner_sections(title: str, scores: pd.DataFrame, weights: pd.Series) -> Iterator[Section]:
    """A table from `cross_validate`, and the largest of the weights from `learn_weights`."""
    rows: dict[str, dict[str, str]] = {}
    interval = "{:.2f} ({:.2f} to {:.2f})".format
    for (learner, kind), row in scores.iterrows():
        rows.setdefault(learner, {"learner": learner})[kind] = interval(*row["accuracy":"high"])
    if "gain" in scores:
        for (learner, _), row in scores.dropna().iterrows():
            rows[learner]["gain"] = interval(*row["gain":"gain_high"])
    yield Section(
        f"Synonym / antonym on unseen words, {title}: balanced accuracy over "
        f"{scores['pairs'].max():,} pairs (95% interval)",
        list(rows.values()),
    )
    largest = [{"observable": o, "weight": figure(w)} for o, w in weights.nlargest(5).items()]
    yield Section(f"Largest learnt weights, {title}; their mean is 1", largest)


def _means_tables(title: str, runs: Sequence[Run]) -> Iterator[Section]:
    headings = {
        True: f"Mean cosine, {title}; ordered means {' < '.join(ORDER)}",
        False: f"Mean cosine of the other relations, {title}",
    }
    for main, heading in headings.items():
        if any((name in ORDER) == main for run in runs for name in run.report.means.index):
            rows = [{"set": r.set, "ensemble": r.ensemble} | _mean_cells(r, main) for r in runs]
            yield Section(heading, rows)
    adjustments = (
        f"{run.set}, {run.ensemble}: {'; '.join(notes)}"
        for run in runs
        if (notes := run.report.geometry.adjustments())
    )
    yield Section("\n".join(adjustments))


def _mean_cells(run: Run, main: bool) -> dict[str, str]:
    """The mean cosines of the three ordered relations, or else those of the others."""
    report = run.report
    cells = {
        name: figure(mean, error)
        for name, mean, _, _, error in report.means.itertuples()
        if (name in ORDER) == main
    }
    return cells | {"ordered": report.verdict, "p": figure(report.ordered_p)} if main else cells


def _task_tables(title: str, sets: dict[str, list[Run]]) -> Iterator[Section]:
    def cells(run: Run) -> Iterator[tuple[str, str]]:
        report = run.report
        correlation = figure(report.spearman, report.spearman_error)
        yield f"Spearman correlation with the ratings, {title}", correlation
        for task, row in report.tasks.to_dict("index").items():
            for measure, (column, error) in MEASURES.items():
                if column.endswith("split_mean"):
                    measure, error = f"{measure}, with {_SPLIT_SEM}", column.replace("mean", "sem")
                heading = f"Balanced accuracy, {TASK_TITLES[task]}, {title}: {measure}"
                yield heading, figure(row[column], row[error])

    grids: dict[str, dict[str, dict[str, str]]] = {}
    for name, group in sets.items():
        for run in group:
            for heading, cell in cells(run):
                if cell != "-":
                    row = grids.setdefault(heading, {}).setdefault(name, {"set": name})
                    row[run.ensemble] = cell
    yield from (Section(heading, list(rows.values())) for heading, rows in grids.items())

    largest = max(sets.values(), key=lambda group: len(group[0].observables))
    rows = [
        {"ensemble": run.ensemble}
        | {r.Index: figure(r.longer, r.error) for r in shares.itertuples()}
        for run in largest
        if (shares := run.report.hypernyms) is not None
    ]
    if rows:
        yield Section(f"Share of pairs with the hypernym longer, {largest[0].set}, {title}", rows)
        yield largest[0].report.frequency_remark()


def _random_table(title: str, runs: Sequence[Run]) -> Section:
    rows = []
    for ensemble, group in _grouped(runs, lambda run: run.ensemble).items():
        held = sum(run.report.verdict == "yes" for run in group)
        accuracies = [run.report.tasks.at["syn_vs_ant", "full"] for run in group]
        least, median, most = map(figure, np.quantile(accuracies, [0, 0.5, 1]))
        row = {"ensemble": ensemble, "ordered": f"{held} of {len(group)}"}
        rows.append(row | {"least": least, "median": median, "most": most})
    size = len(runs[0].observables)
    return Section(f"Random subsets of {size}, {title}: synonym / antonym on the full set", rows)


def _geometry_title(run: Run) -> str:
    about = " about the given centre" if run.report.geometry.center_kind == "given" else ""
    return f"{run.report.geometry.metric} metric{about}"


def _grouped(runs: Iterable[Run], key: Callable[[Run], str]) -> dict[str, list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return groups
