"""``wick fit``, ``wick sample`` and ``wick distance``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import wick
from graphinv import io
from graphinv.cli import Data, DeclaredSpaces, Output, Seed, Workers, note, require_writable
from graphinv.ensemble.ensemble import Ensemble
from wick.cli.options import FamilyOption, Grouping, tested

if TYPE_CHECKING:
    import pandas as pd

ModelFile = Annotated[Path, typer.Argument(help="A model, as `wick fit -o FILE.json` writes it.")]


def fit(
    data: Data,
    grouping: Grouping,
    output: Output,
    family: FamilyOption = None,
    spaces: DeclaredSpaces = None,
    workers: Workers = None,
) -> None:
    """Fit the Gaussian model. With -o FILE.json, save it for the other commands."""
    matrices, keywords = tested(data.datasets()), grouping.keywords()
    table = wick.parameter_table(
        matrices, family=family, spaces=spaces, workers=workers, **keywords
    )
    output.write(table, json=lambda: _model_data(table))


def _model_data(table: "pd.DataFrame") -> dict[str, Any]:
    if "groups" in table.attrs:
        return {**table.attrs, "rows": table}
    return {**table.attrs["model"], "standard_errors": table["standard_error"].to_dict()}


def sample(
    model: ModelFile,
    path: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .npz, .npy, .txt or .h5 file. Several arrays give FILE_M, FILE_N and so on.",
        ),
    ],
    count: Annotated[
        int, typer.Option("--count", "-n", metavar="N", min=1, help="The number of matrices.")
    ] = 100,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Draw matrices from a saved model."""
    require_writable(path)
    drawn = wick.GaussianModel.load(model).sample(count, seed, workers=workers)
    if isinstance(drawn, dict):
        files = {path.with_stem(f"{path.stem}_{name}"): stack for name, stack in drawn.items()}
    else:
        files = {path: drawn}
    for file, stack in files.items():
        io.save(file, Ensemble(stack, rank=stack.ndim - 1))
        note(f"Wrote {file}: n = {count:,}, of shape {' x '.join(map(str, stack.shape[1:]))}")


def distance(
    first: ModelFile,
    second: ModelFile,
    output: Output,
    kl: Annotated[bool, typer.Option("--kl", help="Give KL(FIRST || SECOND), in nats.")] = False,
) -> None:
    """Give the 2-Wasserstein distance between two saved models."""
    ours, theirs = wick.GaussianModel.load(first), wick.GaussianModel.load(second)
    name, value = ("kl", ours.kl(theirs)) if kl else ("wasserstein", ours.wasserstein(theirs))
    output.write({name: [value]}, text=lambda: f"{value:.10g}")
