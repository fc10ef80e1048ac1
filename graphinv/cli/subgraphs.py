"""The command ``subgraphs``."""

from typing import Annotated

import numpy as np
from typer import Option

import graphinv as gi
from graphinv.cli.data import Data, Matrices, Workers
from graphinv.cli.output import Output
from graphinv.cli.selection import Selection

Vertices = Annotated[int | None, Option(metavar="N", help="Patterns with N vertices.")]
MaxVertices = Annotated[int | None, Option(metavar="N", help="Patterns with up to N vertices.")]


def subgraphs(
    data: Data,
    output: Output,
    patterns: Annotated[
        list[str] | None, Option(metavar="KIND", help="connected, trees or cycles. Repeatable.")
    ] = None,
    vertices: Vertices = None,
    max_vertices: MaxVertices = None,
    observable: Annotated[
        list[str] | None, Option(metavar="TEXT", help="One pattern, such as ij,jk,ki. Repeatable.")
    ] = None,
    induced: Annotated[bool, Option("--induced", help="Copies with no further edge.")] = False,
    directed: Annotated[bool, Option("--directed", help="Edges have directions.")] = False,
    at_nodes: Annotated[bool, Option("--at-nodes", help="Copies that touch each node.")] = False,
    workers: Workers = None,
) -> None:
    """Count the copies of small patterns in graphs, exactly.

    The default is every connected pattern with up to 4 vertices, or 3 with --directed.

    Example: graphinv subgraphs edges.csv --layout edges --vertices 4 --induced
    """
    from graphinv.graphs import Usage
    from graphinv.results import value_rows

    sized = vertices is not None or max_vertices is not None
    kinds = patterns or (["connected"] if sized or not observable else None)
    most = max_vertices if sized or not kinds else 4 - (directed and not patterns)
    chosen = Selection(
        texts=observable, patterns=kinds, vertices=vertices, max_vertices=most, directed=directed
    ).observables()
    usage = Usage.of([gi.Observable("ij->i" if at_nodes or chosen[0].free else "ij")])

    def count(graphs: Matrices) -> np.ndarray:
        return gi.subgraph_counts(
            chosen, graphs, induced, directed, at_nodes=at_nodes, workers=workers
        )

    rows, counts = value_rows(count, usage, data.matrices())
    output.write(rows | dict(zip(map(str, chosen), counts.T, strict=True)))
