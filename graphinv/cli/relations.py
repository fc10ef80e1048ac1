"""``graphinv relations``: the lexical tasks of arXiv:2202.06829."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphinv import io
from graphinv.cli.data import Data, Matrices, Seed, Workers
from graphinv.cli.display import note, printable
from graphinv.cli.geometry import METRIC_HELP, Scaling, chosen_observables
from graphinv.cli.output import Output, require_writable
from graphinv.cli.selection import Selection
from graphinv.errors import InputError, LimitError

if TYPE_CHECKING:
    import pandas as pd

    from graphinv.graphs import Observable
    from graphinv.lexical.relations.sweeps import Run

_PICTURE_FORMATS = ("png", "svg", "pdf")


@dataclass
class Words:
    """The files that say how words are related."""

    pairs: Annotated[
        Path,
        typer.Option("--pairs", metavar="FILE", help="Word pairs with relations or ratings."),
    ]
    hypernyms: Annotated[
        Path | None,
        typer.Option(
            "--hypernyms",
            metavar="PATH",
            help="Directions for the test of lengths: a table with the columns hyponym and "
            "hypernym, or the folder of WordNet's database.",
        ),
    ] = None
    part_of_speech: Annotated[
        str,
        typer.Option("--part-of-speech", metavar="NAME", help="In WordNet: verb or noun."),
    ] = "verb"
    vectors: Annotated[
        Path | None,
        typer.Option("--vectors", metavar="FILE", help="Word vectors to compare with."),
    ] = None

    def directions(self, pairs: "pd.DataFrame") -> "pd.DataFrame | None":
        """The table of hyponyms and hypernyms, if one was asked for."""
        from graphinv.lexical.relations.hypernyms import wordnet_hypernyms
        from graphinv.lexical.relations.pairs import hypernym_table

        if self.hypernyms is None:
            return None
        if self.hypernyms.is_dir():
            return wordnet_hypernyms(pairs, self.hypernyms, self.part_of_speech)
        return hypernym_table(self.hypernyms)


@dataclass
class Study:
    """The options that say how much to run."""

    metrics: Annotated[
        list[str] | None,
        typer.Option("--metric", metavar="NAME", help=f"{METRIC_HELP} Repeatable."),
    ] = None
    sweep: Annotated[
        bool,
        typer.Option(
            "--sweep",
            help="All the paper's tables: each --set on its own (by default its five), its four "
            "metrics, and the baselines.",
        ),
    ] = False
    random_subsets: Annotated[
        int,
        typer.Option("--random-subsets", metavar="N", min=0, help="Add N random subsets."),
    ] = 0
    subset_size: Annotated[
        int | None,
        typer.Option("--subset-size", metavar="N", min=1, help="Their size; by default, half."),
    ] = None
    baselines: Annotated[
        bool, typer.Option("--baselines", help="Compare with the flattened matrices.")
    ] = False
    learn: Annotated[
        bool,
        typer.Option("--learn", help="Cross-validate classifiers of synonyms and antonyms."),
    ] = False

    def __post_init__(self) -> None:
        if self.subset_size is not None and not self.random_subsets:
            raise InputError("--subset-size needs --random-subsets N")

    def metric_names(self) -> list[str]:
        from graphinv.lexical.relations.sweeps import PAPER_METRICS

        names = self.metrics or (PAPER_METRICS if self.sweep else ["diagonal"])
        return list(dict.fromkeys(name.lower() for name in names))

    def sets(self, chosen: Selection, matrices: Matrices) -> "dict[str, list[Observable]]":
        """The sets by title. Choices add up, as in any command, except in a sweep."""
        from graphinv.graphs import observable_set
        from graphinv.lexical.relations.sweeps import PAPER_SETS

        union = chosen_observables(chosen, matrices)
        names = chosen.sets or ([] if chosen.given or isinstance(matrices, dict) else PAPER_SETS)
        sets = {name: observable_set(name) for name in names}
        whole = [name for name, members in sets.items() if set(members) == set(union)]
        together = {whole[0] if whole else f"all {len(union)}": union}
        if not self.sweep:
            return together
        return sets if sets and not (chosen.texts or chosen.ranges()) else sets | together


@dataclass
class Pictures:
    """Where the figures go."""

    plots: Annotated[
        Path | None,
        typer.Option(
            "--plots",
            metavar="FOLDER",
            help="Draw cosine histograms, and angle against length ratio, for the first ensemble "
            "and the largest set.",
        ),
    ] = None
    plot_format: Annotated[
        str, typer.Option("--plot-format", metavar="FORMAT", help="png, svg or pdf.")
    ] = "png"

    def __post_init__(self) -> None:
        self.plot_format = self.plot_format.lower()
        if self.plot_format not in _PICTURE_FORMATS:
            raise InputError(f"got --plot-format {self.plot_format}; expected png, svg or pdf")
        if self.plots is not None and not self.plots.is_dir():
            if self.plots.exists():
                raise InputError(f"{self.plots} is a file; --plots takes a folder")
            require_writable(self.plots)

    def draw(self, runs: "list[Run]") -> None:
        if self.plots is None:
            return
        from graphinv.lexical.relations.layout import detailed_metrics
        from graphinv.lexical.relations.plots import plot_angles, plot_cosines

        self.plots.mkdir(exist_ok=True)
        shown = max(runs, key=lambda run: len(run.observables))
        metrics = detailed_metrics(runs)
        for run in runs:
            geometry = run.report.geometry
            is_shown = run.ensemble == shown.ensemble and run.set == shown.set
            if not is_shown or geometry.metric not in metrics:
                continue
            ending = geometry.metric + "-centered" * (geometry.center_kind == "given")
            for name, plot in ("cosines", plot_cosines), ("angles", plot_angles):
                path = self.plots / f"{name}-{ending}.{self.plot_format}"
                with io.atomic_write(path) as file:
                    figure = plot(run.report, run.ensemble)
                    figure.savefig(file, format=self.plot_format, dpi=150)
                note(f"Wrote {path}")


def relations(
    data: Data,
    words: Words,
    chosen: Selection,
    study: Study,
    scaling: Scaling,
    pictures: Pictures,
    output: Output,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Tell synonyms from antonyms, and hypernyms from hyponyms, by observable vectors."""
    from graphinv.geometry import observable_vectors
    from graphinv.lexical import relations as tasks
    from graphinv.lexical.relations.findings import Findings
    from graphinv.lexical.relations.layout import coverage
    from graphinv.lexical.relations.sweeps import PAPER_WEIGHTS, Run

    pairs = io.load_pairs(words.pairs)
    settings: dict[str, Any] = {"hypernyms": words.directions(pairs), "seed": seed}
    settings["shrinkage"] = scaling.shrinkage
    word_vectors = None if words.vectors is None else io.load_vectors(words.vectors)
    datasets = data.datasets(PAPER_WEIGHTS)
    sets, metrics = study.sets(chosen, next(iter(datasets.values()))), study.metric_names()
    centers = scaling.centers(datasets)
    union = list(dict.fromkeys(observable for members in sets.values() for observable in members))
    evaluated = {t: observable_vectors(m, union, workers=workers) for t, m in datasets.items()}

    if study.sweep or study.random_subsets or len(datasets) * len(metrics) > 1:
        settings |= {"random_subsets": study.random_subsets, "subset_size": study.subset_size}
        swept = tasks.sweep(evaluated, pairs, sets, metrics=metrics, centers=centers, **settings)
        findings = Findings(swept.runs, is_sweep=True)
    else:
        ((title, vectors),), (name,) = evaluated.items(), sets
        center = centers[title] if centers else None
        report = tasks.relations(vectors, pairs, metric=metrics[0], center=center, **settings)
        findings = Findings([Run(title, name, vectors.observables, report)], is_sweep=False)
    if output.format != "text" or output.path is not None:
        note(coverage(findings.runs[0].report.pairs))

    for title, matrices in datasets.items():
        if study.baselines or study.sweep:
            try:
                findings.add_baselines(title, tasks.matrix_baselines(matrices, pairs, seed=seed))
            except LimitError as error:
                if study.baselines:
                    raise
                note(f"No matrix baselines for {title}: {error}")
        if study.learn:
            findings.learn(title, evaluated[title], pairs, word_vectors, seed)
    if word_vectors is not None:
        labels = findings.runs[0].report.pairs.labels
        reports = tasks.vector_baselines(word_vectors, pairs, words=labels, seed=seed)
        findings.add_baselines("", reports)

    pictures.draw(findings.runs)
    table = findings.table() if output.format not in ("text", "json", "latex") else None
    output.write(
        table, text=lambda: printable(findings.text()), json=findings.to_dict, latex=findings.latex
    )
