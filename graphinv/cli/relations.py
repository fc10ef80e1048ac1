"""``graphinv relations``: the lexical tasks of arXiv:2202.06829."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from graphinv import io
from graphinv.cli.data import Data, Matrices, Seed, Workers
from graphinv.cli.display import note
from graphinv.cli.geometry import METRIC_HELP, Scaling
from graphinv.cli.output import Output, require_writable
from graphinv.cli.selection import Selection
from graphinv.errors import InputError

if TYPE_CHECKING:
    from graphinv.graphs import Quantity


@dataclass
class WordFiles:
    """The files that say how words are related."""

    pairs: Annotated[Path, Option(metavar="FILE", help="Word pairs with relations or ratings.")]
    hypernyms: Annotated[
        Path | None,
        Option(metavar="PATH", help="A table of (hyponym, hypernym), or WordNet's folder."),
    ] = None
    part_of_speech: Annotated[str, Option(metavar="NAME", help="In WordNet: verb or noun.")] = (
        "verb"
    )
    counts: Annotated[
        Path | None,
        Option(metavar="FILE", help="(word, count) or triples, as the baseline for hypernyms."),
    ] = None
    vectors: Annotated[
        Path | None, Option(metavar="FILE", help="Word vectors to compare with.")
    ] = None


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

    def sets(self, chosen: Selection, matrices: Matrices) -> "Mapping[str, Sequence[Quantity]]":
        """The sets by title. Choices add up, as in any command, except in a sweep."""
        from graphinv.graphs import observable_set
        from graphinv.lexical.relations.sweeps import PAPER_SETS

        union = chosen.for_data(matrices)
        is_papers = not chosen.given and union == observable_set("pimo28")
        sets = {
            name: observable_set(name) for name in (PAPER_SETS if is_papers else chosen.sets or ())
        }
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
    from graphinv.lexical import relations as tasks
    from graphinv.lexical.relations.sweeps import PAPER_METRICS, PAPER_WEIGHTS

    pairs, hypernyms = io.load_pairs(words.pairs), words.hypernyms
    if hypernyms and hypernyms.is_dir():
        hypernyms = tasks.wordnet_hypernyms(pairs, hypernyms, words.part_of_speech)
    datasets = data.datasets(PAPER_WEIGHTS)
    metrics = extent.metrics or (PAPER_METRICS if extent.sweep else ["diagonal"])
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
    if pictures.plots:
        for path in tasks.save_plots(result.runs, pictures.plots, pictures.plot_format):
            note(f"Wrote {path}")
    table = result.table() if output.format not in ("text", "json", "latex") else None
    output.write(table, text=lambda: str(result), json=result.to_dict, latex=result.latex)
