"""The choice among the arrays of an archive, and the names that stand beside them."""

import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from fnmatch import translate
from functools import partial

import numpy as np

from graphinv._support.progress import log
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.sources import Source, check_matrices, precision
from graphinv.ensemble.sparse import SparseEnsemble
from graphinv.errors import InputError
from graphinv.io.files import composed, natural_order, reading
from graphinv.io.layouts import Request, arranged
from graphinv.io.names import DESCRIPTION
from graphinv.io.stored import Blocks, Entry, StoredStack, described, is_large, size_text, texts

_NAME_ARRAYS = ("labels", "words", "names", "nodes")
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


def _inventory(entries: Mapping[str, Entry], names: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(f"{name!r} ({size_text(entries[name].shape)})" for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _selected(entries: Mapping[str, Entry], names: list[str], request: Request) -> dict[str, str]:
    chosen: dict[str, str] = {}
    for pattern in request.select:
        pattern = pattern if pattern in entries else pattern.lstrip("/")
        parts = {pattern: ""} if pattern in entries else {n: wildcards(pattern, n) for n in names}
        if not (matches := {name: part for name, part in parts.items() if part is not None}):
            square = [name for name in names if entries[name].is_square]
            raise InputError(
                f"no array matches {pattern!r}; there are {_inventory(entries, square or names)}"
            )
        chosen |= {name: part if request.paired else name for name, part in matches.items()}
    return chosen


def _holds_names(name: str, entry: Entry) -> bool:
    is_titled = posixpath.basename(name).lower() in (*_NAME_ARRAYS, DESCRIPTION)
    return is_titled and not entry.is_square


def choose(entries: Mapping[str, Entry], request: Request) -> dict[str, str]:
    """The name of the one stack to read, or the names of single arrays, each with its label."""
    if not (names := [name for name, entry in entries.items() if not _holds_names(name, entry)]):
        raise InputError("the file holds no array of matrices")
    if request.select:
        chosen = _selected(entries, names, request)
    elif "matrices" in entries and len(entries["matrices"].shape) > 2:
        chosen = {"matrices": ""}
    else:
        if len({entries[name].sparse or entries[name].shape for name in names}) > 1:
            wide = [name for name in names if sum(size > 1 for size in entries[name].shape) > 1]
            names = [name for name in wide if entries[name].is_square] or wide or names
            if len(names) > 1:
                raise _ambiguous(entries, names)
        chosen = dict(zip(names, names, strict=True))
    if len(chosen) > 1 and any(len(entries[name].shape) > 2 for name in chosen):
        raise _ambiguous(entries, list(chosen))
    return chosen


def _ambiguous(entries: Mapping[str, Entry], names: list[str]) -> InputError:
    shapes = {entries[name].shape for name in names}
    are_mixed = len(shapes) > 1 and max(map(len, shapes)) < 3
    return InputError(
        f"{'the arrays have mixed sizes' if are_mixed else 'several arrays could be meant'}: "
        f"{_inventory(entries, names)}. Choose with --select (select= in Python): "
        "one stack, or single arrays of one size by a pattern"
    )


def from_entries(
    path: str, entries: Mapping[str, Entry], request: Request, keep_order: bool = False
) -> Ensemble | SparseEnsemble:
    """The ensemble in an archive: one stack with its labels, or one array for each name."""
    if not keep_order:
        entries = {name: entries[name] for name in sorted(entries, key=natural_order)}
    chosen = choose(entries, request)
    arrays = [entries[name] for name in chosen]
    labels = composed(list(chosen.values())) if all(chosen.values()) else None
    for name, entry in zip(chosen, arrays, strict=True):
        check_matrices(entry.shape, entry.dtype, f"{name!r} is" if name else "got", rank=1)
    if any(entry.sparse for entry in arrays):
        return SparseEnsemble([entry.read() for entry in arrays], labels)
    name, first = next(iter(chosen)), arrays[0]
    if others := [each for each in chosen if entries[each].shape != first.shape]:
        raise _ambiguous(entries, [name, others[0]])
    stated, dtypes = dict(first.stated), {entry.dtype for entry in arrays}
    if name == "matrices" and DESCRIPTION in entries and entries[DESCRIPTION].is_text:
        stated |= json.loads(texts(entries[DESCRIPTION].read())[0])
    is_one = len(arrays) == 1
    is_table = request.layout not in (None, "matrix") and len(first.shape) <= 1 + is_one
    rank = 1 if is_table else len(stated.get("shape", first.shape[-2:]))
    leading = first.shape[:-rank] if is_one and not is_table else ()
    source = StoredStack(path, first, rank).in_blocks() if is_one else _one_of_each(path, arrays)
    if is_large(source):
        source[:1]  # A fault in a large array should show now too.
    if leading and not first.axes:
        stated.setdefault("spaces", None)  # D x D x n would look like D rectangles
    if request.layout and is_table:
        source, stated = arranged(source, request.layout), {}
    is_stack = is_one and (bool(leading) or source.shape[0] > 1 or name == "matrices")
    own_labels, nodes = _names_beside(entries, name, source.shape, is_stack)
    stated = {"nodes": nodes, "epsilon": max(map(precision, dtypes))} | stated
    ensemble = described(source, own_labels if is_stack else labels, stated)
    ensemble.leading_shape = leading or ensemble.leading_shape
    return ensemble


def _one_of_each(path: str, arrays: list[Entry]) -> Source:
    dtype = arrays[0].dtype if len({entry.dtype for entry in arrays}) == 1 else float
    n = len(arrays)
    return Blocks(partial(_read_one, path, arrays), range(n), (n, *arrays[0].shape), dtype)


def _read_one(path: str, arrays: list[Entry], index: int) -> np.ndarray:
    with reading(path):
        return arrays[index].read()[None]


def _names_beside(
    entries: Mapping[str, Entry], stack: str, shape: tuple[int, ...], is_stack: bool
) -> tuple[list[str] | None, list[list[str]] | None]:
    """The labels and the node names of an array: its own, in its group, or else at the top."""
    lowered = {name.lower(): entry for name, entry in entries.items() if _holds_names(name, entry)}
    groups = dict.fromkeys([posixpath.dirname(stack).lower(), ""])
    beside = [(t, lowered.get(posixpath.join(group, t))) for group in groups for t in _NAME_ARRAYS]
    labels = nodes = None
    own = Entry.of(attribute) if (attribute := entries[stack].labels) else None
    for title, entry in [("labels", own), *beside]:
        if entry is None or (labels and title != "nodes"):
            continue
        names = texts(entry.read())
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
