"""The result of a test as one web page that needs no other file and no network."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphinv.io.files import PathLike
from wick.report import gaussianity, two_sample
from wick.report.frame import write_page

if TYPE_CHECKING:
    import pandas as pd


def write_report(table: pd.DataFrame, path: PathLike, title: str | None = None) -> None:
    """Write what `gaussianity`, `compare` or `two_sample` returned as one HTML file."""
    write_page(report_html(table, title), path)


def report_html(table: pd.DataFrame, title: str | None = None) -> str:
    """The text of the page that `write_report` writes."""
    kind = two_sample if "effect_size" in getattr(table, "columns", ()) else gaussianity
    return kind.report_html(table) if title is None else kind.report_html(table, title)
