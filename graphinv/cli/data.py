"""The arguments and options that read ensembles: named, selected, mixed and placed."""

import os
import re
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from typer import Argument, Option

from graphinv import io
from graphinv._support.messages import listing
from graphinv._support.progress import log
from graphinv.errors import InputError
from graphinv.io.files import SHARD, require

Matrices = Any
"""An `Ensemble`, a `SparseEnsemble`, or a dict of those by name. The files decide which."""

Workers = Annotated[
    int | None,
    Option("--workers", metavar="N", min=1, help="Threads to use. By default, every core."),
]
Seed = Annotated[int, Option("--seed", metavar="N", min=0, help="Seed of random choices.")]

_CONNECT_SECONDS = 10
_NAMED = re.compile(r"([A-Za-z][A-Za-z0-9]*)=(.+)")


def _by_name(words: list[str] | None) -> dict[str, list[str]]:
    """Words such as ``Q=*.query`` by their names, and those that have none under ""."""
    named: dict[str, list[str]] = {}
    for word in words or ():
        match = None if os.path.exists(word) else _NAMED.fullmatch(word)
        named.setdefault(match[1] if match else "", []).append(match[2] if match else word)
    return named


def _setting(words: list[str] | None, name: str) -> str | None:
    """The last of these words that is for this name, or else for all."""
    named = _by_name(words)
    return named.get(name, named.get("", [None]))[-1]


def _titled(paths: list[str]) -> dict[str, str]:
    """Paths by the shortest of stem, name and path that tells them apart."""
    for titles in ([Path(p).stem for p in paths], [Path(p).name for p in paths], paths):
        if len(set(titles)) == len(paths) and all(titles):
            return dict(zip(titles, paths, strict=True))
    raise InputError(f"got the same file twice among {listing(paths)}")


def _sizes(ensemble: Matrices) -> str:
    if hasattr(ensemble, "blocks"):
        rows, columns = ensemble.blocks.shape
        size = f"{rows:,} nodes" if rows == columns else f"{rows:,} rows, {columns:,} columns"
        return f", {size}, {ensemble.blocks.nnz:,} entries"
    axes, sides = ensemble.leading_shape, ensemble.shape[1:]
    note = f" ({' x '.join(map(str, axes))})" if len(axes) > 1 else ""
    if len(sides) == 1:
        return f"{note}, vectors of length {sides[0]}"
    return f"{note}, D = {sides[0]}" if sides[0] == sides[1] else f"{note}, {sides[0]} x {sides[1]}"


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

    def _load(self, paths: dict[str, Any]) -> Matrices:
        """The file of each name, or the one under "", which serves each name with a selection."""
        select = _by_name(self.select)
        if "" in paths and (names := [name for name in select if name]):
            paths = dict.fromkeys(names, paths[""])
        if others := {*select, *_by_name(self.layout), *_by_name(self.diagonal)} - {"", *paths}:
            raise InputError(
                f"an option names {listing(sorted(others))}, but no file has that name"
            )
        plain = [str(path) for name, path in paths.items() if name not in select.keys() - {""}]
        if "" in select and (not plain or (len(set(plain)) < len(plain) and select[""][1:])):
            example = " ".join(f"--select {name}=GLOB" for name in paths)
            raise InputError(f"each name needs a selection of its own, as in {example}")
        loaded = {}
        for name, path in paths.items():
            layout, text = _setting(self.layout, name), _setting(self.diagonal, name)
            try:
                diagonal = None if text is None else float(text)
            except ValueError:
                raise InputError(f"--diagonal takes a number, not {text!r}") from None
            is_paired = name and name in select
            chosen = {name: select[name]} if is_paired else select.get("")
            result = io.load(path, chosen, self.workers, layout=layout, diagonal=diagonal)
            loaded[name] = result[name] if is_paired else result
        return loaded.get("", loaded)

    def _kept(self, matrices: Matrices, source: object) -> Matrices:
        """The matrices that ``--labels`` keeps, with a note of their sizes."""
        if isinstance(matrices, dict):
            return {name: self._kept(each, f"{name}={source}") for name, each in matrices.items()}
        whole = ""
        if self.labels is not None:
            wanted, whole = io.load_labels(self.labels, matrices), f" of {len(matrices):,}"
            try:
                matrices = matrices[wanted]
            except InputError as error:
                raise InputError(f"{source} with --labels {self.labels}: {error}") from None
        log.info(f"Read {source}: n = {len(matrices):,}{whole}{_sizes(matrices)}")
        return matrices

    @cached_property
    def _second(self) -> Matrices:
        return self._kept(self._load({"": self.mix}), self.mix)

    def _mixed(self, first: Matrices, source: str, weights: list[float]) -> dict[float, Matrices]:
        """Matrices mixed with ``--mix`` at each weight, or without it, themselves at weight 1."""
        if self.mix is None:
            return {1.0: self._placed(first)}
        if not all(hasattr(each, "mix") for each in (first, self._second)):
            raise InputError("--mix makes one matrix of two, so it takes dense ones without names")
        try:
            mixed = {a: first.mix(self._second, a, transpose=self.transpose_mix) for a in weights}
        except InputError as error:
            raise InputError(f"{source} with --mix {self.mix}: {error}") from None
        return self._placed(mixed)

    def _placed(self, ensemble: Matrices) -> Matrices:
        if isinstance(ensemble, dict):
            return {key: self._placed(each) for key, each in ensemble.items()}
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
        """What was asked for, by the title of its file and then by weight.

        Named files together are one entry, a mapping from their names to ensembles. So are files
        of one matrix each, as a shell makes of ``*.csv``: they are one ensemble.
        """
        if not (files := self.files):
            raise InputError("expected a file of matrices as the first argument")
        weights, named = self.weights(default_weights), _by_name(files)
        if named.keys() != {""}:
            if "" in named or len(named) < len(files):
                raise InputError("give each file its own name, as in M=a.npz N=b.npz, or name none")
            paths = {name: path for name, (path,) in named.items()}
            title = " ".join(f"{name}={Path(path).stem}" for name, path in paths.items())
            kept = {name: self._kept(each, paths[name]) for name, each in self._load(paths).items()}
            return {title: self._mixed(kept, title, weights)}
        results: dict[str, dict[float, Matrices]] = {}
        for title, path in _titled(files).items():
            matrices = (
                None if files[1:] and all(map(SHARD.search, files)) else self._load({"": path})
            )
            is_part = matrices is None or (not isinstance(matrices, dict) and len(matrices) == 1)
            if is_part and files[1:] and not results:
                title, matrices = f"{len(files):,} files", self._load({"": files})
                return {title: self._mixed(self._kept(matrices, title), title, weights)}
            results[title] = self._mixed(self._kept(matrices, path), path, weights)
        return results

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
