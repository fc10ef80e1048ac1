"""The arguments and options that read ensembles: named, selected, mixed and placed."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from graphinv import io
from graphinv._support.messages import listing, size_text
from graphinv._support.progress import log
from graphinv.errors import InputError
from graphinv.io.files import SHARD, reading, require

Matrices = Any
"""An `Ensemble`, a `SparseEnsemble`, or a dict of those by name. The files decide which."""

Workers = Annotated[int | None, Option(metavar="N", min=1, help="Threads. By default, all cores.")]
Seed = Annotated[int, Option(metavar="N", min=0, help="Seed of random choices.")]

_CONNECT_SECONDS = 10
_NAMED = re.compile(r"([A-Za-z][A-Za-z0-9]*)=(.+)")
_LAYOUTS = "matrix, lines, blocks, upper, lower, vectors, edges or arcs"


@dataclass
class Data:
    """The data files of a command, with the options that say what to take, and where to work."""

    files: Annotated[
        list[str] | None,
        Argument(metavar="DATA", help="A file, folder or glob. Name several as M=a.npz N=b.npz."),
    ] = None
    select: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]GLOB", help="Arrays to read. Repeatable. Q='*.q' K='*.k' pair up."),
    ] = None
    layout: Annotated[
        list[str] | None, Option(metavar="[NAME=]LAYOUT", help=f"What a table holds: {_LAYOUTS}.")
    ] = None
    diagonal: Annotated[
        list[str] | None, Option(metavar="[NAME=]VALUE", help="Replace the diagonal by this value.")
    ] = None
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="Keep only the labels in this file.")
    ] = None
    mix: Annotated[
        str | None, Option(metavar="FILE", help="Use a M + (1 - a) N, with N from this file.")
    ] = None
    weight: Annotated[
        str | None, Option(metavar="A,...", help="Values of a for --mix, such as 1,0.8,0.5.")
    ] = None
    transpose_mix: Annotated[bool, Option("--transpose-mix", help="Mix with N transposed.")] = False
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Work on a Dask cluster that sees the files.")
    ] = None
    device: Annotated[
        str | None, Option(metavar="NAME", help="Work on this device of PyTorch's, such as cuda.")
    ] = None
    workers: Workers = None

    def by_file(self, default_weights: tuple[float, ...] = ()) -> dict[str, dict[float, Matrices]]:
        """What was asked for, by the title of its file and then by weight (1 if unmixed)."""
        if self.scheduler and self.device:
            raise InputError("--scheduler and --device are two places to work; give one")
        if self.mix is None:
            if self.weight is not None or self.transpose_mix:
                raise InputError("--weight and --transpose-mix need --mix FILE")
            return {title: {1.0: self._placed(each)} for title, each in self._ensembles().items()}
        weights, ensembles = self._weights(default_weights), self._ensembles()
        second = self._kept(self._load({"": self.mix}), self.mix)
        return {
            title: {a: self._placed(self._mixed(title, first, second, a)) for a in weights}
            for title, first in ensembles.items()
        }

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
        if len(datasets := self.datasets()) > 1:
            raise InputError(f"got {listing(datasets)}; this command takes one file and one weight")
        return datasets.popitem()

    def _ensembles(self) -> dict[str, Matrices]:
        """The matrices of each file, by its title.

        Named files together are one entry, a mapping from their names to ensembles. So are files
        of one matrix each, as a shell makes of ``*.csv``: they are one ensemble.
        """
        if not (files := self.files):
            raise InputError("expected a file of matrices as the first argument")
        if (named := _by_name(files)).keys() != {""}:
            if "" in named or len(named) < len(files):
                raise InputError("give each file its own name, as in M=a.npz N=b.npz, or name none")
            paths = {name: path for name, (path,) in named.items()}
            title = " ".join(f"{name}={Path(path).stem}" for name, path in paths.items())
            loaded = self._load(paths)
            return {title: {name: self._kept(loaded[name], paths[name]) for name in paths}}
        first = None if files[1:] and SHARD.search(files[0]) else self._load({"": files[0]})
        if files[1:] and (first is None or (not isinstance(first, dict) and len(first) == 1)):
            title = f"{len(files):,} files"
            return {title: self._kept(self._load({"": files}), title)}
        return {
            title: self._kept(first if path == files[0] else self._load({"": path}), path)
            for title, path in _titled(files).items()
        }

    def _load(self, paths: dict[str, Any]) -> Matrices:
        """The file of each name, or the one under "", which serves each name with a selection."""
        select, layouts, diagonals = map(_by_name, (self.select, self.layout, self.diagonal))
        common = select.pop("", [])
        if "" in paths and select:
            paths = dict.fromkeys(select, paths[""])
        if others := sorted({*select, *layouts, *diagonals} - {"", *paths}):
            raise InputError(f"an option names {listing(others)}, but no file has that name")
        plain = [str(path) for name, path in paths.items() if name not in select]
        if common and (not plain or (len(set(plain)) < len(plain) and common[1:])):
            example = " ".join(f"--select {name}=GLOB" for name in paths)
            raise InputError(f"each name needs a selection of its own, as in {example}")
        loaded: dict[str, Matrices] = {}
        for name, path in paths.items():
            layout, text = (each.get(name, each.get("", [""]))[-1] for each in (layouts, diagonals))
            diagonal = _number(text, "--diagonal") if text else None
            chosen = {name: select[name]} if name in select else common
            result = io.load(path, chosen, self.workers, layout=layout or None, diagonal=diagonal)
            loaded |= result if name in select else {name: result}
        return loaded.get("", loaded)

    def _kept(self, matrices: Matrices, source: str) -> Matrices:
        """The matrices that ``--labels`` keeps, with a note of their sizes."""
        if isinstance(matrices, dict):
            return {name: self._kept(each, f"{name}={source}") for name, each in matrices.items()}
        whole = ""
        if self.labels is not None:
            wanted, whole = io.load_labels(self.labels, matrices), f" of {len(matrices):,}"
            with reading(f"{source} with --labels {self.labels}"):
                matrices = matrices[wanted]
        log.info(f"Read {source}: n = {len(matrices):,}{whole}{_sizes(matrices)}")
        return matrices

    def _weights(self, default: tuple[float, ...]) -> list[float]:
        if self.weight is None:
            if not default:
                raise InputError("--mix needs numbers in --weight, such as 1,0.8,0.5")
            return list(default)
        weights = [_number(word, "--weight") for word in self.weight.split(",")]
        if outside := [weight for weight in weights if not 0 <= weight <= 1]:
            raise InputError(f"got the weight {outside[0]:g}; expected one from 0 to 1")
        return weights

    def _mixed(self, title: str, first: Matrices, second: Matrices, weight: float) -> Matrices:
        if not (hasattr(first, "mix") and hasattr(second, "mix")):
            raise InputError("--mix makes one matrix of two, so it takes dense ones without names")
        with reading(f"{title} with --mix {self.mix}"):
            return first.mix(second, weight, transpose=self.transpose_mix)

    def _placed(self, matrices: Matrices) -> Matrices:
        if not (self.scheduler or self.device):
            return matrices
        if isinstance(matrices, dict):
            return {name: self._placed(each) for name, each in matrices.items()}
        if not hasattr(matrices, "to_dask"):
            raise InputError("graphs are evaluated on this CPU; leave out --scheduler and --device")
        return matrices.to_dask() if self.scheduler else matrices.to_device(self.device)


def _number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"got {text!r} for {option}; expected a number") from None


def _by_name(words: list[str] | None) -> dict[str, list[str]]:
    """Words such as ``Q=*.query`` by their names, and those that have none under ""."""
    named: dict[str, list[str]] = {}
    for word in words or ():
        match = None if os.path.exists(word) else _NAMED.fullmatch(word)
        name, value = match.groups() if match else ("", word)
        named.setdefault(name, []).append(value)
    return named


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
    note = f" ({size_text(axes)})" if len(axes) > 1 else ""
    if len(sides) == 1:
        return f"{note}, vectors of length {sides[0]}"
    return f"{note}, D = {sides[0]}" if sides[0] == sides[1] else f"{note}, {size_text(sides)}"


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Make the cluster at `address` Dask's default in this block."""
    distributed, dask = (require(name, "dask", "--scheduler") for name in ("distributed", "dask"))
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    # Data that was small enough to read here travels with the graph.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        if not client.nthreads():
            log.info(f"Waiting for a worker to join {address}")
        try:
            yield
        except Exception as error:
            if type(error).__module__.startswith("distributed"):
                raise InputError(f"the cluster at {address} failed: {error}") from error
            raise
