"""From the files that a command is given to its ensembles: named, selected, mixed and placed."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from graphinv import io
from graphinv._support.messages import listing
from graphinv._support.progress import log
from graphinv.errors import InputError
from graphinv.io.files import SHARD, PathLike

Matrices = Any
"""An `Ensemble`, a `SparseEnsemble`, or a dict of those by name. The files decide which."""

_NAMED = re.compile(r"([A-Za-z][A-Za-z0-9]*)=(.+)")


def by_name(words: Sequence[str] | None) -> dict[str, list[str]]:
    """Words such as ``Q=*.query`` by their names, and those that have none under ""."""
    named: dict[str, list[str]] = {}
    for word in words or ():
        match = None if os.path.exists(word) else _NAMED.fullmatch(word)
        named.setdefault(match[1] if match else "", []).append(match[2] if match else word)
    return named


@dataclass
class Reader:
    """Reads several files in one way.

    `select`, `layout` and `diagonal` have the arguments of `load` for each matrix name, and under
    "" for the rest. `labels` is a file of the labels to keep, and `mix` one of matrices to mix in.
    `place` sends an ensemble to where the work is done.
    """

    select: Mapping[str, Sequence[str]] = field(default_factory=dict)
    layout: Mapping[str, str] = field(default_factory=dict)
    diagonal: Mapping[str, float] = field(default_factory=dict)
    labels: PathLike | None = None
    mix: PathLike | None = None
    transpose: bool = False
    workers: int | None = None
    place: Callable[[Matrices], Matrices] = lambda ensemble: ensemble

    def _load(self, path: PathLike | Sequence[PathLike]) -> Matrices:
        """One file. It gives an ensemble for each name that has a selection, if any has."""
        if names := [name for name in self.select if name]:
            return self._load_named(dict.fromkeys(names, path))
        self._refuse_other_names([])
        return self._load_one(path, "")

    def _load_one(self, path: PathLike | Sequence[PathLike], name: str) -> Matrices:
        layout = self.layout.get(name, self.layout.get(""))
        diagonal = self.diagonal.get(name, self.diagonal.get(""))
        own = name and name in self.select
        select = {name: self.select[name]} if own else self.select.get("")
        loaded = io.load(path, select, self.workers, layout=layout, diagonal=diagonal)
        return loaded[name] if own else loaded

    def _load_named(self, paths: Mapping[str, Any]) -> dict[str, Matrices]:
        self._refuse_other_names(list(paths))
        plain = [path for name, path in paths.items() if name not in self.select]
        share_a_file = len(set(plain)) < len(plain)
        if (patterns := self.select.get("")) and (not plain or (share_a_file and patterns[1:])):
            example = " ".join(f"--select {name}=GLOB" for name in paths)
            raise InputError(f"each name needs a selection of its own, as in {example}")
        return {name: self._load_one(path, name) for name, path in paths.items()}

    def _refuse_other_names(self, names: list[str]) -> None:
        if others := {*self.select, *self.layout, *self.diagonal} - {"", *names}:
            raise InputError(
                f"an option names {listing(sorted(others))}, but no file has that name"
            )

    def _kept(self, matrices: Matrices, source: object) -> Matrices:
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
        return self._kept(self._load(str(self.mix)), self.mix)

    def _mixed(
        self, first: Matrices, source: object, weights: list[float]
    ) -> dict[float, Matrices]:
        """Matrices mixed with `mix` at each weight, or without that, themselves at weight 1."""
        if self.mix is None and isinstance(first, dict):
            return {1.0: {name: self.place(each) for name, each in first.items()}}
        if self.mix is None:
            return {1.0: self.place(first)}
        if not all(hasattr(each, "mix") for each in (first, self._second)):
            raise InputError("--mix makes one matrix of two, so it takes dense ones without names")
        try:
            mixed = {a: first.mix(self._second, a, transpose=self.transpose) for a in weights}
        except InputError as error:
            raise InputError(f"{source} with --mix {self.mix}: {error}") from None
        return {weight: self.place(ensemble) for weight, ensemble in mixed.items()}

    def by_file(self, files: list[str], weights: list[float]) -> dict[str, dict[float, Matrices]]:
        """The matrices of files, by title and then by weight.

        Named files together are one entry, a mapping from their names to ensembles. So are files
        of one matrix each, as a shell makes of ``*.csv``: they are one ensemble.
        """
        if (named := by_name(files)).keys() != {""}:
            if "" in named or len(named) < len(files):
                raise InputError("give each file its own name, as in M=a.npz N=b.npz, or name none")
            paths = {name: path for name, (path,) in named.items()}
            title = " ".join(f"{name}={Path(path).stem}" for name, path in paths.items())
            loaded = self._load_named(paths)
            kept = {name: self._kept(loaded[name], path) for name, path in paths.items()}
            return {title: self._mixed(kept, title, weights)}
        results: dict[str, dict[float, Matrices]] = {}
        for title, path in _titled(files).items():
            is_shard = bool(files[1:] and SHARD.search(path))
            matrices = self._load(files if is_shard else path)
            is_single = not isinstance(matrices, dict) and len(matrices) == 1
            if is_shard or (is_single and files[1:] and not results):
                together, title = (
                    matrices if is_shard else self._load(files),
                    f"{len(files):,} files",
                )
                return {title: self._mixed(self._kept(together, title), title, weights)}
            results[title] = self._mixed(self._kept(matrices, path), path, weights)
        return results


def _sizes(ensemble: Matrices) -> str:
    if hasattr(ensemble, "blocks"):
        return f", {ensemble.blocks.shape[0]:,} nodes, {ensemble.blocks.nnz:,} entries"
    axes, sides = ensemble.leading_shape, ensemble.shape[1:]
    note = f" ({' x '.join(map(str, axes))})" if len(axes) > 1 else ""
    if len(sides) == 1:
        return f"{note}, vectors of length {sides[0]}"
    return f"{note}, D = {sides[0]}" if sides[0] == sides[1] else f"{note}, {sides[0]} x {sides[1]}"


def _titled(paths: list[str]) -> dict[str, str]:
    """Paths by the shortest of stem, name and path that tells them apart."""
    for titles in ([Path(p).stem for p in paths], [Path(p).name for p in paths], paths):
        if len(set(titles)) == len(paths) and all(titles):
            return dict(zip(titles, paths, strict=True))
    raise InputError(f"got the same file twice among {listing(paths)}")
