"""``graphinv relations``: the lexical tasks of arXiv:2202.06829."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from graphinv import geometry, graphs, io
from graphinv.cli import Data, Matrices, Output, Seed, Selection, Workers, note, require_writable
from graphinv.cli.geometry import METRIC_HELP, Scaling
from graphinv.errors import InputError
from graphinv.lexical import relations as tasks


@dataclass
class WordFiles:
    """The files that say how words are related."""

    pairs: Annotated[Path, Option(metavar="FILE", help="Word pairs with relations or ratings.")]
    hypernyms: Annotated[
        Path | None,
        Option(metavar="PATH", help="A table of (hyponym, hypernym), or WordNet's folder."),
    ] = None
    part_of_speech: Annotated[str, Option(metavar="verb|noun", help="In WordNet.")] = "verb"
    counts: Annotated[
        Path | None,
        Option(metavar="FILE", help="(word, count) or triples, as the baseline for hypernyms."),
    ] = None
    vectors: Annotated[Path | None, Option(metavar="FILE", help="Word vectors as a rival.")] = None


@dataclass
class Extent:
    """The options that say how much to run."""

    metrics: Annotated[
        list[str] | None, Option("--metric", metavar="NAME", help=f"{METRIC_HELP} Repeatable.")
    ] = None
    sweep: Annotated[
        bool, Option("--sweep", help="All the paper's tables: its sets, metrics and baselines.")
    ] = False
    random_subsets: Annotated[int, Option(metavar="N", min=0, help="Add N random subsets.")] = 0
    subset_size: Annotated[
        int | None, Option(metavar="N", min=1, help="Their size; by default, half.")
    ] = None
    baselines: Annotated[bool, Option("--baselines", help="Add the flattened matrices.")] = False
    learn: Annotated[bool, Option("--learn", help="Cross-validate the classifiers.")] = False

    def __post_init__(self) -> None:
        if self.subset_size is not None and not self.random_subsets:
            raise InputError("--subset-size needs --random-subsets N")

    def sets(self, chosen: Selection, matrices: Matrices) -> "tasks.Sets | None":
        """The sets by title. Choices add up, as in any command, except in a sweep."""
        union = chosen.for_data(matrices)
        if self.sweep and not chosen.given:
            return None
        named = {name: graphs.observable_set(name) for name in chosen.sets or () if self.sweep}
        if named and not (chosen.texts or chosen.patterns or chosen.ranges()):
            return named
        return named | tasks.titled_set(union)


@dataclass
class Pictures:
    """Where the figures go."""

    plots: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Draw cosines, and angles against length ratios."),
    ] = None
    plot_format: Annotated[str, Option(metavar="FORMAT", help="png, svg or pdf.")] = "png"

    def __post_init__(self) -> None:
        self.plot_format = self.plot_format.lower()
        if self.plot_format not in ("png", "svg", "pdf"):
            raise InputError(f"got --plot-format {self.plot_format}; expected png, svg or pdf")
        if self.plots is not None and not self.plots.is_dir():
            if self.plots.exists():
                raise InputError(f"{self.plots} is a file; --plots takes a folder")
            require_writable(self.plots)


def relations(
    data: Data,
    words: WordFiles,
    chosen: Selection,
    extent: Extent,
    scaling: Scaling,
    pictures: Pictures,
    output: Output,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Tell synonyms from antonyms, and hypernyms from hyponyms, by observable vectors."""
    pairs, hypernyms = words.pairs, words.hypernyms
    if hypernyms and hypernyms.is_dir():
        pairs = io.load_pairs(words.pairs)  # It may be a pipe, which can be read only once.
        hypernyms = tasks.wordnet_hypernyms(pairs, hypernyms, words.part_of_speech)
    datasets = data.datasets(tasks.PAPER_WEIGHTS)
    metrics = extent.metrics or (tasks.PAPER_METRICS if extent.sweep else ["diagonal"])
    result = tasks.sweep(
        datasets,
        pairs,
        extent.sets(chosen, next(iter(datasets.values()))),
        spaces=chosen.spaces,
        metrics=[name.lower() for name in metrics],
        random_subsets=extent.random_subsets,
        subset_size=extent.subset_size,
        centers=geometry.load_centers(scaling.center, datasets) if scaling.center else None,
        shrinkage=scaling.shrinkage,
        hypernyms=hypernyms,
        counts=words.counts,
        baselines=extent.baselines or (None if extent.sweep else False),
        vectors=words.vectors,
        learn=extent.learn,
        tables=extent.sweep,
        seed=seed,
        workers=workers,
    )
    if output.format != "text" or output.path is not None:
        note(str(result.runs[0].report.pairs))
    if pictures.plots:
        for path in tasks.save_plots(result.runs, pictures.plots, pictures.plot_format):
            note(f"Wrote {path}")
    table = result.table() if output.format not in ("text", "json", "latex") else None
    output.write(table, text=lambda: str(result), json=result.to_dict, latex=result.latex)
