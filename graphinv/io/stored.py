"""Arrays that stay in their files, and the choice among the arrays of an archive."""

import json
import math
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import translate
from typing import Any, NamedTuple

import numpy as np

from graphinv._support.progress import log, track
from graphinv.ensemble.ensemble import Ensemble
from graphinv.ensemble.sources import LazyStack, Source, check_matrices, precision
from graphinv.ensemble.sparse import SparseEnsemble
from graphinv.errors import InputError
from graphinv.graphs.spaces import RECTANGLE
from graphinv.io import files
from graphinv.io.files import Handle, PathLike, composed, reading
from graphinv.io.layouts import arranged
from graphinv.io.names import DESCRIPTION

Loaded = Ensemble | SparseEnsemble

_NAME_ARRAYS = ("labels", "words", "names", "nodes")
_BLOCK_BYTES = 128 << 20
_WILDCARD = re.compile(r"(\*+|\?|\[!?\]?[^]]*\])")


class Request(NamedTuple):
    """What `load` was asked for. `paired` labels each array by what the wildcards matched."""

    select: Sequence[str] = ()
    layout: str | None = None
    diagonal: float | None = None
    workers: int | None = None
    paired: bool = False
    one_of_many: bool = False


@dataclass(frozen=True)
class Entry:
    """An array in a file, not yet read.

    `open` pickles, and gives an object that takes NumPy's basic indices, or a `sparse` matrix.
    `axes` lists its axes in our order, matrix axes last, where the file has another, and `shape`
    is in our order too. `step` is the number of matrices that the file stores together. `labels`
    are its own, and `stated` has what the file says of it, as keywords of `Ensemble`.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    open: Callable[[], Any]
    axes: tuple[int, ...] | None = None
    step: int = 1
    sparse: bool = False
    labels: "Entry | None" = None
    stated: Callable[[], dict[str, Any]] = dict

    @classmethod
    def of(cls, array: Any) -> "Entry":
        array = np.asarray(array)
        return cls(array.shape, array.dtype, array.view)

    @property
    def is_text(self) -> bool:
        return self.dtype.kind in "OSUT"

    @property
    def is_square(self) -> bool:
        return len(self.shape) >= 2 and self.shape[-1] == self.shape[-2] > 1 and not self.is_text

    def read(self, index: tuple[Any, ...] = ()) -> np.ndarray:
        """The block at `index`, whose items are slices of our first axes."""
        axes = self.axes or range(len(self.shape))
        stored = [slice(None)] * len(self.shape)
        for axis, part in zip(axes, index, strict=False):
            stored[axis] = part
        return np.asarray(self.open()[tuple(stored)]).transpose(axes)

    def texts(self) -> list[str]:
        items = self.read().ravel().tolist()
        if not self.is_text:
            items = [int(item) if float(item).is_integer() else item for item in items]
        return composed([item.decode() if isinstance(item, bytes) else str(item) for item in items])


class StoredStack(LazyStack):
    """The arrays of a given rank in one entry, with its leading axes flattened."""

    def __init__(self, path: PathLike, entry: Entry, rank: int) -> None:
        self.path, self.entry, self.dtype = path, entry, entry.dtype
        self.leading = entry.shape[:-rank]
        self.shape = (math.prod(self.leading), *entry.shape[-rank:])
        matrix_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        parts = math.ceil(entry.step * matrix_bytes / _BLOCK_BYTES)
        self.step = math.ceil(entry.step / parts)
        self._kept = Handle(dict)

    def read(self, start: int, stop: int) -> np.ndarray:
        if self.step == 1:
            return self._read(start, stop)
        # Keeping the last block saves unpacking it again for each chunk that it holds.
        parts = []
        while start < stop:
            if start % self.step == 0 and (whole := (stop - start) // self.step * self.step):
                parts.append(self._read(start, start + whole))
            else:
                first = start - start % self.step
                parts.append(self._block(first)[start - first : stop - first].copy())
            start += len(parts[-1])
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _block(self, first: int) -> np.ndarray:
        kept = self._kept.get()
        if first not in kept:
            kept.clear()
            kept[first] = self._read(first, min(first + self.step, self.shape[0]))
        return kept[first]

    def _read(self, start: int, stop: int) -> np.ndarray:
        leading, parts = self.leading, []
        with reading(self.path):
            while start < stop:
                place = [int(each) for each in np.unravel_index(start, leading)] if leading else []
                index = [slice(each, each + 1) for each in place]
                if index:
                    index[-1] = slice(place[-1], min(place[-1] + stop - start, leading[-1]))
                parts.append(self.entry.read(tuple(index)).reshape(-1, *self.shape[1:]))
                start += len(parts[-1])
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


class Pieces(LazyStack):
    """Matrices that are read one at a time, each by a picklable function, from a named place."""

    def __init__(
        self, readers: Mapping[str, Callable[[], np.ndarray]], shape: tuple[int, ...], dtype: Any
    ) -> None:
        self.readers = list(readers.items())
        self.shape, self.dtype = (len(readers), *shape), np.dtype(dtype)

    def read(self, start: int, stop: int) -> np.ndarray:
        stack = np.empty((stop - start, *self.shape[1:]), self.dtype)
        with track("Reading matrices", len(stack)) as advance:
            for index, (place, reader) in enumerate(self.readers[start:stop]):
                with reading(place):
                    stack[index] = reader()
                advance(1)
        return stack


def settled(source: Source) -> Source:
    """A small source as an array in memory, so that its faults show now and it is read once."""
    if math.prod(source.shape) * source.dtype.itemsize > files.IN_MEMORY_BYTES:
        return source
    array = source[:]
    return array if array.flags.writeable else array.copy()


def described(source: Source, labels: list[str] | None, stated: Mapping[str, Any]) -> Ensemble:
    """The ensemble of a stack of matrices or vectors, with what its file says of them."""
    keywords = {"spaces": RECTANGLE if len(set(source.shape[1:])) > 1 else None, **stated}
    keywords.pop("shape", None)
    return Ensemble(settled(source), labels, rank=len(source.shape) - 1, **keywords)


def description(ensemble: Ensemble) -> dict[str, Any]:
    """What an ensemble knows beside its numbers and labels, as `described` takes it."""
    shape = ensemble.shape[1:]
    stated = {
        "shape": shape != (shape[0],) * 2 and shape,
        "nodes": any(ensemble.nodes) and ensemble.nodes,
        "spaces": ensemble.spaces,
        "epsilon": ensemble.epsilon > 2.0**-52 and ensemble.epsilon,
        "resolution": ensemble.resolution,
    }
    return {name: value for name, value in stated.items() if value}


def size_text(shape: Sequence[int]) -> str:
    return " x ".join(map(str, shape)) or "one value"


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
            if (
                len(names := [name for name in wide if entries[name].is_square] or wide or names)
                > 1
            ):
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


def from_entries(path: PathLike, entries: Mapping[str, Entry], request: Request) -> Loaded:
    """The ensemble in an archive: one stack with its labels, or one array for each name."""
    chosen = choose(entries, request)
    arrays = {name: entries[name] for name in chosen}
    labels = composed(list(chosen.values())) if all(chosen.values()) else None
    for name, entry in arrays.items():
        check_matrices(entry.shape, entry.dtype, f"{name!r} is" if name else "got", rank=1)
    if any(entry.sparse for entry in arrays.values()):
        return SparseEnsemble([e.open() if e.sparse else e.read() for e in arrays.values()], labels)
    name, first = next(iter(arrays.items()))
    if other := next((each for each in arrays if arrays[each].shape != first.shape), None):
        raise _ambiguous(entries, [name, other])
    first.open()  # A fault in a large array should show now too.
    stated, is_one = first.stated(), len(arrays) == 1
    if name == "matrices" and DESCRIPTION in entries and entries[DESCRIPTION].is_text:
        stated |= json.loads(entries[DESCRIPTION].texts()[0])
    is_table = request.layout not in (None, "matrix") and len(first.shape) <= 1 + is_one
    dtypes = {entry.dtype for entry in arrays.values()}
    leading: tuple[int, ...] = ()
    if is_one:
        rank = 1 if is_table else len(stated.get("shape", first.shape[-2:]))
        source: Source = StoredStack(path, first, rank)
        if (leading := () if is_table else first.shape[:-rank]) and not first.axes:
            stated.setdefault("spaces", None)  # D x D x n would look like D rectangles
    else:
        readers = {f"{path}, array {name!r}": entry.read for name, entry in arrays.items()}
        source = Pieces(readers, first.shape, first.dtype if len(dtypes) == 1 else float)
    if request.layout and is_table:
        source, stated = arranged(source, request.layout), {}
    is_stack = is_one and (bool(leading) or source.shape[0] > 1 or name == "matrices")
    own_labels, nodes = _names_beside(entries, name, source.shape, is_stack)
    stated = {"nodes": nodes, "epsilon": max(map(precision, dtypes))} | stated
    ensemble = described(source, own_labels if is_stack else labels, stated)
    ensemble.leading_shape = leading or ensemble.leading_shape
    return ensemble


def _names_beside(
    entries: Mapping[str, Entry], stack: str, shape: tuple[int, ...], is_stack: bool
) -> tuple[list[str] | None, list[list[str]] | None]:
    """The labels and the node names of an array: its own, in its group, or else at the top."""
    lowered = {name.lower(): entry for name, entry in entries.items() if _holds_names(name, entry)}
    groups = dict.fromkeys([posixpath.dirname(stack).lower(), ""])
    beside = [(t, lowered.get(posixpath.join(group, t))) for group in groups for t in _NAME_ARRAYS]
    labels = nodes = None
    for title, entry in [("labels", entries[stack].labels), *beside]:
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
