"""Tables that users bring: named columns of words and numbers, pairs of words, lists of labels."""

import json
import re
from collections.abc import Collection, Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from graphinv._support.messages import listing
from graphinv.errors import InputError
from graphinv.io.cells import Cells, has_numbers, header_key, read_cells, whole_text
from graphinv.io.dialect import is_number, is_value
from graphinv.io.files import PathLike, open_bytes, reading, suffix_of
from graphinv.io.results import FORMULA

if TYPE_CHECKING:
    import pandas as pd

Layout = Mapping[str, type]
Aliases = Mapping[str, Sequence[str]]

LABEL_NAMES = ("label", "labels", "word", "words", "verb", "verbs", "name", "names", "file")

_PAIR_COLUMNS: Layout = {
    "first": str,
    "second": str,
    "pos": str,
    "rating": float,
    "relation": str,
    "class": str,
}
_PAIR_ALIASES: Aliases = {
    "first": ["word1", "w1", "verb1", "term1", "worda", "x", "hyponym", "source"],
    "second": ["word2", "w2", "verb2", "term2", "wordb", "y", "hypernym", "target"],
    "pos": ["partofspeech"],
    "rating": ["score", "similarity", "sim", "simlex999", "humanmean", "relatedness"],
    "relation": ["relations", "rel", "relationtype", "type", "label"],
    "class": ["category", "group"],
}
_PARTS_OF_SPEECH = {"v", "n", "a", "r", "j", "verb", "noun", "adj", "adv", "adjective", "adverb"}


def _places(header: list[str], layout: Layout, aliases: Aliases) -> dict[str, int]:
    """Where the header has each column of the layout, by its own name or else by an alias."""
    keys = [header_key(cell) for cell in header]
    places: dict[str, int] = {}
    for name in layout:
        spellings = map(header_key, (name, *aliases.get(name, ())))
        if found := [keys.index(key) for key in spellings if key in keys]:
            places[name] = found[0]
    return places


def _frame(
    cells: Cells, places: dict[str, int], layout: Layout, blank: Container[str]
) -> "pd.DataFrame":
    import pandas as pd

    keys = [header_key(cell) for cell in cells.header or ()]
    columns = {}
    for name, index in places.items():
        if keys and keys[index] and keys.count(keys[index]) > 1:
            raise InputError(f"the header has the column {name!r} twice")
        if layout.get(name, str) is str:
            columns[name] = cells.text(index, name, name in blank).to_pandas()
        else:
            columns[name] = cells.numbers(index, name, name in blank)
    return pd.DataFrame(columns)


def read_table(
    path: PathLike,
    columns: Layout | Sequence[Layout],
    *,
    optional: Collection[str] = (),
    blank: Collection[str] = (),
    aliases: Aliases | None = None,
    others: bool = False,
) -> "pd.DataFrame":
    """Read the named columns of a delimited file, each as `str` or as `float`.

    A header may have the columns in any order and letter case, under their `aliases` too. Without
    one they come in the order of `columns`. Those in `optional` may be absent, and those in `blank`
    may have empty cells. `others` keeps further columns, as text. Of several layouts, the first
    that the header fits is taken, or without a header the first of the right width.
    """
    layouts = [columns] if isinstance(columns, Mapping) else list(columns)
    aliases = aliases or {}

    def lacking(header: list[str], layout: Layout) -> list[str]:
        places = _places(header, layout, aliases)
        return [name for name in layout if name not in places and name not in optional]

    def is_header(cells: list[str], around: list[list[str]]) -> bool:
        return not has_numbers(cells) and not all(lacking(cells, each) for each in layouts)

    with reading(path):
        cells = read_cells(path, is_header, short_rows=bool(blank))
        if cells.header:
            layout = next(each for each in layouts if not lacking(cells.header or [], each))
            places = _places(cells.header, layout, aliases)
            names = cells.header
        else:
            layout, places = _by_position(cells, layouts, optional, aliases, others)
            names = [f"column {index + 1}" for index in range(_width(cells))]
        if others:
            rest = {name: index for index, name in enumerate(names) if name and name not in places}
            places |= {name: index for name, index in rest.items() if index not in places.values()}
        return _frame(cells, places, layout, {*blank, *(places.keys() - layout.keys())})


