"""Pictures of a report: a panel for each relation."""

from collections.abc import Iterator
from math import ceil
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from graphinv import io
from graphinv._support.progress import log
from graphinv.lexical.relations.report import RelationReport
from graphinv.lexical.relations.tables import Sweep

_MOST_PANELS = 12
_MOST_POINTS = 3_000


def plot_cosines(report: RelationReport, source: str = "") -> Figure:
    """Histograms of the cosines, each of area 1, with a line at the mean: Figures 3 and 4."""
    figure = Figure(layout="constrained")
    for axes, members, color in _panels(figure, report, source, "cosine", "density"):
        axes.hist(report.cosines[members], 20, range=(-1, 1), density=True, color=color, alpha=0.75)
        axes.axvline(report.cosines[members].mean(), color="black", linestyle="--", linewidth=1)
    return figure


def plot_angles(report: RelationReport, source: str = "") -> Figure:
    """The angle of each pair against its length ratio. A large relation shows a sample."""
    figure = Figure(layout="constrained")
    labels = "longer / shorter length", "angle (degrees)"
    for axes, members, color in _panels(figure, report, source, *labels):
        shown = np.random.default_rng(0).permutation(members)[:_MOST_POINTS]
        shorter, longer = np.sort(report.lengths[report.pairs.words[:, shown]], axis=0)
        ratios, angles = np.ma.divide(longer, shorter), np.degrees(np.arccos(report.cosines[shown]))
        axes.scatter(ratios, angles, s=9, color=color, alpha=0.5, linewidths=0)
        axes.set(ylim=(0, 180), yticks=range(0, 181, 45))
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
    return figure


def save_plots(sweep: Sweep, folder: Path, format: str) -> None:
    """Write both pictures in each geometry, for the first ensemble and the largest set."""
    shown = max(sweep.runs, key=lambda run: len(run.observables))
    for ensemble, name, report, *_ in sweep.runs:
        metric = report.geometry.metric
        if (ensemble, name) == (shown.ensemble, shown.set) and metric in sweep.detailed:
            stem = f"{metric}-centered" if report.geometry.center_kind == "given" else metric
            for kind, plot in ("cosines", plot_cosines), ("angles", plot_angles):
                with io.atomic_write(path := folder / f"{kind}-{stem}.{format}") as file:
                    plot(report, ensemble).savefig(file, format=format, dpi=150)
                log.info(f"Wrote {path}")


def _panels(
    figure: Figure, report: RelationReport, source: str, x_label: str, y_label: str
) -> Iterator[tuple[Axes, np.ndarray, str]]:
    groups = list(report.pairs.members.items())[:_MOST_PANELS]
    groups = groups or [("all pairs", np.arange(len(report.cosines)))]
    columns, rows = min(3, len(groups)), ceil(len(groups) / 3)
    figure.set_size_inches(max(3.2 * columns, 5), 2.6 * rows + 0.7)
    title = f"{source}: {report.geometry}".removeprefix(": ").replace("$", r"\$")
    figure.suptitle(title, fontsize="medium", wrap=True)
    figure.supxlabel(x_label, fontsize="medium")
    figure.supylabel(y_label, fontsize="medium")
    axes = None
    for place, (name, members) in enumerate(groups):
        axes = figure.add_subplot(rows, columns, place + 1, sharex=axes, sharey=axes)
        axes.set_title(f"{name} ({len(members):,})", fontsize="medium", parse_math=False)
        yield axes, members, f"C{place}"
