"""The arguments and options that read ensembles."""

import os
import re
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import typer

from graphinv import io
from graphinv._support.messages import listing
from graphinv._support.progress import log
from graphinv.ensemble.ensemble import Ensemble
from graphinv.errors import InputError
from graphinv.io.files import require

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


def _connected(address: str) -> ExitStack:
    """Make the cluster at `address` Dask's default until the result is closed."""
    distributed = require("distributed", "dask", "--scheduler")
    # Data that was small enough to read here travels with the graph.
    quiet = {"distributed.admin.large-graph-warning-threshold": "1GB"}
    with ExitStack() as stack:
        stack.enter_context(require("dask", "dask", "--scheduler").config.set(quiet))
        try:
            client = stack.enter_context(distributed.Client(address, timeout=_CONNECT_SECONDS))
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
        if not client.nthreads():
            log.info(f"Waiting for a worker to join {address}")
        return stack.pop_all()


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

    workers = None  # set from the command's own --workers

    def __enter__(self) -> Self:
        self._resources = ExitStack()
        if self.scheduler:
            self._resources = _connected(self.scheduler)
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, _: object) -> None:
        self._resources.close()
        if kind and kind.__module__.startswith("distributed"):
            raise InputError(f"the cluster at {self.scheduler} failed: {error}") from error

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
        return self._kept(self._load(path), path)

    def _load(self, path: Any) -> Ensemble:
        return io.load(path, self.select, self.workers)

    def _kept(self, ensemble: Ensemble, source: object) -> Ensemble:
        whole = ""
        if self.labels is not None:
            wanted, whole = io.load_labels(self.labels, ensemble), f" of {len(ensemble):,}"
            try:
                ensemble = ensemble[wanted]
            except InputError as error:
                raise InputError(f"{source} with --labels {self.labels}: {error}") from None
        axes = ensemble.leading_shape
        axes_note = f" ({' x '.join(map(str, axes))})" if len(axes) > 1 else ""
        log.info(f"Read {source}: n = {len(ensemble):,}{whole}{axes_note}, D = {ensemble.D}")
        return ensemble

    def placed(self, ensemble: Ensemble) -> Ensemble:
        """The ensemble on the cluster, if ``--scheduler`` names one."""
        return ensemble.to_dask() if self.scheduler else ensemble

    def mixtures(self, path: str | Path, default: tuple[float, ...] = ()) -> dict[float, Ensemble]:
        """One file mixed with ``--mix`` at each weight. Without it, the file at weight 1."""
        weights = self.weights(default)
        return self._mixed(self.read(path), path, weights)

    @cached_property
    def _second(self) -> Ensemble:
        return self.read(str(self.mix))

    def _mixed(self, first: Ensemble, source: object, weights: list[float]) -> dict[float, Any]:
        if self.mix is None:
            return {1.0: self.placed(first)}
        second = self._second
        try:
            mixed = {a: first.mix(second, a, transpose=self.transpose_mix) for a in weights}
        except InputError as error:
            raise InputError(f"{source} with --mix {self.mix}: {error}") from None
        return {weight: self.placed(ensemble) for weight, ensemble in mixed.items()}


@dataclass
class Data(Reading):
    """The data files of a command, with the options that read them."""

    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="DATA",
            help="A file, folder or glob of matrices. Name several as M=a.npz N=b.npz.",
        ),
    ] = None

    def by_file(self, default_weights: tuple[float, ...] = ()) -> dict[str, dict[float, Matrices]]:
        """What was asked for, by the title of its file and then by weight.

        Named files together are one entry, a mapping from their names to ensembles. So are files
        of one matrix each, as a shell makes of ``*.csv``: they are one ensemble.
        """
        if not self.files:
            raise InputError("expected a file of matrices as the first argument")
        weights = self.weights(default_weights)
        named = [None if os.path.exists(f) else _NAMED_FILE.fullmatch(f) for f in self.files]
        if any(named):
            paths = {match[1]: match[2] for match in named if match}
            if len(paths) < len(self.files):
                raise InputError("give each file its own name, as in M=a.npz N=b.npz, or name none")
            if weights:
                raise InputError("--mix makes one matrix of two, so it takes files without names")
            title = " ".join(f"{name}={Path(path).stem}" for name, path in paths.items())
            return {title: {1.0: {name: self.placed(self.read(p)) for name, p in paths.items()}}}
        files: dict[str, dict[float, Matrices]] = {}
        for title, path in _titled(self.files).items():
            ensemble = self._load(path)
            if not files and len(self.files) > 1 and len(ensemble) == 1:
                title = f"{len(self.files):,} files"
                together = self._load(self.files)
                return {title: self._mixed(self._kept(together, title), title, weights)}
            files[title] = self._mixed(self._kept(ensemble, path), path, weights)
        return files

    def datasets(self, default_weights: tuple[float, ...] = ()) -> dict[str, Matrices]:
        """`by_file` under one title for each file and weight, such as "verbs a=0.8"."""
        files = self.by_file(default_weights)
        if self.mix is None:
            return {title: mixtures[1.0] for title, mixtures in files.items()}
        return {
            f"{title} a={weight:.15g}" if len(files) > 1 else f"a={weight:.15g}": matrices
            for title, mixtures in files.items()
            for weight, matrices in mixtures.items()
        }

    def matrices(self) -> Matrices:
        """The one dataset of a command that cannot compare several."""
        datasets = self.datasets()
        if len(datasets) > 1:
            raise InputError(
                f"this command takes one ensemble, but got {listing(datasets)}; "
                "give one file and one weight"
            )
        return next(iter(datasets.values()))


def _titled(paths: list[str]) -> dict[str, str]:
    """Paths by the shortest of stem, name and path that tells them apart."""
    for titles in ([Path(p).stem for p in paths], [Path(p).name for p in paths], paths):
        if len(set(titles)) == len(paths) and all(titles):
            return dict(zip(titles, paths, strict=True))
    raise InputError(f"got the same file twice among {listing(paths)}")
