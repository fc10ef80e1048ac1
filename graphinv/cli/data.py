"""The arguments and options that read ensembles."""

import os
import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

import typer

from graphinv import io
from graphinv.ensemble import Ensemble, listing
from graphinv.errors import InputError
from graphinv.io.files import require
from graphinv.progress import log

Matrices = Ensemble | dict[str, Ensemble]

Workers = Annotated[
    int | None,
    typer.Option("--workers", metavar="N", min=1, help="Threads to use. By default, every core."),
]
Seed = Annotated[int, typer.Option("--seed", metavar="N", min=0, help="Seed of random choices.")]

_NAMED_FILE = re.compile(r"([A-Za-z][A-Za-z0-9]*)=(.+)")
_CONNECT_SECONDS = 10


def matrix_names(matrices: Matrices) -> tuple[str, ...]:
    """The names that observables on these matrices may use."""
    return tuple(matrices) if isinstance(matrices, dict) else ("M",)


@dataclass
class Reading:
    """The options that say which matrices of a file to use, and where to process them."""

    select: Annotated[
        list[str] | None,
        typer.Option(
            "--select", metavar="GLOB", help="The arrays or tensors to read, by name. Repeatable."
        ),
    ] = None
    labels: Annotated[
        Path | None,
        typer.Option("--labels", metavar="FILE", help="Keep only these labels, one to a line."),
    ] = None
    mix: Annotated[
        str | None,
        typer.Option(
            "--mix", metavar="FILE", help="Use a M + (1 - a) N, with N from this file by label."
        ),
    ] = None
    weight: Annotated[
        str | None,
        typer.Option("--weight", metavar="A,...", help="Values of a for --mix, such as 1,0.8,0.5."),
    ] = None
    transpose_mix: Annotated[
        bool, typer.Option("--transpose-mix", help="Mix with the transpose of N.")
    ] = False
    scheduler: Annotated[
        str | None,
        typer.Option(
            "--scheduler",
            metavar="ADDRESS",
            help="Work on this Dask cluster, whose workers see the files at the same paths.",
        ),
    ] = None

    def __enter__(self) -> Self:
        self._resources = ExitStack()
        if self.scheduler:
            distributed = require("distributed", "dask", "--scheduler")
            try:
                client = distributed.Client(self.scheduler, timeout=_CONNECT_SECONDS)
            except (OSError, ValueError) as error:
                raise InputError(f"no Dask scheduler at {self.scheduler}: {error}") from None
            self._resources.enter_context(client)
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def weights(self, default: tuple[float, ...] = ()) -> list[float]:
        """The values of a, which are none without ``--mix``."""
        if self.mix is None:
            if self.weight is not None or self.transpose_mix:
                raise InputError("--weight and --transpose-mix need --mix FILE")
            return []
        if self.weight is None and default:
            return list(default)
        try:
            weights = [float(word) for word in (self.weight or "").split(",")]
        except ValueError:
            raise InputError("--mix needs numbers in --weight, such as 1,0.8,0.5") from None
        if outside := [weight for weight in weights if not 0 <= weight <= 1]:
            raise InputError(f"got the weight {outside[0]:g}; expected one from 0 to 1")
        return list(dict.fromkeys(weights))

    def read(self, path: str | Path) -> Ensemble:
        """One file, after ``--select`` and ``--labels``."""
        ensemble = io.load(path, select=self.select)
        kept = ""
        if self.labels is not None:
            wanted, kept = io.load_labels(self.labels), f" of {len(ensemble):,}"
            try:
                ensemble = ensemble[wanted]
            except InputError as error:
                raise InputError(f"{path} with --labels {self.labels}: {error}") from None
        log.info(f"Read {path}: n = {len(ensemble):,}{kept}, D = {ensemble.D}")
        return ensemble

    def placed(self, ensemble: Ensemble) -> Ensemble:
        """The ensemble on the cluster, if ``--scheduler`` names one."""
        return ensemble.to_dask() if self.scheduler else ensemble

    def mixtures(self, path: str | Path, default: tuple[float, ...] = ()) -> dict[float, Ensemble]:
        """One file mixed with ``--mix`` at each weight. Without it, the file at weight 1."""
        weights = self.weights(default)
        first = self.read(path)
        if self.mix is None:
            return {1.0: self.placed(first)}
        second = self.read(self.mix)
        try:
            mixed = {a: first.mix(second, a, transpose=self.transpose_mix) for a in weights}
        except InputError as error:
            raise InputError(f"{path} with --mix {self.mix}: {error}") from None
        return {weight: self.placed(ensemble) for weight, ensemble in mixed.items()}


@dataclass
class Data(Reading):
    """The data files of a command, with the options that read them."""

    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="DATA",
            help="A file, folder or quoted glob of matrices. Name several as M=a.npz N=b.npz.",
        ),
    ] = None

    def datasets(self, default_weights: tuple[float, ...] = ()) -> dict[str, Matrices]:
        """What was asked for, by title: one entry for each file and each weight.

        Named files together are one entry, a mapping from their names to ensembles.
        """
        if not self.files:
            raise InputError("expected a file of matrices as the first argument")
        named = [None if os.path.exists(f) else _NAMED_FILE.fullmatch(f) for f in self.files]
        if any(named):
            return self._named([match for match in named if match])
        datasets: dict[str, Matrices] = {}
        for title, path in _titled(self.files).items():
            for weight, ensemble in self.mixtures(path, default_weights).items():
                parts = [title] if len(self.files) > 1 or not self.mix else []
                datasets[" ".join(parts + [f"a={weight:g}"] * bool(self.mix))] = ensemble
        return datasets

    def _named(self, matches: list[re.Match[str]]) -> dict[str, Matrices]:
        paths = {match[1]: match[2] for match in matches}
        if len(paths) < len(self.files or ()):
            raise InputError("give every file its own name, as in M=a.npz N=b.npz, or name none")
        if self.weights():
            raise InputError("--mix makes one matrix of two, so it takes files without names")
        ensembles = {name: self.placed(self.read(path)) for name, path in paths.items()}
        return {" ".join(f"{name}={Path(path).stem}" for name, path in paths.items()): ensembles}

    def matrices(self) -> Matrices:
        """The one dataset of a command that cannot compare several."""
        datasets = self.datasets()
        if len(datasets) > 1:
            raise InputError(
                f"this command takes one ensemble, but got {listing(datasets)}; "
                "give one file and one weight, and put a glob in quotes"
            )
        return next(iter(datasets.values()))


def _titled(paths: list[str]) -> dict[str, str]:
    """Paths by the shortest of stem, name and path that tells them apart."""
    for titles in ([Path(p).stem for p in paths], [Path(p).name for p in paths], paths):
        if len(set(titles)) == len(paths) and all(titles):
            return dict(zip(titles, paths, strict=True))
    raise InputError(f"got the same file twice among {listing(paths)}")
