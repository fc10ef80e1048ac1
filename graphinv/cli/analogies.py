"""``graphinv analogy``: the words nearest to a sum of word vectors."""

from typing import Annotated

from typer import Argument, Option

from graphinv.cli import Output
from graphinv.cli.geometry import Top
from graphinv.cli.words import VectorsFile
from graphinv.io.render import text_table


def analogy(
    vectors: VectorsFile,
    query: Annotated[list[str], Argument(metavar="QUERY", help="Such as: king - male + female")],
    output: Output,
    top: Top = 10,
    keep_inputs: Annotated[
        bool, Option("--keep-inputs", help="Let the query's own words be answers.")
    ] = False,
) -> None:
    """Find the words nearest to a sum such as king - male + female."""
    from graphinv.lexical.analogies import analogy

    table = analogy(vectors, " ".join(query), top=top, keep_inputs=keep_inputs)
    output.write(table, text=lambda: text_table(table, 3))
