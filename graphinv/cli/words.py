"""The options and the output files that the commands on words share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from graphinv import io
from graphinv.cli import note, require_writable
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.io.files import suffix_of


def ensemble_path(path: Path | None) -> Path | None:
    """Refuse, before the work, a file that could not hold labelled matrices."""
    from graphinv.io.saving import ENSEMBLE_SUFFIXES

    labelled = [suffix for suffix in ENSEMBLE_SUFFIXES if suffix != ".npy"]
    if path:
        require_writable(path)
        if suffix_of(path) not in labelled:
            raise InputError(
                f"{path}: labelled matrices need a name ending in {', '.join(labelled)}"
            )
    return path


def vectors_path(path: Path | None) -> Path | None:
    """Refuse, before the work, a file that could not hold word vectors."""
    from graphinv.io.saving import require_vectors_name

    if path:
        require_writable(path)
        require_vectors_name(path)
    return path


VectorsFile = Annotated[Path, Argument(metavar="VECTORS", help="Word vectors.")]
VectorsOut = Annotated[
    Path, Option("--output", "-o", metavar="FILE", callback=vectors_path, help="The file to write.")
]
EnsembleOut = Annotated[
    Path, Option("--output", "-o", metavar="FILE", callback=ensemble_path, help="Write, as m.npz.")
]
Dimensions = Annotated[int, Option(metavar="D", min=1, help="Length of the vectors.")]
HeldOut = Annotated[float, Option(metavar="SHARE", help="Share of the triples kept for testing.")]
Penalty = Annotated[
    float | None, Option(metavar="NUMBER", help="Ridge penalty; by default, chosen for you.")
]


def write_ensemble(path: Path, matrices: Ensemble, remark: str = "") -> None:
    io.save(path, matrices)
    note(f"Wrote {path}: {len(matrices):,} matrices, {matrices.D} x {matrices.D}{remark}")


def write_vectors(path: Path, vectors: Vectors) -> None:
    io.save_vectors(path, vectors)
    note(f"Wrote {path}: {len(vectors):,} vectors of length {vectors.shape[1]}")
