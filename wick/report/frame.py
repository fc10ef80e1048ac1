"""What every report shares: the page, its tables and their cells. All text in them is escaped."""

import math
from collections.abc import Iterable, Mapping
from html import escape
from importlib.resources import files

from graphinv import __version__
from wick.stats.verdict import Verdict, p_text

MISSING = "\N{EN DASH}"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


def page(title: str, about: str, verdict: Verdict, sections: Mapping[str, str]) -> str:
    """A whole page. `sections` has the HTML under each heading, and empty ones are left out."""
    style, script = (
        (files(__package__) / name).read_text("utf-8") for name in ("report.css", "report.js")
    )
    body = "\n".join(f"<h2>{escape(name)}</h2>\n{html}" for name, html in sections.items() if html)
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
<p id="verdict"{" class=marked" * bool(verdict["significant"])}>{escape(verdict["text"])}</p>
{body}
<footer>Made by graphinv {__version__}.</footer>
<script>{script}</script>
</body>
</html>
"""


def table(identifier: str, headings: Iterable[str], lines: Iterable[str]) -> str:
    """A table that sorts when a heading is clicked."""
    return (
        f'<div class="frame"><table id="{identifier}"><thead><tr>{"".join(headings)}</thead>\n'
        f"<tbody>{''.join(lines)}</tbody></table></div>"
    )


def line(cells: Iterable[str]) -> str:
    return f"<tr>{''.join(cells)}</tr>\n"


def heading(name: object, meaning: str = "", *, text: bool = False, first: bool = False) -> str:
    attributes = " class=text" * text + " aria-sort=descending" * first
    return f'<th{attributes}><button title="{escape(meaning)}">{escape(str(name))}</button>'


def text_cell(value: object) -> str:
    return f"<td class=text>{escape(str(MISSING if value is None else value))}"


def number_cell(value: float | None, form: str = ".6g", marked: bool = False) -> str:
    """`form` is a format, or "p" for a p-value, which is set apart if it is `marked`."""
    if value is None or math.isnan(value):
        return f"<td>{MISSING}"
    if form == "p":
        return f'<td{" class=marked" * marked} data-value="{value}">{escape(p_text(value))}'
    exact = str(value).replace("inf", "Infinity")
    return f'<td data-value="{exact}">{value:{".3g" if abs(value) > 1e6 and "f" in form else form}}'
