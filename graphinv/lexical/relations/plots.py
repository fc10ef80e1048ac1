"""Pictures of a report: a panel for each relation."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from graphinv import io
from graphinv.lexical.relations.paper_tables import detailed_metrics
from graphinv.lexical.relations.report import RelationReport, Run

_MOST_PANELS = 12
_MOST_POINTS = 3_000
_COLUMNS = 3


def plot_cosines(report: RelationReport, source: str = "") -> Figure:
    """Histograms of the cosines, each of area 1, with a line at the mean: Figures 3 and 4."""
    figure = Figure(layout="constrained")
    for axes, pairs, color in _panels(figure, report, source, "cosine", "density"):
        density, edges = np.histogram(pairs["cosine"], 20, (-1, 1), density=True)
        axes.stairs(density, edges, fill=True, color=color, alpha=0.75)
        axes.axvline(pairs["cosine"].mean(), color="black", linestyle="--", linewidth=1)
        axes.set_xticks([-1, -0.5, 0, 0.5, 1])
    return figure


def plot_angles(report: RelationReport, source: str = "") -> Figure:
    """The angle of each pair against its length ratio. A large relation shows a sample."""
    figure = Figure(layout="constrained")
    labels = "longer / shorter length", "angle (degrees)"
    for axes, pairs, color in _panels(figure, report, source, *labels):
        shown = pairs.sample(min(len(pairs), _MOST_POINTS), random_state=0)
        angles = np.degrees(np.arccos(shown["cosine"]))
        axes.scatter(shown["length_ratio"], angles, s=9, color=color, alpha=0.5, linewidths=0)
        axes.set(xscale="log", ylim=(0, 180), yticks=range(0, 181, 45))
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    return figure


def save_plots(runs: Sequence[Run], folder: Path, format: str) -> list[Path]:
    """Write both pictures in each geometry, for the first ensemble and the largest set."""
    folder.mkdir(exist_ok=True)
    shown, paths = max(runs, key=lambda run: len(run.observables)), []
    detailed = detailed_metrics(runs)
    for run in runs:
        metric, kind = run.report.geometry.metric, run.report.geometry.center_kind
        if (run.ensemble, run.set) == (shown.ensemble, shown.set) and metric in detailed:
            for name, plot in ("cosines", plot_cosines), ("angles", plot_angles):
                paths.append(folder / f"{name}-{metric}{'-centered' * (kind == 'given')}.{format}")
                with io.atomic_write(paths[-1]) as file:
                    plot(run.report, run.ensemble).savefig(file, format=format, dpi=150)
    return paths


def _panels(
    figure: Figure, report: RelationReport, source: str, x_label: str, y_label: str
) -> Iterator[tuple[Axes, pd.DataFrame, str]]:
    table = report.by_pair()
    groups = [(name, table.iloc[rows]) for name, rows in report.pairs.members.items()]
    groups = groups[:_MOST_PANELS] or [("all pairs", table)]
    columns, rows = min(_COLUMNS, len(groups)), -(-len(groups) // _COLUMNS)
    figure.set_size_inches(max(3.2 * columns, 5), 2.6 * rows + 0.7)
    title = f"{source}: {report.geometry}".removeprefix(": ").replace("$", r"\$")
    figure.suptitle(title, fontsize="medium", wrap=True)
    figure.supxlabel(x_label, fontsize="medium")
    figure.supylabel(y_label, fontsize="medium")
    first = None
    for place, (name, pairs) in enumerate(groups):
        axes = figure.add_subplot(rows, columns, place + 1, sharex=first, sharey=first)
        first = first or axes
        axes.set_title(f"{name} ({len(pairs):,})", fontsize="medium", parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        yield axes, pairs, f"C{place}"
