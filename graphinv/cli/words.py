"""``graphinv embed``, ``offsets`` and ``analogy``, and what all commands on words share."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from graphinv import io, lexical
from graphinv.cli import Output, Seed, note, require_writable
from graphinv.cli.geometry import Top
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.io.files import suffix_of
from graphinv.io.render import text_table

if TYPE_CHECKING:
    import pandas as pd

_LEGEND = """\
r compares err with random pairings: pairs of similar words pass, with or without an offset.
The verdict rests on p, from reversing at random each group of pairs that share words.
explained is the share of the differences that the offset predicts for a group left out."""


def _ensemble_path(path: Path | None) -> Path | None:
    """Refuse, before the work, a file that could not hold labelled matrices."""
    from graphinv.io.saving import ENSEMBLE_SUFFIXES

    labelled = [suffix for suffix in ENSEMBLE_SUFFIXES if suffix != ".npy"]
    if path:
        require_writable(path)
        if suffix_of(path) not in labelled:
            raise InputError(f"{path}: labels need a name ending in {', '.join(labelled)}")
    return path


def _vectors_path(path: Path | None) -> Path | None:
    """Refuse, before the work, a file that could not hold word vectors."""
    from graphinv.io.saving import require_vectors_name

    if path:
        require_writable(path)
        require_vectors_name(path)
    return path


ensemble_option = partial(Option, metavar="FILE", writable=True, callback=_ensemble_path)
vectors_option = partial(Option, metavar="FILE", writable=True, callback=_vectors_path)

VectorsFile = Annotated[Path, Argument(metavar="VECTORS", help="Word vectors.")]
VectorsOut = Annotated[Path, vectors_option("--output", "-o", help="The file to write.")]
EnsembleOut = Annotated[Path, ensemble_option("--output", "-o", help="Write, as m.npz.")]
Dimensions = Annotated[int, Option(metavar="D", min=1, help="Length of the vectors.")]
HeldOut = Annotated[float, Option(metavar="SHARE", help="Share of the triples kept for testing.")]
Penalty = Annotated[
    float | None, Option(metavar="NUMBER", help="Ridge penalty; by default, chosen for you.")
]


def write_ensemble(path: Path, matrices: Ensemble) -> None:
    io.save(path, matrices)
    note(f"Wrote {path}: {len(matrices):,} matrices, {matrices.D} x {matrices.D}")


def write_vectors(path: Path, vectors: Vectors) -> None:
    io.save_vectors(path, vectors)
    note(f"Wrote {path}: {len(vectors):,} vectors of length {vectors.shape[1]}")


def show(output: Output, table: "pd.DataFrame", legend: str = "") -> None:
    output.write(table, text=lambda: f"{text_table(table, 3)}\n{legend}".rstrip())


def embed(
    definitions: Annotated[Path, Argument(metavar="DEFINITIONS", help="Rows of word, definition.")],
    path: VectorsOut,
    vocabulary: Annotated[
        str, Option(metavar="N|FILE", help="Basic words: the N commonest defining ones, or a list.")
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
        Path | None, Option(metavar="FILE", writable=True, help="List words changed or left out.")
    ] = None,
) -> None:
    """Make word vectors from definitions, by spectral embedding."""
    listing = report and Output(path=report)
    vectors = lexical.embed_definitions(
        definitions,
        vocabulary=int(vocabulary) if vocabulary.isdecimal() else vocabulary,
        stop_words=int(stop_words) if stop_words.isdecimal() else stop_words,
        dimensions=dimensions,
        inflections=inflections,
        random_basis=random_basis,
    )
    write_vectors(path, vectors)
    if listing:
        listing.write(vectors.report())


def offsets(
    files: Annotated[
        list[Path], Argument(metavar="VECTORS...", help="Word vectors; several are compared.")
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
    save_offsets: Annotated[Path | None, vectors_option(help="Write the offsets.")] = None,
    seed: Seed = 0,
) -> None:
    """Test whether the pairs of each class share an offset."""
    if agreement and len(set(files)) < 2:
        raise InputError("--agreement compares embeddings; give two or more files of vectors")
    if save_offsets and len(files) > 1:
        raise InputError("--save-offsets takes one file of vectors; JSON holds those of several")

    stems = [file.stem for file in files]
    names = stems if len(set(stems)) == len(stems) else map(str, files)
    embeddings = dict(zip(names, files, strict=True))
    table = lexical.compare_offsets(embeddings, pairs, pairing=pairing, draws=draws, seed=seed)
    table = table if len(embeddings) > 1 else table.droplevel("embedding")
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
    text = f"{text_table(rounded, 5)}\n{_LEGEND}"
    if table.index.nlevels > 1:
        text += "\n\nCorrelation between the judgments r > 2, unless one judges every class alike\n"
        text += text_table(lexical.offset_agreement(table), 3)
    return text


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
    show(output, lexical.analogy(vectors, " ".join(query), top=top, keep_inputs=keep_inputs))
