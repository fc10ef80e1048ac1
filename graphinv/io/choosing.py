"""The choice among the arrays of an archive, and the names that stand beside them."""

import json
import posixpath
import re
from collections.abc import Mapping
from fnmatch import translate

import numpy as np

from graphinv._support.messages import listing, size_text
from graphinv._support.progress import log
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.sources import check_matrices, precision
from graphinv.ensemble.sparse import SparseEnsemble
from graphinv.errors import InputError
from graphinv.io.files import composed
from graphinv.io.layouts import Request, arranged
from graphinv.io.names import DESCRIPTION
from graphinv.io.stored import Entry, Shape, described, joined, stack_of

Entries = Mapping[str, Entry]

_TITLES = ("labels", "words", "names", "nodes")
_WILDCARD = re.compile(r"(\*+|\?|\[!?\]?[^]]*\])")


def wildcards(pattern: str, name: str) -> str | None:
    """What the wildcards of a glob pattern match in a name, or None if it does not match.

    Examples:
        >>> wildcards("layer.*.query.*", "layer.3.query.weight")
        '3/weight'
    """
    pieces = enumerate(_WILDCARD.split(pattern))
    regex = "".join(f"({translate(each)[:-2]})" if k % 2 else re.escape(each) for k, each in pieces)
    match = re.fullmatch(regex, name)
    return match and "/".join(filter(None, (part.strip("./_-") for part in match.groups())))


def from_entries(path: str, entries: Entries, request: Request) -> Ensemble | SparseEnsemble:
    """The ensemble in an archive: one stack with its labels, or one array for each name."""
    if not (names := [name for name, entry in entries.items() if not _holds_names(name, entry)]):
        raise InputError("the file holds no array of matrices")
    chosen = _selected(entries, names, request) if request.select else _by_default(entries, names)
    arrays = [entries[name] for name in chosen]
    labels = composed(list(chosen.values())) if all(chosen.values()) else None
    for name, entry in zip(chosen, arrays, strict=True):
        check_matrices(entry.shape, entry.dtype, f"{name!r} is" if name else "got", rank=1)
    name, first, several = next(iter(chosen)), arrays[0], len(arrays) > 1
    if any(entry.sparse for entry in arrays):
        _, nodes = _names_beside(entries, name, (1, *first.shape), is_stack=False)
        named = nodes[:1] if nodes and not several else None
        return SparseEnsemble([entry.read(()) for entry in arrays], labels, nodes=named)

    if several and (len(first.shape) > 2 or any(each.shape != first.shape for each in arrays)):
        raise _ambiguous(entries, list(chosen))
    entry = joined(np.array(arrays)) if several else first
    leading: Shape = ()
    if request.layout not in (None, "matrix") and len(entry.shape) <= 2:
        source, stated = arranged(stack_of(path, entry, 1), request.layout), {}
    else:
        stated = dict(entry.stated)
        if name == "matrices" and DESCRIPTION in entries and entries[DESCRIPTION].is_text:
            stated |= json.loads(entries[DESCRIPTION].texts()[0])
        rank = len(stated.get("shape", first.shape[-2:]))
        source, leading = stack_of(path, entry, rank), first.shape[:-rank]
        if leading:
            stated.setdefault("spaces", None)  # D x D x n would look like D rectangles

    is_stack = not several and (bool(leading) or source.shape[0] > 1 or name == "matrices")
    own_labels, nodes = _names_beside(entries, name, source.shape, is_stack)
    epsilon = max(map(precision, {each.dtype for each in arrays}))
    stated = {"nodes": nodes, "epsilon": epsilon} | stated
    ensemble = described(source, own_labels if is_stack else labels, stated)
    ensemble.leading_shape = leading or ensemble.leading_shape
    return ensemble


def _holds_names(name: str, entry: Entry) -> bool:
    return posixpath.basename(name).lower() in (*_TITLES, DESCRIPTION) and not entry.is_square


def _selected(entries: Entries, names: list[str], request: Request) -> dict[str, str]:
    """The names that match the patterns, each with its label."""
    chosen: dict[str, str] = {}
    for pattern in request.select:
        pattern = pattern if pattern in entries else pattern.lstrip("/")
        parts = {pattern: ""} if pattern in entries else {n: wildcards(pattern, n) for n in names}
        if not (matches := {name: part for name, part in parts.items() if part is not None}):
            listed = _inventory(entries, names)
            raise InputError(f"no array matches {pattern!r}; there are {listed}")
        chosen |= {name: part if request.paired else name for name, part in matches.items()}
    return chosen


def _by_default(entries: Entries, names: list[str]) -> dict[str, str]:
    """The stack called "matrices", or all arrays if they are alike, or the only matrix or stack."""
    if "matrices" in entries and len(entries["matrices"].shape) > 2:
        return {"matrices": ""}
    are_graphs = all(entries[name].sparse and entries[name].is_square for name in names)
    if not are_graphs and len({(entries[name].sparse, entries[name].shape) for name in names}) > 1:
        wide = [name for name in names if sum(size > 1 for size in entries[name].shape) > 1]
        names = [name for name in wide if entries[name].is_square] or wide or names
        if len(names) > 1:
            raise _ambiguous(entries, names)
    return {name: name for name in names}


def _inventory(entries: Entries, names: list[str]) -> str:
    return listing(names, 12, lambda name: f"{name!r} ({size_text(entries[name].shape)})")


def _ambiguous(entries: Entries, names: list[str]) -> InputError:
    fault, kinds = "several arrays could be meant", {entries[name].shape: name for name in names}
    if len(kinds) > 1 and max(map(len, kinds)) < 3:
        fault, names = "the arrays have mixed sizes", list(kinds.values())
    return InputError(
        f"{fault}: {_inventory(entries, names)}. Choose with --select (select= in Python): "
        "one stack, or single arrays of one size by a pattern"
    )


def _names_beside(
    entries: Entries, stack: str, shape: Shape, is_stack: bool
) -> tuple[list[str] | None, list[list[str]] | None]:
    """The labels and the node names of an array: its own, in its group, or else at the top."""
    lists = {name.lower(): entry for name, entry in entries.items() if _holds_names(name, entry)}
    groups = dict.fromkeys([stack.lower(), posixpath.dirname(stack).lower(), ""])
    beside = [(t, lists.get(posixpath.join(group, t))) for group in groups for t in _TITLES]
    labels = nodes = None
    for title, entry in beside:
        if entry is None or (labels and title != "nodes"):
            continue
        names = entry.texts()
        fits_stack = len(names) == shape[0] and title != "nodes"
        fits_sides, repeats = {len(names)} == set(shape[1:]), len(set(names)) < len(names)
        if fits_stack and fits_sides and title == "names":
            log.warning("'names' is not read: it could be the 'labels' or the 'nodes'")
        elif fits_stack and repeats and not entry.is_text:
            log.warning(f"{title!r} holds numbers that repeat, so the matrices get no labels")
        elif fits_stack:
            labels = names
        elif fits_sides and not repeats and (entry.is_text or title == "nodes"):
            nodes = nodes or [names] * len(shape[1:])
        elif title == "labels" and is_stack and not fits_sides:
            raise InputError(f"'labels' has {len(names):,} labels for {shape[0]:,} matrices")
    return labels, nodes
