"""``graphinv embed``: word vectors from a dictionary."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from graphinv import io, lexical
from graphinv.cli import Output
from graphinv.cli.words import Dimensions, VectorsOut, write_vectors


def embed(
    definitions: Annotated[
        Path, Argument(metavar="DEFINITIONS", help="A table of (word, definition).")
    ],
    path: VectorsOut,
    vocabulary: Annotated[
        str,
        Option(metavar="N|FILE", help="The basic words: the N commonest defining ones, or a list."),
    ] = "2000",
    stop_words: Annotated[
        str, Option(metavar="N|FILE", help="Words to ignore: the N commonest, or a list.")
    ] = "19",
    dimensions: Dimensions = 100,
    inflections: Annotated[
        bool, Option(help="Read English forms such as cities as their headwords.")
    ] = True,
    random_basis: Annotated[
        int | None, Option(metavar="SEED", min=0, help="As a control, use random base vectors.")
    ] = None,
    report: Annotated[
        Path | None,
        Option(metavar="FILE", help="List the basis, and every word that was changed or left out."),
    ] = None,
) -> None:
    """Make word vectors from definitions, by spectral embedding."""
    listing = report and Output(path=report)
    vectors = lexical.embed_definitions(
        definitions,
        vocabulary=_count_or_words(vocabulary),
        stop_words=_count_or_words(stop_words),
        dimensions=dimensions,
        inflections=inflections,
        random_basis=random_basis,
    )
    write_vectors(path, vectors)
    if listing:
        listing.write(vectors.report())


def _count_or_words(text: str) -> int | list[str]:
    return int(text) if text.isdecimal() else io.load_labels(text)
