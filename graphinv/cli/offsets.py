"""``graphinv offsets`` and ``graphinv analogy``: differences between word vectors."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from graphinv import lexical
from graphinv.cli import Output, Seed
from graphinv.cli.geometry import Top
from graphinv.cli.words import VectorsFile, vectors_path, write_vectors
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.io.render import text_table

if TYPE_CHECKING:
    import pandas as pd

_LEGEND = """\
r compares err with random pairings: pairs of similar words pass, with or without an offset.
The verdict rests on p, from reversing at random each group of pairs that share words.
explained is the share of the differences that the offset predicts for a group left out."""


def offsets(
    files: Annotated[
        list[Path], Argument(metavar="VECTORS...", help="Word vectors; several go side by side.")
    ],
    pairs: Annotated[Path, Option("--pairs", metavar="FILE", help="A table of (class, x, y).")],
    output: Output,
    pairing: Annotated[
        str, Option(metavar="y|all", parser=str.lower, help="What random pairings shuffle.")
    ] = "y",
    draws: Annotated[
        int | None, Option(metavar="N", min=2, help="Estimate the moments from N pairings.")
    ] = None,
    agreement: Annotated[
        bool, Option("--agreement", help="Give only the correlations between the judgments r > 2.")
    ] = False,
    save_offsets: Annotated[
        Path | None,
        Option(metavar="FILE", callback=vectors_path, help="Write each class's offset."),
    ] = None,
    seed: Seed = 0,
) -> None:
    """Test whether the pairs of each class share an offset."""
    if len(set(files)) < len(files):
        raise InputError("a file of vectors came twice")
    if agreement and len(files) < 2:
        raise InputError("--agreement compares embeddings; give two or more files of vectors")
    if save_offsets and len(files) > 1:
        raise InputError("--save-offsets takes one file of vectors; JSON holds those of several")

    stems = [file.stem for file in files]
    names = stems if len(set(stems)) == len(stems) else map(str, files)
    embeddings = dict(zip(names, files, strict=True))
    table = lexical.compare_offsets(embeddings, pairs, pairing=pairing, draws=draws, seed=seed)
    table = table if len(files) > 1 else table.droplevel("embedding")
    found = table.pop("offset")
    if save_offsets:
        write_vectors(save_offsets, Vectors(found.dropna().tolist(), found.dropna().index))
    if agreement:
        output.write(lexical.offset_agreement(table))
        return
    lists = [None if offset is None else offset.tolist() for offset in found]
    output.write(table, text=lambda: _text(table), json=lambda: table.assign(offset=lists))


def _text(table: "pd.DataFrame") -> str:
    rounded = table.round({"r": 2, "signed_r": 2, "explained": 3, "p": 4})
    if table.index.nlevels == 1:
        return f"{text_table(rounded, 5)}\n{_LEGEND}"
    names = table.index.unique("embedding")
    parts = [f"{name}\n{text_table(rounded.loc[name], 5)}" for name in names]
    beside = {
        f"{name} {column}": rounded.loc[name, column] for name in names for column in ("r", "p")
    }
    parts.append(f"Side by side\n{text_table(rounded.loc[names[0], ['pairs']].assign(**beside))}")
    agreement = lexical.offset_agreement(table)
    parts.append(f"Correlation between the judgments r > 2\n{text_table(agreement, 3)}")
    if agreement.isna().any(axis=None):
        parts[-1] += "An empty cell: one of the two embeddings judges every class alike.\n"
    return "\n".join([*parts, _LEGEND])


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
    table = lexical.analogy(vectors, " ".join(query), top=top, keep_inputs=keep_inputs)
    output.write(table, text=lambda: text_table(table, 3))