def _width(cells: Cells) -> int:
    """The number of columns, without the empty ones that a last separator leaves."""
    filled = [column.unique().to_pylist()[:2] != [""] for column in cells.columns[2:]]
    return max(
        (index + 3 for index, each in enumerate(filled) if each), default=min(len(cells.columns), 2)
    )


def _by_position(
    cells: Cells, layouts: list[Layout], optional: Collection[str], aliases: Aliases, others: bool
) -> tuple[Layout, dict[str, int]]:
    first = [column[0].as_py() for column in cells.columns[: _width(cells)]]
    expected = " or ".join(", ".join(layout) for layout in layouts)
    fault = cells.fault(0, f"got the columns {listing(first, 8)}; expected {expected}")
    if not has_numbers(first) and any(len(_places(first, each, aliases)) > 1 for each in layouts):
        raise fault
    for layout in layouts:
        required = [name for name in layout if name not in optional]
        if len(required) <= len(first) and (others or len(first) <= len(layout)):
            spare = [name for name in layout if name in optional][: len(first) - len(required)]
            names = [name for name in layout if name in required or name in spare]
            return layout, {name: index for index, name in enumerate(names)}
    raise fault


def _pair_places(header: list[str]) -> dict[str, int] | None:
    """The columns that a line names, or None if it is no header of a table of pairs."""
    if has_numbers(header):
        return None
    places = _places(header, _PAIR_COLUMNS, _PAIR_ALIASES)
    if "first" in places and "second" in places:
        return places
    named = [index for index, cell in enumerate(header) if cell][:2]
    stems = " ".join(header_key(header[index]) for index in named)
    others = [places[name] for name in ("rating", "relation") if name in places]
    known = len(named) == 2 and others and min(places.values()) > named[1]
    if known or re.fullmatch(r"(\w+)1 (?:\1)2", stems):
        return places | {"first": named[0], "second": named[1]}
    return None


def _is_pair_header(cells: list[str], around: list[list[str]]) -> bool:
    """Whether a line names the columns, and is not a pair such as "m1 m2" or "x y SYNONYMS"."""
    places = _pair_places(cells)
    if places is None:
        return False
    rows = [row for row in around if row != cells]
    stem = re.fullmatch(r"(\D+)\d+", cells[places["first"]])
    if stem and any(re.fullmatch(rf"{re.escape(stem[1])}\d+", row[0]) for row in rows):
        return False
    unnamed = [index for index, cell in enumerate(cells) if cell and index not in places.values()]
    return not any(row[index : index + 1] == [cells[index]] for row in rows for index in unnamed)


def _guess_pair_places(cells: Cells) -> dict[str, int]:
    """Two words, then a part of speech, a rating and a relation, each known by its content."""
    first = [column[0].as_py() for column in cells.columns]
    if len(first) < 2:
        raise cells.fault(0, f"got {first[0]!r}; expected two words")
    named = _places(first, _PAIR_COLUMNS, _PAIR_ALIASES)
    if len(named) > 1 and not {"first", "second"} <= named.keys() and not has_numbers(first):
        raise cells.fault(0, f"got the columns {listing(first)}; expected word1 and word2 too")
    places = {"first": 0, "second": 1}
    for index in range(2, len(first)):
        seen = {cell.lower() for cell in cells.columns[index][:1000].to_pylist() if cell}
        if not seen:
            continue
        numeric = 2 * sum(is_number(cell.encode()) for cell in seen) >= len(seen)
        name = "rating" if numeric else "pos" if seen <= _PARTS_OF_SPEECH else "relation"
        if places.setdefault(name, index) != index:
            raise InputError(
                f"columns {places[name] + 1} and {index + 1} could both be the {name}; "
                "add a header, such as: word1, word2, rating, relation"
            )
    return places


