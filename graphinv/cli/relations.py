"""``graphinv relations``: the lexical tasks of arXiv:2202.06829."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from graphinv import graphs, io
from graphinv.cli import Data, Matrices, Output, Seed, Selection, Workers, note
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

    def sets(self, chosen: Selection, matrices: Matrices) -> "dict[str, list] | None":
        """The sets by title. Choices add up, as in any command, except in a sweep."""
        if self.subset_size and not self.random_subsets:
            raise InputError("--subset-size needs --random-subsets N")
        union = chosen.for_data(matrices)
        if self.sweep and not chosen.given:
            return None
        named = {name: graphs.observable_set(name) for name in chosen.sets or () if self.sweep}
        if named and not (chosen.texts or chosen.patterns or chosen.ranges()):
            return named
        return named | {tasks.set_title(union): union}


def relations(
    data: Data,
    words: WordFiles,
    chosen: Selection,
    extent: Extent,
    scaling: Scaling,
    output: Output,
    plots: Annotated[
        Path | None,
        Option(metavar="FOLDER", file_okay=False, help="Draw cosines, and angles against lengths."),
    ] = None,
    plot_format: Annotated[Literal["png", "svg", "pdf"], Option(case_sensitive=False)] = "png",
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Tell synonyms from antonyms, and hypernyms from hyponyms, by observable vectors."""
    if plots:
        plots.mkdir(exist_ok=True)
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
        centers=scaling.centers(datasets) or None,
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
    if plots:
        tasks.save_plots(result, plots, plot_format)
    table = None if output.format in ("text", "json", "latex") else result.table()
    output.write(table, text=lambda: str(result), json=result.to_dict, latex=result.latex)
