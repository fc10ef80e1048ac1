"""The commands ``evaluate`` and ``subgraphs``."""

from functools import partial
from typing import Annotated, Any

import numpy as np
from typer import Option

import graphinv as gi
from graphinv import graphs
from graphinv.cli import Data, Output, Selection


def evaluate(data: Data, chosen: Selection, output: Output) -> None:
    """Evaluate observables on matrices.

    The result has a column for each observable, and a row for each matrix or, with a free index,
    for each node. The default is the set pimo28 for square matrices, and a set that suits them
    for rectangles, graphs and several named arrays.

    Example: graphinv evaluate verbs.npz --max-degree 4 -o values.csv
    """
    from graphinv.results import value_rows

    files = data.by_file()
    mixtures = next(iter(files.values()))
    weights, observables = list(mixtures), chosen.for_data(next(iter(mixtures.values())))
    plan = partial(gi.Plan(observables), workers=data.workers, spaces=chosen.spaces)
    usage = graphs.Usage.of(observables)
    rows, blocks = {}, []
    for title, mixtures in files.items():
        found = [value_rows(plan, usage, mixtures[a], chosen.spaces) for a in weights]
        rows[title] = found[0][0]
        blocks.append(_joined([values for _, values in found], axis=1))
    values = _joined(blocks, axis=0)
    names = _stacked_names(rows) if len(rows) > 1 else next(iter(rows.values()))
    titles = [
        f"{observable} a={weight:.15g}" if len(weights) > 1 else str(observable)
        for weight in weights
        for observable in observables
    ]
    arrays = {"labels" if name == "label" else name: column for name, column in names.items()}
    output.write(
        names | dict(zip(titles, values.T, strict=True)),
        npz=lambda: arrays | {"observables": titles, "values": values},
    )


def _stacked_names(parts: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The row names of several ensembles, one below the other."""
    import pandas as pd

    tables = {title: pd.DataFrame(part).astype(str) for title, part in parts.items()}
    return pd.concat(tables, names=["ensemble"]).reset_index(level=0).fillna("").to_dict("list")


def _joined(arrays: list[np.ndarray], axis: int) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis)


def subgraphs(
    data: Data,
    output: Output,
    patterns: Annotated[
        list[str] | None, Option(metavar="KIND", help="connected, trees or cycles. Repeatable.")
    ] = None,
    vertices: Annotated[int | None, Option(metavar="N", help="Patterns with N vertices.")] = None,
    max_vertices: Annotated[int | None, Option(metavar="N", help="With up to N vertices.")] = None,
    observable: Annotated[
        list[str] | None, Option(metavar="TEXT", help="One pattern, such as ij,jk,ki. Repeatable.")
    ] = None,
    induced: Annotated[bool, Option("--induced", help="Copies with no further edge.")] = False,
    directed: Annotated[bool, Option("--directed", help="Edges have directions.")] = False,
    at_nodes: Annotated[bool, Option("--at-nodes", help="Copies that touch each node.")] = False,
) -> None:
    """Count the copies of small patterns in graphs, exactly.

    The default is every connected pattern with up to 4 vertices, or 3 with --directed.

    Example: graphinv subgraphs edges.csv --layout edges --vertices 4 --induced
    """
    from graphinv.results import value_rows

    sized = vertices is not None or max_vertices is not None
    kinds = patterns or (["connected"] if sized or not observable else None)
    if kinds and not sized:
        max_vertices = 3 if directed and not patterns else 4
    size: dict[str, Any] = {"vertices": vertices, "max_vertices": max_vertices}
    chosen = Selection(texts=observable, patterns=kinds, directed=directed, **size).observables()
    usage = graphs.Usage.of([gi.Observable("ij->i" if at_nodes or chosen[0].free else "ij")])
    options = {"induced": induced, "directed": directed, "at_nodes": at_nodes}
    count = partial(gi.subgraph_counts, chosen, workers=data.workers, **options)
    rows, counts = value_rows(count, usage, data.titled()[1])
    output.write(rows | dict(zip(map(str, chosen), counts.T, strict=True)))
