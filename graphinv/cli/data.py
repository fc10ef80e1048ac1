"""The arguments and options that read ensembles."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from typer import Argument, Option

from graphinv._support.messages import listing
from graphinv._support.progress import log
from graphinv.errors import InputError
from graphinv.io.datasets import Matrices as Matrices
from graphinv.io.datasets import Reader, by_name
from graphinv.io.files import require

Workers = Annotated[
    int | None,
    Option("--workers", metavar="N", min=1, help="Threads to use. By default, every core."),
]
Seed = Annotated[int, Option("--seed", metavar="N", min=0, help="Seed of random choices.")]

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
        Option(
            metavar="[NAME=]GLOB",
            help="The arrays or tensors to read. Repeatable. Q='*.q' K='*.k' pair up by the *.",
        ),
    ] = None
    layout: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]LAYOUT",
            help="What a table holds: matrix, lines, blocks, upper, lower, vectors, edges or arcs.",
        ),
    ] = None
    diagonal: Annotated[
        list[str] | None, Option(metavar="[NAME=]VALUE", help="Replace the diagonal by this value.")
    ] = None
    labels: Annotated[
        Path | None,
        Option("--labels", metavar="FILE", help="Keep only these labels, one to a line."),
    ] = None
    mix: Annotated[
        str | None,
        Option(
            "--mix", metavar="FILE", help="Use a M + (1 - a) N, with N from this file by label."
        ),
    ] = None
    weight: Annotated[
        str | None,
        Option("--weight", metavar="A,...", help="Values of a for --mix, such as 1,0.8,0.5."),
    ] = None
    transpose_mix: Annotated[
        bool, Option("--transpose-mix", help="Mix with the transpose of N.")
    ] = False
    scheduler: Annotated[
        str | None,
        Option(
            "--scheduler",
            metavar="ADDRESS",
            help="Work on this Dask cluster, whose workers see the files at the same paths.",
        ),
    ] = None
    device: Annotated[
        str | None, Option(metavar="NAME", help="Work on this device of PyTorch's, such as cuda.")
    ] = None

    workers = None  # set from the command's own --workers

    def __enter__(self) -> Self:
        self._resources = ExitStack()
        if self.scheduler and self.device:
            raise InputError("--scheduler and --device are two places to work; give one")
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

    @cached_property
    def reader(self) -> Reader:
        try:
            diagonal = {name: float(words[-1]) for name, words in by_name(self.diagonal).items()}
        except ValueError:
            raise InputError(
                f"--diagonal takes a number, not {listing(self.diagonal or ())}"
            ) from None
        layout = {name: words[-1] for name, words in by_name(self.layout).items()}
        options = by_name(self.select), layout, diagonal, self.labels, self.mix, self.transpose_mix
        return Reader(*options, self.workers, self._place)

    def _place(self, ensemble: Matrices) -> Matrices:
        if not (self.scheduler or self.device):
            return ensemble
        if not hasattr(ensemble, "to_dask"):
            raise InputError("graphs are evaluated on this CPU; leave out --scheduler and --device")
        return ensemble.to_dask() if self.scheduler else ensemble.to_device(self.device)


@dataclass
class Data(Reading):
    """The data files of a command, with the options that read them."""

    files: Annotated[
        list[str] | None,
        Argument(
            metavar="DATA",
            help="A file, folder or glob of matrices. Name several as M=a.npz N=b.npz.",
        ),
    ] = None

    def by_file(self, default_weights: tuple[float, ...] = ()) -> dict[str, dict[float, Matrices]]:
        """What was asked for, by the title of its file and then by weight."""
        if not self.files:
            raise InputError("expected a file of matrices as the first argument")
        return self.reader.by_file(self.files, self.weights(default_weights))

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

    def titled(self) -> tuple[str, Matrices]:
        """The one dataset of a command that cannot compare several, with its title."""
        datasets = self.datasets()
        if len(datasets) > 1:
            raise InputError(
                f"this command takes one ensemble, but got {listing(datasets)}; "
                "give one file and one weight"
            )
        return next(iter(datasets.items()))

    def matrices(self) -> Matrices:
        return self.titled()[1]
