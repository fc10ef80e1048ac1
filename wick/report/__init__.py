"""The result of a test as one web page that needs no other file and no network."""

from collections.abc import Iterable, Mapping
from html import escape
from importlib.resources import files

import numpy as np
import pandas as pd

from graphinv import __version__
from graphinv.errors import InputError
from graphinv.graphs import as_quantity
from graphinv.io.files import PathLike, atomic_write
from wick.report import tables
from wick.report.figures import departure_plot, entrywise_pictures
from wick.report.tables import Column, Record, group_column, observables_table
from wick.stats.verdict import LEVEL, Verdict, caption, group_title, groups_caption

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
_SIZE = "normalized_difference"
_GAUSSIANITY = {
    "observed": Column("observed", ".6g", "The average over the matrices"),
    "predicted": Column("predicted", ".6g", "The expectation under the model"),
    "std": Column("std", ".3g", "The standard deviation over the matrices"),
    _SIZE: Column("normalised difference", ".3f", "|observed - predicted| / std"),
    "z": Column("z", ".2f", "The difference in standard errors, allowing for the fit"),
    "p": Column("p", "p", "For this row alone"),
}
_TWO_SAMPLE = {
    "mean_a": Column("mean of a", ".6g", "The average over the first group"),
    "mean_b": Column("mean of b", ".6g", "The average over the second group"),
    "effect_size": Column("effect size", ".2f", "b - a, in pooled standard deviations"),
    "p": Column("p", "p", "For this row alone"),
    "p_familywise": Column("family-wise p", "p", "Allowing for all the rows"),
}
_GROUPS = {
    "group": Column("group", "text"),
    "n": Column("n", ","),
    "p": Column("p", "p"),
    "size": Column("size", "text"),
    "exchangeable_p": Column("p, exchangeable", ".2g"),
    "any_gaussian_p": Column("p, any Gaussian", ".2g"),
    "explained": Column("explained", ".0%"),
    "median_difference": Column("median difference", ".3f"),
    "largest_difference": Column("largest", ".3f"),
    "largest_at": Column("largest at", "text"),
}
_PARAMETERS = {
    "parameter": Column("parameter", "text"),
    "value": Column("value", ".5g"),
    "standard_error": Column("standard error", ".2g"),
}


def write_report(table: pd.DataFrame, path: PathLike, title: str | None = None) -> None:
    """Write what `gaussianity`, `compare` or `two_sample` returned as one HTML file."""
    html = report_html(table, title)
    with atomic_write(path) as file:
        file.write(html.encode(errors="replace"))


def report_html(table: pd.DataFrame, title: str | None = None) -> str:
    """The text of the page that `write_report` writes."""
    columns = set(table.columns) if "verdict" in getattr(table, "attrs", ()) else set()
    if columns >= _GAUSSIANITY.keys():
        return _gaussianity(table, title or "Gaussianity report")
    if columns >= _TWO_SAMPLE.keys():
        return _two_sample(table, title or "Comparison of two groups")
    raise InputError(
        "a report needs the whole table of wick.gaussianity or wick.two_sample, with attrs"
    )


def _gaussianity(table: pd.DataFrame, title: str) -> str:
    attrs, levels = table.attrs, table.index.names[:-1]
    verdict, described = attrs["verdict"], attrs.get("groups", [])
    rows = _rows(table, (table["p"] * verdict["tests"] < LEVEL) & bool(verdict["significant"]))
    # Where the mean is large, z has kept the sign that subtraction would lose.
    values = np.copysign(table[_SIZE], table["z"].fillna(table["observed"] - table["predicted"]))
    quantity = "(observed &minus; predicted) / standard deviation over the matrices"
    if not np.isfinite(values).any():  # One matrix has no standard deviation.
        values, quantity = table["z"], "z"
    groups = list(map(_group, described))
    parameters = [
        dict(record, group=group_title({level: record[level] for level in levels}))
        for record in attrs["parameters"]
    ]
    source = "Fitted parameters" if attrs["fitted"] else "Parameters of the given model"
    spaces = (described or [attrs])[0]["model"].get("spaces")
    sections = {
        "Each entry over the matrices": entrywise_pictures(attrs.get("entries", ())),
        "Departures": departure_plot(rows, values, quantity, "p < 0.05 / (number of tests)"),
        "Each group on its own": tables.table("groups", groups, _GROUPS) if groups else "",
        source: tables.table("parameters", parameters, group_column(parameters) | _PARAMETERS),
        "Observables": observables_table(rows, _GAUSSIANITY, _SIZE, spaces),
    }
    return _page(title, caption(attrs), verdict, sections)


def _group(described: Record) -> Record:
    verdict = described["verdict"]
    size = "cannot be judged" if verdict.p is None else verdict.size
    title = group_title(described["key"])
    return dict(verdict, group=title, n=described["n"], size=size, marked=verdict.significant)


def _two_sample(table: pd.DataFrame, title: str) -> str:
    rows, attrs = _rows(table, table["p_familywise"] < LEVEL), table.attrs
    quantity = "(mean of b &minus; mean of a) / pooled standard deviation"
    sections = {
        "Differences": departure_plot(rows, table["effect_size"], quantity, "family-wise p < 0.05"),
        "Observables": observables_table(rows, _TWO_SAMPLE, "effect_size", attrs["spaces"]),
    }
    return _page(title, groups_caption(attrs), attrs["verdict"], sections)


def _rows(table: pd.DataFrame, marked: Iterable[bool]) -> list[Record]:
    """Of a table whose last index level is the observable. A `marked` row is significant alone."""
    parsed = {text: as_quantity(text) for text in table.index.unique(-1)}
    rows = table.assign(marked=marked, number=range(1, len(table) + 1)).to_dict("records")
    for row, key in zip(rows, table.index.to_frame().to_dict("records"), strict=True):
        _, text = key.popitem()
        row |= {"observable": text, "quantity": parsed[text], "degree": parsed[text].degree}
        row["group"] = group_title(key)
    return rows


def _page(title: str, about: str, verdict: Verdict, sections: Mapping[str, str]) -> str:
    """`sections` has the HTML under each heading, and empty ones are left out."""
    style, script = (
        (files(__package__) / name).read_text("utf-8") for name in ("report.css", "report.js")
    )
    body = "\n".join(f"<h2>{name}</h2>\n{html}" for name, html in sections.items() if html)
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{escape(title)}</title>
<style>{style}</style>
</head>
<body>
<h1>{escape(title)}</h1>
<p class="about">{escape(about)}</p>
<p id="verdict" class="{"marked" if verdict["significant"] else ""}">{escape(verdict["text"])}</p>
{body}
<footer>Made by graphinv {__version__}.</footer>
<script>{script}</script>
</body>
</html>
"""