def load_pairs(path: PathLike) -> "pd.DataFrame":
    """Read a table of word pairs, in SimVerb's layout or with a header.

    The columns are ``first`` and ``second``, and those of ``pos``, ``rating`` (NaN where empty),
    ``relation`` (in upper case) and ``class`` that the file has.
    """
    with reading(path):
        cells = read_cells(path, _is_pair_header)
        places = _pair_places(cells.header or []) or _guess_pair_places(cells)
        ordered = {name: places[name] for name in _PAIR_COLUMNS if name in places}
        pairs = _frame(cells, ordered, _PAIR_COLUMNS, ("pos", "rating", "relation"))
    if "relation" in pairs:
        pairs["relation"] = pairs["relation"].str.upper()
    return pairs


def load_labels(path: PathLike, known: Container[str] = ()) -> list[str]:
    """Read labels, each once: one to a line, or a table's column named ``label`` or ``word``.

    A line among the `known` labels is never taken for a header or split into cells.
    """
    with reading(path):
        lines = [line.strip(" \t") for line in re.split(r"[\r\n]+", whole_text(path))]
        lines = [line for line in lines if line.strip(",;")]
        unknown = [line for line in lines if line not in known]
        if 2 * sum(bool(re.search(r"[\t,;]", line.rstrip(",;"))) for line in unknown) > len(lines):
            table = read_table(path, {"label": str}, aliases={"label": LABEL_NAMES}, others=True)
            if len(table) == 1 and all(cell in known for cell in table.iloc[0]):
                return list(dict.fromkeys(table.iloc[0]))
            # Without a header, the first column may only number the rows.
            column = max(table, key=lambda name: sum(cell in known for cell in table[name]))
            return list(dict.fromkeys(table[column if "column 2" in table else "label"]))
        labels = [line if line in known else _unquoted(line.rstrip(",;")) for line in lines]
        if labels and labels[0] not in known and header_key(labels[0]) in LABEL_NAMES:
            del labels[0]
        if not labels:
            raise InputError("the file has no labels")
        return list(dict.fromkeys(labels))


def _unquoted(cell: str) -> str:
    if len(cell) > 2 and cell[0] == cell[-1] == '"':
        cell = cell[1:-1].replace('""', '"')
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def load_table(path: PathLike) -> "pd.DataFrame":
    """Read a result table back from CSV, TSV, JSON, npz or Parquet."""
    import pandas as pd

    with reading(path):
        match suffix_of(path):
            case ".parquet":
                return pd.read_parquet(path)
            case ".json":
                with open_bytes(path) as file:
                    data = json.load(file)
                rows = data.get("rows") if isinstance(data, dict) else data
                if not isinstance(rows, list):
                    raise InputError("expected a list of rows, at the top or under 'rows'")
                return pd.DataFrame(rows)
            case ".npz":
                with np.load(path) as archive:
                    return pd.DataFrame(_npz_columns(dict(archive)))
        cells = read_cells(path, lambda line, around: sum(map(bool, line)) > 1)
        if not cells.header:
            raise InputError("expected a header that names two columns or more")
        layout = {
            name: float if name not in LABEL_NAMES and _holds_numbers(column) else str
            for name, column in zip(cells.header, cells.columns, strict=True)
        }
        columns = {
            name: cells.numbers(index, name, True)
            if layout[name] is float
            else cells.text(index, name, True).to_pandas()
            for index, name in enumerate(cells.header)
            if name
        }
        return pd.DataFrame(columns)


def _holds_numbers(column: Any) -> bool:
    return all(is_value(cell.encode()) for cell in column[:100].to_pylist() if cell)


def _npz_columns(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    if "observables" not in arrays or "values" not in arrays:
        return arrays
    values = dict(zip(arrays.pop("observables").tolist(), arrays.pop("values").T, strict=True))
    return {"label" if name == "labels" else name: arrays[name] for name in arrays} | values
