"""Tables of pairs of words, with a rating, a relation or a class."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from graphinv._support.messages import listing
from graphinv._support.progress import notes_on_success
from graphinv.errors import InputError
from graphinv.io.files import reading
from graphinv.io.names import key
from graphinv.io.numbers import NUMBER, matching
from graphinv.io.sheets import Aliases, Sheet, TableLike, find_columns, has_numbers, read_sheet

_MEAN_RATINGS = ("simlex999", "humanmean", "avgscore", "meanscore", "mean")
_WORDS: Aliases = {
    "first": ["word1", "w1", "verb1", "term1", "worda", "x", "hyponym", "source"],
    "second": ["word2", "w2", "verb2", "term2", "wordb", "y", "hypernym", "target"],
    "pos": ["partofspeech"],
    "rating": ["score", "similarity", "sim", "relatedness", *_MEAN_RATINGS],
    "relation": ["relations", "rel", "relationtype", "type", "label"],
    "class": ["category", "group", "feature"],
}
_PARTS_OF_SPEECH = "[vnarj]|verb|noun|adj|adv|adjective|adverb"


def named_places(header: list[str], aliases: Aliases) -> dict[str, int] | None:
    """The columns that a line names, or None if it is no header of a table of pairs."""
    places = find_columns(header, aliases, aliases)
    if "first" in places and "second" in places:
        return places if len(places) > 2 or not has_numbers(header) else None
    named = [index for index, cell in enumerate(header) if cell][:2]
    stems = " ".join(key(header[index]) for index in named)
    come_first = len(named) == 2 and min(places.values(), default=0) > named[1]
    is_known = come_first and places.keys() & {"rating", "relation"}
    if not has_numbers(header) and (is_known or re.fullmatch(r"(\w+)1 \1[2]|(\w{4,})a \2b", stems)):
        return places | {"first": named[0], "second": named[1]}
    return None


def is_header(aliases: Aliases, cells: list[str], around: list[list[str]]) -> bool:
    """Whether a line names the columns, and is not a pair such as "m1 m2" or "x y SYNONYMS"."""
    if (places := named_places(cells, aliases)) is None:
        return False
    rows = [row for row in around if row != cells]
    stem = re.fullmatch(r"(\D+)\d+|(.)", cells[places["first"]])
    if stem and len(places) == 2:
        alike = re.escape(stem[1]) + r"\d+" if stem[1] else "|".join(map(re.escape, cells[:2]))
        if any(re.fullmatch(alike, cell) for row in rows for cell in row[:2]):
            return False
    unnamed = [i for i, cell in enumerate(cells) if i not in places.values() and not cell.isdigit()]
    return not any(cells[i] and row[i : i + 1] == [cells[i]] for row in rows for i in unnamed)


def _share(column: pa.Array, pattern: str) -> float:
    """The share of a column's first filled cells that match, or -1 if there are none."""
    filled = ~matching(column[:1000], "")
    return matching(column[:1000], pattern)[filled].mean() if filled.any() else -1


def _read(source: TableLike) -> tuple[Sheet, dict[str, int] | None]:
    """A table, and the places of its columns if it names them."""
    sheet = read_sheet(source, partial(is_header, _WORDS))
    first = sheet.header or sheet.first_row
    if not sheet.header and first[0] == ":" and len(first) == 4:
        sheet = _from_questions(sheet)
    if sheet.header and (places := named_places(sheet.header, _WORDS)):
        return sheet, places
    named = find_columns(first, _WORDS, _WORDS).keys()
    is_partial = len(named) > 1 and not {"first", "second"} <= named and not has_numbers(first)
    if sheet.header or is_partial:
        raise InputError(f"got the columns {listing(first)}; expected x and y, or word1 and word2")
    if len(first) < 2:
        raise InputError(f"got only {first[0]!r} in the first row; expected two words")
    return sheet, None


def _from_questions(sheet: Sheet) -> Sheet:
    """The pairs in word2vec's analogy questions: a line ": class", then lines of four words."""
    is_title, widths = matching(sheet.columns[0], ":"), np.asarray(sheet.widths)
    sheet.require(~is_title & (widths != 4), lambda row: f"got {widths[row]} words; expected 4")
    pairs: dict[tuple[str, ...], None] = {}
    for row in zip(*(column.to_pylist() for column in sheet.columns), strict=True):
        if row[0] == ":":
            title = " ".join(row[1:]).strip()
        else:
            pairs |= dict.fromkeys([(title, *row[:2]), (title, *row[2:])])
    return Sheet.of(pd.DataFrame(list(pairs), columns=["class", "x", "y"]))


def _by_content(sheet: Sheet) -> dict[str, int]:
    """Two words, then a part of speech, a rating and a relation, which may also come first."""
    variety = [len(column.unique()) for column in sheet.columns[:3]]
    is_class_first = variety[2:] and variety[2] > max(2 * variety[0], 20)
    start = int(bool(is_class_first and _share(sheet.columns[2], NUMBER) < 0.5))
    places = {"first": start, "second": start + 1} | ({"relation": 0} if start else {})
    for index, column in enumerate(sheet.columns[start + 2 :], start + 2):
        if (numeric := _share(column, NUMBER)) < 0:
            continue
        is_pos = _share(column, _PARTS_OF_SPEECH) == 1
        name = "rating" if numeric >= 0.5 else "pos" if is_pos else "relation"
        if places.setdefault(name, index) != index:
            raise InputError(
                f"columns {places[name] + 1} and {index + 1} could both be the {name}; "
                "add a header, such as: word1, word2, rating, relation"
            )
    return places


@notes_on_success()
def load_pairs(source: TableLike) -> pd.DataFrame:
    """Read a table of word pairs, in SimVerb's layout or with a header.

    The columns are ``first`` and ``second``, and those of ``pos``, ``rating`` (NaN where empty),
    ``relation`` (in upper case) and ``class`` that the table has.
    """
    with reading(source):
        sheet, places = _read(source)
        places = places or _by_content(sheet)
        ordered = {name: places[name] for name in _WORDS if name in places}
        pairs = sheet.frame(ordered, ["rating"], ("pos", "rating", "relation"))
    if "relation" in pairs:
        pairs["relation"] = pairs["relation"].str.upper()
    return pairs


@notes_on_success()
def load_classes(source: TableLike) -> pd.DataFrame:
    """Read pairs of words as ``x`` and ``y``, with their ``class`` if the table has one.

    Three columns without a header are class, x and y, unless the last repeats more than the first
    or holds numbers. Then it is the class, or if those are not flags, a rating that is left out.
    """
    with reading(source):
        sheet, places = _read(source)
        if places is None and len(sheet.columns) == 3:
            first, _, last = (len(column.unique()) for column in sheet.columns)
            if _share(sheet.columns[2], "[01]|-1|true|false") == 1:
                places = {"first": 0, "second": 1, "class": 2}
            elif last >= first and _share(sheet.columns[2], NUMBER) < 1:
                places = {"class": 0, "first": 1, "second": 2}
        places = places or _by_content(sheet)
        title = places.get("class", places.get("relation"))
        columns = {"class": title, "x": places["first"], "y": places["second"]}
        return sheet.frame({name: at for name, at in columns.items() if at is not None})
